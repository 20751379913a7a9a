"""Samples a ring round each of a vector of pixels, and subtracts the centre, in float32.

A sample falls in a cell of four pixels. Its bilinear value is the cell's top left corner plus a
weighted sum of the steps, which are the differences between those pixels. The squared length of an
interpolated colour is the interpolated squared length less weighted squared steps:

    |sum w_i c_i|^2 = sum w_i |c_i|^2 - sum over i < j of w_i w_j |c_i - c_j|^2

So the corners and steps of a tile are computed once, each as a layer of one array, and a sample is
a dot product. The centre is subtracted from the corner first, so rounding errors scale with the
local contrast, not with the brightness.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tuner.kernels.compiling import helper, inlined
from tuner.kernels.exact import Pattern
from tuner.kernels.simd import (
    absolute,
    at,
    convert,
    fma,
    load,
    maximum,
    store,
)
from tuner.kernels.tiles import PITCH, Tile

# Where each layer starts. REST is the error of rounding CORNER to float32; 8-bit images have none.
CORNER, STEP_X, STEP_Y, STEP_XY, ACROSS, DOWN, DIAGONALS, REST = range(0, 8 * PITCH, PITCH)
LAYERS, TAPS = 8, 7
SAMPLING_ERROR = 2.4e-7  # of a difference, relative to the local contrast


class Sampler(NamedTuple):
    layers: np.ndarray  # float32
    weights: np.ndarray  # float32: TAPS per point
    cells: np.ndarray  # two per point: its cell's offset from the centre, and 0 if it is on a pixel
    differences: np.ndarray  # float32: room for a pixel's differences, a vector to a row


@helper
def set_stencil(points: np.ndarray, width: int, sampler: Sampler) -> None:
    """Computes each ring point's cell and interpolation weights, for a tile of this width."""
    weights = sampler.weights
    for p in range(len(points)):
        left, top = math.floor(points[p, 0]), math.floor(points[p, 1])
        fx, fy = points[p, 0] - left, points[p, 1] - top
        across, down = fx * (1 - fx), fy * (1 - fy)
        sampler.cells[2 * p], sampler.cells[2 * p + 1] = top * width + left, fx + fy > 0
        first = p * TAPS
        weights[first], weights[first + 1] = fx, fy
        weights[first + 2], weights[first + 3] = -across * (1 - fy) * (1 - fy), -across * fy * fy
        weights[first + 4], weights[first + 5] = -down * (1 - fx) * (1 - fx), -down * fx * fx
        weights[first + 6] = -across * down


@inlined
def _cell(tile: Tile, upper: int) -> Any:
    planes, lower = tile.planes, upper + tile.width
    return (
        load(planes, upper),
        load(planes, upper + 1),
        load(planes, lower),
        load(planes, lower + 1),
    )


@inlined
def fill_layers(pattern: Pattern, tile: Tile, layers: np.ndarray, pixel: int) -> None:
    """The layers of a vector of cells."""
    a, b, c, d = _cell(tile, pixel)
    if pattern.squared:
        across, down = (b - a) * (b - a), (c - a) * (c - a)
        diagonals = fma(d - a, d - a, (c - b) * (c - b))
        a, b, c, d = a * a, b * b, c * c, d * d
        for plane in (PITCH, 2 * PITCH):
            e, f, g, h = _cell(tile, plane + pixel)
            a, b, c, d = fma(e, e, a), fma(f, f, b), fma(g, g, c), fma(h, h, d)
            across, down = fma(f - e, f - e, across), fma(g - e, g - e, down)
            diagonals = fma(h - e, h - e, fma(g - f, g - f, diagonals))
        store(layers, pixel + ACROSS, convert(across, np.float32))
        store(layers, pixel + DOWN, convert(down, np.float32))
        store(layers, pixel + DIAGONALS, convert(diagonals, np.float32))
    corner = convert(a, np.float32)
    store(layers, pixel + CORNER, corner)
    if tile.planes.itemsize == 8:
        store(layers, pixel + REST, convert(a - convert(corner, tile.planes.dtype), np.float32))
    store(layers, pixel + STEP_X, convert(b - a, np.float32))
    store(layers, pixel + STEP_Y, convert(c - a, np.float32))
    store(layers, pixel + STEP_XY, convert((d - c) - (b - a), np.float32))


@inlined
def centre_of(sampler: Sampler, pixel: int) -> Any:
    return load(sampler.layers, pixel + CORNER), load(sampler.layers, pixel + REST)


@inlined
def sample(
    pattern: Pattern, tile: Tile, sampler: Sampler, p: int, pixel: int, centre: Any, contrast: Any
) -> Any:
    """Ring point `p` minus the centre, times the divisor; and the updated `contrast`.

    `contrast` is the largest absolute difference so far between a cell's corner and the centre.
    """
    layers, weights = sampler.layers, sampler.weights
    cell, first = at(sampler.cells, 2 * p) + pixel, p * TAPS
    value = load(layers, cell + CORNER) - centre[0]
    if tile.planes.itemsize == 8:
        value += load(layers, cell + REST) - centre[1]
    contrast = maximum(contrast, absolute(value))
    if at(sampler.cells, 2 * p + 1):
        fx, fy = at(weights, first), at(weights, first + 1)
        slope = fma(load(layers, cell + STEP_XY), fx, load(layers, cell + STEP_Y))
        value = fma(slope, fy, fma(load(layers, cell + STEP_X), fx, value))
        if pattern.squared:
            curve = load(layers, cell + ACROSS) * at(weights, first + 2)
            curve = fma(load(layers, cell + ACROSS + tile.width), at(weights, first + 3), curve)
            curve = fma(load(layers, cell + DOWN), at(weights, first + 4), curve)
            curve = fma(load(layers, cell + DOWN + 1), at(weights, first + 5), curve)
            value += fma(load(layers, cell + DIAGONALS), at(weights, first + 6), curve)
    return value, contrast
