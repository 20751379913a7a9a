"""Scores parameters, the classifier's among them, by cross-validation among the tuning images.

Squared Euclidean distances add up over blocks as L1 distances do, and they determine the Gram
matrix. So a linear classifier's trial also needs only a sum of cached matrices.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tuner.datasets.dataset import Sample
from tuner.datasets.folds import stratified_folds
from tuner.descriptors.descriptor import Descriptor
from tuner.errors import DataError
from tuner.parallel import Workers, blas_threads
from tuner.scoring.cache import BlockCache, Metric
from tuner.scoring.classifier_choice import linear_classifier
from tuner.scoring.designs import Dual, pair_squared_distances
from tuner.scoring.distances import TIED_WITHIN, pair_distances
from tuner.scoring.fitness import Score, match_tags
from tuner.scoring.intervals import SampleDesign, paired_test
from tuner.scoring.linear import LinearClassifier
from tuner.space import Params

CAUTIOUS = "cautious"
MOST_FOLDS = 5
# The interval allows for this many comparisons. A search makes about thirty, but they are alike.
RIVALS = 10
_MOST_CONDITIONS = 12  # that take a turn at training
_LEAST_TASK_SAMPLES = 250  # of a training side; smaller fits are quicker on one thread


class InnerSplit(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def inner_splits(tags: np.ndarray, seed: int) -> list[InnerSplit]:
    """Folds that keep groups whole, for the rows of `match_tags`.

    Under its rule on conditions, each fold trains under one at a time and tests under the others,
    as the held-out splits do. Only images of a class that is trained on are tested.
    """
    index, labels, conditions, groups = tags
    most_groups = np.bincount(np.unique(np.c_[labels, groups], axis=0)[:, 0]).max()
    count = min(MOST_FOLDS, most_groups)
    folds = np.array(stratified_folds(groups.tolist(), labels.tolist(), count, seed))

    def splits(trains: np.ndarray, tests: np.ndarray) -> list[InnerSplit]:
        sides = ((index[trains & (folds != n)], index[tests & (folds == n)]) for n in range(count))
        known = (InnerSplit(a, b[np.isin(labels[b], labels[a])]) for a, b in sides)
        return [split for split in known if len(split.test) and np.ptp(labels[split.train])]

    found = []
    if (conditions != index).any():
        for condition in np.argsort(-np.bincount(conditions), kind="stable")[:_MOST_CONDITIONS]:
            found += splits(conditions == condition, conditions != condition)
    everything = np.ones(len(index), bool)
    if not (found := found or splits(everything, everything)):
        raise DataError("There are too few training images to cross-validate. Add images.")
    return found


def _class_scores(
    split: InnerSplit,
    distances: np.ndarray,
    labels: np.ndarray,
    classifier: LinearClassifier | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The classes that are trained on, and each test's score for each."""
    train = split.train[np.argsort(labels[split.train], kind="stable")]
    classes, firsts = np.unique(labels[train], return_index=True)
    cross = distances[np.ix_(split.test, train)].astype(float)
    if classifier is None:
        return classes, -np.minimum.reduceat(cross, firsts, axis=1)
    # Centring squared distances on the training images, both ways, leaves -2 times inner products.
    gram = distances[np.ix_(train, train)].astype(float)
    means = gram.mean(axis=0)
    for matrix in (gram, cross):
        matrix -= means
        matrix -= matrix.mean(axis=1, keepdims=True)
        matrix *= -0.5
    weights, offsets = classifier.solve(Dual(gram), labels[train, None] == classes)
    return classes, cross @ weights + offsets


def _leads(
    split: InnerSplit,
    distances: np.ndarray,
    labels: np.ndarray,
    classifier: LinearClassifier | None,
) -> np.ndarray:
    """By how much each test's own class leads the best other. A tie gives zero."""
    classes, scores = _class_scores(split, distances, labels, classifier)
    own = labels[split.test, None] == classes
    right, wrong = scores[own], np.where(own, -np.inf, scores).max(axis=1)
    return np.where(np.isclose(right, wrong, rtol=TIED_WITHIN, atol=1e-12), 0, right - wrong)


class CrossValidation:
    """Scores points by accuracy, by margin, or by cautious accuracy.

    That last is the accuracy of the best `untuned` point, plus the least gain over it that the
    interval of their paired difference allows. So only a gain beyond noise beats that point.
    """

    def __init__(
        self,
        descriptor: Descriptor,
        caches: Callable[[Metric], BlockCache],
        samples: Sequence[Sample],
        rules: tuple[bool, bool],  # across conditions, and across groups
        seed: int,
        objective: str,
        untuned: Sequence[Params],
        workers: Workers,
    ) -> None:
        self._descriptor, self._caches = descriptor, caches
        self._objective, self._untuned = objective, untuned
        tags = match_tags(samples, *rules)
        self._labels, self._splits = tags[1], inner_splits(tags, seed)
        tested = np.concatenate([split.test for split in self._splits])
        groups = np.unique(tags[3, tested], return_inverse=True)[1]
        self._design = SampleDesign(np.full(len(tested), 1 / len(tested)), groups, len({*tested}))
        small = len(self._splits[0].train) < _LEAST_TASK_SAMPLES
        self._workers = Workers(1) if small else workers.local

    def __call__(self, points: Sequence[Params]) -> list[Score]:
        by_metric: dict[Metric, list[Params]] = {}
        for point in points:
            by_metric.setdefault(self._metric(point), []).append(point)
        for metric, own in by_metric.items():  # together, since settings of a block share work
            self._caches(metric).prepare([self._descriptor.terms(point) for point in own])
        return [self._score(point) for point in points]

    def _metric(self, point: Params) -> Metric:
        linear = linear_classifier(self._descriptor.space, point)
        return pair_squared_distances if linear else pair_distances

    def _validate(self, point: Params) -> np.ndarray:
        classifier, terms = (
            linear_classifier(self._descriptor.space, point),
            self._descriptor.terms(point),
        )
        if classifier:
            terms = [term._replace(weight=term.weight**2) for term in terms]
        distances = self._caches(self._metric(point)).matrix(terms)
        with blas_threads(1):  # which also keeps the sums the same for any number of workers
            leads = self._workers.map(_leads, self._splits, distances, self._labels, classifier)
            return np.concatenate(list(leads))

    @cached_property
    def _untuned_leads(self) -> list[np.ndarray]:
        return [self._validate(point) for point in self._untuned]

    def _score(self, point: Params) -> Score:
        is_untuned = point in self._untuned
        leads = (
            self._untuned_leads[self._untuned.index(point)] if is_untuned else self._validate(point)
        )
        found = {"accuracy": 100 * int((leads > 0).sum()) / len(leads)}
        if self._objective != CAUTIOUS:  # whose ties must go to the untuned point, the first
            found["margin"] = float(np.tanh(leads / (leads.std() or 1)).mean())
            return Score(found.pop(self._objective), found)
        if is_untuned:
            return Score(found["accuracy"], found)
        before = max((own > 0 for own in self._untuned_leads), key=np.count_nonzero)
        interval, _ = paired_test(self._design, leads > 0, before, RIVALS)
        return Score(100 * float(before.mean()) + (interval or [-100])[0], found)
