"""Unpacks a zip or tar archive's plain files, inside one folder and within limits."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from tuner.errors import DataError
from tuner.progress import Progress

MAX_ARCHIVE_BYTES = 50 * 10**9  # as downloaded, and as unpacked
MAX_ARCHIVE_MEMBERS = 500_000
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)

Member = TypeVar("Member")


def unpack(archive: Path, folder: Path, progress: Progress) -> None:
    """Checks every member before it writes any."""
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    try:
        (_unzip if is_zip else _untar)(archive, folder, progress)
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise DataError(f"The download is not a whole zip or tar archive ({cause}).") from error


def check_archive_size(size: int, members: int = 0) -> None:
    if size > MAX_ARCHIVE_BYTES or members > MAX_ARCHIVE_MEMBERS:
        raise DataError(
            f"The archive is over the limit of {MAX_ARCHIVE_BYTES // 10**9} GB "
            f"or {MAX_ARCHIVE_MEMBERS:,} files."
        )


def _unzip(archive: Path, folder: Path, progress: Progress) -> None:
    with zipfile.ZipFile(archive) as opened:
        members = opened.infolist()  # a zipped link becomes a plain file, which is harmless
        check_archive_size(sum(member.file_size for member in members), len(members))
        for member in members:
            member.filename = _checked_name(member.filename)
        opened.extractall(folder, _with_progress(members, progress))


def _untar(archive: Path, folder: Path, progress: Progress) -> None:
    with tarfile.open(archive) as opened:
        files, size = [], 0
        for count, member in enumerate(opened, 1):
            size += member.size
            check_archive_size(size, count)
            if member.isfile():
                member.name, member.mode = _checked_name(member.name), 0o644
                files.append(member)
            elif not member.isdir():
                raise DataError(f"The archive's '{member.name}' is a link or a device, not a file.")
        # Python has the data filter from 3.11.4. Before that, the checks above stand alone.
        opened.extraction_filter = getattr(tarfile, "data_filter", None)
        opened.extractall(folder, _with_progress(files, progress))


def _checked_name(name: str) -> str:
    """With forward slashes. zipfile would rename a file that leads outside, and say nothing."""
    parts = re.split(r"[/\\]", name)
    if not parts[0] or ".." in parts or ":" in name:
        raise DataError(f"The archive's '{name}' would be written outside the dataset's folder.")
    return "/".join(parts)


def _with_progress(members: Sequence[Member], progress: Progress) -> Iterator[Member]:
    for done, member in enumerate(members, 1):
        yield member
        progress("Unpacking", done, len(members))
