"""Region covariance blocks: how colour, edges and curvature vary together over a region."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tuner.datasets.views import View, crop_stacks
from tuner.descriptors.descriptor import Setting
from tuner.descriptors.vectors import Vectors
from tuner.kernels.compiling import read_only
from tuner.kernels.covariances import (
    ACROSS,
    ALONG,
    GRADIENT,
    LAPLACIAN,
    SADDLE,
    VALUE,
    XX,
    XY,
    YY,
    X,
    Y,
    measurement_moments,
)
from tuner.records import BlockRecord

# Added to every variance. It is about the sensor's noise, and gives flat planes a logarithm.
VARIANCE_FLOOR = 1e-4
# The diagonal and, most of all, its mean vary far more within a class than the other entries.
_CROSS_GAIN, _DIAGONAL_GAIN, _CONTRAST_GAIN = 0.5, 0.175, 0.125


class Measurement(NamedTuple):
    plane: int  # luminance, red - green or yellow - blue
    scale: int
    kind: int
    rooted: bool = False  # takes the square root of its absolute value, so that signs do not cancel


def _measurements(planes: int, *kinds: int, rooted: bool = False) -> list[Measurement]:
    """Each of these kinds on the first `planes` planes: 1 for luminance alone, or all 3."""
    return [Measurement(plane, 0, kind, rooted) for kind in kinds for plane in range(planes)]


_COLOURS, _BRIGHTNESS = _measurements(3, VALUE), _measurements(1, VALUE)
_SPREAD = _measurements(1, VALUE, rooted=True)
_ISOTROPIC = (
    _measurements(3, LAPLACIAN)
    + _measurements(3, GRADIENT, rooted=True)
    + _measurements(1, LAPLACIAN, SADDLE, rooted=True)
)
_CURVED = _measurements(1, ACROSS) + _measurements(1, ACROSS, ALONG, rooted=True)
_DIRECTED = _measurements(1, X, Y, XX, YY, XY, rooted=True)
# Name: what is measured once, and what at each scale.
_MEASURED = {
    "edges": (_COLOURS, _ISOTROPIC),
    "curves": (_COLOURS + _SPREAD, _ISOTROPIC + _CURVED),
    "grey_curves": (_BRIGHTNESS + _SPREAD, [m for m in _ISOTROPIC if not m.plane] + _CURVED),
    "directions": (_COLOURS, _measurements(3, LAPLACIAN) + _DIRECTED),
    "grey_directions": (_BRIGHTNESS, _measurements(1, X, Y, XX, YY, XY) + _DIRECTED),
}


def measurements_of(measured: str, scales: int) -> tuple[Measurement, ...]:
    once, repeated = _MEASURED[measured]
    return (*once, *(m._replace(scale=scale) for scale in range(scales) for m in repeated))


def covariance_name(measured: str, scales: int, shrink: int, relative: bool) -> str:
    """It ends in the finest and the coarsest step, in pixels."""
    return f"{'' if relative else 'absolute_'}{measured}_{shrink}_{shrink << scales - 1}"


def covariances_of(
    views: Sequence[View], count: int, add_moments: Callable[[np.ndarray, np.ndarray], None]
) -> np.ndarray:
    """(regions, count, count), of which only the lower triangles hold."""
    sums, done = np.zeros((sum(len(view.regions) for view in views), count + 1, count + 1)), 0
    for images in crop_stacks(views):
        add_moments(read_only(images), sums[done : done + len(images)])
        done += len(images)
    sums /= sums[:, :1, :1]
    return sums[:, 1:, 1:] - sums[:, 1:, :1] * sums[:, None, 1:, 0]


def traceless_logarithms(covariances: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Each matrix logarithm less the mean of its diagonal, and a column of those means."""
    values, axes = np.linalg.eigh(covariances + floor * np.eye(covariances.shape[1]))
    logs = np.log(values.clip(floor))
    level = logs.mean(axis=1, keepdims=True)
    return (axes * (logs - level)[:, None]) @ axes.mT, level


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
        covariances = covariances_of(views, count, self._moments)
        matrices, level = traceless_logarithms(covariances, VARIANCE_FLOOR)
        rows, columns = np.tril_indices(count)
        shape = matrices[:, rows, columns] * np.where(rows == columns, _DIAGONAL_GAIN, _CROSS_GAIN)
        return [
            Vectors.from_dense(np.hstack([shape, level * count * _CONTRAST_GAIN * float(contrast)]))
            for (contrast,) in settings
        ]

    def _moments(self, images: np.ndarray, out: np.ndarray) -> None:
        table = np.array(self.measurements, np.intp)
        measurement_moments(images, self.shrink, self.relative, table, out)
