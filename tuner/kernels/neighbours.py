"""Leave-one-out nearest neighbours, from weighted sums of cached distance triangles."""

import numpy as np

from tuner.kernels.compiling import kernel, scratch
from tuner.kernels.lanes import LANES, at, fma, greater, least, lesser, load, splat, store, where


@kernel
def nearest_distances(
    pool: np.ndarray, starts: np.ndarray, weights: np.ndarray, tags: np.ndarray, out: np.ndarray
) -> None:
    """For each point and image, the distances to the nearest of its class and of another.

    Point p sums the triangles at `starts[p]` in `pool`, times `weights[p]`. `tags` is float32
    (4, images + LANES): index, class, condition and group. Only images that differ in both of the
    last two may match. `out` is (points, 2, images), and inf where there is no match.
    """
    pitch = tags.shape[1]
    images = pitch - LANES
    same, other = scratch(pitch + LANES, np.float32), scratch(pitch + LANES, np.float32)
    for point in range(len(starts)):
        for column in range(0, pitch, LANES):
            store(same, column, np.inf)
            store(other, column, np.inf)
        for row in range(1, images):
            row_same = row_other = splat(np.inf)
            for column in range(0, row, LANES):
                distance = splat(0)
                for term in range(point * starts.shape[1], (point + 1) * starts.shape[1]):
                    entry = at(starts, term) + row * (row - 1) // 2 + column
                    distance = fma(load(pool, entry), at(weights, term), distance)
                distance = where(load(tags, column) < row, greater(distance, 0), np.inf)
                for kind in (2 * pitch, 3 * pitch):
                    apart = load(tags, kind + column) != at(tags, kind + row)
                    distance = where(apart, distance, np.inf)
                differs = load(tags, pitch + column) != at(tags, pitch + row)
                to_same, to_other = (
                    where(differs, np.inf, distance),
                    where(differs, distance, np.inf),
                )
                row_same, row_other = lesser(row_same, to_same), lesser(row_other, to_other)
                store(same, column, lesser(load(same, column), to_same))
                store(other, column, lesser(load(other, column), to_other))
            same[row], other[row] = least(row_same), least(row_other)
        for column in range(images):
            out[point, 0, column], out[point, 1, column] = same[column], other[column]
