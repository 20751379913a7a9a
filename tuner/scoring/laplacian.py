"""The monochrome paper's Laplacian scores (eqs. 7 to 9), from class sums instead of pairs.

They measure how much a feature differs within classes (intra) and between them (inter), relative to
its variance. A higher ratio of inter to intra is better.

For one feature f, let class c have n_c rows, mean m_c and variance v_c, among K classes. Then

    sum over i, j in one class of (f_i - f_j)^2 / n_c          = 2 sum n_c v_c
    sum over i, j in two classes of (f_i - f_j)^2 / (n_c n_d)  = 2 (K - 1) sum v_c + 2 K^2 var(m_c)
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, get_index_dtype

from tuner.datasets.dataset import Sample
from tuner.datasets.views import View
from tuner.descriptors.descriptor import Block, Descriptor, Setting
from tuner.descriptors.vectors import Vectors
from tuner.errors import TunerError
from tuner.parallel import Workers
from tuner.scoring.fitness import Score
from tuner.space import Levels, Params, Space

WHY_ONE_LENGTH = (
    "Laplacian scores cannot be compared across feature lengths, because distances are "
    "distributed differently in spaces of different dimension"
)
_NEGLIGIBLE = 1e-12  # of a mean square: a variance this small is float32's rounding
_TASK_VALUES = 2**24


class BlockSums(NamedTuple):
    """The scores of a block's features that vary, summed."""

    intra: float
    inter: float
    varying: int
    length: int


def at_unit_norm(vectors: Vectors) -> Vectors:
    """Each row at unit Euclidean norm. Blocks are scaled separately, so their scores add up."""
    whole = Vectors.join([vectors])
    norms = np.sqrt(_squared(_as_csr(whole)) @ np.ones(whole.width))
    return replace(whole, totals=np.where(norms, norms, 1))


def _as_csr(whole: Vectors) -> csr_array:
    """The stored values as a SciPy matrix, not divided by their totals."""
    ends = np.append(whole.starts, whole.stops[-1]).astype(get_index_dtype(maxval=len(whole.bins)))
    return csr_array((whole.values.astype(np.float64), whole.bins, ends), (len(whole), whole.width))


def _squared(rows: csr_array) -> csr_array:
    return csr_array((rows.data**2, rows.indices, rows.indptr), rows.shape)  # shares the indices


def class_numbers(samples: Sequence[Sample]) -> np.ndarray:
    return np.unique([sample.label for sample in samples], return_inverse=True)[1]


def block_sums(vectors: Vectors, labels: np.ndarray) -> BlockSums:
    """Of vectors from `at_unit_norm`. `labels` number their classes from 0, with no gap."""
    rows = _as_csr(vectors)
    rows.data /= np.repeat(vectors.totals, np.diff(rows.indptr))
    sizes, count = np.bincount(labels), len(labels)
    classes, shares = len(sizes), 1 / sizes[labels]
    # The same index type, or SciPy would convert `rows` to a wider one.
    places = np.array([labels, np.arange(count)], rows.indices.dtype)
    means = csr_array((shares, tuple(places))) @ rows
    squares, squared_means = _squared(rows), _squared(means)
    total, between = squares.sum(axis=0), squared_means.sum(axis=0)
    variance = total / count - (sizes @ means / count) ** 2
    intra = 2 * (total - sizes @ squared_means)
    inter = 2 * (classes - 1) * (shares @ squares - between)
    inter += 2 * (classes * between - means.sum(axis=0) ** 2)
    varies = variance > _NEGLIGIBLE * total / count
    own, other = (float((sums[varies].clip(0) / variance[varies]).sum()) for sums in (intra, inter))
    return BlockSums(own, other, int(varies.sum()), rows.shape[1])


def laplacian_score(blocks: Iterable[BlockSums]) -> Score:
    """Inter over intra, with those two means as details. All are 0 if no feature varies."""
    own, other, varying, _ = map(sum, zip(*blocks, strict=True))
    intra, inter = own / max(varying, 1), other / max(varying, 1)
    return Score(inter / max(intra, _NEGLIGIBLE), {"intra": intra, "inter": inter})


def _sweep(
    task: tuple[Block, list[Setting]], views: Sequence[View], labels: np.ndarray
) -> list[BlockSums]:
    block, settings = task
    return [
        block_sums(at_unit_norm(vectors), labels) for vectors in block.describe(views, settings)
    ]


def _varying_length(names: Sequence[str]) -> TunerError:
    fixes = " ".join("--q 16" if name == "q" else f"--fix {name}=VALUE" for name in names)
    return TunerError(
        f"{WHY_ONE_LENGTH}, and the length depends on {', '.join(names)}. "
        f"Add {fixes}, or choose another --objective."
    )


class LaplacianFitness:
    """Inter over intra on the tuning set. It keeps four numbers for each (block, setting)."""

    def __init__(
        self,
        descriptor: Descriptor,
        space: Space,
        samples: Sequence[Sample],
        views: Sequence[View],
        workers: Workers,
    ) -> None:
        # A weight of 0 drops its block, and no other weight changes a score.
        weights = {block.record.weight for block in descriptor.blocks}
        if sizing := [d.name for d in space.free if isinstance(d, Levels) or d.name in weights]:
            raise _varying_length(sizing)
        self._descriptor, self._space = descriptor, space
        self._workers = workers
        self._shared = workers.share(views), class_numbers(samples)
        self._count = len(samples)
        self._area = int(np.concatenate([v.regions[:, 2:].prod(axis=1) for v in views]).mean())
        self._sums: dict[tuple[Block, Setting], BlockSums] = {}
        self._lengths: dict[Block, int] = {}

    def __call__(self, points: Sequence[Params]) -> list[Score]:
        keys = [[term.key for term in self._descriptor.terms(point)] for point in points]
        if not all(keys):
            raise TunerError("Every block has weight 0, so there is no feature to score.")
        missing: dict[Block, list[Setting]] = {}
        for block, setting in dict.fromkeys(key for own in keys for key in own):
            if (block, setting) not in self._sums:
                missing.setdefault(block, []).append(setting)
        tasks = [
            (b, part)
            for b, settings in missing.items()
            for part in self._split_into_tasks(b, settings)
        ]
        results = self._workers.map(_sweep, tasks, *self._shared)
        for done, ((block, settings), found) in enumerate(zip(tasks, results, strict=True), 1):
            for setting, sums in zip(settings, found, strict=True):
                # Possible with a user's function.
                if self._lengths.setdefault(block, sums.length) != sums.length:
                    own = block.record.parameters
                    raise _varying_length([d.name for d in self._space.free if d.name in own])
                self._sums[block, setting] = sums
            self._workers.progress("Describing the tuning set", done, len(tasks))
        return [laplacian_score(self._sums[key] for key in own) for own in keys]

    def _split_into_tasks(self, block: Block, settings: list[Setting]) -> list[list[Setting]]:
        """Tasks that fit in memory. Settings that differ only in beta share their sampling."""
        settings = sorted(settings, key=lambda setting: str(setting[1:]))
        fitting = _TASK_VALUES // (self._count * block.most_values(settings[0], self._area))
        size = max(1, min(fitting, math.ceil(len(settings) / self._workers.count)))
        return [settings[first : first + size] for first in range(0, len(settings), size)]
