"""What the run loop needs of a search."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from tuner.records import Trial
from tuner.space import Params


class Search(Protocol):
    """Proposes batches of points and maximises their scores.

    Its proposals depend only on its seed and on the scores told, so a study resumes by replay.
    """

    @property
    def batches(self) -> int | None:
        """The most batches that it can ask for, if that is known."""

    @property
    def expected_points(self) -> int:
        """Roughly how many fresh draws of each parameter to expect; it guides prefetching."""

    @property
    def stop_reason(self) -> str | None:
        """Why it stopped, as a phrase; None while it goes on."""

    def ask(self) -> list[Params]:
        """The next batch, repeats included; empty once it has stopped."""

    def tell(self, scores: Sequence[float]) -> None:
        """The scores of the last batch, in its order."""


@runtime_checkable
class Adopting(Protocol):
    """A search whose replay can differ, on another processor or with another library release."""

    def adopt(self, trials: Sequence[Trial], evaluations: int) -> bool:
        """Goes on as if it had asked for just these trials, in that many points with repeats.

        False if it could never have asked for one of them.
        """
