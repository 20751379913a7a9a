"""The blend, whose families of blocks `tuner auto` weights.

The blocks of a family share one weight, and zero leaves them out. docs/blocks.md describes them.
"""

from collections.abc import Iterator
from functools import cache

from tuner.descriptors.combining import family_weight
from tuner.descriptors.covariances import CovarianceBlock, covariance_name, measurements_of
from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.gradients import GradientBlock
from tuner.descriptors.histograms import ColourBlock
from tuner.descriptors.mapped import ECLMP_RINGS
from tuner.descriptors.neighbourhoods import COLOR, LUMINANCE, Ring
from tuner.descriptors.patterns import EclmpBlock, UniformLbpBlock
from tuner.descriptors.rooted import Rooted
from tuner.kernels import colours
from tuner.records import BlockRecord
from tuner.space import Beta, Levels, Space

UNTUNED_WEIGHTS = {
    "eclmp": 0.5,
    "lbp": 0.5,
    "colours": 0.25,
    "absolute": 1.0,
    "curves": 1.0,
    "grey_curves": 1.0,
    "directions": 1.0,
    "gradients": 1.0,
}
# These have one value each, so they are searched only if a range is given.
_BETAS = {COLOR: 270.0, LUMINANCE: 2.2}
_Q = Levels("q", (8,))
_CONTRAST = 0.5
# Family; what is measured, at how many scales, and by how much the image is shrunk.
_COVARIANCES = (
    ("absolute", "edges", 3, 1),
    ("curves", "edges", 3, 1),
    ("curves", "curves", 2, 1),
    ("curves", "curves", 2, 2),
    ("grey_curves", "grey_curves", 2, 1),
    ("grey_curves", "grey_curves", 2, 2),
    ("directions", "directions", 2, 1),
    ("directions", "directions", 2, 2),
    ("directions", "grey_directions", 2, 1),
)


def _record(family: str, name: str, kind: str, configuration: str, *own: str) -> BlockRecord:
    return BlockRecord(name, kind, configuration, own, f"weight_{family}")


def _patterns() -> Iterator[tuple[Rooted, Beta]]:
    for plane, beta in _BETAS.items():
        for ring in (Ring(*ring) for ring in ECLMP_RINGS):
            name = f"{plane.name}_{ring.points}"
            own = Beta(f"beta_{name}", beta, beta)
            record = _record("eclmp", name, "Local patterns", f"{plane.name} {ring}", own.name, "q")
            yield Rooted(EclmpBlock(record, plane, ring)), own


def _other_blocks() -> Iterator[Rooted]:
    for radius in (1, 2):
        ring = Ring(8, radius)
        record = _record("lbp", f"lbp_{radius}", "Local patterns", f"uniform LBP {ring}")
        yield Rooted(UniformLbpBlock(record, LUMINANCE, ring))
    for name, space, bins in (("rgb", colours.RGB, 6), ("chromaticity", colours.CHROMATICITY, 16)):
        record = _record("colours", name, "Colour histogram", f"{name}, {bins} bins an axis")
        yield Rooted(ColourBlock(record, space), (bins,))
    for family, measured, scales, shrink in _COVARIANCES:
        relative = family != "absolute"
        name = covariance_name(measured, scales, shrink, relative)
        record = _record(family, name, "Covariance", name)
        block = CovarianceBlock(record, measurements_of(measured, scales), shrink, relative)
        yield Rooted(block, (_CONTRAST,))
    for halvings in range(3):
        name = f"gradients_{1 << halvings}"
        yield Rooted(GradientBlock(_record("gradients", name, "Covariance", name), halvings))


@cache
def blend_descriptor() -> Descriptor:
    patterns, betas = zip(*_patterns(), strict=True)
    weights = (family_weight(family, usual) for family, usual in UNTUNED_WEIGHTS.items())
    space = Space((*weights, *betas, _Q))
    return Descriptor("blend", (*patterns, *_other_blocks()), space, baseline="eclmp")
