"""Uniform local binary patterns. A neighbour within 1e-9 of the centre counts as not below it."""

import numpy as np

from tuner.kernels.compiling import inlined
from tuner.kernels.exact import ZERO, Pattern, exact_differences
from tuner.kernels.rounding import Coder
from tuner.kernels.sampler import SAMPLING_ERROR, Sampler, centre_of, sample
from tuner.kernels.simd import (
    FEW,
    LANES,
    bits,
    convert,
    first_lanes,
    fma,
    greater,
    lanes_of,
    lesser,
    load,
    load_few,
    magnitude,
    splat,
    store,
    where,
)
from tuner.kernels.tiles import PITCH, Tile


@inlined
def binary_codes(
    pattern: Pattern, tile: Tile, sampler: Sampler, coder: Coder, pixel: int, place: int, valid: int
) -> None:
    """The u2 bins of a vector of pixels; `UniformLbpBlock` gives their order."""
    size, differences = pattern.ring_size, sampler.differences
    shift, smallest = splat(0), splat(np.inf)
    if pattern.opposed:
        shift = convert(load(tile.planes, pixel) - load(tile.planes, PITCH + pixel), np.float32)
    centre, contrast = centre_of(sampler, pixel), splat(0)
    for p in range(size):
        difference, contrast = sample(pattern, tile, sampler, p, pixel, centre, contrast)
        difference += shift
        store(differences, p * LANES, difference)
        smallest = lesser(smallest, where(difference != 0, magnitude(difference), np.inf))
    noise = fma(contrast + magnitude(shift), 4 * SAMPLING_ERROR, 2 * ZERO * pattern.divisor)
    doubts = bits(smallest < noise) & valid
    for lane in range(0, LANES if doubts else 0, FEW):
        if doubts >> lane & first_lanes(FEW):
            exact_differences(pattern, tile, pixel + lane, coder.exact)
            for p in range(size):
                exact = load_few(coder.exact, p * FEW) + ZERO
                store(differences, p * LANES + lane, convert(exact, np.float32))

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
