"""Which points of its space a descriptor allows. Only a user's own can mark some as invalid."""

import hashlib
from collections.abc import Iterator

import numpy as np

from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.functions import FunctionBlock, Rule
from tuner.space import Params, Space

_SAMPLED_POINTS = 4096


def _rules(descriptor: Descriptor) -> list[Rule]:
    if descriptor.function is None:
        return []
    return [b.rule for b in descriptor.blocks if isinstance(b, FunctionBlock) and b.rule]


def is_valid(descriptor: Descriptor, params: Params) -> bool:
    return all(rule(params) for rule in _rules(descriptor))


def _sample(space: Space) -> Iterator[Params]:
    """The middle of the space, and then fixed points from all over it, the nearest first."""
    yield space.middle()
    units = np.random.RandomState(0).random_sample((_SAMPLED_POINTS, len(space.free)))
    for unit in units[np.argsort(((units - 0.5) ** 2).sum(axis=1), kind="stable")].tolist():
        yield space.rounded(space.decode(unit))


def valid_points(descriptor: Descriptor, space: Space) -> Iterator[Params]:
    """Some valid points, from the middle of the space outwards, each once."""
    seen = set()
    for point in _sample(space):
        if (key := tuple(point.values())) not in seen and is_valid(descriptor, point):
            seen.add(key)
            yield point


def valid_middle(descriptor: Descriptor, space: Space) -> Params:
    """Untuned, mid-range values: the middle of the space, or else a valid point near it."""
    return next(valid_points(descriptor, space), space.middle())


def valid_region(descriptor: Descriptor, space: Space) -> str | None:
    """A digest of which sampled points are valid. None if all are."""
    if not _rules(descriptor):
        return None
    answers = bytes(is_valid(descriptor, point) for point in _sample(space))
    return None if all(answers) else hashlib.sha256(answers).hexdigest()[:16]
