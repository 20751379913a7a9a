"""CIE XYZ and CIELAB from sRGB under D65, with scikit-image's constants."""

import numpy as np

from tuner.kernels.pixels import mixed

XYZ_FROM_RGB = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_WHITE = np.array([[0.95047], [1], [1.08883]])


def _without_gamma(levels: np.ndarray) -> np.ndarray:
    values = levels / 255
    return np.where(values > 0.04045, ((values + 0.055) / 1.055) ** 2.4, values / 12.92)


_LINEAR_LEVELS = _without_gamma(np.arange(256))


def linear_rgb(images: np.ndarray) -> np.ndarray:
    """From the 0..255 scale to 0..1."""
    return _LINEAR_LEVELS.take(images) if images.dtype == np.uint8 else _without_gamma(images)


def lab_plane(name: str, image: np.ndarray) -> np.ndarray:
    """L, a or b of one image, from just those of X, Y and Z that it needs."""
    needed = {"l": slice(1, 2), "a": slice(0, 2), "b": slice(1, 3)}[name]
    [relative] = mixed(linear_rgb(image)[None], (XYZ_FROM_RGB / _WHITE)[needed])
    roots = np.cbrt(relative)
    np.copyto(roots, 7.787 * relative + 16 / 116, where=relative <= 0.008856)
    if name == "l":
        return 116 * roots[0] - 16
    return (500 if name == "a" else 200) * (roots[0] - roots[1])
