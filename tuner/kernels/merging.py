"""Merges the bins of sparse histograms into fewer, wider ones."""

import numpy as np

from tuner.kernels.compiling import kernel, scratch
from tuner.kernels.counting import PAIR, SPARE_ENTRIES, Output, emit
from tuner.kernels.simd import LANES, at, store


@kernel
def merge_bins(
    starts: np.ndarray, stops: np.ndarray, fine_bins: np.ndarray, counts: np.ndarray,
    targets: np.ndarray, width: int,
    bins: np.ndarray, shorts: np.ndarray, reals: np.ndarray, ends: np.ndarray,
) -> None:  # fmt: skip
    """Adds the count in each fine bin b to bin `targets[b]` of `width`, histogram by histogram.

    The arguments from `bins` on are those of an `Output`.
    """
    histogram = scratch((width + PAIR - 1) // PAIR * PAIR, np.uint32)
    output = Output(bins, shorts, reals, ends, scratch(width + SPARE_ENTRIES, np.uint32))
    for row in range(len(starts)):
        for start in range(0, len(histogram), LANES):
            store(histogram, start, 0)
        for entry in range(starts[row], stops[row]):
            histogram[at(targets, at(fine_bins, entry))] += np.uint32(at(counts, entry))
        emit(histogram, output, row)
