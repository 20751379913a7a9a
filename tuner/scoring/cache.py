"""The distances between the tuning images, cached in memory and on disk.

A descriptor is a list of blocks, and its L1 distance is the weighted sum of theirs. So distances
are computed once for each block and setting (the values of the block's parameters), and kept as a
triangle: the entries of the distance matrix below its diagonal. A trial only sums the triangles
that it needs.
"""

import hashlib
import itertools
import math
import os
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from tuner.datasets.views import View
from tuner.descriptors.descriptor import Block, Describe, Setting, Term
from tuner.descriptors.functions import FunctionBlock
from tuner.descriptors.vectors import Vectors
from tuner.errors import TunerError
from tuner.kernels.simd import LANES
from tuner.parallel import Workers, blas_threads
from tuner.scoring.distances import pair_distances, triangle_size
from tuner.space import Space

MAX_BYTES = 2**30  # on disk for one tuning set, and as much again for all the others together
_PREFIX = "distances-"
_PACKAGE = Path(__file__).parent.parent

BUDGET = 2**30  # bytes of distances in memory
_SWEEP_BUDGETS = 3  # a whole grid may take this many budgets, since nothing is then recomputed
_TASK_BYTES = 2**29  # the limit on a task's estimated vectors; they really take up to half of it
_TASK_SETTINGS = 96
Key = tuple[Block, Setting]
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


def _folder_bytes(folder: Path) -> int:
    return sum(entry.stat().st_size for entry in os.scandir(folder))


@cache
def source_digest() -> str:
    """Of the code that computes distances. What other code has computed is never reused."""
    digest = hashlib.sha256()
    for package in ("kernels", "descriptors", "scoring"):
        for source in sorted((_PACKAGE / package).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()


def _digest(owner: str, views: Sequence[View]) -> str:
    digest = hashlib.sha256(ascii((owner, source_digest())).encode())
    for image, regions, _ in views:
        digest.update(repr((image.shape, image.dtype.str, regions.tolist())).encode())
        digest.update(image.data)
    return digest.hexdigest()[:32]


class DiskCache:
    """The triangles of these views, kept for later studies by one `owner`.

    `fresh` discards any that are there. Whatever cannot be read or written is computed again.
    """

    def __init__(self, root: Path, owner: str, views: Sequence[View], fresh: bool) -> None:
        self._folder = root / (_PREFIX + _digest(owner, views))
        self._bytes_left = 0
        with suppress(OSError):
            if fresh:
                shutil.rmtree(self._folder, ignore_errors=True)
            self._folder.mkdir(parents=True, exist_ok=True)
            self._folder.touch()
            self._bytes_left = MAX_BYTES - _folder_bytes(self._folder)
            others, kept = set(root.glob(f"{_PREFIX}*")) - {self._folder}, 0
            for folder in sorted(others, key=lambda path: -path.stat().st_mtime):
                kept += _folder_bytes(folder)
                if kept > MAX_BYTES:
                    shutil.rmtree(folder)

    def _path(self, block: Block, setting: Setting) -> Path:
        return self._folder / hashlib.sha256(ascii((block.record, setting)).encode()).hexdigest()

    def get(self, block: Block, setting: Setting) -> np.ndarray | None:
        with suppress(OSError):
            data = self._path(block, setting).read_bytes()
            body = memoryview(data)[4:]
            if body and zlib.crc32(body).to_bytes(4) == data[:4]:  # A crash may have cut it short.
                return np.frombuffer(body, np.float32)
        return None

    def put(self, block: Block, setting: Setting, triangle: np.ndarray) -> None:
        self._bytes_left -= triangle.nbytes
        if self._bytes_left < 0:
            return
        try:
            with self._path(block, setting).open("wb") as file:
                file.write(zlib.crc32(triangle.data).to_bytes(4))
                file.write(triangle.data)
        except OSError:  # The disk may be full, and the store needs the space more.
            self._bytes_left = 0
            shutil.rmtree(self._folder, ignore_errors=True)


class BlockCache:
    """Computes triangles on demand, and keeps them in one flat array, `pool`.

    When that is full, the least recently used are dropped.
    """

    def __init__(
        self,
        views: Sequence[View],
        workers: Workers,
        budget: int = BUDGET,
        disk: DiskCache | None = None,
        describe: Describe | None = None,  # a quicker way to the views' vectors, on this machine
        metric: Metric = pair_distances,
    ) -> None:
        self.workers, self._disk = workers, disk
        self._describe, self._metric = describe, metric
        self._views = workers.share(views)
        areas = np.concatenate([view.regions[:, 2:].prod(axis=1) for view in views])
        self.images, self._area = len(areas), int(areas.mean())
        self._triangle_size = triangle_size(self.images)
        self._allocate(budget // (4 * self._triangle_size))
        self._starts: dict[Key, int] = {}  # the least recently used first
        self._expected: list[Key] = []
        self._free = itertools.count(0, self._triangle_size)

    def _allocate(self, triangles: int) -> None:
        self.capacity = triangles
        # Memory is not really used until it is written. The extra LANES let the kernel load a whole
        # SIMD vector at the end of the last triangle.
        self.pool = np.zeros(triangles * self._triangle_size + LANES, np.float32)

    def expect(self, blocks: Sequence[Block], space: Space, expected_points: int) -> None:
        """Plans to compute a block's whole grid of settings, if the search would use most of it.

        That is done with the first request. A setting costs about half as much in a sweep over many
        as it does later on its own, unless the block calls a Python function.
        """
        keys: list[Key] = []
        for block in blocks:
            axes = [space[name].values or () for name in block.record.parameters]
            sweeps = not isinstance(block, FunctionBlock)
            if sweeps and math.prod(map(len, axes)) <= 2 * expected_points:
                keys += [(block, setting) for setting in itertools.product(*axes)]
        if len(keys) <= _SWEEP_BUDGETS * self.capacity:
            self._allocate(max(self.capacity, len(keys)))
            self._expected = keys

    def locate(self, points: Sequence[list[Term]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields where the points' triangles start in the pool, and their weights.

        Both arrays are (points, terms), for as many consecutive points as fit in the pool. Their
        triangles stay there until the next pair is asked for.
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
        [starts], [weights] = next(self.locate([terms]))
        triangle = np.zeros(self._triangle_size, np.float32)
        for start, weight in zip(starts, weights, strict=True):
            triangle += weight * self.pool[start : start + self._triangle_size]
        lower = np.zeros((self.images, self.images), np.float32)
        lower[np.tri(self.images, k=-1, dtype=bool)] = triangle
        return lower + lower.T

    def _locate(
        self, points: list[list[Term]], keys: list[Key], width: int
    ) -> tuple[np.ndarray, np.ndarray]:
        self._fetch(self._expected)
        self._expected = []
        self._fetch(keys)
        starts = np.zeros((len(points), width), np.intp)
        weights = np.zeros((len(points), width), np.float32)
        for row, terms in enumerate(points):
            starts[row, : len(terms)] = [self._starts[term.key] for term in terms]
            weights[row, : len(terms)] = [term.weight for term in terms]
        return starts, weights

    def _fetch(self, keys: list[Key]) -> None:
        """Brings these triangles into the pool, from the disk or by computing them."""
        missing: dict[Block, list[Setting]] = {}
        for key in keys:  # first, so that none of them is dropped to make room for another
            if key in self._starts:
                self._starts[key] = self._starts.pop(key)
        for key in [key for key in keys if key not in self._starts]:
            if self._disk and (triangle := self._disk.get(*key)) is not None:
                self._keep(key, triangle)
            else:
                missing.setdefault(key[0], []).append(key[1])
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
        if describe := self._describe:
            results = self.workers.map(lambda task: [*map(self._metric, describe(*task))], tasks)
        else:
            results = self.workers.map(sweep, tasks, self._views, self._metric)
        for done, (block, settings) in enumerate(tasks):
            self.workers.progress("Describing the tuning set", done, len(tasks))
            for setting, triangle in zip(settings, next(results), strict=True):
                self._keep((block, setting), triangle)
                if self._disk:
                    self._disk.put(block, setting, triangle)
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
        runs = max(
            math.ceil(len(settings) / _TASK_SETTINGS),
            math.ceil(4 * (values + len(settings) * self._triangle_size) / _TASK_BYTES),
        )
        length, ways = math.ceil(len(groups) / runs), math.ceil(workers / runs)
        return [
            list(itertools.chain(*groups[start : start + length][way::ways]))
            for start in range(0, len(groups), length)
            for way in range(min(ways, length, len(groups) - start))
        ]
