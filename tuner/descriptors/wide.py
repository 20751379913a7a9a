"""The wide descriptor: 23 blocks, each with a weight and a setting of its own, for 1-NN.

The blocks are of three kinds: local patterns, colour histograms and region covariances. A weight of
zero leaves a block out.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from tuner.descriptors.covariances import CovarianceBlock, covariance_name, measurements_of
from tuner.descriptors.descriptor import Block, Descriptor
from tuner.descriptors.histograms import TRANSFORM, ColourBlock, Transformed
from tuner.descriptors.mapped import ECLMP_RINGS
from tuner.descriptors.neighbourhoods import COLOR, LUMINANCE, Plane, Ring
from tuner.descriptors.patterns import EclmpBlock, UniformLbpBlock
from tuner.kernels import colours
from tuner.records import BlockRecord
from tuner.space import Beta, Choice, Dimension, Levels, Space

# A search starts from the middle of every range.
WEIGHTS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
CONTRASTS = (0.0, 0.5, 1.0)
Q = Levels("q", (8, 16))
MOST_BINS = 40  # on each of three axes, so that a bin's number fits in 16 bits


def _log_luminance(image: np.ndarray) -> np.ndarray:
    """Differences in this plane hardly change with the strength of the light."""
    red, green, blue = np.moveaxis(image, 2, 0)
    return 100 * np.log(0.299 * red + 0.587 * green + 0.114 * blue + 2)


_SMALL, _LARGE = (Ring(*ring) for ring in ECLMP_RINGS)
# Plane, rings, least and greatest beta.
_PATTERNS = (
    (COLOR, (_SMALL, _LARGE), 27, 2700),
    (LUMINANCE, (_SMALL, _LARGE), 0.22, 22),
    (Plane("log_luminance", derive=_log_luminance), (_SMALL, _LARGE), 0.22, 22),
    (Plane("red_green", ((2, -2, 0),)), (_SMALL,), 0.22, 22),
    (Plane("yellow_blue", ((1, 1, -2),)), (_SMALL,), 0.22, 22),
)
# Name: colour space, bins on each axis.
_HISTOGRAMS = {
    "rgb": (colours.RGB, (6, 10, 16)),
    "chromaticity": (colours.CHROMATICITY, (16, 32, 64)),
    "grey_world": (colours.GREY_WORLD, (8, 16, 24)),
}


# Family, scales, by how much the image is shrunk, whether colours are relative to their means.
_COVARIANCES = (
    ("edges", 2, 1, False),
    ("edges", 3, 1, False),
    ("edges", 2, 2, False),
    ("edges", 3, 1, True),
    ("curves", 2, 1, True),
    ("curves", 2, 2, True),
    ("grey_curves", 2, 1, True),
    ("directions", 2, 1, True),
    ("directions", 2, 2, True),
    ("grey_directions", 2, 1, True),
)


def _record(name: str, information: str, configuration: str, *own: Dimension) -> BlockRecord:
    parameters = tuple(dimension.name for dimension in own)
    return BlockRecord(name, information, configuration, parameters, f"weight_{name}")


def _blocks() -> Iterator[tuple[Block, *tuple[Dimension, ...]]]:
    """Each block, with any parameter besides its weight that it has to itself."""
    own: Dimension
    for plane, rings, low, high in _PATTERNS:
        for ring in rings:
            name = f"{plane.name}_{ring.points}"
            own = Beta(f"beta_{name}", low, high)
            record = _record(name, "Local patterns", f"{plane.name} {ring}", own, Q)
            yield Transformed(EclmpBlock(record, plane, ring)), own
    for radius in (1, 2):
        ring = Ring(8, radius)
        record = _record(f"lbp_{radius}", "Local patterns", f"uniform LBP {ring}")
        yield (Transformed(UniformLbpBlock(record, LUMINANCE, ring)),)
    for name, (space, bins) in _HISTOGRAMS.items():
        own = Levels(f"bins_{name}", bins, most=256 if space == colours.CHROMATICITY else MOST_BINS)
        yield Transformed(ColourBlock(_record(name, "Colour histogram", name, own), space)), own
    for family, scales, shrink, relative in _COVARIANCES:
        name = covariance_name(family, scales, shrink, relative)
        own = Choice(f"contrast_{name}", CONTRASTS)
        measurements = measurements_of(family, scales)
        yield (
            CovarianceBlock(_record(name, "Covariance", name, own), measurements, shrink, relative),
            own,
        )


@cache
def wide_descriptor() -> Descriptor:
    blocks = tuple(block for block, *_ in _blocks())
    weights = (Choice(str(block.record.weight), WEIGHTS) for block in blocks)
    own = (dimension for _, *dimensions in _blocks() for dimension in dimensions)
    return Descriptor("wide", blocks, Space((*weights, *own, Q, TRANSFORM)), baseline="eclmp")
