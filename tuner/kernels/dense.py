"""Writes sparse rows, or the triangles of symmetric matrices, into a dense matrix."""

import numpy as np

from tuner.kernels.compiling import kernel

_BAND = 16  # rows that are mirrored together: a cache line of each row above


@kernel
def fill_dense(
    starts: np.ndarray,
    stops: np.ndarray,
    divisors: np.ndarray,
    bins: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    """`out` is zeroed. Unless it is empty, `columns` has each bin's column, or -1 for none."""
    for row in range(len(starts)):
        for entry in range(starts[row], stops[row]):
            column = columns[bins[entry]] if len(columns) else np.intp(bins[entry])
            if column >= 0:
                out[row, column] = values[entry] / divisors[row]


@kernel
def mark_bins(starts: np.ndarray, stops: np.ndarray, bins: np.ndarray, used: np.ndarray) -> None:
    for row in range(len(starts)):
        for entry in range(starts[row], stops[row]):
            used[bins[entry]] = True


@kernel
def sum_triangles(
    pool: np.ndarray, starts: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """`out` is zeroed. A triangle is the entries below the diagonal, row after row."""
    for top in range(0, len(out), _BAND):
        bottom = min(top + _BAND, len(out))
        for row in range(top, bottom):
            for term in range(len(starts)):
                own, weight = pool[starts[term] + row * (row - 1) // 2 :], weights[term]
                for column in range(row):
                    out[row, column] += weight * np.float32(own[column])
        for column in range(bottom):
            for row in range(max(top, column + 1), bottom):
                out[column, row] = out[row, column]
