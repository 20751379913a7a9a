"""Kingsbury's dual-tree complex wavelet transform, forward only.

Along each axis the two trees are interleaved, one on the even samples and one on the odd. Edges
are mirrored.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from tuner.descriptors.baselines.channels import luminance, mean_and_deviation, measured, rgb
from tuner.descriptors.baselines.filtering import Filter
from tuner.kernels.wavelets import subband_sums

SCALES = 4
# Kingsbury's near-symmetric (5, 7) pair for the first scale, and his 6-tap Q-shift filter after it.
FIRST_LOW = np.array([-1, 5, 12, 5, -1]) / 20
FIRST_HIGH = np.array([3, -15, -73, 170, -73, -15, 3]) / 280
SHIFT_LOW = np.array(
    [0.03516384, 0, -0.08832942, 0.23389032, 0.76027237, 0.58751830, 0, -0.11430184, 0, 0]
)
SHIFT_HIGH = SHIFT_LOW[::-1] * (-1) ** np.arange(len(SHIFT_LOW))


@lru_cache(maxsize=32)
def _first_split(length: int) -> Filter:
    """The low-pass half, then the high-pass one. Keeping every sample is what makes two trees."""
    even = np.pad(np.arange(length), (0, length % 2), "edge")
    padded = np.pad(even, len(FIRST_HIGH) // 2, "symmetric")
    sources = padded[np.arange(len(even))[:, None] + np.arange(len(FIRST_HIGH))]
    return Filter.of(sources, np.array([np.pad(FIRST_LOW, 1), FIRST_HIGH])[:, None])


@lru_cache(maxsize=128)
def _later_split(length: int) -> Filter:
    """The same with each half halved. One tree's filters are the other's, reversed."""
    whole, reach = np.pad(np.arange(length), length % 4 // 2, "edge"), len(SHIFT_LOW)
    # The axes are the half, the pair of outputs, the tree and the tap.
    taps = np.array([[[SHIFT_LOW[::-1], SHIFT_LOW]], [[SHIFT_HIGH, SHIFT_HIGH[::-1]]]])
    phases = np.array([[[0, 1]], [[1, 0]]])
    starts = 2 * reach + phases + np.arange(0, len(whole), 4)[:, None]
    padded = np.pad(whole, reach, "symmetric")
    return Filter.of(padded[starts[..., None] - 2 * np.arange(reach)], taps)


def scales(planes: np.ndarray) -> Iterator[np.ndarray]:
    """For each scale from the finest, the planes' four bands, as `subband_sums` takes them."""
    bands = planes.astype(float, copy=False)
    for scale in range(SCALES):
        split = _later_split if scale else _first_split
        for length in bands.shape[1:]:
            bands = split(length).down_columns(bands)
        yield bands
        bands = bands[:, : bands.shape[1] // 2, : bands.shape[2] // 2]


def _moments(bands: np.ndarray) -> np.ndarray:
    height, width = (side // 4 for side in bands.shape[1:])
    sums = np.zeros((len(bands), 6, 2, width))
    subband_sums(bands, sums)
    return sums.sum(axis=3) / (height * width)


def dtcwt(channels: np.ndarray) -> np.ndarray:
    """(images, channels x scales, 6, 2): the mean and deviation of each subband's magnitude."""
    # One channel at a time, since the bands take many times its memory.
    moments = [_moments(bands) for own in channels.swapaxes(0, 1) for bands in scales(own)]
    return mean_and_deviation(np.stack(moments, axis=1))


DTCWT_L = measured(dtcwt, luminance)
DTCWT_RGB = measured(dtcwt, rgb)
