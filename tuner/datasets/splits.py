"""Makes splits and the protocols over them. No image is read here."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from tuner.datasets.dataset import Sample, Split

Item = TypeVar("Item")
Sides = Mapping[str | None, tuple[int, ...]]  # one side's samples under each condition


def shuffled(items: Iterable[Item], purpose: str, seed: int) -> list[Item]:
    """A seeded order. It uses only `random()`, whose stream no Python release may change."""
    stream = random.Random(f"{purpose} {seed}")
    return sorted(items, key=lambda _: stream.random())


def training_groups(
    members: Sequence[tuple[str, str]],
    linked: Iterable[Sequence[str]],
    seed: int,
    trained_per_tested: int = 1,
) -> set[str]:
    """The groups that train, given each item's (group, class), so that every class is shared out.

    Each list of `linked` groups ends on one side. They are moved only after the split is made, and
    only if it parts them, so they disturb no other group.
    """
    classes: dict[str, Counter[str]] = defaultdict(Counter)
    for group, label in members:
        classes[group][label] += 1
    class_sizes = Counter(label for _, label in members)
    surplus: Counter[str] = Counter()  # of training items, by class
    trains: dict[str, bool] = {}

    def count(group: str, sign: int) -> None:
        for label, items in classes[group].items():
            surplus[label] += sign * items * (1 if trains[group] else -trained_per_tested)

    def place(groups: Sequence[str]) -> None:
        pull = sum(surplus[c] * n / class_sizes[c] for g in groups for c, n in classes[g].items())
        for group in groups:
            trains[group] = pull <= 0
            count(group, 1)

    for group in shuffled(classes, "split", seed):
        place([group])
    for groups in connected(linked):
        if len({trains[group] for group in groups}) == 2:
            for group in groups:
                count(group, -1)
            place(groups)
    return {group for group, training in trains.items() if training}


def connected(linked: Iterable[Sequence[Item]]) -> list[list[Item]]:
    """Joins the lists that share a name."""
    home: dict[Item, list[Item]] = {}
    for names in linked:
        parts = {id(part): part for part in (home.setdefault(name, [name]) for name in names)}
        largest, *others = sorted(parts.values(), key=len, reverse=True)
        for part in others:
            largest += part
            home |= dict.fromkeys(part, largest)
    return list({id(part): part for part in home.values()}.values())


def joining_groups(
    samples: Iterable[Sample], linked: Iterable[Sequence[str]]
) -> tuple[Sample, ...]:
    """The samples, with each list of groups that hold copies of an image marked as one surface."""
    first = {group: groups[0] for groups in connected(linked) for group in groups}
    return tuple(
        replace(s, joined_group=first[s.group]) if s.group in first else s for s in samples
    )


def sides(samples: Sequence[Sample], trains: Iterable[bool]) -> tuple[Sides, Sides]:
    """The training and the test indices by condition, for all the splits to share."""
    train: dict[str | None, list[int]] = defaultdict(list)
    test: dict[str | None, list[int]] = defaultdict(list)
    for index, (sample, training) in enumerate(zip(samples, trains, strict=True)):
        (train if training else test)[sample.condition].append(index)
    return {c: tuple(i) for c, i in train.items()}, {c: tuple(i) for c, i in test.items()}


def condition_splits(
    train: Sides, test: Sides, pairs: Iterable[tuple[str | None, str | None]]
) -> tuple[Split, ...]:
    """A split for each (training condition, test condition)."""
    return tuple(
        Split(f"{a} -> {b}" if a else "train -> test", train[a], test[b]) for a, b in pairs
    )


def standard_splits(samples: Sequence[Sample], trains: Iterable[bool]) -> tuple[Split, ...]:
    """The one split; or, with conditions, every pair of two different ones that has images."""
    return paired_splits(*sides(samples, trains))


def paired_splits(train: Sides, test: Sides) -> tuple[Split, ...]:
    """`standard_splits`, from the samples of each side by condition."""
    pairs = [(a, b) for a in train for b in test if a != b or a is None]
    return condition_splits(train, test, sorted(pairs))
