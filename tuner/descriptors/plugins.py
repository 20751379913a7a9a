"""Finds users' descriptors in files and installed packages, and recognises edits to them."""

import ast
import dis
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from importlib import metadata
from importlib.machinery import SourceFileLoader
from os import PathLike
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.siblings import importing_from
from tuner.errors import TunerError
from tuner.files import note_inputs

ENTRY_POINTS = "tuner.descriptors"


def load_plugin(path: str | PathLike[str]) -> dict[str, Descriptor]:
    """Runs a Python file, and returns the descriptors that it defines."""
    file = Path(path).expanduser().resolve()
    module = ModuleType("tuner_plugin")
    module.__file__ = str(file)
    before = set(sys.modules)
    # Registered only while it runs, so that Dask sends its functions and not their names.
    sys.modules[module.__name__] = module
    try:
        source = _source(file)
        with importing_from(file.parent) as siblings:
            exec(compile(source, file, "exec"), vars(module))
        sources = [source, *(_source(path) for path in siblings if path.suffix == ".py")]
    except Exception as error:
        raise TunerError(
            f"Cannot load the plugin {path}: {type(error).__name__}: {error}"
        ) from error
    finally:
        del sys.modules[module.__name__]
    imported = (
        getattr(sys.modules[name], "__file__", None) for name in sys.modules.keys() - before
    )
    note_inputs([file, *siblings, *filter(None, imported)])
    found = [value for value in vars(module).values() if isinstance(value, Descriptor)]
    if not found:
        raise TunerError(f"The plugin {path} has no function marked with @tuner.tunable(...).")
    own: dict[str, Any] = {
        "plugin": str(file),
        "code_digest": _digest(map(_without_layout, sources)),
    }
    return {descriptor.name: replace(descriptor, **own) for descriptor in found}


def _source(file: Path) -> str:
    return SourceFileLoader(file.stem, str(file)).get_source(file.stem) or ""


def installed() -> dict[str, Callable[[], Descriptor]]:
    points = metadata.entry_points(group=ENTRY_POINTS)
    return {point.name: partial(_load_entry_point, point) for point in points}


def _load_entry_point(point: metadata.EntryPoint) -> Descriptor:
    try:
        descriptor = point.load()
    except Exception as error:
        raise TunerError(f"Cannot load {point.value}: {type(error).__name__}: {error}") from error
    if not isinstance(descriptor, Descriptor):
        raise TunerError(f"{point.value} is not a function marked with @tuner.tunable(...).")
    return replace(descriptor, name=point.name)


def code_digest(function: Callable[..., Any]) -> str:
    """A hash of a function, and of the constants and functions of its own module that it uses."""
    return _digest(_digest_parts(function, getattr(function, "__module__", None), set()))


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


def _without_layout(source: str) -> str:
    """The source without comments or formatting, which must not change a digest."""
    return ast.unparse(ast.parse(source))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _digest_parts(value: object, module: str | None, seen: set[int]) -> Iterator[str]:
    """The texts to hash for a value. Functions from outside `module` count only by name."""
    if isinstance(value, int | float | str | bytes | range | np.generic):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield f"{value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, partial):
        inner = getattr(value.func, "__module__", None)
        yield from _digest_parts((value.func, value.args, *value.keywords.items()), inner, seen)
    elif isinstance(value, tuple):
        yield from (part for item in value for part in _digest_parts(item, module, seen))
    elif not isinstance(value, FunctionType) or value.__module__ != module:
        yield str(getattr(value, "__name__", ""))
        ours = str(getattr(value, "__module__", "")).startswith("tuner.")  # may gain a decorator
        if not ours and (wrapped := getattr(value, "__wrapped__", None)):
            yield from _digest_parts(wrapped, module, seen)
    elif id(value) not in seen:
        seen.add(id(value))
        steps = list(_instructions(value.__code__))
        try:
            yield _without_layout(textwrap.dedent(inspect.getsource(value)))
        except (OSError, SyntaxError):  # typed at a prompt, or a lambda inside an expression
            yield repr([(s.opname, s.argval) for s in steps if not inspect.iscode(s.argval)])
        scope = value.__globals__ | dict(inspect.getclosurevars(value).nonlocals)
        assigned = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
        read = [s.argval for s in steps if s.opname in ("LOAD_GLOBAL", "LOAD_DEREF")]
        used = tuple(scope.get(name) for name in dict.fromkeys(read) if name not in assigned)
        defaults = value.__defaults__, tuple((value.__kwdefaults__ or {}).values())
        yield from _digest_parts((defaults, used), module, seen)
