"""Joint histograms of an image's colours."""

import numpy as np

from tuner.kernels.compiling import kernel
from tuner.kernels.simd import at

# The colour spaces. They differ in what R, G and B are divided by: a constant, their sum at the
# pixel, or each channel's mean over the image.
RGB, CHROMATICITY, GREY_WORLD = range(3)
_BRIGHTEST = 2.5  # in GREY_WORLD, the last bin ends at this multiple of the channel's mean


@kernel
def colour_counts(image: np.ndarray, space: int, bins: int, counts: np.ndarray) -> None:
    """Adds each pixel to one of bins^3 `counts`. Chromaticity has two axes, and uses bins^2."""
    red = green = blue = 256.0
    if space == GREY_WORLD:
        red = green = blue = 0.0
        for pixel in range(0, image.size, 3):
            red += at(image, pixel)
            green += at(image, pixel + 1)
            blue += at(image, pixel + 2)
        area = image.size // 3
        red, green = _BRIGHTEST * (red / area + 1), _BRIGHTEST * (green / area + 1)
        blue = _BRIGHTEST * (blue / area + 1)
    red, green, blue, last = bins / red, bins / green, bins / blue, bins - 1
    for pixel in range(0, image.size, 3):
        r, g = np.float64(at(image, pixel)), np.float64(at(image, pixel + 1))
        b = np.float64(at(image, pixel + 2))
        if space == CHROMATICITY:
            gain = bins / (r + g + b + 3)
            index = min(int((r + 1) * gain), last) * bins + min(int((g + 1) * gain), last)
        else:
            index = min(int(r * red), last) * bins + min(int(g * green), last)
            index = index * bins + min(int(b * blue), last)
        counts[np.uintp(index)] += 1
