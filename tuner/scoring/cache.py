"""The distances between the tuning images, cached in memory and on disk.

L1 distance adds over blocks. So the distances are computed once for each block and setting, as
the lower triangle of their matrix, and a trial only sums the triangles that it needs.
"""

import hashlib
import itertools
import math
import os
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from tuner.datasets.views import View
from tuner.descriptors.descriptor import Block, Setting, Term
from tuner.descriptors.functions import FunctionBlock
from tuner.errors import TunerError
from tuner.kernels.simd import LANES
from tuner.parallel import Workers
from tuner.scoring.distances import pair_distances, triangle_size
from tuner.space import Space

MAX_BYTES = 2**30  # on disk for one tuning set; as much again is kept of the others
_PREFIX = "distances-"
_PACKAGE = Path(__file__).parent.parent

BUDGET = 2**30  # bytes of distances
_SWEEP_BUDGETS = 3  # a whole grid may take this many budgets, since then nothing is done twice
_TASK_BYTES = 2**29  # the most that a task's vectors could take; they take up to half
_TASK_SETTINGS = 96
Key = tuple[Block, Setting]


def most_images(triangles: int, budget: int = BUDGET) -> int:
    """The largest tuning set of which that many triangles fit in the budget."""
    return math.isqrt(budget // (2 * triangles))


def check_size(images: int, blocks: int, budget: int = BUDGET) -> None:
    if images > (most := most_images(blocks, budget)):
        raise TunerError(
            f"The tuning set has {images:,} images, and the distances of at most {most:,} fit in "
            f"the memory budget of {budget / 2**30:g} GB. Lower --per-class."
        )


def sweep(task: tuple[Block, list[Setting]], views: Sequence[View]) -> list[np.ndarray]:
    block, settings = task
    return [pair_distances(vectors) for vectors in block.describe(views, settings)]


def _size(folder: Path) -> int:
    return sum(entry.stat().st_size for entry in os.scandir(folder))


def _digest(owner: str, views: Sequence[View]) -> str:
    digest = hashlib.sha256(ascii(owner).encode())
    for package in ("kernels", "descriptors", "scoring"):
        for source in sorted((_PACKAGE / package).rglob("*.py")):
            digest.update(source.read_bytes())
    for image, regions, _ in views:
        digest.update(repr((image.shape, image.dtype.str, regions.tolist())).encode())
        digest.update(image.data)
    return digest.hexdigest()[:32]


class DiskCache:
    """The triangles of these views, kept for later studies by one `owner`.

    `fresh` discards any that are there. Whatever cannot be read or written is computed again.
    """

    def __init__(self, owner: str, views: Sequence[View], fresh: bool) -> None:
        root = Path(os.environ.get("TUNER_CACHE") or user_cache_path("tuner"))
        self._folder = root / (_PREFIX + _digest(owner, views))
        self._room = 0
        if root.parts[:1] == ("~",):  # The user has no home folder.
            return
        with suppress(OSError):
            if fresh:
                shutil.rmtree(self._folder, ignore_errors=True)
            self._folder.mkdir(parents=True, exist_ok=True)
            self._folder.touch()
            self._room = MAX_BYTES - _size(self._folder)
            others, kept = set(root.glob(f"{_PREFIX}*")) - {self._folder}, 0
            for folder in sorted(others, key=lambda path: -path.stat().st_mtime):
                kept += _size(folder)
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
        self._room -= triangle.nbytes
        if self._room < 0:
            return
        try:
            with self._path(block, setting).open("wb") as file:
                file.write(zlib.crc32(triangle.data).to_bytes(4))
                file.write(triangle.data)
        except OSError:  # The disk may be full, and the store needs the space more.
            self._room = 0
            shutil.rmtree(self._folder, ignore_errors=True)


class BlockCache:
    """Computes triangles on demand, and drops the least recently used when the pool is full."""

    def __init__(
        self,
        views: Sequence[View],
        workers: Workers,
        budget: int = BUDGET,
        disk: DiskCache | None = None,
    ) -> None:
        self.workers, self._disk = workers, disk
        self._views = workers.share(views)
        areas = np.concatenate([view.regions[:, 2:].prod(axis=1) for view in views])
        self.images, self._area = len(areas), int(areas.mean())
        self._size = triangle_size(self.images)
        self._make_room(budget // (4 * self._size))
        self._starts: dict[Key, int] = {}  # the least recently used first
        self._expected: list[Key] = []
        self._free = itertools.count(0, self._size)

    def _make_room(self, triangles: int) -> None:
        self.capacity = triangles
        # Pages cost nothing until they are written. The spare end is for the last vector.
        self.pool = np.zeros(triangles * self._size + LANES, np.float32)

    def expect(self, blocks: Sequence[Block], space: Space, expected_points: int) -> None:
        """Adds to the first request the grids that a search would mostly touch anyway.

        A setting costs about half as much in a sweep as it does later on its own, unless it is a
        call of a Python function.
        """
        keys: list[Key] = []
        for block in blocks:
            axes = [space[name].values or () for name in block.record.parameters]
            sweeps = not isinstance(block, FunctionBlock)
            if sweeps and math.prod(map(len, axes)) <= 2 * expected_points:
                keys += [(block, setting) for setting in itertools.product(*axes)]
        if len(keys) <= _SWEEP_BUDGETS * self.capacity:
            self._make_room(max(self.capacity, len(keys)))
            self._expected = keys

    def locate(self, points: Sequence[list[Term]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Where the points' terms start in the pool, and their weights, a run of points at a time.

        A run's triangles stay in the pool until the next run is asked for.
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
        missing: dict[Block, list[Setting]] = {}
        for key in keys:  # first, so that none of them is dropped to make room for another
            if key in self._starts:
                self._starts[key] = self._starts.pop(key)
        for key in [key for key in keys if key not in self._starts]:
            if self._disk and (triangle := self._disk.get(*key)) is not None:
                self._keep(key, triangle)
            else:
                missing.setdefault(key[0], []).append(key[1])
        tasks = [
            (block, share)
            for block in sorted(missing, key=lambda block: -block.min_side)  # the slowest first
            for share in self._shares(block, missing[block], -(-self.workers.count // len(missing)))
        ]
        results = self.workers.map(sweep, tasks, self._views)
        for done, (block, settings) in enumerate(tasks):
            self.workers.progress("Describing the tuning set", done, len(tasks))
            for setting, triangle in zip(settings, next(results), strict=True):
                self._keep((block, setting), triangle)
                if self._disk:
                    self._disk.put(block, setting, triangle)
        if tasks:
            next(results, None)
            self.workers.progress("Describing the tuning set", len(tasks), len(tasks))

    def _keep(self, key: Key, triangle: np.ndarray) -> None:
        full = len(self._starts) == self.capacity
        start = self._starts.pop(next(iter(self._starts))) if full else next(self._free)
        self.pool[start : start + self._size] = triangle
        self._starts[key] = start

    def _shares(self, block: Block, settings: list[Setting], workers: int) -> list[list[Setting]]:
        """Runs of neighbouring betas, which share the most work; dealt out if workers are idle."""
        by_first: dict[Setting, list[Setting]] = {}
        for setting in settings:
            by_first.setdefault(setting[:1], []).append(setting)
        groups = list(by_first.values())
        values = self.images * sum(block.most_values(s, self._area) for s in settings)
        runs = max(
            -(-len(settings) // _TASK_SETTINGS),
            -(-4 * (values + len(settings) * self._size) // _TASK_BYTES),
        )
        length, hands = -(-len(groups) // runs), -(-workers // runs)
        return [
            list(itertools.chain(*groups[start : start + length][hand::hands]))
            for start in range(0, len(groups), length)
            for hand in range(min(hands, length, len(groups) - start))
        ]
