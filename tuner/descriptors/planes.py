"""The scalar images that local patterns are taken from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Plane:
    """A weighted sum of an image's channels, over `divisor`.

    The weights are whole numbers, so that an 8-bit image's plane is exact in float32. With a
    second row of weights, LBP compares the first plane's neighbours with the second's centre. With
    three rows, which must be R, G and B, it is their squared length, taken after interpolation.
    """

    name: str
    mix: tuple[tuple[int, int, int], ...] = ((1, 0, 0),)
    divisor: int = 1
    # For a plane that is no weighted sum: (H, W, 3) -> (H, W), uint8 or float64.
    derive: Callable[[np.ndarray], np.ndarray] | None = None


COLOR = Plane("color", ((1, 0, 0), (0, 1, 0), (0, 0, 1)))  # eqs. 7 to 9
LUMINANCE = Plane("luminance", ((299, 587, 114),), 1000)
