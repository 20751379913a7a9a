"""Sums the products of measurements over many points, a chunk of points at a time."""

from typing import Any

import numpy as np

from tuner.kernels.compiling import helper, inlined
from tuner.kernels.simd import LANES, at, convert, fma, load, splat, store

CHUNK = 8 * LANES  # points whose measurements stay in the first-level cache
_CHUNKS_IN_FLOAT32 = 64  # beyond which the sums would lose precision


@inlined
def sum_lanes(vector: Any, buffer: np.ndarray) -> float:
    store(buffer, 0, convert(vector, np.float64))
    total = 0.0
    for lane in range(LANES):
        total += at(buffer, lane)
    return total


@helper
def _add_products(rows: np.ndarray, count: int, sums: np.ndarray) -> None:
    """Adds to `sums`, lane by lane, the products of each row with itself and each earlier row."""
    entry = 0
    for i in range(0, count * CHUNK, CHUNK):
        for j in range(0, i + 1, CHUNK):
            total = splat(0)
            for pixel in range(0, CHUNK, LANES):
                total = fma(load(rows, i + pixel), load(rows, j + pixel), total)
            store(sums, entry, load(sums, entry) + total)
            entry += LANES


@helper
def add_chunk(
    rows: np.ndarray, number: int, last: bool, sums: np.ndarray, buffer: np.ndarray, out: np.ndarray
) -> None:
    """Adds the products of the `rows`, each CHUNK long, to the lower triangle of `out`.

    They wait in `sums`, which is zeroed before the first chunk and after the `last`.
    """
    _add_products(rows, len(out), sums)
    if last or (number + 1) % _CHUNKS_IN_FLOAT32 == 0:
        for i in range(len(out)):
            for j in range(i + 1):
                entry = (i * (i + 1) // 2 + j) * LANES
                out[i, j] += sum_lanes(load(sums, entry), buffer)
                store(sums, entry, 0)
