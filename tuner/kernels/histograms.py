"""Histograms of local pattern codes: the one pass over the image that ECLMP, LMP and LBP share.

The image is cut into tiles (`tiles`). For each vector of pixels, the differences round the ring are
sampled once (`sampler`). The mean of their sigmoids is bounded for every beta (`sigmoid`, `sweep`),
rounded to a code for every Q (`rounding`), and counted (`counting`). LBP has no sigmoids, and takes
its codes from `binary`.
"""

from typing import NamedTuple

import numpy as np

from tuner.kernels.binary import binary_codes
from tuner.kernels.compiling import inlined, kernel, scratch
from tuner.kernels.counting import SPARE_ENTRIES, Counter, Output, count_run, new_counter
from tuner.kernels.exact import ECLMP, LBP, Pattern
from tuner.kernels.rounding import Coder, round_means
from tuner.kernels.sampler import (
    LAYERS,
    TAPS,
    Sampler,
    fill_layers,
    set_stencil,
)
from tuner.kernels.sigmoid import sum_ring
from tuner.kernels.simd import (
    LANES,
    SHORT_LANES,
    align_stack,
    bit_count,
    first_lanes,
)
from tuner.kernels.sweep import BOUNDS, Sweep, bound_means
from tuner.kernels.tiles import PITCH, Tile, fill_tile, tile_shape


class _Run(NamedTuple):
    """The codes that wait to be counted."""

    length: np.intp
    pixels: np.intp  # the rest are padding
    first: np.bool_  # of its region


@inlined
def _count_tile(
    pattern: Pattern, tile: Tile, sampler: Sampler, sweep: Sweep, coder: Coder,
    height: int, border: int, counter: Counter, output: Output, run: _Run,
) -> _Run:  # fmt: skip
    """Adds the codes of a tile's pixels, less its border, to the run. A full run is counted."""
    width, differences, size = tile.width, sampler.differences, pattern.ring_size
    margin, rate = border * width + border, sweep.rates[0]
    end = height * width - margin
    # Np.intp, because numba would compile each callee again for a literal 0.
    filled, (place, counted, first) = np.intp(0), run
    for pixel in range(margin, end, LANES):
        while filled < pixel + margin + LANES:  # just ahead, while the layers are in the cache
            fill_layers(pattern, tile, sampler.layers, filled)
            filled += LANES
        if place + LANES == counter.codes.shape[1]:
            count_run(counter, place, counted, first, np.bool_(False), output, np.intp(0))
            place, counted, first = np.intp(0), np.intp(0), np.bool_(False)
        valid = np.intp(0)
        for start in range(border - pixel % width, LANES, width):
            if pixel + start < end:
                valid |= first_lanes(start + width - 2 * border) & ~first_lanes(start)
        if pattern.operator == LBP:
            binary_codes(pattern, tile, sampler, coder, pixel, place, valid)
        else:
            contrast, mean, radial, around = sum_ring(pattern, tile, sampler, pixel, rate)
            for part in range(1 + (pattern.operator == ECLMP)):
                rows, sums = differences[part * size * LANES :], around if part else radial
                bound_means(pattern, sweep, rows, size + part, mean * part, contrast, sums, valid)
            round_means(pattern, tile, coder, sweep.bounds, pixel, place, valid)
        place, counted = place + LANES, counted + bit_count(valid)
    return _Run(place, counted, first)


@kernel
def pattern_histograms(
    image: np.ndarray, dtype_like: np.ndarray, regions: np.ndarray,
    mix: np.ndarray, divisor: float, operator: int, points: np.ndarray, border: int,
    betas: np.ndarray, beta_of: np.ndarray, levels: np.ndarray, layout: np.ndarray, pixels: int,
    bins: np.ndarray, shorts: np.ndarray, reals: np.ndarray, ends: np.ndarray,
) -> None:  # fmt: skip
    """One sparse histogram for each region (top, left, height, width) and each key.

    A key is a beta with a Q: key k has `betas[beta_of[k]]` and `levels[k]`. `betas` descend. The
    planes have the type of the array `dtype_like`.

    `layout` is that of a `Counter`, and `pixels` the most that a region counts. The arguments from
    `bins` on are those of an `Output`.
    """
    size = len(points) // 2 if operator == ECLMP else len(points)
    pattern = Pattern(
        operator, points, size, divisor, dtype_like.itemsize == 4, len(mix) == 3, len(mix) == 2
    )
    rows, keys = 2 * size + 1, len(levels)
    planes = scratch(len(mix) * PITCH, dtype_like.dtype)
    sampler = Sampler(
        scratch(LAYERS * PITCH, np.float32),
        scratch(len(points) * TAPS, np.float32),
        scratch(2 * len(points), np.intp),
        scratch(rows * LANES, np.float32),
    )
    sweep = Sweep(
        scratch(len(betas), np.float32),
        scratch(rows * LANES, np.uint32),
        scratch(rows * LANES, np.float32),
        scratch(rows, np.float32),
        scratch(2 * len(betas) * BOUNDS, np.float32),
    )
    uncertain, last_bins = scratch(keys, np.intp), scratch(keys, np.uint16)
    for key in range(keys):
        last_bins[key] = layout[key, 0] - 1
    counter, exact = new_counter(layout, pixels), scratch(rows * SHORT_LANES, np.float64)
    coder = Coder(betas, beta_of, levels, last_bins, counter.codes, uncertain, exact)
    for index in range(len(betas)):
        sweep.rates[index] = min(max(1 / (betas[index] * divisor), 1e-25), 1e20)

    found = scratch(len(counter.counts) + SPARE_ENTRIES, np.uint32)
    output = Output(bins, shorts, reals, ends, found)
    align_stack()
    for region in range(len(regions)):
        top, left = regions[region, 0], regions[region, 1]
        bottom, right = top + regions[region, 2], left + regions[region, 3]
        down, across = tile_shape(right - left, border)
        run = _Run(np.intp(0), np.intp(0), np.bool_(True))
        for y in range(top, bottom - 2 * border, down):
            for x in range(left, right - 2 * border, across):
                height, width = (
                    min(down + 2 * border, bottom - y),
                    min(across + 2 * border, right - x),
                )
                tile = Tile(planes, width)
                fill_tile(tile, image, mix, y, x, height)
                set_stencil(points, width, sampler)
                run = _count_tile(
                    pattern, tile, sampler, sweep, coder, height, border, counter, output, run
                )
        count_run(counter, run.length, run.pixels, run.first, np.bool_(True), output, region * keys)
