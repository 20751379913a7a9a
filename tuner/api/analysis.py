"""The monochrome study: every conversion with every normalisation, for one LBP descriptor."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import structs

from tuner.api.sources import DatasetLike, DataSource
from tuner.arguments import checked_seed, type_checked, whole_number
from tuner.datasets.checking import SampleFacts, check_images, sample_facts
from tuner.datasets.dataset import Dataset, Region, Sample
from tuner.datasets.fingerprint import layout_digests
from tuner.datasets.in_memory import in_memory
from tuner.datasets.patches import PATCH_SIDE, patch_dataset, tiles
from tuner.datasets.views import View
from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.lbp import FAMILIES, MONOCHROME, lbp_descriptor
from tuner.errors import TunerError, unknown
from tuner.files import FilePath, guarding_inputs
from tuner.progress import Progress, silent
from tuner.records import Settings, StudyRecord
from tuner.scoring.combinations import CombinationFitness, check_size, summarise
from tuner.scoring.laplacian import WHY_ONE_LENGTH
from tuner.search.grid import GridSearch
from tuner.study.identity import current_versions
from tuner.study.study import Study

_PATCH_SIZES = (7, 15, 31, 63, 125)  # of Figure 1
_FIGURE_SIDE = 1000  # the most of an image that Figure 1 uses


class _OneByOne(GridSearch):
    batch_size = 1  # so that each combination is stored as it is finished


@type_checked
@guarding_inputs()
def analyze(
    dataset: DatasetLike | None,
    labels: Iterable[object] | None = None,
    *,
    data: FilePath | None = None,
    pattern: str | None = None,
    subfolder_groups: bool | None = None,
    descriptor: str = "lbp-hf",
    per_class: int | None = None,
    svm: bool = True,
    seed: int = 0,
    split_seed: int = 0,
    plots: FilePath | None = None,
    plot_format: str = "png",
    study: str | None = None,
    storage: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> StudyRecord:
    """Ranks the 30 ways of making an image grey and normalising it, for one LBP descriptor.

    Each is scored on 31 x 31 patches by the monochrome paper's Laplacian scores, and checked with a
    linear SVM. The same call resumes an interrupted study.

    Args:
        dataset, labels, data, pattern, subfolder_groups: The images, as for `tune`.
        descriptor: "lbp-hf" or "lbp-riu2", with any rings, as in "lbp-hf:8x1+24x3".
        per_class: The most patches of each class under each condition. The default is all.
        svm: False gives the Laplacian scores alone.
        seed: Draws those patches.
        plots: A folder in which to draw the paper's figures.
        plot_format: "png", "svg" or "pdf".
        split_seed, study, storage, jobs, scheduler, progress: As for `tune`.

    Returns:
        The study's record, whose `analysis` has the combinations, the best first.

    Raises:
        TunerError: An argument or an image cannot be used, or there are too many patches or too
            few surfaces.

    Example:
        >>> study = tuner.analyze("demo", descriptor="lbp-riu2", per_class=8, svm=False)
        >>> len(study.analysis.combinations)
        30
    """
    chosen = _monochrome_lbp(descriptor)
    settings = Settings(
        search="analyze",
        descriptor=chosen.name,
        objective="laplacian",
        per_class=None if per_class is None else whole_number("per_class", per_class, 2),
        seed=checked_seed(seed),
        search_seed=checked_seed(seed),
        split_seed=whole_number("split_seed", split_seed, 0),
    )
    folder = None if plots is None else _plot_folder(Path(plots).expanduser(), plot_format)

    source = DataSource(dataset, labels, data, split_seed, pattern, subfolder_groups)
    with Study(study, storage, source.place, (settings, svm), jobs, scheduler, progress) as running:
        workers = running.workers
        images, described = source.open(workers)
        if images.fold_numbers:
            raise TunerError(
                f"{len(images.tasks):,} folds are too many rounds. Give fewer, or a split."
            )
        described = structs.replace(described, resampling=None)  # any folds are just its rounds
        check = check_images(images, PATCH_SIDE, workers)
        kept = in_memory(images) or images  # each conversion reads them all
        facts = sample_facts(kept.samples, workers)
        patches = _patches(kept, facts, settings, svm)
        check_size(chosen, len(patches.samples))

        # Every image helps to choose the winner. Keys unlike a tuning study's keep `evaluate` from
        # trusting the split, so it finds these digests in the test set and gives no figure.
        layout = {f"dataset's {part}": digest for part, digest in layout_digests(images).items()}
        described = structs.replace(
            described,
            tuning_set=tuple(sample.name for sample in images.samples),
            tuning_digests=tuple(fact.digest for fact in facts),
            tuning_sketches=b"".join(fact.sketch for fact in facts),
            fingerprint=layout | {"pixels": check.digest, "use of --no-svm": str(not svm)},
            notes=described.notes + check.notes + _notes(facts, patches),
        )
        blocks = tuple(block.record for block in chosen.blocks)
        running.open(
            StudyRecord(
                study="", settings=settings, space=chosen.space, blocks=blocks, data=described,
                versions=current_versions(),
            )
        )  # fmt: skip
        running.search(_OneByOne(chosen.space), CombinationFitness(chosen, patches, workers))
        if running.record.analysis is None:
            running.update(analysis=summarise(running.trials(), chosen, patches))
        if folder:
            _plot(running.record, images.samples[0], folder, plot_format)
        return running.record


def _monochrome_lbp(name: str) -> Descriptor:
    if "," in name:
        raise TunerError(f"{WHY_ONE_LENGTH}. Analyse one descriptor at a time, not {name}.")
    kind, colon, rings = name.partition(":")
    if (family := kind.removesuffix(MONOCHROME)) not in FAMILIES:
        raise unknown("LBP descriptor", kind, FAMILIES)
    descriptor = lbp_descriptor(f"{family}{MONOCHROME}{colon}{rings}")
    if descriptor.min_side > PATCH_SIDE:
        raise TunerError(
            f"A patch of {PATCH_SIDE} x {PATCH_SIDE} has room for a radius of {PATCH_SIDE // 2}."
        )
    return descriptor


def _patches(dataset: Dataset, facts: list[SampleFacts], settings: Settings, svm: bool) -> Dataset:
    """Their splits are the SVM's, so without it there are none."""
    holders = defaultdict(list)
    for sample, fact in zip(dataset.samples, facts, strict=True):
        holders[fact.digest].append(sample.group)
        if sample.joined_group:
            holders[sample.joined_group].append(sample.group)
    patches = patch_dataset(
        dataset,
        [dataset.extent(sample) for sample in dataset.samples],
        [groups for groups in holders.values() if len(groups) > 1],
        per_class=settings.per_class,
        seed=settings.seed,
        split_seed=settings.split_seed,
    )
    return patches if svm else replace(patches, tasks=())


def _notes(facts: list[SampleFacts], patches: Dataset) -> tuple[str, ...]:
    notes = []
    if all(fact.grey for fact in facts):
        notes.append(
            "Every image is grey, so the conversions cannot differ, but for the rounding after xyz "
            "and lab rescale the levels. This study needs colour images."
        )
    if not all(split.folds for split in patches.splits):
        notes.append("Some training sets have too few surfaces to choose C by, so there C is 1.")
    return tuple(notes)


def _plot_folder(folder: Path, format: str) -> Path:
    from tuner.report.figures import check_plot_format

    check_plot_format(format)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TunerError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return folder


def _plot(record: StudyRecord, example: Sample, folder: Path, format: str) -> None:
    from tuner.report.analysis_plots import analysis_figures
    from tuner.report.figures import save_figure

    image, name = example.source.read()[:_FIGURE_SIDE, :_FIGURE_SIDE], example.source.name
    riu2 = lbp_descriptor("lbp-riu2")
    histograms = {
        side: riu2.features([View(image, np.array(regions, np.intp), name)], {})
        for side in _PATCH_SIZES
        if (regions := tiles(Region(0, 0, *image.shape[:2]), side))
    }
    for stem, figure in analysis_figures(record, image, name, histograms).items():
        save_figure(figure, folder / f"{stem}.{format}")
