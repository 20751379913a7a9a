"""Draws the images that a search may see."""

import shlex
from collections import Counter, defaultdict

from tuner.datasets.model import Dataset
from tuner.datasets.splits import shuffled
from tuner.datasets.wording import NAMED_HINT
from tuner.errors import DataError


def training_samples(dataset: Dataset) -> tuple[int, ...]:
    """Those that some split trains on and no split tests."""
    return tuple(sorted(set(trained_samples(dataset)).difference(tested_samples(dataset))))


def trained_samples(dataset: Dataset) -> tuple[int, ...]:
    sides = {id(split.train): split.train for split in dataset.splits}
    return tuple(sorted(set[int]().union(*sides.values())))


def tested_samples(dataset: Dataset) -> tuple[int, ...]:
    sides = {id(split.test): split.test for split in dataset.splits}
    return tuple(sorted(set[int]().union(*sides.values())))


def drawing_order(dataset: Dataset, seed: int) -> list[int]:
    """The training samples, shuffled, less any that a given split has a copy of in a test set."""
    order = shuffled(training_samples(dataset), "tuning set", seed)
    if (facts := dataset.facts) is None:
        return list(order)
    content = [(facts[sample.source.name].content, sample.region) for sample in dataset.samples]
    tested = {content[index] for index in tested_samples(dataset) if content[index][0]}
    return [index for index in order if content[index] not in tested]


def draw_tuning_set(
    dataset: Dataset, per_class: int, seed: int, across_groups: bool = False
) -> tuple[int, ...]:
    """`per_class` training samples of each class, ascending.

    With `across_groups`, a class's samples come from at least two groups if it has two, so that
    each has a match outside its own group.
    """
    if faults := class_faults(dataset, per_class):
        raise DataError("\n".join(faults))
    classes = defaultdict(list)
    for index in drawing_order(dataset, seed):
        classes[dataset.samples[index].label].append(index)
    drawn = []
    for members in classes.values():
        taken = members[:per_class]
        first = dataset.samples[members[0]].surface
        other = next((i for i in members if dataset.samples[i].surface != first), None)
        if across_groups and other is not None and other not in taken:
            taken[-1] = other
        drawn += taken
    return tuple(sorted(drawn))


def class_faults(dataset: Dataset, per_class: int) -> list[str]:
    """Why the classes cannot give `per_class` training samples each, if they cannot."""
    labels = sorted({sample.label for sample in dataset.samples})
    if len(labels) == 1:
        return [
            f"There is a single class, '{labels[0]}'; classification needs at least two. "
            f"A folder must hold the class folders directly. {NAMED_HINT}"
        ]
    if per_class == 0:
        return []
    training = training_samples(dataset)
    counts = Counter(dataset.samples[index].label for index in drawing_order(dataset, 0))
    short = [f"{label} ({counts[label]})" for label in labels if counts[label] < per_class]
    if not short:
        return []
    if len(dataset.tasks) > 1 and any(set(s.train).difference(training) for s in dataset.splits):
        first, last = (shlex.quote(dataset.tasks[i].data or "FOLD") for i in (0, -1))
        return [
            f"The {len(dataset.tasks)} folds test one another's training images, which leaves too "
            "few that a search may see. Tune one fold at a time: run this command with "
            f"--data {first}, and so on up to --data {last}. Then `tuner list` shows them all."
        ]
    fewest = min(counts[label] for label in labels)
    advice = f"Give --per-class {fewest}, add" if fewest >= 2 else "Add"  # a search needs two
    reason = " With no given split, part of each class is kept for the test." * dataset.drawn_split
    if copies := len(training) - counts.total():
        reason = f" Not counted: {copies} that are identical to test images, or copies of them."
    return [
        f"Too few training images for {per_class} per class: {', '.join(short)}.{reason} "
        f"{advice} images or remove those classes."
    ]
