"""Lets a plugin import the modules and packages that lie beside it.

They do not stay in `sys.modules`. So the next load sees an edit to them, another plugin can have
its own of the same name, and a cluster is sent their code and not only their names.
"""

import importlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType


class _LateImports:
    """The last resort of any import, for those that a plugin makes inside its functions."""

    def __init__(self) -> None:
        self.folders: list[str] = []  # the latest plugin's first
        self.found: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = None if path else PathFinder.find_spec(name, self.folders)
        if spec is None or spec.origin is None:  # any folder of images would pass for a package
            return None
        self.found.add(name)
        return spec


_late_imports = _LateImports()


def _lies_in(folder: Path, module: ModuleType | None) -> bool:
    spec = getattr(module, "__spec__", None)
    places = (spec.submodule_search_locations or [spec.origin]) if spec else []
    return any(place and Path(place).parent == folder for place in places)


def _forget(top_names: Iterable[str]) -> list[Path]:
    """Removes these modules and those inside them from `sys.modules`, and returns their files."""
    tops = set(top_names)
    names = sorted(name for name in list(sys.modules) if name.partition(".")[0] in tops)
    files = [getattr(sys.modules.pop(name), "__file__", None) for name in names]
    return [Path(file) for file in files if file]


@contextmanager
def importing_from(folder: Path) -> Iterator[list[Path]]:
    """Inside the block, `folder` is searched first, as a script's own folder is.

    Afterwards, the list holds the files that were imported from it. A folder that is on Python's
    path anyway is left to Python: other code may share its modules.
    """
    _forget(_late_imports.found)
    _late_imports.found.clear()
    importlib.invalidate_caches()
    files: list[Path] = []
    if str(folder) in sys.path:
        yield files
        return
    before, wrote_no_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True  # cached code misses an edit made within the same second
    try:
        yield files
    finally:
        new = (name for name in sys.modules.keys() - before if "." not in name)
        files += _forget([name for name in new if _lies_in(folder, sys.modules[name])])
        sys.dont_write_bytecode = wrote_no_bytecode
        sys.path.remove(str(folder))
    _late_imports.folders = list(dict.fromkeys([str(folder), *_late_imports.folders]))
    if _late_imports not in sys.meta_path:
        sys.meta_path.append(_late_imports)
