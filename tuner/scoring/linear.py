"""Linear classifiers: discriminant analysis, and a support vector machine.

Both first scale each block to a variance of one over the training samples, and then by its weight.
So blocks of any kind and length can be combined. Both are solved by ridge regressions, which serve
all the classes at once and need only a Gram matrix where that is the smaller.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tuner.descriptors.vectors import common_width
from tuner.errors import TunerError
from tuner.scoring.classifiers import NearestNeighbour, Predicted
from tuner.scoring.designs import CentredBlock, Design, Dual, Primal
from tuner.scoring.features import Features

MAX_VALUES = 2**29  # in the dense matrices of a fit, at eight bytes each
_SCORED_VALUES = 2**22  # of the samples that are made dense at once
_LEAST_SPREAD = 1e-3  # of the total variance; a class of one sample shows none
_SVM_STEPS, _SVM_TOLERANCE, _RELAXATION = 1000, 5e-3, 1.7


class Hyperplanes(NamedTuple):
    """A sample's score for each class is its vector times `weights`, plus `offsets`."""

    weights: np.ndarray  # (features, classes)
    offsets: np.ndarray


@dataclass(frozen=True)
class FittedLinear:
    gallery: NearestNeighbour  # to name the training sample that is most like each new one
    bins: tuple[np.ndarray, ...]  # of each block: those that have weights
    planes: Hyperplanes  # for the gallery's classes in ascending order

    def scores(self, features: Features) -> np.ndarray:
        for pair in zip(features.blocks, self.gallery.training.blocks, strict=True):
            common_width(pair)  # refuses a user's function whose length varies
        scores = np.tile(self.planes.offsets, (features.rows, 1))
        by_block = np.split(self.planes.weights, np.cumsum([len(own) for own in self.bins[:-1]]))
        for vectors, bins, weights in zip(features.blocks, self.bins, by_block, strict=True):
            step = max(1, _SCORED_VALUES // max(len(bins), 1))
            for start in range(0, features.rows, step):
                some = slice(start, start + step)
                scores[some] += vectors.take(some).dense(bins=bins) @ weights
        return scores

    def predict(self, features: Features) -> Predicted:
        return self.decide(features, self.gallery.distances(features))

    def decide(self, features: Features, distances: np.ndarray) -> Predicted:
        """The nearest sample is that of the predicted class. It plays no part in the prediction."""
        classes = self.gallery.classes
        best = np.unique(classes)[self.scores(features).argmax(axis=1)]
        return self.gallery.decide(features, np.where(best[:, None] == classes, distances, np.inf))


class LinearClassifier(ABC):
    @abstractmethod
    def solve(self, design: Design, members: np.ndarray) -> Hyperplanes:
        """For centred vectors. `members` says for each vector and class whether it is of that."""

    def fit(self, features: Features, classes: np.ndarray) -> FittedLinear:
        blocks = [CentredBlock(vectors) for vectors in features.blocks]
        width, members = sum(len(b.bins) for b in blocks), classes[:, None] == np.unique(classes)
        side = min(features.rows, width)  # of the matrix to solve, of which there are copies
        if (features.rows + 3 * side) * side > MAX_VALUES:
            raise TunerError(
                f"A linear classifier of {features.rows:,} images with {width:,} features would "
                f"take over {8 * MAX_VALUES // 2**30} GB. Give --classifier 1nn, or a lower --q."
            )
        fit = self._fit_dual if features.rows <= width else self._fit_primal
        weights, offsets = fit(blocks, features.weights, members)
        # The planes are moved to where they take the vectors as they come.
        scales = [w * b.unit_scale for w, b in zip(features.weights, blocks, strict=True)]
        weights *= np.repeat(scales, [len(block.bins) for block in blocks])[:, None]
        offsets = offsets - np.concatenate([block.mean for block in blocks]) @ weights
        bins = tuple(block.bins for block in blocks)
        return FittedLinear(
            NearestNeighbour(features, classes), bins, Hyperplanes(weights, offsets)
        )

    def _fit_primal(
        self, blocks: list[CentredBlock], weights: tuple[float, ...], members: np.ndarray
    ) -> Hyperplanes:
        rows, end = np.empty((len(members), sum(len(block.bins) for block in blocks))), 0
        for block, weight in zip(blocks, weights, strict=True):
            start = end
            for slab in block.slabs():
                rows[:, end : end + slab.shape[1]] = slab
                end += slab.shape[1]
            rows[:, start:end] *= weight * block.unit_scale
        return self.solve(Primal(rows), members)

    def _fit_dual(
        self, blocks: list[CentredBlock], weights: tuple[float, ...], members: np.ndarray
    ) -> Hyperplanes:
        gram = np.zeros((len(members),) * 2)
        for block, weight in zip(blocks, weights, strict=True):
            own = block.gram()
            own *= (weight * block.unit_scale) ** 2
            gram += own
        coefficients, offsets = self.solve(Dual(gram), members)
        parts = [
            slab.T @ coefficients * (weight * block.unit_scale)
            for block, weight in zip(blocks, weights, strict=True)
            for slab in block.slabs()
        ]
        return Hyperplanes(np.concatenate(parts), offsets)


@dataclass(frozen=True)
class Lda(LinearClassifier):
    """Linear discriminant analysis, with the classes' sizes as their priors.

    The within-class scatter matrix is shrunk by adding a multiple of the identity: `ridge` times
    the variance within classes, summed over the features. So more samples mean less shrinkage.
    """

    ridge: float

    def solve(self, design: Design, members: np.ndarray) -> Hyperplanes:
        sizes, total = members.sum(axis=0), design.total_scatter()
        directions, freedom = members / np.sqrt(sizes), max(len(members) - len(sizes), 1)
        within = (total - design.scatter_along(directions)) / freedom
        spread = max(within, _LEAST_SPREAD * total / len(members)) or 1.0
        weights, fitted = design.regression(self.ridge * spread)(directions)
        # The regression inverted the total scatter. Woodbury's identity takes out of that the
        # scatter between the classes.
        between = directions.T @ fitted
        correction = freedom * np.linalg.inv(np.eye(len(sizes)) - between)
        mahalanobis = np.sum(between * correction.T, axis=1) / sizes  # of each class's mean
        return Hyperplanes(weights @ correction / np.sqrt(sizes), np.log(sizes) - mahalanobis / 2)


@dataclass(frozen=True)
class Svm(LinearClassifier):
    """One class against the rest, with the squared hinge loss.

    `cost` is scikit-learn's C, for vectors that are scaled to a variance of one in all. It is
    solved by ADMM, whose steps are one regression for all the classes; liblinear takes them singly.
    """

    cost: float

    def solve(self, design: Design, members: np.ndarray) -> Hyperplanes:
        signs = np.where(members, 1, -1).astype(np.float32)
        variance = design.total_scatter() / len(members) or 1.0
        penalty = 0.15 * self.cost**0.5  # any gives the same answer; this takes the fewest steps
        regress = design.regression(variance / penalty, repeated=True)
        pull = 2 * self.cost / (2 * self.cost + penalty)
        scores, multipliers = signs, np.zeros_like(signs)
        for _ in range(_SVM_STEPS):
            targets = scores - multipliers
            offsets = targets.mean(axis=0)
            weights, fitted = regress(targets - offsets)
            fitted += offsets
            free = _RELAXATION * fitted + (1 - _RELAXATION) * scores + multipliers
            multipliers = -pull * signs * np.maximum(1 - signs * free, 0)
            before, scores = scores, free - multipliers
            if max(np.abs(fitted - scores).max(), np.abs(scores - before).max()) < _SVM_TOLERANCE:
                break
        return Hyperplanes(weights.astype(float), offsets.astype(float))
