"""Measures models on a dataset's protocol, and never on images that they were tuned on."""

from collections.abc import Sequence

from tuner.datasets.checking import ImageCheck, sample_facts
from tuner.datasets.copies import likely_copies
from tuner.datasets.dataset import Dataset
from tuner.datasets.fingerprint import layout_digests
from tuner.datasets.sampling import drawing_order
from tuner.errors import TunerError, some
from tuner.model.model import Model
from tuner.parallel import Workers
from tuner.records import StudyRecord
from tuner.scoring.classifiers import class_order
from tuner.scoring.figures import HeldOut, Result, evaluation
from tuner.scoring.predicting import predict_splits


def evaluate_models(
    models: Sequence[Model], dataset: Dataset, check: ImageCheck, workers: Workers
) -> list[Result]:
    """Fits each model on each split's training side, and predicts its test side.

    The models share the decoding of the images, and the work of any blocks that they have in
    common. `check` is what `check_images` check for the dataset.
    """
    _refuse_tuning_images(dataset, check, [m.study for m in models if m.study], workers)
    trained = class_order(dataset.subset(dataset.trained))
    untrained = sorted({sample.label for sample in dataset.samples}.difference(trained))
    tests, terms = HeldOut(dataset, trained + untrained), [model.terms for model in models]
    predictions = predict_splits(dataset.samples, tests.classes, dataset.splits, terms, workers)
    return [
        Result(
            tests, predicted, evaluation(tests, predicted, m.descriptor.name, m.params, m.origin)
        )
        for m, predicted in zip(models, predictions, strict=True)
    ]


def _refuse_tuning_images(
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
                f"them, so it gives no held-out figure: {names}."
            )


def _known_to_be_clean(record: StudyRecord, dataset: Dataset, check: ImageCheck) -> bool:
    """Whether this is the study's own split of the same pixels, with no tuning image copied."""
    stored = record.data.fingerprint
    same_pixels = dataset.rendered or check.digest in (record.test_digest, stored.get("pixels"))
    if not (same_pixels and layout_digests(dataset).items() <= stored.items()):
        return False
    if not dataset.decoded:  # only identical files were looked for
        return not check.notes
    return {dataset.samples[i].name for i in drawing_order(dataset, 0)} >= {*record.data.tuning_set}
