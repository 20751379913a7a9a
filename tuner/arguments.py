"""Checks the arguments of public functions, and refuses a bad one by its name."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from numbers import Integral, Real
from os import PathLike
from types import NoneType, UnionType
from typing import ParamSpec, SupportsFloat, TypeVar, Union, get_args, get_origin

from tuner.errors import TunerError
from tuner.progress import Progress

P = ParamSpec("P")
R = TypeVar("R")
MAX_SEED = 2**32 - 1


def whole_number(name: str, value: object, least: int, most: float = math.inf) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most:
        return int(value)
    span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
    raise TunerError(f"{name} must be a whole number {span}, not {value!r}.")


def real_number(
    name: str, value: object, least: float = -math.inf, most: float = math.inf
) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and least <= float(value) <= most:
        return float(value)
    raise TunerError(f"{name} must be a number from {least} to {most}, not {value!r}.")


def checked_seed(seed: object) -> int:
    return whole_number("seed", seed, 0, MAX_SEED)


# What stands for a declared type: NumPy's scalars and arrays for Python's, and 1 for True.
_ACCEPTED: dict[object, tuple[type, str]] = {
    int: (Real, "a number"),
    float: (Real, "a number"),
    bool: (SupportsFloat, "True or False"),
    str: (str, "text"),
    NoneType: (NoneType, "None"),
    PathLike: (PathLike, "a path"),
    Iterable: (Iterable, "a list"),
    Sequence: (Iterable, "a list"),
    Mapping: (Mapping, "a dictionary"),
    Callable: (Callable, "a function"),  # type: ignore[dict-item]
    Progress: (Callable, "a function"),  # type: ignore[dict-item]
}


def _accepted(annotation: object) -> Iterator[tuple[type, str]]:
    """The classes that an annotation allows, each with its name for a message."""
    kind = get_origin(annotation) or annotation
    if kind in (Union, UnionType):
        for member in get_args(annotation):
            yield from _accepted(member)
    elif kind in _ACCEPTED:
        yield _ACCEPTED[kind]
    elif isinstance(kind, type) and kind.__module__.startswith("tuner."):
        yield kind, f"a {kind.__name__}"
    else:  # such as an array of any sort, which the function checks itself
        yield object, "anything"


def type_checked(function: Callable[P, R]) -> Callable[P, R]:
    """Makes a public function refuse an argument that is not of its annotated type.

    Only the outer type is checked, so a list's items are the function's own concern.
    """
    parameters = inspect.signature(function).parameters.values()
    allowed = {p.name: dict(_accepted(p.annotation)) for p in parameters}
    positional = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]

    @wraps(function)
    def checking(*args: P.args, **keywords: P.kwargs) -> R:
        for name, value in (*zip(positional, args, strict=False), *keywords.items()):
            if name in allowed and not isinstance(value, tuple(allowed[name])):
                kinds = " or ".join(dict.fromkeys(allowed[name].values()))
                raise TunerError(f"{name} must be {kinds}, not {type(value).__name__}.")
        return function(*args, **keywords)

    return checking
