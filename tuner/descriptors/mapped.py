"""The local mapped patterns of the ECLMP paper: ECLMP itself, and CILMP.

Both pass the differences between nearby pixels through a sigmoid of width beta, round the mean to
one of Q levels, and count those codes in a histogram. There is one block for each ring on colour
and each on luminance.
"""

import operator
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tuner.datasets.images import given_image
from tuner.datasets.views import View
from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.neighbourhoods import COLOR, LUMINANCE, Plane, Ring
from tuner.descriptors.patterns import EclmpBlock, LmpBlock, PatternBlock
from tuner.errors import TunerError
from tuner.records import BlockRecord
from tuner.space import Beta, Dimension, Levels, Params, Space

ECLMP_RINGS = ((8, 2, 1), (16, 3, 2))
Q = Levels("q", (8, 16, 32, 64, 128, 256))
PAPER_Q = 16
_INFORMATION = {COLOR: "Colour-texture", LUMINANCE: "Texture"}
_BETA_RANGES = {COLOR: (0.1, 1e5), LUMINANCE: (1e-4, 1e3)}

# The betas that the paper tuned on each dataset: its Tables 1, 3 and 5.
_ECLMP_BETAS = {
    "rawfoot": (0.3401, 0.9204, 0.0131, 0.1176),
    "kth-tips2b": (66.7373, 32.5745, 5.1321, 2.6885),
    "usptex": (18.3727, 10.0444, 1.4005, 0.0004),
}
_CILMP_BETAS = {
    "rawfoot": (0.1712, 0.1386, 0.0844, 0.1320, 0.9797),
    "kth-tips2b": (0.9502, 0.7537, 0.8693, 0.1835, 0.2217),
    "usptex": (0.7266, 0.7121, 0.0210, 0.1971, 0.3711),
}


def beta_params(space: Space, betas: Iterable[object]) -> Params:
    """Names the betas, which come in the order of the blocks."""
    dimensions = [dimension for dimension in space.dimensions if isinstance(dimension, Beta)]
    given = list(betas) if isinstance(betas, Iterable) and not isinstance(betas, str) else [betas]
    if len(given) != len(dimensions):
        names = ", ".join(dimension.name for dimension in dimensions)
        raise TunerError(f"Expected {len(dimensions)} betas ({names}) but got {len(given)}.")
    return {d.name: d.check(beta) for d, beta in zip(dimensions, given, strict=True)}


def _build_descriptor(
    name: str,
    kind: type[PatternBlock],
    layout: Sequence[tuple[Plane, Ring]],
    published: Mapping[str, Sequence[float]],
) -> Descriptor:
    shared = (Q,) if kind is EclmpBlock else ()
    blocks: list[PatternBlock] = []
    betas: list[Dimension] = []
    for plane, ring in layout:
        title = f"{plane.name}_{ring.points}"
        if any(block.record.name == title for block in blocks):
            title += f"_{len(blocks)}"
        betas.append(Beta(f"beta_{title}", *_BETA_RANGES[plane]))
        parameters = tuple(dimension.name for dimension in (betas[-1], *shared))
        record = BlockRecord(title, _INFORMATION[plane], str(ring), parameters)
        blocks.append(kind(record, plane, ring))
    space = Space((*betas, *shared))
    levels = {dimension.name: PAPER_Q for dimension in shared}
    params = {dataset: beta_params(space, row) | levels for dataset, row in published.items()}
    return Descriptor(name, tuple(blocks), space, params)


@lru_cache
def eclmp_descriptor(rings: tuple[tuple[int, float, float], ...] = ECLMP_RINGS) -> Descriptor:
    layout = [(plane, Ring(*ring)) for plane in (COLOR, LUMINANCE) for ring in rings]
    return _build_descriptor(
        "eclmp", EclmpBlock, layout, _ECLMP_BETAS if rings == ECLMP_RINGS else {}
    )


def cilmp_descriptor() -> Descriptor:
    colour = [(COLOR, Ring(8, 2)), (COLOR, Ring(16, 3))]
    luminance = [(LUMINANCE, Ring(*ring)) for ring in ((8, 1), (16, 3), (24, 5))]
    return _build_descriptor("cilmp", LmpBlock, colour + luminance, _CILMP_BETAS)


def _checked_rings(rings: Iterable[Sequence[Any]]) -> tuple[tuple[int, float, float], ...]:
    with suppress(TypeError, ValueError):
        if triples := tuple(
            (operator.index(p), float(out), float(inner)) for p, out, inner in rings
        ):
            return triples
    raise TunerError(f"rings must be one or more of (P, r_out, r_in), not {rings}.")


def eclmp(
    image: ArrayLike,
    betas: Iterable[float],
    q: int = PAPER_Q,
    *,
    rings: Iterable[Sequence[float]] = ECLMP_RINGS,
) -> np.ndarray:
    """The ECLMP features of one image, computed on the calling thread.

    Args:
        image: A grey, RGB or RGBA array, or a Pillow image. uint16 is divided by 257; any other
            type must be on the 0..255 scale.
        betas: The width of the sigmoid for each ring on colour, and then for each on luminance:
            four numbers above zero, with the default rings.
        q: The number of quantisation levels, from 2 to 256.
        rings: (P, r_out, r_in) for each pair of circles: how many points each has, and their radii.

    Returns:
        A float64 vector: one flattened Q x Q histogram of unit sum for each beta, in their order.

    Raises:
        TunerError: An argument has the wrong type or is out of range, or the image is too small for
            the rings.

    Example:
        >>> image = np.random.default_rng(0).integers(0, 256, (64, 64, 3))
        >>> tuner.eclmp(image, (18.4, 10.0, 1.4, 0.0004), q=16).shape
        (1024,)
    """
    descriptor = (
        eclmp_descriptor() if rings is ECLMP_RINGS else eclmp_descriptor(_checked_rings(rings))
    )
    params = beta_params(descriptor.space, betas) | {"q": Q.check(q)}
    return descriptor.features([View.whole(given_image(image))], params)[0]
