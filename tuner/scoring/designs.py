"""Training vectors as a linear classifier needs them: centred, and ready for ridge regression.

With fewer vectors than features, the work is done on their Gram matrix, which is the dual form.
A weight vector is then given by its coefficients on the training vectors.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tuner.descriptors.vectors import Vectors

_SLAB_VALUES = 2**24
# A block that varies less than this, for its size, is constant but for rounding.
_LEAST_RELATIVE_VARIANCE = 1e-10

# From targets, (vectors, outputs), to the weights and what those give for the training vectors.
Regression = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Design(Protocol):
    def total_scatter(self) -> float:
        """The sum of the vectors' squared norms."""

    def scatter_along(self, directions: np.ndarray) -> float:
        """The part of that which these orthonormal combinations of the vectors have."""

    def regression(self, ridge: float, repeated: bool = False) -> Regression:
        """What minimises the squared errors plus `ridge` times the squared weights.

        A `repeated` one is slower to prepare and quicker to use, and has single precision.
        """


def _solver(matrix: np.ndarray, ridge: float, repeated: bool) -> Callable[[np.ndarray], np.ndarray]:
    # Not by Cholesky's factors: a matrix summed in float32 can be just short of positive definite.
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += ridge
    if repeated:
        return np.linalg.inv(shifted).astype(np.float32).__matmul__
    return lambda sides: np.linalg.solve(shifted, sides)


@dataclass(frozen=True)
class Primal:
    rows: np.ndarray

    def total_scatter(self) -> float:
        return float(np.vdot(self.rows, self.rows))

    def scatter_along(self, directions: np.ndarray) -> float:
        return float(np.square(directions.T @ self.rows).sum())

    def regression(self, ridge: float, repeated: bool = False) -> Regression:
        solve = _solver(self.rows.T @ self.rows, ridge, repeated)

        def regress(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            weights = solve(self.rows.T @ targets)
            return weights, self.rows @ weights

        return regress


@dataclass(frozen=True)
class Dual:
    gram: np.ndarray

    def total_scatter(self) -> float:
        return float(np.trace(self.gram))

    def scatter_along(self, directions: np.ndarray) -> float:
        return float(np.vdot(directions, self.gram @ directions))

    def regression(self, ridge: float, repeated: bool = False) -> Regression:
        solve = _solver(self.gram, ridge, repeated)

        def regress(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            coefficients = solve(targets)
            return coefficients, targets - ridge * coefficients

        return regress


class CentredBlock:
    """One block's vectors less their mean, in the bins that any of them uses.

    The block can be far too wide for a dense matrix, so it is gone over in slabs of columns.
    """

    def __init__(self, vectors: Vectors) -> None:
        self._vectors, self.bins = vectors, vectors.used_bins()
        self.mean = np.empty(len(self.bins))
        self.variance = 0.0  # summed over the bins

    def slabs(self) -> Iterator[np.ndarray]:
        """From left to right. `mean` and `variance` hold once they have all been taken."""
        step, scatter = max(1, _SLAB_VALUES // len(self._vectors)), 0.0
        for start in range(0, len(self.bins), step):
            own = slice(start, start + step)
            slab = self._vectors.dense(bins=self.bins[own])
            self.mean[own] = slab.mean(axis=0)
            slab -= self.mean[own]
            scatter += float(np.vdot(slab, slab))
            yield slab
        self.variance = scatter / len(self._vectors)

    def gram(self) -> np.ndarray:
        gram = np.zeros((len(self._vectors),) * 2)
        for slab in self.slabs():
            gram += slab @ slab.T
        return gram

    @property
    def unit_scale(self) -> float:
        """What gives the block a variance of one; zero if it has none."""
        varies = self.variance > _LEAST_RELATIVE_VARIANCE * (self.mean @ self.mean)
        return self.variance**-0.5 if varies else 0.0


def pair_squared_distances(vectors: Vectors) -> np.ndarray:
    """Euclidean ones, with the block at a variance of one, below the diagonal row after row."""
    block = CentredBlock(vectors)
    gram = block.gram()
    norms = gram.diagonal().copy()
    gram *= -2
    gram += norms
    gram += norms[:, None]
    return (gram[np.tri(len(gram), k=-1, dtype=bool)] * block.unit_scale**2).astype(np.float32)
