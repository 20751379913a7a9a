"""Describes many samples in parallel, keeping their vectors and none of their pixels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tuner.datasets.dataset import Sample
from tuner.datasets.views import View, in_runs, read_views
from tuner.descriptors.descriptor import Term, settings_by_block
from tuner.descriptors.vectors import Vectors
from tuner.parallel import Workers

_BATCH_BYTES = 2**23


@dataclass(frozen=True)
class Features:
    """Some samples' feature vectors, block by block. A row is a sample."""

    blocks: tuple[Vectors, ...]
    weights: tuple[float, ...]
    rows: int

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> "Features":
        """The parts' rows, one after another."""
        blocks = tuple(map(Vectors.join, zip(*(part.blocks for part in parts), strict=True)))
        return cls(blocks, parts[0].weights, sum(part.rows for part in parts))

    def take(self, rows: np.ndarray) -> "Features":
        return Features(tuple(block.take(rows) for block in self.blocks), self.weights, len(rows))

    def dense(self) -> np.ndarray:
        """(rows, length) float64, weighted, so that L1 between rows is the tuned distance."""
        return np.hstack([b.dense(w) for b, w in zip(self.blocks, self.weights, strict=True)])


def _batches(views: Iterable[View]) -> Iterator[list[View]]:
    batch: list[View] = []
    for view in views:
        batch.append(view)
        if sum(view.image.nbytes for view in batch) > _BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def _describe(samples: list[Sample], terms: Sequence[Term]) -> list[Vectors]:
    settings = settings_by_block(term.key for term in terms)
    batches = []
    for views in _batches(read_views(samples)):
        described = {
            (block, setting): vectors
            for block, own in settings.items()
            for setting, vectors in zip(own, block.describe(views, own), strict=True)
        }
        batches.append([term.finish(described[term.key]) for term in terms])
    return [Vectors.join(column) for column in zip(*batches, strict=True)]


def describe_samples(
    samples: Sequence[Sample],
    descriptors: Sequence[Sequence[Term]],
    workers: Workers,
    advance: Callable[[int], object] = int,
) -> list[Features]:
    """The samples' features under each list of terms. Each image is decoded once for them all.

    `advance` is called with the number of samples in each task that is done.
    """
    distinct = list(dict.fromkeys(term._replace(weight=1) for own in descriptors for term in own))
    runs, parts = in_runs(samples, workers), []
    for run, part in zip(runs, workers.map(_describe, runs, distinct), strict=True):
        parts.append(part)
        advance(len(run))
    vectors = dict(zip(distinct, map(Vectors.join, zip(*parts, strict=True)), strict=True))
    return [
        Features(
            tuple(vectors[term._replace(weight=1)] for term in terms),
            tuple(term.weight for term in terms),
            len(samples),
        )
        for terms in descriptors
    ]
