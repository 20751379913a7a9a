"""The images that a search sees: which they are, which may match, and how they score a trial."""

import hashlib
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from tuner.datasets.checking import ImageCheck, check_images
from tuner.datasets.copies import sketch
from tuner.datasets.dataset import Dataset, Sample
from tuner.datasets.fingerprint import layout_digests, training_digest
from tuner.datasets.notes import findings
from tuner.datasets.sampling import affordable_per_class, class_faults, draw_crossed, draw_per_class
from tuner.datasets.views import View, load_views, pixel_digests
from tuner.descriptors.descriptor import Block, Setting
from tuner.descriptors.probes import probe_space
from tuner.descriptors.vectors import Vectors
from tuner.errors import DataError, bullets
from tuner.parallel import Workers
from tuner.records import DataRecord, Settings, StudyRecord
from tuner.scoring.cache import check_size, most_images
from tuner.scoring.cross_validation import CAUTIOUS
from tuner.scoring.fitness import (
    count_unmatched,
    match_tags,
    matched,
    one_group_classes,
)
from tuner.scoring.shared import SharedVectors
from tuner.study.identity import CODE, current_versions
from tuner.study.plan import Plan

MOST_FOLDS = 200
_TRIANGLES_PER_BLOCK = 5  # what a coordinate search keeps in use
_MOST_FITTED = 2000


@dataclass(frozen=True)
class TuningSet:
    samples: Sequence[Sample]
    views: list[View]  # their pixels, in the same order
    settings: Settings  # the study's, with whatever was left to the data filled in
    shared: SharedVectors | None = None  # the vectors that the folds of a study have in common

    def prepare(self, block: Block, settings: Sequence[Setting], workers: Workers) -> None:
        if self.shared:
            self.shared.prepare(block, settings, workers)

    def describe(self, block: Block, settings: Sequence[Setting]) -> list[Vectors]:
        if self.shared and self.shared.serves((block, setting) for setting in settings):
            return self.shared.describer(self.samples)(block, settings)
        return block.describe(self.views, settings)


def check_for_tuning(
    dataset: Dataset, plan: Plan, evaluate: bool, workers: Workers
) -> ImageCheck | None:
    """Lists together whatever is wrong with the images or the classes.

    A named dataset that is not to be evaluated is left unread, and then there is no result.
    """
    if not (evaluate or dataset.decoded):
        return None
    least = 1 if plan.recipe.per_class is None else plan.settings.per_class or 0
    check = check_images(dataset, plan.descriptor.min_side, workers, per_class=least)
    if evaluate and dataset.resampling:
        _check_folds(dataset, least)
    return check


def _check_folds(dataset: Dataset, per_class: int) -> None:
    if (count := len(dataset.tasks)) > MOST_FOLDS:
        raise DataError(
            f"A search is run inside each fold, and {count:,} are more than the limit of "
            f"{MOST_FOLDS}. Give --folds 5 or --folds 10."
        )
    for number, task in enumerate(dataset.tasks):
        if faults := class_faults(dataset.fold(number), per_class):
            raise DataError(bullets(f"No search can be run inside '{task.name}':", faults))


def draw_tuning_set(dataset: Dataset, plan: Plan, workers: Workers) -> TuningSet:
    """Draws it from the images that no split tests, and reads it into memory.

    With folds, it is the last study's, and is drawn from all the images.
    """
    if dataset.resampling:
        dataset = dataset.unsplit()
    settings, across_groups = plan.settings, plan.across_groups
    if plan.recipe.per_class is None:
        if across_groups is None:  # here, --no-across-conditions turns off both rules
            across_groups = dataset.user_groups and plan.across_conditions is not False
        drawn, settings = _draw_as_many_as_fit(dataset, plan)
        regardless_of_groups = drawn
    else:
        across_groups = dataset.user_groups if across_groups is None else across_groups
        request = dataset, settings.per_class or 0, settings.seed
        regardless_of_groups, drawn = (
            draw_per_class(*request),
            draw_per_class(*request, across_groups),
        )
    check_size(len(drawn), len(plan.blocks))
    images = dataset.subset(drawn)
    check_images(images, plan.descriptor.min_side, workers)

    # The rule on groups is recorded only where it changes the study, since it changes its name too.
    without, within = (
        match_tags(images.samples, settings.across_conditions, r) for r in (False, across_groups)
    )
    matters = drawn != regardless_of_groups or not np.array_equal(without, within)
    views = load_views(images.samples, plan.descriptor.whole_images, workers)
    settings = replace(settings, across_groups=matters, one_group=_has_one_group(images, plan))
    return TuningSet(images.samples, views, settings)


def _has_one_group(images: Dataset, plan: Plan) -> bool:
    """Whether most classes are several images of one specimen, and `auto` is to heed that."""
    settings = plan.settings
    if settings.search != "auto" or settings.objective != CAUTIOUS or settings.rules_off:
        return False
    sizes = images.class_counts
    lone = one_group_classes(images.samples, [sample.surface for sample in images.samples])
    return 2 * sum(sizes[label] > 1 for label in lone) > len(sizes)


def _draw_as_many_as_fit(dataset: Dataset, plan: Plan) -> tuple[tuple[int, ...], Settings]:
    """Matches are then across conditions, unless the plan says not or the images have none."""
    most = min(most_images(_TRIANGLES_PER_BLOCK * len(plan.blocks)), _most_to_validate(plan))
    per_class = plan.settings.per_class or affordable_per_class(dataset, most)
    drawn = draw_crossed(dataset, per_class, plan.settings.seed)
    if faults := class_faults(dataset, 0):
        raise DataError("\n".join(faults))
    samples = dataset.subset(drawn).samples
    if max(Counter(sample.label for sample in samples).values(), default=0) < 2:
        raise DataError(
            "No class has two training images, so there is nothing to tune on. Add images: "
            "without a given split, half of each class is kept for the test."
        )
    across = plan.across_conditions
    if across is None:
        tags = match_tags(samples, True)
        restricts = len({s.condition for s in samples}) > 1 or len(set(tags[-1])) < len(samples)
        across = restricts and bool(matched(tags).any())
    return drawn, replace(plan.settings, per_class=per_class, across_conditions=bool(across))


def _most_to_validate(plan: Plan) -> int:
    """A linear classifier's time grows with the cube of the number of images."""
    return sys.maxsize if plan.space.names == plan.descriptor.space.names else _MOST_FITTED


def new_record(
    plan: Plan,
    dataset: Dataset,
    described: DataRecord,
    check: ImageCheck | None,
    tuning: TuningSet,
    evaluate: bool,
) -> StudyRecord:
    """The record of this study before its first trial, with all that identifies it but a name."""
    samples, settings, digests = tuning.samples, tuning.settings, pixel_digests(tuning.views)
    fingerprint = layout_digests(dataset)
    fingerprint["tuning pixels"] = hashlib.sha256("".join(digests).encode()).hexdigest()[:16]
    if check and dataset.decoded:  # Other datasets are read in full only to be evaluated.
        fingerprint["pixels"] = check.digest
    if plan.descriptor.code_digest:
        fingerprint[CODE] = plan.descriptor.code_digest
    if network := plan.descriptor.network:
        fingerprint["network's files"] = network.digest
    data = replace(
        described,
        tuning_set=tuple(sample.name for sample in samples),
        tuning_digests=tuple(digests),
        tuning_sketches=b"".join(sketch(crop) for view in tuning.views for crop in view.crops()),
        training_digest=training_digest(dataset.subset(dataset.trained)),
        fingerprint=fingerprint,
        notes=(*described.notes, *(check.notes if check else ()), *_group_notes(dataset, samples)),
    )
    return StudyRecord(
        study="",
        settings=settings,
        space=plan.space,
        blocks=plan.blocks,
        data=data,
        unmatched=count_unmatched(samples, settings.across_conditions, settings.across_groups),
        trials=plan.trials,
        test_digest=check.digest if check and evaluate else None,
        plugin=plan.descriptor.plugin,
        versions=current_versions(),
        rounded=True,
        network=network,
        fold_starts=plan.fold_starts,
        probes=probe_space(plan.descriptor, plan.space, tuning.views[0].regions[0, 2:].tolist()),
    )


def _group_notes(dataset: Dataset, samples: Sequence[Sample]) -> list[str]:
    sizes = Counter(sample.label for sample in samples)
    lapsed = one_group_classes(samples, [sample.surface for sample in samples])
    text = "Classes tuned on a single group, whose images match each other in the tuning score"
    return findings({text: [label for label in lapsed if sizes[label] > 1 and dataset.user_groups]})
