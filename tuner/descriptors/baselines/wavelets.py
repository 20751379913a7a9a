"""Kingsbury's dual-tree complex wavelet transform, forward only.

Along each axis the two trees are interleaved, one on the even samples and one on the odd. Edges
are mirrored.
"""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np
from scipy.ndimage import convolve1d

from tuner.descriptors.baselines.channels import luminance, measured, rgb

SCALES = 4
# Kingsbury's near-symmetric (5, 7) pair for the first scale, and his 6-tap Q-shift filter after it.
FIRST_LOW = np.array([-1, 5, 12, 5, -1]) / 20
FIRST_HIGH = np.array([3, -15, -73, 170, -73, -15, 3]) / 280
SHIFT_LOW = np.array(
    [0.03516384, 0, -0.08832942, 0.23389032, 0.76027237, 0.58751830, 0, -0.11430184, 0, 0]
)
SHIFT_HIGH = SHIFT_LOW[::-1] * (-1) ** np.arange(len(SHIFT_LOW))

Bands = tuple[np.ndarray, np.ndarray]  # low-pass, high-pass


def _first_split(signal: np.ndarray) -> Bands:
    """Filters down the columns. Keeping every sample is what makes two trees."""
    signal = np.pad(signal, ((0, 0), (0, signal.shape[1] % 2), (0, 0)), "edge")
    return convolve1d(signal, FIRST_LOW, 1), convolve1d(signal, FIRST_HIGH, 1)


def _later_split(signal: np.ndarray) -> Bands:
    """Filters down the columns and halves them. One tree's filters are the other's, reversed."""
    padding, reach = signal.shape[1] % 4 // 2, len(SHIFT_LOW)
    signal = np.pad(signal, ((0, 0), (padding, padding), (0, 0)), "edge")
    count, height, width = signal.shape
    padded = np.pad(signal, ((0, 0), (reach, reach), (0, 0)), "symmetric")

    def tree(taps: np.ndarray, phase: int) -> np.ndarray:
        starts = 2 * reach + phase - 2 * np.arange(reach)
        terms = (
            tap * padded[:, start : start + height : 4]
            for tap, start in zip(taps, starts, strict=True)
            if tap
        )
        return reduce(np.add, terms)

    low = np.stack([tree(SHIFT_LOW[::-1], 0), tree(SHIFT_LOW, 1)], axis=2)
    high = np.stack([tree(SHIFT_HIGH, 1), tree(SHIFT_HIGH[::-1], 0)], axis=2)
    return low.reshape(count, -1, width), high.reshape(count, -1, width)


def _oriented(band: np.ndarray) -> Bands:
    """The two complex subbands, of opposite slopes, that a band's four trees make."""
    upper = band[:, ::2, ::2] + 1j * band[:, ::2, 1::2]
    lower = band[:, 1::2, 1::2] - 1j * band[:, 1::2, ::2]
    return (upper - lower) / np.sqrt(2), (upper + lower) / np.sqrt(2)


def _split_both_axes(split: Callable[[np.ndarray], Bands], image: np.ndarray) -> list[np.ndarray]:
    return [band.mT for half in split(image) for band in split(half.mT)]


def subbands(channels: np.ndarray) -> Iterator[np.ndarray]:
    """For each scale from the finest, (channels, 6, H, W): stripes at 15, 45, ..., 165 degrees."""
    low = channels.astype(float)
    for scale in range(SCALES):
        low, *details = _split_both_axes(_later_split if scale else _first_split, low)
        steep, level, diagonal = map(_oriented, details)
        yield np.stack([level[0], diagonal[0], steep[0], steep[1], diagonal[1], level[1]], axis=1)


def dtcwt(channels: np.ndarray) -> np.ndarray:
    """(channels, scales, 6, 2): the mean and deviation of each subband's magnitude."""
    statistics = [
        np.stack([sizes.mean(axis=(1, 2)), sizes.std(axis=(1, 2))], axis=1)
        for channel in channels  # one at a time, since the subbands take many times its memory
        for [sizes] in map(np.abs, subbands(channel[None]))
    ]
    return np.reshape(statistics, (len(channels), SCALES, -1, 2))


DTCWT_L = measured(dtcwt, luminance)
DTCWT_RGB = measured(dtcwt, rgb)
