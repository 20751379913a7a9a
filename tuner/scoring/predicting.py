"""Matches the test samples of many splits, for several descriptors at once, in bounded memory.

Features are computed in chunks. A chunk is freed once every split that needs it has been
classified. If the memory budget runs out first, it is computed again in a later pass.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tuner.datasets.dataset import Sample, Source, Split
from tuner.descriptors.descriptor import Term
from tuner.parallel import Workers
from tuner.scoring.classifiers import NearestNeighbour, Predicted
from tuner.scoring.distances import TIED_WITHIN
from tuner.scoring.features import Features, describe_samples

BUDGET = 2 * 2**30  # bytes of features
CHUNK_SAMPLES = 1200
_PAIRS_PER_SAMPLE = 30_000  # describing a sample takes about as long as this many distances
STAGE = "Classifying held-out images"

DescribeSamples = Callable[..., list[Features]]  # `describe_samples`, or a stand-in for it


class _Part(NamedTuple):
    """The samples that one side of a split has in one chunk."""

    chunk: int
    rows: np.ndarray  # where they are in the chunk
    places: np.ndarray  # where they are in the side
    samples: np.ndarray  # where they are in the dataset


class _Pairing(NamedTuple):
    """Some of a split's test samples, to be compared with some of its training samples."""

    split: int
    test: _Part
    train: _Part

    @property
    def chunks(self) -> set[int]:
        return {self.test.chunk, self.train.chunk}

    @property
    def cost(self) -> int:
        """In units of describing one sample, for the progress display."""
        return 1 + len(self.test.rows) * len(self.train.rows) // _PAIRS_PER_SAMPLE


def make_chunks(samples: Sequence[Sample], splits: Sequence[Split], size: int) -> list[list[int]]:
    """A chunk holds whole images, and as far as it can those that the same splits need."""
    sides = dict.fromkeys(side for split in splits for side in (split.train, split.test))
    served: dict[Source, set[int]] = defaultdict(set)
    members: dict[Source, set[int]] = defaultdict(set)
    for number, side in enumerate(sides):
        for index in side:
            served[samples[index].source].add(number)
            members[samples[index].source].add(index)
    alike: dict[frozenset[int], list[list[int]]] = defaultdict(lambda: [[]])
    for source, indices in members.items():
        runs = alike[frozenset(served[source])]
        if len(runs[-1]) >= size:
            runs.append([])
        runs[-1] += sorted(indices)
    chunks: list[list[int]] = [[]]
    for run in (run for runs in alike.values() for run in runs):
        if chunks[-1] and len(chunks[-1]) + len(run) > size:
            chunks.append([])
        chunks[-1] += run
    return [sorted(chunk) for chunk in chunks]


def places_in_chunks(chunks: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """By sample: its chunk, and its row in that."""
    chunk_of, row_of = np.zeros((2, 1 + max(map(max, chunks))), np.intp)
    for number, chunk in enumerate(chunks):
        chunk_of[chunk], row_of[chunk] = number, np.arange(len(chunk))
    return chunk_of, row_of


def _pairings(chunks: list[list[int]], splits: Sequence[Split]) -> list[_Pairing]:
    chunk_of, row_of = places_in_chunks(chunks)

    def parts(side: tuple[int, ...]) -> list[_Part]:
        indices = np.array(side)
        own = chunk_of[indices]
        places = {int(chunk): np.flatnonzero(own == chunk) for chunk in np.unique(own)}
        return [_Part(c, row_of[indices[some]], some, indices[some]) for c, some in places.items()]

    return [
        _Pairing(number, test, train)
        for number, split in enumerate(splits)
        for trains in [parts(split.train)]
        for test in parts(split.test)
        for train in trains
    ]


class _Search(NamedTuple):
    """A pairing's work for one descriptor."""

    train: NearestNeighbour
    test: Features
    folds: tuple[np.ndarray, np.ndarray] | None  # of the test and of the training samples


def _nearest(search: _Search) -> Predicted:
    distances = search.train.distances(search.test)
    if search.folds:
        distances[np.equal.outer(*search.folds)] = np.inf
    return search.train.decide(search.test, distances)


class _BestSoFar:
    """For each descriptor and split, the nearest training sample in the pairings done so far."""

    def __init__(
        self,
        descriptors: int,
        splits: Sequence[Split],
        ranks: Sequence[np.ndarray],
        folds: Sequence[int] | None,
    ) -> None:
        self._ranks, self._folds = ranks, None if folds is None else np.array(folds)
        self.nearest = [
            [np.zeros(len(s.test), np.intp) for s in splits] for _ in range(descriptors)
        ]
        self.distances = [
            [np.full(len(s.test), np.inf) for s in splits] for _ in range(descriptors)
        ]

    def classify(
        self, pairings: list[_Pairing], held: dict[int, list[Features]], workers: Workers
    ) -> None:
        work = [(pairing, number) for pairing in pairings for number in range(len(self.nearest))]
        folds = self._folds
        searches = [
            _Search(
                NearestNeighbour(
                    held[train.chunk][number].take(train.rows), self._ranks[split][train.samples]
                ),
                held[test.chunk][number].take(test.rows),
                None if folds is None else (folds[test.samples], folds[train.samples]),
            )
            for (split, test, train), number in work
        ]
        for (pairing, number), found in zip(work, workers.map(_nearest, searches), strict=True):
            self._keep_the_nearer(pairing, number, found)

    def _keep_the_nearer(self, pairing: _Pairing, number: int, found: Predicted) -> None:
        assert found.nearest is not None and found.distances is not None
        nearest, distances = (
            self.nearest[number][pairing.split],
            self.distances[number][pairing.split],
        )
        places = pairing.test.places
        new, old = pairing.train.samples[found.nearest], nearest[places]
        lead = self._ranks[pairing.split][old] - self._ranks[pairing.split][new]
        wins_a_tie = np.where(lead == 0, new < old, lead > 0)
        tied = np.isclose(found.distances, distances[places], rtol=TIED_WITHIN, atol=0)
        better = np.where(tied, wins_a_tie, found.distances < distances[places])
        nearest[places[better]], distances[places[better]] = new[better], found.distances[better]


def memory(held: dict[int, list[Features]]) -> int:
    blocks = {id(b): b for chunk in held.values() for features in chunk for b in features.blocks}
    return sum(block.nbytes for block in blocks.values())


def _classify_in_passes(
    samples: Sequence[Sample],
    chunks: list[list[int]],
    pending: list[_Pairing],
    descriptors: Sequence[Sequence[Term]],
    best: _BestSoFar,
    workers: Workers,
    budget: int,
    describe: DescribeSamples,
) -> None:
    done, total = 0, sum(map(len, chunks)) + sum(pairing.cost for pairing in pending)

    def advance(steps: int) -> None:
        nonlocal done
        done += steps
        workers.progress(STAGE, done, total)

    described = set()
    advance(0)
    while pending:
        held: dict[int, list[Features]] = {}
        for number, chunk in enumerate(chunks):
            partners = {p.train.chunk for p in pending if p.test.chunk == number}
            partners |= {p.test.chunk for p in pending if p.train.chunk == number}
            full = memory(held) > budget
            if not partners or (full and partners.isdisjoint(held)):
                continue
            if number in described:
                total += len(chunk)
            described.add(number)
            held[number] = describe([samples[i] for i in chunk], descriptors, workers, advance)
            ready = [pairing for pairing in pending if pairing.chunks <= held.keys()]
            pending = [pairing for pairing in pending if not pairing.chunks <= held.keys()]
            best.classify(ready, held, workers)
            advance(sum(pairing.cost for pairing in ready))
            wanted = {chunk for pairing in pending for chunk in pairing.chunks}
            held = {n: held[n] for n in held if n in wanted and not (full and n == number)}


def nearest_samples(
    samples: Sequence[Sample],
    splits: Sequence[Split],
    ranks: Sequence[np.ndarray],
    descriptors: Sequence[Sequence[Term]],
    workers: Workers,
    *,
    folds: Sequence[int] | None = None,
    describe: DescribeSamples = describe_samples,
    budget: int = BUDGET,
    chunk_samples: int = CHUNK_SAMPLES,
) -> list[np.ndarray]:
    """For each descriptor, each test sample's nearest training sample, split after split.

    `ranks` has, for each split, a number for each sample: of tied samples the lowest wins.
    With `folds`, which gives each sample's fold, no sample is matched with one of its own fold.
    """
    # Splits that share their training side are classified together: there may be thousands.
    tested: dict[tuple[int, ...], set[int]] = defaultdict(set)
    for split in splits:
        tested[split.train].update(split.test)
    merged = [Split("", train, tuple(sorted(test))) for train, test in tested.items()]
    ranks_by_side = {split.train: own for split, own in zip(splits, ranks, strict=True)}
    chunks = make_chunks(samples, merged if folds else splits, chunk_samples)
    best = _BestSoFar(len(descriptors), merged, list(ranks_by_side.values()), folds)
    _classify_in_passes(
        samples, chunks, _pairings(chunks, merged), descriptors, best, workers, budget, describe
    )

    starts = np.cumsum([0, *(len(split.test) for split in merged)])
    where = {s.train: (start, np.array(s.test)) for s, start in zip(merged, starts, strict=False)}
    order = np.concatenate(
        [start + tests.searchsorted(s.test) for s in splits for start, tests in [where[s.train]]]
    )
    return [np.concatenate(by_split)[order] for by_split in best.nearest]
