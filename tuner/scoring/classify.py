"""1-NN with L1 over a dataset's splits, for several descriptors at once, in bounded memory.

Images are described a page at a time. A page is kept only while a page that it must meet is still
to come, and while the budget allows; what could not be kept is described again in a later pass.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tuner.datasets.model import ImageFacts, Sample, Source, Split
from tuner.descriptors.model import Term
from tuner.descriptors.vectors import Vectors
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.scoring.distances import TIED_WITHIN, cross_distances, first_nearest
from tuner.scoring.features import Features, describe_samples

BUDGET = 2 * 2**30  # bytes of features
PAGE_SAMPLES = 1200
_PAIRS_PER_SAMPLE = 30_000  # describing a sample takes about as long as this many distances
_STAGE = "Classifying held-out images"


class Part(NamedTuple):
    """The samples that one side of a split has on one page."""

    page: int
    rows: np.ndarray  # on the page
    places: np.ndarray  # in the side


class Meeting(NamedTuple):
    split: int
    test: Part
    train: Part


class Matches(NamedTuple):
    """For each of a split's test samples."""

    indices: np.ndarray  # of the nearest training sample
    distances: np.ndarray


def _paginate(samples: Sequence[Sample], splits: Sequence[Split], size: int) -> list[list[int]]:
    """Pages of whole images that serve the same sides, in the order of the splits."""
    sides = dict.fromkeys(side for split in splits for side in (split.train, split.test))
    served: dict[Source, set[int]] = defaultdict(set)
    members: dict[Source, set[int]] = defaultdict(set)
    for number, side in enumerate(sides):
        for index in side:
            served[samples[index].source].add(number)
            members[samples[index].source].add(index)
    alike: dict[frozenset[int], list[list[int]]] = defaultdict(lambda: [[]])
    for source, indices in members.items():
        pages = alike[frozenset(served[source])]
        if len(pages[-1]) >= size:
            pages.append([])
        pages[-1] += sorted(indices)
    packed: list[list[int]] = [[]]
    for page in (page for pages in alike.values() for page in pages):
        if packed[-1] and len(packed[-1]) + len(page) > size:
            packed.append([])
        packed[-1] += page
    return packed


def _meetings(pages: list[list[int]], splits: Sequence[Split]) -> list[Meeting]:
    page_of, row_of = np.zeros((2, 1 + max(map(max, pages))), np.intp)
    for number, page in enumerate(pages):
        page_of[page], row_of[page] = number, np.arange(len(page))

    def parts(side: tuple[int, ...]) -> list[Part]:
        indices = np.array(side)
        places = {
            int(p): np.flatnonzero(page_of[indices] == p) for p in np.unique(page_of[indices])
        }
        return [Part(page, row_of[indices[some]], some) for page, some in places.items()]

    return [
        Meeting(number, test, train)
        for number, split in enumerate(splits)
        for trains in [parts(split.train)]
        for test in parts(split.test)
        for train in trains
    ]


def _search(
    task: tuple[list[tuple[Vectors, Vectors, float]], tuple[int, int]],
) -> tuple[np.ndarray, np.ndarray]:
    distances = cross_distances(*task)
    nearest = first_nearest(distances)
    return nearest, distances[np.arange(len(nearest)), nearest]


class _Nearest:
    """The nearest training image found so far, by candidate and split."""

    def __init__(self, candidates: Sequence[list[Term]], splits: Sequence[Split]) -> None:
        self._candidates = candidates
        self.places = [[np.zeros(len(s.test), np.intp) for s in splits] for _ in candidates]
        self.distances = [[np.full(len(s.test), np.inf) for s in splits] for _ in candidates]

    def meet(self, meetings: list[Meeting], held: dict[int, Features], workers: Workers) -> None:
        jobs = [(meeting, c) for meeting in meetings for c in range(len(self._candidates))]
        tasks = [
            (
                [
                    (held[test.page][block, setting].take(test.rows),
                     held[train.page][block, setting].take(train.rows), weight)
                    for block, setting, weight in self._candidates[candidate]
                ],
                (len(test.rows), len(train.rows)),
            )
            for (_, test, train), candidate in jobs
        ]  # fmt: skip
        for job, (columns, found) in zip(jobs, workers.map(_search, tasks), strict=True):
            (split, test, train), candidate = job
            places, distances = self.places[candidate][split], self.distances[candidate][split]
            known, place = distances[test.places], train.places[columns]
            tied = np.isclose(found, known, rtol=TIED_WITHIN, atol=0)
            better = np.where(tied, place < places[test.places], found < known)
            places[test.places[better]] = place[better]
            distances[test.places[better]] = found[better]


def nearest_training_samples(
    samples: Sequence[Sample],
    splits: Sequence[Split],
    candidates: Sequence[list[Term]],
    workers: Workers,
    progress: Progress = silent,
    *,
    ranks: Mapping[str, int] | None = None,
    budget: int = BUDGET,
    page_samples: int = PAGE_SAMPLES,
) -> list[list[Matches]]:
    """By candidate and split. Ties go to the class of lowest rank, then to the lowest index."""
    # Splits that share their training side are classified together: there may be thousands.
    tested: dict[tuple[int, ...], set[int]] = defaultdict(set)
    for split in splits:
        tested[split.train].update(split.test)
    ranks = ranks or defaultdict(int)
    merged = [
        Split("", tuple(sorted(train, key=lambda i: ranks[samples[i].label])), tuple(sorted(test)))
        for train, test in tested.items()
    ]
    pages = _paginate(samples, splits, page_samples)
    found = _classify(samples, pages, merged, candidates, workers, progress, budget)
    numbers = {train: number for number, train in enumerate(tested)}
    tests = [np.array(split.test) for split in merged]
    places = [(n := numbers[split.train], tests[n].searchsorted(split.test)) for split in splits]
    return [
        [Matches(own[n].indices[rows], own[n].distances[rows]) for n, rows in places]
        for own in found
    ]


def class_ranks(samples: Iterable[Sample], facts: Mapping[str, ImageFacts]) -> dict[str, int]:
    """The order in which these training samples' classes win a tie. Their names play no part.

    A larger class comes first, being the likelier; classes of one size go by their images' digests.
    """
    contents = defaultdict(list)
    for sample in samples:
        contents[sample.label].append((facts[sample.source.name].digest, sample.region or ()))
    order = sorted(contents, key=lambda label: (-len(contents[label]), sorted(contents[label])))
    return {label: rank for rank, label in enumerate(order)}


def _classify(
    samples: Sequence[Sample],
    pages: list[list[int]],
    splits: Sequence[Split],
    candidates: Sequence[list[Term]],
    workers: Workers,
    progress: Progress,
    budget: int,
) -> list[list[Matches]]:
    """Ties go to the first in a split's training side."""
    pending = _meetings(pages, splits)
    nearest = _Nearest(candidates, splits)
    terms = [term for candidate in candidates for term in candidate]

    def cost(meetings: list[Meeting]) -> int:
        return sum(1 + len(m.test.rows) * len(m.train.rows) // _PAIRS_PER_SAMPLE for m in meetings)

    done, total = 0, sum(map(len, pages)) + cost(pending)

    def advance(steps: int) -> None:
        nonlocal done
        done += steps
        progress(_STAGE, done, total)

    described = set()
    advance(0)
    while pending:
        held: dict[int, Features] = {}
        for number, page in enumerate(pages):
            partners = {m.train.page for m in pending if m.test.page == number}
            partners |= {m.test.page for m in pending if m.train.page == number}
            full = sum(v.nbytes for features in held.values() for v in features.values()) > budget
            if not partners or (full and partners.isdisjoint(held)):
                continue
            total += len(page) * (number in described)
            described.add(number)
            held[number] = describe_samples([samples[i] for i in page], terms, workers, advance)
            ready = [m for m in pending if m.test.page in held and m.train.page in held]
            pending = [m for m in pending if not (m.test.page in held and m.train.page in held)]
            nearest.meet(ready, held, workers)
            advance(cost(ready))
            wanted = {part.page for m in pending for part in (m.test, m.train)}
            held = {n: held[n] for n in held if n in wanted and not (full and n == number)}
    return [
        [
            Matches(np.array(split.train)[places], distances)
            for split, places, distances in zip(splits, *found, strict=True)
        ]
        for found in zip(nearest.places, nearest.distances, strict=True)
    ]
