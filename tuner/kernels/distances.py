"""L1 distances (eq. 10 of the ECLMP paper) between two sets of sparse rows: queries and a gallery.

    sum |a - b| = 2 sum max(a - b, 0) + sum b - sum a

Where the query `a` is zero, max(a - b, 0) is too, so only its non-empty bins are visited. For that,
LINE gallery rows at a time are copied into a dense buffer, the panel, in which each line holds one
bin of all those rows. The panel holds one band of consecutive bins at a time, so that it stays in
the processor's cache.
"""

import numpy as np

from tuner.kernels.compiling import helper, kernel, scratch, zeros
from tuner.kernels.simd import LANES, at, convert, fma, load, saturating_sub, store

LINE = 4 * LANES
# Lines in the panel. Counts get the first-level cache. Floats get the second, since their sums are
# widened at the end of every band.
_COUNT_LINES, _FLOAT_LINES = 160, 512
# The most terms in one float32 partial sum. In a longer one the error would build up, because a run
# of equal counts rounds the same way each time.
_FLOAT_TERMS = 64
# starts, stops, scales, bins, values: row i is values[starts[i]:stops[i]] * scales[i]; bins ascend
Rows = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@helper
def _row_sums(rows: Rows, dtype_like: np.ndarray, sums: np.ndarray) -> None:
    starts, stops, scales, _, values = rows
    for row in range(len(starts) if dtype_like.itemsize > 2 else 0):
        scale, total = np.float32(scales[row]), 0.0
        for entry in range(starts[row], stops[row]):
            total += at(values, entry) * scale
        sums[row] = total


@helper
def _open_band(slots: np.ndarray, start: int, panel: np.ndarray) -> int:
    """Gives each non-empty bin from `start` on a zeroed line, until the panel is full.

    Returns the bin at which the band stops. `slots` comes with 1 for a non-empty bin and 0 for an
    empty one, and is left with the offset of each bin's line. Empty bins share line 0.
    """
    used, stop = 0, start
    while stop < len(slots) and used + LINE < len(panel):
        used += LINE * at(slots, stop)
        slots[np.uintp(stop)] *= used
        stop += 1
    for index in range(0, used + LINE, LANES):
        store(panel, index, 0)
    return stop


@helper
def _fill_band(
    gallery: Rows, first: int, cursors: np.ndarray, stop: int, slots: np.ndarray, panel: np.ndarray
) -> None:
    """Copies the bins before `stop` of the gallery rows from `first` on into the panel."""
    _, stops, scales, bins, values = gallery
    real = panel.dtype.type
    for column in range(len(cursors)):
        scale, entry, end = real(scales[first + column]), cursors[column], stops[first + column]
        while entry < end and at(bins, entry) < stop:
            value = real(at(values, entry))
            if panel.itemsize > 2:
                value = real(value * scale)
            panel[np.uintp(at(slots, at(bins, entry)) + column)] = value
            entry += 1
        cursors[column] = entry


@helper
def _add_excesses(
    queries: Rows, first: int, columns: int, triangle: bool, cursors: np.ndarray, stop: int,
    slots: np.ndarray, panel: np.ndarray, excesses: np.ndarray,
) -> None:  # fmt: skip
    """Adds the band's max(a - b, 0) for each query from `first` on, and each of the `columns`.

    In a `triangle`, the first query needs one column, and each later query one more.
    """
    starts, stops, scales, bins, values = queries
    real = panel.dtype.type
    for row in range(first, len(starts)):
        scale, entry, end = real(scales[row]), cursors[row], stops[row]
        needed = min(columns, row - first + 1) if triangle else columns
        while entry < end and at(bins, entry) < stop:
            a = b = c = d = load(panel, 0)
            last = min(end, entry + _FLOAT_TERMS) if panel.itemsize > 2 else end
            while entry < last and at(bins, entry) < stop:
                value, line = real(at(values, entry)), at(slots, at(bins, entry))
                if panel.itemsize > 2:
                    value = real(value * scale)
                a += saturating_sub(value, load(panel, line))
                if needed > LANES:
                    b += saturating_sub(value, load(panel, line + LANES))
                if needed > 2 * LANES:
                    c += saturating_sub(value, load(panel, line + 2 * LANES))
                if needed > 3 * LANES:
                    d += saturating_sub(value, load(panel, line + 3 * LANES))
                entry += 1
            for part, vector in enumerate((a, b, c, d)):
                place = row * LINE + part * LANES
                store(excesses, place, load(excesses, place) + convert(vector, excesses.dtype))
        cursors[row] = entry


@kernel
def add_distances(
    queries: Rows, gallery: Rows, width: int, dtype_like: np.ndarray, sum_like: np.ndarray,
    weight: float, triangle: bool, out: np.ndarray,
) -> None:  # fmt: skip
    """Adds `weight` times each distance to the flattened (queries, gallery) matrix `out`.

    With `triangle`, `out` holds only the entries below the diagonal, row after row.

    Terms have the type of the array `dtype_like`, and their sums that of `sum_like`. uint16 for
    both is exact, and is for counts that have equal sums, with scales of one. float32 and float64
    are for everything else.
    """
    height, length = len(queries[0]), len(gallery[0])
    query_sums, gallery_sums = zeros(height, np.float64), zeros(length + LINE, np.float64)
    _row_sums(queries, dtype_like, query_sums)
    _row_sums(gallery, dtype_like, gallery_sums)
    lines = _FLOAT_LINES if dtype_like.itemsize > 2 else _COUNT_LINES
    slots, panel = scratch(width, np.uint32), scratch(lines * LINE, dtype_like.dtype)
    row_cursors, column_cursors = scratch(height, np.intp), scratch(LINE, np.intp)
    excesses, line = zeros(height * LINE, sum_like.dtype), scratch(LINE, np.float32)
    for first in range(0, length, LINE):
        count, top = min(LINE, length - first), first + 1 if triangle else 0
        for index in range(width):
            slots[np.uintp(index)] = 0
        for column in range(count):
            column_cursors[column] = gallery[0][first + column]
            for entry in range(column_cursors[column], gallery[1][first + column]):
                slots[at(gallery[3], entry)] = 1
        for row in range(top, height):
            row_cursors[row] = queries[0][row]
        stop = np.intp(0)
        while stop < width:
            stop = _open_band(slots, stop, panel)
            _fill_band(gallery, first, column_cursors[:count], stop, slots, panel)
            _add_excesses(queries, top, count, triangle, row_cursors, stop, slots, panel, excesses)
        for row in range(top, height):
            for part in range(0, LINE, LANES):
                rest = load(gallery_sums, first + part) - query_sums[row]
                excess = convert(load(excesses, row * LINE + part), np.float64)
                distances = fma(excess, 2, rest) * weight
                store(line, part, convert(distances, np.float32))
                store(excesses, row * LINE + part, 0)
            start = first + (row * (row - 1) // 2 if triangle else row * length)
            for column in range(min(count, row - first) if triangle else count):
                out[np.uintp(start + column)] += at(line, column)
