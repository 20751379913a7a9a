"""Copies part of an image into flat planes, so that a vector of pixels can run across row ends."""

from typing import NamedTuple

import numpy as np

from tuner.kernels.compiling import helper
from tuner.kernels.simd import LANES, at, store

AREA = 8192  # pixels in a tile; with its layers it stays in the second-level cache
# From one plane to the next. An odd number of cache lines keeps planes out of each other's sets.
PITCH = AREA + 528


class Tile(NamedTuple):
    planes: np.ndarray  # float32 for 8-bit images, whose mixes it holds exactly; otherwise float64
    width: int


@helper
def tile_shape(width: int, border: int) -> tuple[int, int]:
    """The most rows and columns that a tile of a region codes, borders apart."""
    widest = AREA // (8 * border)
    widest = 256 if widest > 256 else 90 if widest < 90 else widest
    strips = -((2 * border - width) // (widest - 2 * border))
    columns = -((2 * border - width) // strips)
    return AREA // (columns + 2 * border) - 2 * border, columns


@helper
def fill_tile(
    tile: Tile, image: np.ndarray, mix: np.ndarray, top: int, left: int, height: int
) -> None:
    """The three channels if `mix` has three rows; otherwise their sums, weighted by its rows."""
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
