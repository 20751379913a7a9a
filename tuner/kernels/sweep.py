"""Lower and upper bounds on each pixel's mean of sigmoids, for many betas at once.

A sigmoid's argument x is a difference between pixels times the rate, which is 1 / beta. A size is
an absolute difference, and a remainder is 1 / (1 + exp |x|): how far the sigmoid is from 0 or 1.

Where beta is large, every |x| is below 1 and one power series gives the whole sum. Where it is
small, most sigmoids are saturated and only the remainders of the smallest differences matter.
"""

from typing import Any, NamedTuple

import numpy as np

from tuner.kernels.compiling import helper, inlined
from tuner.kernels.exact import TIE, ZERO, Pattern
from tuner.kernels.sampler import SAMPLING_ERROR
from tuner.kernels.sigmoid import SigmoidSums, counted, remainder, scaling, sum_rows
from tuner.kernels.simd import (
    LANES,
    abs_sort_key,
    absolute,
    at,
    bits_to_mask,
    copysign,
    fma,
    load,
    mask_to_bits,
    maximum,
    minimum,
    reduce_min,
    splat,
    store,
    where,
)

_HUGE = 1e30
_TERM_ERROR = 8e-7  # of one remainder, relative
_SERIES_ERROR = 6e-7  # of one sigmoid, over x^3
_MEAN_ERROR = 2e-7  # of the steps from a sum to its code
# No rounding boundary lies this near a half-integer sum, unless exactly on it, for Q up to 256.
_BOUNDARY_GAP = 1e-3
_NEAR_HALF, _REMAINDER_AT_1 = 4e-6, 0.268
_SATURATED = 35.0  # from this |x| on, a remainder is a thousandth of TIE
_NEGLIGIBLE_GAP = 17.0  # this much more |x| makes a remainder a tenth of _TERM_ERROR
_SORT_FROM = 6  # fewer betas do not repay the sorting
# A minimax fit of (sigmoid(x) - 1/2 - x/4) / x^3 for |x| <= 1.
_S3, _S5, _S7 = -0.0208327797, 0.00207309426, -0.000182284013
BOUNDS = 2 * LANES  # a vector of lower bounds, then one of upper bounds


class Sweep(NamedTuple):
    rates: np.ndarray  # float32, ascending: 1 / beta in the units of the sampler's differences
    keys: np.ndarray  # uint32 scratch: the differences as `abs_sort_key` gives them
    sizes: np.ndarray  # float32 scratch: their sizes
    cutoffs: np.ndarray  # float32 scratch: 1 / rate below which a row is left out
    bounds: np.ndarray  # float32 output: BOUNDS for each rate; ECLMP has two such sets


@helper
def _sort_by_size(
    sweep: Sweep, differences: np.ndarray, count: int, mean: Any, exact_zeros: bool
) -> None:
    """Sorts each lane's differences by size, so that as beta falls the last rows can be skipped.

    A row is skipped once every lane's remainder is negligible, outright or beside the lane's
    largest. `differences` is overwritten with the sorted signs.
    """
    keys = sweep.keys
    for row in range(count):
        difference = load(differences, row * LANES) - mean
        carried = abs_sort_key(where(counted(exact_zeros, difference), difference, _HUGE))
        for place in range(row):
            held = load(keys, place * LANES)
            store(keys, place * LANES, minimum(held, carried))
            carried = maximum(held, carried)
        store(keys, row * LANES, carried)
    smallest = absolute(abs_sort_key(load(keys, 0)))
    for row in range(count):
        difference = abs_sort_key(load(keys, row * LANES))
        size = absolute(difference)
        store(differences, row * LANES, copysign(1, difference))
        store(sweep.sizes, row * LANES, size)
        limits = maximum(size * (1 / _SATURATED), (size - smallest) * (1 / _NEGLIGIBLE_GAP))
        sweep.cutoffs[np.uintp(row)] = reduce_min(limits)


@inlined
def _series(pattern: Pattern, differences: np.ndarray, count: int, mean: Any) -> Any:
    """The power series of the sum of sigmoids, in the largest |x|.

    Returns the largest size, the coefficients of the powers 1, 3, 5 and 7, and the mask of the
    lanes in which the linear term is zero.
    """
    largest = m1 = m3 = m5 = m7 = splat(0)
    for row in range(count):
        largest = maximum(largest, absolute(load(differences, row * LANES) - mean))
    scale = 1 / maximum(largest, 1 / _HUGE)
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
        part = remainder(minimum(load(sizes, row * LANES), cap), scale)
        signed = fma(part, load(signs, row * LANES), signed)
        unsigned += part
    return signed, unsigned


@inlined
def _mean(signs: Any, rest: Any, count: int, slack: float) -> Any:
    """The mean of `count` sigmoids, from the sum of their signs and the `rest` of their sum.

    A tiny `rest` is enlarged so that float32 does not lose it. That takes it across no rounding
    boundary.
    """
    rest = copysign(maximum(absolute(rest), _BOUNDARY_GAP), rest)
    return fma(fma(signs, 0.5, rest), 1 / count, 0.5 + slack)


@inlined
def bound_means(
    pattern: Pattern, sweep: Sweep, differences: np.ndarray, count: int,
    mean: Any, contrast: Any, sums: SigmoidSums, valid: int,
) -> None:  # fmt: skip
    """Fills `sweep.bounds` for the first `count` rows of `differences`, each less `mean`.

    `sums` are those already computed for the first rate. `differences` may be overwritten.
    """
    rates, (signs, signed, unsigned) = sweep.rates, sums
    noise = where(contrast > 0, fma(contrast, 2 * SAMPLING_ERROR, ZERO * pattern.divisor), 0)
    largest, terms, balanced = splat(np.inf), (noise, noise, noise, noise), bits_to_mask(0)
    # For one beta, the series is needed only to tell on which side of one half a mean lies.
    near_half = mask_to_bits(absolute(fma(signs, -0.5, signed)) < count * _NEAR_HALF)
    if mask_to_bits(unsigned > count * _REMAINDER_AT_1) & (near_half if len(rates) == 1 else valid):
        largest, terms, balanced = _series(pattern, differences, count, mean)
    centred = count > pattern.ring_size
    exact_zeros = pattern.whole and not centred
    beyond_series = ~mask_to_bits(largest * at(rates, len(rates) - 1) < 1) & valid
    sorts = len(rates) >= _SORT_FROM and beyond_series != 0
    if sorts:
        _sort_by_size(sweep, differences, count, mean, exact_zeros)

    active = count
    for index in range(len(rates)):
        rate = at(rates, index)
        largest_x, x_error = largest * rate, noise * rate
        in_series = largest_x < 1
        whole, rest, error = signs, splat(0), splat(0)
        if ~mask_to_bits(in_series) & valid:
            if index and sorts:
                while active and at(sweep.cutoffs, active - 1) * rate > 1:
                    active -= 1
                signed, unsigned = _remainders(differences, sweep.sizes, active, rate)
            elif index:
                _, signed, unsigned = sum_rows(differences, count, mean, exact_zeros, rate)
            rest = count * TIE - signed
            error = where(x_error < 1, unsigned * (x_error + _TERM_ERROR), _HUGE)
        if mask_to_bits(in_series):
            square = largest_x * largest_x
            series = fma(fma(fma(terms[3], square, terms[2]), square, terms[1]), square, terms[0])
            slope = where(balanced, square * (count / 16), count / 4)
            series_error = fma(slope, x_error, square * largest_x * (count * _SERIES_ERROR))
            whole = where(in_series, 0, whole)
            rest = where(in_series, fma(series, largest_x, count * TIE), rest)
            error = where(in_series, series_error, error)
        out = (index + len(rates) * centred) * BOUNDS
        store(sweep.bounds, out, _mean(whole, rest - error, count, -_MEAN_ERROR))
        store(sweep.bounds, out + LANES, _mean(whole, rest + error, count, _MEAN_ERROR))
