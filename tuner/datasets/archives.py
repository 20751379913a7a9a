"""Unpacks a zip or tar archive's plain files, inside one folder and within limits."""

import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tuner.errors import DataError
from tuner.progress import Progress

MAX_ARCHIVE_BYTES = 50 * 10**9  # as downloaded, and as unpacked
MAX_ARCHIVE_MEMBERS = 500_000
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


Member = tuple[str, int, Callable[[], Any] | None]  # name, size, and how to open it unless a folder


def unpack(archive: Path, folder: Path, progress: Progress) -> None:
    """Checks every member before it writes any."""
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    try:
        with zipfile.ZipFile(archive) if is_zip else tarfile.open(archive) as opened:
            members = [
                (_destination(folder, name), open_member)
                for name, _, open_member in _within_limits(_members(opened))
                if open_member
            ]
            for done, (path, open_member) in enumerate(members, 1):
                path.parent.mkdir(parents=True, exist_ok=True)
                with open_member() as source, path.open("wb") as target:
                    shutil.copyfileobj(source, target)
                progress("Unpacking", done, len(members))
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise DataError(f"The download is not a whole zip or tar archive ({cause}).") from error


def check_archive_size(size: int, members: int = 0) -> None:
    if size > MAX_ARCHIVE_BYTES or members > MAX_ARCHIVE_MEMBERS:
        raise DataError(
            f"The archive is over the limit of {MAX_ARCHIVE_BYTES // 10**9} GB "
            f"or {MAX_ARCHIVE_MEMBERS:,} files."
        )


def _members(archive: zipfile.ZipFile | tarfile.TarFile) -> Iterator[Member]:
    if isinstance(archive, zipfile.ZipFile):
        for info in archive.infolist():  # a zipped link becomes a plain file, which is harmless
            opener = None if info.is_dir() else partial(archive.open, info)
            yield info.filename, info.file_size, opener
        return
    for member in archive:
        if not (member.isfile() or member.isdir()):
            raise DataError(f"The archive's '{member.name}' is a link or a device, not a file.")
        extractor = None if member.isdir() else partial(archive.extractfile, member)
        yield member.name, member.size, extractor


def _within_limits(members: Iterator[Member]) -> Iterator[Member]:
    total = 0
    for count, member in enumerate(members, 1):
        total += member[1]
        check_archive_size(total, count)
        yield member


def _destination(folder: Path, name: str) -> Path:
    parts = re.split(r"[/\\]", name)
    if not parts[0] or ".." in parts or ":" in name:
        raise DataError(f"The archive's '{name}' would be written outside the dataset's folder.")
    return folder.joinpath(*parts)
