"""Coordinate search: one parameter at a time, so that each trial changes one block's distances."""

from collections.abc import Generator, Sequence

import numpy as np

from tuner.arguments import checked_seed
from tuner.records import BlockRecord
from tuner.space import Dimension, Params, Space, Value

# Few rounds of single steps keep the result near the middle, and so from fitting noise.
ROUNDS = 3
_SAMPLED_VALUES = 5  # evenly spaced, for a dimension that has more than `_MOST_VALUES`
_MOST_VALUES = 9

# Yields each batch, is sent its scores, and returns the reason for stopping.
Proposals = Generator[list[Params], Sequence[float], str]


def _candidate_values(dimension: Dimension) -> Sequence[Value]:
    """The values to step through. They include the middle one."""
    if dimension.values is not None and len(dimension.values) <= _MOST_VALUES:
        return dimension.values
    return [
        dimension.decode(position / (_SAMPLED_VALUES - 1)) for position in range(_SAMPLED_VALUES)
    ]


class CoordinateSearch:
    """From the middle of the space, tries a step each way in each dimension, in a seeded order."""

    expected_points = 3  # a value and its two neighbours

    def __init__(self, space: Space, seed: int, blocks: Sequence[BlockRecord]) -> None:
        self._space, self._blocks = space, blocks
        self._random = np.random.RandomState(checked_seed(seed))
        self.batches = 1 + ROUNDS * len(space.free)
        self.stop_reason: str | None = None
        self._proposals = self._search()
        self._batch = next(self._proposals)

    def ask(self) -> list[Params]:
        return self._batch

    def tell(self, scores: Sequence[float]) -> None:
        try:
            self._batch = self._proposals.send(scores)
        except StopIteration as stop:
            self._batch, self.stop_reason = [], stop.value

    def _search(self) -> Proposals:
        point = self._space.middle()
        [score] = yield [point]
        return (yield from self._climb(point, score))

    def _climb(self, point: Params, best: float) -> Proposals:
        free = self._space.free
        for number in range(1, ROUNDS + 1):
            start = point
            for index in self._random.permutation(len(free)):
                if steps := self._neighbours(point, free[index]):
                    scores = yield steps
                    if max(scores) > best:
                        point, best = steps[np.argmax(scores)], max(scores)
            if point == start:
                return f"no step helped in round {number}"
        return f"finished {ROUNDS} rounds"

    def _matters(self, point: Params, name: str) -> bool:
        """A parameter does not if only blocks of weight zero use it."""
        users = [block for block in self._blocks if name in block.parameters]
        return not users or any(not block.weight or point[block.weight] for block in users)

    def _neighbours(self, point: Params, dimension: Dimension) -> list[Params]:
        """The points one step away."""
        if not self._matters(point, dimension.name):
            return []
        candidates = _candidate_values(dimension)
        position = candidates.index(point[dimension.name])
        values = (*candidates[:position][-1:], *candidates[position + 1 : position + 2])
        return [point | {dimension.name: value} for value in values]
