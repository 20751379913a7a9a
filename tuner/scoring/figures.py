"""Every held-out figure, as a function of one prediction for each tested sample."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev

import numpy as np
from msgspec.structs import replace

from tuner.datasets.dataset import Dataset, numbered
from tuner.datasets.unmarked_groups import unmarked_group_notes
from tuner.records import (
    Comparison,
    Confusion,
    Evaluation,
    FoldScore,
    PairedTest,
    PredictionTable,
    TaskScore,
)
from tuner.scoring.classifiers import Predicted
from tuner.scoring.intervals import SampleDesign, accuracy_interval, paired_test
from tuner.space import Params

_CONFUSIONS = 10


@dataclass(frozen=True)
class HeldOut:
    """The samples that a dataset's splits test, split after split, with their true classes."""

    dataset: Dataset

    @cached_property
    def class_names(self) -> list[str]:
        """Of every class, by its number."""
        return sorted({sample.label for sample in self.dataset.samples})

    @cached_property
    def classes(self) -> np.ndarray:
        """The class number of each of the dataset's samples, tested or not."""
        numbers = {name: number for number, name in enumerate(self.class_names)}
        return np.array([numbers[sample.label] for sample in self.dataset.samples])

    @cached_property
    def samples(self) -> np.ndarray:
        return np.concatenate([split.test for split in self.dataset.splits])

    @cached_property
    def design(self) -> SampleDesign:
        """Tasks count equally, and so do a task's splits and a split's samples."""
        tasks = self.dataset.tasks
        sizes = np.array([len(split.test) for split in self.dataset.splits])
        siblings = np.array([len(task.splits) for task in tasks for _ in task.splits])
        weights = np.repeat(1 / (len(tasks) * siblings * sizes), sizes)
        tested, places = np.unique(self.samples, return_inverse=True)
        groups = numbered(self.dataset.samples[index].surface for index in tested)
        rotating = self.dataset.resampling is not None and len(tasks) > 1
        return SampleDesign(weights, groups[places], len(tested), rotating)

    def of_task(self, number: int) -> slice:
        """Where one task's predictions are among all of them."""
        sizes = [sum(len(s.test) for s in task.splits) for task in self.dataset.tasks[: number + 1]]
        return slice(sum(sizes[:-1]), sum(sizes))

    def correct(self, predicted: Predicted) -> np.ndarray:
        return self.classes[self.samples] == predicted.classes


def _confusions(tests: HeldOut, predicted: Predicted) -> tuple[Confusion, ...]:
    samples, wrong = tests.dataset.samples, np.flatnonzero(~tests.correct(predicted))
    counts: Counter[tuple[str, str]] = Counter()
    examples = {}
    for place in wrong.tolist():
        pair = samples[tests.samples[place]].label, tests.class_names[predicted.classes[place]]
        counts[pair] += 1
        examples[pair] = place

    def names(place: int) -> tuple[str, str]:
        nearest = "" if predicted.nearest is None else samples[predicted.nearest[place]].name
        return samples[tests.samples[place]].name, nearest

    commonest = counts.most_common(_CONFUSIONS)
    return tuple(Confusion(*pair, count, *names(examples[pair])) for pair, count in commonest)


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


def _fold_scores(dataset: Dataset, scores: tuple[TaskScore, ...]) -> tuple[FoldScore, ...]:
    return tuple(
        FoldScore(task.name, score.mean, len({i for split in task.splits for i in split.test}))
        for task, score in zip(dataset.tasks, scores, strict=True)
    )


def evaluation(
    tests: HeldOut, predicted: Predicted, descriptor: str, params: Params, origin: str
) -> Evaluation:
    """Its notes are only those that these predictions give rise to, and not the dataset's."""
    dataset, design, correct = tests.dataset, tests.design, tests.correct(predicted)
    sizes, hits, shares = (
        np.bincount(tests.classes[tests.samples], weights, len(tests.class_names))
        for weights in (None, correct, design.weights)
    )
    scores = {tests.class_names[c]: float(100 * hits[c] / sizes[c]) for c in np.flatnonzero(sizes)}
    by_class, tasks = dict(sorted(scores.items())), _task_scores(dataset, correct)
    whole = not dataset.missing_tasks
    folds = _fold_scores(dataset, tasks) if dataset.resampling else ()
    varies = len(folds) > 1 and any(fold.test_images > 1 for fold in folds)  # not just 0 or 100
    return Evaluation(
        accuracy=float(np.mean([task.mean for task in tasks])) if whole else None,
        interval=accuracy_interval(design, correct) if whole else None,
        sd=stdev(fold.accuracy for fold in folds) if varies else None,
        folds=folds,
        resampling=dataset.resampling,
        test_groups=design.group_count,
        balanced_accuracy=fmean(by_class.values()) if whole else None,
        majority_share=round(100 * float(shares.max()), 10) if whole else None,
        descriptor=descriptor,
        params=params,
        origin=origin,
        dataset=dataset.name,
        synthetic=dataset.synthetic,
        test_images=design.images,
        tasks=tasks,
        missing_tasks=dataset.missing_tasks,
        by_class=by_class,
        class_counts=dataset.class_counts,
        confusions=_confusions(tests, predicted),
        notes=() if predicted.nearest is None else unmarked_group_notes(dataset, predicted.nearest),
    )


@dataclass(frozen=True)
class Result:
    """One model's predictions for a test set, and the figures that follow from them."""

    tests: HeldOut
    predicted: Predicted
    evaluation: Evaluation

    def against(self, reference: "Result") -> Comparison:
        """This accuracy less the reference's, with the interval of that paired difference."""
        other = replace(reference.evaluation, notes=())  # they would repeat this one's
        if (paired := self.paired(reference)) is None:
            return Comparison(other, None, None)
        return Comparison(other, paired.difference, paired.interval)

    def paired(self, other: "Result", comparisons: int = 1) -> PairedTest | None:
        """This accuracy less the other, as one of that many comparisons. None if there is none."""
        if self.evaluation.accuracy is None or other.evaluation.accuracy is None:
            return None
        ours, theirs = self.tests.correct(self.predicted), self.tests.correct(other.predicted)
        difference = round(self.evaluation.accuracy - other.evaluation.accuracy, 10)
        return PairedTest(difference, *paired_test(self.tests.design, ours, theirs, comparisons))

    def in_fold(self, number: int, fold: HeldOut) -> "Result":
        """The part of it that one fold's tests make up."""
        own, whole = self.tests.of_task(number), self.evaluation
        classes, nearest, _ = self.predicted
        predicted = Predicted(classes[own], None if nearest is None else nearest[own])
        figures = evaluation(fold, predicted, whole.descriptor, whole.params, whole.origin)
        return Result(fold, predicted, figures)

    def table(self) -> PredictionTable:
        dataset = self.tests.dataset
        folded = dataset.resampling is not None
        tested, rows = np.unique(self.tests.samples, return_inverse=True)
        return PredictionTable(
            classes=tuple(self.tests.class_names),
            images=tuple(dataset.samples[index].name for index in tested),
            labels=tuple(self.tests.classes[tested].tolist()),
            splits=tuple(
                (task.name, task.name if folded and len(task.splits) == 1 else s.name, len(s.test))
                for task in dataset.tasks
                for s in task.splits
            ),
            folded=folded,
            tested=tuple(rows.tolist()),
            predicted=tuple(self.predicted.classes.tolist()),
        )
