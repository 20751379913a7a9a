"""Region covariance blocks: how colour, edges and curvature vary together over a region."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tuner.datasets.dataset import Sample
from tuner.datasets.views import View
from tuner.descriptors.descriptor import Setting
from tuner.descriptors.vectors import Vectors
from tuner.descriptors.whitening import learn_whitening
from tuner.kernels.compiling import read_only
from tuner.kernels.covariances import measurement_moments
from tuner.records import BlockRecord, Whitening

# Added to every variance. It is about the sensor's noise, and gives flat planes a logarithm.
VARIANCE_FLOOR = 1e-4
# The diagonal and, most of all, its mean vary far more within a class than the other entries.
_CROSS_GAIN, _DIAGONAL_GAIN, _CONTRAST_GAIN = 0.5, 0.175, 0.125


class Measurement(NamedTuple):
    plane: int  # luminance, red - green or yellow - blue
    scale: int
    kind: int
    rooted: bool = False  # takes the square root of its absolute value, so that signs do not cancel


@dataclass(frozen=True)
class CovarianceBlock:
    """The matrix logarithm of the measurements' covariance. Its setting is (contrast,).

    The logarithm turns gains into offsets, so that L1 weighs faint and strong measurements alike.
    The mean of its diagonal is the region's overall contrast, which `contrast` weights.
    """

    record: BlockRecord
    measurements: tuple[Measurement, ...]  # by ascending scale
    shrink: int
    # Divides R, G and B by their means, which undoes a colour cast; otherwise their square roots
    # are taken.
    relative: bool

    @property
    def min_side(self) -> int:
        return self.shrink

    def most_values(self, setting: Setting, pixels: int) -> int:
        return len(self.measurements) * (len(self.measurements) + 1) // 2 + 1

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        count = len(self.measurements)
        values, axes = np.linalg.eigh(self.covariances(views) + VARIANCE_FLOOR * np.eye(count))
        logs = np.log(values.clip(VARIANCE_FLOOR))
        level = logs.mean(axis=1, keepdims=True)
        matrices = (axes * (logs - level)[:, None]) @ axes.mT
        rows, columns = np.tril_indices(count)
        shape = matrices[:, rows, columns] * np.where(rows == columns, _DIAGONAL_GAIN, _CROSS_GAIN)
        return [
            Vectors.from_dense(np.hstack([shape, level * count * _CONTRAST_GAIN * float(contrast)]))
            for (contrast,) in settings
        ]

    def fit(self, vectors: Vectors, samples: Sequence[Sample]) -> Whitening:
        labels, groups = [s.label for s in samples], [s.group for s in samples]
        return learn_whitening(vectors.dense(), labels, groups)

    def covariances(self, views: Sequence[View]) -> np.ndarray:
        """(regions, measurements, measurements), of which only the lower triangles count."""
        table = np.array(self.measurements, np.intp)
        sums = np.zeros((sum(len(view.regions) for view in views), len(table) + 1, len(table) + 1))
        crops = (crop for view in views for crop in view.crops())
        for crop, out in zip(crops, sums, strict=True):
            measurement_moments(read_only(crop), self.shrink, self.relative, table, out)
        sums /= sums[:, :1, :1]
        return sums[:, 1:, 1:] - sums[:, 1:, :1] * sums[:, None, 1:, 0]
