"""Search spaces: the parameters to tune, each with the values that it may take.

Each parameter is a dimension. A search proposes one coordinate in [0, 1] for each, and `decode`
turns that into the parameter's value.
"""

import math
from collections.abc import Iterable, Mapping, Sequence, Sized
from functools import cached_property
from numbers import Real
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from tuner.arguments import check_type
from tuner.errors import TunerError, unknown

Value = int | float | str
Params = dict[str, Value]

# The grid of betas: twelve values a decade, about evenly spaced in the logarithm.
BETA_STEPS = (1, 1.2, 1.5, 1.8, 2.2, 2.7, 3.3, 3.9, 4.7, 5.6, 6.8, 8.2)
MIN_Q, MAX_Q = 2, 256
MAX_INTEGER = 1_000_000


def _number(name: str, value: object) -> float:
    """A finite number, from a number or from its text."""
    try:
        number = float(value) if isinstance(value, (float, int, str, Real)) else math.nan
    except (ValueError, OverflowError):
        number = math.nan
    if isinstance(value, bool) or not math.isfinite(number):
        raise TunerError(f"{name} must be a finite number, not {value!r}.")
    return number


def _pick(values: Sequence[Value], unit: float) -> Value:
    return values[min(int(unit * len(values)), len(values) - 1)]


class Choice(Struct, frozen=True, tag=True):
    """A parameter that takes one of the listed values, for `tuner.tunable`.

    Args:
        name: The parameter's name, which is also that of the function's argument.
        values: Numbers or text, as a list, range or array. List numbers in order, since a search
            takes neighbouring values to be alike.
        log: Whether plots should show the numbers on a logarithmic axis.

    Raises:
        TunerError: An argument has the wrong type, there is no value, or one is neither a number
            nor text.

    Example:
        >>> tuner.Choice("bins", [8, 16, 32]).values
        (8, 16, 32)
    """

    name: str
    values: tuple[Value, ...]
    log: bool = False

    def __post_init__(self) -> None:
        check_type("name", self.name, str)
        check_type("log", self.log, bool)
        check_type("values", self.values, Iterable)
        if isinstance(self.values, str):
            raise TunerError(f"The values of {self.name} must be a list, not one text.")
        # Users give lists, ranges and arrays; the store needs a tuple of plain values.
        values = tuple(v.item() if hasattr(v, "item") else v for v in self.values)
        if not values:
            raise TunerError(f"The range of {self.name} is empty.")
        if any(type(value) not in (int, float, str) or value != value for value in values):
            raise TunerError(f"The values of {self.name} must be numbers or text, not {values}.")
        if math.inf in values or -math.inf in values:
            raise TunerError(f"The values of {self.name} must be finite. List 'inf' as text.")
        force_setattr(self, "values", values)

    @property
    def numeric(self) -> bool:
        return not any(isinstance(value, str) for value in self.values)

    def decode(self, unit: float) -> Value:
        return _pick(self.values, unit)

    def check(self, value: object) -> Value:
        """`value` as a plain Python value, if this parameter can take it."""
        if not self.numeric:
            for known in self.values:
                if str(known) == str(value):
                    return known
            raise unknown(self.name, str(value), map(str, self.values))
        number = _number(self.name, value)
        if number < 0 <= min(map(float, self.values)):
            raise TunerError(f"{self.name} cannot be negative, but is {value}.")
        if not all(isinstance(known, int) for known in self.values):
            return number
        if not number.is_integer():
            raise TunerError(f"{self.name} must be a whole number, not {value}.")
        return int(number)

    def between(self, low: float, high: float) -> Self:
        return replace(self, values=tuple(v for v in self.values if low <= float(v) <= high))


class Levels(Choice, frozen=True):
    """A number of quantisation levels (Q) or of bins: a whole number from 2 to `most`."""

    log: bool = True
    most: int = MAX_Q

    def check(self, value: object) -> int:
        number = _number(self.name, value)
        if not (number.is_integer() and MIN_Q <= number <= self.most):
            raise TunerError(
                f"{self.name} must be a whole number from {MIN_Q} to {self.most}, not {value}."
            )
        return int(number)

    def between(self, low: float, high: float) -> Self:
        powers = (2**n for n in range(1, self.most.bit_length()))
        return replace(self, values=tuple(q for q in powers if low <= q <= high))


class Interval(Struct, frozen=True, tag=True):
    """A parameter that takes any real number in a range, for `tuner.tunable`.

    Args:
        name: The parameter's name, which is also that of the function's argument.
        low: The least value.
        high: The greatest value.
        log: Searches uniformly in the logarithm of the value. `low` must then be above zero.

    Raises:
        TunerError: An argument has the wrong type, an end is not finite, or `low` is above `high`.

    Example:
        >>> tuner.Interval("gamma", 0.3, 3, log=True)
        Interval(name='gamma', low=0.3, high=3.0, log=True)
    """

    name: str
    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        check_type("name", self.name, str)
        check_type("log", self.log, bool)
        if self.check(self.low) > self.check(self.high):
            raise TunerError(f"The range of {self.name} is empty: {self.low} to {self.high}.")
        for end in ("low", "high"):
            force_setattr(self, end, self.check(getattr(self, end)))

    @property
    def values(self) -> Sequence[Value] | None:
        """The values that it can take, or None if there are infinitely many."""
        return (float(self.low),) if self.low == self.high else None

    def decode(self, unit: float) -> Value:
        if self.log:
            value = math.exp((1 - unit) * math.log(self.low) + unit * math.log(self.high))
        else:
            value = self.low + unit * (self.high - self.low)
        return float(min(max(value, self.low), self.high))

    def check(self, value: object) -> float:
        number = _number(self.name, value)
        if self.log and number <= 0:
            raise TunerError(f"{self.name} must be greater than zero, not {value}.")
        return number

    def between(self, low: float, high: float) -> Self:
        return replace(self, low=low, high=high)

    def rounded(self, value: float) -> float:
        """To three digits of the range's width, so that a paper can print the value evaluated."""
        scale = min(self.high - self.low, value if self.log else math.inf)
        digits = 2 - math.floor(math.log10(scale))
        return min(max(round(value, digits), self.low), self.high)


class Beta(Interval, frozen=True, dict=True):
    """A sigmoid's width, on a grid of twelve values a decade unless `grid` is off."""

    log: bool = True
    grid: bool = True

    @cached_property
    def values(self) -> Sequence[Value] | None:
        if self.low == self.high or not self.grid:
            return super().values
        decades = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        # Parsed from text, so that the printed value is the evaluated one.
        betas = (float(f"{step}e{decade}") for decade in decades for step in BETA_STEPS)
        return tuple(beta for beta in betas if self.low <= beta <= self.high)

    def decode(self, unit: float) -> Value:
        if self.values is None:
            return super().decode(unit)
        return _pick(self.values, unit)


class Integer(Interval, frozen=True):
    """A parameter that takes any whole number in a range, for `tuner.tunable`.

    Args:
        name: The parameter's name, which is also that of the function's argument.
        low: The least value.
        high: The greatest value, which is included.
        log: Searches uniformly in the logarithm of the value. `low` must then be above zero.

    Raises:
        TunerError: An argument has the wrong type, an end is not a whole number from -1,000,000 to
            1,000,000, or `low` is above `high`.

    Example:
        >>> list(tuner.Integer("radius", 1, 4).values)
        [1, 2, 3, 4]
    """

    low: int
    high: int

    @property
    def values(self) -> Sequence[Value]:
        return range(self.low, self.high + 1)

    @property
    def unrounded(self) -> Interval:
        """The real numbers that round to its values."""
        return Interval(self.name, self.low - 0.5, self.high + 0.5, self.log)

    def decode(self, unit: float) -> Value:
        if not self.log:
            return _pick(self.values, unit)
        return min(max(round(float(self.unrounded.decode(unit))), self.low), self.high)

    def check(self, value: object) -> int:
        number = super().check(value)
        if not number.is_integer() or abs(number) > MAX_INTEGER:
            raise TunerError(
                f"{self.name} must be a whole number from {-MAX_INTEGER:,} to {MAX_INTEGER:,}, "
                f"not {value}."
            )
        return int(number)


Dimension = Choice | Levels | Interval | Beta | Integer


def is_fixed(dimension: Dimension) -> bool:
    return dimension.values is not None and len(dimension.values) == 1


def coordinate(dimension: Dimension, value: Value) -> float:
    """The inverse of `decode`; for a listed value, the middle of its share of [0, 1]."""
    if isinstance(dimension, Integer) and dimension.log:
        return coordinate(dimension.unrounded, value)
    if dimension.values is not None:
        return (dimension.values.index(value) + 0.5) / len(dimension.values)
    assert isinstance(dimension, Interval)
    ends = (dimension.low, float(value), dimension.high)
    low, held, high = map(math.log, ends) if dimension.log else ends
    return (held - low) / (high - low)


def nearest(dimension: Dimension, value: Value | None) -> Value:
    """The dimension's value that is most like this one; its middle one if none is like it."""
    values = dimension.values
    if value is not None and values is not None and value in values:
        return values[values.index(value)]
    numeric = not isinstance(dimension, Choice) or dimension.numeric
    if value is None or isinstance(value, str) or not numeric:
        return dimension.decode(0.5)
    if isinstance(dimension, Interval):
        value = min(max(value, dimension.low), dimension.high)
    if isinstance(dimension, Integer):
        return round(value)
    if values is None:
        return float(value)
    scale = math.log if dimension.log and min(value, *map(float, values)) > 0 else float
    return min(values, key=lambda own: abs(scale(float(own)) - scale(value)))


class Space(Struct, frozen=True, dict=True):
    """Named dimensions. One with a single value is fixed, and takes no part in a search."""

    dimensions: tuple[Dimension, ...]

    def __post_init__(self) -> None:
        for dimension in self.dimensions:
            if dimension.values == ():
                raise TunerError(f"The range of {dimension.name} is empty: it has no grid value.")
            if self.names.count(dimension.name) > 1:
                raise TunerError(f"The space names {dimension.name} twice.")

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dimension.name for dimension in self.dimensions)

    @cached_property
    def free(self) -> tuple[Dimension, ...]:
        return tuple(dimension for dimension in self.dimensions if not is_fixed(dimension))

    def __getitem__(self, name: str) -> Dimension:
        if name not in self.names:
            raise unknown("parameter", name, self.names)
        return self.dimensions[self.names.index(name)]

    def decode(self, point: Iterable[float]) -> Params:
        """Every parameter's value, from one coordinate in [0, 1] per free dimension."""
        units = iter(point)
        return {d.name: d.decode(0 if is_fixed(d) else float(next(units))) for d in self.dimensions}

    def rounded(self, params: Params) -> Params:
        """With the values of the continuous ranges cut to a few digits. Betas have their grid."""
        ranges = (d for d in self.free if type(d) is Interval)
        return params | {d.name: d.rounded(float(params[d.name])) for d in ranges}

    def nearest(self, params: Params) -> Params:
        """The point of this space that is most like one from another."""
        return self.rounded({d.name: nearest(d, params.get(d.name)) for d in self.dimensions})

    def middle(self) -> Params:
        """Untuned, mid-range values."""
        return self.decode([0.5] * len(self.free))

    def check(self, params: Mapping[str, object]) -> Params:
        """A whole set of parameters in this space's order. Values may lie outside the ranges."""
        checked = {name: self[name].check(value) for name, value in params.items()}
        missing = [d.name for d in self.free if d.name not in checked]
        if missing:
            raise TunerError(f"No value was given for {', '.join(missing)}.")
        return self.middle() | checked

    def adjusted(
        self,
        *,
        fixed: Mapping[str, Any] | None = None,
        ranges: Mapping[str, Sequence[Any]] | None = None,
        continuous: bool = False,
    ) -> "Space":
        """This space with some parameters fixed, others given new ranges, or no beta grid."""
        changed: dict[str, Dimension] = {d.name: d for d in self.dimensions}
        for name, bounds in (ranges or {}).items():
            dimension = self[name]
            pair = isinstance(bounds, Sized) and not isinstance(bounds, str) and len(bounds) == 2
            if not pair or (isinstance(dimension, Choice) and not dimension.numeric):
                raise TunerError(f"A range for {name} needs a numeric parameter and two ends.")
            if name in (fixed or {}):
                raise TunerError(f"{name} is both fixed and given a range.")
            changed[name] = dimension.between(*(float(dimension.check(end)) for end in bounds))
        for name, given in (fixed or {}).items():
            dimension = self[name]
            if isinstance(dimension, Choice):
                changed[name] = replace(dimension, values=(dimension.check(given),))
            else:
                changed[name] = dimension.between(dimension.check(given), dimension.check(given))
        return Space(
            tuple(
                replace(d, grid=False) if continuous and isinstance(d, Beta) else d
                for d in changed.values()
            )
        )


def with_q(values: Mapping[str, Any] | None, q: int | None) -> dict[str, Any]:
    """`values` with the parameter "q" added, if the shorthand option `q` was given."""
    if q is not None and "q" in (values or {}):
        raise TunerError("q is given twice: with --q, and by name.")
    return {**(values or {}), **({} if q is None else {"q": q})}
