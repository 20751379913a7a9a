"""The distances between the tuning images, cached.

A descriptor is a list of blocks, and its L1 distance is the weighted sum of theirs. So distances
are computed once for each block and setting (the values of the block's parameters), and kept as a
triangle: the entries of the distance matrix below its diagonal. A trial only sums the triangles
that it needs.

Between histograms that all count N pixels, a distance is a whole number over N / 2. Where that
holds for every block, the triangles keep those numbers, in half the memory.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from tuner.datasets.views import View
from tuner.descriptors.descriptor import Block, Setting, Term, settings_by_block
from tuner.descriptors.functions import FunctionBlock
from tuner.descriptors.patterns import EclmpBlock, LmpBlock
from tuner.descriptors.vectors import Vectors
from tuner.errors import TunerError
from tuner.kernels.dense import sum_triangles
from tuner.kernels.simd import LANES
from tuner.parallel import Workers, blas_threads
from tuner.scoring.distances import pair_distances, pair_excesses, triangle_size
from tuner.scoring.kept import KeptTriangles, Key
from tuner.space import Space

BUDGET = 2**30  # bytes of distances in memory
_SWEEP_BUDGETS = 3  # a whole grid may take this many budgets, since nothing is then recomputed
# The limits on the estimated memory of a task, and of all that run at once.
_TASK_BYTES, _RUNNING_BYTES = 2**29, 2**31
_TASK_SETTINGS = 96
Metric = Callable[[Vectors], np.ndarray]  # gives their triangle


def most_images(triangles: int, budget: int = BUDGET) -> int:
    """The largest tuning set of which that many triangles fit in the budget."""
    return math.isqrt(budget // (2 * triangles))


def check_size(images: int, blocks: int, budget: int = BUDGET) -> None:
    if images > (most := most_images(blocks, budget)):
        raise TunerError(
            f"The tuning set has {images:,} images, and the distances of at most {most:,} fit in "
            f"the memory budget of {budget / 2**30:g} GB. Lower --per-class."
        )


def sweep(
    task: tuple[Block, list[Setting]], views: Sequence[View], metric: Metric
) -> list[np.ndarray]:
    """One block's triangles for several settings, which share the work on each image."""
    block, settings = task
    return [metric(vectors) for vectors in block.describe(views, settings)]


def _count_divisors(blocks: Sequence[Block], height: int, width: int) -> dict[Block, float]:
    """Nothing, unless every block gives 16-bit counts for regions of that size."""
    areas = {b: (height - b.min_side + 1) * (width - b.min_side + 1) for b in blocks}
    counted = all(isinstance(b, EclmpBlock | LmpBlock) and areas[b] < 2**16 for b in blocks)
    return {block: area / 2 for block, area in areas.items()} if counted else {}


class VectorSource(Protocol):
    """A quicker way to the tuning images' vectors, on this machine."""

    def prepare(self, block: Block, settings: Sequence[Setting], workers: Workers) -> None: ...

    def describe(self, block: Block, settings: Sequence[Setting]) -> list[Vectors]: ...


class Located(NamedTuple):
    """All are (points, terms). A term's distances are weight * (its triangle / divisor)."""

    starts: np.ndarray  # of the triangles, in the pool
    weights: np.ndarray
    divisors: np.ndarray


class BlockCache:
    """Computes triangles on demand, and keeps them in one flat array, `pool`.

    When that is full, the least recently used are dropped.
    """

    def __init__(
        self,
        views: Sequence[View],
        workers: Workers,
        budget: int = BUDGET,
        disk: KeptTriangles | None = None,
        source: VectorSource | None = None,
        metric: Metric = pair_distances,
    ) -> None:
        self.workers, self._disk = workers, disk
        self._source, self._metric = source, metric
        self._views = workers.share(views)
        areas = np.concatenate([view.regions[:, 2:].prod(axis=1) for view in views])
        self.images, self._area = len(areas), int(areas.mean())
        self._triangle_size = triangle_size(self.images)
        self._shapes = np.unique(np.concatenate([view.regions[:, 2:] for view in views]), axis=0)
        self._budget = budget
        self._divisors: dict[Block, float] = {}  # N / 2, if the triangles hold whole numbers
        self._allocate()
        self._starts: dict[Key, int] = {}  # the least recently used first
        self._expected: list[Key] = []
        self._free = itertools.count(0, self._triangle_size)

    def _allocate(self, least: int = 0) -> None:
        dtype = np.dtype(np.uint16 if self._divisors else np.float32)
        self.capacity = max(self._budget // (dtype.itemsize * self._triangle_size), least)
        # Memory is not really used until it is written. The extra LANES let the kernel load a whole
        # SIMD vector at the end of the last triangle.
        self.pool = np.zeros(self.capacity * self._triangle_size + LANES, dtype)

    def expect(self, blocks: Sequence[Block], space: Space, expected_points: int) -> None:
        """Plans to compute a block's whole grid of settings, if the search would use most of it.

        That is done with the first request. A setting costs about half as much in a sweep over many
        as it does later on its own, unless the block calls a Python function.
        """
        if self._metric is pair_distances and len(self._shapes) == 1:
            self._divisors = _count_divisors(blocks, *self._shapes[0].tolist())
            self._metric = pair_excesses if self._divisors else pair_distances
            self._allocate()
        keys: list[Key] = []
        for block in blocks:
            axes = [space[name].values or () for name in block.record.parameters]
            sweeps = not isinstance(block, FunctionBlock)
            if sweeps and math.prod(map(len, axes)) <= 2 * expected_points:
                keys += [(block, setting) for setting in itertools.product(*axes)]
        if len(keys) <= _SWEEP_BUDGETS * self.capacity:
            self._allocate(len(keys))
            self._expected = keys

    def locate(self, points: Sequence[list[Term]]) -> Iterator[Located]:
        """Yields the triangles of as many consecutive points as fit in the pool.

        They stay there until the next ones are asked for.
        """
        width = max(1, *map(len, points))
        run: list[list[Term]] = []
        keys: dict[Key, None] = {}
        for terms in points:
            if len(keys) + len(terms) > self.capacity:
                yield self._locate(run, list(keys), width)
                run, keys = [], {}
            run.append(terms)
            keys.update(dict.fromkeys(term.key for term in terms))
        yield self._locate(run, list(keys), width)

    def prepare(self, points: Sequence[list[Term]]) -> None:
        """Computes together as many of these points' triangles as fit in the pool."""
        next(self.locate(points))

    def matrix(self, terms: list[Term]) -> np.ndarray:
        """The weighted sum of the terms' distances, as a whole float32 matrix."""
        [starts], [weights], [divisors] = next(self.locate([terms]))
        matrix = np.zeros((self.images, self.images), np.float32)
        sum_triangles(self.pool, starts, weights / divisors, matrix)
        return matrix

    def _locate(self, points: list[list[Term]], keys: list[Key], width: int) -> Located:
        self._fetch(self._expected)
        self._expected = []
        self._fetch(keys)
        starts = np.zeros((len(points), width), np.intp)
        weights = np.zeros((len(points), width), np.float32)
        divisors = np.ones((len(points), width), np.float32)
        for row, terms in enumerate(points):
            divisors[row, : len(terms)] = [self._divisors.get(term.block, 1) for term in terms]
            starts[row, : len(terms)] = [self._starts[term.key] for term in terms]
            weights[row, : len(terms)] = [term.weight for term in terms]
        return Located(starts, weights, divisors)

    def _fetch(self, keys: list[Key]) -> None:
        """Brings these triangles into the pool, from the disk or by computing them."""
        for key in keys:  # first, so that none of them is dropped to make room for another
            if key in self._starts:
                self._starts[key] = self._starts.pop(key)
        absent = [key for key in keys if key not in self._starts]
        for key, triangle in self._disk.get(absent, self.pool.dtype) if self._disk else ():
            self._keep(key, triangle)
        missing = settings_by_block(key for key in absent if key not in self._starts)
        workers_per_block = math.ceil(self.workers.count / max(len(missing), 1))
        tasks = [
            (block, part)
            for block in sorted(missing, key=lambda block: -block.min_side)  # the slowest first
            for part in self._split_into_tasks(block, missing[block], workers_per_block)
        ]
        if tasks:
            with blas_threads(1):  # the tasks have a thread each already
                self._compute(tasks)

    def _compute(self, tasks: list[tuple[Block, list[Setting]]]) -> None:
        if source := self._source:
            for done, task in enumerate(tasks):
                self.workers.progress("Describing the images", done, len(tasks))
                source.prepare(*task, self.workers)
            self.workers.progress("Describing the images", len(tasks), len(tasks))
            results = self.workers.map(lambda t: [*map(self._metric, source.describe(*t))], tasks)
        else:
            results = self.workers.map(sweep, tasks, self._views, self._metric)
        for done, (block, settings) in enumerate(tasks):
            self.workers.progress("Describing the tuning set", done, len(tasks))
            found = {(block, s): own for s, own in zip(settings, next(results), strict=True)}
            for key, triangle in found.items():
                self._keep(key, triangle)
            if self._disk:
                self._disk.put(found)
        next(results, None)
        self.workers.progress("Describing the tuning set", len(tasks), len(tasks))

    def _keep(self, key: Key, triangle: np.ndarray) -> None:
        full = len(self._starts) == self.capacity
        start = self._starts.pop(next(iter(self._starts))) if full else next(self._free)
        self.pool[start : start + self._triangle_size] = triangle
        self._starts[key] = start

    def _split_into_tasks(
        self, block: Block, settings: list[Setting], workers: int
    ) -> list[list[Setting]]:
        """Divides a block's settings into tasks that fit in memory.

        Neighbouring betas share the most work, so they are kept together in runs. If there are more
        workers than runs, each run is split further, by taking every nth beta.
        """
        by_first: dict[Setting, list[Setting]] = {}
        for setting in settings:
            by_first.setdefault(setting[:1], []).append(setting)
        groups = list(by_first.values())
        values = self.images * sum(block.most_values(s, self._area) for s in settings)
        # A value takes 4 bytes with its bin, and histograms fill up to about half of their room.
        # Triangles weigh more than their size, since several tasks' wait to be kept and written.
        needed = 2 * values + 16 * len(settings) * self._triangle_size * self.pool.itemsize
        allowed = min(_TASK_BYTES, _RUNNING_BYTES // self.workers.local.count)
        runs = max(
            math.ceil(len(settings) / _TASK_SETTINGS),
            math.ceil(needed / allowed),
        )
        length, ways = math.ceil(len(groups) / runs), math.ceil(workers / runs)
        return [
            list(itertools.chain(*groups[start : start + length][way::ways]))
            for start in range(0, len(groups), length)
            for way in range(min(ways, length, len(groups) - start))
        ]
