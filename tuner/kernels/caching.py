"""Keeps compiled kernels on disk between runs.

numba's own cache does not notice an edit to a helper in another file, trusts damaged files, and
can mix up the entries of two processes that save at once. This one uses numba's internals to find
a folder and to serialise the code. If any of that fails, the kernel is simply compiled.
"""

import hashlib
import os
import pickle
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class _CacheLocations(CompileResultCacheImpl):
    """numba's choice of cache folders, without the user's own if the user has no home folder.

    In that case numba would make a folder called ~ in the working folder.
    """

    _locator_classes = [  # noqa: RUF012
        locator
        for locator in CompileResultCacheImpl._locator_classes
        if "UserWide" not in locator.__name__ or os.path.expanduser("~") != "~"  # noqa: PTH111
    ]


class _NumbasCache(FunctionCache):
    _impl_class = _CacheLocations


class KernelCache(NullCache):
    """One file for each signature and processor: the pickled code, followed by a checksum.

    There is no index, so processes never need to agree on anything. The base class does nothing,
    which is the right answer to any call that a later numba adds.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        builtin = _NumbasCache(function)
        self._key, self._impl = builtin._index_key, builtin._impl
        self._folder = Path(builtin.cache_path)
        # This is part of the checksum, so an outdated file is replaced just as a damaged one is.
        provenance = (numba.__version__, _SOURCES, self._impl.locator.get_source_stamp())
        self._provenance = repr(provenance).encode()

    @property
    def cache_path(self) -> str:
        return str(self._folder)

    def load_overload(self, *args: Any, **options: Any) -> Any:
        with suppress(Exception):
            return self._load(*args, **options)

    def save_overload(self, *args: Any, **options: Any) -> None:
        with suppress(Exception):  # A full disk costs the next run a compilation, and no more.
            self._save(*args, **options)

    def _path(self, key: object) -> Path:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return self._folder / f"{self._impl.filename_base}.{digest}.nbc"

    def _checksum(self, pickled: bytes) -> bytes:
        return hashlib.sha256(self._provenance + pickled).digest()

    def _load(self, sig: Any, target_context: Any) -> Any:
        key = self._key(sig, target_context.codegen())
        content = self._path(key).read_bytes()
        pickled, checksum = content[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
        # Checked before unpickling, since damaged machine code can crash or give wrong numbers.
        if checksum != self._checksum(pickled):
            return None
        saved_key, code = pickle.loads(pickled)
        if saved_key != key:
            return None
        # numba's own loader would first import all its code generators, which is slow and is needed
        # only for compiling. This starts just the runtime.
        rtsys.initialize(target_context)
        return self._impl.rebuild(target_context, code)

    def _save(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        key = self._key(sig, data.codegen)
        pickled = dumps((key, self._impl.reduce(data)))
        self._folder.mkdir(parents=True, exist_ok=True)
        partial = self._folder / f"{secrets.token_hex(8)}.partial"
        try:
            partial.write_bytes(pickled + self._checksum(pickled))
            partial.replace(self._path(key))
        finally:
            partial.unlink(missing_ok=True)
