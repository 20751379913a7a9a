"""Which images a study tunes on, and which of them may match."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from tuner.datasets.large_sets import affordable_per_class, draw_crossed
from tuner.datasets.model import Dataset, Sample
from tuner.datasets.tuning_set import draw_tuning_set
from tuner.datasets.wording import findings
from tuner.errors import DataError
from tuner.records import Settings
from tuner.scoring.cache import most_images
from tuner.scoring.fitness import match_tags, matched, one_group_classes

_TRIANGLES_PER_BLOCK = 5  # what a coordinate search keeps in use


def least_per_class(settings: Settings) -> int:
    """The training images that every class must have."""
    return 1 if settings.search == "auto" else settings.per_class or 0


def draw(
    dataset: Dataset,
    settings: Settings,
    blocks: int,
    across_conditions: bool | None,
    across_groups: bool | None,
) -> tuple[tuple[int, ...], Settings]:
    """The tuning set, and the settings with whatever was left to the data filled in."""
    if across_groups is None:
        # For `auto`, --no-across-conditions turns off the rule on groups as well.
        refused = settings.search == "auto" and across_conditions is False
        across_groups = dataset.user_groups and not refused
    if settings.search == "auto":
        drawn, settings = _draw_for_auto(dataset, settings, blocks, across_conditions)
        usual = drawn
    else:
        request = dataset, least_per_class(settings), settings.seed
        usual, drawn = draw_tuning_set(*request), draw_tuning_set(*request, across_groups)
    # It is recorded only where it changes the study, since it changes the default name too.
    samples = [dataset.samples[index] for index in drawn]
    tags = [
        match_tags(samples, settings.across_conditions, rule) for rule in (False, across_groups)
    ]
    return drawn, replace(
        settings, across_groups=drawn != usual or not np.array_equal(tags[0], tags[1])
    )


def matching_notes(dataset: Dataset, samples: Sequence[Sample]) -> tuple[str, ...]:
    """Names the classes of a user's data whose tuning images match inside one group."""
    sizes = Counter(sample.label for sample in samples)
    lapsed = one_group_classes(samples, [sample.surface for sample in samples])
    text = "Classes tuned on a single group, whose images match each other in the tuning score"
    names = [label for label in lapsed if sizes[label] > 1 and dataset.user_groups]
    return tuple(findings({text: names}))


def _draw_for_auto(
    dataset: Dataset, settings: Settings, blocks: int, across_conditions: bool | None
) -> tuple[tuple[int, ...], Settings]:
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
