"""A table of image paths and labels."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from tuner.datasets.filesystem import exists, portable
from tuner.datasets.images import FileImage
from tuner.datasets.tables import DataFrame, Table, frame_table, read_table
from tuner.datasets.user_data import LabelledImage, refuse_missing_values
from tuner.errors import DataError, some

# In the order of an entry's fields, each with other names that people give it.
_OPTIONAL = {
    "split": ("set", "subset", "partition", "usage", "train", "test", "is_train"),
    "condition": ("light", "lighting", "illuminant", "illumination"),
    "group": ("specimen", "surface", "subject", "patient"),
    "fold": ("kfold", "cv", "cv_fold", "fold_id"),
}


def read_manifest(manifest: Path) -> tuple[list[LabelledImage], list[str]]:
    """The labelled images by name, so that sorting the table changes nothing; and notes."""
    table = read_table(manifest, ("path", "label"), tuple(_OPTIONAL))
    entries = _entries(table, manifest.parent, str(manifest), "on line")
    return entries, table.notes + _ignored_columns(table.header)


def read_frame(frame: DataFrame) -> tuple[list[LabelledImage], list[str]]:
    """`read_manifest` for a DataFrame, whose paths start from the working folder."""
    table = frame_table(frame, ("path", "label"), tuple(_OPTIONAL))
    return _entries(table, None, "The DataFrame", "in row"), _ignored_columns(table.header)


def _entries(table: Table, folder: Path | None, title: str, at: str) -> list[LabelledImage]:
    if blank := [str(line) for line, row in table.rows.items() if not row["path"]]:
        raise DataError(f"{title} has no path {at} {some(blank)}.")
    ungrouped = [str(line) for line, row in table.rows.items() if not row["group"]]
    if 0 < len(ungrouped) < len(table.rows):
        raise DataError(
            f"{title} has no group {at} {some(ungrouped)}. Fill in every row, so that no "
            "image is parted from its specimen; an image on its own needs a group of its own."
        )
    return file_entries([list(row.values()) for row in table.rows.values()], folder)


def file_entries(rows: Sequence[Sequence[str]], folder: Path | None) -> list[LabelledImage]:
    """From rows of a path and then an entry's other fields, sorted by the images' names.

    Relative paths start from `folder`, or else from the working folder.
    """
    if folder is None:
        rows = [(os.path.expanduser(path), *cells) for path, *cells in rows]  # noqa: PTH111
        if not all(Path(row[0]).is_absolute() for row in rows):
            folder = Path.cwd()
    paths = [_on_disk(folder or Path(), row[0]) for row in rows]
    named = sorted(
        (name, path, *row[1:])
        for name, path, row in zip(_names(paths, folder), paths, rows, strict=True)
    )
    seen: Counter[str] = Counter()
    entries = []
    for name, path, *cells in named:
        seen[name] += 1  # a file listed twice counts as two identical images
        unique = name if seen[name] == 1 else f"{name} ({seen[name]})"
        entries.append(LabelledImage(FileImage(path, unique), *cells))
    refuse_missing_values(entries)
    return entries


def _ignored_columns(header: list[str]) -> list[str]:
    """Notes on those that may have been meant as a column that is absent."""
    return [
        f"The column '{name}' was ignored. Was '{meant}' meant?"
        for meant, synonyms in _OPTIONAL.items()
        for name in header
        if meant not in header and (name in synonyms or get_close_matches(name, [meant]))
    ]


def _on_disk(folder: Path, cell: str) -> str:
    """Accents may be stored composed or not, whichever way the table spells them."""
    cell = cell.replace("\\", "/")
    path = str(folder / cell)
    if cell.isascii() or exists(path):
        return path
    decomposed = str(folder / unicodedata.normalize("NFD", cell))
    return decomposed if exists(decomposed) else path


def _names(paths: list[str], folder: Path | None) -> list[str]:
    """Relative to `folder` if it holds them all, or else to the folder that the images share."""
    split = [Path(os.path.normpath(path)).parts for path in paths]
    depth = len(folder.parts) if folder else 0
    if any(folder is None or parts[:depth] != folder.parts for parts in split):
        first, last = (pick(parts[:-1] for parts in split) for pick in (min, max))
        depth = next((i for i, part in enumerate(first) if part != last[i]), len(first))
    return [portable("/".join(parts[depth:])) for parts in split]
