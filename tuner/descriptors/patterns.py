"""Blocks that are histograms of local pattern codes: ECLMP's, CILMP's and LBP's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar

import numpy as np

from tuner.descriptors.model import Setting, View
from tuner.descriptors.planes import Plane
from tuner.descriptors.rings import Ring
from tuner.descriptors.vectors import Vectors
from tuner.kernels.exact import ECLMP, LBP, LMP
from tuner.kernels.histograms import pattern_histograms
from tuner.kernels.lanes import LANES
from tuner.records import BlockRecord


@dataclass(frozen=True)
class PatternBlock:
    """One histogram of unit sum, over the pixels of a region that the whole ring fits round."""

    record: BlockRecord
    plane: Plane
    ring: Ring
    operator: ClassVar[int]

    def coding(self, setting: Setting) -> tuple[float, int, int]:
        """Beta, Q, and the number of bins."""
        raise NotImplementedError

    @property
    def min_side(self) -> int:
        return 2 * self.ring.border + 1

    def most_values(self, setting: Setting, pixels: int) -> int:
        return min(pixels, self.coding(setting)[2])

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        """Each neighbourhood is sampled once for all the settings, and each beta used once."""
        order = sorted(range(len(settings)), key=lambda i: -self.coding(settings[i])[0])
        betas, levels, widths = zip(*(self.coding(settings[i]) for i in order), strict=True)
        offsets = np.array([0, *accumulate(-(-width // LANES) * LANES for width in widths)])
        plane, ring, keys = self.plane, self.ring, len(order)
        pattern = (np.array(plane.mix, float), float(plane.divisor), self.operator, ring.offsets)
        coding = (ring.border, np.array(betas, float), np.array(levels, np.intp), offsets)

        sides = np.concatenate([view.regions[:, 2:] for view in views]) - 2 * ring.border
        totals = sides.prod(axis=1)
        room = np.minimum(totals[:, None], widths).sum(axis=1)
        bins = np.empty(room.sum(), np.uint16)
        values = np.empty(len(bins), np.uint16 if totals.max() < 2**16 else np.float32)
        ends = np.zeros(len(totals) * keys + 1, np.intp)
        counts = np.zeros(offsets[-1], np.uint32)
        first = 0
        for image, regions, _ in views:
            last = first + len(regions)
            own_ends = ends[first * keys : last * keys + 1]
            found = np.empty(room[first:last].sum(), np.uint32)
            source = self._source(image)
            real = np.empty(0, np.float32 if source.dtype == np.uint8 else np.float64)
            pattern_histograms(
                source, real, regions, *pattern, *coding, counts, bins, found, own_ends
            )
            values[own_ends[0] : own_ends[-1]] = found[: own_ends[-1] - own_ends[0]]
            first = last
        described = {
            index: Vectors(width, ends[key:-1:keys], ends[key + 1 :: keys], totals, bins, values)
            for key, (index, width) in enumerate(zip(order, widths, strict=True))
        }
        return [described[index] for index in range(keys)]

    def _source(self, image: np.ndarray) -> np.ndarray:
        derive = self.plane.derive
        source = np.ascontiguousarray(derive(image)[..., None] if derive else image).view()
        source.flags.writeable = False  # or numba would compile for both kinds
        return source

    def coding_map(self, image: np.ndarray, setting: Setting) -> np.ndarray:
        """Each interior pixel's bin: the histograms of regions with one such pixel."""
        side = self.min_side
        tops, lefts = np.indices([length - side + 1 for length in image.shape[:2]], np.intp)
        regions = np.stack(np.broadcast_arrays(tops, lefts, side, side), axis=-1).reshape(-1, 4)
        [vectors] = self.describe([View(image, regions, "the image")], [setting])
        return vectors.bins.reshape(tops.shape)


class EclmpBlock(PatternBlock):
    """The joint histogram of eqs. 4 and 6, in bins code_c * Q + code_r. Set by (beta, Q)."""

    operator = ECLMP

    def coding(self, setting: Setting) -> tuple[float, int, int]:
        beta, q = setting
        return float(beta), int(q), int(q) ** 2


class LmpBlock(PatternBlock):
    """The mean sigmoid of neighbour minus centre, in 256 levels. Set by (beta,)."""

    operator = LMP

    def coding(self, setting: Setting) -> tuple[float, int, int]:
        return float(setting[0]), 256, 256


class UniformLbpBlock(PatternBlock):
    """LBP's u2 histogram, which has no parameter.

    A run of k ones from point p (counted from 0) has bin (k - 1) P + p. The last three bins are
    all zeros, all ones, and the patterns that are not uniform.
    """

    operator = LBP

    def coding(self, setting: Setting) -> tuple[float, int, int]:
        return 1.0, 2, self.ring.points * (self.ring.points - 1) + 3
