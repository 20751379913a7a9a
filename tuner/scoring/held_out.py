"""Accuracy on a dataset's whole protocol, with its interval."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tuner.datasets.codes import coded
from tuner.datasets.model import Dataset
from tuner.datasets.tuning_set import trained_samples
from tuner.datasets.unmarked_groups import unmarked_group_notes
from tuner.descriptors.model import Descriptor
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import Comparison, Confusion, Evaluation, TaskScore
from tuner.scoring.classify import Matches, class_ranks, nearest_training_samples
from tuner.scoring.intervals import SampleDesign, accuracy_interval, difference_interval
from tuner.space import Params

_CONFUSIONS = 10


class Candidate(NamedTuple):
    descriptor: Descriptor
    params: Params
    origin: str


class Outcome(NamedTuple):
    evaluation: Evaluation
    design: SampleDesign
    correct: np.ndarray  # for each test sample of each split


def _design(dataset: Dataset, tests: np.ndarray) -> SampleDesign:
    """Tasks count equally, and so do a task's splits and a split's samples."""
    sizes = np.array([len(split.test) for split in dataset.splits])
    siblings = np.array([len(task.splits) for task in dataset.tasks for _ in task.splits])
    weights = np.repeat(1 / (len(dataset.tasks) * siblings * sizes), sizes)
    tested, places = np.unique(tests, return_inverse=True)
    groups = coded(dataset.samples[index].surface for index in tested)
    return SampleDesign(weights, groups[places], len(tested))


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


def _task_scores(dataset: Dataset, correct: np.ndarray) -> tuple[TaskScore, ...]:
    sizes = np.array([len(split.test) for split in dataset.splits])
    by_split = 100 * (np.add.reduceat(correct.astype(int), sizes.cumsum() - sizes) / sizes)
    ends = np.cumsum([len(task.splits) for task in dataset.tasks])
    return tuple(
        TaskScore(
            task.name,
            float(scores.mean()),
            float(scores.min()),
            {split.name: float(score) for split, score in zip(task.splits, scores, strict=True)},
        )
        for task, scores in zip(dataset.tasks, np.split(by_split, ends[:-1]), strict=True)
    )


def _outcome(dataset: Dataset, candidate: Candidate, found: list[Matches]) -> Outcome:
    classes, labels = np.unique([sample.label for sample in dataset.samples], return_inverse=True)
    tests = np.concatenate([split.test for split in dataset.splits])
    nearest = np.concatenate([matches.indices for matches in found])
    correct = labels[tests] == labels[nearest]
    tasks, design = _task_scores(dataset, correct), _design(dataset, tests)
    sizes, hits, shares = (
        np.bincount(labels[tests], weights, len(classes))
        for weights in (None, correct, design.weights)
    )
    by_class = {str(classes[c]): float(100 * hits[c] / sizes[c]) for c in np.flatnonzero(sizes)}
    whole = not dataset.missing_tasks
    evaluation = Evaluation(
        accuracy=float(np.mean([task.mean for task in tasks])) if whole else None,
        interval=accuracy_interval(design, correct) if whole else None,
        test_groups=design.group_count,
        balanced_accuracy=fmean(by_class.values()) if whole else None,
        majority_share=round(100 * float(shares.max()), 10) if whole else None,
        descriptor=candidate.descriptor.name,
        params=candidate.params,
        origin=candidate.origin,
        dataset=dataset.name,
        synthetic=dataset.synthetic,
        test_images=design.images,
        tasks=tasks,
        missing_tasks=dataset.missing_tasks,
        by_class=by_class,
        confusions=_confusions(dataset, tests[~correct], nearest[~correct]),
        notes=unmarked_group_notes(dataset, [matches.indices.tolist() for matches in found]),
    )
    return Outcome(evaluation, design, correct)


def evaluate_candidates(
    dataset: Dataset, candidates: Sequence[Candidate], workers: Workers, progress: Progress = silent
) -> list[Outcome]:
    """The candidates share the decoding of the images, and the sampling of common blocks.

    The dataset must have been surveyed. An evaluation's notes are only those on its own matches.
    """
    terms = [candidate.descriptor.terms(candidate.params) for candidate in candidates]
    trained = (dataset.samples[index] for index in trained_samples(dataset))
    ranks = class_ranks(trained, dataset.facts or dataset.surveyed)
    found = nearest_training_samples(
        dataset.samples, dataset.splits, terms, workers, progress, ranks=ranks
    )
    return [_outcome(dataset, *pair) for pair in zip(candidates, found, strict=True)]


def paired(outcome: Outcome, reference: Outcome) -> Comparison:
    ours, theirs = outcome.evaluation.accuracy, reference.evaluation.accuracy
    evaluation = replace(reference.evaluation, notes=())  # they would repeat the outcome's
    if ours is None or theirs is None:
        return Comparison(evaluation, None, None)
    interval = difference_interval(outcome.design, outcome.correct, reference.correct)
    return Comparison(evaluation, round(ours - theirs, 10), interval)
