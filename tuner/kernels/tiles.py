"""Copies a tile of an image into flat planes, one after another in one array.

A plane is a channel or a weighted sum of channels. Its rows follow each other with no gap, so that
a vector of pixels can run across the end of a row.
"""

from typing import NamedTuple

import numpy as np

from tuner.kernels.compiling import helper, inlined
from tuner.kernels.simd import LANES, at, store

AREA = 8192  # pixels in a tile; few enough for its working arrays to fit the second-level cache
# The distance from one plane to the next. It is an odd number of cache lines, so that the planes do
# not compete for the same cache sets.
PITCH = AREA + 528


class Tile(NamedTuple):
    planes: np.ndarray  # float32 for 8-bit images, for which that is exact; otherwise float64
    width: int


@inlined
def _ceil_div(a: int, b: int) -> int:
    return (a + b - 1) // b


@helper
def tile_shape(width: int, border: int) -> tuple[int, int]:
    """The most rows and columns in a tile, not counting its border, for a region this wide."""
    widest = AREA // (8 * border)
    widest = 256 if widest > 256 else 90 if widest < 90 else widest
    strips = _ceil_div(width - 2 * border, widest - 2 * border)
    columns = _ceil_div(width - 2 * border, strips)
    return AREA // (columns + 2 * border) - 2 * border, columns


@helper
def fill_tile(
    tile: Tile, image: np.ndarray, mix: np.ndarray, top: int, left: int, height: int
) -> None:
    """Copies the `height` rows from (top, left) on into the tile's planes.

    If `mix` has three rows, the planes are the three channels. Otherwise each row of `mix` gives
    the channels' weights in one plane.
    """
    planes, width, channels = tile.planes, tile.width, image.shape[2]
    real = planes.dtype.type
    # The loops index with unsigned numbers, or LLVM would not vectorise them.
    rows, run = (1, height * width) if width == image.shape[1] else (height, width)
    for row in range(rows):
        first, out = ((top + row) * image.shape[1] + left) * channels, row * width
        if len(mix) == 3:
            for x in range(run):
                for channel in range(3):
                    planes[np.uintp(channel * PITCH + out + x)] = at(image, first + 3 * x + channel)
            continue
        for plane in range(len(mix)):
            red, green, blue = real(mix[plane, 0]), real(mix[plane, 1]), real(mix[plane, 2])
            if channels == 1:
                for x in range(run):
                    planes[np.uintp(plane * PITCH + out + x)] = red * at(image, first + x)
                continue
            for x in range(run):
                pixel = first + 3 * x
                total = red * real(at(image, pixel)) + green * real(at(image, pixel + 1))
                planes[np.uintp(plane * PITCH + out + x)] = total + blue * real(
                    at(image, pixel + 2)
                )
    # The last vectors read a row further. Their lanes are ignored, but stale NaNs are slow.
    for plane in range(len(mix)):
        for spare in range(0, width + 3 * LANES, LANES):
            store(planes, plane * PITCH + height * width + spare, 0)
