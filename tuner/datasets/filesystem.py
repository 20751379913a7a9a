"""The files under a folder, less hidden and system files, in the same order everywhere."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from tuner.errors import DataError

_SYSTEM_FILES = {
    *("__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "lost+found", "icon\r"),
    *("ehthumbs.db", "system volume information"),
}
_IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".ras", ".sun"),
    *(".gif", ".webp", ".ppm", ".pgm", ".pbm", ".pnm"),
    # These cannot be read. They count as images so that they are reported rather than skipped.
    *(".heic", ".heif", ".avif", ".jp2", ".jxl", ".exr", ".dng", ".cr2", ".cr3", ".nef", ".arw"),
)

# Unlike pathlib's, these never raise, even on an overlong name or a folder that is closed to us.
exists, is_file, is_folder = os.path.exists, os.path.isfile, os.path.isdir


def is_system_file(name: str) -> bool:
    """Whether a file's or folder's own name is hidden, or one that operating systems add."""
    return name.startswith(".") or name.lower() in _SYSTEM_FILES


def is_image_name(name: str) -> bool:
    return name.lower().endswith(_IMAGE_SUFFIXES)


def portable(name: str) -> str:
    """Valid Unicode with composed accents, which macOS would store apart from their letters."""
    if name.isascii():
        return name
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", text)


def absolute(path: str | os.PathLike[str]) -> Path:
    """Links are kept, since a link's name and folder are the ones that the user means."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """What lies directly in a folder."""
    try:
        with os.scandir(folder) as listing:
            return sorted((e for e in listing if not is_system_file(e.name)), key=lambda e: e.name)
    except OSError as error:
        raise DataError(f"Cannot list the folder {folder}: {error.strerror}.") from error


def files_under(folder: Path) -> list[tuple[str, str]]:
    """(portable name relative to the folder, path) at any depth, by name. Links are followed."""
    return sorted(_walk(str(folder), "", (os.path.realpath(folder),)))


def _walk(folder: str, prefix: str, ancestors: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for entry in entries(folder):
        name = prefix + portable(entry.name)
        # The entry's own method is quicker, but raises on a link that points to itself.
        if not (is_folder(entry) if entry.is_symlink() else entry.is_dir()):
            yield name, entry.path
        elif (real := os.path.realpath(entry)) not in ancestors:
            yield from _walk(entry.path, f"{name}/", (*ancestors, real))
