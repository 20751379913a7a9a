"""L1 distances between feature vectors, in float32. A gallery is the set that is searched."""

from collections.abc import Iterable

import numpy as np

from tuner.descriptors.vectors import Vectors, common_width
from tuner.kernels.distances import Rows, add_distances

# Distances this close, relatively, are tied: float32 sums depend on their order.
TIED_WITHIN = 1e-6


def triangle_size(images: int) -> int:
    return images * (images - 1) // 2


def _add(queries: Vectors, gallery: Vectors, weight: float, out: np.ndarray) -> None:
    total = gallery.totals[0]
    sides = (gallery,) if queries is gallery else (queries, gallery)
    counts = all(side.values.dtype == np.uint16 and (side.totals == total).all() for side in sides)

    def rows(side: Vectors) -> Rows:
        scales = np.ones(len(side)) if counts else 1 / side.totals
        starts, stops = np.ascontiguousarray(side.starts), np.ascontiguousarray(side.stops)
        return starts, stops, scales, side.bins, side.values

    kinds = [np.empty(0, np.uint16 if counts else real) for real in (np.float32, np.float64)]
    scale = float(weight / total if counts else weight)
    width, triangle = common_width((queries, gallery)), out.ndim == 1
    add_distances(rows(queries), rows(gallery), width, *kinds, scale, triangle, out.ravel())


def pair_distances(vectors: Vectors) -> np.ndarray:
    """The distance matrix below its diagonal, flattened row after row."""
    out = np.zeros(triangle_size(len(vectors)), np.float32)
    _add(vectors, vectors, 1, out)
    return out


def pair_excesses(counts: Vectors) -> np.ndarray:
    """For 16-bit counts of one total: `pair_distances` times half of that, as whole numbers."""
    out = np.zeros(triangle_size(len(counts)), np.float32)
    _add(counts, counts, counts.totals[0] / 2, out)
    return out.astype(np.uint16)


def cross_distances(
    terms: Iterable[tuple[Vectors, Vectors, float]], shape: tuple[int, int]
) -> np.ndarray:
    """(queries, gallery): the weighted sum over (queries, gallery, weight) terms."""
    out = np.zeros(shape, np.float32)
    for queries, gallery, weight in terms:
        _add(queries, gallery, weight, out)
    return out


def first_nearest(distances: np.ndarray, ranks: np.ndarray | None = None) -> np.ndarray:
    """For each row, the column of its minimum. Of tied columns, the first of the lowest rank."""
    least = distances.min(axis=1, keepdims=True)
    tied = distances <= least + TIED_WITHIN * np.abs(least)
    nearest = tied.argmax(axis=1)
    if ranks is not None:
        for row in np.flatnonzero(np.count_nonzero(tied, axis=1) > 1):
            columns = np.flatnonzero(tied[row])
            nearest[row] = columns[ranks[columns].argmin()]
    return nearest
