"""Square patches of images, and the monochrome study's splits of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tuner.datasets.dataset import Dataset, Region, Sample, Split, Task
from tuner.datasets.splits import shuffled, training_groups
from tuner.errors import DataError

PATCH_SIDE = 31

Linked = Sequence[Sequence[str]]  # lists of groups that hold the same pixels


def tiles(whole: Region, side: int = PATCH_SIDE) -> list[Region]:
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
    samples: Sequence[Sample], indices: Sequence[int], linked: Linked, seed: int
) -> Iterator[Split]:
    """Each third of the groups against the rest, where that leaves something to learn and test."""
    members = [(samples[index].group, samples[index].label) for index in indices]

    def larger_part(some: list[tuple[str, str]], ratio: int) -> set[str]:
        groups = {group for group, _ in some}
        links = [own for link in linked if (own := [g for g in link if g in groups])]
        return training_groups(some, links, seed, trained_per_tested=ratio)

    two = larger_part(members, 2)
    one = larger_part([member for member in members if member[0] in two], 1)
    thirds = [(group in two) + (group in one) for group, _ in members]
    for third in range(3):
        train = tuple(i for i, own in zip(indices, thirds, strict=True) if own != third)
        test = tuple(i for i, own in zip(indices, thirds, strict=True) if own == third)
        if _usable(samples, split := Split("", train, test)):
            yield split


def _usable(samples: Sequence[Sample], split: Split) -> bool:
    return len(split.test) > 0 and len({samples[index].label for index in split.train}) > 1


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


def patch_dataset(
    dataset: Dataset,
    extents: Sequence[Region],
    linked: Linked,
    *,
    per_class: int | None = None,
    seed: int = 0,
    split_seed: int = 0,
) -> Dataset:
    """The patches of each sample's extent. Their splits are the dataset's own, or else thirds."""
    samples = dataset.samples
    cut = {extent: tiles(extent) for extent in set(extents)}
    owners = [index for index, extent in enumerate(extents) for _ in cut[extent]]
    regions = [region for extent in extents for region in cut[extent]]
    kept = range(len(owners)) if per_class is None else _drawn(samples, owners, per_class, seed)
    patches = [replace(samples[owners[patch]], region=regions[patch]) for patch in kept]
    owner_of = np.array(owners)[kept]

    def patches_of(side: list[int]) -> tuple[int, ...]:
        return tuple(np.flatnonzero(np.isin(owner_of, side)).tolist())

    rounds = [
        Split(name, patches_of(train), patches_of(test))
        for name, train, test in _own_rounds(dataset)
    ] or [
        replace(split, name=f"test on third {number}")
        for number, split in enumerate(_thirds(patches, range(len(kept)), linked, split_seed), 1)
    ]
    if not (rounds and all(_usable(patches, split) for split in rounds)):
        raise DataError(
            "There are too few patches from different surfaces to train on two classes and test on "
            f"others. {'Raise --per-class' if per_class else 'Add images'}."
        )
    folded = (
        replace(r, folds=tuple(_thirds(patches, r.train, linked, split_seed))) for r in rounds
    )
    return replace(dataset, samples=tuple(patches), tasks=(Task("patches", tuple(folded)),))
