"""Fits classifiers to the training sides of many splits, and predicts their test sides.

Samples are described in chunks, each once if the memory budget allows. Beyond it, the chunk that
was used longest ago is freed, and described again if it is needed again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tuner.datasets.dataset import Sample, Split
from tuner.descriptors.descriptor import Term
from tuner.errors import DataError
from tuner.parallel import Workers, blas_threads
from tuner.progress import counter
from tuner.scoring.classifiers import Classifier, FittedClassifier
from tuner.scoring.features import Features, describe_samples
from tuner.scoring.predicting import (
    BUDGET,
    CHUNK_SAMPLES,
    STAGE,
    DescribeSamples,
    make_chunks,
    memory,
    places_in_chunks,
)

MOST_FITS = 1000
_TESTS_PER_TASK = 256


class _Chunks:
    """Some samples' features, under each of several descriptors."""

    def __init__(
        self, chunks: list[list[int]], describe: Callable[[int], list[Features]], budget: int
    ) -> None:
        self._describe, self._budget = describe, budget
        self._chunk_of, self._row_of = places_in_chunks(chunks)
        self._held: dict[int, list[Features]] = {}  # the least recently used first

    def parts(self, samples: np.ndarray) -> Iterator[tuple[np.ndarray, list[Features]]]:
        """Chunk by chunk: which of these samples it has, and their features."""
        chunks = self._chunk_of[samples]
        for number in sorted(np.unique(chunks).tolist(), key=lambda n: n not in self._held):
            while number not in self._held and memory(self._held) > self._budget:
                del self._held[next(iter(self._held))]
            known = self._held.pop(number) if number in self._held else self._describe(number)
            self._held[number] = known
            own = samples[chunks == number]
            yield own, [features.take(self._row_of[own]) for features in known]

    def whole(self, samples: np.ndarray) -> list[Features]:
        """The features of these samples, which ascend."""
        members, parts = zip(*self.parts(samples), strict=True)
        order = np.argsort(np.concatenate(members))
        return [Features.join(own).take(order) for own in zip(*parts, strict=True)]


def _nearest(task: tuple[FittedClassifier, Features]) -> np.ndarray:
    nearest = task[0].predict(task[1]).nearest
    assert nearest is not None
    return nearest


def fitted_matches(
    samples: Sequence[Sample],
    splits: Sequence[Split],
    ranks: Sequence[np.ndarray],
    models: Sequence[tuple[Sequence[Term], Classifier]],
    workers: Workers,
    *,
    folds: Sequence[int] | None = None,
    describe: DescribeSamples = describe_samples,
    budget: int = BUDGET,
    chunk_samples: int = CHUNK_SAMPLES,
) -> list[np.ndarray]:
    """For each model, each test's nearest training sample of the class that is predicted for it.

    The tests come split after split. `ranks` and `folds` are as for `nearest_samples`.
    """
    sharing: dict[tuple[tuple[int, ...], int | None], list[int]] = defaultdict(list)
    for number, split in enumerate(splits):
        sharing[split.train, folds[split.test[0]] if folds else None].append(number)
    if len(sharing) > MOST_FITS:
        raise DataError(
            f"A classifier is fitted for each fold, and {len(sharing):,} are more than the limit "
            f"of {MOST_FITS:,}. Give --folds 5 or --folds 10."
        )
    members = make_chunks(samples, splits, chunk_samples)
    steps = sum(map(len, members)) + len(sharing) * chunk_samples // 10
    advance, undescribed = counter(workers.progress, STAGE, steps), set(range(len(members)))

    def describe_chunk(number: int) -> list[Features]:
        counted = advance if number in undescribed else int
        undescribed.discard(number)
        return describe(
            [samples[i] for i in members[number]], [m[0] for m in models], workers, counted
        )

    chunks, local = _Chunks(members, describe_chunk, budget), workers.local
    found: dict[int, np.ndarray] = {}  # by split: (models, tests)
    for (side, fold), numbers in sharing.items():
        train = np.array([i for i in side if not folds or folds[i] != fold])
        tests = np.unique(np.concatenate([splits[number].test for number in numbers]))
        pairs = zip(models, chunks.whole(train), strict=True)
        with blas_threads(local.count):
            fitted = [
                classifier.fit(own, ranks[numbers[0]][train]) for (_, classifier), own in pairs
            ]
        matches = np.zeros((len(models), len(samples)), np.intp)
        for tested, described in chunks.parts(tests):
            runs = np.array_split(np.arange(len(tested)), -(-len(tested) // _TESTS_PER_TASK))
            tasks = [
                (f, own.take(run)) for f, own in zip(fitted, described, strict=True) for run in runs
            ]
            with blas_threads(1):
                nearest = np.concatenate(list(local.map(_nearest, tasks)))
            matches[:, tested] = train[nearest].reshape(len(models), -1)
        found |= {number: matches[:, splits[number].test] for number in numbers}
        advance(chunk_samples // 10)
    workers.progress(STAGE, steps, steps)
    return list(np.concatenate([found[number] for number in range(len(splits))], axis=1))
