"""Uniform LBP in several colour spaces, its opponent form, and local colour contrast."""

from collections.abc import Iterable
from functools import partial
from itertools import combinations

import numpy as np

from tuner.descriptors.baselines.channels import measured, rgb, shares
from tuner.descriptors.baselines.cie import lab_plane
from tuner.descriptors.neighbourhoods import LUMINANCE, Plane, Ring
from tuner.descriptors.patterns import UniformLbpBlock
from tuner.kernels.pixels import contrast_tangents
from tuner.records import BlockRecord
from tuner.records.study import BASELINE

RING = Ring(16, 2)
CONTRAST_BINS = 256
WIDEST_ANGLE = np.pi / 4  # larger ones share the last bin


def _lbp(planes: Iterable[Plane]) -> tuple[UniformLbpBlock, ...]:
    return tuple(
        UniformLbpBlock(BlockRecord(f"lbp_{plane.name}", BASELINE, str(RING), ()), plane, RING)
        for plane in planes
    )


def _ring_mean_weights() -> np.ndarray:
    """The mean of the ring's bilinear samples, as a square filter."""
    grid = np.arange(-RING.border, RING.border + 1)
    across, down = np.maximum(0, 1 - np.abs(grid - RING.offsets.T[..., None]))
    return down.T @ across / RING.points


_RING_MEAN = _ring_mean_weights()


def colour_contrast(channels: np.ndarray) -> np.ndarray:
    """The histogram of the angle between a pixel's colour and the mean colour of its ring."""
    count, _, height, width = channels.shape
    rows, columns = np.nonzero(_RING_MEAN)
    starts, weights = rows * width + columns, _RING_MEAN[rows, columns]
    tangents = np.empty((count, height - 2 * RING.border, width - 2 * RING.border))
    contrast_tangents(channels.astype(float), starts, weights, tangents)
    bins = np.arctan(tangents) * (CONTRAST_BINS / WIDEST_ANGLE)
    return shares(np.minimum(bins, CONTRAST_BINS - 1), CONTRAST_BINS)


_RGB = (Plane("red", ((1, 0, 0),)), Plane("green", ((0, 1, 0),)), Plane("blue", ((0, 0, 1),)))
_OPPONENTS = (
    Plane(f"{centre.name}_{ring.name}", ring.mix + centre.mix)
    for centre, ring in combinations(_RGB, 2)
)
_OHTA = (
    Plane("i1", ((1, 1, 1),), 3),
    Plane("i2", ((1, 0, -1),), 2),
    Plane("i3", ((-1, 2, -1),), 4),
)

LBP_L = _lbp([LUMINANCE])
LBP_RGB = _lbp(_RGB)
LBP_LAB = _lbp(Plane(f"lab_{name}", derive=partial(lab_plane, name)) for name in "lab")
LBP_I1I2I3 = _lbp(_OHTA)
OCLBP = LBP_RGB + _lbp(_OPPONENTS)
LCC = LBP_L + measured(colour_contrast, rgb, min_side=2 * RING.border + 1, sparse=True)
