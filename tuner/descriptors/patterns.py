"""Blocks that are histograms of local pattern codes: ECLMP's, CILMP's and LBP's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np

from tuner.datasets.views import View, joined_views
from tuner.descriptors.coarsening import coarsened, finest_settings
from tuner.descriptors.descriptor import Setting
from tuner.descriptors.neighbourhoods import Plane, Ring
from tuner.descriptors.vectors import Vectors
from tuner.kernels.compiling import read_only
from tuner.kernels.counting import PAIR, output_arrays
from tuner.kernels.exact import ECLMP, LBP, LMP
from tuner.kernels.histograms import pattern_histograms
from tuner.records import BlockRecord

_FLOAT32, _FLOAT64 = np.empty(0, np.float32), np.empty(0, np.float64)


class _KernelPlan:
    """The arguments of `pattern_histograms` for some codings, each a (beta, Q, number of bins).

    The kernel takes them by descending beta. `keys` gives each coding's place in that order.
    """

    def __init__(self, codings: tuple[tuple[float, int, int], ...]) -> None:
        betas, levels, self.widths = zip(*codings, strict=True)
        negated, beta_of = np.unique(np.negative(betas), return_inverse=True)
        order = np.argsort(beta_of, kind="stable")
        self.keys = np.argsort(order).tolist()
        layout, starts, last = [], dict[int, int](), dict[int, int]()
        count_bins = total_bins = 0
        for key, index in enumerate(order):
            q, bins = levels[index], math.ceil(self.widths[index] / PAIR) * PAIR
            if q not in starts:
                starts[q], count_bins = count_bins, count_bins + bins
            layout.append((bins, starts[q], total_bins, last.get(q, -1)))
            last[q], total_bins = key, total_bins + bins
        self.arguments = (
            -negated,
            beta_of[order],
            np.array(levels)[order],
            np.array(layout, np.intp),
        )
        self.most_entries = lru_cache(lambda area: sum(min(area, width) for width in self.widths))


_cached_plan = lru_cache(_KernelPlan)


@dataclass(frozen=True)
class PatternBlock:
    """One histogram of unit sum, over the pixels whose whole ring lies inside the region."""

    record: BlockRecord
    plane: Plane
    ring: Ring
    operator: ClassVar[int]

    def coding(self, setting: Setting) -> tuple[float, int, int]:
        """Beta, Q, and the number of bins."""
        raise NotImplementedError

    @cached_property
    def min_side(self) -> int:
        return 2 * self.ring.border + 1

    def most_values(self, setting: Setting, pixels: int) -> int:
        return min(pixels, self.coding(setting)[2])

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        """Each neighbourhood is sampled once for all the settings, and each beta used once."""
        plan = _cached_plan(tuple(map(self.coding, settings)))
        keys, margin = len(settings), self.min_side - 1
        sizes = (size for view in views for size in view.regions.tolist())
        areas = [(height - margin) * (width - margin) for _, _, height, width in sizes]
        short = max(areas) < 2**16
        bins, shorts, reals = output_arrays(sum(map(plan.most_entries, areas)), short)
        arguments = *self._pattern, *plan.arguments, max(areas), bins, shorts, reals
        ends, done = np.zeros(len(areas) * keys + 1, np.intp), 0
        sources = map(self._derived, views) if self.plane.derive else views
        for image, regions, _ in joined_views(sources) if len(views) > 1 else sources:
            dtype_like = _FLOAT32 if image.itemsize == 1 else _FLOAT64
            source = read_only(np.ascontiguousarray(image))
            pattern_histograms(source, dtype_like, regions, *arguments, ends[done:])
            done += len(regions) * keys
        totals, values = np.array(areas), shorts if short else reals
        return [
            Vectors(width, ends[key:-1:keys], ends[key + 1 :: keys], totals, bins, values)
            for key, width in zip(plan.keys, plan.widths, strict=True)
        ]

    @cached_property
    def _pattern(self) -> tuple[np.ndarray, float, int, np.ndarray, int]:
        mix, ring = np.array(self.plane.mix, float), self.ring
        return mix, float(self.plane.divisor), self.operator, ring.offsets, ring.border

    def _derived(self, view: View) -> View:
        assert self.plane.derive is not None
        return view._replace(image=self.plane.derive(view.image)[..., None])

    def coding_map(self, image: np.ndarray, setting: Setting) -> np.ndarray:
        """Each interior pixel's bin, found by describing one smallest region round each pixel."""
        side = self.min_side
        tops, lefts = np.indices([length - side + 1 for length in image.shape[:2]], np.intp)
        regions = np.stack(np.broadcast_arrays(tops, lefts, side, side), axis=-1).reshape(-1, 4)
        [vectors] = self.describe([View(image, regions, "the image")], [setting])
        return vectors.bins[: tops.size].reshape(tops.shape)


class EclmpBlock(PatternBlock):
    """The joint histogram of the ECLMP paper's eqs. 4 and 6. Its setting is (beta, Q).

    A pixel's bin is code_c * Q + code_r, from its codes round the ring and along the radii.
    """

    operator = ECLMP

    def coding(self, setting: Setting) -> tuple[float, int, int]:
        beta, q = setting
        return float(beta), int(q), int(q) ** 2

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        if len(settings) == 1:
            return super().describe(views, settings)
        wanted = [(float(beta), int(q)) for beta, q in settings]
        sources = finest_settings(wanted)
        distinct = list(dict.fromkeys(sources))
        counted = dict(zip(distinct, super().describe(views, distinct), strict=True))
        return [
            coarsened(counted[source], source[1], q)
            for source, (_, q) in zip(sources, wanted, strict=True)
        ]


class LmpBlock(PatternBlock):
    """The mean sigmoid of neighbour minus centre, in 256 levels. Its setting is (beta,)."""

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
