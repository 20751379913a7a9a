"""Linear filters along one axis, as tables that take in what happens at the edges."""

from typing import NamedTuple

import numpy as np

from tuner.kernels.filters import filter_columns


class Filter(NamedTuple):
    """Output r is the sum over k of `taps[r, k]` times input `sources[r, k]`."""

    sources: np.ndarray
    taps: np.ndarray

    @classmethod
    def of(cls, sources: np.ndarray, taps: np.ndarray) -> "Filter":
        """From arrays that broadcast to (..., k)."""
        both = np.broadcast_arrays(sources.astype(np.intp), taps.astype(float))
        return cls(*(table.reshape(-1, table.shape[-1]).copy() for table in both))

    def down_columns(self, planes: np.ndarray) -> np.ndarray:
        """From (planes, inputs, W) to (planes, W, outputs), which is transposed."""
        out = np.empty((len(planes), planes.shape[2], len(self.taps)), planes.dtype)
        filter_columns(np.ascontiguousarray(planes), self.sources, self.taps, out)
        return out
