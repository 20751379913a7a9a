"""The local pattern operators in float64, for one short vector of pixels at a time.

This is the slow path, for pixels whose code is uncertain in float32. Equation numbers refer to the
ECLMP paper.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tuner.kernels.compiling import helper, inlined
from tuner.kernels.simd import (
    SHORT_LANES,
    absolute,
    convert,
    floor,
    fma,
    load_short,
    maximum,
    minimum,
    power_of_two,
    store,
    where,
)
from tuner.kernels.tiles import PITCH, Tile

ECLMP, LMP, LBP = 0, 1, 2  # the operators
ZERO = 1e-9  # a smaller difference is interpolation noise, which a small beta would magnify
TIE = 1e-12  # a mean this close below a rounding boundary counts as on it
# Adding this rounds a float64 to a whole number n, and leaves the biased exponent of 2^n in the low
# bits.
_EXPONENT = 1.5 * 2**52 + 1023


class Pattern(NamedTuple):
    """Which operator to apply to a tile's planes, and where it samples them."""

    operator: int
    points: np.ndarray  # (x, y) offsets: the outer ring, then ECLMP's inner one
    ring_size: int
    divisor: float  # of the planes; kept apart, so that an 8-bit image's planes are whole numbers
    whole: bool  # the planes are whole numbers
    squared: bool  # there are three planes, and a value is their squared length once interpolated
    opposed: bool  # LBP's centre is in the second plane


@inlined
def _value(pattern: Pattern, tile: Tile, index: int) -> Any:
    """Plane values divided by the divisor.

    It multiplies by the inverse and then corrects the product, which rounds as a division would.
    """
    held, inverse = convert(load_short(tile.planes, index), np.float64), 1 / pattern.divisor
    if pattern.divisor == 1:
        return held
    guess = held * inverse
    return fma(fma(guess, -pattern.divisor, held), inverse, guess)


@inlined
def _interpolate(pattern: Pattern, tile: Tile, cell: int, fx: float, fy: float) -> Any:
    """Bilinear interpolation, written with differences so that a flat area stays exactly flat."""
    upper, lower = _value(pattern, tile, cell), _value(pattern, tile, cell + tile.width)
    upper += fx * (_value(pattern, tile, cell + 1) - upper)
    lower += fx * (_value(pattern, tile, cell + tile.width + 1) - lower)
    return upper + fy * (lower - upper)


@helper
def _sample(pattern: Pattern, tile: Tile, pixel: int, dx: float, dy: float) -> Any:
    left, top = math.floor(dx), math.floor(dy)
    cell = pixel + top * tile.width + left
    total = _value(pattern, tile, cell) * 0
    for plane in range(3 if pattern.squared else 1):
        value = _interpolate(pattern, tile, plane * PITCH + cell, dx - left, dy - top)
        total += value * value if pattern.squared else value
    return total


@helper
def exact_differences(pattern: Pattern, tile: Tile, pixel: int, out: np.ndarray) -> None:
    """Writes the differences that the operator codes to `out`, one short vector to a row.

    For LBP and LMP there are P rows, of ring minus centre. For ECLMP there are the P rows of eq. 5,
    and then the P + 1 rows of eqs. 2 and 3.
    """
    size, points, joint = pattern.ring_size, pattern.points, pattern.operator == ECLMP
    centre = _sample(pattern, tile, pixel + pattern.opposed * PITCH, 0.0, 0.0)
    total = centre - centre
    store(out, 2 * size * SHORT_LANES, total)
    for p in range(size):
        outer = _sample(pattern, tile, pixel, points[p, 0], points[p, 1])
        store(out, (joint * size + p) * SHORT_LANES, outer - centre)
        total += outer - centre
        if joint:
            inner = _sample(pattern, tile, pixel, points[size + p, 0], points[size + p, 1])
            store(out, p * SHORT_LANES, outer - inner)
    for row in range(size, 2 * size + 1 if joint else 0):
        store(out, row * SHORT_LANES, load_short(out, row * SHORT_LANES) - total / (size + 1))


@inlined
def _sigmoid(x: Any) -> Any:
    """With exp(-x) as 2^n exp(f), and exp(f) as its Pade approximant of order 5, good to 1e-15."""
    x = minimum(maximum(x, -40), 40)
    n = fma(x, -1 / math.log(2), _EXPONENT)
    f = fma(_EXPONENT - n, math.log(2), 0 - x)
    square = f * f
    even = fma(fma(square, 30, 3360), square, 30240)
    odd = fma(square + 420, square, 15120) * f
    return (even - odd) / fma(even + odd, power_of_two(n), even - odd)


@helper
def exact_mean(differences: np.ndarray, beta: float) -> Any:
    """The mean of the rows' sigmoids, in eqs. 4 and 6."""
    total, rate = load_short(differences, 0) * 0, min(1 / beta, 1e300)
    for row in range(0, len(differences), SHORT_LANES):
        difference = load_short(differences, row)
        total += _sigmoid(where(absolute(difference) < ZERO, 0, difference) * rate)
    return total / (len(differences) // SHORT_LANES)


@inlined
def exact_code(mean: Any, q: int) -> Any:
    """The mean, which lies in [0, 1], rounded to one of `q` levels. Halves round up."""
    return floor((mean + TIE) * (q - 1) + 0.5)
