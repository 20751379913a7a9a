"""The tuned thing: a descriptor with its parameters, and a classifier fitted on its features."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self

import numpy as np

from tuner.arguments import check_type, type_checked, whole_number
from tuner.datasets.checking import find_faults
from tuner.datasets.dataset import Dataset, Sample
from tuner.datasets.new_images import Images, batches, new_images, tiled
from tuner.datasets.notes import pixel_notes
from tuner.descriptors.catalog import study_descriptor
from tuner.descriptors.descriptor import Descriptor, Term
from tuner.descriptors.vectors import common_width
from tuner.errors import DataError, TunerError, bullets, some
from tuner.files import FilePath, guarding_inputs
from tuner.model.file import read_model, write_model
from tuner.model.training import Training, describe_with_kinds, mismatch_notes, train
from tuner.parallel import Workers
from tuner.progress import Progress, counter, silent
from tuner.records import Displayed, Layout, Prediction, Predictions, StudyRecord
from tuner.scoring.classifier_choice import check_params, linear_classifier
from tuner.scoring.features import Features, describe_samples
from tuner.scoring.linear import LinearClassifier
from tuner.space import Params, Value

_DESCRIBED_PER_THREAD = 64  # images whose features are held at once
_LABELLED_PER_THREAD = 128  # as many as the distance kernel takes in one pass over the training set


@dataclass(frozen=True, eq=False, repr=False)
class Model(Displayed):
    """A descriptor, its parameters and, once it is fitted, a classifier.

    `tuner.load_model` gives a fitted one, from the file that `tuner.export` writes.

    Attributes:
        descriptor: What describes an image, with whatever its blocks learned in the study.
        params: The descriptor's parameters, by name, and the classifier's unless it is 1-NN.
        origin: Where they come from, in words.
        study: The record of the study that tuned them, if one did.
        training: The classifier, and what it knows of its training images; None until `fit`.
        by_fold: For a study with folds, the model that was tuned inside each.

    Example:
        >>> model = tuner.load_model("bark.tuner")
        >>> list(model.predict(["a.png", "b.png"]))
        ['oak', 'birch']
    """

    descriptor: Descriptor = field(repr=False)
    params: Params
    origin: str
    study: StudyRecord | None = field(default=None, repr=False)
    training: Training | None = field(default=None, repr=False)
    by_fold: tuple["Model", ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        check_type("descriptor", self.descriptor, Descriptor)
        check_type("params", self.params, Mapping)
        check_type("origin", self.origin, str)
        check_type("study", self.study, StudyRecord | None)
        check_type("training", self.training, Training | None)
        if not (
            isinstance(self.by_fold, tuple) and all(isinstance(m, Model) for m in self.by_fold)
        ):
            raise TunerError("by_fold must be a tuple of models.")

    @classmethod
    def from_study(cls, study: StudyRecord, descriptor: Descriptor) -> Self:
        """The unfitted model with a study's best parameters. `descriptor` is the one it tuned."""
        origin = f"tuned in {study.study}" + ("" if study.finished else " (unfinished)")
        params = check_params(descriptor.space, study.params or {})
        return cls(replace(descriptor, fitted=study.whitening), params, origin, study)

    @property
    def terms(self) -> list[Term]:
        """The descriptor's blocks that the parameters keep."""
        return self.descriptor.terms(self.params)

    @property
    def linear(self) -> LinearClassifier | None:
        """The classifier that the parameters name; None for the nearest neighbour."""
        return linear_classifier(self.descriptor.space, self.params)

    @property
    def classes(self) -> list[str]:
        """The names of the classes that a fitted model knows, sorted."""
        return sorted(self._fitted().record.classes)

    def with_params(self, overrides: Mapping[str, Value]) -> Self:
        """The unfitted model with other values for some parameters.

        What a block learned holds for one setting only, so a block that is set otherwise loses it.
        """
        changed = [
            name for name, value in overrides.items() if self.params.get(name, value) != value
        ]
        stale = {
            b.record.name for b in self.descriptor.blocks if {*changed} & {*b.record.parameters}
        }
        fitted = {
            name: state for name, state in self.descriptor.fitted.items() if name not in stale
        }
        origin = self.origin + (f", with another {', '.join(changed)}" if changed else "")
        if lost := [name for name in self.descriptor.fitted if name in stale]:
            origin += f", and {', '.join(lost)} unwhitened"
        params = check_params(self.descriptor.space, {**self.params, **overrides})
        by_fold = tuple(model.with_params(overrides) for model in self.by_fold)
        descriptor = replace(self.descriptor, fitted=fitted)
        return type(self)(descriptor, params, origin, self.study, by_fold=by_fold)

    def fit(self, images: Dataset, workers: Workers) -> Self:
        """The model with its classifier fitted to every one of these labelled images."""
        self.check_images(workers, images)
        tuning_set = {*self.study.data.tuning_set} if self.study else ()
        training = train(images, self._nonempty_terms(), self.linear, tuning_set, workers)
        return replace(self, training=training)

    @type_checked
    def transform(
        self,
        images: Images,
        *,
        tile: int | None = None,
        jobs: int | None = None,
        progress: Progress = silent,
    ) -> np.ndarray:
        """The images' feature vectors.

        Args:
            images: Files, folders and arrays on the 0..255 scale, as for `tuner.features`.
            tile: Describes each square of this side, row by row, and not each whole image.
            jobs: How many threads to use. The default is one for each core.
            progress: Called with (stage, done, total, note) as the work goes on.

        Returns:
            A float64 array with a row for each image or tile. The L1 distance between two rows is
            the one that was tuned.

        Raises:
            TunerError: An image is missing, unreadable or too small.

        Example:
            >>> model.transform(["a.png"]).shape
            (1, 1024)
        """
        with Workers(jobs, progress=progress) as workers:
            layout, rows = self.describe(new_images(images), tile, workers)
            return np.fromiter(rows, np.dtype((float, layout.shape[1])), layout.shape[0])

    @type_checked
    def predict(
        self,
        images: Images,
        *,
        tile: int | None = None,
        jobs: int | None = None,
        progress: Progress = silent,
    ) -> Predictions:
        """Labels each image with one of the training images' classes.

        Args:
            images: Files, folders and arrays on the 0..255 scale, as for `tuner.features`.
            tile: Labels each square of this side, row by row, and not each whole image. A model
                that was trained on patches cuts larger images into such patches by itself.
            jobs: How many threads to use. The default is one for each core.
            progress: Called with (stage, done, total, note) as the work goes on.

        Returns:
            A sequence of the labels. Its `predictions` also say whether each image looks like none
            of the classes, and its `notes` name any that are unlike the training images.

        Raises:
            TunerError: An image is missing, unreadable or too small, or the model is not fitted.

        Example:
            >>> [(p.label, p.unknown) for p in model.predict("photos").predictions]
            [('oak', False), ('birch', True)]
        """
        known = self._fitted().record
        with Workers(jobs, progress=progress) as workers:
            wholes = new_images(images)
            parts = self._cut(wholes, tile, known.patch, workers)
            results = list(self._label(parts, workers))
        nearest, distances, unknown, kinds = map(np.concatenate, zip(*results, strict=True))
        classes = self._fitted().classifier.gallery.classes[nearest]
        predictions = tuple(
            Prediction(
                sample.name if tile is None else sample.source.name,
                known.classes[classes[row]],
                known.images[nearest[row]],
                max(0.0, float(distances[row])),  # rounding can leave equal images just under zero
                bool(unknown[row]),
                *(sample.region[:2] if sample.region else ()),
            )
            for row, sample in enumerate(parts.samples)
        )
        notes = [
            *known.notes,
            *mismatch_notes(known, parts, kinds),
            *pixel_notes(wholes.facts, labelled=False),
        ]
        side = (tile or known.patch) if any(sample.region for sample in parts.samples) else None
        if side and tile is None:
            notes.append(
                f"The gallery holds patches of {side} x {side} pixels, so larger images were "
                "cut into such patches, named image[top,left]. What is left over at the right and "
                "bottom has no label."
            )
        return Predictions(
            descriptor=self.descriptor.name,
            params=self.params,
            origin=self.origin,
            dataset=known.dataset,
            synthetic=known.synthetic,
            gallery_images=len(known.images),
            predictions=predictions,
            notes=tuple(notes),
            tile=side,
        )

    @type_checked
    @guarding_inputs()
    def save(self, path: FilePath) -> None:
        """Writes the model as one file, whole or not at all.

        Args:
            path: The file to write; by custom its name ends in .tuner.

        Raises:
            TunerError: The file cannot be written, or the model is not a study's fitted one.

        Example:
            >>> model.save("bark.tuner")
        """
        if self.study is None or self.study.params != self.params:
            raise TunerError("Only a model with a study's own parameters can be saved.")
        write_model(path, self.study, self._fitted())

    @classmethod
    def load(
        cls,
        path: FilePath,
        descriptor: str | Descriptor | None = None,
        plugin: FilePath | None = None,
        network: FilePath | None = None,
    ) -> Self:
        """What `tuner.load_model` does."""
        study, training = read_model(path)
        model = cls.from_study(study, study_descriptor(study, descriptor, plugin, network))
        weights, gallery = tuple(term.weight for term in model.terms), training.classifier.gallery
        if weights != gallery.training.weights or bool(model.linear) == (
            training.classifier is gallery
        ):
            raise TunerError(f"{path} is damaged: its features are not those of its parameters.")
        return replace(model, training=training)

    def describe(
        self, images: Dataset, tile: int | None, workers: Workers
    ) -> tuple[Layout, Iterator[np.ndarray]]:
        """What the rows of `transform` are, and those rows, computed as they are asked for."""
        parts, terms = self._cut(images, tile, None, workers), self._nonempty_terms()
        advance = counter(workers.progress, "Describing images", len(parts.samples))
        described = (
            describe_samples(batch, [terms], workers, advance)[0]
            for batch in self._batches(parts, _DESCRIBED_PER_THREAD * workers.count)
        )
        first = next(described)
        layout = Layout(
            descriptor=self.descriptor.name,
            params=self.params,
            origin=self.origin,
            images=tuple(sample.name for sample in parts.samples),
            blocks=tuple(
                (t.block.record.name, b.width) for t, b in zip(terms, first.blocks, strict=True)
            ),
            notes=(*self._patch_notes(parts), *pixel_notes(images.facts, labelled=False)),
        )
        return layout, _rows(first, described)

    def check_images(self, workers: Workers, new: Dataset, training: Dataset | None = None) -> None:
        """Refuses, in one list, all the images that this descriptor cannot use."""
        side = self.descriptor.min_side
        faults = find_faults(new, side, workers)
        if training is not None:
            faults += [
                f"{fault} (in the gallery)" for fault in find_faults(training, side, workers)
            ]
        if faults:
            raise DataError(bullets("These images cannot be used:", faults))

    def _fitted(self) -> Training:
        if self.training is None:
            raise TunerError("This model has no classifier yet. Fit it, or use tuner.load_model.")
        return self.training

    def _nonempty_terms(self) -> list[Term]:
        if not (terms := self.terms):
            raise TunerError("Every block has a weight of zero, so there are no features.")
        return terms

    def _cut(
        self, images: Dataset, tile: int | None, patch: int | None, workers: Workers
    ) -> Dataset:
        """The checked images as the tiles asked for; or else as patches, where two would fit."""
        if tile is not None:
            tile = whole_number("tile", tile, self.descriptor.min_side)
        self.check_images(workers, images)
        if tile is None:
            return tiled(images, patch, least_tiles=2) if patch else images
        if small := [name for name, f in images.facts.items() if min(f.height, f.width) < tile]:
            raise DataError(f"Smaller than one tile of {tile} x {tile}: {some(small)}.")
        return tiled(images, tile)

    def _batches(self, images: Dataset, size: int) -> Iterator[list[Sample]]:
        return batches(images, size, self.descriptor.whole_images)

    def _label(self, images: Dataset, workers: Workers) -> Iterator[tuple[np.ndarray, ...]]:
        advance = counter(workers.progress, "Labelling images", len(images.samples))
        for batch in self._batches(images, 4 * _LABELLED_PER_THREAD * workers.count):
            size = min(_LABELLED_PER_THREAD, math.ceil(len(batch) / workers.count))
            tasks = [batch[start : start + size] for start in range(0, len(batch), size)]
            for result in workers.map(_label_some, tasks, self.terms, self._fitted()):
                advance(len(result[0]))
                yield result

    def _patch_notes(self, images: Dataset) -> tuple[str, ...]:
        side = self.study.data.patch if self.study else None
        if not side or any(sample.region for sample in images.samples):
            return ()
        if not any((f.height // side) * (f.width // side) > 1 for f in images.facts.values()):
            return ()
        return (
            f"The study was tuned on patches of {side} x {side} pixels, but each row describes a "
            f"whole image, which is larger. For rows like the study's, give --tile {side}.",
        )


def _label_some(
    samples: Sequence[Sample], terms: Sequence[Term], training: Training
) -> tuple[np.ndarray, ...]:
    """By sample: its nearest training image, the distance, whether it is unknown, its kind."""
    features, kinds = describe_with_kinds(samples, terms, Workers(1))
    classifier, novelty = training.classifier, training.record.novelty
    distances = classifier.gallery.distances(features)
    _, nearest, least = classifier.decide(features, distances)
    assert nearest is not None and least is not None
    if novelty is None:
        return nearest, least, np.zeros(len(samples), bool), kinds
    return nearest, least, novelty.is_unknown(distances, classifier.gallery.classes), kinds


def _rows(first: Features, others: Iterator[Features]) -> Iterator[np.ndarray]:
    for features in chain([first], others):
        for pair in zip(first.blocks, features.blocks, strict=True):
            common_width(pair)  # refuses a user's function whose length varies
        for row in range(features.rows):
            yield features.take(np.array([row])).dense()[0]
