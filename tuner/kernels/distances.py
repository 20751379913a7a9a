"""L1 distances (eq. 10) from sparse rows to sparse rows.

    sum |a - b| = 2 sum max(a - b, 0) + sum b - sum a

and where `a` is zero, max(a - b, 0) is too. So only a query's occupied bins are visited, each
against a dense panel that holds that bin for many gallery rows.
"""

from typing import Any

import numpy as np

from tuner.kernels.compiling import helper, inlined, kernel, scratch, zeros
from tuner.kernels.lanes import LANES, at, convert, excess, fma, load, store

PANEL = 4 * LANES
# starts, stops, scales, bins, values: row i is values[starts[i]:stops[i]] * scales[i]
Rows = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@helper
def _fill_panel(
    gallery: Rows, first: int, count: int, slots: np.ndarray, panel: np.ndarray, sums: np.ndarray
) -> None:
    """Gives each bin that these rows occupy a line of the panel. Line 0 stands for the others."""
    starts, stops, scales, bins, values = gallery
    real = panel.dtype.type
    for index in range(len(slots)):
        slots[np.uintp(index)] = 0
    used = 0
    for column in range(count):
        for entry in range(starts[first + column], stops[first + column]):
            slots[at(bins, entry)] = 1
    for index in range(len(slots)):
        used += PANEL * at(slots, index)
        slots[np.uintp(index)] *= used
    for index in range(0, used + PANEL, LANES):
        store(panel, index, 0)
    for column in range(count):
        scale, total = real(scales[first + column]), 0.0
        for entry in range(starts[first + column], stops[first + column]):
            value = real(at(values, entry) * scale)
            panel[np.uintp(at(slots, at(bins, entry)) + column)] = value
            total += value if panel.itemsize > 2 else 0
        sums[column] = total


@inlined
def _excesses(queries: Rows, row: int, slots: np.ndarray, panel: np.ndarray) -> Any:
    """The sums of max(a - b, 0) for a query and each column, and the query's own sum."""
    starts, stops, scales, bins, values = queries
    real = panel.dtype.type
    scale, total = real(scales[row]), 0.0
    a = b = c = d = load(panel, 0)
    for entry in range(starts[row], stops[row]):
        value, line = real(at(values, entry)), at(slots, at(bins, entry))
        if panel.itemsize > 2:
            value = real(value * scale)
            total += value
        a += excess(value, load(panel, line))
        b += excess(value, load(panel, line + LANES))
        c += excess(value, load(panel, line + 2 * LANES))
        d += excess(value, load(panel, line + 3 * LANES))
    return (a, b, c, d), total


@kernel
def add_distances(
    queries: Rows, gallery: Rows, width: int, real: np.ndarray, weight: float,
    triangle: bool, out: np.ndarray,
) -> None:  # fmt: skip
    """Adds `weight` times each distance to `out`: row after row, or their parts below the diagonal.

    `real` gives the working type. uint16 is exact and is for counts that have equal sums, with
    scales of one; float32 is for everything else.
    """
    height, length = len(queries[0]), len(gallery[0])
    slots, sums = scratch(width, np.uint32), zeros(PANEL, np.float64)
    panel, line = scratch((width + 1) * PANEL, real.dtype), scratch(PANEL, np.float32)
    for first in range(0, length, PANEL):
        count = min(PANEL, length - first)
        _fill_panel(gallery, first, count, slots, panel, sums)
        for row in range(first + 1 if triangle else 0, height):
            excesses, total = _excesses(queries, row, slots, panel)
            for part, vector in enumerate(excesses):
                rest = convert(load(sums, part * LANES) - total, np.float32)
                store(line, part * LANES, fma(convert(vector, np.float32), 2, rest) * weight)
            start = first + (row * (row - 1) // 2 if triangle else row * length)
            for column in range(min(count, row - first) if triangle else count):
                out[np.uintp(start + column)] += at(line, column)
