"""Blocks that say how the directions of neighbouring edges go together, whatever their contrast.

Each point has four histograms of gradient directions, one on each diagonal, as a small SIFT
descriptor has. A block is the logarithm of their covariance over the region. That tells corners,
lines and blobs apart, which carries over to new specimens better than colour or contrast does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tuner.datasets.views import View
from tuner.descriptors.covariances import covariances_of, traceless_logarithms
from tuner.descriptors.descriptor import Setting
from tuner.descriptors.vectors import Vectors
from tuner.kernels.gradients import DIRECTIONS, MEASUREMENTS, gradient_moments
from tuner.records import BlockRecord

_VARIANCE_FLOOR = 1e-3
_DIAGONAL_GAIN = 0.35


@cache
def _symmetric_means() -> np.ndarray:
    """The matrix that averages the entries of a covariance which a turn or a mirror exchanges."""
    corner, direction = np.divmod(np.arange(MEASUREMENTS), DIRECTIONS)
    turn = (corner + 1) % 4 * DIRECTIONS + (direction + DIRECTIONS // 4) % DIRECTIONS
    mirror = (3 - corner) * DIRECTIONS + -direction % DIRECTIONS
    entries, images = np.arange(MEASUREMENTS**2).reshape(MEASUREMENTS, -1), []
    for _ in range(4):
        entries = entries[np.ix_(turn, turn)]
        mirrored = entries[np.ix_(mirror, mirror)]
        images += [entries, entries.T, mirrored, mirrored.T]
    orbits = np.min(images, axis=0).ravel()
    members = orbits[:, None] == np.unique(orbits)
    gains = np.where(np.eye(MEASUREMENTS), _DIAGONAL_GAIN, 1).reshape(-1, 1)
    return members * gains / members.sum(axis=0)


@dataclass(frozen=True)
class GradientBlock:
    """The same for an image that is mirrored or turned by a right angle. It has no parameter."""

    record: BlockRecord
    halvings: int  # of the image; fewer where it would leave less than one cell
    min_side = 2

    def most_values(self, setting: Setting, pixels: int) -> int:
        return _symmetric_means().shape[1]

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        covariances = covariances_of(views, MEASUREMENTS, self._moments)
        logarithms, _ = traceless_logarithms(covariances, _VARIANCE_FLOOR)
        # Not by BLAS, whose threads would compete with the workers.
        rows = np.einsum("ij,jk->ik", logarithms.reshape(len(covariances), -1), _symmetric_means())
        return [Vectors.from_dense(rows)] * len(settings)

    def _moments(self, images: np.ndarray, out: np.ndarray) -> None:
        most = min(images.shape[1:3]).bit_length() - 2
        gradient_moments(images, min(self.halvings, most), out)
