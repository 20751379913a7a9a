"""What a model keeps of its training images, and how new images can be unlike them."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from statistics import median_low
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from tuner.datasets.dataset import Dataset, Sample
from tuner.datasets.images import is_grey
from tuner.datasets.patches import patch_side
from tuner.datasets.views import View
from tuner.descriptors.descriptor import Setting, Term
from tuner.descriptors.vectors import Vectors
from tuner.errors import some
from tuner.model.novelty import Novelty
from tuner.model.rehearsals import rehearsals
from tuner.parallel import Workers, blas_threads
from tuner.progress import counter
from tuner.records import BlockRecord
from tuner.scoring.classifiers import NearestNeighbour, class_order
from tuner.scoring.features import Features, describe_samples
from tuner.scoring.linear import FittedLinear, LinearClassifier

_FAR_LARGER = 2.5  # a ratio of areas
_DEPTHS = ("8-bit", "16-bit or floating-point")


class TrainingRecord(Struct, frozen=True, kw_only=True):
    """Everything about the training images but their features."""

    dataset: str
    synthetic: bool
    classes: tuple[str, ...]  # by number, which is the order in which they win a tie
    images: tuple[str, ...]
    patch: int | None  # the images' side, if they are squares cut from larger ones
    usual_side: int
    largest_area: int
    has_grey: bool
    depths: tuple[str, ...]
    novelty: Novelty | None
    notes: tuple[str, ...]


class Training(NamedTuple):
    record: TrainingRecord
    classifier: NearestNeighbour | FittedLinear


@dataclass(frozen=True)
class _ImageKind:
    """A block of two values: whether the image is grey, and whether it is deeper than 8 bits.

    As a block, it sees each image when that is decoded to be described.
    """

    record = BlockRecord("kind", "", "", ())
    min_side = 1

    def most_values(self, setting: Setting, pixels: int) -> int:
        return 2

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        rows = [
            (is_grey(view.image), view.image.itemsize > 1) for view in views for _ in view.regions
        ]
        return [Vectors.from_dense(np.array(rows))]


def describe_with_kinds(
    samples: Sequence[Sample], terms: Sequence[Term], workers: Workers
) -> tuple[Features, np.ndarray]:
    """The samples' features, and for each whether it is grey and whether it is deep."""
    advance = counter(workers.progress, "Describing the training images", len(samples))
    features, kinds = describe_samples(
        samples, [terms, [Term(_ImageKind(), (), 1)]], workers, advance
    )
    return features, kinds.dense().astype(bool)


def _sizes(images: Dataset) -> list[tuple[int, int]]:
    extents = map(images.extent, images.samples)
    return [(extent.height, extent.width) for extent in extents]


def train(
    images: Dataset,
    terms: Sequence[Term],
    linear: LinearClassifier | None,
    tuning_set: Collection[str],
    workers: Workers,
) -> Training:
    """Fits the classifier to these checked images, and calibrates what counts as unknown.

    `tuning_set` names the images from which any whitening of the terms was learned.
    """
    numbers = {name: number for number, name in enumerate(class_order(images))}
    unwhitened = [term._replace(whitening=None) for term in terms]
    raw, kinds = describe_with_kinds(images.samples, unwhitened, workers)
    features = replace(raw, blocks=tuple(map(Term.finish, terms, raw.blocks)))
    classes = np.array([numbers[sample.label] for sample in images.samples])
    with blas_threads(workers.local.count):
        classifier = (
            linear.fit(features, classes) if linear else NearestNeighbour(features, classes)
        )

    def calibrated(groups: Sequence[Hashable]) -> Novelty | None:
        each = rehearsals(classifier.gallery, terms, raw, images.samples, groups, tuning_set)
        return Novelty.calibrate(classes, groups, each, workers)

    novelty = calibrated([sample.surface for sample in images.samples])
    notes = images.notes
    if novelty is None:
        novelty = calibrated(range(features.rows))
        notes += (
            "No class has two training images, so no image is called unknown."
            if novelty is None
            else "Each class was trained on one group, so images of another may be called unknown.",
        )
    sizes = _sizes(images)
    record = TrainingRecord(
        dataset=images.name,
        synthetic=images.synthetic or any(fact.synthetic for fact in images.facts.values()),
        classes=tuple(numbers),
        images=tuple(sample.name for sample in images.samples),
        patch=patch_side(images.samples),
        usual_side=median_low(map(min, sizes)),
        largest_area=max(height * width for height, width in sizes),
        has_grey=bool(kinds[:, 0].any()),
        depths=tuple(_DEPTHS[deep] for deep in sorted(set(kinds[:, 1].tolist()))),
        novelty=novelty,
        notes=notes,
    )
    return Training(record, classifier)


def mismatch_notes(training: TrainingRecord, images: Dataset, kinds: np.ndarray) -> list[str]:
    """Names the new images that differ from the training images in size, colour or depth."""

    def names(chosen: Sequence[bool]) -> str:
        pairs = zip(images.samples, chosen, strict=True)
        return some(dict.fromkeys(sample.source.name for sample, yes in pairs if yes), 3)

    notes = []
    if large := names([h * w >= _FAR_LARGER * training.largest_area for h, w in _sizes(images)]):
        notes.append(
            f"Far larger than the training images, and so perhaps of several classes or another "
            f"scale: {large}. To label each part, give --tile {training.usual_side}."
        )
    if small := names([_FAR_LARGER * h * w <= training.usual_side**2 for h, w in _sizes(images)]):
        notes.append(
            f"Far smaller than most training images, whose side is {training.usual_side}, and so "
            f"more often wrong or called unknown: {small}."
        )
    if not training.has_grey and (grey := names(kinds[:, 0].tolist())):
        notes.append(f"Grey, where the training images are in colour: {grey}.")
    if other := names([_DEPTHS[deep] not in training.depths for deep in kinds[:, 1].tolist()]):
        [own] = training.depths
        [theirs] = set(_DEPTHS) - {own}
        notes.append(f"Of another depth ({theirs}) than the training images ({own}): {other}.")
    return notes
