"""Sums of sigmoids (eqs. 4 and 6) in float32.

Real images put the mean next to a rounding boundary all the time, above all at one half. So the sum
of n sigmoids is kept as (n + signs) / 2 - remainder, where `signs` is a whole number and the
remainder, a signed sum of 1 / (1 + exp |x|), keeps its relative precision.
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
    fma,
    greater,
    lanes_of,
    lesser,
    load,
    magnitude,
    power_of_two,
    splat,
    store,
    where,
    with_sign,
)
from tuner.kernels.tiles import Tile

# A minimax fit: 2^f as (f^2 + _EVEN + _ODD f) / (f^2 + _EVEN - _ODD f) for |f| <= 1/2.
_EVEN, _ODD = 25.0391064, 8.67783928
_EXPONENT = ROUNDER + 127


class Tally(NamedTuple):
    """Of some differences. The sums of their remainders are for one beta."""

    signs: Any
    signed: Any
    unsigned: Any


@inlined
def scaling(rate: Any) -> Any:
    """What takes a size to a power of two, and the size from which its remainder is nothing."""
    scale = rate * np.float32(1 / math.log(2))
    return scale, np.float32(64) / scale


@inlined
def remainder(size: Any, scale: Any) -> Any:
    """1 / (1 + 2^(size * scale))."""
    n = fma(size, scale, _EXPONENT)
    f = fma(size, scale, _EXPONENT - n)
    below = fma(f - _ODD, f, _EVEN)
    return below / fma(fma(f + _ODD, f, _EVEN), power_of_two(n), below)


@inlined
def counted(whole: bool, difference: Any) -> Any:
    """Leaves out the zeros of whole numbers. Any others may be small differences, rounded."""
    return magnitude(difference) > (0 if whole else -1)


@inlined
def _tallied(tally: Tally, difference: Any, counts: Any, scale: Any, cap: Any) -> Tally:
    sign = where(counts, with_sign(1, difference), 0)
    part = remainder(lesser(magnitude(difference), cap), scale)
    unsigned = where(counts, tally.unsigned + part, tally.unsigned)
    return Tally(tally.signs + sign, fma(part, sign, tally.signed), unsigned)


@inlined
def tally_rows(rows: np.ndarray, count: int, mean: Any, whole: bool, rate: Any) -> Tally:
    scale, cap = scaling(rate)
    tally = Tally(splat(0), splat(0), splat(0))
    for row in range(count):
        difference = load(rows, row * LANES) - mean
        counts = counted(whole, difference) if whole else lanes_of(-1)
        tally = _tallied(tally, difference, counts, scale, cap)
    return tally


@inlined
def tally_ring(pattern: Pattern, tile: Tile, sampler: Sampler, pixel: int, rate: Any) -> Any:
    """Stores the rows of `exact_differences` for a vector of pixels, times the divisor.

    Returns the local contrast, the mean that is still to be taken from ECLMP's second run of rows,
    and a tally of each run.
    """
    size, out, joint = pattern.ring_size, sampler.differences, pattern.operator == ECLMP
    centre, (scale, cap) = centre_of(sampler, pixel), scaling(rate)
    total = contrast = difference = splat(0)
    radial = Tally(total, total, total)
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
        # The next point's loads are on their way during this one's arithmetic.
        outer, contrast = sample(pattern, tile, sampler, p + 1, pixel, centre, contrast)
        radial = _tallied(radial, difference, counted(pattern.whole, difference), scale, cap)
        contrast = greater(contrast, magnitude(difference))
    for row in range(size, 2 * size if joint else 0):
        total += load(out, row * LANES)
    mean = total / (size + 1)
    radial = _tallied(radial, difference, counted(pattern.whole, difference), scale, cap)
    store(out, 2 * size * LANES, 0)
    around = tally_rows(out[size * LANES :], joint * (size + 1), mean, np.bool_(False), rate)
    return greater(contrast, magnitude(difference)), mean, radial, around
