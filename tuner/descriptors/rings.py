"""Circular neighbourhoods."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tuner.errors import TunerError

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
        """(x, y) of each sample, the outer ring first (eq. 1)."""
        angles = 2 * np.pi * np.arange(1, self.points + 1) / self.points
        circle = np.stack([-np.sin(angles), np.cos(angles)], axis=1)
        offsets = np.concatenate([radius * circle for radius in self.radii])
        return np.where(np.abs(offsets - offsets.round()) < 1e-9, offsets.round(), offsets)
