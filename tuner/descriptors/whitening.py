"""Shrinks the directions in which a block's vectors vary within a class, such as with the light."""

from collections.abc import Hashable, Sequence

import numpy as np

from tuner.datasets.dataset import numbered
from tuner.errors import TunerError
from tuner.records import Whitening

# These three were chosen by cross-validation inside training images.
AXES = 32
_FLOOR = 0.005  # a direction with this share of the variation shrinks by the root of two
_GAIN = 2.0  # on the block's spread as the search weighted it: whitened, it deserves more say
_NOISE = 1e-4  # vectors that differ by no more are alike


def _variation(rows: np.ndarray, keys: Sequence[Hashable]) -> np.ndarray:
    """The covariance of the rows that share a key, with a trace of one if they vary at all."""
    sets = numbered(keys)
    sums = np.zeros((sets.max() + 1, rows.shape[1]))
    np.add.at(sums, sets, rows)
    residuals = rows - (sums / np.bincount(sets)[:, None])[sets]
    return residuals.T @ residuals / max(np.square(residuals).sum(), len(rows) * _NOISE**2)


def _spread(rows: np.ndarray) -> float:
    return float(np.abs(rows - rows.mean(axis=0)).mean()) + _NOISE**2


def learn_whitening(rows: np.ndarray, labels: Sequence[str], groups: Sequence[str]) -> Whitening:
    """Variation within a group, where only the condition changes, counts once more."""
    variation = _variation(rows, labels) + _variation(rows, [*zip(labels, groups, strict=True)])
    variances, directions = (part[..., ::-1][..., :AXES] for part in np.linalg.eigh(variation))
    floor = _FLOOR * max(np.trace(variation), 1)
    axes = (directions * np.sqrt(1 - np.sqrt(floor / (variances.clip(0) + floor)))).T
    step = float(np.abs(axes).max()) / 127 or 1.0
    unscaled = Whitening(1.0, step, np.round(axes / step).astype(np.int8).tobytes())
    return Whitening(_GAIN * _spread(rows) / _spread(whiten(rows, unscaled)), step, unscaled.axes)


def whiten(rows: np.ndarray, whitening: Whitening) -> np.ndarray:
    width = rows.shape[1]
    if len(whitening.axes) != min(AXES, width) * width:
        raise TunerError("The study's whitening does not fit its blocks. Export the study again.")
    axes = np.frombuffer(whitening.axes, np.int8).reshape(-1, width) * whitening.step
    return whitening.gain * (rows - rows @ axes.T @ axes)
