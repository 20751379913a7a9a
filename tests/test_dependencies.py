"""pyproject.toml declares every library that is imported, where its importers can count on it."""

import ast
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
# The extras that a file may count on. The first path that holds the file applies.
EXTRAS = {
    **{f"tuner/parallel/{name}.py": ["dask"] for name in ("cluster", "serialisation")},
    "tuner/study/store/postgres.py": ["postgres"],
    # For pandas: the first names it as a type, and the second says so if it is missing.
    **{f"tuner/{name}.py": ["test"] for name in ("records/display", "report/frames")},
    "tuner/descriptors/networks": ["networks"],
    "tests/test_networks.py": ["test", "networks"],
    "tuner": [],
    "tests": ["test"],
    "benchmarks": ["test"],
}


def declared(extras):
    """The requirements of an install with these extras, by name."""
    found = {}
    lines = [line for extra in extras for line in PROJECT["optional-dependencies"][extra]]
    for requirement in map(Requirement, PROJECT["dependencies"] + lines):
        if requirement.name == "tuner":
            found |= declared(requirement.extras)
        else:
            found[canonicalize_name(requirement.name)] = requirement
    return found


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, level=0):
                yield module
            case ast.Call(
                func=ast.Attribute(attr="importorskip"),
                args=[ast.Constant(value=module), *_],
            ):
                yield module


def test_every_import_is_declared():
    providers, undeclared = packages_distributions(), set()
    exempt = {"tuner", "tests", "benchmarks", *sys.stdlib_module_names}
    for path in (path for top in ("tuner", "tests", "benchmarks") for path in sources(top)):
        names = declared(next(v for k, v in EXTRAS.items() if path.is_relative_to(ROOT / k)))
        for module in {name.partition(".")[0] for name in imported(path)} - exempt:
            if not names.keys() & map(canonicalize_name, providers.get(module, [module])):
                undeclared.add((str(path.relative_to(ROOT)), module))
    assert not undeclared


def sources(folder):
    return (ROOT / folder).rglob("*.py")


@pytest.mark.parametrize("name", ["numba", "optuna"])
def test_libraries_whose_internals_we_use_have_an_upper_bound(name):
    assert "<" in {bound.operator for bound in declared([])[name].specifier}


def test_ci_pins_every_library_to_its_lower_bound():
    lines = subprocess.check_output([sys.executable, ROOT / ".ci" / "pins.py"], text=True).split()
    pins = {canonicalize_name(pin.name): str(pin.specifier) for pin in map(Requirement, lines)}
    assert pins == {
        name: f"=={bound.version}"
        for name, requirement in declared(["postgres", "dask"]).items()
        for bound in requirement.specifier
        if bound.operator == ">="
    }
