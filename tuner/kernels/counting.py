"""Counts buffered pattern codes into histograms, and writes those out in sparse form.

One pass over an image gives codes for each key, which is a pair of a beta and a Q. Keys of one Q
take turns at one histogram, which so stays in the cache. From one beta to the next, most pixels
often keep their code, and then only the changes are counted.
"""

from typing import NamedTuple

import numpy as np

from tuner.kernels.compiling import allocating, helper, inlined, scratch
from tuner.kernels.simd import LANES, at, bit_count, load, mask_to_bits, store, trailing_zeros

PAIR = 2 * LANES  # two vectors, whose lanes make one 64-bit mask
# A run is the codes of one key that are counted in one go. The longest is enough for 200 x 200
# pixels, and short enough for 16-bit counts.
_LONGEST_RUN, _SHORTEST_RUN = 704 * PAIR, 2048
SPARE_ENTRIES = 4  # that may be written past the end of a histogram
_CHANGE_COST = 4  # counting one change takes about as long as counting this many codes
_NO_SHORTS, _NO_REALS = np.empty(0, np.uint16), np.empty(0, np.float32)


class Counter(NamedTuple):
    codes: np.ndarray  # uint16 (keys, the run's length + LANES)
    counts: np.ndarray  # uint16 scratch: one histogram for each Q
    totals: np.ndarray  # uint32 scratch: one for each key, if a region has more runs
    # By key: its histogram's length, a multiple of PAIR; where that starts in `counts` and in
    # `totals`; and the key before it that has the same Q, or -1.
    layout: np.ndarray


class Output(NamedTuple):
    """Histogram i is `bins[ends[i]:ends[i + 1]]`. Its counts are in `shorts` or else in `reals`."""

    bins: np.ndarray
    shorts: np.ndarray  # uint16; empty if a count could be too large for that
    reals: np.ndarray  # float32
    ends: np.ndarray
    found: np.ndarray  # uint32 scratch, for one histogram's counts


@allocating
def new_counter(layout: np.ndarray, pixels: int) -> Counter:
    """For regions of up to so many pixels."""
    keys, count_bins = len(layout), 0
    for key in range(keys):
        count_bins = max(count_bins, layout[key, 1] + layout[key, 0])
    # A run is worth its memory only beside long histograms. Twice the pixels allows for the
    # padding. With LANES more, a row is an odd number of cache lines, so rows do not compete for
    # the same cache sets.
    run = min(2 * pixels, max(4 * count_bins, _SHORTEST_RUN), _LONGEST_RUN)
    pitch = (run + PAIR - 1) // PAIR * PAIR + LANES
    codes = scratch(keys * pitch, np.uint16).reshape(keys, pitch)
    totals = scratch(layout[keys - 1, 2] + layout[keys - 1, 0], np.uint32)
    return Counter(codes, scratch(count_bins, np.uint16), totals, layout)


def output_arrays(entries: int, short: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `bins`, `shorts` and `reals` of an `Output` with room for so many entries."""
    bins = np.empty(entries + SPARE_ENTRIES, np.uint16)
    if short:
        return bins, np.empty(len(bins), np.uint16), _NO_REALS
    return bins, _NO_SHORTS, np.empty(len(bins), np.float32)


@inlined
def _differing(first: np.ndarray, second: np.ndarray, start: int) -> int:
    """A bit for each of the PAIR codes from `start` on."""
    low = mask_to_bits(load(first, start) != load(second, start))
    return low | mask_to_bits(load(first, start + LANES) != load(second, start + LANES)) << LANES


@inlined
def _has_few_changes(codes: np.ndarray, before: np.ndarray, length: int) -> bool:
    changes = 0
    for start in range(0, length, 8 * PAIR):  # a sample, since the answer affects only the speed
        changes += 8 * bit_count(_differing(codes, before, start))
    return _CHANGE_COST * changes < length


@inlined
def _count_all(codes: np.ndarray, length: int, histogram: np.ndarray) -> None:
    for start in range(0, len(histogram), LANES):
        store(histogram, start, 0)
    # Eight at a time: some processors let no load pass a store whose address is unknown.
    for x in range(0, length, 8):
        some = at(codes, x), at(codes, x + 1), at(codes, x + 2), at(codes, x + 3)
        more = at(codes, x + 4), at(codes, x + 5), at(codes, x + 6), at(codes, x + 7)
        for code in some + more:
            histogram[code] += 1


@inlined
def _count_changes(
    codes: np.ndarray, before: np.ndarray, length: int, histogram: np.ndarray
) -> None:
    for start in range(0, length, PAIR):
        changed = _differing(codes, before, start)
        while changed:
            place = start + trailing_zeros(changed)
            changed &= changed - 1
            new, old = at(codes, place), at(before, place)
            histogram[new] += 1
            histogram[old] -= 1


@helper
def emit(histogram: np.ndarray, output: Output, number: int) -> None:
    """Writes the non-empty bins and their counts as histogram `number`."""
    bins, found = output.bins, output.found
    first = used = output.ends[number]
    for start in range(0, len(histogram), PAIR):
        occupied = mask_to_bits(load(histogram, start) != 0)
        occupied |= mask_to_bits(load(histogram, start + LANES) != 0) << LANES
        place, used = used, used + bit_count(occupied)
        while occupied:
            # Several, needed or not, since each exit from this loop is a mispredicted branch.
            for _ in range(SPARE_ENTRIES):
                index = start + trailing_zeros(occupied | -(2**63))
                occupied &= occupied - 1
                bins[np.uintp(place)] = index
                found[np.uintp(place - first)] = at(histogram, index)
                place += 1
    output.ends[number + 1] = used
    for entry in range(used - first if len(output.shorts) else 0):
        output.shorts[np.uintp(first + entry)] = at(found, entry)
    for entry in range(0 if len(output.shorts) else used - first):
        output.reals[np.uintp(first + entry)] = at(found, entry)


@helper
def count_run(
    counter: Counter, length: int, pixels: int, first: bool, last: bool, output: Output, number: int
) -> None:
    """Counts each key's first `length` codes, of which all but `pixels` are zeros for padding.

    After a region's `last` run, the keys' histograms are written from histogram `number` on.
    """
    codes = counter.codes
    for key in range(len(codes)):
        store(codes[key], length, 0)
    length += length % PAIR
    for key in range(len(codes)):
        bins, start, total_start, earlier = counter.layout[key]
        histogram = counter.counts[start : start + bins]
        if earlier >= 0 and _has_few_changes(codes[key], codes[earlier], length):
            _count_changes(codes[key], codes[earlier], length, histogram)
        else:
            _count_all(codes[key], length, histogram)
            histogram[0] -= length - pixels
        if first and last:
            emit(histogram, output, number + key)
            continue
        totals = counter.totals[total_start : total_start + bins]
        for index in range(0, bins if first else 0, LANES):
            store(totals, index, 0)
        for index in range(bins):
            totals[np.uintp(index)] += at(histogram, index)
        if last:
            emit(totals, output, number + key)
