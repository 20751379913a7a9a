"""The operators for one pixel, in float64. These settle the pixels that float32 leaves in doubt."""

import math
from typing import NamedTuple

import numpy as np

from tuner.kernels.compiling import helper, inlined
from tuner.kernels.lanes import at
from tuner.kernels.tiles import PITCH, Tile

ECLMP, LMP, LBP = 0, 1, 2  # the operators
ZERO = 1e-9  # a smaller difference is interpolation noise, which a small beta would magnify
TIE = 1e-12  # a mean this close below a rounding boundary counts as on it


class Pattern(NamedTuple):
    """An operator on a tile's first plane."""

    operator: int
    points: np.ndarray  # (x, y) offsets: the outer ring, then ECLMP's inner one
    ring_size: int
    divisor: float  # of the planes; kept apart, so that an 8-bit image's planes are whole numbers
    whole: bool  # the planes are whole numbers
    squared: bool  # there are three planes, and a value is their squared length once interpolated
    opposed: bool  # LBP's centre is in the second plane


@helper
def _sample(pattern: Pattern, tile: Tile, pixel: int, dx: float, dy: float) -> float:
    """The value at an offset from a pixel: bilinear, as steps so that flat areas stay flat."""
    left, top = math.floor(dx), math.floor(dy)
    fx, fy = dx - left, dy - top
    planes, width, divisor = tile.planes, tile.width, pattern.divisor
    total = 0.0
    for plane in range(3 if pattern.squared else 1):
        cell = plane * PITCH + pixel + top * width + left
        upper, lower = at(planes, cell) / divisor, at(planes, cell + width) / divisor
        upper += fx * (at(planes, cell + 1) / divisor - upper)
        lower += fx * (at(planes, cell + width + 1) / divisor - lower)
        value = upper + fy * (lower - upper)
        total += value * value if pattern.squared else value
    return total


@helper
def exact_differences(pattern: Pattern, tile: Tile, pixel: int, out: np.ndarray) -> None:
    """Outer ring minus centre; for ECLMP, eqs. 2 and 3 (P + 1 values) and then eq. 5 (P)."""
    size, points = pattern.ring_size, pattern.points
    centre = _sample(pattern, tile, pixel + pattern.opposed * PITCH, 0.0, 0.0)
    total = 0.0
    for p in range(size):
        outer = _sample(pattern, tile, pixel, points[p, 0], points[p, 1])
        out[p] = outer - centre
        total += out[p]
        if pattern.operator == ECLMP:
            inner = _sample(pattern, tile, pixel, points[size + p, 0], points[size + p, 1])
            out[size + 1 + p] = outer - inner
    if pattern.operator == ECLMP:
        out[size] = 0.0
        for p in range(size + 1):
            out[p] -= total / (size + 1)


@helper
def exact_mean(differences: np.ndarray, beta: float) -> float:
    """The mean of the sigmoids, in eqs. 4 and 6."""
    total = 0.0
    for difference in differences:
        total += 0.5 if abs(difference) < ZERO else 1 / (1 + math.exp(-difference / beta))
    return total / len(differences)


@inlined
def exact_code(mean: float, q: int) -> int:
    return math.floor((mean + TIE) * (q - 1) + 0.5)
