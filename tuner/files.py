"""Reads text whatever saved it, and writes a file whole or not at all."""

import math
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from tuner.errors import TunerError

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

# Left to choose among all it knows, the library takes short Western files for Baltic or Chinese.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]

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


def decode_text(data: bytes) -> "CharsetMatch | None":
    """Unicode, or else Windows-1252. `str` of the result is the text."""
    from charset_normalizer import from_bytes

    # No text is too odd to be paths, and what is valid Unicode is never taken for anything else.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    return min(matches, key=lambda match: match.encoding == "cp1252", default=None)
