"""Conversions from colour to one grey channel, and normalisations of that channel.

They are those of the monochrome paper, whose equations are cited. Each result is rounded to 8 bits,
with halves going up. LBP is unaffected by an increasing linear change, so without that rounding no
normalisation could matter.
"""

from collections.abc import Callable

import numpy as np

from tuner.datasets.views import View

MEAN, DEVIATION = 128, 20
_DELTA = 6 / 29


def _weighted_sum(image: np.ndarray, weights: tuple[int, int, int], divisor: int) -> np.ndarray:
    """Whole weights keep an 8-bit image's sums exact, so that an exact half is rounded as one."""
    real = np.float32 if image.dtype == np.uint8 else np.float64
    red, green, blue = (image[..., channel] * real(w) for channel, w in enumerate(weights))
    return (red + green + blue) / divisor


def _xyz(image: np.ndarray) -> np.ndarray:
    return _weighted_sum(image, (228, 737, 30), 1000)  # eq. 2


def _lab(image: np.ndarray) -> np.ndarray:
    y = _xyz(image.astype(np.float64)) / 255
    root = np.where(y < _DELTA**3, y / (3 * _DELTA**2) + 4 / 29, np.cbrt(y))
    return 2.55 * (116 * root - 16)  # eq. 3, taken from 0..100 to 0..255


def _extreme(pick: np.ufunc, image: np.ndarray) -> np.ndarray:
    return pick(pick(image[..., 0], image[..., 1]), image[..., 2])  # reducing that axis is slow


CONVERSIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "xyz": _xyz,
    "lab": _lab,
    "hsv": lambda image: _extreme(np.maximum, image),  # eq. 4
    "hsl": lambda image: _extreme(np.minimum, image) / 2 + _extreme(np.maximum, image) / 2,  # eq. 5
    "hsi": lambda image: _weighted_sum(image, (1, 1, 1), 3),  # eq. 6
    "yuv601": lambda image: _weighted_sum(image, (299, 587, 114), 1000),  # eq. 1
}
NORMALIZATIONS = ("none", "global-average", "global-stretch", "local-average", "local-stretch")


def _to_uint8(values: np.ndarray) -> np.ndarray:
    return (values + 0.5).clip(0, 255).astype(np.uint8)


def convert(image: np.ndarray, conversion: str) -> np.ndarray:
    """From (H, W, 3) on the 0..255 scale to (H, W) uint8."""
    return _to_uint8(CONVERSIONS[conversion](image))


def _normalized(patches: np.ndarray, method: str) -> np.ndarray:
    """Normalises each of (n, H, W) uint8 patches on its own. A flat one becomes mid-grey."""
    rows = patches.reshape(len(patches), -1).astype(np.float64)
    if method == "average":
        rows -= rows.mean(axis=1, keepdims=True)
        spread = np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1])[:, None]
        gain, offset = DEVIATION, MEAN
    else:
        rows -= rows.min(axis=1, keepdims=True)
        spread = rows.max(axis=1, keepdims=True)
        gain, offset = 255, 0
    rows *= gain
    rows /= np.where(spread, spread, 1)
    rows += np.where(spread, offset, MEAN)
    return _to_uint8(rows).reshape(patches.shape)


def normalize(grey: np.ndarray, view: View, normalization: str) -> list[View]:
    """Views of (H, W, 1) images that hold the view's regions, in order, normalised.

    `grey` is the view's image after conversion. A global normalisation uses the statistics of the
    whole image, and a local one those of each region alone.
    """
    scope, _, method = normalization.partition("-")
    if scope != "local":
        whole = _normalized(grey[None], method)[0] if method else grey
        return [view._replace(image=whole[..., None])]
    crops = list(view._replace(image=grey).crops())
    same_shape = len({crop.shape for crop in crops}) == 1
    views = []
    for patches in [np.stack(crops)] if same_shape else [crop[None] for crop in crops]:
        count, height, width = patches.shape
        regions = np.array([(i * height, 0, height, width) for i in range(count)], np.intp)
        views.append(View(_normalized(patches, method).reshape(-1, width, 1), regions, view.name))
    return views
