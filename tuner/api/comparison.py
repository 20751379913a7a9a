"""Measures several descriptors and studies on the same held-out images."""

import sys
import time
from collections.abc import Iterable, Sequence
from statistics import fmean, median

from tuner.api.evaluation import (
    check_images,
    choose_candidate,
    finished_study,
    untuned_candidate,
)
from tuner.api.sources import DatasetLike, DataSource, Location
from tuner.datasets.model import Sample
from tuner.descriptors.baselines import BASELINES
from tuner.descriptors.catalog import find_descriptor
from tuner.descriptors.model import Descriptor, View
from tuner.descriptors.plugins import load_plugin
from tuner.kernels.compiling import announcing
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import StudyRecord
from tuner.report.comparison import Ranked, Ranking
from tuner.scoring.held_out import Candidate, evaluate_candidates
from tuner.scoring.views import read_views

TABLE_2 = ("eclmp", "cilmp", *BASELINES)
TIMED_SAMPLES = 9
# CPU time ignores a machine's other work, but Windows counts it only in steps of 16 ms.
_clock = time.perf_counter if sys.platform == "win32" else time.process_time
_OUR_SETTINGS = (
    "CILMP, LCC and the other baselines have this program's settings, "
    "so their rows do not reproduce published figures."
)


def compare(
    dataset: DatasetLike | None = None,
    labels: Iterable[object] | None = None,
    *,
    data: Location = None,
    pattern: str | None = None,
    subfolder_groups: bool | None = None,
    descriptors: str | Iterable[str | Descriptor] = (),
    studies: str | StudyRecord | Iterable[str | StudyRecord] = (),
    plugin: Location = None,
    split_seed: int | None = None,
    storage: Location = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Ranking:
    """Ranks untuned `descriptors` and tuned `studies` by held-out accuracy.

    The name "all" stands for the rows of the ECLMP paper's Table 2 and the descriptors of
    `plugin`, and is the default when nothing is named. A descriptor takes the paper's parameters
    for this dataset if there are any, and mid-range ones otherwise. The dataset and split default
    to the first study's.
    """
    listed = [studies] if isinstance(studies, str | StudyRecord) else studies
    records = [finished_study(study, storage) for study in listed]
    tuned = [choose_candidate(record, plugin=plugin)(None) for record in records]
    names = [descriptors] if isinstance(descriptors, str) else list(descriptors)
    untuned = _find(names if names or records else ["all"], plugin)

    source = DataSource(dataset, labels, data, split_seed, pattern, subfolder_groups)
    with Workers(jobs, scheduler) as workers, announcing(progress):
        loaded, _ = (source.or_own(records[0]) if records else source).open(workers, progress)
        candidates = tuned + [untuned_candidate(d, d.space, loaded) for d in untuned]
        min_side = max(candidate.descriptor.min_side for candidate in candidates)
        notes = check_images(loaded, min_side, records, workers, progress)
        outcomes = evaluate_candidates(loaded, candidates, workers, progress)
        costs = _costs(candidates, loaded.samples, progress)
    rows = [Ranked(o.evaluation, *cost) for o, cost in zip(outcomes, costs, strict=True)]
    rows.sort(key=lambda row: -fmean(task.mean for task in row.held_out.tasks))
    notes += rows[0].held_out.notes
    if any(row.held_out.descriptor in ("cilmp", *BASELINES) for row in rows):
        notes += (_OUR_SETTINGS,)
    return Ranking(tuple(rows), notes)


def _find(names: Iterable[str | Descriptor], plugin: Location) -> list[Descriptor]:
    own = {} if plugin is None else load_plugin(plugin)
    wanted = [one for name in names for one in ([*TABLE_2, *own] if name == "all" else [name])]
    return [
        find_descriptor(own.get(name, name) if isinstance(name, str) else name)
        for index, name in enumerate(wanted)
        if name not in wanted[:index]
    ]


def _costs(
    candidates: Sequence[Candidate], samples: Sequence[Sample], progress: Progress
) -> list[tuple[int, float]]:
    """Each one's length, and its median time over samples from all through the dataset."""
    timed = samples[:: -(-len(samples) // TIMED_SAMPLES)]
    runs = []
    for done, sample in enumerate(timed, 1):
        [view] = read_views([sample])
        runs.append([_cost(candidate, view) for candidate in candidates])
        progress("Timing the descriptors", done, len(timed))
    return [(own[0][0], median(seconds for _, seconds in own)) for own in zip(*runs, strict=True)]


def _cost(candidate: Candidate, view: View) -> tuple[int, float]:
    descriptor, params, _ = candidate
    views = [view if descriptor.whole_images else View.whole(next(view.crops()), view.name)]
    terms = descriptor.terms(params)
    start = _clock()
    length = sum(block.describe(views, [setting])[0].width for block, setting, _ in terms)
    return length, _clock() - start
