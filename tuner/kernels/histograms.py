"""Histograms of local pattern codes: the one pass over the image that every operator shares."""

import numpy as np

from tuner.kernels.binary import binary_codes
from tuner.kernels.compiling import helper, inlined, kernel, scratch, zeros
from tuner.kernels.exact import ECLMP, LBP, Pattern
from tuner.kernels.lanes import LANES, at, bit_count, bits, first_lanes, load, lowest_bit, store
from tuner.kernels.rounding import RUN, Coder, round_sums
from tuner.kernels.sampler import (
    LAYERS,
    TAPS,
    Sampler,
    fill_layers,
    sample_differences,
    set_stencil,
)
from tuner.kernels.sigmoid import SUM, Sweep, sigmoid_sums
from tuner.kernels.tiles import PITCH, Tile, fill_tile, tile_shape


@helper
def _count(
    codes: np.ndarray, length: int, spare: int, counts: np.ndarray, offsets: np.ndarray
) -> None:
    """Counts each key's run of codes, of which `spare` are zeros that stand for no pixel."""
    for key in range(len(offsets) - 1):
        histogram = counts[offsets[key] :]
        # Eight at a time: some processors let no load pass a store whose address is unknown.
        for x in range(key * RUN, key * RUN + length, 8):
            some = at(codes, x), at(codes, x + 1), at(codes, x + 2), at(codes, x + 3)
            more = at(codes, x + 4), at(codes, x + 5), at(codes, x + 6), at(codes, x + 7)
            for code in some + more:
                histogram[code] += 1
        histogram[0] -= spare


@inlined
def _count_tile(
    pattern: Pattern, tile: Tile, sampler: Sampler, sweep: Sweep, coder: Coder,
    height: int, border: int, counts: np.ndarray, offsets: np.ndarray,
) -> None:  # fmt: skip
    """Adds the codes of a tile's pixels, less its border, to the histograms."""
    width, differences, size = tile.width, sampler.differences, pattern.ring_size
    margin = border * width + border
    end = height * width - margin
    filled = place = coded = 0
    for pixel in range(margin, end, LANES):
        while filled < pixel + margin + LANES:  # just ahead, while the layers are in the cache
            fill_layers(pattern, tile, sampler.layers, filled)
            filled += LANES
        valid = 0
        for start in range(border - pixel % width, LANES, width):
            if pixel + start < end:
                valid |= first_lanes(start + width - 2 * border) & ~first_lanes(start)
        contrast, tallies = sample_differences(pattern, tile, sampler, pixel)
        if pattern.operator == LBP:
            binary_codes(pattern, tile, coder, differences, contrast, pixel, place, valid)
        else:
            joint = pattern.operator == ECLMP
            for part in range(1 + joint):
                first, count = part * (size + 1), size + joint - part
                sigmoid_sums(pattern, sampler, sweep, contrast, tallies[part], first, count, valid)
            round_sums(pattern, tile, coder, sweep.sums, pixel, place, valid)
        place, coded = place + LANES, coded + bit_count(valid)
        if place == RUN or pixel + LANES >= end:
            _count(coder.codes, place, place - coded, counts, offsets)
            place = coded = 0


@helper
def _drain(counts: np.ndarray, bins: np.ndarray, values: np.ndarray) -> int:
    """Moves a histogram's occupied bins to the output, and returns how many there were."""
    used = 0
    for start in range(0, len(counts), LANES):
        occupied = bits(load(counts, start) != 0)
        if occupied:
            while occupied:
                index = start + lowest_bit(occupied)
                occupied &= occupied - 1
                bins[np.uintp(used)], values[np.uintp(used)] = index, at(counts, index)
                used += 1
            store(counts, start, 0)
    return used


@kernel
def pattern_histograms(
    image: np.ndarray, real: np.ndarray, regions: np.ndarray,
    mix: np.ndarray, divisor: float, operator: int, points: np.ndarray, border: int,
    betas: np.ndarray, beta_of: np.ndarray, levels: np.ndarray, offsets: np.ndarray,
    counts: np.ndarray, bins: np.ndarray, values: np.ndarray, ends: np.ndarray,
) -> None:  # fmt: skip
    """One sparse histogram per region (top, left, height, width) and per key: a beta and a Q.

    `real` gives the type of the planes. `betas` descend. `counts` is zeroed space, left zeroed,
    with the histograms at `offsets`, which are multiples of LANES. Histogram i goes to
    `bins[ends[i]:ends[i + 1]]`, and its counts likewise to `values`, which starts at `ends[0]`.
    """
    size = len(points) // 2 if operator == ECLMP else len(points)
    pattern = Pattern(
        operator, points, size, divisor, real.itemsize == 4, len(mix) == 3, len(mix) == 2
    )
    rows, keys = 2 * size + 1, len(levels)
    planes = scratch(len(mix) * PITCH, real.dtype)
    sampler = Sampler(
        scratch(LAYERS * PITCH, np.float32),
        scratch(len(points) * TAPS, np.float32),
        scratch(len(points), np.intp),
        scratch(rows * LANES, np.float32),
        scratch(rows * LANES, np.float32),
    )
    sweep = Sweep(
        scratch(len(betas), np.float32),
        zeros(rows, np.float32),
        scratch(2 * len(betas) * SUM, np.float32),
    )
    codes, doubts = scratch(keys * RUN, np.uint16), scratch(keys, np.intp)
    coder = Coder(betas, beta_of, levels, codes, doubts, scratch(rows, np.float64))
    for index in range(len(betas)):
        sweep.rates[index] = min(max(1 / (betas[index] * divisor), 1e-25), 1e20)

    for region in range(len(regions)):
        top, left = regions[region, 0], regions[region, 1]
        bottom, right = top + regions[region, 2], left + regions[region, 3]
        down, across = tile_shape(right - left, border)
        for y in range(top, bottom - 2 * border, down):
            for x in range(left, right - 2 * border, across):
                height, width = (
                    min(down + 2 * border, bottom - y),
                    min(across + 2 * border, right - x),
                )
                tile = Tile(planes, width)
                fill_tile(tile, image, mix, y, x, height)
                set_stencil(points, width, sampler)
                _count_tile(pattern, tile, sampler, sweep, coder, height, border, counts, offsets)
        for key in range(keys):
            row = region * keys + key
            own, end = counts[offsets[key] : offsets[key + 1]], ends[row]
            ends[row + 1] = end + _drain(own, bins[end:], values[end - ends[0] :])
