"""Describes many samples in parallel, keeping their vectors and none of their pixels."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from tuner.datasets.model import Sample
from tuner.descriptors.model import Block, Setting, Term, View
from tuner.descriptors.vectors import Vectors
from tuner.parallel import Workers
from tuner.scoring.views import in_runs, read_views

Features = dict[tuple[Block, Setting], Vectors]
_BATCH_BYTES = 2**23


def _batches(views: Iterable[View]) -> Iterator[list[View]]:
    batch: list[View] = []
    for view in views:
        batch.append(view)
        if sum(view.image.nbytes for view in batch) > _BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def _describe(samples: list[Sample], wanted: dict[Block, list[Setting]]) -> list[Vectors]:
    parts = [
        [
            vectors
            for block, settings in wanted.items()
            for vectors in block.describe(views, settings)
        ]
        for views in _batches(read_views(samples))
    ]
    return [Vectors.join(column) for column in zip(*parts, strict=True)]


def describe_samples(
    samples: Sequence[Sample],
    terms: Iterable[Term],
    workers: Workers,
    advance: Callable[[int], object] = int,
) -> Features:
    """The terms' vectors, a row for each sample. `advance` is told of each run of samples done."""
    wanted: dict[Block, list[Setting]] = {}
    for block, setting in dict.fromkeys(term[:2] for term in terms):
        wanted.setdefault(block, []).append(setting)
    runs = in_runs(samples, workers)
    parts = []
    for run, part in zip(runs, workers.map(_describe, runs, wanted), strict=True):
        parts.append(part)
        advance(len(run))
    keys = [(block, setting) for block, settings in wanted.items() for setting in settings]
    return dict(zip(keys, map(Vectors.join, zip(*parts, strict=True)), strict=True))
