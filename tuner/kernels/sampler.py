"""Differences round a ring, for a vector of neighbouring pixels at once, in float32.

A bilinear sample is its cell's corner plus a weighted sum of the cell's steps. The squared length
of an interpolated colour is the interpolated squared length less weighted squared steps:

    |sum w_i c_i|^2 = sum w_i |c_i|^2 - sum over i < j of w_i w_j |c_i - c_j|^2

So each image row is turned once into a few layers, held in a small circular buffer, and a sample is
a dot product. The centre is subtracted from the corner first, so rounding errors scale with the
local contrast and not with the brightness.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tuner.kernels.compiling import helper, inlined
from tuner.kernels.exact import ECLMP, Pattern
from tuner.kernels.lanes import LANES, at, convert, fma, greater, load, magnitude, splat, store

PITCH = 336  # a layer's length: an odd number of cache lines, which spreads rows over the cache
MAX_RADIUS = 100  # leaves room for a strip of pixels between the two borders
# The layers of a row. REST is what float32 cannot hold of CORNER; it is zero for 8-bit images.
CORNER, REST, STEP_X, STEP_Y, STEP_XY, TOP, BOTTOM, SIDE, DIAGONALS = range(0, 9 * PITCH, PITCH)
ROW = 9 * PITCH
TAPS = 8
MIXED_ROW = 3 * PITCH


class Sampler(NamedTuple):
    mixed: np.ndarray  # float64: two image rows, each as its plane or its three channels
    layers: np.ndarray  # float32: `depth` rows of layers
    depth: int
    weights: np.ndarray  # float32: TAPS per point
    cells: np.ndarray  # per point, where its cell lies in `layers` for the current row
    differences: np.ndarray  # float32: the output, one vector after another


@helper
def set_weights(points: np.ndarray, weights: np.ndarray) -> None:
    for p in range(len(points)):
        fx, fy = points[p, 0] - math.floor(points[p, 0]), points[p, 1] - math.floor(points[p, 1])
        across, down = fx * (1 - fx), fy * (1 - fy)
        first = p * TAPS
        weights[first], weights[first + 1], weights[first + 2] = fx, fy, fx * fy
        weights[first + 3], weights[first + 4] = -across * (1 - fy) * (1 - fy), -across * fy * fy
        weights[first + 5], weights[first + 6] = -down * (1 - fx) * (1 - fx), -down * fx * fx
        weights[first + 7] = -across * down


@helper
def mix_row(
    pattern: Pattern, mix: int, y: int, left: int, width: int, out: np.ndarray, start: int
) -> None:
    """Part of an image row as float64, its last pixel repeated to fill a vector."""
    image = pattern.image
    channels = image.shape[2]
    first = (y * image.shape[1] + left) * channels
    red, green, blue = pattern.mix[mix, 0], pattern.mix[mix, 1], pattern.mix[mix, 2]
    # The loops count with unsigned indices, or LLVM would not vectorise them.
    if pattern.squared:
        for x in range(width):
            out[np.uintp(start + x)] = at(image, first + 3 * x)
            out[np.uintp(start + x + PITCH)] = at(image, first + 3 * x + 1)
            out[np.uintp(start + x + 2 * PITCH)] = at(image, first + 3 * x + 2)
    elif channels == 3:
        for x in range(width):
            pixel = first + 3 * x
            total = red * at(image, pixel) + green * at(image, pixel + 1)
            out[np.uintp(start + x)] = total + blue * at(image, pixel + 2)
    else:
        for x in range(width):
            out[np.uintp(start + x)] = red * at(image, first + x)
    for channel in range(3 if pattern.squared else 1):
        end = start + channel * PITCH + width
        store(out, end, at(out, end - 1))
        store(out, end + LANES, at(out, end - 1))


@inlined
def _cell(mixed: np.ndarray, upper: int, lower: int) -> Any:
    return load(mixed, upper), load(mixed, upper + 1), load(mixed, lower), load(mixed, lower + 1)


@helper
def fill_layers(pattern: Pattern, sampler: Sampler, row: int, width: int) -> None:
    """The layers of the cells between the mixed rows `row` and `row + 1`."""
    mixed, layers = sampler.mixed, sampler.layers
    upper, lower = (row & 1) * MIXED_ROW, ((row + 1) & 1) * MIXED_ROW
    start = row % sampler.depth * ROW
    for x in range(0, width + LANES - 1, LANES):
        out = start + x
        if pattern.squared:
            a = b = c = d = top = bottom = side = diagonals = convert(splat(0), np.float64)
            for channel in range(x, x + MIXED_ROW, PITCH):
                e, f, g, h = _cell(mixed, upper + channel, lower + channel)
                a, b, c, d = fma(e, e, a), fma(f, f, b), fma(g, g, c), fma(h, h, d)
                top, bottom = fma(f - e, f - e, top), fma(h - g, h - g, bottom)
                side = fma(g - e, g - e, side)
                diagonals = fma(h - e, h - e, fma(g - f, g - f, diagonals))
            store(layers, out + TOP, convert(top, np.float32))
            store(layers, out + BOTTOM, convert(bottom, np.float32))
            store(layers, out + SIDE, convert(side, np.float32))
            store(layers, out + DIAGONALS, convert(diagonals, np.float32))
        else:
            a, b, c, d = _cell(mixed, upper + x, lower + x)
        corner = convert(a, np.float32)
        store(layers, out + CORNER, corner)
        if pattern.image.itemsize > 1:
            store(layers, out + REST, convert(a - convert(corner, np.float64), np.float32))
        store(layers, out + STEP_X, convert(b - a, np.float32))
        store(layers, out + STEP_Y, convert(c - a, np.float32))
        store(layers, out + STEP_XY, convert((d - c) - (b - a), np.float32))


@helper
def set_cells(points: np.ndarray, sampler: Sampler, row: int) -> None:
    """Points the sampler at a row of pixels."""
    depth = sampler.depth
    slot = row % depth
    for p in range(len(points)):
        cell = slot + math.floor(points[p, 1])
        cell += depth * ((cell < 0) - (cell >= depth))
        sampler.cells[p] = cell * ROW + math.floor(points[p, 0])
    sampler.cells[len(points)] = slot * ROW


@inlined
def _sample(pattern: Pattern, sampler: Sampler, p: int, x: int, centre: Any, rest: Any) -> Any:
    """Point `p` minus the centre, and the size of its largest term."""
    layers, weights = sampler.layers, sampler.weights
    cell, first = at(sampler.cells, p) + x, p * TAPS
    value = load(layers, cell + CORNER) - centre
    if pattern.image.itemsize > 1:
        value += load(layers, cell + REST) - rest
    size = magnitude(value)
    if at(weights, first) + at(weights, first + 1) > 0:
        value = fma(load(layers, cell + STEP_X), at(weights, first), value)
        value = fma(load(layers, cell + STEP_Y), at(weights, first + 1), value)
        value = fma(load(layers, cell + STEP_XY), at(weights, first + 2), value)
        if pattern.squared:
            curve = load(layers, cell + TOP) * at(weights, first + 3)
            curve = fma(load(layers, cell + BOTTOM), at(weights, first + 4), curve)
            curve = fma(load(layers, cell + SIDE), at(weights, first + 5), curve)
            curve = fma(load(layers, cell + SIDE + 1), at(weights, first + 6), curve)
            value += fma(load(layers, cell + DIAGONALS), at(weights, first + 7), curve)
    return value, size


@inlined
def sample_differences(pattern: Pattern, sampler: Sampler, x: int) -> Any:
    """What `exact_differences` gives, times the divisor, for the pixels from column `x`.

    Returns the local contrast, which the rounding errors are proportional to.
    """
    size, out = pattern.ring_size, sampler.differences
    own = at(sampler.cells, len(pattern.points)) + x
    centre, rest = load(sampler.layers, own + CORNER), load(sampler.layers, own + REST)
    total = contrast = splat(0)
    for p in range(size):
        outer, outer_size = _sample(pattern, sampler, p, x, centre, rest)
        store(out, p * LANES, outer)
        total += outer
        if pattern.operator == ECLMP:
            inner, inner_size = _sample(pattern, sampler, size + p, x, centre, rest)
            store(out, (size + 1 + p) * LANES, outer - inner)
            outer_size = greater(outer_size, inner_size)
        contrast = greater(contrast, outer_size)
    if pattern.operator == ECLMP:
        mean = total / (size + 1)
        store(out, size * LANES, 0)
        for p in range(size + 1):
            store(out, p * LANES, load(out, p * LANES) - mean)
    return contrast
