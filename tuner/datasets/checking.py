"""Checks each image before any slow work: its size and digest, or its fault. No pixels are kept."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from tuner.datasets import png
from tuner.datasets.copies import find_copies, sketch
from tuner.datasets.dataset import Dataset, ImageFacts, Sample, Source
from tuner.datasets.decoding import checked_png, decode
from tuner.datasets.fingerprint import pixels_digest
from tuner.datasets.image_limits import ImageError
from tuner.datasets.images import ArrayImage, FileImage, as_image, given_samples, is_grey
from tuner.datasets.sampling import class_faults
from tuner.datasets.views import in_runs, pixel_digests, read_views
from tuner.errors import DataError, bullets, some
from tuner.files import note_inputs
from tuner.parallel import Workers

_SCREENFUL = 50  # of names, after which their fault is said again

_LARGEST_BATCH = 64


def inspect_images(
    sources: Iterable[Source], workers: Workers | None, *, by_pixels: bool, sketches: bool = False
) -> dict[str, ImageFacts]:
    """Facts by source name. Unless `by_pixels`, a PNG is checked and digested undecoded."""
    distinct = list({source.name: source for source in sources}.values())
    note_inputs(source.path for source in distinct if isinstance(source, FileImage))
    workers = (workers or Workers()).local  # other machines may not see the files
    step = max(1, min(_LARGEST_BATCH, len(distinct) // (4 * workers.count)))
    batches = [(distinct[i : i + step], by_pixels, sketches) for i in range(0, len(distinct), step)]
    facts: dict[str, ImageFacts] = {}
    for found in workers.map(_inspect_batch, batches):
        facts |= found
        workers.progress("Checking images", len(facts), len(distinct))
    return facts


def inspect_with_copies(
    sources: Sequence[Source], workers: Workers | None
) -> dict[str, ImageFacts]:
    """Facts from the decoded pixels, in which inexact copies share their `content` too."""
    facts = inspect_images(sources, workers, by_pixels=True, sketches=True)
    distinct = {facts[source.name].digest: source for source in sources}
    sketches = {source: facts[source.name].sketch for source in distinct.values()}
    originals = {
        facts[source.name].digest: facts[copies[0].name].digest
        for copies in find_copies(sketches, (workers or Workers()).local)
        for source in copies
    }
    return {name: f._replace(original=originals.get(f.digest)) for name, f in facts.items()}


def copy_sets(facts: Mapping[str, ImageFacts]) -> list[list[str]]:
    """The names in each set of two or more images that are identical, or known to be copies."""
    by_content = defaultdict(list)
    for name, fact in facts.items():
        if fact.fault is None:
            by_content[fact.content].append(name)
    return [names for names in by_content.values() if len(names) > 1]


def copy_wording(facts: Mapping[str, ImageFacts]) -> str:
    """What a note calls the images of `copy_sets`."""
    if any(fact.original for fact in facts.values()):
        return "Copies (identical, re-encoded, mirrored or turned images)"
    return "Identical images"


def _inspect_batch(batch: tuple[Sequence[Source], bool, bool]) -> dict[str, ImageFacts]:
    sources, by_pixels, sketched = batch
    return {source.name: _inspect(source, by_pixels, sketched) for source in sources}


def _inspect(source: Source, by_pixels: bool, sketched: bool) -> ImageFacts:
    try:
        if isinstance(source, ArrayImage):
            return _pixel_facts(given_samples(source.array), False, sketched)
        if not isinstance(source, FileImage):
            return _pixel_facts(source.read(), False, sketched)
        data = source.read_bytes()
        synthetic = png.is_marked_synthetic(data)
        if by_pixels or not data.startswith(png.SIGNATURE) or (parsed := checked_png(data)).exif:
            return _pixel_facts(decode(data), synthetic, sketched)
        digest = hashlib.sha256(parsed.pixel_chunks).digest()
        transparent = bool(parsed.with_transparency) and _is_mostly_transparent(decode(data))
        return ImageFacts(parsed.height, parsed.width, digest, synthetic, transparent=transparent)
    except ImageError as error:
        return ImageFacts(fault=error.cause)


def _pixel_facts(samples: np.ndarray, synthetic: bool, sketched: bool) -> ImageFacts:
    """`samples` have the depth and any alpha that the file or array has."""
    image = as_image(samples)
    bits = 0 if samples.dtype.kind == "f" else 8 if image.dtype == np.uint8 else 16
    peak = round(257 * image.max()) if bits == 16 else 0
    if image.dtype != np.uint8 and np.array_equal(rounded := image.astype(np.uint8), image):
        image = rounded  # 8-bit pixels saved with 16 bits are still the same pixels
    height, width, _ = image.shape
    digest = hashlib.sha256(f"{height} {width}".encode())
    digest.update(image.data)
    return ImageFacts(
        height,
        width,
        digest.digest(),
        synthetic,
        sketch=sketch(image) if sketched else b"",
        bits=bits,
        peak=peak,
        transparent=_is_mostly_transparent(samples),
    )


def _is_mostly_transparent(samples: np.ndarray) -> bool:
    """Whether over half of the pixels are less than half opaque."""
    if samples.shape[2:] != (4,):
        return False
    is_deep = samples.dtype.kind == "u" and samples.itemsize == 2
    return bool(np.mean(samples[..., 3] < (2**15 if is_deep else 2**7)) > 0.5)


@dataclass(frozen=True)
class ImageCheck:
    digest: str  # of the images' content
    notes: tuple[str, ...]  # on copies that lie on both sides of a split


def check_images(
    dataset: Dataset, min_side: int, workers: Workers | None = None, *, per_class: int = 0
) -> ImageCheck:
    """Makes sure that every image can be read and has sides of at least `min_side`.

    One DataError lists every unusable image, with any class that has fewer than `per_class`
    training samples.
    """
    faults = find_faults(dataset, min_side, workers)
    searched = dataset.unsplit() if dataset.resampling else dataset
    refuse_faults(dataset, faults + class_faults(searched, per_class) if dataset.tasks else faults)
    return ImageCheck(pixels_digest(dataset), _leaks(dataset, dataset.facts))


def find_faults(dataset: Dataset, min_side: int, workers: Workers | None) -> list[str]:
    """What is wrong with its images. Any that are not yet in its `facts` are added there."""
    unread = (s.source for s in dataset.samples if s.source.name not in dataset.facts)
    dataset.facts.update(inspect_images(unread, workers, by_pixels=False))
    return image_faults(dataset.samples, dataset.facts, min_side)


def refuse_faults(dataset: Dataset, faults: Sequence[str]) -> None:
    if faults:
        raise DataError(bullets(f"The dataset '{dataset.name}' cannot be used:", faults))


def image_faults(
    samples: Iterable[Sample], facts: Mapping[str, ImageFacts], min_side: int
) -> list[str]:
    """A line for each kind of fault, naming every image that has it."""
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for sample in samples:
        if fault := _fault(sample, facts[sample.source.name], min_side):
            names[fault][sample.source.name] = None
    return [_fault_line(fault, list(found)) for fault, found in names.items()]


def _fault_line(fault: str, names: Sequence[str]) -> str:
    line = f"{fault[0].upper()}{fault[1:]}: {', '.join(names)}"
    return f"{line} ({len(names):,} images: {fault})" if len(names) > _SCREENFUL else line


def _fault(sample: Sample, fact: ImageFacts, min_side: int) -> str | None:
    if fact.fault:
        return fact.fault
    top, left, height, width = sample.region or (0, 0, fact.height, fact.width)
    if top + height > fact.height or left + width > fact.width:
        return f"too small for its regions ({fact.width} x {fact.height})"
    if min(height, width) < min_side:
        return f"too small ({width} x {height}, and the descriptor needs {min_side} x {min_side})"
    return None


def _leaks(dataset: Dataset, facts: Mapping[str, ImageFacts]) -> tuple[str, ...]:
    """The note on test samples that have a copy among their split's training samples."""
    repeated = {name for names in copy_sets(facts) for name in names}
    if not repeated:
        return ()

    samples, folds = dataset.samples, dataset.fold_numbers

    @cache
    def by_content(side: tuple[int, ...]) -> dict[object, list[int]]:
        members: dict[object, list[int]] = {}
        for index in side:
            if (name := samples[index].source.name) in repeated:
                members.setdefault((facts[name].content, samples[index].region), []).append(index)
        return members

    twins: dict[str, str] = {}
    for split in dataset.splits:
        train = by_content(split.train)
        for content, tested in by_content(split.test).items():
            others = (
                i for i in train.get(content, ()) if not folds or folds[i] != folds[tested[0]]
            )
            if (twin := next(others, None)) is not None:
                twins |= {samples[index].name: samples[twin].name for index in tested}
    if not twins:
        return ()
    pairs = some(f"{twin} = {name}" for name, twin in twins.items())
    copies = copy_wording(facts)
    return (f"{copies} lie on both sides of the split, which flatters accuracy: {pairs}.",)


class SampleFacts(NamedTuple):
    """Of one sample's own pixels, where `ImageFacts` are of the whole image that it is part of."""

    digest: str
    sketch: bytes
    grey: bool


def sample_facts(samples: Sequence[Sample], workers: Workers) -> list[SampleFacts]:
    facts: list[SampleFacts] = []
    for found in workers.local.map(_sample_facts, in_runs(samples, workers)):
        facts += found
        workers.progress("Reading images", len(facts), len(samples))
    return facts


def _sample_facts(samples: list[Sample]) -> list[SampleFacts]:
    return [
        SampleFacts(digest, sketch(crop), is_grey(crop))
        for view in read_views(samples)
        for digest, crop in zip(pixel_digests([view]), view.crops(), strict=True)
    ]
