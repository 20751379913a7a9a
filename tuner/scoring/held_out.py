"""Accuracy on a dataset's whole protocol, with bootstrap intervals."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tuner.datasets.model import Dataset
from tuner.datasets.tuning_set import tested_samples
from tuner.descriptors.model import Descriptor
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import Comparison, Confusion, Evaluation, TaskScore
from tuner.scoring.classify import Matches, nearest_training_samples
from tuner.space import Params

RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 200
_CONFUSIONS = 10


class Candidate(NamedTuple):
    descriptor: Descriptor
    params: Params
    origin: str


class Outcome(NamedTuple):
    evaluation: Evaluation
    resampled: np.ndarray  # its accuracy in each of the dataset's resamples, which never change


def _by_task(dataset: Dataset, by_split: np.ndarray) -> list[np.ndarray]:
    """Cuts the last axis into the tasks' splits."""
    ends = np.cumsum([len(task.splits) for task in dataset.tasks])
    return np.split(by_split, ends[:-1], axis=-1)


def _resample(dataset: Dataset, correct: Sequence[np.ndarray]) -> np.ndarray:
    """The overall accuracy in resamples of the test groups, since splits reuse their surfaces."""
    tested = list(tested_samples(dataset))
    names, numbers = np.unique([dataset.samples[i].group for i in tested], return_inverse=True)
    group_of = np.zeros(len(dataset.samples), np.intp)
    group_of[tested] = numbers
    count = len(names)
    if count < 2:
        return np.empty(0)
    groups = [group_of[list(split.test)] for split in dataset.splits]
    sizes = np.array([np.bincount(g, minlength=count) for g in groups], float).T
    hits = np.array([np.bincount(g, c, count) for g, c in zip(groups, correct, strict=True)]).T
    stream = np.random.RandomState(0)
    accuracies = []
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        draws = stream.randint(count, size=(_RESAMPLES_AT_ONCE, count))
        weights = np.array([np.bincount(draw, minlength=count) for draw in draws], float)
        by_split = np.ma.masked_equal(weights @ sizes, 0) ** -1 * (100 * weights @ hits)
        means = [task.mean(axis=1) for task in _by_task(dataset, by_split)]
        accuracies.append(np.ma.array(means).mean(axis=0).data)
    return np.concatenate(accuracies)


def _interval(resampled: np.ndarray) -> tuple[float, float] | None:
    """None if there are no resamples, or if they agree: that shows few errors, not certainty."""
    if not len(resampled):
        return None
    low, high = np.percentile(resampled, (2.5, 97.5))
    return (float(low), float(high)) if high - low > 1e-9 else None


def _wilson(accuracy: float, groups: int) -> tuple[float, float]:
    """The score interval, with each group as a single trial."""
    share, pull = accuracy / 100, 1.96**2 / groups
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (100 * (share + pull / 2 + np.array([-reach, reach])) / (1 + pull)).round(10)
    return float(low), float(high)


def _confusions(dataset: Dataset, tests: np.ndarray, nearest: np.ndarray) -> tuple[Confusion, ...]:
    samples = dataset.samples
    counts: Counter[tuple[str, str]] = Counter()
    examples = {}
    for test, match in zip(tests.tolist(), nearest.tolist(), strict=True):
        pair = samples[test].label, samples[match].label
        counts[pair] += 1
        examples[pair] = test, match
    return tuple(
        Confusion(*pair, count, *(samples[index].name for index in examples[pair]))
        for pair, count in counts.most_common(_CONFUSIONS)
    )


def _outcome(dataset: Dataset, candidate: Candidate, found: list[Matches]) -> Outcome:
    nearest = [matches.indices for matches in found]
    classes, labels = np.unique([sample.label for sample in dataset.samples], return_inverse=True)
    tests = [np.array(split.test) for split in dataset.splits]
    correct = [labels[test] == labels[match] for test, match in zip(tests, nearest, strict=True)]
    by_split = np.array([100 * hits.mean() for hits in correct])
    tasks = tuple(
        TaskScore(
            task.name,
            float(scores.mean()),
            float(scores.min()),
            {split.name: float(score) for split, score in zip(task.splits, scores, strict=True)},
        )
        for task, scores in zip(dataset.tasks, _by_task(dataset, by_split), strict=True)
    )
    whole = not dataset.missing_tasks
    resampled = _resample(dataset, correct) if whole else np.empty(0)
    test, match, hit = map(np.concatenate, (tests, nearest, correct))
    sizes, hits = (np.bincount(labels[test], weights, len(classes)) for weights in (None, hit))
    accuracy, interval = float(np.mean([task.mean for task in tasks])), _interval(resampled)
    if wilson := len(resampled) > 0 and interval is None:
        interval = _wilson(accuracy, len({dataset.samples[i].group for i in np.unique(test)}))
    evaluation = Evaluation(
        accuracy=accuracy if whole else None,
        interval=interval,
        wilson=wilson,
        descriptor=candidate.descriptor.name,
        params=candidate.params,
        origin=candidate.origin,
        dataset=dataset.name,
        synthetic=dataset.synthetic,
        test_images=len(np.unique(test)),
        tasks=tasks,
        missing_tasks=dataset.missing_tasks,
        by_class={str(classes[c]): float(100 * hits[c] / sizes[c]) for c in np.flatnonzero(sizes)},
        confusions=_confusions(dataset, test[~hit], match[~hit]),
        notes=dataset.notes,
    )
    return Outcome(evaluation, resampled)


def evaluate_candidates(
    dataset: Dataset, candidates: Sequence[Candidate], workers: Workers, progress: Progress = silent
) -> list[Outcome]:
    """The candidates share the decoding of the images, and the sampling of common blocks."""
    terms = [candidate.descriptor.terms(candidate.params) for candidate in candidates]
    found = nearest_training_samples(dataset.samples, dataset.splits, terms, workers, progress)
    return [_outcome(dataset, *pair) for pair in zip(candidates, found, strict=True)]


def paired(outcome: Outcome, reference: Outcome) -> Comparison:
    ours, theirs = outcome.evaluation.accuracy, reference.evaluation.accuracy
    difference = None if ours is None or theirs is None else round(ours - theirs, 10)
    interval = _interval((outcome.resampled - reference.resampled).round(10))
    return Comparison(reference.evaluation, difference, interval)
