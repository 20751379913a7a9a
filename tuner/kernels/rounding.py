"""Rounds each pixel's mean of sigmoids to one of Q levels, which is its code (ECLMP's eq. 4).

The float32 path gives a lower and an upper bound on each mean. Where the two round to different
codes, the pixel is uncertain and is computed again in float64.
"""

from typing import Any, NamedTuple

import numpy as np

from tuner.kernels.compiling import helper, inlined
from tuner.kernels.exact import ECLMP, Pattern, exact_code, exact_differences, exact_mean
from tuner.kernels.simd import (
    LANES,
    ROUNDER,
    SHORT_LANES,
    at,
    bits_to_mask,
    bits_to_short_mask,
    convert,
    first_lanes,
    fma,
    load,
    load_short,
    mask_to_bits,
    minimum,
    prefetch,
    rounded_to_uint16,
    splat,
    store,
    where,
)
from tuner.kernels.sweep import BOUNDS
from tuner.kernels.tiles import Tile


class Coder(NamedTuple):
    """The codes to compute, and room for them.

    There is a code for each key, which is a beta with a Q. Keys that share a beta are consecutive.
    """

    betas: np.ndarray
    beta_of: np.ndarray  # by key, its index in `betas`
    levels: np.ndarray  # by key, its Q
    last_bins: np.ndarray  # uint16, by key
    codes: np.ndarray  # uint16 output: a row of codes for each key
    uncertain: np.ndarray  # scratch: by key, the bits of the lanes to redo
    exact: np.ndarray  # float64 scratch: a few pixels' differences


@helper
def _recompute_exactly(
    pattern: Pattern, tile: Tile, coder: Coder, pixel: int, place: int, lane: int
) -> None:
    """Corrects the uncertain codes, for every key, in the short vector that starts at `lane`."""
    size, joint, exact = pattern.ring_size, pattern.operator == ECLMP, coder.exact
    exact_differences(pattern, tile, pixel + lane, exact)
    known = -1
    radial = around = load_short(exact, 0)
    for key in range(len(coder.levels)):
        uncertain = at(coder.uncertain, key) >> lane & first_lanes(SHORT_LANES)
        if uncertain:
            if known != coder.beta_of[key]:
                known = coder.beta_of[key]
                radial = exact_mean(exact[: size * SHORT_LANES], coder.betas[known])
                if joint:
                    around = exact_mean(exact[size * SHORT_LANES :], coder.betas[known])
            q, start = coder.levels[key], key * coder.codes.shape[1] + place + lane
            code = exact_code(radial, q)
            if joint:
                code += exact_code(around, q) * q
            held = load_short(coder.codes, start)
            store(
                coder.codes,
                start,
                where(bits_to_short_mask(uncertain), convert(code, np.uint16), held),
            )


@inlined
def _code(bounds: np.ndarray, start: int, steps: Any, base: Any) -> Any:
    """The lower bound's code plus `base`, which includes ROUNDER; and the uncertain lanes' bits."""
    low = fma(load(bounds, start), steps, base)
    return low, mask_to_bits(low != fma(load(bounds, start + LANES), steps, base))


@inlined
def round_means(
    pattern: Pattern, tile: Tile, coder: Coder, bounds: np.ndarray,
    pixel: int, place: int, valid: int,
) -> None:  # fmt: skip
    """Writes a vector of pixels' codes at `place` in each key's buffer; zero where not `valid`."""
    any_unsure = 0
    for key in range(len(coder.levels)):
        q, beta = np.float32(at(coder.levels, key)), at(coder.beta_of, key)
        steps, base, unsure = q - np.float32(1), splat(ROUNDER), 0
        if pattern.operator == ECLMP:
            around, unsure = _code(bounds, (len(coder.betas) + beta) * BOUNDS, steps, base)
            base = fma(around - ROUNDER, q, base)
        code, radial_unsure = _code(bounds, beta * BOUNDS, steps, base)
        # The ceiling keeps any input from indexing past a histogram.
        code = minimum(rounded_to_uint16(code), at(coder.last_bins, key))
        start = key * coder.codes.shape[1] + place
        store(coder.codes, start, where(bits_to_mask(valid), code, 0))
        prefetch(coder.codes, start + LANES)  # the processor cannot follow so many rows by itself
        unsure = (unsure | radial_unsure) & valid
        coder.uncertain[np.uintp(key)] = unsure
        any_unsure |= unsure
    for lane in range(0, LANES if any_unsure else 0, SHORT_LANES):
        if any_unsure >> lane & first_lanes(SHORT_LANES):
            _recompute_exactly(pattern, tile, coder, pixel, place, lane)
