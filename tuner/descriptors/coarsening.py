"""ECLMP's histograms at one Q from those at a larger Q, without another pass over the pixels.

A mean is rounded to a multiple of 1 / (Q - 1). If the larger Q - 1 is an odd multiple of the
smaller, every boundary between the coarse levels is also one between the fine levels. So Q = 16
follows exactly from 256, and 8 from 64.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tuner.descriptors.vectors import Vectors
from tuner.kernels.counting import output_arrays
from tuner.kernels.merging import merge_bins


def finest_settings(settings: Sequence[tuple[float, int]]) -> list[tuple[float, int]]:
    """For each (beta, Q), the one among them with the largest Q that it follows from."""
    levels = defaultdict(list)
    for beta, q in settings:
        levels[beta].append(q)
    return [
        (beta, max(fine for fine in levels[beta] if (fine - 1) % (2 * (q - 1)) == q - 1))
        for beta, q in settings
    ]


@lru_cache(16)
def _coarse_bins(fine_q: int, q: int) -> np.ndarray:
    ratio = (fine_q - 1) // (q - 1)
    codes = (np.arange(fine_q) + ratio // 2) // ratio
    return np.add.outer(codes * q, codes).astype(np.uint16).ravel()


def coarsened(fine: Vectors, fine_q: int, q: int) -> Vectors:
    if q == fine_q:
        return fine
    short = fine.values.dtype == np.uint16
    bins, shorts, reals = output_arrays(np.minimum(fine.stops - fine.starts, q * q).sum(), short)
    ends = np.zeros(len(fine) + 1, np.intp)
    rows = fine.starts.copy(), fine.stops.copy(), fine.bins, fine.values  # contiguous
    merge_bins(*rows, _coarse_bins(fine_q, q), q * q, bins, shorts, reals, ends)
    return Vectors(q * q, ends[:-1], ends[1:], fine.totals, bins, shorts if short else reals)
