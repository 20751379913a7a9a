"""Openings by lines. A line of any direction is a stride in the flattened image."""

import numpy as np

from tuner.kernels.compiling import helper, kernel, scratch
from tuner.kernels.simd import LANES, at, load, maximum, minimum, store


@helper
def _erode(values: np.ndarray, gap: int, length: int) -> None:
    for x in range(0, length, LANES):
        store(values, x, minimum(load(values, x), load(values, x + gap)))


@helper
def _dilate(source: np.ndarray, near: int, far: int, length: int, out: np.ndarray) -> None:
    for x in range(0, length, LANES):
        further = maximum(load(source, x + near), load(source, x + far))
        store(out, x, maximum(load(source, x), further))


@helper
def _total(values: np.ndarray, pitch: int, height: int, width: int, columns: np.ndarray) -> float:
    for x in range(width):
        columns[x] = 0
    for y in range(height):
        for x in range(width):
            columns[x] += at(values, y * pitch + x)
    total = 0.0
    for x in range(width):
        total += columns[x]
    return total


@kernel
def opening_sums(planes: np.ndarray, margin: int, columns: np.ndarray, out: np.ndarray) -> None:
    """Adds to `out[p, i]` the sums of plane p's openings by four lines of 2 i + 3 pixels.

    The planes have a `margin` of at least the longest line, which is not summed. `columns` is
    working space for each column's sum, of a type that holds it.
    """
    count, rows, pitch = planes.shape
    height, width, size = rows - 2 * margin, pitch - 2 * margin, rows * pitch
    eroded, opened = scratch(size + LANES, planes.dtype), scratch(size + LANES, planes.dtype)
    corner, span = margin * (pitch + 1), (height - 1) * pitch + width
    for plane in range(count):
        for stride in (1, pitch - 1, pitch, pitch + 1):
            for x in range(size):
                eroded[x] = at(planes, plane * size + x)
            _erode(eroded, stride, size - stride)
            for index in range(out.shape[1]):
                # Each value becomes the least on the line that starts there.
                length = 2 * index + 3
                _erode(eroded, 2 * stride if index else stride, size - 2 * stride)
                # Then the greatest of those over the lines that hold a pixel, by trebling.
                source, covered = eroded[corner - (length - 1) * stride :], 1
                while covered < length:
                    more = 2 * covered if 3 * covered < length else length - covered
                    covered += more
                    needed = span + (length - covered) * stride
                    _dilate(source, more // 2 * stride, more * stride, needed, opened)
                    source = opened
                out[plane, index] += _total(opened, pitch, height, width, columns)
