"""From sums of sigmoids to codes. A pixel whose code its error could change is redone exactly."""

from typing import Any, NamedTuple

import numpy as np

from tuner.kernels.compiling import helper, inlined
from tuner.kernels.exact import ECLMP, Pattern, exact_code, exact_differences, exact_mean
from tuner.kernels.lanes import (
    LANES,
    at,
    bits,
    convert,
    floor,
    fma,
    greater,
    lanes_of,
    lesser,
    load,
    lowest_bit,
    splat,
    store,
    where,
)
from tuner.kernels.sigmoid import SUM
from tuner.kernels.tiles import Tile

RUN = 33 * LANES  # codes are held back this long, and then counted a histogram at a time


class Coder(NamedTuple):
    """A key is a beta with a Q. The keys of one beta are neighbours."""

    betas: np.ndarray
    beta_of: np.ndarray  # by key, its index in `betas`
    levels: np.ndarray  # by key, its Q
    codes: np.ndarray  # uint16 output: RUN codes for each key
    doubts: np.ndarray  # scratch: by key, the bits of the lanes to redo
    exact: np.ndarray  # float64 scratch: one pixel's differences


@inlined
def _code(sums: np.ndarray, start: int, count: int, q: Any) -> Any:
    """Eq. 4 times 2 n, where all but one term are whole numbers; and the lanes in doubt."""
    steps, n = q - np.float32(1), np.float32(count)
    exact_part = fma(load(sums, start), steps, n * q + np.float32(0.5))
    low = floor((exact_part + floor(load(sums, start + LANES) * (steps + steps))) * (0.5 / count))
    high = exact_part + floor(load(sums, start + 2 * LANES) * (steps + steps))
    return low, bits(low != floor(high * (0.5 / count)))


@helper
def _redo(pattern: Pattern, tile: Tile, coder: Coder, pixel: int, place: int, lanes: int) -> None:
    size, joint, exact = pattern.ring_size, pattern.operator == ECLMP, coder.exact
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        exact_differences(pattern, tile, pixel + lane, exact)
        known, first, second = -1, 0.0, 0.0
        for key in range(len(coder.levels)):
            if at(coder.doubts, key) >> lane & 1:
                if known != coder.beta_of[key]:
                    known = coder.beta_of[key]
                    first = exact_mean(exact[: size + joint], coder.betas[known])
                    if joint:
                        second = exact_mean(exact[size + 1 :], coder.betas[known])
                q = coder.levels[key]
                code = exact_code(first, q)
                coder.codes[key * RUN + place + lane] = (
                    code * q + exact_code(second, q) if joint else code
                )


@helper
def round_sums(
    pattern: Pattern, tile: Tile, coder: Coder, sums: np.ndarray, pixel: int, place: int, valid: int
) -> None:
    """Writes a vector of pixels' codes at `place` in each key's run; zero where not `valid`."""
    size, joint = pattern.ring_size, pattern.operator == ECLMP
    # The ceiling also keeps any input from indexing past a histogram.
    kept = where(lanes_of(valid), splat(1), 0)
    any_doubt = 0
    for key in range(len(coder.levels)):
        q, beta = np.float32(at(coder.levels, key)), at(coder.beta_of, key)
        code, doubt = _code(sums, beta * SUM, size + joint, q)
        bins = q
        if joint:
            radial, radial_doubt = _code(sums, (len(coder.betas) + beta) * SUM, size, q)
            code, doubt, bins = fma(code, q, radial), doubt | radial_doubt, q * q
        code = lesser(greater(code, 0), kept * (bins - np.float32(1)))
        store(coder.codes, key * RUN + place, convert(code, np.uint16))
        coder.doubts[np.uintp(key)] = doubt
        any_doubt |= doubt
    if any_doubt & valid:
        _redo(pattern, tile, coder, pixel, place, any_doubt & valid)
