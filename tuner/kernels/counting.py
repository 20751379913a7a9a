"""Counts buffered pattern codes into histograms, and writes those out in sparse form.

One pass over an image fills a histogram for each key, which is a pair of a beta and a Q. From one
beta to the next, most pixels keep their code. So a key may count only its changes from an earlier
key, whose histogram is added at the end.
"""

from typing import NamedTuple

import numpy as np

from tuner.kernels.compiling import helper, inlined
from tuner.kernels.simd import LANES, at, load, mask_to_bits, store, trailing_zeros

RUN = 66 * LANES  # each key buffers this many codes, which are then counted in one go


class Counter(NamedTuple):
    counts: np.ndarray  # uint32, zero between regions; a negative change wraps round
    offsets: np.ndarray  # where each key's histogram starts, and the last ends; multiples of LANES
    earlier: np.ndarray  # for each key, the key from which it counts changes; -1 to count all


@inlined
def _count_all(codes: np.ndarray, start: int, length: int, histogram: np.ndarray) -> None:
    # Eight at a time: some processors let no load pass a store whose address is unknown.
    for x in range(start, start + length, 8):
        some = at(codes, x), at(codes, x + 1), at(codes, x + 2), at(codes, x + 3)
        more = at(codes, x + 4), at(codes, x + 5), at(codes, x + 6), at(codes, x + 7)
        for code in some + more:
            histogram[code] += 1


@inlined
def _count_changes(
    codes: np.ndarray, start: int, before: int, length: int, histogram: np.ndarray
) -> None:
    # Two vectors at a time, since each exit from the inner loop is a mispredicted branch.
    for x in range(0, length, 2 * LANES):
        changed = mask_to_bits(load(codes, start + x) != load(codes, before + x))
        y = x + LANES
        if y < length:
            changed |= mask_to_bits(load(codes, start + y) != load(codes, before + y)) << LANES
        while changed:
            place = x + trailing_zeros(changed)
            changed &= changed - 1
            new, old = at(codes, start + place), at(codes, before + place)
            histogram[new] += 1
            histogram[old] -= 1


@helper
def count_run(counter: Counter, codes: np.ndarray, length: int, padding: int) -> None:
    """Counts each key's first `length` codes, of which `padding` are zeros that are no pixel's."""
    for key, earlier in enumerate(counter.earlier):
        histogram = counter.counts[counter.offsets[key] :]
        if earlier < 0:
            _count_all(codes, key * RUN, length, histogram)
            histogram[0] -= padding
        else:
            _count_changes(codes, key * RUN, earlier * RUN, length, histogram)


@helper
def emit_histograms(
    counter: Counter, bins: np.ndarray, values: np.ndarray, ends: np.ndarray
) -> None:
    """Appends each key's non-empty bins to `bins` and their counts to `values`; zeroes the counter.

    A key's entries start at `ends[key]`, and `ends[key + 1]` is set to where they stop.
    """
    for key, earlier in enumerate(counter.earlier):
        counts, used = counter.counts[counter.offsets[key] : counter.offsets[key + 1]], ends[key]
        if earlier >= 0:
            for entry in range(ends[earlier], ends[earlier + 1]):
                counts[at(bins, entry)] += at(values, entry - ends[0])
        for start in range(0, len(counts), LANES):
            occupied = mask_to_bits(load(counts, start) != 0)
            if occupied:
                while occupied:
                    index = start + trailing_zeros(occupied)
                    occupied &= occupied - 1
                    bins[np.uintp(used)] = index
                    values[np.uintp(used - ends[0])] = at(counts, index)
                    used += 1
                store(counts, start, 0)
        ends[key + 1] = used
