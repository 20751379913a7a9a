"""Feature vectors in sparse rows: at large Q, most bins of a histogram are empty."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Self

import numpy as np

from tuner.errors import TunerError

_EVERY_BIN = np.empty(0, np.intp)


@cache
def _kernels() -> ModuleType:
    return import_module("tuner.kernels.dense")  # on demand, since numba is slow to import


@dataclass(frozen=True, slots=True)
class Vectors:
    """Row i is `values[starts[i]:stops[i]] / totals[i]` in those ascending `bins`, else zero.

    Values are uint16 counts that sum to their total (the fast path), or any float32. A row that
    has negative values lists every bin.
    """

    width: int
    starts: np.ndarray
    stops: np.ndarray
    totals: np.ndarray
    bins: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def nbytes(self) -> int:
        return self.bins.nbytes + self.values.nbytes + 3 * self.starts.nbytes

    @classmethod
    def from_dense(cls, rows: np.ndarray, *, sparse: bool = False) -> Self:
        """From (rows, width) reals. `sparse` drops the zeros, and is for values never negative."""
        count, width = rows.shape
        index = np.flatnonzero(rows) if sparse else np.arange(rows.size)
        ends = np.searchsorted(index, np.arange(count + 1) * width)
        bins = (index % width).astype(np.uint16 if width <= 2**16 else np.uint32)
        values = rows.ravel()[index].astype(np.float32)
        return cls(width, ends[:-1], ends[1:], np.ones(count), bins, values)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The parts' rows, one after another, in arrays that hold nothing else."""
        runs = [(part, slice(*run)) for part in parts for run in part._runs()]
        ends = np.cumsum(np.concatenate([[0], *(part.stops - part.starts for part in parts)]))
        return cls(
            common_width(parts),
            ends[:-1],
            ends[1:],
            np.concatenate([part.totals for part in parts]),
            np.concatenate([part.bins[run] for part, run in runs]),
            np.concatenate([part.values[run] for part, run in runs]),
        )

    def _runs(self) -> Iterable[tuple[int, int]]:
        """The (start, stop) spans of `values` that the rows use: just one, if they are adjacent."""
        if (self.starts[1:] == self.stops[:-1]).all():
            return [(self.starts[0], self.stops[-1])]
        return zip(self.starts.tolist(), self.stops.tolist(), strict=True)

    def take(self, rows: slice | np.ndarray) -> Self:
        """Some rows, which share this one's values."""
        return replace(
            self, starts=self.starts[rows], stops=self.stops[rows], totals=self.totals[rows]
        )

    def reduce_for_cluster(self) -> tuple[Any, ...]:
        """Pickles only its own rows for a cluster, not the values that it shares with others."""
        own = self.join([self])
        return type(self), (own.width, own.starts, own.stops, own.totals, own.bins, own.values)

    def used_bins(self) -> np.ndarray:
        """Those that any row lists, ascending."""
        used = np.zeros(self.width, bool)
        _kernels().mark_bins(self.starts.copy(), self.stops.copy(), self.bins, used)
        return np.flatnonzero(used)

    def dense(self, weight: float = 1, bins: np.ndarray | None = None) -> np.ndarray:
        """(rows, width) float64; or with a column for each of just these `bins`."""
        columns = _EVERY_BIN
        if bins is not None:
            columns = np.full(self.width, -1)
            columns[bins] = np.arange(len(bins))
        out = np.zeros((len(self.starts), self.width if bins is None else len(bins)))
        spans = self.starts.copy(), self.stops.copy()  # contiguous, as the kernel is compiled for
        _kernels().fill_dense(*spans, self.totals / weight, self.bins, self.values, columns, out)
        return out


def common_width(parts: Iterable[Vectors]) -> int:
    first, *others = sorted({part.width for part in parts})
    if others:
        raise TunerError(
            f"The descriptor gave {first} values for some images and {others[0]} for others."
        )
    return first
