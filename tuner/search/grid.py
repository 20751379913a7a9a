"""Grid search: every point of a space, with the last dimension changing fastest."""

import itertools
import math

from tuner.errors import TunerError
from tuner.search.base import CountedSearch
from tuner.space import Params, Space

MAX_POINTS = 1_000_000


class GridSearch(CountedSearch):
    stop_message = "tried all {} points of the grid"

    def __init__(self, space: Space) -> None:
        axes = []
        for dimension in space.dimensions:
            if dimension.values is None:
                raise TunerError(
                    f"A grid search cannot list the values of {dimension.name}, which is "
                    "continuous. Fix it, or use another search."
                )
            axes.append(dimension.values)
        size = math.prod(map(len, axes))
        if size > MAX_POINTS:
            raise TunerError(
                f"The grid has {size:,} points and the limit is {MAX_POINTS:,}. "
                "Fix some parameters, narrow their ranges, or use another search."
            )
        super().__init__(space, size)
        self._points = itertools.product(*axes)

    def _propose(self) -> Params:
        return dict(zip(self._space.names, next(self._points), strict=True))
