"""Reads text whatever saved it, and writes a file whole or not at all, and never over an input."""

import math
import os
import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from tuner.errors import TunerError
from tuner.passwords import HIDDEN, path_holds_password

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

# Left to choose among all it knows, the library takes short Western files for Baltic or Chinese.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]

SQLITE_HEADER = b"SQLite format 3\0"


FilePath = str | PathLike[str]
# Lists input files. It is told which file is about to be replaced, so that it can skip far ones.
Lister = Callable[[Path], Iterable[FilePath]]


class _Guard:
    """What one command reads, and the existing files that it means to replace."""

    def __init__(self) -> None:
        self.inputs: list[Lister] = []
        self.outputs: list[Path] = []


_guard: ContextVar[_Guard | None] = ContextVar("guard", default=None)


@contextmanager
def guarding_inputs() -> Iterator[None]:
    """Inside the block, `replacing` refuses any file that is noted as an input."""
    token = _guard.set(_guard.get() or _Guard())
    try:
        yield
    finally:
        _guard.reset(token)


def note_inputs(paths: Iterable[FilePath]) -> None:
    """Says that the command in hand reads these files."""
    if _guard.get():
        listed = list(paths)
        note_input_lister(lambda _: listed)


def note_input_lister(lister: Lister) -> None:
    """`note_inputs` for files that are slow to list. They are listed only if need be."""
    if guard := _guard.get():
        guard.inputs.append(lister)
        for output in guard.outputs:
            _refuse_if_listed(output, lister)


def note_output(path: FilePath | None) -> None:
    """Says early what will be written, so that a refusal comes before the work it would waste."""
    output, guard = Path(path or "").expanduser(), _guard.get()
    if guard and output not in guard.outputs and os.path.isfile(output):  # noqa: PTH113
        guard.outputs.append(output)
        for lister in guard.inputs.copy():  # listing may note more inputs
            _refuse_if_listed(output, lister)


def _refuse_if_listed(output: Path, lister: Lister) -> None:
    for path in lister(output):
        with suppress(OSError, UnicodeError):  # what cannot be found cannot be lost
            if output.samefile(path):  # also by a link, or in another case
                raise TunerError(
                    f"Will not overwrite {output}: this command or its study reads that file. "
                    "Name another file."
                )


def _refuse_to_destroy(path: FilePath) -> None:
    if path_holds_password(os.fspath(path)):
        raise TunerError(f"The output's name {HIDDEN}. Name a store with --storage.")
    note_output(path)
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
def replacing(path: FilePath) -> Iterator[BinaryIO]:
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
