"""Conversions from colour to one grey channel, and normalisations of that channel.

They are those of the monochrome paper, whose equations are cited. Each result is rounded to 8 bits,
with halves going up. LBP is unaffected by an increasing linear change, so without that rounding no
normalisation could matter.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import groupby

import numpy as np

from tuner.datasets.views import View
from tuner.kernels.compiling import read_only
from tuner.kernels.levels import normalize_regions
from tuner.kernels.pixels import mixed

_DELTA = 6 / 29


def _weighted_sum(image: np.ndarray, weights: tuple[int, int, int], divisor: int) -> np.ndarray:
    """Whole weights keep an 8-bit image's sums exact, so that an exact half is rounded as one."""
    return mixed(image[None], np.array([weights], float))[0, 0] / divisor


def _xyz(image: np.ndarray) -> np.ndarray:
    return _weighted_sum(image, (228, 737, 30), 1000)  # eq. 2


def _lab(image: np.ndarray) -> np.ndarray:
    y = _xyz(image) / 255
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


def convert(image: np.ndarray, conversion: str) -> np.ndarray:
    """From (H, W, 3) on the 0..255 scale to (H, W) uint8."""
    return (CONVERSIONS[conversion](image) + 0.5).astype(np.uint8)


def _normalized(grey: np.ndarray, regions: np.ndarray, method: str) -> np.ndarray:
    """Regions of one shape, each normalised on its own, one below another: (n H, W, 1)."""
    _, _, height, width = regions[0].tolist()
    out = np.empty(len(regions) * height * width, np.uint8)
    normalize_regions(read_only(grey), regions, method == "stretch", out)
    return out.reshape(-1, width, 1)


@lru_cache(maxsize=256)
def _stacked_regions(count: int, height: int, width: int) -> np.ndarray:
    return np.array([(i * height, 0, height, width) for i in range(count)], np.intp)


def normalize(grey: np.ndarray, view: View, normalization: str) -> list[View]:
    """Views of (H, W, 1) images that hold the view's regions, in order, normalised.

    `grey` is the view's image after conversion. A global normalisation uses the statistics of the
    whole image, and a local one those of each region alone.
    """
    scope, _, method = normalization.partition("-")
    if scope != "local":
        whole = _stacked_regions(1, *grey.shape)
        image = _normalized(grey, whole, method) if method else grey[..., None]
        return [View(image, view.regions, view.name)]
    views, done = [], 0
    for shape, alike in groupby(view.regions[:, 2:].tolist()):
        regions = view.regions[done : done + len(list(alike))]
        image = _normalized(grey, regions, method)
        views.append(View(image, _stacked_regions(len(regions), *shape), view.name))
        done += len(regions)
    return views
