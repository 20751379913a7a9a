"""Puts blocks of any kind on one footing, so that they can be weighted against each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tuner.datasets.views import View
from tuner.descriptors.descriptor import Block, Setting
from tuner.descriptors.vectors import Vectors
from tuner.records import BlockRecord

_LEAST_SUM = 1e-3  # a smaller vector is rounding noise, and is not blown up


@dataclass(frozen=True)
class Rooted:
    """A block's signed square roots, scaled to a Euclidean norm of 1 / sqrt(length).

    The roots keep a few large values from deciding a distance. With that norm, the L1 norm is at
    most one, whatever the length.
    """

    block: Block
    preset: Setting = ()  # the values of the block's last parameters, which its record leaves out

    @property
    def record(self) -> BlockRecord:
        return self.block.record

    @property
    def min_side(self) -> int:
        return self.block.min_side

    def most_values(self, setting: Setting, pixels: int) -> int:
        return 2 * self.block.most_values(setting + self.preset, pixels)

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        described = self.block.describe(views, [setting + self.preset for setting in settings])
        return [_rooted(vectors) for vectors in described]


def _rooted(vectors: Vectors) -> Vectors:
    own = Vectors.join([vectors])  # without the values of other settings, which share its arrays
    values = own.values.astype(np.float32, copy=False)
    sizes = np.abs(values)
    sums = np.add.reduceat(sizes, own.starts, dtype=float).clip(_LEAST_SUM)
    return replace(
        own, values=np.copysign(np.sqrt(sizes), values), totals=np.sqrt(sums * own.width)
    )
