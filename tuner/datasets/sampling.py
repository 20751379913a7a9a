"""Draws the images that a search may see."""

from bisect import bisect_right
from collections import Counter, defaultdict

from tuner.datasets.dataset import Dataset
from tuner.datasets.notes import NAMED_HINT
from tuner.datasets.splits import shuffled
from tuner.errors import DataError

MOST_PIXELS = 2**27


def training_samples(dataset: Dataset) -> tuple[int, ...]:
    """Those that some split trains on and no split tests."""
    return tuple(sorted(set(dataset.trained).difference(dataset.tested)))


def drawing_order(dataset: Dataset, seed: int) -> list[int]:
    """The training samples, shuffled, less any that a given split has a copy of in a test set."""
    order = shuffled(training_samples(dataset), "tuning set", seed)
    if not dataset.decoded:
        return order
    content = [
        (dataset.facts[sample.source.name].content, sample.region) for sample in dataset.samples
    ]
    tested = {content[index] for index in dataset.tested if content[index][0]}
    return [index for index in order if content[index] not in tested]


def draw_per_class(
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
    fewest = min(counts[label] for label in labels)
    advice = f"Give --per-class {fewest}, add" if fewest >= 2 else "Add"  # a search needs two
    reason = ""
    if dataset.drawn_split:
        reason = " With no given split, part of each class is kept for the test."
    if copies := len(training) - counts.total():
        reason = f" Not counted: {copies} that are identical to test images, or copies of them."
    return [
        f"Too few training images for {per_class} per class: {', '.join(short)}.{reason} "
        f"{advice} images or remove those classes."
    ]


def affordable_per_class(dataset: Dataset, most_images: int) -> int | None:
    """The most of each class that fit, and at least two; None if every training sample does."""
    samples = [dataset.samples[index] for index in training_samples(dataset)]
    if dataset.decoded:  # The others are named datasets, whose images are small.
        sizes = map(dataset.extent, samples)
        pixels = sum(size.height * size.width for size in sizes)
        most_images = min(most_images, len(samples) * MOST_PIXELS // pixels)
    counts = Counter(sample.label for sample in samples).values()
    quotas = range(1, max(counts) + 1)
    quota = bisect_right(quotas, most_images, key=lambda q: sum(min(q, n) for n in counts))
    return None if max(quota, 2) >= max(counts) else max(quota, 2)


def draw_crossed(dataset: Dataset, per_class: int | None, seed: int) -> tuple[int, ...]:
    """At most `per_class` training samples of each class, ascending.

    A class's draw crosses some conditions, the same for every class, with fewer groups. So nearly
    every sample has matches under each other condition in other groups, and the tiles or points
    come from few files.
    """
    classes = defaultdict(list)
    order: dict[str | None, int] = {}
    for index in drawing_order(dataset, seed):
        classes[dataset.samples[index].label].append(index)
        order.setdefault(dataset.samples[index].condition, len(order))
    drawn = []
    for members in classes.values():
        present = sorted(
            {dataset.samples[index].condition for index in members}, key=order.__getitem__
        )
        conditions = {condition: rank for rank, condition in enumerate(present)}
        groups: dict[str, int] = {}
        repeats: Counter[tuple[int, int]] = Counter()
        shells = {}
        for index in members:
            sample = dataset.samples[index]
            condition = conditions[sample.condition]
            group = groups.setdefault(sample.group, len(groups))
            repeat = repeats[condition, group]
            shells[index] = max(condition, group**2, repeat**2), repeat, abs(condition - group)
            repeats[condition, group] += 1
        drawn += sorted(members, key=shells.__getitem__)[:per_class]
    return tuple(sorted(drawn))
