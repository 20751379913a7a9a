"""The rotation-invariant local binary pattern (LBP) descriptors: riu2 and LBP-HF.

Both are computed from the u2 histogram. That has a bin for each rotation of each uniform pattern,
which is one whose ring of P bits changes value at most twice, and one bin for all the others.
"""

import re
from collections.abc import Sequence

import numpy as np

from tuner.datasets.views import View
from tuner.descriptors.descriptor import Descriptor, Setting
from tuner.descriptors.monochrome import with_monochrome
from tuner.descriptors.neighbourhoods import LUMINANCE, Ring
from tuner.descriptors.patterns import UniformLbpBlock
from tuner.descriptors.vectors import Vectors
from tuner.errors import TunerError
from tuner.records import BlockRecord

MONOCHROME = "-monochrome"
_VALUES_AT_ONCE = 2**18


class InvariantLbpBlock(UniformLbpBlock):
    """Combines the bins of all the rotations of each uniform pattern; `fold` says how."""

    def fold(self, rotations: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """The features, from the two parts of the u2 histograms.

        `rotations` is (rows, P - 1 numbers of ones, P rotations), and `rest` is the last three
        bins.
        """
        raise NotImplementedError

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        [u2] = super().describe(views, [()])
        points, step = self.ring.points, _VALUES_AT_ONCE // u2.width
        parts = []
        for first in range(0, len(u2), step):
            rows = u2.take(slice(first, first + step)).dense()
            parts.append(self.fold(rows[:, :-3].reshape(-1, points - 1, points), rows[:, -3:]))
        return [Vectors.from_dense(np.concatenate(parts))] * len(settings)

    def coding_map(self, image: np.ndarray, setting: Setting) -> np.ndarray:
        """Each pixel's u2 bin, since `fold` applies to histograms and not to single pixels."""
        return UniformLbpBlock(self.record, self.plane, self.ring).coding_map(image, setting)


class Riu2Block(InvariantLbpBlock):
    """P + 2 bins: the uniform patterns by their number of ones, then all the others."""

    def most_values(self, setting: Setting, pixels: int) -> int:
        return self.ring.points + 2

    def fold(self, rotations: np.ndarray, rest: np.ndarray) -> np.ndarray:
        return np.hstack([rest[:, :1], rotations.sum(axis=2), rest[:, 1:]])


class FourierBlock(InvariantLbpBlock):
    """LBP-HF: for each number of ones, the Fourier magnitudes over its rotations; then the rest."""

    def most_values(self, setting: Setting, pixels: int) -> int:
        return (self.ring.points - 1) * (self.ring.points // 2 + 1) + 3

    def fold(self, rotations: np.ndarray, rest: np.ndarray) -> np.ndarray:
        return np.hstack([np.abs(np.fft.rfft(rotations)).reshape(len(rest), -1), rest])


FAMILIES = {"lbp-riu2": Riu2Block, "lbp-hf": FourierBlock}


def _ring(text: str, name: str) -> Ring:
    if not (found := re.fullmatch(r"(\d{1,6})x(\d{1,6}(?:\.\d{1,4})?)", text)):
        raise TunerError(
            f"Cannot read the rings of '{name}'. Write each as POINTSxRADIUS and join them with +, "
            "as in lbp-hf:8x1+24x3."
        )
    return Ring(int(found[1]), float(found[2]))


def lbp_descriptor(name: str) -> Descriptor:
    """From a name such as lbp-riu2, lbp-hf:8x1+24x3 or lbp-hf-monochrome:24x3.

    The ring is (8, 1) unless others are given. The descriptor's own name spells it out.
    """
    kind, colon, listed = name.partition(":")
    family = kind.removesuffix(MONOCHROME)
    rings = [_ring(text, name) for text in (listed if colon else "8x1").split("+")]
    if len(set(rings)) < len(rings):
        raise TunerError(f"'{name}' names a ring twice.")
    texts = [f"{ring.points}x{ring.radius:g}" for ring in rings]
    blocks = tuple(
        FAMILIES[family](BlockRecord(f"lbp_{text}", "Texture", str(ring), ()), LUMINANCE, ring)
        for text, ring in zip(texts, rings, strict=True)
    )
    plain = Descriptor(f"{family}:{'+'.join(texts)}", blocks)
    return plain if kind == family else with_monochrome(plain, plain.name.replace(family, kind))
