"""Within-class whitening of a block's vectors.

It shrinks the directions in which images of one class differ, for example with the light, so that
distances depend more on the class.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from tuner.datasets.dataset import numbered
from tuner.errors import TunerError
from tuner.records import Whitening

WHITENED = "Covariance"  # the kind of block that gains by it
# These three were chosen by cross-validation inside training images.
AXES = 32
_FLOOR = 0.005  # a direction with this share of the variance is divided by sqrt(2)
# A whitened block is more reliable, so its spread is made this many times what it was when the
# search chose its weight.
_GAIN = 2.0
_NOISE = 1e-4  # smaller differences between vectors are treated as none


def _pooled_covariance(rows: np.ndarray, keys: Sequence[Hashable]) -> np.ndarray:
    """The covariance among rows that share a key, scaled to unit trace if they vary at all."""
    sets = numbered(keys)
    sums = np.zeros((sets.max() + 1, rows.shape[1]))
    np.add.at(sums, sets, rows)
    residuals = rows - (sums / np.bincount(sets)[:, None])[sets]
    return residuals.T @ residuals / max(np.square(residuals).sum(), len(rows) * _NOISE**2)


def _mean_deviation(rows: np.ndarray) -> float:
    return float(np.abs(rows - rows.mean(axis=0)).mean()) + _NOISE**2


def learn_whitening(rows: np.ndarray, labels: Sequence[str], groups: Sequence[str]) -> Whitening:
    """Learns from the covariance within classes plus that within groups.

    Within a group only the condition changes, so that kind of variation is counted twice.
    """
    variation = _pooled_covariance(rows, labels) + _pooled_covariance(
        rows, [*zip(labels, groups, strict=True)]
    )
    variances, directions = (part[..., ::-1][..., :AXES] for part in np.linalg.eigh(variation))
    floor = _FLOOR * max(np.trace(variation), 1)
    axes = (directions * np.sqrt(1 - np.sqrt(floor / (variances.clip(0) + floor)))).T
    step = float(np.abs(axes).max()) / 127 or 1.0
    unscaled = Whitening(1.0, step, np.round(axes / step).astype(np.int8).tobytes())
    return Whitening(
        _GAIN * _mean_deviation(rows) / _mean_deviation(whiten(rows, unscaled)), step, unscaled.axes
    )


def whiten(rows: np.ndarray, whitening: Whitening) -> np.ndarray:
    width = rows.shape[1]
    if len(whitening.axes) != min(AXES, width) * width:
        raise TunerError("The study's whitening does not fit its blocks. Export the study again.")
    axes = np.frombuffer(whitening.axes, np.int8).reshape(-1, width) * whitening.step
    return whitening.gain * (rows - rows @ axes.T @ axes)
