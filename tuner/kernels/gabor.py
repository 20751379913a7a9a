"""The magnitudes of separable complex filters' responses, summed over the cells of a grid.

A filter along one axis has even real taps and odd imaginary ones. If filtering across gives a + ib
and the taps down are c + id, the response is (ac - bd) + i (ad + bc). The filter's mirror image has
a - ib in place of a + ib, so the same four real convolutions give both responses.
"""

from typing import Any

import numpy as np

from tuner.kernels.compiling import helper, inlined, kernel, scratch
from tuner.kernels.simd import LANES, align_stack, at, convert, fma, load, splat, sqrt, store

# A row of a strip is a vector of a, then one of b. An odd number of cache lines from one row to the
# next keeps them from competing for the same cache sets.
_ROW = 2 * LANES + 16


@inlined
def _add_pair(
    values: np.ndarray, centre: int, gap: int, taps: np.ndarray, k: int, sums: Any
) -> Any:
    """Adds the two values `gap` from the centre to the (real, imaginary) sums, by tap `k`."""
    after, before = load(values, centre + gap), load(values, centre - gap)
    return (
        fma(after + before, at(taps, 2 * k), sums[0]),
        fma(after - before, at(taps, 2 * k + 1), sums[1]),
    )


@helper
def _wrap_rows(plane: np.ndarray, reach: int, pitch: int, out: np.ndarray) -> None:
    """Fills each row of `out` by repeating the plane's, which starts at `reach`."""
    height, width = plane.shape
    for y in range(height):
        for start in range(reach % width - width, pitch, width):
            skipped = -start if start < 0 else 0
            part = out[y * pitch : (y + 1) * pitch][start + skipped : start + width]
            for x in range(len(part)):
                part[x] = at(plane, y * width + skipped + x)


@helper
def _filter_across(
    plane: np.ndarray, height: int, pitch: int, taps: np.ndarray, step: int, strip: np.ndarray
) -> None:
    """Fills the strip from LANES columns, with as many rows again at each end as the taps reach."""
    reach = (len(taps) - 1) * step
    for y in range(height):
        centre = y * pitch + reach
        sums = load(plane, centre) * at(taps, 0), splat(0)
        for k in range(1, len(taps)):
            sums = _add_pair(plane, centre, k * step, taps, k, sums)
        store(strip, (reach + y) * _ROW, sums[0])
        store(strip, (reach + y) * _ROW + LANES, sums[1])
    top, bottom = reach * _ROW, (reach + height) * _ROW
    for gap in range(0, top, _ROW):  # outwards, so that a short image wraps round several times
        for x in (0, LANES):
            store(strip, bottom + gap + x, load(strip, top + gap + x))
            store(strip, top - _ROW - gap + x, load(strip, bottom - _ROW - gap + x))


@inlined
def _add_magnitude(real: Any, imaginary: Any, sums: np.ndarray, place: int) -> None:
    size = convert(sqrt(fma(real, real, imaginary * imaginary)), np.float64)
    store(sums, place, load(sums, place) + size)
    store(sums, place + LANES, fma(size, size, load(sums, place + LANES)))


@helper
def _filter_down(
    strip: np.ndarray, top: int, bottom: int, taps: np.ndarray, step: int, sums: np.ndarray
) -> None:
    """Sums over some rows: a vector of magnitudes and one of their squares, for each filter."""
    align_stack()
    for place in range(0, len(sums), LANES):
        store(sums, place, 0)
    for first in range(top, top + step):
        for y in range(first, bottom, step):  # these need the same rows, which stay in the cache
            centre = (y + (len(taps) - 1) * step) * _ROW
            of_a = load(strip, centre) * at(taps, 0), splat(0)
            of_b = load(strip, centre + LANES) * at(taps, 0), splat(0)
            for k in range(1, len(taps)):
                of_a = _add_pair(strip, centre, k * step * _ROW, taps, k, of_a)
                of_b = _add_pair(strip, centre + LANES, k * step * _ROW, taps, k, of_b)
            (ac, ad), (bc, bd) = of_a, of_b
            _add_magnitude(ac - bd, ad + bc, sums, 0)
            _add_magnitude(ac + bd, ad - bc, sums, 2 * LANES)


@kernel
def magnitude_sums(
    planes: np.ndarray, across: np.ndarray, down: np.ndarray, step: int,
    row_edges: np.ndarray, column_cells: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Adds to `out`, which is (planes, filters, 4, rows of cells, columns of cells).

    The four sums are of the magnitudes and their squares, then the same for the mirrored filter.
    `across` and `down` are (filters, taps, 2), from the centre outwards, `step` pixels apart.
    The planes are float32, and wrap round. `column_cells` gives each column's cell.
    """
    reach = (across.shape[1] - 1) * step
    height, pitch = planes.shape[1], planes.shape[2] + 2 * reach + LANES
    wrapped = scratch(height * pitch, np.float32)
    strip = scratch((height + 2 * reach) * _ROW, np.float32)
    sums = scratch(4 * LANES, np.float64)
    for plane in range(len(planes)):
        _wrap_rows(planes[plane], reach, pitch, wrapped)
        for left in range(0, len(column_cells), LANES):
            cells = column_cells[left : left + LANES]
            for turn in range(len(across)):
                _filter_across(wrapped[left:], height, pitch, across[turn], step, strip)
                for row in range(len(row_edges) - 1):
                    _filter_down(strip, row_edges[row], row_edges[row + 1], down[turn], step, sums)
                    for lane in range(len(cells)):
                        for kind in range(4):
                            out[plane, turn, kind, row, cells[lane]] += at(
                                sums, kind * LANES + lane
                            )
