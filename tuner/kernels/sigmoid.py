"""Rounded means of sigmoids (eqs. 4 and 6) in float32, for many betas and Qs at once.

Real images put the mean next to a rounding boundary all the time, above all at one half. So the sum
of the n sigmoids is kept as (n + signs) / 2 - remainder, where `signs` is a whole number and the
remainder keeps its relative precision, and it comes with an estimate of its error. A pixel whose
code could change within that error is redone in float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tuner.kernels.compiling import helper, inlined
from tuner.kernels.exact import TIE, ZERO, Pattern, exact_code, exact_differences, exact_mean
from tuner.kernels.lanes import (
    LANES,
    at,
    bits,
    convert,
    first_lanes,
    floor,
    fma,
    greater,
    least,
    lesser,
    load,
    low_bits_as_exponent,
    lowest_bit,
    magnitude,
    splat,
    store,
    where,
    with_sign,
)
from tuner.kernels.tiles import PITCH, Tile

SAMPLING_ERROR = 2.4e-7  # of a difference, relative to the local contrast
_TERM_ERROR = 8e-7  # of one remainder, relative
_SERIES_ERROR = 6e-7  # of one sigmoid, over x^3
_SATURATED = 35.0  # from this |x| on, a remainder is a thousandth of TIE
_NEVER = 1e30
# Minimax fits: 2^f as (f^2 + _EVEN + _ODD f) / (f^2 + _EVEN - _ODD f) for |f| <= 1/2,
# and (sigmoid(x) - 1/2 - x/4) / x^3 for |x| <= 1.
_EVEN, _ODD = 25.0391064, 8.67783928
_S3, _S5, _S7 = -0.0208327797, 0.00207309426, -0.000182284013
_ROUNDER = (
    1.5 * 2**23 + 127
)  # adding it leaves the nearest integer, as an exponent, in the low bits


class Coder(NamedTuple):
    betas: np.ndarray  # descending
    levels: np.ndarray  # the Q that goes with each beta
    rates: np.ndarray  # float32: 1 / beta, in the units of the sampler's differences
    sizes: np.ndarray  # float32 scratch: |difference|, with zeros as _NEVER
    nearest: np.ndarray  # float32 scratch: each row's least size; zero when there is one beta
    codes: np.ndarray  # uint16 output: PITCH codes for each beta
    exact: np.ndarray  # float64 scratch: a row per lane, its differences and then its last mean


@inlined
def _survey(differences: np.ndarray, coder: Coder, first: int, count: int) -> Any:
    """Fills `sizes`; returns the sum of the signs and the largest size."""
    signs = largest = splat(0)
    for row in range(count):
        difference = load(differences, (first + row) * LANES)
        size = magnitude(difference)
        largest = greater(largest, size)
        nonzero = size > 0
        signs = where(nonzero, signs + with_sign(1, difference), signs)
        size = where(nonzero, size, _NEVER)
        store(coder.sizes, (first + row) * LANES, size)
        if len(coder.betas) > 1:
            coder.nearest[np.uintp(first + row)] = least(size)
    return signs, largest


@inlined
def _moments(differences: np.ndarray, first: int, count: int, largest: Any) -> Any:
    """Sums of the odd powers of difference / largest."""
    scale = 1 / greater(largest, 1 / _NEVER)
    m1 = m3 = m5 = m7 = splat(0)
    for row in range(first, first + count):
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
def _remainders(differences: np.ndarray, coder: Coder, first: int, count: int, rate: Any) -> Any:
    """The signed and unsigned sums of 1 / (1 + exp |x|) over the rows not yet saturated."""
    scale = rate * np.float32(1 / math.log(2))
    cap = np.float32(64) / scale
    signed = unsigned = splat(0)
    for start in range(first, first + count, LANES):
        active = bits(load(coder.nearest, start) * rate < _SATURATED)
        active &= first_lanes(first + count - start)
        while active:
            row = (start + lowest_bit(active)) * LANES
            active &= active - 1
            remainder = _remainder(lesser(load(coder.sizes, row), cap), scale)
            signed += with_sign(remainder, load(differences, row))
            unsigned += remainder
    return signed, unsigned


@helper
def _redo(
    pattern: Pattern, tile: Tile, coder: Coder, pixel: int,
    doubtful: int, sampled: int, averaged: int, first: int, count: int, key: int, out: np.ndarray,
) -> None:  # fmt: skip
    """Float64 codes for the doubtful lanes; `sampled` and `averaged` mark those begun before."""
    while doubtful:
        lane = lowest_bit(doubtful)
        doubtful &= doubtful - 1
        exact = coder.exact[lane]
        if not sampled >> lane & 1:
            exact_differences(pattern, tile, pixel + lane, exact)
        if not averaged >> lane & 1:
            exact[-1] = exact_mean(exact, first, count, coder.betas[key])
        out[lane] = exact_code(exact[-1], coder.levels[key])


@inlined
def sigmoid_codes(
    pattern: Pattern, tile: Tile, coder: Coder, differences: np.ndarray, contrast: Any,
    first: int, count: int, pixel: int, valid: int,
) -> None:  # fmt: skip
    """Codes of `count` differences from row `first`, for a vector of pixels.

    A second run of rows is joined to the first, as code_c * Q + code_r.
    """
    signs, largest = _survey(differences, coder, first, count)
    noise = (contrast + largest) * SAMPLING_ERROR
    noise = where(largest > 0, noise + ZERO * pattern.divisor, noise)
    centred = count > pattern.ring_size  # these differences sum to zero
    m1 = m3 = m5 = m7 = splat(0)
    if bits(largest * at(coder.rates, 0) < 1):
        m1, m3, m5, m7 = _moments(differences, first, count, largest)

    sampled = averaged = 0
    whole = low = high = splat(0)
    for key in range(len(coder.betas)):
        if key == 0 or at(coder.betas, key) != at(coder.betas, key - 1):
            averaged = 0
            rate = at(coder.rates, key)
            reach, blur = largest * rate, noise * rate
            in_series = reach < 1
            whole, remainder, error = signs, splat(0), splat(0)
            if ~bits(in_series) & valid:
                remainder, error = _remainders(differences, coder, first, count, rate)
                error = where(blur < 1, error * (blur + _TERM_ERROR), _NEVER)
            if bits(in_series):
                square = reach * reach
                series = square * fma(fma(m7 * _S7, square, m5 * _S5), square, m3 * _S3)
                slope = splat(1 / 4)
                if centred:  # The linear term vanishes, unless some differences count as zero.
                    slope = where(largest > 1e4 * ZERO * pattern.divisor, square / 16, slope)
                else:
                    series = fma(m1, 1 / 4, series)
                slip = fma(slope, blur, square * reach * _SERIES_ERROR) * count
                whole = where(in_series, 0, whole)
                remainder = where(in_series, 0 - series * reach, remainder)
                error = where(in_series, slip, error)
            shortfall = count * TIE - remainder
            low, high = shortfall - error, shortfall + error

        # Eq. 4 times 2 n, where all but one term are whole numbers.
        q = at(coder.levels, key)
        exact_part = fma(whole, q - 1, count * q + 0.5)
        code = floor((exact_part + floor(low * (2 * q - 2))) * (0.5 / count))
        other = floor((exact_part + floor(high * (2 * q - 2))) * (0.5 / count))
        doubtful = bits(code != other) & valid
        if doubtful:
            scratch = coder.sizes[-LANES:]
            store(scratch, 0, code)
            _redo(
                pattern, tile, coder, pixel, doubtful, sampled, averaged, first, count, key, scratch
            )
            sampled, averaged = sampled | doubtful, averaged | doubtful
            code = load(scratch, 0)
        code = lesser(greater(code, 0), q - 1)  # so that no input can index past a histogram
        out = key * PITCH + pixel
        if first:
            store(coder.codes, out, load(coder.codes, out) + convert(code, np.uint16))
        else:
            store(coder.codes, out, convert(code * q if centred else code, np.uint16))
