"""How much of an image's brightness survives openings and closings by lines of growing length."""

import numpy as np

from tuner.descriptors.baselines.channels import measured, planes_of, ratio, rgb
from tuner.kernels.morphology import opening_sums

LENGTHS = range(3, 29, 2)
DIRECTIONS = 4
_MARGIN = LENGTHS[-1]


def granulometry(channels: np.ndarray) -> np.ndarray:
    """(planes, 2, lengths): the opened and the closed plane's sum, over the plane's own.

    Each is the mean over the directions. The image is mirrored at its edges.
    """
    planes = planes_of(channels)
    count, height, width = planes.shape
    padded = np.pad(planes, ((0, 0), (_MARGIN,) * 2, (_MARGIN,) * 2), "symmetric")
    columns = np.empty(width, np.uint32 if planes.dtype == np.uint8 else float)
    opened, negative_opened = np.zeros((2, count, len(LENGTHS)))
    opening_sums(padded, _MARGIN, columns, opened)
    opening_sums(255 - padded, _MARGIN, columns, negative_opened)
    closed = DIRECTIONS * 255 * height * width - negative_opened
    means = np.stack([opened, closed], axis=1) / DIRECTIONS
    return ratio(means, planes.sum(axis=(1, 2), keepdims=True), 1)


GRANULOMETRY = measured(granulometry, rgb)
