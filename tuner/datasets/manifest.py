"""A table of image paths and labels."""

import os
import unicodedata
from collections import Counter
from pathlib import Path

from tuner.datasets.images import FileImage
from tuner.datasets.labelled import Entry
from tuner.datasets.listing import portable
from tuner.datasets.tables import read_table
from tuner.datasets.wording import some
from tuner.errors import DataError


def read_manifest(manifest: Path) -> tuple[list[Entry], list[str]]:
    """The labelled images by name, so that sorting the table changes nothing; and notes."""
    table = read_table(manifest, ("path", "label"), ("split", "condition", "group"))
    if blank := [str(line) for line, row in table.rows.items() if not row["path"]]:
        raise DataError(f"{manifest} has no path on line {some(blank)}.")
    rows = list(table.rows.values())
    paths = [_on_disk(manifest.parent, row.pop("path")) for row in rows]
    named = sorted(
        (name, path, *row.values())
        for name, path, row in zip(_names(paths, manifest.parent), paths, rows, strict=True)
    )
    seen: Counter[str] = Counter()
    entries = []
    for name, path, *cells in named:
        seen[name] += 1  # a file listed twice counts as two identical images
        unique = name if seen[name] == 1 else f"{name} ({seen[name]})"
        entries.append(Entry(FileImage(path, unique), *cells))
    return entries, table.notes


def _on_disk(folder: Path, cell: str) -> str:
    """Accents may be stored composed or not, whichever way the table spells them."""
    cell = cell.replace("\\", "/")
    path = str(folder / cell)
    if cell.isascii() or os.path.exists(path):  # noqa: PTH110
        return path
    decomposed = str(folder / unicodedata.normalize("NFD", cell))
    return decomposed if os.path.exists(decomposed) else path  # noqa: PTH110


def _names(paths: list[str], folder: Path) -> list[str]:
    """Relative to the manifest, or else to the folder that the images share."""
    plain = [os.path.normpath(path).replace(os.sep, "/") for path in paths]
    root = folder.as_posix().rstrip("/") + "/"
    if not all(path.startswith(root) for path in plain):
        root = os.path.commonprefix(plain).rpartition("/")[0] + "/"
    return [portable(path.removeprefix(root)) for path in plain]
