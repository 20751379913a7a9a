"""Where genes start, and the bounds that they must keep within."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tuner.errors import TunerError
from tuner.search.ga.stream import Floats

DEFAULT_WIDTH = 20  # of MATLAB's initial range, -10 to 10


class Range(NamedTuple):
    """Two ends for each gene."""

    low: Floats
    high: Floats

    def confine(self, genes: Floats, margin: Floats) -> Floats:
        """Puts a gene that is outside by `margin` or less on the bound, and reflects one beyond.

        Reflection alone would never reach an optimum on a bound. Without it, wide mutations would
        put most genes there.
        """
        low, high = self
        with np.errstate(invalid="ignore", divide="ignore"):  # an end may be infinite, or both one
            width, excess = high - low, np.maximum(low - genes, genes - high)
            inward = np.where(excess < width, excess, width - np.abs(excess % (2 * width) - width))
            folded = np.where(genes < low, low + inward, high - inward)
        return np.where((excess > margin) & (width > 0), folded, genes).clip(low, high)


def _ends(name: str, given: ArrayLike | None, nvars: int, default: float) -> Floats:
    try:
        ends = np.asarray(() if given is None else given)
        if ends.size == 0:  # MATLAB's []
            return np.full(nvars, default)
        if ends.dtype.kind in "iuf" and not (np.isnan(ends) | (ends == -default)).any():
            return np.broadcast_to(ends.squeeze(), nvars).astype(float)
    except ValueError:
        pass
    raise TunerError(
        f"{name} must be one number or {nvars}, with {default} for no bound, not {given!r}."
    )


def checked_bounds(lb: ArrayLike | None, ub: ArrayLike | None, nvars: int) -> Range | None:
    """None if no variable has a bound."""
    bounds = Range(_ends("lb", lb, nvars, -np.inf), _ends("ub", ub, nvars, np.inf))
    if (bounds.low > bounds.high).any():
        raise TunerError(f"lb must be no greater than ub, but they are {lb!r} and {ub!r}.")
    return bounds if np.isfinite(bounds).any() else None


def starting_range(given: ArrayLike | None, bounds: Range | None, nvars: int) -> Range:
    """By default the bounds, with MATLAB's usual width where a variable lacks one or both."""
    low, high = bounds or Range(np.full(nvars, -np.inf), np.full(nvars, np.inf))
    if given is None:
        below = np.where(np.isfinite(high), high - DEFAULT_WIDTH, -DEFAULT_WIDTH / 2)
        low = np.where(np.isfinite(low), low, below)
        return Range(low, np.where(np.isfinite(high), high, low + DEFAULT_WIDTH))
    first, last = _given_range(given, nvars)
    if ((first > high) | (last < low)).any():
        raise TunerError(f"initial_range lies outside lb and ub: {given!r}.")
    return Range(np.maximum(first, low), np.minimum(last, high))


def _given_range(given: ArrayLike, nvars: int) -> Range:
    try:
        pair = np.asarray(given, dtype=float)
        ends = np.broadcast_to(pair.T, (nvars, 2)).T
        if len(pair) == 2 and np.isfinite(ends).all() and (ends[0] <= ends[1]).all():
            return Range(*ends)
    except (TypeError, ValueError):
        pass
    raise TunerError(
        f"initial_range must be (low, high) with finite low <= high, both numbers or both lists "
        f"of {nvars}, not {given!r}."
    )
