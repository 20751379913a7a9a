"""How much of an image's brightness survives openings and closings by lines of growing length.

SciPy visits every pixel of a diagonal line. Here a line of any direction is a stride in the
flattened image, and takes a logarithmic number of whole-array operations.
"""

from itertools import product

import numpy as np

from tuner.descriptors.baselines.channels import measured, ratio, rgb

LENGTHS = range(3, 29, 2)
_MARGIN = LENGTHS[-1]
_OPENING, _CLOSING = (np.minimum, np.maximum), (np.maximum, np.minimum)


def _along_line(extreme: np.ufunc, flat: np.ndarray, stride: int, length: int) -> np.ndarray:
    """The extreme of `length` values `stride` apart, from each start that has so many."""
    covered = 1
    while covered < length:
        more = min(covered, length - covered)
        flat = extreme(flat[:, : -more * stride], flat[:, more * stride :])
        covered += more
    return flat


def granulometry(channels: np.ndarray) -> np.ndarray:
    """(channels, 2, lengths): the opened and the closed image's sum, over the image's own.

    Each is the mean over four directions. The image is mirrored at its edges.
    """
    count, height, width = channels.shape
    flat = np.pad(channels, ((0, 0), (_MARGIN,) * 2, (_MARGIN,) * 2), "symmetric").reshape(
        count, -1
    )
    pitch = width + 2 * _MARGIN
    strides = (1, pitch - 1, pitch, pitch + 1)
    sums = []
    for (first, second), length, stride in product((_OPENING, _CLOSING), LENGTHS, strides):
        result = _along_line(second, _along_line(first, flat, stride, length), stride, length)
        start = _MARGIN * (pitch + 1) - (length - 1) * stride
        rows = result[:, start : start + height * pitch].reshape(count, height, pitch)
        sums.append(rows[..., :width].sum(axis=(1, 2)))
    means = np.reshape(sums, (2, len(LENGTHS), len(strides), count)).mean(axis=2)
    return ratio(means, channels.sum(axis=(1, 2)), 1).transpose(2, 0, 1)


GRANULOMETRY = measured(granulometry, rgb)
