"""Leave-one-out nearest neighbours, under weighted sums of cached distance matrices.

Each matrix is stored as a triangle: its entries below the diagonal, row after row.
"""

import numpy as np

from tuner.kernels.compiling import kernel, scratch
from tuner.kernels.simd import (
    LANES,
    at,
    convert,
    fma,
    load,
    maximum,
    minimum,
    reduce_min,
    splat,
    store,
    where,
)


@kernel
def nearest_distances(
    pool: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    divisors: np.ndarray,
    tags: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each point and image, the distances to the nearest image of its class and of another.

    A point is one set of parameters. Its distances are the sum of the triangles at `starts[p]` in
    `pool`, times `weights[p]`. A pool of whole numbers is first divided by `divisors[p]`.

    `tags` is float32 (5, images + LANES): each image's index, class, condition, group and gallery.
    Only images that differ in both condition and group may match. A gallery is a subset of the
    images in which the nearest is found separately.

    `out` is (points, 2, galleries, images), with inf where there is no match.
    """
    pitch, galleries = tags.shape[1], out.shape[2]
    images, size = pitch - LANES, galleries * pitch
    same, other = scratch(size + LANES, np.float32), scratch(size + LANES, np.float32)
    line = scratch(2 * pitch, np.float32)
    for point in range(len(starts)):
        for column in range(0, size, LANES):
            store(same, column, np.inf)
            store(other, column, np.inf)
        for row in range(1, images):
            row_same = row_other = splat(np.inf)
            own = int(tags[4, row]) * pitch
            for column in range(0, row, LANES):
                distance = splat(0)
                for term in range(point * starts.shape[1], (point + 1) * starts.shape[1]):
                    entry = at(starts, term) + row * (row - 1) // 2 + column
                    own_part = convert(load(pool, entry), np.float32)
                    if pool.itemsize == 2:
                        own_part = own_part / at(divisors, term)
                    distance = fma(own_part, at(weights, term), distance)
                distance = where(load(tags, column) < row, maximum(distance, 0), np.inf)
                for kind in (2 * pitch, 3 * pitch):
                    apart = load(tags, kind + column) != at(tags, kind + row)
                    distance = where(apart, distance, np.inf)
                differs = load(tags, pitch + column) != at(tags, pitch + row)
                to_same, to_other = (
                    where(differs, np.inf, distance),
                    where(differs, distance, np.inf),
                )
                row_same, row_other = minimum(row_same, to_same), minimum(row_other, to_other)
                store(same, own + column, minimum(load(same, own + column), to_same))
                store(other, own + column, minimum(load(other, own + column), to_other))
                if galleries > 1:
                    store(line, column, to_same)
                    store(line, pitch + column, to_other)
            if galleries == 1:
                same[row], other[row] = reduce_min(row_same), reduce_min(row_other)
                continue
            for column in range(row):
                slot = np.uintp(int(at(tags, 4 * pitch + column)) * pitch + row)
                same[slot] = min(same[slot], at(line, column))
                other[slot] = min(other[slot], at(line, pitch + column))
        for gallery in range(galleries):
            for column in range(images):
                out[point, 0, gallery, column] = same[gallery * pitch + column]
                out[point, 1, gallery, column] = other[gallery * pitch + column]
