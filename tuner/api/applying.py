"""Uses tuned parameters on new images: their features, and their nearest labelled images."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tuner.api.evaluation import choose_candidate, finished_study
from tuner.api.gallery import change_notes, open_gallery
from tuner.api.sources import DatasetLike, DataSource, Location
from tuner.datasets.arrays import check_scale
from tuner.datasets.images import ArrayImage, FileImage, images_under
from tuner.datasets.inspection import inspect_images
from tuner.datasets.listing import is_folder, portable
from tuner.datasets.model import ImageFacts, Region, Sample, Source, Split
from tuner.datasets.patches import patch_side, tiles
from tuner.datasets.survey import image_faults
from tuner.datasets.wording import bullets
from tuner.descriptors.model import Descriptor, Term
from tuner.descriptors.vectors import Vectors, common_width
from tuner.errors import DataError, TunerError, unknown
from tuner.files import guarding_inputs, replacing
from tuner.kernels.compiling import announcing
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import StudyRecord
from tuner.report.applying import Layout, Prediction, Predictions, feature_writer
from tuner.report.parameters import read_export
from tuner.scoring.classify import class_ranks, nearest_training_samples
from tuner.scoring.features import describe_samples
from tuner.scoring.held_out import Candidate

Images = str | PathLike[str] | Iterable[str | PathLike[str] | ArrayLike]
_IMAGES_PER_WORKER = 64  # whose sparse vectors are held at once


class Features(NamedTuple):
    values: np.ndarray  # float64; L1 between rows is the descriptor's distance
    layout: Layout


@guarding_inputs()
def features(
    images: Images,
    *,
    study: str | StudyRecord | None = None,
    export: Location = None,
    descriptor: str | Descriptor | None = None,
    plugin: Location = None,
    published_for: str | None = None,
    betas: Iterable[float] | None = None,
    params: Mapping[str, Any] | None = None,
    q: int | None = None,
    storage: Location = None,
    output: Location = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Features:
    """A row for each file, array, or image under a folder (by path), in the order given.

    The parameters are chosen as for `evaluate`, or are those of a study in the JSON file `export`.
    With `output` (.npy or .csv) the rows go there one at a time, and `values` has none.
    """
    write = None if output is None else feature_writer(output)
    record = find_study(study, export, storage)
    candidate = choose_candidate(
        record, descriptor=descriptor, plugin=plugin,
        published_for=published_for, betas=betas, params=params, q=q,
        paper_option="--published-for NAME",
    )(None)  # fmt: skip
    samples = _unlabelled(images)
    with Workers(jobs) as workers, announcing(progress):
        faults, facts = _inspect(samples, candidate.descriptor.min_side, workers, progress)
        _refuse(faults)
        side = record.data.patch if record else None
        note = (
            f"The study was tuned on patches of {side} x {side} pixels, but each row describes a "
            "whole image, which is larger. For rows like the study's, give patches of that size."
        )
        notes = (note,) * (len(_in_patches(samples, facts, side)) > len(samples))
        layout, rows = _describe(samples, candidate, notes, workers, progress)
        count, length = layout.shape
        if write is None or output is None:
            return Features(np.fromiter(rows, np.dtype((float, length)), count), layout)
        with replacing(output) as file:
            write(file, layout, rows)
    return Features(np.empty((0, length)), layout)


def predict(
    images: Images,
    *,
    study: str | StudyRecord | None = None,
    export: Location = None,
    dataset: DatasetLike | None = None,
    labels: Iterable[object] | None = None,
    data: Location = None,
    pattern: str | None = None,
    descriptor: str | Descriptor | None = None,
    plugin: Location = None,
    storage: Location = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Predictions:
    """Each image's nearest gallery image by L1, with its label.

    The gallery is the study's training images, or those of `dataset`: all of its images, if it
    comes with no split. Images are taken as by `features`. Where the gallery's samples are patches,
    a larger image is cut into patches of their size, and each gets its own label.
    """
    record = find_study(study, export, storage)
    if record is None:
        raise TunerError("Say which parameters: --study NAME or --export FILE.json.")
    chosen, params, origin = choose_candidate(record, descriptor=descriptor, plugin=plugin)(None)
    wholes = _unlabelled(images)
    with Workers(jobs) as workers, announcing(progress):
        gallery = open_gallery(
            record, DataSource(dataset, labels, data, None, pattern), workers, progress
        )
        faults, facts = _inspect(wholes, chosen.min_side, workers, progress)
        gallery_faults, known_facts = _inspect(
            gallery.samples, chosen.min_side, workers, progress, by_pixels=not gallery.named
        )
        _refuse([*faults, *(f"{fault} (in the gallery)" for fault in gallery_faults)])
        side = patch_side(gallery.samples)
        queries = _in_patches(wholes, facts, side)
        samples, known = [*gallery.samples, *queries], len(gallery.samples)
        split = Split("new images", tuple(range(known)), tuple(range(known, len(samples))))
        terms = chosen.terms(params)
        [[matches]] = nearest_training_samples(
            samples,
            [split],
            [terms],
            workers,
            progress,
            ranks=class_ranks(gallery.samples, known_facts),
        )
    changes = change_notes(record, gallery, known_facts) if dataset is None else ()
    note = (
        f"The gallery holds patches of {side} x {side} pixels, so larger images were cut into such "
        "patches, named image[top,left]. What is left over at the right and bottom has no label."
    )
    return Predictions(
        descriptor=chosen.name,
        params=params,
        origin=origin,
        dataset=gallery.name,
        synthetic=gallery.synthetic or any(fact.synthetic for fact in known_facts.values()),
        gallery_images=known,
        predictions=tuple(
            # Rounding can leave the distance between equal images just under zero.
            Prediction(query.name, samples[i].label, samples[i].name, max(0.0, float(distance)))
            for query, i, distance in zip(queries, *matches, strict=True)
        ),
        notes=changes + gallery.notes + (note,) * (len(queries) > len(wholes)),
    )


def find_study(
    study: str | StudyRecord | None, export: Location, storage: Location
) -> StudyRecord | None:
    """The study in the store or, given an `export`, the only one or the named one there."""
    if export is not None:
        records = {record.study: record for record in read_export(export)}
        if study is None and len(records) != 1:
            held = ", ".join(records) or "none"
            raise TunerError(f"Choose a study of {export} with --study. It holds: {held}.")
        name = study.study if isinstance(study, StudyRecord) else study or next(iter(records), "")
        if name not in records:
            raise unknown("study", name, records)
        study = records[name]
    return None if study is None else finished_study(study, storage)


def _unlabelled(images: Images) -> list[Sample]:
    if isinstance(images, np.ndarray) and images.ndim in (2, 3) and images.shape[2:] <= (4,):
        raise DataError(f"An array of shape {images.shape} is one image. Put it in a list.")
    sources: list[Source] = []
    single = isinstance(images, str) or not isinstance(images, Iterable)  # a path, or from Pillow
    listed: Any = [images] if single else images
    for index, image in enumerate(listed):
        if not isinstance(image, str | PathLike):
            sources.append(ArrayImage(image, f"image {index}"))
        elif is_folder(path := Path(image).expanduser()) and fspath(image):
            sources += images_under(path)
        else:  # a missing file is listed later, with the other faults
            sources.append(FileImage(path, portable(path.as_posix())))
    if not sources:
        raise DataError("There are no images to describe.")
    check_scale([source.array for source in sources if isinstance(source, ArrayImage)])
    return [Sample(source, label="", group=source.name) for source in sources]


def _inspect(
    samples: Sequence[Sample],
    min_side: int,
    workers: Workers,
    progress: Progress,
    by_pixels: bool = False,
) -> tuple[list[str], dict[str, ImageFacts]]:
    """The images' faults, and their facts by name."""
    facts = inspect_images((s.source for s in samples), workers, progress, by_pixels=by_pixels)
    return image_faults(samples, facts, min_side), facts


def _in_patches(
    images: Sequence[Sample], facts: Mapping[str, ImageFacts], side: int | None
) -> list[Sample]:
    """An image with no room for two patches stays whole."""
    samples = []
    for image in images:
        fact = facts[image.name]
        regions = tiles(Region(0, 0, fact.height, fact.width), side) if side else []
        samples += [replace(image, region=r) for r in regions] if len(regions) > 1 else [image]
    return samples


def _refuse(faults: Sequence[str]) -> None:
    if faults:
        raise DataError(bullets("These images cannot be used:", faults))


def _describe(
    samples: Sequence[Sample],
    candidate: Candidate,
    notes: tuple[str, ...],
    workers: Workers,
    progress: Progress,
) -> tuple[Layout, Iterator[np.ndarray]]:
    """The rows are computed as they are asked for."""
    descriptor, params, origin = candidate
    terms = descriptor.terms(params)
    if not terms:
        raise TunerError("Every block has a weight of zero, so there are no features.")
    batches = _batches(samples, terms, workers, progress)
    first = next(batches)
    layout = Layout(
        descriptor=descriptor.name,
        params=params,
        origin=origin,
        images=tuple(sample.name for sample in samples),
        blocks=tuple((t.block.record.name, v.width) for t, v in zip(terms, first, strict=True)),
        notes=notes,
    )

    def rows() -> Iterator[np.ndarray]:
        for batch in chain([first], batches):
            for pair in zip(first, batch, strict=True):
                common_width(pair)  # refuses a user's function whose length varies
            for i in range(len(batch[0])):
                parts = zip(batch, terms, strict=True)
                yield np.hstack([v.take(slice(i, i + 1)).dense(t.weight)[0] for v, t in parts])

    return layout, rows()


def _batches(
    samples: Sequence[Sample], terms: Sequence[Term], workers: Workers, progress: Progress
) -> Iterator[list[Vectors]]:
    size = _IMAGES_PER_WORKER * workers.count
    for start in range(0, len(samples), size):
        progress("Describing images", start, len(samples))
        described = describe_samples(samples[start : start + size], terms, workers)
        yield [described[block, setting] for block, setting, _ in terms]
    progress("Describing images", len(samples), len(samples))
