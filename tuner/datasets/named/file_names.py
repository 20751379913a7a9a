"""Finds the files of the named datasets whose file names say what they show."""

import re
from collections.abc import Iterable
from pathlib import Path

from tuner.datasets.filesystem import files_under
from tuner.datasets.images import FileImage
from tuner.errors import DataError

Key = tuple[str, ...]


def match_files(files: Iterable[tuple[str, FileImage]], pattern: str) -> dict[Key, FileImage]:
    """Of (place, image named by its file's own name), those that match, by the pattern's groups."""
    expression = re.compile(pattern, re.IGNORECASE)
    found: dict[Key, tuple[str, FileImage]] = {}
    for place, image in files:
        if match := expression.fullmatch(image.name):
            key = tuple(part.lower() for part in match.groups())
            if key in found:
                raise DataError(
                    f"There are two copies of one image: {found[key][0]} and {place}. "
                    "Give --data the folder of just one copy."
                )
            found[key] = place, image
    return {key: found[key][1] for key in sorted(found)}


def loose_files(folder: Path) -> list[tuple[str, FileImage]]:
    """The files under a folder, in the form that `match_files` takes."""
    return [(path, FileImage(path, name.rpartition("/")[2])) for name, path in files_under(folder)]


def refuse_gaps(title: str, missing: list[str]) -> None:
    if missing:
        raise DataError(f"This copy of {title} has missing files: {', '.join(missing)}.")
