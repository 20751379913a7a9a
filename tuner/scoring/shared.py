"""Describes each image once for all the folds of a study.

A vector depends on its own image alone, so one fold learns nothing of its test images by this.
"""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from tuner.datasets.dataset import Sample
from tuner.datasets.views import View
from tuner.descriptors.descriptor import Block, Describe, Setting, Term, settings_by_block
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

    def _learn(self, block: Block, settings: Sequence[Setting], workers: Workers) -> None:
        if missing := [setting for setting in settings if (block, setting) not in self._known]:
            size = math.ceil(len(self.views) / workers.count)
            runs = [self.views[start : start + size] for start in range(0, len(self.views), size)]
            parts = zip(*workers.map(block.describe, runs, missing), strict=True)
            for setting, own in zip(missing, parts, strict=True):
                self._known[block, setting] = kept = Vectors.join(own)  # with no spare room
                self._bytes += kept.nbytes

    def prepare(self, block: Block, settings: Sequence[Setting], workers: Workers) -> None:
        """Computes these vectors if there is room, with the images divided among the workers.

        Blocks are too few and too unequal to make good tasks.
        """
        if self._bytes < BUDGET:
            self._learn(block, settings, workers.local)

    def describer(self, samples: Sequence[Sample]) -> Describe:
        """What gives the vectors of just these samples."""
        rows = np.array([self._rows[sample.name] for sample in samples])

        def describe(block: Block, settings: Sequence[Setting]) -> list[Vectors]:
            self._learn(block, settings, Workers(1))
            return [self._known[block, setting].take(rows) for setting in settings]

        return describe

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
        for block, settings in settings_by_block(t.key for own in descriptors for t in own).items():
            self.prepare(block, settings, workers)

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
