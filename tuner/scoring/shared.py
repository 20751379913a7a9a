"""Describes each image once for all the folds of a study.

A vector depends on its own image alone, so one fold learns nothing of its test images by this.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from tuner.datasets.dataset import Sample
from tuner.datasets.views import View
from tuner.descriptors.descriptor import Block, Describe, Setting, Term
from tuner.descriptors.vectors import Vectors
from tuner.parallel import Workers
from tuner.scoring.features import Features, describe_samples

BUDGET = 2**30  # bytes of vectors


class SharedVectors:
    """The vectors of all these samples, by block and setting, for as long as the budget lasts."""

    def __init__(self, samples: Sequence[Sample], views: Sequence[View]) -> None:
        self.views = views
        self._rows = {sample.name: row for row, sample in enumerate(samples)}
        self._known: dict[tuple[Block, Setting], Vectors] = {}
        self._bytes = 0

    def serves(self, keys: Iterable[tuple[Block, Setting]]) -> bool:
        """Whether it has these vectors or room for them. If not, describing fewer is quicker."""
        return self._bytes < BUDGET or all(key in self._known for key in keys)

    def _all(self, block: Block, settings: Sequence[Setting]) -> list[Vectors]:
        if missing := [setting for setting in settings if (block, setting) not in self._known]:
            for setting, vectors in zip(missing, block.describe(self.views, missing), strict=True):
                self._known[block, setting] = kept = Vectors.join([vectors])  # with no spare room
                self._bytes += kept.nbytes
        return [self._known[block, setting] for setting in settings]

    def describer(self, samples: Sequence[Sample]) -> Describe:
        """What gives the vectors of just these samples."""
        rows = np.array([self._rows[sample.name] for sample in samples])
        return lambda block, settings: [each.take(rows) for each in self._all(block, settings)]

    def describe_samples(
        self,
        samples: Sequence[Sample],
        descriptors: Sequence[Sequence[Term]],
        workers: Workers,
        advance: Callable[[int], object] = int,
    ) -> list[Features]:
        """As the function of that name."""
        if not self.serves(term.key for terms in descriptors for term in terms):
            return describe_samples(samples, descriptors, workers, advance)
        describe = self.describer(samples)

        def finished(term: Term) -> Vectors:
            return term.finish(describe(term.block, [term.setting])[0])

        features = [
            Features(
                tuple(workers.map(finished, terms)), tuple(t.weight for t in terms), len(samples)
            )
            for terms in descriptors
        ]
        advance(len(samples))
        return features
