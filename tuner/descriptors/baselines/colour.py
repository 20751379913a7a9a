"""Baselines that ignore where a pixel lies: histograms, and Paschos's chromaticity moments."""

import numpy as np
from skimage.color import rgb2hsv, rgb2xyz

from tuner.descriptors.baselines.channels import luminance, measured, ratio, rgb, rounded

XY_CELLS = 100
MOMENT_ORDERS = ((1, 0), (0, 1), (1, 1), (2, 0), (0, 2))  # the powers of x and of y


def hue_value(image: np.ndarray) -> np.ndarray:
    return 255 * rgb(rgb2hsv(image / 255))[[0, 2]]


def chromaticity(image: np.ndarray) -> np.ndarray:
    """255 R / (R + G + B), and so on. Black counts as grey."""
    channels = rgb(image)
    return ratio(255.0 * channels, channels.sum(axis=0), 255 / 3)


def cie_xy(image: np.ndarray) -> np.ndarray:
    """Black counts as grey."""
    xyz = rgb(rgb2xyz(np.where(image.any(axis=2, keepdims=True), image / 255, 1)))
    return xyz[:2] / xyz.sum(axis=0)


def histograms(channels: np.ndarray) -> np.ndarray:
    counts = [np.bincount(channel.ravel(), minlength=256) for channel in rounded(channels)]
    return np.array(counts) / channels[0].size


def moments(xy: np.ndarray) -> np.ndarray:
    """Moments of the occupied cells of the xy plane, and then of the pixels in those cells."""
    columns, rows = (xy * XY_CELLS).astype(np.intp)
    counts = np.bincount((columns * XY_CELLS + rows).ravel())
    cells = np.flatnonzero(counts)
    x, y = (np.array(np.divmod(cells, XY_CELLS)) + 0.5) / XY_CELLS
    terms = np.array([x**m * y**n for m, n in MOMENT_ORDERS])
    return np.array([np.average(terms, 1, weights) for weights in (None, counts[cells])])


HIST_L = measured(histograms, luminance, sparse=True)
HIST_RGB = measured(histograms, rgb, sparse=True)
HIST_HV = measured(histograms, hue_value, sparse=True)
HIST_CHROMATICITY = measured(histograms, chromaticity, sparse=True)
CHROMATICITY_MOMENTS = measured(moments, cie_xy)
