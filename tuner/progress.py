"""How long jobs tell their caller where they are. The library itself never prints."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, stage: str, done: int, total: int | None, note: str = "") -> None:
        """`done` of `total` steps of `stage` are finished; `total` is None when it is unknown."""


def silent(stage: str, done: int, total: int | None, note: str = "") -> None:
    """The default: tell nobody."""
