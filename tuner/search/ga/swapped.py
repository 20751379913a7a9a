"""Operators that a user puts in place of MATLAB's: DEAP's, by name or as functions, or their own.

As text, one of DEAP's is its name and any arguments, as in "mutGaussian:sigma=0.2,indpb=1".
"""

import ast
import inspect
import random
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from deap import tools

from tuner.errors import TunerError, unknown
from tuner.records.settings import OWN_OPERATOR
from tuner.search.ga.individuals import Individual
from tuner.search.ga.ranges import Range
from tuner.search.ga.stream import Floats

_PREFIXES = {"selection": "sel", "crossover": "cx", "mutation": "mut"}
# DEAP gives these arguments no default.
_DEFAULTS = {"tournsize": 3, "alpha": 0.5, "eta": 20, "indpb": 0.5, "mu": 0}
# These weigh by raw fitness, which is wrong for a cost and fails for scores that are not positive.
# So they are given the expectations by rank, as MATLAB's selection functions are.
_PROPORTIONAL = (tools.selRoulette, tools.selStochasticUniversalSampling)
_GLOBAL_RANDOM = threading.RLock()


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seeds the global generators, from which DEAP's operators draw, and then restores them."""
    with _GLOBAL_RANDOM:
        python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)
        try:
            random.seed(seed)
            np.random.seed(seed)
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def _deap_operators(role: str) -> dict[str, Callable[..., Any]]:
    functions = inspect.getmembers(tools, inspect.isfunction)
    return {name: function for name, function in functions if name.startswith(_PREFIXES[role])}


def _parse(role: str, text: str) -> Callable[..., Any]:
    """The text is never run: its arguments are read as literals."""
    if text.startswith(OWN_OPERATOR):
        return partial(_missing, text.removeprefix(OWN_OPERATOR))
    name, *rest = re.split(r"[:(]", text.strip(), maxsplit=1)
    if name not in (known := _deap_operators(role)):
        raise unknown(f"{role} operator", name, known)
    try:
        call = ast.parse(f"f({''.join(rest).removesuffix(')')})", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            arguments = {str(k.arg): ast.literal_eval(k.value) for k in call.keywords}
            return partial(known[name], **arguments)
    except (SyntaxError, ValueError, TypeError):
        pass
    raise TunerError(f"Write the {role} operator as {name}:ARGUMENT=NUMBER,..., not as {text!r}.")


def _missing(name: str, *_: object) -> None:
    raise TunerError(f"it was your own function, {name}. Give that again in `ga`")


def _unwrapped(function: Callable[..., Any]) -> tuple[Callable[..., Any], dict[str, Any]]:
    """The function inside a `partial`, such as a toolbox's entry, and its keyword arguments."""
    if not isinstance(function, partial) or function.args:
        return function, {}
    inner, arguments = _unwrapped(function.func)
    return inner, arguments | function.keywords


def _plain(value: Any) -> Any:
    """In Python's own types, and the same for 1 and 1.0."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _for_each_gene(values: Floats) -> Any:
    return values[0] if (values == values[0]).all() else values


def _defaults(start: Range, bounds: Range | None) -> dict[str, Any]:
    defaults = _DEFAULTS | {"sigma": _for_each_gene((start.high - start.low) / 10)}
    if bounds and np.isfinite(bounds).all():
        defaults |= {"low": _for_each_gene(bounds.low), "up": _for_each_gene(bounds.high)}
    return defaults


class Swapped:
    """One such operator, called as DEAP's are, with what it returns checked.

    `text` says all there is to say of one of DEAP's. It is None for a user's own function.
    """

    def __init__(self, role: str, given: Any, start: Range, bounds: Range | None) -> None:
        self._role, self._genes = role, len(start.low)
        self._function = _parse(role, given) if isinstance(given, str) else given
        self.text: str | None = None
        function, arguments = _unwrapped(self._function)
        self.name: str = getattr(function, "__name__", role)
        if function in _deap_operators(role).values():
            arguments = self._completed(function, arguments, _defaults(start, bounds))
            listed = ",".join(f"{name}={value!r}" for name, value in arguments.items())
            self.text = f"{self.name}:{listed}".removesuffix(":").replace(" ", "")
            if function in _PROPORTIONAL:
                arguments.setdefault("fit_attr", "expectation")
            self._function = partial(function, **arguments)

    def _completed(
        self, function: Callable[..., Any], given: dict[str, Any], defaults: dict[str, Any]
    ) -> dict[str, Any]:
        operands = 1 if self._role == "mutation" else 2
        own = list(inspect.signature(function).parameters.values())[operands:]
        names = [parameter.name for parameter in own]
        if odd := given.keys() - names:
            raise unknown(f"argument of {self.name}", min(odd), names)
        values = defaults | given
        if missing := [p.name for p in own if p.default is p.empty and p.name not in values]:
            bounds = ", or else finite lb and ub" if "low" in missing else ""
            raise TunerError(f"{self.name} needs a value for {' and '.join(missing)}{bounds}.")
        return {name: _plain(values[name]) for name in names if name in values}

    def select(self, individuals: Sequence[Individual], count: int) -> list[Individual]:
        """Asks again if need be: `selBest` and its like give no more than the population."""
        chosen: list[Individual] = []
        while len(chosen) < count:
            found = self._call(list(individuals), count - len(chosen))
            if not all(isinstance(each, Individual) for each in found):
                raise self._failure("it must return some of the individuals that it is given")
            chosen += found
        return chosen[:count]

    def vary(self, *parents: Individual) -> list[Any]:
        children = self._call(*parents)
        try:
            genes = np.asarray(children[0])
            real = genes.dtype.kind in "biuf" and np.isfinite(genes).all()
        except ValueError:
            real = False
        if not real or genes.shape != (self._genes,):
            raise self._failure(
                f"it must return a tuple of individuals, each of {self._genes} finite real "
                f"numbers, but gave {children[0]!r}"
            )
        return children

    def _call(self, *operands: object) -> list[Any]:
        try:
            found = self._function(*operands)
        except TunerError as error:
            raise self._failure(str(error)) from error
        except Exception as error:
            genes = "one gene" if self._genes == 1 else f"{self._genes} genes"
            raise self._failure(f"{type(error).__name__} with {genes}: {error}") from error
        if not (isinstance(found, list | tuple) and found):
            raise self._failure(f"it must return individuals, as DEAP's do, but gave {found!r}")
        return list(found)

    def _failure(self, what: str) -> TunerError:
        name = "" if self.name == self._role else f" {self.name}"
        return TunerError(f"The {self._role} operator{name} failed: {what}.")
