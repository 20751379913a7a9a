"""The monochrome study: every conversion with every normalisation, for one LBP descriptor."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tuner.api.sources import DatasetLike, DataSource, Location
from tuner.datasets.copies import sketch
from tuner.datasets.model import Dataset, Region, Sample
from tuner.datasets.patches import Protocol, patch_protocol, tiles
from tuner.datasets.points import PATCH
from tuner.datasets.survey import layout_digests, survey
from tuner.descriptors.lbp import FAMILIES, MONOCHROME, lbp_descriptor
from tuner.descriptors.model import Descriptor, View
from tuner.errors import TunerError, unknown
from tuner.files import guarding_inputs
from tuner.kernels.compiling import announcing
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import Settings, StudyRecord
from tuner.scoring.combinations import CombinationFitness, check_size, summed_up
from tuner.scoring.laplacian import WHY_ONE_LENGTH
from tuner.scoring.views import in_runs, pixel_digests, read_views
from tuner.search.checks import checked_seed, whole_number
from tuner.search.grid import GridSearch
from tuner.study.identity import current_versions
from tuner.study.running import claim, open_study

_PATCH_SIZES = (7, 15, 31, 63, 125)  # of Figure 1
_FIGURE_SIDE = 1000  # the most of an image that Figure 1 uses


class _OneByOne(GridSearch):
    batch_size = 1  # so that each combination is stored as it is finished


class _Look(NamedTuple):
    extent: Region
    digest: str
    sketch: bytes
    grey: bool


def analyze(
    dataset: DatasetLike,
    labels: Iterable[object] | None = None,
    *,
    data: Location = None,
    pattern: str | None = None,
    subfolder_groups: bool | None = None,
    descriptor: str = "lbp-hf",
    per_class: int | None = None,
    svm: bool = True,
    seed: int = 0,
    split_seed: int = 0,
    plots: Location = None,
    plot_format: str = "png",
    study: str | None = None,
    storage: Location = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> StudyRecord:
    """Scores the 30 combinations on 31 x 31 patches, or goes on with the stored study that did.

    The result's `analysis` ranks them, and `tuner.report.analysis.analysis_tables` lays it out. The
    arguments are the command line's options.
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
    claimed = claim(study, source.place, (settings, svm), storage)
    with claimed, guarding_inputs(), Workers(jobs, scheduler) as workers, announcing(progress):
        loaded, described = source.open(workers, progress)
        found = survey(loaded, range(len(loaded.samples)), PATCH, workers, progress)
        looks = _look_at_all(loaded, workers, progress)
        protocol = _protocol(loaded, looks, settings, svm)
        check_size(chosen, len(protocol.patches))
        # Every image helps to choose the winner. Keys unlike a tuning study's keep `evaluate` from
        # trusting the split, so it finds these digests in the test set and gives no figure.
        layout = {f"dataset's {part}": digest for part, digest in layout_digests(loaded).items()}
        draft = StudyRecord(
            study="",
            settings=settings,
            space=chosen.space,
            blocks=tuple(block.record for block in chosen.blocks),
            data=replace(
                described,
                tuning_set=tuple(sample.name for sample in loaded.samples),
                tuning_digests=tuple(look.digest for look in looks),
                tuning_sketches=b"".join(look.sketch for look in looks),
                fingerprint=layout | {"pixels": found.digest, "use of --no-svm": str(not svm)},
                notes=described.notes + found.notes + _notes(looks, protocol),
            ),
            versions=current_versions(),
        )
        with open_study(draft, study, storage) as running:
            running.search(
                _OneByOne(chosen.space),
                lambda: CombinationFitness(chosen, protocol, workers, progress),
                progress=lambda stage, *rest: progress("Combinations", *rest),
            )
            if running.record.analysis is None:
                running.update(analysis=summed_up(running.trials(), chosen, protocol))
        if folder:
            _plot(running.record, loaded.samples[0], folder, plot_format)
        return running.record


def _monochrome_lbp(name: str) -> Descriptor:
    if "," in name:
        raise TunerError(f"{WHY_ONE_LENGTH}. Analyse one descriptor at a time, not {name}.")
    kind, colon, rings = name.partition(":")
    if (family := kind.removesuffix(MONOCHROME)) not in FAMILIES:
        raise unknown("LBP descriptor", kind, FAMILIES)
    descriptor = lbp_descriptor(f"{family}{MONOCHROME}{colon}{rings}")
    if descriptor.min_side > PATCH:
        raise TunerError(f"A patch of {PATCH} x {PATCH} has room for a radius of {PATCH // 2}.")
    return descriptor


def _look(samples: list[Sample]) -> list[_Look]:
    return [
        _Look(Region(*region), digest, sketch(crop), grey)
        for view in read_views(samples)
        for grey in [bool((view.image[..., :2] == view.image[..., 1:]).all())]
        for region, digest, crop in zip(
            view.regions.tolist(), pixel_digests([view]), view.crops(), strict=True
        )
    ]


def _look_at_all(dataset: Dataset, workers: Workers, progress: Progress) -> list[_Look]:
    looks: list[_Look] = []
    for some in workers.local.map(_look, in_runs(dataset.samples, workers)):
        looks += some
        progress("Reading images", len(looks), len(dataset.samples))
    return looks


def _protocol(dataset: Dataset, looks: list[_Look], settings: Settings, svm: bool) -> Protocol:
    holders = defaultdict(list)
    for sample, look in zip(dataset.samples, looks, strict=True):
        holders[look.digest].append(sample.group)
        if sample.joined_group:
            holders[sample.joined_group].append(sample.group)
    protocol = patch_protocol(
        dataset,
        [look.extent for look in looks],
        [groups for groups in holders.values() if len(groups) > 1],
        per_class=settings.per_class,
        seed=settings.seed,
        split_seed=settings.split_seed,
    )
    return protocol if svm else protocol._replace(rounds=[])


def _notes(looks: list[_Look], protocol: Protocol) -> tuple[str, ...]:
    notes = []
    if all(look.grey for look in looks):
        notes.append(
            "Every image is grey, so the conversions cannot differ, but for the rounding after xyz "
            "and lab rescale the levels. This study needs colour images."
        )
    if not all(each.folds for each in protocol.rounds):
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
