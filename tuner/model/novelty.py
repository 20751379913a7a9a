"""Says whether an image looks like none of a model's classes.

An image's novelty is its distance to the nearest training image, divided by the geometric mean of
two yardsticks: how far that class's own images usually are from their nearest neighbours, and how
far the image is from the nearest other class. Both make up for classes and images that are simply
more varied than others.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from tuner.datasets.dataset import numbered
from tuner.datasets.splits import shuffled
from tuner.parallel import Workers
from tuner.progress import counter
from tuner.scoring.classifiers import NearestNeighbour

PASSED = 0.95  # the share of known images that the threshold lets pass
_MOST_QUERIES = 2560  # training images that stand in for new ones; each meets all the others
_QUERIES_PER_TASK = 128
_PRIOR_IMAGES = 0.5  # pulls the spread of a class with few images towards that of all classes
_LEAST_DISTANCE = 1e-30  # equal images are at zero, which has no logarithm


class Rehearsal(NamedTuple):
    """All the training images' features, learned without the `unseen` ones, which so act as new."""

    unseen: np.ndarray  # a mask
    gallery: NearestNeighbour


def _log(distances: np.ndarray) -> np.ndarray:
    return np.log(distances.astype(float).clip(_LEAST_DISTANCE))


def _to_class(distances: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The logarithm of each row's least distance among those columns; infinite if it has none."""
    return _log(np.where(among, distances, np.inf).min(axis=1))


def _novelty(nearest: np.ndarray, spread: np.ndarray, other: np.ndarray) -> np.ndarray:
    """All are logarithms. With no other class to compare, the spread stands in for its distance."""
    return nearest - (spread + np.where(np.isinf(other), spread, other)) / 2


def _leave_group_out(
    rows: np.ndarray, classifier: NearestNeighbour, groups: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Classifies training images as new ones, without their own groups.

    For each: the true and the predicted class, and the log distances to the predicted one, to any
    other, and to the true one.
    """
    distances, classes = classifier.distances(classifier.training.take(rows)), classifier.classes
    distances[groups[rows, None] == groups] = np.inf
    predicted = classes[distances.argmin(axis=1)]
    other, own = predicted[:, None] != classes, classes[rows, None] == classes
    return (
        classes[rows],
        predicted,
        _log(distances.min(axis=1)),
        _to_class(distances, other),
        _to_class(distances, own),
    )


def _queries(classes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Training images whose class has another group, drawn evenly from the classes."""
    class_groups = np.bincount(np.unique(np.c_[classes, groups], axis=0)[:, 0])
    order = np.array(shuffled(range(len(classes)), "novelty", 0))
    order = order[class_groups[classes[order]] > 1]
    by_class = order[np.argsort(classes[order], kind="stable")]
    turns = np.arange(len(by_class)) - np.searchsorted(classes[by_class], classes[by_class])
    return np.sort(by_class[np.argsort(turns, kind="stable")[:_MOST_QUERIES]])


class Novelty(Struct, frozen=True):
    """What was learned from the training images. Both are logarithms."""

    spreads: tuple[float, ...]  # by class: the usual distance to the nearest of the same class
    threshold: float

    @classmethod
    def calibrate(
        cls,
        classes: np.ndarray,
        groups: Sequence[object],
        rehearsals: Iterable[Rehearsal],
        workers: Workers,
    ) -> Self | None:
        """From the training images alone, given their groups. None if no class has two groups."""
        numbers = numbered(groups)
        queries = _queries(classes, numbers)
        if not len(queries):
            return None
        results, advance = [], counter(workers.progress, "Calibrating", len(queries))
        for unseen, gallery in rehearsals:
            rows = queries[unseen[queries]]
            step = _QUERIES_PER_TASK
            tasks = [rows[start : start + step] for start in range(0, len(rows), step)]
            for result in workers.map(_leave_group_out, tasks, gallery, numbers):
                results.append(result)
                advance(len(result[0]))
        truth, predicted, nearest, other, own = map(np.concatenate, zip(*results, strict=True))

        length = classes.max() + 1
        sums = np.bincount(truth, own, length) + _PRIOR_IMAGES * own.mean()
        counts = np.bincount(truth, minlength=length) + _PRIOR_IMAGES
        # A new image has no part in the spread that it is judged by, so neither have these.
        right = predicted == truth
        spread = (sums[predicted] - right * own) / (counts[predicted] - right)
        ranked = np.sort(_novelty(nearest, spread, other))
        # Of n + 1 exchangeable images, the last lies below this one at least that often.
        place = min(math.ceil(PASSED * (len(ranked) + 1)), len(ranked)) - 1
        return cls(tuple((sums / counts).tolist()), float(ranked[place]))

    def is_unknown(self, distances: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """For rows of distances to the training images, which have those `classes`."""
        predicted = classes[distances.argmin(axis=1)]
        other = _to_class(distances, predicted[:, None] != classes)
        novelty = _novelty(_log(distances.min(axis=1)), np.take(self.spreads, predicted), other)
        return novelty > self.threshold + 1e-6  # rounding must not decide between equal images
