"""Measures given parameters on a dataset's whole protocol."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from tuner.api.models import ModelChoice, find_study
from tuner.api.sources import DatasetLike, DataSource
from tuner.arguments import type_checked
from tuner.datasets.checking import check_images
from tuner.datasets.folds import asked_resampling
from tuner.descriptors.descriptor import Descriptor
from tuner.files import FilePath, guarding_inputs, note_output
from tuner.model.evaluation import evaluate_models
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import Evaluation, StudyRecord
from tuner.report.formats import check_predictions_path, write_predictions


@type_checked
@guarding_inputs()
def evaluate(
    dataset: DatasetLike | None = None,
    labels: Iterable[object] | None = None,
    *,
    data: FilePath | None = None,
    pattern: str | None = None,
    subfolder_groups: bool | None = None,
    folds: int | str | None = None,
    splits: int | None = None,
    train_fraction: float | None = None,
    protocol: str | None = None,
    descriptor: str | Descriptor | None = None,
    plugin: FilePath | None = None,
    network: FilePath | None = None,
    classifier: str | None = None,
    published: bool = False,
    published_for: str | None = None,
    study: str | StudyRecord | None = None,
    betas: Iterable[float] | None = None,
    params: Mapping[str, Any] | None = None,
    q: int | None = None,
    split_seed: int | None = None,
    predictions: FilePath | None = None,
    storage: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Measures the held-out accuracy of the paper's parameters, a study's, or given ones.

    Args:
        dataset, labels, data, pattern, subfolder_groups: The images, as for `tune`.
            With a `study`, the default is the study's own dataset and split.
        folds, splits, train_fraction, protocol: As for `tune`. Where each image is a group of its
            own, folds="groups" is leave-one-out.
        descriptor, plugin: The descriptor, as for `tune`.
        network: A pretrained image model, as for `tune`: on its own, or beside a descriptor or
            parameters that are named. With a `study`, where that study's network lies now.
        classifier: "1nn", "lda" or "svm". The default is the study's, or else "1nn".
        published: Takes the ECLMP paper's parameters for this dataset.
        published_for: Takes the paper's parameters for the dataset of that name.
        study: Takes a study's parameters. Give its name or its record.
        betas: Takes these betas, in the order of the blocks.
        params: Sets parameters by name, over any of the above.
        q: Sets Q, which is otherwise the study's or 16.
        split_seed: Seeds the split of data that comes without one.
        predictions: A CSV file to write, with a row for each test of an image.
        storage, jobs, scheduler, progress: As for `tune`.

    Returns:
        The accuracy in percent, with its 95 % interval, the figures by task or fold and by
        class, and notes that a reader of those figures needs.

    Raises:
        TunerError: An argument or an image cannot be used, or the test set holds an image that the
            study was tuned on.

    Example:
        >>> tuner.evaluate("demo", betas=(66.7, 32.6, 5.1, 2.7), q=32).test_images
        256
    """
    check_predictions_path(predictions)
    note_output(predictions)
    record = find_study(study, storage)
    choice = ModelChoice(
        record, descriptor, plugin, published_for, betas, params, q, published, network, classifier
    )
    resampling = asked_resampling(folds, splits, train_fraction, protocol)
    source = DataSource(dataset, labels, data, split_seed, pattern, subfolder_groups, resampling)
    with Workers(jobs, scheduler, progress) as workers:
        images, _ = (source.or_own(record) if record else source).open(workers)
        model = choice.model(images, storage)
        check = check_images(images, model.descriptor.min_side, workers)
        [result] = evaluate_models([model], images, check, workers)
    if predictions is not None:
        write_predictions(predictions, result.table())
    return replace(result.evaluation, notes=images.notes + check.notes + result.evaluation.notes)
