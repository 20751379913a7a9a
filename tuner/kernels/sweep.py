"""Bounds on the mean of some sigmoids, for many betas at once.

Where beta is large a series stands for all the sigmoids, and where it is small only those of the
smallest differences matter.
"""

from typing import Any, NamedTuple

import numpy as np

from tuner.kernels.compiling import helper, inlined
from tuner.kernels.exact import TIE, ZERO, Pattern
from tuner.kernels.sampler import SAMPLING_ERROR
from tuner.kernels.sigmoid import Tally, counted, remainder, scaling, tally_rows
from tuner.kernels.simd import (
    LANES,
    at,
    bits,
    fma,
    greater,
    lanes_of,
    least,
    lesser,
    load,
    magnitude,
    size_key,
    splat,
    store,
    where,
    with_sign,
)

_NEVER = 1e30
_TERM_ERROR = 8e-7  # of one remainder, relative
_SERIES_ERROR = 6e-7  # of one sigmoid, over x^3
_MEAN_ERROR = 2e-7  # of the steps from a sum to its code
_CLEAR = 1e-3  # no boundary lies this near a half-integer sum, unless on it, for Q up to 256
_NEAR_HALF, _REMAINDER_AT_1 = 4e-6, 0.268
_SATURATED = 35.0  # from this |x| on, a remainder is a thousandth of TIE
_DWARFED = 17.0  # this much more |x| makes a remainder a tenth of _TERM_ERROR
_SORT_FROM = 6  # fewer betas do not repay the sorting
# A minimax fit of (sigmoid(x) - 1/2 - x/4) / x^3 for |x| <= 1.
_S3, _S5, _S7 = -0.0208327797, 0.00207309426, -0.000182284013
BOUNDS = 2 * LANES  # the least that a mean can be, and the most


class Sweep(NamedTuple):
    rates: np.ndarray  # float32, ascending: 1 / beta in the units of the sampler's differences
    keys: np.ndarray  # uint32 scratch: the differences' size keys
    sizes: np.ndarray  # float32 scratch: their sizes
    ceases: np.ndarray  # float32 scratch: 1 / rate below which a row is left out
    bounds: np.ndarray  # float32 output: BOUNDS for each rate, for one run of rows, then the other


@helper
def _sort(sweep: Sweep, differences: np.ndarray, count: int, mean: Any, exact_zeros: bool) -> None:
    """Orders each lane by size, so that as beta falls the last rows cease to matter.

    A row ceases once every lane's remainder is negligible, outright or beside the lane's largest.
    The signs replace the `differences`.
    """
    keys = sweep.keys
    for row in range(count):
        difference = load(differences, row * LANES) - mean
        carried = size_key(where(counted(exact_zeros, difference), difference, _NEVER))
        for place in range(row):
            held = load(keys, place * LANES)
            store(keys, place * LANES, lesser(held, carried))
            carried = greater(held, carried)
        store(keys, row * LANES, carried)
    smallest = magnitude(size_key(load(keys, 0)))
    for row in range(count):
        difference = size_key(load(keys, row * LANES))
        size = magnitude(difference)
        store(differences, row * LANES, with_sign(1, difference))
        store(sweep.sizes, row * LANES, size)
        limits = greater(size * (1 / _SATURATED), (size - smallest) * (1 / _DWARFED))
        sweep.ceases[np.uintp(row)] = least(limits)


@inlined
def _series(pattern: Pattern, differences: np.ndarray, count: int, mean: Any) -> Any:
    """The largest size, the series' terms in it times the rate, and where none is linear."""
    largest = m1 = m3 = m5 = m7 = splat(0)
    for row in range(count):
        largest = greater(largest, magnitude(load(differences, row * LANES) - mean))
    scale = 1 / greater(largest, 1 / _NEVER)
    for row in range(count):
        u = (load(differences, row * LANES) - mean) * scale
        square = u * u
        cube = u * square
        fifth = cube * square
        m1, m3, m5, m7 = m1 + u, m3 + cube, m5 + fifth, fma(fifth, square, m7)
    # ECLMP_c's differences sum to zero, unless they are so small that some count as zero.
    balanced = largest > (1e4 * ZERO * pattern.divisor if count > pattern.ring_size else np.inf)
    return largest, (where(balanced, 0, m1 * (1 / 4)), m3 * _S3, m5 * _S5, m7 * _S7), balanced


@inlined
def _remainders(signs: np.ndarray, sizes: np.ndarray, count: int, rate: Any) -> Any:
    scale, cap = scaling(rate)
    signed = unsigned = splat(0)
    for row in range(count):
        part = remainder(lesser(load(sizes, row * LANES), cap), scale)
        signed = fma(part, load(signs, row * LANES), signed)
        unsigned += part
    return signed, unsigned


@inlined
def _mean(signs: Any, rest: Any, count: int, slack: float) -> Any:
    """A tiny `rest` is enlarged until float32 can see it, which takes it across no boundary."""
    rest = with_sign(greater(magnitude(rest), _CLEAR), rest)
    return fma(fma(signs, 0.5, rest), 1 / count, 0.5 + slack)


@inlined
def bound_means(
    pattern: Pattern, sweep: Sweep, differences: np.ndarray, count: int,
    mean: Any, contrast: Any, tally: Tally, valid: int,
) -> None:  # fmt: skip
    """For `count` rows less `mean`, which it may overwrite. `tally` is for the first rate."""
    rates, (signs, signed, unsigned) = sweep.rates, tally
    noise = where(contrast > 0, fma(contrast, 2 * SAMPLING_ERROR, ZERO * pattern.divisor), 0)
    largest, terms, balanced = splat(np.inf), (noise, noise, noise, noise), lanes_of(0)
    # For one beta, the series is needed only to tell on which side of one half a mean lies.
    near_half = bits(magnitude(fma(signs, -0.5, signed)) < count * _NEAR_HALF)
    if bits(unsigned > count * _REMAINDER_AT_1) & (near_half if len(rates) == 1 else valid):
        largest, terms, balanced = _series(pattern, differences, count, mean)
    centred = count > pattern.ring_size
    exact_zeros, sorts = pattern.whole and not centred, len(rates) >= _SORT_FROM
    if sorts:
        _sort(sweep, differences, count, mean, exact_zeros)

    active = count
    for index in range(len(rates)):
        rate = at(rates, index)
        reach, blur = largest * rate, noise * rate
        in_series = reach < 1
        whole, rest, error = signs, splat(0), splat(0)
        if ~bits(in_series) & valid:
            if index and sorts:
                while active and at(sweep.ceases, active - 1) * rate > 1:
                    active -= 1
                signed, unsigned = _remainders(differences, sweep.sizes, active, rate)
            elif index:
                _, signed, unsigned = tally_rows(differences, count, mean, exact_zeros, rate)
            rest = count * TIE - signed
            error = where(blur < 1, unsigned * (blur + _TERM_ERROR), _NEVER)
        if bits(in_series):
            square = reach * reach
            series = fma(fma(fma(terms[3], square, terms[2]), square, terms[1]), square, terms[0])
            slope = where(balanced, square * (count / 16), count / 4)
            slip = fma(slope, blur, square * reach * (count * _SERIES_ERROR))
            whole = where(in_series, 0, whole)
            rest = where(in_series, fma(series, reach, count * TIE), rest)
            error = where(in_series, slip, error)
        out = (index + len(rates) * centred) * BOUNDS
        store(sweep.bounds, out, _mean(whole, rest - error, count, -_MEAN_ERROR))
        store(sweep.bounds, out + LANES, _mean(whole, rest + error, count, _MEAN_ERROR))
