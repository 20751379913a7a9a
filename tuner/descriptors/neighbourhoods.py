"""Where a local pattern takes its samples: on which plane of the image, and on which ring."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tuner.errors import TunerError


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


COLOR = Plane("color", ((1, 0, 0), (0, 1, 0), (0, 0, 1)))  # the ECLMP paper, eqs. 7 to 9
LUMINANCE = Plane("luminance", ((299, 587, 114),), 1000)

MAX_POINTS = 255  # LBP's P (P - 1) + 3 bins fit in 16 bits
MAX_RADIUS = 32  # leaves room for pixels between the borders of a kernel's tile


@dataclass(frozen=True)
class Ring:
    """`points` samples on a circle and, for ECLMP, as many on a smaller one."""

    points: int
    radius: float
    inner_radius: float | None = None

    def __post_init__(self) -> None:
        if not (2 <= self.points <= MAX_POINTS and self.points == int(self.points)):
            raise TunerError(f"A ring has 2 to {MAX_POINTS} points, not {self.points}.")
        if not 0 < self.radius <= MAX_RADIUS:
            raise TunerError(f"A radius must be above 0 and at most {MAX_RADIUS}: {self.radius}.")
        if self.inner_radius is not None and not 0 < self.inner_radius < self.radius:
            raise TunerError(f"r_in must lie between 0 and r_out in the ring {self}.")

    def __str__(self) -> str:
        return f"({', '.join(f'{number:g}' for number in (self.points, *self.radii))})"

    @property
    def radii(self) -> tuple[float, ...]:
        return (self.radius,) if self.inner_radius is None else (self.radius, self.inner_radius)

    @property
    def border(self) -> int:
        return math.ceil(self.radius)

    @cached_property
    def offsets(self) -> np.ndarray:
        """(x, y) of each sample, the outer ring first (eq. 1 of the ECLMP paper)."""
        angles = 2 * np.pi * np.arange(1, self.points + 1) / self.points
        circle = np.stack([-np.sin(angles), np.cos(angles)], axis=1)
        offsets = np.concatenate([radius * circle for radius in self.radii])
        return np.where(np.abs(offsets - offsets.round()) < 1e-9, offsets.round(), offsets)
