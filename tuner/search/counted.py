"""What searches with a set number of points have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from tuner.search.checks import whole_number
from tuner.space import Params, Space

ONE_POINT = "every parameter is fixed"


class CountedSearch(ABC):
    """Asks for `trials` points in batches of one size, of which only the last is cut short.

    So a larger `trials` extends the sequence of a smaller one.
    """

    batch_size = 50
    ending = "reached the limit of {} trials"

    def __init__(self, space: Space, trials: int) -> None:
        trials = whole_number("trials", trials, 1)
        self.expected_points = trials if space.free else 1
        self.batches = -(-self.expected_points // self.batch_size)
        self._space = space
        self._left = self.expected_points

    @property
    def stop_reason(self) -> str | None:
        if self._left:
            return None
        return self.ending.format(self.expected_points) if self._space.free else ONE_POINT

    def ask(self) -> list[Params]:
        return [self._propose() for _ in range(min(self.batch_size, self._left))]

    def tell(self, scores: Sequence[float]) -> None:
        self._left -= len(scores)

    @abstractmethod
    def _propose(self) -> Params:
        """The next point."""
