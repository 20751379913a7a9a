"""Uniform local binary patterns (LBP), for a vector of pixels at a time.

A neighbour gives a 1 unless it is below the centre by more than 1e-9. Differences are computed in
float32, and again in float64 where one is so near zero that rounding could change its sign.
"""

import numpy as np

from tuner.kernels.compiling import inlined
from tuner.kernels.exact import ZERO, Pattern, exact_differences
from tuner.kernels.rounding import Coder
from tuner.kernels.sampler import SAMPLING_ERROR, Sampler, centre_of, sample
from tuner.kernels.simd import (
    LANES,
    SHORT_LANES,
    absolute,
    bits_to_mask,
    convert,
    first_lanes,
    fma,
    load,
    load_short,
    mask_to_bits,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from tuner.kernels.tiles import PITCH, Tile


@inlined
def binary_codes(
    pattern: Pattern, tile: Tile, sampler: Sampler, coder: Coder, pixel: int, place: int, valid: int
) -> None:
    """Writes the bins of the LANES pixels from `pixel` on to `coder.codes`, at `place`.

    `valid` has a bit set for each lane that holds a pixel to count; the others get 0.
    `UniformLbpBlock` documents the order of the bins.
    """
    size, differences = pattern.ring_size, sampler.differences
    shift, smallest = splat(0), splat(np.inf)
    if pattern.opposed:
        shift = convert(load(tile.planes, pixel) - load(tile.planes, PITCH + pixel), np.float32)
    centre, contrast = centre_of(sampler, pixel), splat(0)
    for p in range(size):
        difference, contrast = sample(pattern, tile, sampler, p, pixel, centre, contrast)
        difference += shift
        store(differences, p * LANES, difference)
        smallest = minimum(smallest, where(difference != 0, absolute(difference), np.inf))
    noise = fma(contrast + absolute(shift), 4 * SAMPLING_ERROR, 2 * ZERO * pattern.divisor)
    uncertain = mask_to_bits(smallest < noise) & valid
    for lane in range(0, LANES if uncertain else 0, SHORT_LANES):
        if uncertain >> lane & first_lanes(SHORT_LANES):
            exact_differences(pattern, tile, pixel + lane, coder.exact)
            for p in range(size):
                exact = load_short(coder.exact, p * SHORT_LANES) + ZERO
                store(differences, p * LANES + lane, convert(exact, np.float32))

    ones = runs = start = splat(0)
    previous = where(load(differences, (size - 1) * LANES) < 0, 0, 1)
    for p in range(size):
        bit = where(load(differences, p * LANES) < 0, 0, 1)
        begins = maximum(bit - previous, 0)
        ones, runs, start, previous = ones + bit, runs + begins, fma(begins, p, start), bit
    rest = size * (size - 1)
    code = where(runs > 0, fma(ones - 1, size, start), previous + rest)
    code = where(runs > 1, rest + 2, code)
    store(coder.codes, place, convert(where(bits_to_mask(valid), code, 0), np.uint16))
