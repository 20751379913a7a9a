"""The monochrome study's protocol: square patches, and the rounds that train and test on them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tuner.datasets.model import Dataset, Region, Sample
from tuner.datasets.points import PATCH
from tuner.datasets.splits import shuffled, training_groups
from tuner.errors import DataError

Linked = Sequence[Sequence[str]]  # lists of groups that hold the same pixels


class Fold(NamedTuple):
    """Ascending indices."""

    train: np.ndarray
    test: np.ndarray


class Round(NamedTuple):
    name: str
    sides: Fold
    folds: list[Fold]  # of the training side alone, to choose C by


class Protocol(NamedTuple):
    patches: list[Sample]
    rounds: list[Round]


def tiles(whole: Region, side: int = PATCH) -> list[Region]:
    """Squares that do not overlap, from the top left corner. What is left over is dropped."""
    return [
        Region(whole.top + top, whole.left + left, side, side)
        for top in range(0, whole.height - side + 1, side)
        for left in range(0, whole.width - side + 1, side)
    ]


def patch_side(samples: Sequence[Sample]) -> int | None:
    """The side of the samples, if all are squares of one size that were cut from their images."""
    sides = {side for s in samples for side in (s.region[2:] if s.region else [None])}
    return sides.pop() if len(sides) == 1 else None


def _thirds(
    samples: Sequence[Sample], indices: np.ndarray, linked: Linked, seed: int
) -> Iterator[Fold]:
    """Each third of the groups against the rest, where that leaves something to learn and test."""
    members = [(samples[index].group, samples[index].label) for index in indices]

    def larger_part(some: list[tuple[str, str]], ratio: int) -> set[str]:
        groups = {group for group, _ in some}
        links = [own for link in linked if (own := [g for g in link if g in groups])]
        return training_groups(some, links, seed, trained_per_tested=ratio)

    two = larger_part(members, 2)
    one = larger_part([member for member in members if member[0] in two], 1)
    thirds = np.array([(group in two) + (group in one) for group, _ in members])
    for third in range(3):
        fold = Fold(indices[thirds != third], indices[thirds == third])
        if _usable(samples, fold):
            yield fold


def _usable(samples: Sequence[Sample], fold: Fold) -> bool:
    return len(fold.test) > 0 and len({samples[index].label for index in fold.train}) > 1


def _own_rounds(dataset: Dataset) -> list[tuple[str, list[int], list[int]]]:
    """Each training side of the dataset against all that tests it, under other lights if any.

    There are none where the split is only a draw and no light changes.
    """
    samples = dataset.samples
    tests: dict[tuple[int, ...], set[int]] = defaultdict(set)
    for split in dataset.splits:
        tests[split.train].update(split.test)
    across, given = [], []
    for number, (train, tested) in enumerate(tests.items(), 1):
        given.append((f"the dataset's split {number}", list(train), list(tested)))
        lights = {samples[index].condition for index in train}
        if test := [index for index in tested if samples[index].condition not in lights]:
            across.append(
                (f"train under {' and '.join(sorted(map(str, lights)))}", list(train), test)
            )
    return across or ([] if dataset.drawn_split else given)


def _drawn(samples: Sequence[Sample], owners: list[int], per_class: int, seed: int) -> list[int]:
    """At most `per_class` patches of each class under each condition."""
    taken: Counter[tuple[str, str | None]] = Counter()
    drawn = []
    for patch in shuffled(range(len(owners)), "patches", seed):
        kind = samples[owners[patch]].label, samples[owners[patch]].condition
        taken[kind] += 1
        if taken[kind] <= per_class:
            drawn.append(patch)
    return sorted(drawn)


def patch_protocol(
    dataset: Dataset,
    extents: Sequence[Region],
    linked: Linked,
    *,
    per_class: int | None = None,
    seed: int = 0,
    split_seed: int = 0,
) -> Protocol:
    """Cuts up each sample's extent. The rounds are the dataset's own, or else go by thirds."""
    samples = dataset.samples
    cut = {extent: tiles(extent) for extent in set(extents)}
    owners = [index for index, extent in enumerate(extents) for _ in cut[extent]]
    regions = [region for extent in extents for region in cut[extent]]
    kept = range(len(owners)) if per_class is None else _drawn(samples, owners, per_class, seed)
    patches = [replace(samples[owners[patch]], region=regions[patch]) for patch in kept]
    owner_of = np.array(owners)[kept]

    sides = [
        (name, Fold(*(np.flatnonzero(np.isin(owner_of, side)) for side in fold)))
        for name, *fold in _own_rounds(dataset)
    ] or [
        (f"test on third {number}", fold)
        for number, fold in enumerate(_thirds(patches, np.arange(len(kept)), linked, split_seed), 1)
    ]
    if not (sides and all(_usable(patches, fold) for _, fold in sides)):
        raise DataError(
            "There are too few patches from different surfaces to train on two classes and test on "
            f"others. {'Raise --per-class' if per_class else 'Add images'}."
        )
    rounds = [
        Round(name, fold, list(_thirds(patches, fold.train, linked, split_seed)))
        for name, fold in sides
    ]
    return Protocol(patches, rounds)
