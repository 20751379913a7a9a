"""Blocks and descriptors made from a Python function of an image."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tuner.arguments import type_checked
from tuner.datasets.views import View
from tuner.descriptors.descriptor import Descriptor, Setting
from tuner.descriptors.vectors import Vectors
from tuner.errors import TunerError
from tuner.records import BlockRecord
from tuner.space import Choice, Dimension, Interval, Params, Space, Value

Function = Callable[..., ArrayLike]
_LARGEST = 1e30  # leaves room to add values up in float32


@dataclass(frozen=True)
class Rule:
    """A user's test of whether a point is valid. It is given the parameters that it names."""

    test: Callable[..., object]
    names: tuple[str, ...]

    @classmethod
    def of(cls, test: Callable[..., object], space: Space) -> "Rule":
        try:
            own = inspect.signature(test).parameters.values()
        except ValueError:  # a built-in function may have no signature
            return cls(test, space.names)
        if any(p.kind is p.VAR_KEYWORD for p in own):
            return cls(test, space.names)
        named = (p.name for p in own if p.name in space.names or p.default is p.empty)
        return cls(test, tuple(space[name].name for name in named))

    def __call__(self, params: Params) -> bool:
        given = {name: params[name] for name in self.names}
        try:
            answer = self.test(**given)
        except Exception as error:
            what = f"{type(error).__name__}: {error}"
            raise TunerError(f"valid failed with {_listed(given)}: {what}.") from error
        if answer is None or np.ndim(answer):  # type: ignore[arg-type]
            raise TunerError(f"valid must return True or False, but gave {answer!r}.")
        return bool(answer)


def _listed(params: Params) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in params.items())


@dataclass(frozen=True)
class FunctionBlock:
    """Calls `function(pixels, **params)` on each region."""

    record: BlockRecord
    function: Function
    min_side: int = 1
    rule: Rule | None = None
    # The (parameter, value) pairs that were listed as integers among floats. Such values are stored
    # as floats, but the function may index with them.
    integers: frozenset[tuple[str, Value]] = frozenset()

    def most_values(self, setting: Setting, pixels: int) -> int:
        return 2 * min(pixels, 2**14)

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        return [self._describe(views, setting) for setting in settings]

    def _describe(self, views: Sequence[View], setting: Setting) -> Vectors:
        pairs = zip(self.record.parameters, setting, strict=True)
        params: Params = {name: int(v) if (name, v) in self.integers else v for name, v in pairs}
        given = _listed(params)
        if self.rule and not self.rule(params):
            raise TunerError(f"The descriptor {self.record.name} marks {given} as invalid.")

        def failure(view: View, what: str) -> TunerError:
            where = f"on {view.name}" + (f" with {given}" if given else "")
            return TunerError(f"The descriptor {self.record.name} failed {where}: {what}.")

        rows: list[np.ndarray] = []
        for view in views:
            for crop in view.crops():
                try:
                    # A copy, so that a function which works in place cannot change later trials.
                    row = np.array(self.function(crop.copy(), **params), float).ravel()
                except Exception as error:
                    raise failure(view, f"{type(error).__name__}: {error}") from error
                if not np.abs(row).max(initial=0) < _LARGEST:
                    raise failure(view, f"it returned NaN, infinity or a value over {_LARGEST:g}")
                if not len(row) or (rows and len(row) != len(rows[0])):
                    before = f", and {len(rows[0])} for {views[0].name}" if rows else ""
                    raise failure(view, f"it returned {len(row)} values{before}")
                rows.append(row)
        return Vectors.from_dense(np.array(rows))


@type_checked
def tunable(
    *dimensions: Dimension,
    name: str | None = None,
    min_side: int = 1,
    valid: Callable[..., object] | None = None,
) -> Callable[[Function], Descriptor]:
    """A decorator that makes a descriptor of your `function(image, **params) -> vector`.

    The image is an (H, W, 3) array on the 0..255 scale. The function must return as many finite
    numbers for one image as for another, and may be called from several threads at once.

    Args:
        *dimensions: A `Choice`, an `Integer` or an `Interval` for each parameter to tune.
        name: The descriptor's name. The default is the function's.
        min_side: The least height and width of an image that the function can describe.
        valid: Says whether a point may be tried, as in `lambda inner, outer: inner < outer`. It is
            given the parameters that it names. The function is never called at an invalid point,
            and a search goes on as if that had the worst score.

    Returns:
        The decorator. What it returns can be passed to `tuner.tune` as `descriptor`.

    Raises:
        TunerError: An argument has the wrong type, two dimensions share a name, `valid` names an
            unknown parameter, or what is decorated is not a function.

    Example:
        >>> @tuner.tunable(tuner.Choice("bins", (8, 16, 32)))
        ... def brightness(image, bins):
        ...     return np.histogram(image, bins, (0, 256))[0] / image.size
        >>> tuner.tune("demo", descriptor=brightness, search="grid").distinct
        3
    """
    if not all(isinstance(dimension, Choice | Interval) for dimension in dimensions):
        raise TunerError("tunable takes the dimensions, as in @tunable(Choice('bins', (8, 16))).")
    space = Space(dimensions)
    rule = None if valid is None else Rule.of(valid, space)
    choices = (d for d in dimensions if isinstance(d, Choice) and float in map(type, d.values))
    integers = frozenset((d.name, v) for d in choices for v in d.values if isinstance(v, int))

    @type_checked
    def decorate(function: Function) -> Descriptor:
        title = name or getattr(function, "__name__", "custom")
        record = BlockRecord(title, title, "", space.names)
        block = FunctionBlock(record, function, max(1, math.ceil(min_side)), rule, integers)
        return Descriptor(title, (block,), space, function=function)

    return decorate
