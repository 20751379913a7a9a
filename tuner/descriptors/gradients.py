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
from tuner.descriptors.covariances import traceless_logarithms
from tuner.descriptors.descriptor import Setting
from tuner.descriptors.vectors import Vectors
from tuner.kernels.compiling import read_only
from tuner.kernels.gradients import DIRECTIONS, direction_histograms, halve, relative_luminance
from tuner.records import BlockRecord

_CORNERS = ((2, 2), (2, 0), (0, 0), (0, 2))  # in the order in which the directions turn
_MEASUREMENTS = len(_CORNERS) * DIRECTIONS
_VARIANCE_FLOOR = 1e-3
_DIAGONAL_GAIN = 0.35
_POINTS_AT_ONCE = 2**14  # few enough for the cache, and for sums in float32


@cache
def _symmetric_means() -> np.ndarray:
    """The matrix that averages the entries of a covariance which a turn or a mirror exchanges."""
    corner, direction = np.divmod(np.arange(_MEASUREMENTS), DIRECTIONS)
    turn = (corner + 1) % 4 * DIRECTIONS + (direction + DIRECTIONS // 4) % DIRECTIONS
    mirror = (3 - corner) * DIRECTIONS + -direction % DIRECTIONS
    entries, images = np.arange(_MEASUREMENTS**2).reshape(_MEASUREMENTS, -1), []
    for _ in range(4):
        entries = entries[np.ix_(turn, turn)]
        mirrored = entries[np.ix_(mirror, mirror)]
        images += [entries, entries.T, mirrored, mirrored.T]
    orbits = np.min(images, axis=0).ravel()
    members = orbits[:, None] == np.unique(orbits)
    gains = np.where(np.eye(_MEASUREMENTS), _DIAGONAL_GAIN, 1).reshape(-1, 1)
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
        covariances = [_covariance(self.histograms(c)) for view in views for c in view.crops()]
        logarithms, _ = traceless_logarithms(np.array(covariances), _VARIANCE_FLOOR)
        rows = logarithms.reshape(len(covariances), -1) @ _symmetric_means()
        return [Vectors.from_dense(rows)] * len(settings)

    def histograms(self, image: np.ndarray) -> np.ndarray:
        """(directions, rows, columns), for cells of 2 x 2 pixels of the halved image."""
        height, width = image.shape[:2]
        plane, spare = (
            np.empty((height, width), np.float32),
            np.empty((height + 2, width), np.float32),
        )
        relative_luminance(read_only(image), plane)
        for _ in range(min(self.halvings, min(height, width).bit_length() - 2)):
            height, width = height // 2, width // 2
            larger, plane = plane, np.empty((height, width), np.float32)
            halve(larger, spare, plane)
        cells = np.zeros((DIRECTIONS + 1, height // 2, width // 2), np.float32)
        direction_histograms(plane, spare, cells)
        return cells[:DIRECTIONS]


def _covariance(histograms: np.ndarray) -> np.ndarray:
    _, height, width = histograms.shape
    padded = np.pad(
        histograms - histograms.mean(axis=(1, 2), keepdims=True), ((0, 0), (1, 1), (1, 1)), "edge"
    )
    sums, products = np.zeros(_MEASUREMENTS), np.zeros((_MEASUREMENTS, _MEASUREMENTS))
    step = max(1, _POINTS_AT_ONCE // width)
    for top in range(0, height, step):
        corners = [
            padded[:, y : y + height, x : x + width][:, top : top + step] for y, x in _CORNERS
        ]
        points = np.concatenate(corners).reshape(_MEASUREMENTS, -1)
        sums += points.sum(axis=1)
        products += points @ points.T
    means = sums / (height * width)
    return products / (height * width) - np.outer(means, means)
