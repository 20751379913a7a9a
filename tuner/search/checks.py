"""Refuses a search's bad options by name."""

import math
from numbers import Integral, Real

from tuner.errors import TunerError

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
