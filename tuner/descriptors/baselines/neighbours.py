"""Statistics of adjacent pixels, as scikit-image defines them: co-occurrence and gradients."""

import numpy as np

from tuner.descriptors.baselines.channels import (
    luminance,
    measured,
    planes_of,
    ratio,
    rgb,
    rounded,
    shares,
)
from tuner.kernels.pixels import gradient_sums

GREY_LEVELS = 32
HOG_CELLS, HOG_ORIENTATIONS, HOG_CLIP = 3, 9, 0.2
_LEVELS = np.arange(GREY_LEVELS)
_SQUARED_GAPS = (_LEVELS[:, None] - _LEVELS) ** 2.0
_BIN_EDGES = np.arange(1, HOG_ORIENTATIONS) * np.pi / HOG_ORIENTATIONS


def _matrices(planes: np.ndarray) -> np.ndarray:
    """(planes, 4 directions, levels, levels): symmetric, and of unit sum."""
    levels = (rounded(planes) // (256 // GREY_LEVELS)).astype(np.uint16)
    firsts = levels * GREY_LEVELS
    pairs = (
        firsts[:, :, :-1] + levels[:, :, 1:],
        firsts[:, :-1, :-1] + levels[:, 1:, 1:],
        firsts[:, :-1] + levels[:, 1:],
        firsts[:, :-1, 1:] + levels[:, 1:, :-1],
    )
    ordered = np.stack([shares(codes, GREY_LEVELS**2) for codes in pairs], axis=1)
    ordered = ordered.reshape(len(planes), -1, GREY_LEVELS, GREY_LEVELS)
    return (ordered + ordered.mT) / 2


def cooccurrence(channels: np.ndarray) -> np.ndarray:
    """(planes, 5): contrast, correlation, energy, entropy and homogeneity, over the directions."""
    matrices = _matrices(planes_of(channels))

    def mean_of(values: np.ndarray) -> np.ndarray:
        return np.einsum("...ij,...ij->...", matrices, values)

    margins = matrices.sum(axis=3)
    deviations = _LEVELS - (margins * _LEVELS).sum(axis=2, keepdims=True)
    variance, contrast = (margins * deviations**2).sum(axis=2), mean_of(_SQUARED_GAPS)
    properties = (
        contrast,
        1 - ratio(contrast, 2 * variance),  # since both pixels of a pair have that variance
        np.sqrt(mean_of(matrices)),
        -mean_of(np.log(np.where(matrices, matrices, 1))),
        mean_of(1 / (1 + _SQUARED_GAPS)),
    )
    return np.stack(properties, axis=1).mean(axis=2)


def _at_unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt((rows**2).sum(axis=1, keepdims=True) + 1e-10)


def oriented_gradients(channels: np.ndarray) -> np.ndarray:
    """(planes, cells x orientations), normalised as one block by L2-Hys."""
    planes = planes_of(channels)
    height, width = (side // HOG_CELLS for side in planes.shape[1:])
    whole_cells = np.ascontiguousarray(planes[:, : HOG_CELLS * height, : HOG_CELLS * width])
    sums = np.zeros((len(planes), HOG_CELLS, HOG_CELLS, HOG_ORIENTATIONS))
    gradient_sums(whole_cells, np.column_stack([np.cos(_BIN_EDGES), np.sin(_BIN_EDGES)]), sums)
    means = sums.reshape(len(planes), -1) / (height * width)
    return _at_unit_length(np.minimum(_at_unit_length(means), HOG_CLIP))


COOCCURRENCE_L = measured(cooccurrence, luminance, min_side=2)
COOCCURRENCE_RGB = measured(cooccurrence, rgb, min_side=2)
HOG = measured(oriented_gradients, luminance, min_side=HOG_CELLS)
