"""Writes sparse rows into a dense matrix."""

import numpy as np

from tuner.kernels.compiling import kernel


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
