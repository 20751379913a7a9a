"""Every training sample, or as many as a budget allows, evenly from the classes."""

from bisect import bisect_right
from collections import Counter, defaultdict

from tuner.datasets.model import Dataset
from tuner.datasets.tuning_set import drawing_order, training_samples

MOST_PIXELS = 2**27


def affordable_per_class(dataset: Dataset, most_images: int) -> int | None:
    """The most of each class that fit, and at least two; None if every training sample does."""
    samples = [dataset.samples[index] for index in training_samples(dataset)]
    if facts := dataset.facts:  # The named datasets have none, and their images are small.
        sizes = (sample.region or facts[sample.source.name] for sample in samples)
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
