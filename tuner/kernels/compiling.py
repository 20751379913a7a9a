"""The decorators that compile kernels with numba, and allocation inside compiled code.

A `kernel` is called from Python. A `helper`, `inlined` or `allocating` function is called only from
other compiled code.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba import extending, types
from numba.core import event

from tuner.progress import compilation_watchers

_njit: Any = numba.njit  # its stubs lack the options that shorten compilation
# Called from compiled code, an intrinsic loses its first parameter, which mypy cannot express.
intrinsic: Callable[[Any], Any] = extending.intrinsic


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles an entry point: serial, without the GIL, and cached if a folder is writable."""
    compiled = _njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    # No folder may be writable, or the internals of numba that the cache uses may have changed.
    with suppress(Exception):
        from tuner.kernels.caching import KernelCache

        compiled._cache = KernelCache(function)
    return compiled


def _internal_jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    # These allocate nothing, so their arrays need no reference counts.
    return _njit(
        _nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
    )


# Explicit, or an inlined caller would pass its own setting on.
helper = _internal_jit(forceinline=False)
inlined = _internal_jit(forceinline=True)
allocating = _njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


@intrinsic
def scratch(_: Any, size: Any, dtype: Any) -> Any:
    """An uninitialised array of `size` elements that starts on a cache line."""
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


@allocating
def zeros(size: int, dtype: Any) -> Any:
    array = scratch(size, dtype)
    for index in range(size):
        array[np.uintp(index)] = 0
    return array


def read_only(array: np.ndarray) -> np.ndarray:
    """A read-only view to pass to a kernel.

    numba compiles a function once for writable arrays and again for read-only ones. Always passing
    the second kind saves a compilation.
    """
    view = array.view()
    view.flags.writeable = False
    return view


class _CompilationReporter(event.Listener):
    """Shows a compilation as a progress stage. numba compiles one kernel at a time."""

    depth = 0  # a kernel's helpers are compiled inside it

    def on_start(self, _: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self._report(0)

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self._report(1)

    def _report(self, done: int) -> None:
        for progress in compilation_watchers.copy():
            progress("Compiling kernels (once)", done, 1)


event.register("numba:compile", _CompilationReporter())
