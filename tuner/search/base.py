"""The ask-and-tell interface of a search, and a base for those with a set number of trials."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from tuner.arguments import whole_number
from tuner.records import Trial
from tuner.space import Params, Space

ONE_POINT = "every parameter is fixed"


class Search(Protocol):
    """Proposes batches of points, which are sets of parameters, and maximises their scores.

    Its proposals depend only on its seed and on the scores that it was told. So a study resumes by
    replay: a new search is told the stored scores again.
    """

    @property
    def batches(self) -> int | None:
        """The most batches that it can ask for, if that is known."""

    @property
    def expected_points(self) -> int:
        """About how many values of each parameter it will draw, to decide what to precompute."""

    @property
    def stop_reason(self) -> str | None:
        """Why it stopped, as a phrase; None while it is running."""

    def ask(self) -> list[Params]:
        """The next batch, repeats included; empty once it has stopped."""

    def tell(self, scores: Sequence[float]) -> None:
        """The scores of the last batch, in its order."""


@runtime_checkable
class Adopting(Protocol):
    """A search whose replay can differ, on another processor or with another library release."""

    def adopt(self, trials: Sequence[Trial], evaluations: int) -> bool:
        """Resumes as if it had proposed these trials, in `evaluations` points counting repeats.

        Returns False if one of them lies outside the space.
        """


class CountedSearch(ABC):
    """Asks for `trials` points in batches of one size, of which only the last is cut short.

    So a larger `trials` extends the sequence of a smaller one.
    """

    batch_size = 50
    stop_message = "reached the limit of {} trials"

    def __init__(self, space: Space, trials: int) -> None:
        trials = whole_number("trials", trials, 1)
        self.expected_points = trials if space.free else 1
        self.batches = math.ceil(self.expected_points / self.batch_size)
        self._space = space
        self._remaining = self.expected_points

    @property
    def stop_reason(self) -> str | None:
        if self._remaining:
            return None
        return self.stop_message.format(self.expected_points) if self._space.free else ONE_POINT

    def ask(self) -> list[Params]:
        return [self._propose() for _ in range(min(self.batch_size, self._remaining))]

    def tell(self, scores: Sequence[float]) -> None:
        self._remaining -= len(scores)

    @abstractmethod
    def _propose(self) -> Params:
        """The next point."""
