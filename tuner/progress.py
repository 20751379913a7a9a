"""How long jobs tell their caller where they are. The library itself never prints."""

from collections.abc import Callable
from typing import Protocol


class Progress(Protocol):
    def __call__(self, stage: str, done: int, total: int | None, note: str = "") -> None:
        """`done` of `total` steps of `stage` are finished; `total` is None when it is unknown."""


def silent(stage: str, done: int, total: int | None, note: str = "") -> None:
    """The default: tell nobody."""


def counter(progress: Progress, stage: str, total: int) -> Callable[[int], None]:
    """A function to call with each number of steps of `stage` that has just been finished."""
    done = 0

    def advance(steps: int) -> None:
        nonlocal done
        done += steps
        progress(stage, done, total)

    return advance


# Those who are told when a kernel is compiled, which can happen in the middle of any stage.
compilation_watchers: list[Progress] = []
