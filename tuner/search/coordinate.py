"""Coordinate search: one parameter at a time, so that each trial changes one block's distances."""

from collections.abc import Generator, Sequence

import numpy as np

from tuner.arguments import checked_seed
from tuner.records import BlockRecord
from tuner.space import Dimension, Params, Space, Value

# Few rounds of single steps keep the result near the middle, and so from fitting noise.
ROUNDS = 3
_RUNGS = 5  # of a dimension that has more values than `_MOST_RUNGS`
_MOST_RUNGS = 9


def _ladder(dimension: Dimension) -> Sequence[Value]:
    """The values to step through. They include the middle one."""
    if dimension.values is not None and len(dimension.values) <= _MOST_RUNGS:
        return dimension.values
    return [dimension.decode(rung / (_RUNGS - 1)) for rung in range(_RUNGS)]


class CoordinateSearch:
    """From the middle of the space, tries a step each way in each dimension, in a seeded order."""

    expected_points = 3  # a value and its two neighbours

    def __init__(self, space: Space, seed: int, blocks: Sequence[BlockRecord]) -> None:
        self._space, self._blocks = space, blocks
        self._stream = np.random.RandomState(checked_seed(seed))
        self.batches = 1 + ROUNDS * len(space.free)
        self.stop_reason: str | None = None
        self._walk = self._climb()
        self._batch = next(self._walk)

    def ask(self) -> list[Params]:
        return self._batch

    def tell(self, scores: Sequence[float]) -> None:
        try:
            self._batch = self._walk.send(scores)
        except StopIteration as stop:
            self._batch, self.stop_reason = [], stop.value

    def _climb(self) -> Generator[list[Params], Sequence[float], str]:
        point, free = self._space.middle(), self._space.free
        [best] = yield [point]
        for number in range(1, ROUNDS + 1):
            start = point
            for index in self._stream.permutation(len(free)):
                if steps := self._steps(point, free[index]):
                    scores = yield steps
                    if max(scores) > best:
                        point, best = steps[np.argmax(scores)], max(scores)
            if point == start:
                return f"no step helped in round {number}"
        return f"finished {ROUNDS} rounds"

    def _steps(self, point: Params, dimension: Dimension) -> list[Params]:
        users = [block for block in self._blocks if dimension.name in block.parameters]
        if users and all(block.weight and not point[block.weight] for block in users):
            return []
        ladder = _ladder(dimension)
        rung = ladder.index(point[dimension.name])
        values = (*ladder[:rung][-1:], *ladder[rung + 1 : rung + 2])
        return [point | {dimension.name: value} for value in values]
