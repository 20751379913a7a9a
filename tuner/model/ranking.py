"""Ranks models by their results on one dataset, and tests each against the best."""

import math
import sys
import time
from collections.abc import Sequence
from statistics import fmean, median

from tuner.datasets.dataset import Sample
from tuner.datasets.views import View, read_views
from tuner.descriptors.networks.cache import forget
from tuner.model.model import Model
from tuner.progress import Progress
from tuner.records import Ranked
from tuner.scoring.figures import Result

TIMED_SAMPLES = 9
# CPU time ignores a machine's other work, but Windows counts it only in steps of 16 ms.
_clock = time.perf_counter if sys.platform == "win32" else time.process_time


def ranked_rows(
    names: Sequence[str], models: Sequence[Model], results: Sequence[Result], progress: Progress
) -> list[Ranked]:
    """The most accurate first."""

    def accuracy(result: Result) -> float:
        return fmean(task.mean for task in result.evaluation.tasks)

    best, dataset = max(results, key=accuracy), results[0].tests.dataset
    # Any row could have come out best, so the correction is for every pair of rows.
    pairs = math.comb(len(results), 2)
    costs = _costs(models, dataset.samples, progress)
    rows = sorted(zip(names, models, results, costs, strict=True), key=lambda r: -accuracy(r[2]))
    return [
        Ranked(
            name,
            dataset.name,
            result.evaluation,
            *cost,
            against_best=None if result is best else result.paired(best, pairs),
            study=model.study.study if model.study else None,
        )
        for name, model, result, cost in rows
    ]


def _costs(
    models: Sequence[Model], samples: Sequence[Sample], progress: Progress
) -> list[tuple[int, float]]:
    """Each one's length, and its median time over samples from all through the dataset."""
    timed = samples[:: math.ceil(len(samples) / TIMED_SAMPLES)]
    runs = []
    for done, sample in enumerate(timed, 1):
        [view] = read_views([sample])
        runs.append([_cost(model, view) for model in models])
        progress("Timing the descriptors", done, len(timed))
    return [(own[0][0], median(seconds for _, seconds in own)) for own in zip(*runs, strict=True)]


def _cost(model: Model, view: View) -> tuple[int, float]:
    descriptor, terms = model.descriptor, model.terms
    views = [view if descriptor.whole_images else View.whole(next(view.crops()), view.name)]
    if descriptor.network:
        forget(descriptor.network, views)
    start = _clock()
    length = sum(term.describe(views).width for term in terms)
    return length, _clock() - start
