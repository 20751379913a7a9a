"""The operators for one pixel, in float64. These settle the pixels that float32 leaves in doubt."""

import math
from typing import NamedTuple

import numpy as np

from tuner.kernels.compiling import helper, inlined

ECLMP, LMP, LBP = 0, 1, 2  # the operators
ZERO = 1e-9  # a smaller difference is interpolation noise, which a small beta would magnify
TIE = 1e-12  # a mean this close below a rounding boundary counts as on it


class Pattern(NamedTuple):
    """An operator on one plane of one image."""

    image: np.ndarray  # (H, W, 3 or 1)
    mix: np.ndarray  # (2, 3): the channels' weights for the neighbours, and for the centre
    divisor: float  # kept out of `mix`, so that an 8-bit image's plane is whole numbers
    squared: bool  # the plane is R^2 + G^2 + B^2, taken after interpolation; `mix` is unused
    operator: int
    points: np.ndarray  # (x, y) offsets: the outer ring, then ECLMP's inner one
    ring_size: int


@inlined
def _pixel(pattern: Pattern, y: int, x: int, component: int) -> float:
    """A channel if the plane is squared; otherwise the mix numbered `component`."""
    image, mix = pattern.image, pattern.mix
    if pattern.squared:
        return np.float64(image[y, x, component])
    total = mix[component, 0] * image[y, x, 0]
    if image.shape[2] == 3:
        total = total + mix[component, 1] * image[y, x, 1] + mix[component, 2] * image[y, x, 2]
    return total / pattern.divisor


@helper
def _sample(pattern: Pattern, y: int, x: int, dx: float, dy: float, mix: int) -> float:
    """The plane at an offset from (y, x): bilinear, as steps so that flat areas stay flat."""
    left, top = math.floor(dx), math.floor(dy)
    fx, fy = dx - left, dy - top
    left, top = x + left, y + top
    right, bottom = left + (fx > 0), top + (fy > 0)
    total = 0.0
    for channel in range(3 if pattern.squared else 1):
        component = channel if pattern.squared else mix
        upper = _pixel(pattern, top, left, component)
        lower = _pixel(pattern, bottom, left, component)
        upper += fx * (_pixel(pattern, top, right, component) - upper)
        lower += fx * (_pixel(pattern, bottom, right, component) - lower)
        value = upper + fy * (lower - upper)
        total += value * value if pattern.squared else value
    return total


@helper
def exact_differences(pattern: Pattern, y: int, x: int, out: np.ndarray) -> None:
    """Outer ring minus centre; for ECLMP, eqs. 2 and 3 (P + 1 values) and then eq. 5 (P)."""
    size, points = pattern.ring_size, pattern.points
    centre = _sample(pattern, y, x, 0.0, 0.0, np.intp(1))
    total = 0.0
    for p in range(size):
        outer = _sample(pattern, y, x, points[p, 0], points[p, 1], np.intp(0))
        out[p] = outer - centre
        total += out[p]
        if pattern.operator == ECLMP:
            inner = _sample(pattern, y, x, points[size + p, 0], points[size + p, 1], np.intp(0))
            out[size + 1 + p] = outer - inner
    if pattern.operator == ECLMP:
        out[size] = 0.0
        for p in range(size + 1):
            out[p] -= total / (size + 1)


@helper
def exact_mean(differences: np.ndarray, first: int, count: int, beta: float) -> float:
    """The mean of the sigmoids, in eqs. 4 and 6."""
    total = 0.0
    for row in range(first, first + count):
        difference = differences[row]
        total += 0.5 if abs(difference) < ZERO else 1 / (1 + math.exp(-difference / beta))
    return total / count


@inlined
def exact_code(mean: float, q: int) -> int:
    return math.floor((mean + TIE) * (q - 1) + 0.5)
