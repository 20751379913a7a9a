"""Uniform local binary patterns. A neighbour within 1e-9 of the centre counts as not below it."""

from typing import Any

import numpy as np

from tuner.kernels.compiling import helper
from tuner.kernels.exact import ZERO, Pattern, exact_differences
from tuner.kernels.lanes import (
    LANES,
    bits,
    convert,
    fma,
    greater,
    lanes_of,
    lesser,
    load,
    lowest_bit,
    magnitude,
    splat,
    store,
    where,
)
from tuner.kernels.rounding import Coder
from tuner.kernels.sigmoid import SAMPLING_ERROR
from tuner.kernels.tiles import PITCH, Tile


@helper
def binary_codes(
    pattern: Pattern, tile: Tile, coder: Coder, differences: np.ndarray, contrast: Any,
    pixel: int, place: int, valid: int,
) -> None:  # fmt: skip
    """The u2 bins of a vector of pixels; `UniformLbpBlock` gives their order."""
    size = pattern.ring_size
    shift = splat(0)
    if pattern.opposed:
        shift = convert(load(tile.planes, pixel) - load(tile.planes, PITCH + pixel), np.float32)
    noise = fma(contrast + magnitude(shift), 4 * SAMPLING_ERROR, 2 * ZERO * pattern.divisor)
    smallest = noise
    for p in range(size):
        difference = load(differences, p * LANES) + shift
        store(differences, p * LANES, difference)
        smallest = lesser(smallest, where(difference != 0, magnitude(difference), noise))
    doubtful = bits(smallest < noise) & valid
    while doubtful:
        lane = lowest_bit(doubtful)
        doubtful &= doubtful - 1
        exact_differences(pattern, tile, pixel + lane, coder.exact)
        for p in range(size):
            differences[p * LANES + lane] = coder.exact[p] + ZERO

    ones = runs = start = splat(0)
    previous = where(load(differences, (size - 1) * LANES) < 0, 0, 1)
    for p in range(size):
        bit = where(load(differences, p * LANES) < 0, 0, 1)
        begins = greater(bit - previous, 0)
        ones, runs, start, previous = ones + bit, runs + begins, fma(begins, p, start), bit
    rest = size * (size - 1)
    code = where(runs > 0, fma(ones - 1, size, start), previous + rest)
    code = where(runs > 1, rest + 2, code)
    store(coder.codes, place, convert(where(lanes_of(valid), code, 0), np.uint16))
