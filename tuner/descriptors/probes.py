"""Recognises a user's descriptor by what it computes for a few fixed synthetic images.

Its source code cannot do that: results also depend on other modules, objects and files, and most
edits to a file change no result.
"""

from collections.abc import Sequence

import numpy as np

from tuner.datasets.views import View
from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.validity import is_valid, valid_points
from tuner.errors import TunerError
from tuner.records import Probe
from tuner.space import Params, Space

_LARGEST_SIDE = 256
_MOST_POINTS, _POINTS_ON_A_RANGE = 16, 4
_PROJECTIONS = 3


def _images(height: int, width: int) -> list[View]:
    """Noise over the whole scale, dark coarse patches, and a bright coloured ramp."""
    noise = np.random.RandomState(0).randint(0, 256, (height, width, 3))
    rows, columns = np.indices((height, width))
    patches = noise[rows // 5, columns // 3] // 4 + noise // 32
    ramp = np.dstack([rows * 120 // height, columns * 90 // width, (rows + columns) % 16 * 4])
    images = noise, patches, 120 + ramp + noise // 16
    return [View.whole(image.astype(np.uint8), "a synthetic image") for image in images]


def probe(descriptor: Descriptor, params: Params, side: tuple[int, int]) -> Probe:
    """A summary of the features: their number, absolute sum, and a few fixed random projections."""
    try:
        values = descriptor.features(_images(*side), params).ravel()
    except TunerError:  # the search will say so, if it happens on real images too
        return Probe(params, side, ())
    directions = np.random.RandomState(0).uniform(-1, 1, (_PROJECTIONS, len(values)))
    sums = len(values), np.abs(values).sum(), *(directions @ values)
    return Probe(params, side, tuple(map(float, sums)))


def probe_space(descriptor: Descriptor, space: Space, shape: Sequence[int]) -> tuple[Probe, ...]:
    """Probes that take each parameter through its values, on images of about this `shape`.

    There are none for a built-in descriptor, or for one that fails on every probe.
    """
    if descriptor.function is None:
        return ()
    height, width = (max(min(int(n), _LARGEST_SIDE), descriptor.min_side) for n in shape[:2])
    lengths = (len(d.values) if d.values else _POINTS_ON_A_RANGE for d in space.free)
    count = min(max(lengths, default=1), _MOST_POINTS)
    diagonal = (space.decode([(step + 0.5) / count] * len(space.free)) for step in range(count))
    others = valid_points(descriptor, space)
    points = [p if is_valid(descriptor, p) else next(others, p) for p in diagonal]
    probes = tuple(probe(descriptor, point, (height, width)) for point in points)
    return probes if any(each.outputs for each in probes) else ()
