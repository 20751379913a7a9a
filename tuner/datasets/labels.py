"""Labels as text, however a program or a spreadsheet spells them."""

import os
import re
from collections.abc import Iterable

import numpy as np

from tuner.errors import DataError, some

# What pandas, R, Excel and databases write for a missing value. "None" is a likely class.
_MISSING = {"nan", "NaN", "<NA>", "NaT", "NA", "N/A", "n/a", "#N/A", "NULL", "null"}
_WHOLE_NUMBER = re.compile(r"(-?\d+)(?:[.,]00?)?")  # not 1.000, which may be a thousand


def value_text(value: object) -> str:
    """Empty for a missing value: None, NaN, NaT, pd.NA or a masked one."""
    if value is None or value is np.ma.masked:
        return ""
    try:
        if np.ndim(differs := value != value) == 0 and differs:  # as only NaN and NaT do
            return ""
    except TypeError:  # pd.NA is neither equal nor unequal to anything
        return ""
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def refuse_missing(kind: str, values: Iterable[tuple[str, str]]) -> None:
    """Of (place, value), refuses those that are a program's word for a missing value."""
    if missing := [f"'{value}' ({place})" for place, value in values if value in _MISSING]:
        raise DataError(
            f"These {kind}s stand for a missing value: {some(missing)}. Fill in or remove those "
            f"rows; if that really is a {kind}, give it another name."
        )


def one_spelling(names: Iterable[str]) -> list[str]:
    """The names, with 1.0 written as 1 where both occur.

    A number that is always spelt one way keeps that spelling, since a study knows its data by it.
    """
    listed = list(names)
    shortest: dict[str, str] = {}
    spelling = {}
    for name in sorted(set(listed), key=lambda name: (len(name), name)):
        if match := _WHOLE_NUMBER.fullmatch(name):
            spelling[name] = shortest.setdefault(match[1], name)
    return [spelling.get(name, name) for name in listed]
