"""Keeps a tuning set's distances on disk, for later studies of the same pixels."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from tuner.datasets.views import View
from tuner.descriptors.descriptor import Block, Setting
from tuner.descriptors.functions import FunctionBlock
from tuner.disk_cache import DiskCache

MAX_BYTES = 2**31  # for all tuning sets; one study writes at most half of it
_PACKAGE = Path(__file__).parent.parent
Key = tuple[Block, Setting]


@cache
def source_digest() -> str:
    """Of the code that computes distances. What other code has computed is never reused."""
    digest = hashlib.sha256()
    for package in ("kernels", "descriptors", "scoring"):
        for source in sorted((_PACKAGE / package).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()


class KeptTriangles:
    """Those of these views, for one `owner`. `fresh` discards any that are there.

    A function's are not kept, since a user's own may change unseen.
    """

    def __init__(self, owner: str, views: Sequence[View], fresh: bool) -> None:
        digest = hashlib.sha256(ascii((owner, source_digest())).encode())
        for image, regions, _ in views:
            digest.update(repr((image.shape, image.dtype.str, regions.tolist())).encode())
            digest.update(image.data)
        self._prefix, self._bytes_left = digest.digest()[:16], MAX_BYTES // 2
        self._disk = DiskCache("distances", MAX_BYTES)
        if fresh:
            self._disk.discard(self._prefix)

    def _name(self, key: Key, dtype: np.dtype) -> bytes:
        block, setting = key
        text = ascii((block.record, setting, dtype.str))
        return self._prefix + hashlib.sha256(text.encode()).digest()[:16]

    def get(self, keys: Sequence[Key], dtype: np.dtype) -> Iterator[tuple[Key, np.ndarray]]:
        named = {self._name(key, dtype): key for key in keys}
        for name, data in self._disk.get(list(named)):
            yield named[name], np.frombuffer(data, dtype)

    def put(self, triangles: Mapping[Key, np.ndarray]) -> None:
        triangles = {k: own for k, own in triangles.items() if not isinstance(k[0], FunctionBlock)}
        self._bytes_left -= sum(triangle.nbytes for triangle in triangles.values())
        if self._bytes_left >= 0:
            self._disk.put({self._name(k, own.dtype): own.data for k, own in triangles.items()})
