"""Distance triangles kept on disk, so that a later study of the same images skips the image work.

Nothing here is needed: whatever cannot be read or written is computed again.
"""

import hashlib
import os
import shutil
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from tuner.descriptors.model import Block, Setting, View

MAX_BYTES = 2**30  # for one tuning set; as much again is left of the others
_PREFIX = "distances-"
_PACKAGE = Path(__file__).parent.parent


def _size(folder: Path) -> int:
    return sum(entry.stat().st_size for entry in os.scandir(folder))


def _digest(owner: str, views: Sequence[View]) -> str:
    digest = hashlib.sha256(ascii(owner).encode())
    for package in ("kernels", "descriptors", "scoring"):
        for source in sorted((_PACKAGE / package).rglob("*.py")):
            digest.update(source.read_bytes())
    for image, regions, _ in views:
        digest.update(repr((image.shape, image.dtype.str, regions.tolist())).encode())
        digest.update(image.data)
    return digest.hexdigest()[:32]


class Shelf:
    """The triangles of these views, for one `owner`. `fresh` discards those that it has."""

    def __init__(self, owner: str, views: Sequence[View], fresh: bool) -> None:
        root = Path(os.environ.get("TUNER_CACHE") or user_cache_path("tuner"))
        self._folder = root / (_PREFIX + _digest(owner, views))
        self._room = 0
        if root.parts[:1] == ("~",):  # The user has no home folder.
            return
        with suppress(OSError):
            if fresh:
                shutil.rmtree(self._folder, ignore_errors=True)
            self._folder.mkdir(parents=True, exist_ok=True)
            self._folder.touch()
            self._room = MAX_BYTES - _size(self._folder)
            others, kept = set(root.glob(f"{_PREFIX}*")) - {self._folder}, 0
            for folder in sorted(others, key=lambda path: -path.stat().st_mtime):
                kept += _size(folder)
                if kept > MAX_BYTES:
                    shutil.rmtree(folder)

    def _path(self, block: Block, setting: Setting) -> Path:
        return self._folder / hashlib.sha256(ascii((block.record, setting)).encode()).hexdigest()

    def get(self, block: Block, setting: Setting) -> np.ndarray | None:
        with suppress(OSError):
            data = self._path(block, setting).read_bytes()
            body = memoryview(data)[4:]
            if body and zlib.crc32(body).to_bytes(4) == data[:4]:  # A crash may have cut it short.
                return np.frombuffer(body, np.float32)
        return None

    def put(self, block: Block, setting: Setting, triangle: np.ndarray) -> None:
        self._room -= triangle.nbytes
        if self._room < 0:
            return
        try:
            with self._path(block, setting).open("wb") as file:
                file.write(zlib.crc32(triangle.data).to_bytes(4))
                file.write(triangle.data)
        except OSError:  # The disk may be full, and the store needs the space more.
            self._room = 0
            shutil.rmtree(self._folder, ignore_errors=True)
