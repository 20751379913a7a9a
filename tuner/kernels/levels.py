"""Normalises the levels of an 8-bit grey image."""

import math
from typing import Any

import numpy as np

from tuner.kernels.compiling import kernel, scratch
from tuner.kernels.simd import at

MEAN, DEVIATION = 128, 20


@kernel
def normalize_regions(
    grey: np.ndarray, regions: np.ndarray, stretch: bool, out: np.ndarray
) -> None:
    """Writes each region (top, left, height, width) to the flat `out`, one after another.

    Each is stretched to 0..255, or else given MEAN and DEVIATION. A flat one becomes MEAN.
    """
    table, pitch, done = scratch(256, np.uint8), grey.shape[1], 0
    for region in range(len(regions)):
        corner = regions[region, 0] * pitch + regions[region, 1]
        height, width = regions[region, 2], regions[region, 3]
        own = out[done : done + height * width]
        done += len(own)
        for y in range(height):
            for x in range(width):
                own[np.uintp(y * width + x)] = at(grey, corner + y * pitch + x)
        least, most, total, squares = 255, 0, 0, 0
        for x in range(len(own)):
            level: Any = np.intp(own[x])
            least, most = level if level < least else least, level if level > most else most
            total, squares = total + level, squares + level * level
        # Measured from a whole number near the mean, the squares are exact and nothing cancels.
        near, mean = total // len(own), total / len(own)
        variance = (squares - near * (2 * total - near * len(own))) / len(own)
        variance -= (mean - near) * (mean - near)
        origin, spread = (least, most - least) if stretch else (mean, math.sqrt(variance))
        gain, offset = (255, 0) if stretch else (DEVIATION, MEAN)
        for level in range(least, most + 1):
            value = (level - origin) * gain / spread + offset + 0.5 if most > least else MEAN
            table[np.uintp(level)] = 0 if value < 0 else 255 if value > 255 else value
        for x in range(len(own)):
            own[x] = table[own[x]]
