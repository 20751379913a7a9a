"""Which images a study tunes on, and which of them may match."""

from collections import Counter

from msgspec.structs import replace

from tuner.datasets.large_sets import affordable_per_class, draw_crossed
from tuner.datasets.model import Dataset
from tuner.datasets.tuning_set import draw_tuning_set
from tuner.errors import DataError
from tuner.records import Settings
from tuner.scoring.cache import most_images
from tuner.scoring.fitness import match_tags, matched

_TRIANGLES_PER_BLOCK = 5  # what a coordinate search keeps in use


def least_per_class(settings: Settings) -> int:
    """The training images that every class must have."""
    return 1 if settings.search == "auto" else settings.per_class or 0


def draw(
    dataset: Dataset, settings: Settings, blocks: int, across_conditions: bool | None
) -> tuple[tuple[int, ...], Settings]:
    """The tuning set, and the settings with whatever `auto` leaves to the data filled in."""
    if settings.search != "auto":
        return draw_tuning_set(dataset, least_per_class(settings), settings.seed), settings
    most = most_images(_TRIANGLES_PER_BLOCK * blocks)
    per_class = settings.per_class or affordable_per_class(dataset, most)
    drawn = draw_crossed(dataset, per_class, settings.seed)
    samples = [dataset.samples[index] for index in drawn]
    if max(Counter(sample.label for sample in samples).values()) < 2:
        raise DataError(
            "No class has two training images, so there is nothing to tune on. Add images: "
            "without a given split, half of each class is kept for the test."
        )
    if across_conditions is None:
        tags = match_tags(samples, True)
        restricts = len({s.condition for s in samples}) > 1 or len(set(tags[-1])) < len(samples)
        across_conditions = restricts and bool(matched(tags).any())
    return drawn, replace(settings, per_class=per_class, across_conditions=across_conditions)
