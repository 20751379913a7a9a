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


def int_if_whole(value: object) -> object:
    """Makes an int of 50.0 or 1e3, and leaves anything else for `whole_number` to judge."""
    if isinstance(value, Real) and not isinstance(value, Integral) and float(value).is_integer():
        return int(float(value))
    return value


def real_number(
    name: str, value: object, least: float = -math.inf, most: float = math.inf
) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and least <= float(value) <= most:
        return float(value)
    raise TunerError(f"{name} must be a number from {least} to {most}, not {value!r}.")


def checked_seed(seed: object) -> int:
    return whole_number("seed", seed, 0, MAX_SEED)


# For each annotation, the class that a value must be an instance of, and its name in a message.
# These are wide enough for NumPy's scalars and arrays, and for 1 in place of True.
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


def _check_instance(name: str, value: object, accepted: Mapping[type, str]) -> None:
    if not isinstance(value, tuple(accepted)):
        kinds = " or ".join(dict.fromkeys(accepted.values()))
        raise TunerError(f"{name} must be {kinds}, not {type(value).__name__}.")


def check_type(name: str, value: object, annotation: object) -> None:
    """Checks one value as `type_checked` would. It is for the fields of a public class."""
    _check_instance(name, value, dict(_accepted(annotation)))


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
            if name in allowed:
                _check_instance(name, value, allowed[name])
        return function(*args, **keywords)

    return checking
