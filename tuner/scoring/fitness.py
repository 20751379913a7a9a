"""Scores parameters by leave-one-out nearest-neighbour matching among the tuning images.

Each image is compared with the nearest of its own class and the nearest of another. Matches can be
restricted to images under another condition, such as a light, or from another group, such as a
physical sample.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from tuner.datasets.dataset import Sample, numbered
from tuner.descriptors.descriptor import Descriptor
from tuner.errors import DataError
from tuner.kernels.neighbours import nearest_distances
from tuner.kernels.simd import LANES
from tuner.scoring.cache import BlockCache, Located
from tuner.scoring.distances import TIED_WITHIN
from tuner.space import Params

NEIGHBOUR_OBJECTIVES = ("accuracy", "margin", "separation")
MARGIN_SCALE = 0.15
LEAST_SPREAD = 0.01
_TASK_DISTANCES = 10**8  # the least work for one task; less is quicker than starting a thread
_MOST_GALLERIES = 64  # a gallery is one condition's images; beyond this many, conditions share


class Score(NamedTuple):
    value: float
    details: dict[str, float]


class Fitness(Protocol):
    def __call__(self, points: Sequence[Params]) -> list[Score]: ...


def match_tags(
    samples: Sequence[Sample], across_conditions: bool, across_groups: bool = False
) -> np.ndarray:
    """Rows of index, class, condition and group. Two images may match if the last two differ."""
    index = conditions = groups = np.arange(len(samples))
    if across_conditions and len({sample.condition for sample in samples}) > 1:
        conditions = numbered(sample.condition for sample in samples)
    if across_conditions or across_groups:
        keys = [sample.surface if across_groups else sample.group for sample in samples]
        exempt = one_group_classes(samples, keys)
        groups = numbered(i if s.label in exempt else keys[i] for i, s in enumerate(samples))
    return np.stack([index, numbered(sample.label for sample in samples), conditions, groups])


def one_group_classes(samples: Sequence[Sample], groups: Sequence[str]) -> set[str]:
    """The classes with only one group. They may match within it, or they would have no match."""
    of_class = defaultdict(list)
    for sample, group in zip(samples, groups, strict=True):
        of_class[sample.label].append(group)
    return {label for label, own in of_class.items() if len(set(own)) == 1}


def matched(tags: np.ndarray) -> np.ndarray:
    """Which images have an allowed match both in their own class and in another."""
    _, labels, conditions, groups = tags
    found = np.empty(len(labels), bool)
    for label in np.unique(labels):
        own = labels == label
        legal = (conditions[own, None] != conditions) & (groups[own, None] != groups)
        found[own] = legal[:, own].any(axis=1) & legal[:, ~own].any(axis=1)
    return found


def count_unmatched(
    samples: Sequence[Sample], across_conditions: bool, across_groups: bool = False
) -> int:
    """How many images have no allowed match, and so are not scored. Raises if none has one."""
    found = matched(match_tags(samples, across_conditions, across_groups))
    if not found.any():
        raise DataError(
            "No tuning image has another of its class under another condition and from another "
            "group. Raise --per-class."
        )
    return int((~found).sum())


def _separation(same: np.ndarray, other: np.ndarray) -> float:
    """The mean of tanh(gap / the gaps' standard deviation), where a gap is `other` - `same`.

    Both are (galleries, images) distances, to the nearest image of another class and of the same.
    That scale lets the hardest images affect the score however easy the set is. With a gallery for
    each condition, a match under a similar light cannot hide a failure under a different one.
    """
    other = np.where(np.isinf(other), other.min(axis=0), other)  # a gallery of one class
    found = np.isfinite(same)
    gaps, sums = other[found] - same[found], other[found] + same[found]
    return float(np.tanh(gaps / max(gaps.std() + LEAST_SPREAD * sums.mean(), 1e-300)).mean())


class NeighbourFitness:
    """Scores points by `objective`. Accuracy and margin, unless they are it, go in the details."""

    def __init__(
        self,
        descriptor: Descriptor,
        cache: BlockCache,
        samples: Sequence[Sample],
        objective: str,
        across_conditions: bool = False,
        across_groups: bool = False,
    ) -> None:
        self._descriptor, self._cache, self._objective = descriptor, cache, objective
        tags = match_tags(samples, across_conditions, across_groups)
        self._matched = matched(tags)
        apart = across_conditions and objective == "separation"
        galleries = numbered(s.condition if apart else None for s in samples) % _MOST_GALLERIES
        self._galleries, tags = galleries.max() + 1, np.vstack([tags, galleries])
        self._tags = np.pad(tags, ((0, 0), (0, LANES)), constant_values=2**24).astype(np.float32)

    def _nearest(self, located: Located) -> np.ndarray:
        starts = located.starts
        pool, images, workers = self._cache.pool, self._cache.images, self._cache.workers.local
        nearest = np.empty((len(starts), 2, self._galleries, images), np.float32)

        def search(some: slice) -> None:
            nearest_distances(pool, *(own[some] for own in located), self._tags, nearest[some])

        step = max(
            math.ceil(len(starts) / workers.count), _TASK_DISTANCES // (starts[0].size * images**2)
        )
        list(workers.map(search, [slice(i, i + step) for i in range(0, len(starts), step)]))
        return nearest

    def __call__(self, points: Sequence[Params]) -> list[Score]:
        scores = []
        for located in self._cache.locate([self._descriptor.terms(p) for p in points]):
            nearest = self._nearest(located)[..., self._matched]
            for point, (same, other) in enumerate(nearest.min(axis=2).astype(float)):
                gaps = (other - same) / np.maximum(other + same, 1e-300)
                found = {
                    "accuracy": 100 * int((same < other * (1 - TIED_WITHIN)).sum()) / len(same),
                    "margin": float(np.tanh(gaps / MARGIN_SCALE).sum() / len(same)),
                }
                if self._objective == "separation":
                    found["separation"] = _separation(*nearest[point].astype(float))
                scores.append(Score(found.pop(self._objective), found))
        return scores
