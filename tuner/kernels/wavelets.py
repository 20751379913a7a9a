"""The complex subbands of a dual-tree wavelet transform."""

import math

import numpy as np

from tuner.kernels.compiling import helper, kernel


@helper
def _add_row(upper: np.ndarray, lower: np.ndarray, sign: int, out: np.ndarray) -> None:
    for x in range(out.shape[1]):
        even, odd = np.uintp(2 * x), np.uintp(2 * x + 1)
        real, imaginary = upper[even] + sign * lower[odd], upper[odd] - sign * lower[even]
        square = (real * real + imaginary * imaginary) / 2
        out[0, x] += math.sqrt(square)
        out[1, x] += square


@kernel
def subband_sums(bands: np.ndarray, out: np.ndarray) -> None:
    """Adds each column's magnitudes, and their squares, to `out`: (planes, 6, 2, columns).

    A plane of `bands` has the low-pass half first along each axis, and so three quarters of
    details. In those, each 2 x 2 square holds four trees, which make two complex subbands of
    opposite slopes. The six are stripes at 15, 45, ..., 165 degrees.
    """
    height, width = bands.shape[1] // 2, bands.shape[2] // 2
    for plane in range(len(bands)):
        for band in range(3):  # level, diagonal and steep stripes
            top, left = height * (band < 2), width * (band > 0)
            for y in range(top, top + height, 2):
                upper, lower = bands[plane, y, left:], bands[plane, y + 1, left:]
                for slope in range(2):
                    _add_row(upper, lower, 2 * slope - 1, out[plane, 5 - band if slope else band])
