"""How kernels are compiled, and cached between runs."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import extending, types
from numba.core import event
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile

from tuner.progress import Progress

_njit: Any = numba.njit  # its stubs lack the options that shorten compilation
# Called from compiled code, an intrinsic loses its first parameter, which mypy cannot express.
intrinsic: Callable[[Any], Any] = extending.intrinsic
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()


class _Places(CompileResultCacheImpl):
    """For a user with no home, numba would make a folder called ~ in the working folder."""

    _locator_classes = [  # noqa: RUF012
        locator
        for locator in CompileResultCacheImpl._locator_classes
        if "UserWide" not in locator.__name__ or os.path.expanduser("~") != "~"  # noqa: PTH111
    ]


class _KeyedFiles(IndexDataCacheFile):
    """Processes that save at once can take one file name, so each file says what it holds."""

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        found = super().load(key)
        return found[1] if found and found[0] == key else None


class _PackageCache(FunctionCache):
    """numba's cache sees edits to a kernel's own file only, not to the helpers that it calls."""

    _impl_class = _Places

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _KeyedFiles(self.cache_path, self._impl.filename_base, stamp)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return (*super()._index_key(sig, codegen), _SOURCES)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first import every lowering that it has, which only compiling needs.
        numba.core.runtime.rtsys.initialize(target_context)
        with suppress(OSError):
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk costs the next run a compilation, and no more.
            super().save_overload(sig, data)


def kernel(function: Callable[..., Any]) -> Any:
    """An entry point: serial, without the GIL, and cached wherever a folder is writable."""
    compiled = _njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    with suppress(RuntimeError):
        compiled._cache = _PackageCache(function)
    return compiled


def _internal(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    # These allocate nothing, so their arrays need no reference counts.
    return _njit(
        _nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
    )


helper = _internal(forceinline=False)  # or it would inherit that from an inlined caller
inlined = _internal(forceinline=True)


@intrinsic
def scratch(_: Any, size: Any, dtype: Any) -> Any:
    """Uninitialised space that starts on a cache line."""
    # np.empty would take a tenth of a second to compile for each type.
    result = types.Array(dtype.dtype, 1, "C")

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        array = context.make_array(result)(context, builder)
        item = context.get_constant(types.intp, result.dtype.bitwidth // 8)
        held = context.nrt.meminfo_alloc_aligned(builder, builder.mul(args[0], item), 64)
        data = builder.bitcast(context.nrt.meminfo_data(builder, held), array.data.type)
        context.populate_array(
            array, data=data, shape=args[:1], strides=[item], itemsize=item, meminfo=held
        )
        return array._getvalue()

    return result(types.intp, dtype), lower


@_njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
def zeros(size: int, dtype: Any) -> Any:
    array = scratch(size, dtype)
    for index in range(size):
        array[np.uintp(index)] = 0
    return array


def read_only(array: np.ndarray) -> np.ndarray:
    """A view for a kernel, which numba would otherwise compile for both kinds of array."""
    view = array.view()
    view.flags.writeable = False
    return view


@contextmanager
def announcing(progress: Progress) -> Iterator[None]:
    """Reports any compilation inside the block as a stage of its own."""
    stage = "Compiling kernels (once)"

    class Listener(event.Listener):
        depth = 0

        def on_start(self, _: Any) -> None:
            self.depth += 1
            if self.depth == 1:
                progress(stage, 0, 1)

        def on_end(self, _: Any) -> None:
            self.depth -= 1
            if self.depth == 0:
                progress(stage, 1, 1)

    with event.install_listener("numba:compile", Listener()):
        yield
