"""Writes a file whole or not at all, and never over a store."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from tuner.errors import TunerError

SQLITE_HEADER = b"SQLite format 3\0"


def _refuse_to_destroy(path: str | PathLike[str]) -> None:
    target = Path(path).expanduser()
    database = target.parent / re.sub(r"-(wal|shm)$", "", target.name)
    with suppress(OSError):  # writing will name what is wrong with the path
        if target.exists() and not target.is_file():
            raise TunerError(f"Cannot write {path}: it is not an ordinary file.")
        if database.is_file():
            with database.open("rb") as file:
                if file.read(len(SQLITE_HEADER)) == SQLITE_HEADER:
                    raise TunerError(f"Will not overwrite the store {path}. Name another file.")


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only if the block ends without an error."""
    _refuse_to_destroy(path)
    target = Path(path).expanduser().resolve()
    partial = target.parent / f".{secrets.token_hex(6)}.partial"
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(target)
    except OSError as error:
        raise TunerError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()
