"""From bounds on means to codes. A pixel whose bounds give different codes is redone exactly."""

from typing import Any, NamedTuple

import numpy as np

from tuner.kernels.compiling import helper, inlined
from tuner.kernels.counting import RUN
from tuner.kernels.exact import ECLMP, Pattern, exact_code, exact_differences, exact_mean
from tuner.kernels.simd import (
    FEW,
    LANES,
    ROUNDER,
    at,
    bits,
    convert,
    few_lanes_of,
    first_lanes,
    fma,
    lanes_of,
    lesser,
    load,
    load_few,
    splat,
    store,
    unrounded,
    where,
)
from tuner.kernels.sweep import BOUNDS
from tuner.kernels.tiles import Tile


class Coder(NamedTuple):
    """A key is a beta with a Q. The keys of one beta are neighbours."""

    betas: np.ndarray
    beta_of: np.ndarray  # by key, its index in `betas`
    levels: np.ndarray  # by key, its Q
    last_bins: np.ndarray  # uint16, by key
    codes: np.ndarray  # uint16 output: RUN codes for each key
    doubts: np.ndarray  # scratch: by key, the bits of the lanes to redo
    exact: np.ndarray  # float64 scratch: a few pixels' differences


@helper
def _redo(pattern: Pattern, tile: Tile, coder: Coder, pixel: int, place: int, lane: int) -> None:
    """The few pixels from `lane` on, for each key that has one of them in doubt."""
    size, joint, exact = pattern.ring_size, pattern.operator == ECLMP, coder.exact
    exact_differences(pattern, tile, pixel + lane, exact)
    known = -1
    radial = around = load_few(exact, 0)
    for key in range(len(coder.levels)):
        doubts = at(coder.doubts, key) >> lane & first_lanes(FEW)
        if doubts:
            if known != coder.beta_of[key]:
                known = coder.beta_of[key]
                radial = exact_mean(exact[: size * FEW], coder.betas[known])
                if joint:
                    around = exact_mean(exact[size * FEW :], coder.betas[known])
            q, start = coder.levels[key], key * RUN + place + lane
            code = exact_code(radial, q)
            if joint:
                code += exact_code(around, q) * q
            held = load_few(coder.codes, start)
            store(coder.codes, start, where(few_lanes_of(doubts), convert(code, np.uint16), held))


@inlined
def _code(bounds: np.ndarray, start: int, steps: Any, base: Any) -> Any:
    """Eq. 4's code plus `base`, which includes ROUNDER; and the lanes in doubt."""
    low = fma(load(bounds, start), steps, base)
    return low, bits(low != fma(load(bounds, start + LANES), steps, base))


@inlined
def round_means(
    pattern: Pattern, tile: Tile, coder: Coder, bounds: np.ndarray,
    pixel: int, place: int, valid: int,
) -> None:  # fmt: skip
    """Writes a vector of pixels' codes at `place` in each key's run; zero where not `valid`."""
    any_doubt = 0
    for key in range(len(coder.levels)):
        q, beta = np.float32(at(coder.levels, key)), at(coder.beta_of, key)
        steps, base, doubt = q - np.float32(1), splat(ROUNDER), 0
        if pattern.operator == ECLMP:
            around, doubt = _code(bounds, (len(coder.betas) + beta) * BOUNDS, steps, base)
            base = fma(around - ROUNDER, q, base)
        code, radial_doubt = _code(bounds, beta * BOUNDS, steps, base)
        # The ceiling keeps any input from indexing past a histogram.
        code = lesser(unrounded(code), at(coder.last_bins, key))
        store(coder.codes, key * RUN + place, where(lanes_of(valid), code, 0))
        doubt = (doubt | radial_doubt) & valid
        coder.doubts[np.uintp(key)] = doubt
        any_doubt |= doubt
    for lane in range(0, LANES if any_doubt else 0, FEW):
        if any_doubt >> lane & first_lanes(FEW):
            _redo(pattern, tile, coder, pixel, place, lane)
