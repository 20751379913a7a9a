"""Sums of sigmoids (eqs. 4 and 6 of the ECLMP paper) in float32.

The mean of the sigmoids is rounded to a code, and real images put it next to a rounding boundary
all the time, above all at one half. So the sum of n sigmoids is kept as (n + signs) / 2 -
remainder. `signs`, the sum of the signs of the x, is a whole number and so exact. The remainder, a
signed sum of 1 / (1 + exp |x|), keeps its relative precision.

Here x is a difference between pixels times the rate, which is 1 / beta, and a size is an absolute
difference.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tuner.kernels.compiling import inlined
from tuner.kernels.exact import ECLMP, Pattern
from tuner.kernels.sampler import Sampler, centre_of, sample
from tuner.kernels.simd import (
    LANES,
    ROUNDER,
    absolute,
    bits_to_mask,
    copysign,
    fma,
    load,
    maximum,
    minimum,
    power_of_two,
    splat,
    store,
    where,
)
from tuner.kernels.tiles import Tile

# A minimax fit: 2^f as (f^2 + _EVEN + _ODD f) / (f^2 + _EVEN - _ODD f) for |f| <= 1/2.
_EVEN, _ODD = 25.0391064, 8.67783928
_EXPONENT = ROUNDER + 127


class SigmoidSums(NamedTuple):
    """Sums over some differences, for one beta: of their signs, and of their remainders.

    The remainders are summed with their signs, for the result, and without, to bound its error.
    """

    signs: Any
    signed: Any
    unsigned: Any


@inlined
def scaling(rate: Any) -> Any:
    """The `scale` for `remainder`, and the size beyond which a remainder is negligible."""
    scale = rate * np.float32(1 / math.log(2))
    return scale, np.float32(64) / scale


@inlined
def remainder(size: Any, scale: Any) -> Any:
    """1 / (1 + 2^(size * scale))."""
    n = fma(size, scale, _EXPONENT)
    f = fma(size, scale, _EXPONENT - n)
    even = fma(f, f, _EVEN)
    below = fma(f, -_ODD, even)
    return below / fma(fma(f, _ODD, even), power_of_two(n), below)


@inlined
def counted(whole: bool, difference: Any) -> Any:
    """The mask of the differences to sum: all but the zeros, if the planes are `whole` numbers.

    In other planes a zero may be a small difference that was rounded, so it is kept.
    """
    return absolute(difference) > (0 if whole else -1)


@inlined
def _accumulate(
    sums: SigmoidSums, difference: Any, counts: Any, scale: Any, cap: Any
) -> SigmoidSums:
    sign = copysign(1, difference)
    part = where(counts, remainder(minimum(absolute(difference), cap), scale), 0)
    signs = where(counts, sums.signs + sign, sums.signs)
    return SigmoidSums(signs, fma(part, sign, sums.signed), sums.unsigned + part)


@inlined
def sum_rows(rows: np.ndarray, count: int, mean: Any, whole: bool, rate: Any) -> SigmoidSums:
    """The sums over the first `count` rows of differences, each less `mean`."""
    scale, cap = scaling(rate)
    sums = SigmoidSums(splat(0), splat(0), splat(0))
    for row in range(count):
        difference = load(rows, row * LANES) - mean
        counts = counted(whole, difference) if whole else bits_to_mask(-1)
        sums = _accumulate(sums, difference, counts, scale, cap)
    return sums


@inlined
def sum_ring(pattern: Pattern, tile: Tile, sampler: Sampler, pixel: int, rate: Any) -> Any:
    """Samples the ring for a vector of pixels, and sums the sigmoids at one rate.

    It stores the same rows as `exact_differences`, times the divisor, in `sampler.differences`.
    ECLMP has two sets of rows: the radial differences, then those round the outer ring.

    Returns the local contrast, the mean that is still to be subtracted from the second set, and the
    sums of each set.
    """
    size, out, joint = pattern.ring_size, sampler.differences, pattern.operator == ECLMP
    centre, (scale, cap) = centre_of(sampler, pixel), scaling(rate)
    total = contrast = difference = splat(0)
    radial = SigmoidSums(total, total, total)
    outer, contrast = sample(pattern, tile, sampler, np.intp(0), pixel, centre, contrast)
    for p in range(size):
        difference = outer
        if joint:
            store(out, (size + p) * LANES, outer)
            inner, contrast = sample(pattern, tile, sampler, size + p, pixel, centre, contrast)
            difference = outer - inner
        store(out, p * LANES, difference)
        if p + 1 == size:
            break
        # The next point is sampled first, so that its loads overlap with this one's arithmetic.
        outer, contrast = sample(pattern, tile, sampler, p + 1, pixel, centre, contrast)
        radial = _accumulate(radial, difference, counted(pattern.whole, difference), scale, cap)
        contrast = maximum(contrast, absolute(difference))
    for row in range(size, 2 * size if joint else 0):
        total += load(out, row * LANES)
    mean = total / (size + 1)
    radial = _accumulate(radial, difference, counted(pattern.whole, difference), scale, cap)
    store(out, 2 * size * LANES, 0)
    around = sum_rows(out[size * LANES :], joint * (size + 1), mean, np.bool_(False), rate)
    return maximum(contrast, absolute(difference)), mean, radial, around
