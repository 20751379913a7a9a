"""Gives a result its display in a terminal or a notebook, and its pandas table."""

from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame


def notebook() -> ModuleType:
    """The one import that points up, as pyproject.toml declares. It waits until it is needed."""
    from tuner.report import notebook

    return notebook


class Displayed:
    """The base of every result. `tuner.report.notebook` has each kind's tables and rows.

    It comes first among a class's bases. A dataclass also needs `repr=False`.
    """

    __slots__ = ()

    def to_frame(self) -> "DataFrame":
        """The result as a pandas DataFrame, with its numbers unrounded.

        Raises:
            TunerError: pandas is not installed.
        """
        return notebook().frame(self)

    def __repr__(self) -> str:
        return notebook().text(self)

    def _repr_html_(self) -> str:
        return notebook().html(self)
