"""Measures models on a dataset's protocol, and never on images that they were tuned on."""

from collections.abc import Iterator, Sequence

import numpy as np

from tuner.datasets.checking import ImageCheck, sample_facts
from tuner.datasets.copies import likely_copies
from tuner.datasets.dataset import Dataset
from tuner.datasets.fingerprint import layout_changes, layout_digests
from tuner.datasets.sampling import drawing_order
from tuner.descriptors.descriptor import Term
from tuner.errors import TunerError, some
from tuner.model.lineage import ancestor_records
from tuner.model.model import Model
from tuner.model.stored import ResultStore, StoredMatches
from tuner.parallel import Workers
from tuner.records import BY_FOLD, StudyRecord
from tuner.scoring.classifiers import Classifier, NearestNeighbour, Predicted, class_order
from tuner.scoring.features import describe_samples
from tuner.scoring.figures import HeldOut, Result, evaluation
from tuner.scoring.fitting import fitted_matches
from tuner.scoring.predicting import nearest_samples
from tuner.scoring.shared import SharedVectors


def evaluate_models(
    models: Sequence[Model],
    dataset: Dataset,
    check: ImageCheck,
    workers: Workers,
    store: ResultStore | None = None,
    shared: SharedVectors | None = None,
) -> list[Result]:
    """Fits each model on each split's training side, and predicts its test side.

    On the folds of its own study, a model gives way to those that were tuned inside them.
    `check` is what `check_images` found for the dataset. What a `store` holds is not computed.
    """
    tests, results = HeldOut(dataset), []
    plain = [model for model in models if not _is_nested_in(model, dataset)]
    matches = dict(zip(plain, _matches(plain, dataset, check, workers, store, shared), strict=True))
    for model in models:
        if model not in matches:
            folds = ((own, dataset.fold(number)) for number, own in enumerate(model.by_fold))
            by_fold = [
                _matches([own], fold, check, workers, store, shared)[0] for own, fold in folds
            ]
            matches[model] = np.concatenate(by_fold)
        predicted = Predicted(tests.classes[matches[model]], matches[model])
        origin = model.origin if model in plain else model.origin + BY_FOLD
        figures = evaluation(tests, predicted, model.descriptor.name, model.params, origin)
        results.append(Result(tests, predicted, figures))
    return results


def _is_nested_in(model: Model, dataset: Dataset) -> bool:
    if model.study is None or len(model.by_fold) != len(dataset.tasks):
        return False
    return not layout_changes(model.study, dataset)


def _matches(
    models: Sequence[Model],
    dataset: Dataset,
    check: ImageCheck,
    workers: Workers,
    store: ResultStore | None,
    shared: SharedVectors | None,
) -> list[np.ndarray]:
    """By model: each test's nearest training sample of its predicted class, split after split.

    The models share the decoding of the images, and the work of any blocks that they have in
    common.
    """
    studies = [each for m in models if m.study for each in (m.study, *ancestor_records(m.study))]
    refuse_tuning_images(dataset, check, studies, workers)
    stored = StoredMatches(store, dataset, check) if store else None
    found = {m: known for m in models if stored and (known := stored.get(m)) is not None}
    missing = [model for model in models if model not in found]
    for model, nearest in _compute_matches(missing, dataset, workers, shared):
        found[model] = nearest
        if stored:
            stored.put(model, nearest)
    return [found[model] for model in models]


def _compute_matches(
    models: Sequence[Model], dataset: Dataset, workers: Workers, shared: SharedVectors | None
) -> Iterator[tuple[Model, np.ndarray]]:
    """The nearest neighbour needs no fit, and so never a whole training side in memory."""
    if not models:
        return
    protocol = dataset.samples, dataset.splits, _tie_ranks(dataset)
    folds, describe = dataset.fold_numbers, shared.describe_samples if shared else describe_samples
    linear = {model: own for model in models if (own := model.linear) and model.terms}
    # A nearest neighbour goes with them if it would otherwise describe the same blocks again.
    blocks = {term.key for model in linear for term in model.terms}
    fitted: dict[Model, tuple[list[Term], Classifier]] = {
        model: (model.terms, linear.get(model, NearestNeighbour))
        for model in models
        if any(term.key in blocks for term in model.terms)
    }
    if fitted:
        found = fitted_matches(
            *protocol, [*fitted.values()], workers, folds=folds, describe=describe
        )
        yield from zip(fitted, found, strict=True)
    if others := {model: model.terms for model in models if model not in fitted}:
        found = nearest_samples(
            *protocol, [*others.values()], workers, folds=folds, describe=describe
        )
        yield from zip(others, found, strict=True)


def _tie_ranks(dataset: Dataset) -> list[np.ndarray]:
    """For each split, each sample's class's place in the order that breaks ties.

    The order follows from the training images, so each fold has its own.
    """
    if dataset.resampling and not dataset.fold_numbers:
        return [ranks for n in range(len(dataset.tasks)) for ranks in _tie_ranks(dataset.fold(n))]
    order = {label: n for n, label in enumerate(class_order(dataset.subset(dataset.trained)))}
    ranks = np.array([order.get(sample.label, len(order)) for sample in dataset.samples])
    return [ranks] * len(dataset.splits)


def refuse_tuning_images(
    dataset: Dataset, check: ImageCheck, studies: Sequence[StudyRecord], workers: Workers
) -> None:
    """Decodes the test images to look for the studies' tuning images, unless that is needless."""
    doubted = [record for record in studies if not _known_to_be_clean(record, dataset, check)]
    if not doubted:
        return
    samples = [dataset.samples[index] for index in dataset.tested]
    digests, sketches, _ = zip(*sample_facts(samples, workers), strict=True)
    for record in doubted:
        tuned = set(record.data.tuning_digests)
        seen = {index for index, digest in enumerate(digests) if digest in tuned}
        seen.update(pair[0] for pair in likely_copies(sketches, record.data.tuning_sketches))
        if seen:
            names = some(samples[index].name for index in sorted(seen))
            raise TunerError(
                f"This test set holds images that '{record.study}' was tuned on, or copies of "
                f"them, so it gives no held-out figure: {names}.{_hint(record, dataset)}"
            )


def _hint(record: StudyRecord, dataset: Dataset) -> str:
    if record.is_nested:
        return " Its figure comes from its own folds: run its command to the end, and keep to them."
    if dataset.resampling:
        return " For a figure on folds, give them to the search, which then tunes inside each."
    return ""


def _known_to_be_clean(record: StudyRecord, dataset: Dataset, check: ImageCheck) -> bool:
    """Whether this is the study's own split of the same pixels, with no tuning image copied."""
    if record.is_nested:  # it drew on all the images
        return False
    stored = record.data.fingerprint
    same_pixels = dataset.rendered or check.digest in (record.test_digest, stored.get("pixels"))
    if not (same_pixels and layout_digests(dataset).items() <= stored.items()):
        return False
    if not dataset.decoded:  # only identical files were looked for
        return not check.notes
    return {dataset.samples[i].name for i in drawing_order(dataset, 0)} >= {*record.data.tuning_set}
