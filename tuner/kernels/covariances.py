"""Second moments of per-pixel measurements, from which region covariances are computed.

A measurement is a value or a derivative of one colour plane, at one scale of blurring.
"""

from typing import Any

import numpy as np

from tuner.kernels.compiling import allocating, helper, inlined, kernel, scratch, zeros
from tuner.kernels.moments import CHUNK, add_chunk, sum_lanes
from tuner.kernels.simd import LANES, absolute, at, convert, fma, load, splat, sqrt, store

# What is measured at a pixel. The ACROSS and ALONG curvatures are relative to the gradient.
VALUE, X, Y, XX, YY, XY, LAPLACIAN, GRADIENT, SADDLE, ACROSS, ALONG = range(11)


@helper
def _fill_channels(
    image: np.ndarray, shrink: int, border: int, height: int, width: int, out: np.ndarray
) -> None:
    """R, G and B as means of shrink x shrink pixels, each padded by repeating its edge."""
    pitch, size, length = width + 2 * border, len(out) // 3, 3 * image.shape[1]
    for y in range(height + 2 * border):
        top = min(max(y - border, 0), height - 1) * shrink
        for channel in range(3):
            first = channel * size + y * pitch + border
            for down in range(shrink):
                for across in range(shrink):
                    start = (top + down) * length + 3 * across + channel
                    for x in range(width):
                        value = np.float32(at(image, start + 3 * shrink * x))
                        out[np.uintp(first + x)] += value * np.float32(1 / shrink**2)
            for x in range(border):
                out[first - 1 - x], out[first + width + x] = out[first], out[first + width - 1]


@inlined
def _mean(
    planes: np.ndarray, first: int, mask: np.ndarray, count: int, buffer: np.ndarray
) -> float:
    sums = convert(splat(0), np.float64)
    for pixel in range(0, len(mask), LANES):
        sums += convert(load(planes, first + pixel) * load(mask, pixel), np.float64)
    return sum_lanes(sums, buffer) / count


@helper
def _mix_planes(
    planes: np.ndarray, mask: np.ndarray, count: int, relative: bool, buffer: np.ndarray
) -> None:
    """Turns R, G and B into luminance, red - green and yellow - blue, each of mean zero."""
    size = len(mask)
    for first in range(0, 3 * size, size):
        gain = 1 / (_mean(planes, first, mask, count, buffer) + 2) if relative else 4 / 128
        for pixel in range(first, first + size, LANES):
            value = absolute(load(planes, pixel)) * gain
            store(planes, pixel, value if relative else sqrt(value))
        mean = _mean(planes, first, mask, count, buffer)
        for pixel in range(first, first + size, LANES):
            store(planes, pixel, load(planes, pixel) - mean)
    for pixel in range(0, size, LANES):
        red, green = load(planes, pixel), load(planes, size + pixel)
        blue = load(planes, 2 * size + pixel)
        store(planes, pixel, fma(red, 0.299, fma(green, 0.587, blue * 0.114)))
        store(planes, size + pixel, (red - green) * 3)
        store(planes, 2 * size + pixel, (red + green - blue * 2) * 1.5)


@inlined
def _binomial(planes: np.ndarray, pixel: int, step: int) -> Any:
    return fma(load(planes, pixel), 2, load(planes, pixel - step) + load(planes, pixel + step))


@helper
def _blur(planes: np.ndarray, first: int, size: int, step: int, down: int) -> None:
    """Blurs the plane at `first` by a 3 x 3 binomial filter, into the plane three further on."""
    for pixel in range(first + down + step, first + size - down - step - LANES + 1, LANES):
        sides = _binomial(planes, pixel - down, step) + _binomial(planes, pixel + down, step)
        store(planes, pixel + 3 * size, fma(_binomial(planes, pixel, step), 2, sides) * (1 / 16))


@inlined
def _measure(kind: int, planes: np.ndarray, pixel: int, step: int, down: int) -> Any:
    centre = load(planes, pixel)
    if kind == VALUE:
        return centre
    left, right = load(planes, pixel - step), load(planes, pixel + step)
    above, below = load(planes, pixel - down), load(planes, pixel + down)
    x, y = right - left, below - above
    xx, yy = fma(centre, -2, left + right), fma(centre, -2, above + below)
    if kind <= YY:
        return x if kind == X else y if kind == Y else xx if kind == XX else yy
    if kind == LAPLACIAN:
        return xx + yy
    slope = fma(x, x, y * y)
    if kind == GRADIENT:
        return sqrt(slope)
    falling = load(planes, pixel - down - step) + load(planes, pixel + down + step)
    rising = load(planes, pixel - down + step) + load(planes, pixel + down - step)
    xy = (falling - rising) * 0.5  # twice the mixed derivative
    if kind == XY:
        return xy
    if kind == SADDLE:
        return sqrt(fma(xx - yy, xx - yy, xy * xy))
    across = fma(xx * x, x, fma(yy * y, y, xy * x * y)) / (slope + 1e-6)
    return across if kind == ACROSS else xx + yy - across


@allocating
def _moments(
    image: np.ndarray, shrink: int, relative: bool, table: np.ndarray, out: np.ndarray
) -> None:
    scales, count = 1 + table[-1, 1], 1 + len(table)  # the rows ascend in scale
    border, height, width = (1 << scales) - 1, image.shape[0] // shrink, image.shape[1] // shrink
    pitch = width + 2 * border
    size = ((height + 2 * border) * pitch // LANES + 2) * LANES + CHUNK
    planes, mask = zeros(3 * scales * size, np.float32), zeros(size, np.float32)
    rows, buffer = scratch(count * CHUNK, np.float32), scratch(LANES, np.float64)
    sums = zeros(count * (count + 1) // 2 * LANES, np.float32)
    margin = border * pitch + border
    for y in range(height):
        for x in range(width):
            mask[np.uintp(margin + y * pitch + x)] = 1
    _fill_channels(image, shrink, border, height, width, planes[: 3 * size])
    _mix_planes(planes, mask, height * width, relative, buffer)
    for plane in range(3 * (scales - 1)):
        _blur(planes, plane * size, size, 1 << plane // 3, pitch << plane // 3)

    end = margin + (height - 1) * pitch + width
    for chunk, start in enumerate(range(margin, end, CHUNK)):
        for pixel in range(0, CHUNK, LANES):
            store(rows, pixel, load(mask, start + pixel))
        for row in range(1, count):
            scale, kind, rooted = table[row - 1, 1], table[row - 1, 2], table[row - 1, 3]
            first = (3 * scale + table[row - 1, 0]) * size + start
            for pixel in range(0, CHUNK, LANES):
                value = _measure(kind, planes, first + pixel, 1 << scale, pitch << scale)
                value = sqrt(absolute(value)) if rooted else value
                store(rows, row * CHUNK + pixel, value * load(rows, pixel))
        add_chunk(rows, chunk, start + CHUNK >= end, sums, buffer, out)


@kernel
def measurement_moments(
    images: np.ndarray, shrink: int, relative: bool, table: np.ndarray, out: np.ndarray
) -> None:
    """For each image, the lower triangle of the sum of m m' over its pixels.

    Here m is 1 and the measurements. Each row of `table` is a measurement: plane (0 to 2), scale,
    kind, and whether to take the root of its magnitude. Scale s is blurred s times, and its
    differences span 2^s pixels each way.
    """
    for number in range(len(images)):
        _moments(images[number], shrink, relative, table, out[number])
