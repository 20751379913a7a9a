"""Local histograms of the gradient's direction, as in SIFT and HOG, and their second moments."""

import math

import numpy as np

from tuner.kernels.compiling import allocating, helper, kernel, scratch, zeros
from tuner.kernels.moments import CHUNK, add_chunk
from tuner.kernels.simd import LANES, load, store

DIRECTIONS = 8
# The rows and columns, from the cell above and to the left, in the order in which directions turn.
CORNERS = ((2, 2), (2, 0), (0, 0), (0, 2))
MEASUREMENTS = len(CORNERS) * DIRECTIONS
_DIAGONAL = np.float32(math.sqrt(0.5))
_ENERGY_FLOOR = np.float32(1e-5)  # keeps the noise of a flat area from filling its histogram


@helper
def _blur(plane: np.ndarray, spare: np.ndarray) -> None:
    """A 3 x 3 binomial filter, in place, with the edges repeated. `spare` is at least as large."""
    height, width = plane.shape
    for y in range(height):
        above, row, below, out = (
            plane[max(y - 1, 0)],
            plane[y],
            plane[min(y + 1, height - 1)],
            spare[y],
        )
        for x in range(width):
            out[x] = (above[x] + below[x] + row[x] + row[x]) * np.float32(1 / 16)
    for y in range(height):
        row, out = spare[y], plane[y]
        for x in range(width - 2):
            out[x + 1] = row[x] + row[x + 2] + row[x + 1] + row[x + 1]
        out[0] = 3 * row[0] + row[min(1, width - 1)]
        out[width - 1] = 3 * row[width - 1] + row[max(width - 2, 0)]


@helper
def _relative_luminance(image: np.ndarray, out: np.ndarray) -> None:
    """Luminance over its mean, which undoes the strength of the light."""
    total = 0.0
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            value = 0.299 * image[y, x, 0] + 0.587 * image[y, x, 1] + 0.114 * image[y, x, 2]
            out[y, x] = value
            total += value
    gain = np.float32(1 / (total / out.size + 2))
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] *= gain


@helper
def _halve(plane: np.ndarray, spare: np.ndarray, out: np.ndarray) -> None:
    """The next level of a pyramid. It leaves `plane` blurred."""
    _blur(plane, spare)
    for y in range(out.shape[0]):
        upper, lower = plane[2 * y], plane[2 * y + 1]
        for x in range(out.shape[1]):
            out[y, x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) / 4


@helper
def _add_energy(slopes: np.ndarray, forwards: np.ndarray, backwards: np.ndarray) -> None:
    """Adds a row's squared slopes to its cells, in one direction or the other by their signs."""
    zero, quarter = np.float32(0), np.float32(0.25)
    for x in range(len(forwards)):
        left, right = slopes[2 * x], slopes[2 * x + 1]
        forwards[x] += (max(left, zero) ** 2 + max(right, zero) ** 2) * quarter
        backwards[x] += (min(left, zero) ** 2 + min(right, zero) ** 2) * quarter


@helper
def _direction_histograms(plane: np.ndarray, spare: np.ndarray, cells: np.ndarray) -> None:
    """Fills the first DIRECTIONS planes of `cells`, zeroed, whose entries cover 2 x 2 pixels each.

    An entry is the fourth root of that direction's share of the energy around it. The last plane is
    left with that energy. `spare` is as wide as `plane`, and has at least as many rows, and four.
    """
    height, width = plane.shape
    half = np.float32(0.5)
    across, falling, down, rising = spare[0], spare[1], spare[2], spare[3]
    for y in range(2 * cells.shape[1]):
        above, row, below = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)]
        for x in range(width - 2):
            across[x + 1] = (row[x + 2] - row[x]) * half
        across[0], across[width - 1] = row[1] - row[0], row[width - 1] - row[width - 2]
        gain = half if 0 < y < height - 1 else np.float32(1)
        for x in range(width):
            down[x] = (below[x] - above[x]) * gain
        for x in range(width):
            falling[x] = (down[x] + across[x]) * _DIAGONAL
            rising[x] = (down[x] - across[x]) * _DIAGONAL
        for axis in range(DIRECTIONS // 2):
            _add_energy(spare[axis], cells[axis, y // 2], cells[axis + DIRECTIONS // 2, y // 2])

    energy = cells[DIRECTIONS]
    for direction in range(DIRECTIONS):
        _blur(cells[direction], spare)
        for y in range(energy.shape[0]):
            for x in range(energy.shape[1]):
                energy[y, x] += cells[direction, y, x] * np.float32(1 / DIRECTIONS)
    for _ in range(3):
        _blur(energy, spare)
    for direction in range(DIRECTIONS):
        for y in range(energy.shape[0]):
            for x in range(energy.shape[1]):
                share = cells[direction, y, x] / (energy[y, x] + _ENERGY_FLOOR)
                cells[direction, y, x] = math.sqrt(math.sqrt(share))


@allocating
def _corner_moments(cells: np.ndarray, out: np.ndarray) -> None:
    """The planes are padded by repeating their edges, and flattened, so a corner is an offset."""
    _, height, width = cells.shape
    pitch = width + 2
    size = (height + 2) * pitch + CHUNK
    planes, mask = zeros(DIRECTIONS * size, np.float32), zeros(size, np.float32)
    for direction in range(DIRECTIONS):
        for y in range(height + 2):
            row, first = (
                cells[direction, min(max(y - 1, 0), height - 1)],
                direction * size + y * pitch,
            )
            for x in range(width):
                planes[np.uintp(first + 1 + x)] = row[x]
            planes[first], planes[first + width + 1] = row[0], row[width - 1]
    for y in range(height):
        for x in range(width):
            mask[np.uintp(y * pitch + x)] = 1
    rows, buffer = scratch(len(out) * CHUNK, np.float32), scratch(LANES, np.float64)
    sums, end = zeros(len(out) * (len(out) + 1) // 2 * LANES, np.float32), height * pitch - 2
    for chunk, start in enumerate(range(0, end, CHUNK)):
        for point in range(0, CHUNK, LANES):
            store(rows, point, load(mask, start + point))
        for measurement in range(MEASUREMENTS):
            down, across = CORNERS[measurement // DIRECTIONS]
            first = measurement % DIRECTIONS * size + down * pitch + across + start
            for point in range(0, CHUNK, LANES):
                value = load(planes, first + point) * load(rows, point)
                store(rows, (1 + measurement) * CHUNK + point, value)
        add_chunk(rows, chunk, start + CHUNK >= end, sums, buffer, out)


@kernel
def gradient_moments(images: np.ndarray, halvings: int, out: np.ndarray) -> None:
    """For each image, the lower triangle of the sum of m m' over its cells.

    Here m is 1 and the histograms at a cell's CORNERS. The halved image must hold one cell.
    """
    _, rows, columns, _ = images.shape
    spare = scratch((rows + 2) * columns, np.float32).reshape(rows + 2, columns)
    for number in range(len(images)):
        height, width = rows, columns
        plane = scratch(height * width, np.float32).reshape(height, width)
        _relative_luminance(images[number], plane)
        for _ in range(halvings):
            height, width = height // 2, width // 2
            larger, plane = plane, scratch(height * width, np.float32).reshape(height, width)
            _halve(larger, spare, plane)
        count = (DIRECTIONS + 1) * (height // 2) * (width // 2)
        cells = zeros(count, np.float32).reshape(DIRECTIONS + 1, height // 2, width // 2)
        _direction_histograms(plane, spare, cells)
        _corner_moments(cells, out[number])
