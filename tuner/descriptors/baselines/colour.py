"""Baselines that ignore where a pixel lies: histograms, and Paschos's chromaticity moments."""

import numpy as np

from tuner.descriptors.baselines.channels import luminance, measured, rgb, rounded, shares
from tuner.descriptors.baselines.cie import XYZ_FROM_RGB, linear_rgb
from tuner.kernels.pixels import hues_and_values, mixed

XY_CELLS = 100
MOMENT_ORDERS = ((1, 0), (0, 1), (1, 1), (2, 0), (0, 2))  # the powers of x and of y
_X, _Y = (np.indices((XY_CELLS, XY_CELLS)).reshape(2, -1) + 0.5) / XY_CELLS
_TERMS = np.array([_X**m * _Y**n for m, n in MOMENT_ORDERS])


def hue_value(images: np.ndarray) -> np.ndarray:
    count, height, width, _ = images.shape
    out = np.empty((count, 2, height * width))
    hues_and_values(images.reshape(count, -1, 3), out)
    return out.reshape(count, 2, height, width)


def _over_sum(images: np.ndarray, weights: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Weighted sums of the channels, each over the one by `total`. Black counts as grey."""
    tops, bottom = mixed(images, weights), mixed(images, total[None])
    if (black := bottom == 0).any():
        np.copyto(tops, weights.sum(axis=1)[:, None, None], where=black)
        bottom[black] = total.sum()
    return np.divide(tops, bottom, out=tops)


def chromaticity(images: np.ndarray) -> np.ndarray:
    """255 R / (R + G + B), and so on."""
    return _over_sum(images, 255 * np.eye(3), np.ones(3))


def cie_xy(images: np.ndarray) -> np.ndarray:
    return _over_sum(linear_rgb(images), XYZ_FROM_RGB[:2], XYZ_FROM_RGB.sum(axis=0))


def histograms(channels: np.ndarray) -> np.ndarray:
    return shares(rounded(channels), 256)


def moments(xy: np.ndarray) -> np.ndarray:
    """Moments of the occupied cells of the xy plane, and then of the pixels in those cells."""
    cells = (xy * XY_CELLS).astype(np.uint16)
    of_pixels = shares(cells[:, 0] * XY_CELLS + cells[:, 1], XY_CELLS**2)
    occupied = of_pixels > 0
    of_cells = occupied / occupied.sum(axis=1, keepdims=True)
    return np.hstack([np.einsum("ic,mc->im", weights, _TERMS) for weights in (of_cells, of_pixels)])


HIST_L = measured(histograms, luminance, sparse=True)
HIST_RGB = measured(histograms, rgb, sparse=True)
HIST_HV = measured(histograms, hue_value, sparse=True)
HIST_CHROMATICITY = measured(histograms, chromaticity, sparse=True)
CHROMATICITY_MOMENTS = measured(moments, cie_xy)
