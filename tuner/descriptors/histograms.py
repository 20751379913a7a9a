"""Colour histogram blocks, and a wrapper that lets any histogram be square-rooted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from msgspec import structs

from tuner.datasets.views import View
from tuner.descriptors.descriptor import Block, Setting
from tuner.descriptors.vectors import Vectors
from tuner.kernels.colours import CHROMATICITY, colour_counts
from tuner.kernels.compiling import read_only
from tuner.records import BlockRecord
from tuner.space import Choice

TRANSFORM = Choice("transform", ("none", "sqrt"))


@dataclass(frozen=True)
class ColourBlock:
    """A joint colour histogram of unit sum. Its setting is (bins on each axis,)."""

    record: BlockRecord
    space: int
    min_side = 1

    def _width(self, bins: int) -> int:
        return bins ** (2 if self.space == CHROMATICITY else 3)

    def most_values(self, setting: Setting, pixels: int) -> int:
        return min(pixels, self._width(int(setting[0])))

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        return [self._histograms(views, int(bins)) for (bins,) in settings]

    def _histograms(self, views: Sequence[View], bins: int) -> Vectors:
        occupied, values, areas = [], [], []
        for crop in (crop for view in views for crop in view.crops()):
            counts = np.zeros(self._width(bins), np.uint32)
            colour_counts(read_only(crop), self.space, bins, counts)
            occupied.append(counts.nonzero()[0].astype(np.uint16))
            values.append(counts[occupied[-1]])
            areas.append(crop.size // 3)
        ends = np.cumsum([0, *map(len, occupied)])
        flat = np.concatenate(occupied), np.concatenate(values).astype(np.float32)
        return Vectors(self._width(bins), ends[:-1], ends[1:], np.array(areas), *flat)


@dataclass(frozen=True)
class Transformed:
    """A histogram block with one more parameter, the transform.

    Square roots even out the noise of full and nearly empty bins.
    """

    block: Block

    @cached_property
    def record(self) -> BlockRecord:
        own = self.block.record
        return structs.replace(own, parameters=(*own.parameters, TRANSFORM.name))

    @property
    def min_side(self) -> int:
        return self.block.min_side

    def most_values(self, setting: Setting, pixels: int) -> int:
        return 2 * self.block.most_values(setting[:-1], pixels)

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        own = list(dict.fromkeys(setting[:-1] for setting in settings))
        plain = dict(zip(own, self.block.describe(views, own), strict=True))
        return [
            _square_roots(plain[s[:-1]]) if s[-1] == "sqrt" else plain[s[:-1]] for s in settings
        ]


def _square_roots(histograms: Vectors) -> Vectors:
    # A copy without the values of other settings, which share its arrays.
    own = Vectors.join([histograms])
    return replace(own, values=np.sqrt(own.values, dtype=np.float32), totals=np.sqrt(own.totals))
