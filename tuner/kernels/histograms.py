"""Histograms of local pattern codes: the one pass over the image that every operator shares."""

import numpy as np

from tuner.kernels.binary import binary_codes
from tuner.kernels.compiling import helper, inlined, kernel, zeros
from tuner.kernels.exact import ECLMP, LBP, Pattern
from tuner.kernels.lanes import LANES, at, bits, convert, load, lowest_bit, splat, store
from tuner.kernels.sampler import (
    MIXED_ROW,
    PITCH,
    ROW,
    TAPS,
    Sampler,
    fill_layers,
    mix_row,
    sample_differences,
    set_cells,
    set_weights,
)
from tuner.kernels.sigmoid import Coder, sigmoid_codes


@helper
def _count_row(codes: np.ndarray, width: int, counts: np.ndarray, offsets: np.ndarray) -> None:
    for key in range(len(offsets) - 1):
        histogram = counts[offsets[key] :]
        for x in range(key * PITCH, key * PITCH + width):
            histogram[at(codes, x)] += 1


@inlined
def _count_strip(
    pattern: Pattern, sampler: Sampler, coder: Coder, border: int,
    top: int, left: int, height: int, width: int, counts: np.ndarray, offsets: np.ndarray,
) -> None:  # fmt: skip
    """Adds the codes of a strip, less its border, to the histograms."""
    mixed, differences, size = sampler.mixed, sampler.differences, pattern.ring_size
    inner_width = width - 2 * border
    own, threshold = np.intp(0), np.intp(1)
    opponent = False
    for channel in range(3):
        opponent |= pattern.mix[own, channel] != pattern.mix[threshold, channel]
    for row in range(-1, height):
        below = top + row + (row < height - 1)
        mix_row(pattern, own, below, left, width, mixed, ((row + 1) & 1) * MIXED_ROW)
        if row >= 0:
            fill_layers(pattern, sampler, row, width)
        if row < 2 * border:
            continue
        y = top + row - border
        set_cells(pattern.points, sampler, row - border)
        if opponent:  # Only a plane of one channel can be opposed, so the next two are free.
            mix_row(pattern, own, y, left + border, inner_width, mixed, np.intp(PITCH))
            mix_row(pattern, threshold, y, left + border, inner_width, mixed, np.intp(2 * PITCH))
        for column in range(0, inner_width, LANES):
            remaining = inner_width - column
            valid = (1 << (remaining if remaining < LANES else LANES)) - 1
            x = left + border + column
            contrast = sample_differences(pattern, sampler, border + column)
            if pattern.operator == LBP:
                shift = splat(0)
                if opponent:
                    gap = load(mixed, PITCH + column) - load(mixed, 2 * PITCH + column)
                    shift = convert(gap, np.float32)
                binary_codes(pattern, coder, differences, contrast, shift, y, x, column, valid)
                continue
            joint = pattern.operator == ECLMP
            for part in range(1 + joint):
                first, count = part * (size + 1), size + joint - part
                sigmoid_codes(
                    pattern, coder, differences, contrast, first, count, y, x, column, valid
                )
        _count_row(coder.codes, inner_width, counts, offsets)


@helper
def _drain(
    counts: np.ndarray, first: int, end: int, bins: np.ndarray, values: np.ndarray, used: int
) -> int:
    """Moves a histogram's occupied bins to the output, and leaves it empty."""
    for start in range(first, end, LANES):
        occupied = bits(load(counts, start) != 0)
        if occupied:
            while occupied:
                index = start + lowest_bit(occupied)
                occupied &= occupied - 1
                bins[np.uintp(used)], values[np.uintp(used)] = index - first, at(counts, index)
                used += 1
            store(counts, start, 0)
    return used


@kernel
def pattern_histograms(
    image: np.ndarray, regions: np.ndarray, mix: np.ndarray, divisor: float, squared: bool,
    operator: int, points: np.ndarray, border: int,
    betas: np.ndarray, levels: np.ndarray, offsets: np.ndarray,
    bins: np.ndarray, values: np.ndarray, ends: np.ndarray,
) -> None:  # fmt: skip
    """One sparse histogram per region (top, left, height, width) and per (beta, Q).

    `betas` descend, and `offsets` are the running sums of the histograms' lengths, each rounded up
    to LANES. Histogram i is written to `bins` and `values` from `ends[i]` to `ends[i + 1]`.
    """
    size = len(points) // 2 if operator == ECLMP else len(points)
    pattern = Pattern(image, mix, divisor, squared, operator, points, size)
    depth, rows, keys = 2 * border + 1, 2 * size + 2, len(betas)
    sampler = Sampler(
        zeros(2 * MIXED_ROW + 2 * LANES, np.float64),
        zeros(depth * ROW, np.float32),
        depth,
        zeros(len(points) * TAPS, np.float32),
        zeros(len(points) + 1, np.intp),
        zeros(rows * LANES, np.float32),
    )
    coder = Coder(
        betas,
        levels,
        zeros(keys, np.float32),
        zeros(rows * LANES, np.float32),
        zeros(rows, np.intp),
        zeros(keys * PITCH, np.uint16),
        np.empty((LANES, rows), np.float64),
    )
    counts = zeros(offsets[-1], np.uint32)
    set_weights(points, sampler.weights)
    for key in range(keys):
        coder.rates[key] = min(max(1 / (betas[key] * divisor), 1e-25), 1e20)

    step = (PITCH - 2 * border - 2 * LANES) // LANES * LANES
    for region in range(len(regions)):
        top, left, height = regions[region, 0], regions[region, 1], regions[region, 2]
        right = left + regions[region, 3]
        for start in range(left, right - 2 * border, step):
            width = min(step + 2 * border, right - start)
            _count_strip(
                pattern, sampler, coder, border, top, start, height, width, counts, offsets
            )
        for key in range(keys):
            row = region * keys + key
            ends[row + 1] = _drain(counts, offsets[key], offsets[key + 1], bins, values, ends[row])
