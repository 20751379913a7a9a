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
    """`columns` gives each bin's column of `out`, which is zeroed, or -1 to leave the bin out."""
    for row in range(len(starts)):
        for entry in range(starts[row], stops[row]):
            column = columns[bins[entry]]
            if column >= 0:
                out[row, column] = values[entry] / divisors[row]


@kernel
def mark_bins(starts: np.ndarray, stops: np.ndarray, bins: np.ndarray, used: np.ndarray) -> None:
    for row in range(len(starts)):
        for entry in range(starts[row], stops[row]):
            used[bins[entry]] = True
