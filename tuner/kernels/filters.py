"""Weighted sums of rows, of which matrix products and linear filters are made.

BLAS would start threads of its own, and its rounding depends on where in a matrix a value lies.
"""

import numpy as np

from tuner.kernels.compiling import helper, kernel, scratch
from tuner.kernels.simd import LANES, SHORT_LANES, at, fma, load, load_short, store

_ROWS_AT_ONCE = 16  # so that writing their transpose fills whole cache lines


@helper
def add_rows(source: np.ndarray, starts: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Adds `weights[i] * source.flat[starts[i]:][:len(out)]` to `out`, for each of `starts`."""
    length, count = len(out), len(starts)
    long_end, short_end = length - length % LANES, length - length % SHORT_LANES
    for x in range(0, long_end, LANES):
        total = load(out, x)
        for i in range(count):
            total = fma(load(source, at(starts, i) + x), at(weights, i), total)
        store(out, x, total)
    for x in range(long_end, short_end, SHORT_LANES):
        short = load_short(out, x)
        for i in range(count):
            short = fma(load_short(source, at(starts, i) + x), at(weights, i), short)
        store(out, x, short)
    for x in range(short_end, length):
        single = at(out, x)
        for i in range(count):
            single += at(source, at(starts, i) + x) * at(weights, i)
        out[np.uintp(x)] = single


@helper
def clear(array: np.ndarray) -> None:
    for index in range(len(array)):
        array[index] = 0


@kernel
def filter_columns(planes: np.ndarray, rows: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    """Sets `out[p, x, r]` to the sum over k of `taps[r, k] * planes[p, rows[r, k], x]`.

    The result is transposed, so that a second call filters along the other axis.
    """
    count, height, width = planes.shape
    starts, weights = scratch(taps.shape[1], np.intp), scratch(taps.shape[1], planes.dtype)
    lines = scratch(_ROWS_AT_ONCE * width, planes.dtype)
    for plane in range(count):
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            some = len(rows[first : first + _ROWS_AT_ONCE])
            clear(lines)
            for r in range(some):
                used = 0
                for k in range(taps.shape[1]):
                    starts[used] = (plane * height + rows[first + r, k]) * width
                    weights[used] = taps[first + r, k]
                    used += weights[used] != 0
                add_rows(planes, starts[:used], weights, lines[r * width : (r + 1) * width])
            for x in range(width):
                for r in range(some):
                    out[plane, x, np.uintp(first + r)] = at(lines, r * width + x)
