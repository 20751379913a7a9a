"""The baselines' work on single pixels and their nearest neighbours. Arrays are contiguous."""

import math

import numpy as np

from tuner.kernels.compiling import helper, kernel, read_only, scratch
from tuner.kernels.filters import add_rows, clear
from tuner.kernels.simd import at


@kernel
def _mix_channels(images: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(images)):
        image = images[index]
        for mix in range(len(weights)):
            red, green, blue = weights[mix, 0], weights[mix, 1], weights[mix, 2]
            for x in range(len(image)):
                total = red * at(image, 3 * x) + green * at(image, 3 * x + 1)
                out[index, mix, x] = total + blue * at(image, 3 * x + 2)


def mixed(images: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From (images, H, W, 3) to (images, mixes, H, W) float64, with a row of weights for a mix."""
    count, height, width, _ = images.shape
    out = np.empty((count, len(weights), height * width))
    _mix_channels(read_only(np.ascontiguousarray(images).reshape(count, -1, 3)), weights, out)
    return out.reshape(count, -1, height, width)


@kernel
def hues_and_values(images: np.ndarray, out: np.ndarray) -> None:
    """From (images, pixels, 3) to (images, 2, pixels), on the 0..255 scale. Grey has hue 0.

    Many hues lie half way between two levels. The operations are scikit-image's, in its order, so
    that those are rounded the same way.
    """
    for index in range(len(images)):
        image = images[index]
        for x in range(len(image)):
            red, green = at(image, 3 * x) / 255, at(image, 3 * x + 1) / 255
            blue = at(image, 3 * x + 2) / 255
            most, least = (red, green) if red > green else (green, red)
            most, least = blue if blue > most else most, blue if blue < least else least
            sixths, turn = (2.0, blue - red) if green == most else (0.0, green - blue)
            sixths, turn = (4.0, red - green) if blue == most else (sixths, turn)
            hue = (sixths + turn / (most - least)) / 6 if most > least else 0.0
            out[index, 0, x] = 255 * (hue + 1 if hue < 0 else hue)
            out[index, 1, x] = 255 * most


@kernel
def count_codes(codes: np.ndarray, out: np.ndarray) -> None:
    """Adds each row's histogram to that row of `out`, which has a bin for every code."""
    for row in range(len(codes)):
        for x in range(codes.shape[1]):
            out[row, codes[row, x]] += 1


@kernel
def contrast_tangents(
    images: np.ndarray, starts: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """The tangent of the angle between each inner pixel's colour and a weighted mean round it.

    `images` are (images, 3, H, W) float64, and `out` has no channels and no border. `starts` are
    the weights' offsets from the top left of a pixel's square. The angle to black is 0.
    """
    _, _, rows, pitch = images.shape
    count, height, width = out.shape
    middle = (pitch - width) // 2 * (pitch + 1)
    around, places = scratch(3 * width, np.float64), scratch(len(starts), np.intp)
    for index in range(count):
        image = images[index]
        for y in range(height):
            clear(around)
            for channel in range(3):
                for k in range(len(starts)):
                    places[k] = (channel * rows + y) * pitch + starts[k]
                add_rows(image, places, weights, around[channel * width : (channel + 1) * width])
            for x in range(width):
                along = own_square = mean_square = 0.0
                for channel in range(3):
                    own = at(image, (channel * rows + y) * pitch + middle + x)
                    mean = at(around, channel * width + x)
                    along += own * mean
                    own_square += own * own
                    mean_square += mean * mean
                across = own_square * mean_square - along * along
                out[index, y, x] = math.sqrt(across) / along if across > 0 else 0.0


@helper
def _row_gradients(
    plane: np.ndarray, y: int, edges: np.ndarray, sizes: np.ndarray, bins: np.ndarray
) -> None:
    """Central differences. At an edge of the plane, the one that would cross it is 0."""
    height, width = plane.shape
    gap = width if 0 < y < height - 1 else 0
    across, down = sizes[:width], sizes[width:]
    across[0] = across[width - 1] = 0
    for x in range(width - 2):
        across[x + 1] = at(plane, y * width + x + 2) - at(plane, y * width + x)
    for x in range(width):
        rise = at(plane, y * width + x + gap) - at(plane, y * width + x - gap)
        # Opposite gradients have one orientation.
        across[x] = -across[x] if rise < 0 or (rise == 0 and across[x] < 0) else across[x]
        down[x], bins[x] = abs(rise), 0
    for edge in range(len(edges)):
        cosine, sine = edges[edge, 0], edges[edge, 1]
        for x in range(width):
            bins[x] += down[x] * cosine > across[x] * sine
    for x in range(width):
        sizes[x] = math.sqrt(across[x] * across[x] + down[x] * down[x])


@kernel
def gradient_sums(planes: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    """Adds the gradients' magnitudes to `out`: (planes, rows of cells, columns of cells, bins).

    The cells divide the planes evenly. `edges` has the cosine and sine of each angle between bins.
    """
    count, height, width = planes.shape
    cell_height, cell_width = height // out.shape[1], width // out.shape[2]
    sizes, bins = scratch(2 * width, np.float64), scratch(width, np.uintp)
    for plane in range(count):
        for y in range(height):
            _row_gradients(planes[plane], y, edges, sizes, bins)
            for column in range(out.shape[2]):
                cell = out[plane, y // cell_height, column]
                for x in range(column * cell_width, (column + 1) * cell_width):
                    cell[at(bins, x)] += at(sizes, x)
