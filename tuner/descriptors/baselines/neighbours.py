"""Statistics of adjacent pixels, from scikit-image: co-occurrence and oriented gradients."""

import numpy as np
from skimage.feature import graycomatrix, graycoprops, hog

from tuner.descriptors.baselines.channels import luminance, measured, rgb, rounded

GREY_LEVELS = 32
DIRECTIONS = np.arange(4) * np.pi / 4
PROPERTIES = ("contrast", "correlation", "energy", "entropy", "homogeneity")
HOG_CELLS = 3


def cooccurrence(channels: np.ndarray) -> np.ndarray:
    """(channels, properties), each averaged over the directions."""
    matrices = [
        graycomatrix(channel, [1], DIRECTIONS, GREY_LEVELS, symmetric=True)
        for channel in rounded(channels) // (256 // GREY_LEVELS)
    ]
    stacked = np.concatenate(matrices, axis=2)  # on the axis meant for distances
    return np.stack([graycoprops(stacked, name).mean(axis=1) for name in PROPERTIES], axis=1)


def oriented_gradients(channels: np.ndarray) -> np.ndarray:
    [grey] = channels
    height, width = (side // HOG_CELLS for side in grey.shape)
    whole_cells = grey[: HOG_CELLS * height, : HOG_CELLS * width]
    return hog(whole_cells, 9, (height, width), (HOG_CELLS, HOG_CELLS), "L2-Hys")


COOCCURRENCE_L = measured(cooccurrence, luminance, min_side=2)
COOCCURRENCE_RGB = measured(cooccurrence, rgb, min_side=2)
HOG = measured(oriented_gradients, luminance, min_side=HOG_CELLS)
