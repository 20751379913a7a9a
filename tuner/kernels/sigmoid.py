"""Sums of sigmoids (eqs. 4 and 6) in float32, for many betas at once.

Real images put the mean next to a rounding boundary all the time, above all at one half. So the sum
of the n sigmoids is kept as (n + signs) / 2 - remainder, where `signs` is a whole number and the
remainder keeps its relative precision, and it comes with an estimate of its error.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tuner.kernels.compiling import helper, inlined
from tuner.kernels.exact import TIE, ZERO, Pattern
from tuner.kernels.lanes import (
    LANES,
    at,
    bits,
    fma,
    greater,
    least,
    lesser,
    load,
    low_bits_as_exponent,
    magnitude,
    splat,
    store,
    where,
    with_sign,
)
from tuner.kernels.sampler import NEVER, Sampler

SAMPLING_ERROR = 2.4e-7  # of a difference, relative to the local contrast
_TERM_ERROR = 8e-7  # of one remainder, relative
_SERIES_ERROR = 6e-7  # of one sigmoid, over x^3
_SATURATED = 35.0  # from this |x| on, a remainder is a thousandth of TIE
_DWARFED = 17.0  # this much more |x| makes a remainder a tenth of _TERM_ERROR
_SORT_FROM = 6  # fewer betas do not repay the sorting
# Minimax fits: 2^f as (f^2 + _EVEN + _ODD f) / (f^2 + _EVEN - _ODD f) for |f| <= 1/2,
# and (sigmoid(x) - 1/2 - x/4) / x^3 for |x| <= 1.
_EVEN, _ODD = 25.0391064, 8.67783928
_S3, _S5, _S7 = -0.0208327797, 0.00207309426, -0.000182284013
_ROUNDER = (
    1.5 * 2**23 + 127
)  # adding it leaves the nearest integer, as an exponent, in the low bits


SUM = 3 * LANES  # the signs, and the least and the most that is to be added to half of them


class Sweep(NamedTuple):
    rates: np.ndarray  # float32, ascending: 1 / beta in the units of the sampler's differences
    ceases: np.ndarray  # float32 scratch: 1 / rate below which a row is left out; zero if unsorted
    sums: np.ndarray  # float32 output: a SUM for each rate, for one run of rows and then the other


@helper
def _sort(differences: np.ndarray, sizes: np.ndarray, ceases: np.ndarray, count: int) -> None:
    """Orders each lane by size, so that as beta falls the last rows cease to matter.

    A row ceases once every lane's remainder is negligible, outright or beside the lane's largest.
    """
    for row in range(count):
        carried = with_sign(load(sizes, row * LANES), load(differences, row * LANES))
        for place in range(row):
            held = load(differences, place * LANES)
            swap = magnitude(carried) < magnitude(held)
            store(differences, place * LANES, where(swap, carried, held))
            carried = where(swap, held, carried)
        store(differences, row * LANES, carried)
    smallest = magnitude(load(differences, 0))
    for row in range(count):
        size = magnitude(load(differences, row * LANES))
        store(sizes, row * LANES, size)
        limits = greater(size * (1 / _SATURATED), (size - smallest) * (1 / _DWARFED))
        ceases[np.uintp(row)] = least(limits)


@inlined
def _moments(differences: np.ndarray, count: int, largest: Any) -> Any:
    """Sums of the odd powers of difference / largest."""
    scale = 1 / greater(largest, 1 / NEVER)
    m1 = m3 = m5 = m7 = splat(0)
    for row in range(count):
        u = load(differences, row * LANES) * scale
        square = u * u
        cube = u * square
        fifth = cube * square
        m1, m3, m5, m7 = m1 + u, m3 + cube, m5 + fifth, fma(fifth, square, m7)
    return m1, m3, m5, m7


@inlined
def _remainder(size: Any, scale: Any) -> Any:
    """1 / (1 + 2^(size * scale))."""
    rounded = fma(size, scale, _ROUNDER)
    f = fma(size, scale, _ROUNDER - rounded)
    even = fma(f, f, _EVEN)
    below = fma(f, -_ODD, even)
    return below / fma(fma(f, _ODD, even), low_bits_as_exponent(rounded), below)


@inlined
def _remainders(differences: np.ndarray, sizes: np.ndarray, count: int, rate: Any) -> Any:
    """The signed and unsigned sums of 1 / (1 + exp |x|)."""
    scale = rate * np.float32(1 / math.log(2))
    cap = np.float32(64) / scale
    signed = unsigned = splat(0)
    for row in range(count):
        remainder = _remainder(lesser(load(sizes, row * LANES), cap), scale)
        signed += with_sign(remainder, load(differences, row * LANES))
        unsigned += remainder
    return signed, unsigned


@helper
def sigmoid_sums(
    pattern: Pattern, sampler: Sampler, sweep: Sweep, contrast: Any, tally: Any,
    first: int, count: int, valid: int,
) -> None:  # fmt: skip
    """The sums over `count` differences from row `first`, with TIE added. It may reorder them."""
    rates = sweep.rates
    differences, sizes = sampler.differences[first * LANES :], sampler.sizes[first * LANES :]
    signs, largest = tally
    noise = (contrast + largest) * SAMPLING_ERROR
    noise = where(largest > 0, noise + ZERO * pattern.divisor, noise)
    # In a plane of whole numbers a zero is exact. In another it may be a rounded small difference.
    unsure = splat(0)
    for row in range(0 if pattern.whole else count):
        unsure += where(load(differences, row * LANES) != 0, 0, 1 / 4)
    m1 = m3 = m5 = m7 = splat(0)
    if bits(largest * at(rates, 0) < 1):
        m1, m3, m5, m7 = _moments(differences, count, largest)
    if len(rates) >= _SORT_FROM:
        _sort(differences, sizes, sweep.ceases, count)
    # ECLMP_c's differences sum to zero, unless they are so small that some count as zero.
    centred = count > pattern.ring_size
    balanced = largest > (1e4 * ZERO * pattern.divisor if centred else np.inf)
    linear = where(balanced, 0, m1 * (1 / 4))

    active = count
    for index in range(len(rates)):
        rate = at(rates, index)
        reach, blur = largest * rate, noise * rate
        in_series = reach < 1
        whole, remainder, error = signs, splat(0), splat(0)
        if ~bits(in_series) & valid:
            while active and at(sweep.ceases, active - 1) * rate > 1:
                active -= 1
            remainder, error = _remainders(differences, sizes, active, rate)
            error = where(blur < 1, fma(error + unsure, blur, error * _TERM_ERROR), NEVER)
        if bits(in_series):
            square = reach * reach
            series = fma(fma(fma(m7 * _S7, square, m5 * _S5), square, m3 * _S3), square, linear)
            slope = where(balanced, square * (1 / 16), 1 / 4)
            slip = fma(slope, blur, square * reach * _SERIES_ERROR) * count
            whole = where(in_series, 0, whole)
            remainder = where(in_series, 0 - series * reach, remainder)
            error = where(in_series, slip, error)
        out = (index + len(rates) * (first > 0)) * SUM
        store(sweep.sums, out, whole)
        store(sweep.sums, out + LANES, count * TIE - remainder - error)
        store(sweep.sums, out + 2 * LANES, count * TIE - remainder + error)
