"""Uses a model on new images: their features, and their labels."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tuner.api.models import (
    ModelChoice,
    find_study,
    given_training_images,
    own_training_images,
    study_model,
)
from tuner.api.sources import DatasetLike, DataSource
from tuner.arguments import type_checked
from tuner.datasets.dataset import Dataset
from tuner.datasets.new_images import Images, new_images
from tuner.descriptors.descriptor import Descriptor
from tuner.errors import TunerError
from tuner.files import FilePath, guarding_inputs, note_output, replacing
from tuner.model.model import Model
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import FeatureMatrix, Prediction, Predictions, StudyRecord
from tuner.report.applying import feature_writer


@type_checked
@guarding_inputs()
def features(
    images: Images,
    *,
    model: FilePath | Model | None = None,
    study: str | StudyRecord | None = None,
    export: FilePath | None = None,
    descriptor: str | Descriptor | None = None,
    plugin: FilePath | None = None,
    network: FilePath | None = None,
    published_for: str | None = None,
    betas: Iterable[float] | None = None,
    params: Mapping[str, Any] | None = None,
    q: int | None = None,
    tile: int | None = None,
    storage: FilePath | None = None,
    output: FilePath | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> FeatureMatrix:
    """Describes images with a model's, a study's, the paper's or given parameters.

    Args:
        images: Files, folders, and arrays on the 0..255 scale. They are taken in the order given,
            and a folder stands for the images at any depth under it, sorted by path.
        model: A model file, or a loaded model. Then nothing else is needed.
        study: A study's name or record.
        export: A JSON export to read the study from, in place of the store.
        descriptor, plugin: Your own descriptor, if that is what was tuned.
        network: The folder of the study's network, if that is not where the study found it.
        published_for, betas, params, q: Other parameters, as for `evaluate`.
        tile: Describes each square of this side, row by row, and not each whole image.
        output: A .npy or .csv file to which the rows go one at a time, and not into memory.
        storage, jobs, progress: As for `tune`.

    Returns:
        `values`, a float64 array with a row for each image or tile, or with none if they went to
        `output`; and `layout`, which names the rows and columns. The L1 distance between two rows
        is the one that was tuned.

    Raises:
        TunerError: The parameters are not chosen in exactly one way, or an image is missing,
            unreadable or too small.

    Example:
        >>> values, layout = tuner.features("photos", published_for="usptex")
        >>> values.shape[1], layout.columns[0]
        (1024, 'color_8_0')
    """
    write = None if output is None else feature_writer(output)
    note_output(output)
    if model is None:
        record = find_study(study, storage, export)
        chosen = ModelChoice(
            record, descriptor, plugin, published_for, betas, params, q, network=network
        ).model()
    else:
        others = {"study": study, "export": export, "published-for": published_for, "beta": betas}
        chosen = _given_model(
            model, descriptor, plugin, network, others | {"param": params or None, "q": q}
        )
    with Workers(jobs, progress=progress) as workers:
        layout, rows = chosen.describe(new_images(images), tile, workers)
        count, length = layout.shape
        if write is None or output is None:
            return FeatureMatrix(np.fromiter(rows, np.dtype((float, length)), count), layout)
        with replacing(output) as file:
            write(file, layout, rows)
    return FeatureMatrix(np.empty((0, length)), layout)


@type_checked
@guarding_inputs()
def predict(
    images: Images,
    *,
    model: FilePath | Model | None = None,
    study: str | StudyRecord | None = None,
    export: FilePath | None = None,
    dataset: DatasetLike | None = None,
    labels: Iterable[object] | None = None,
    data: FilePath | None = None,
    pattern: str | None = None,
    subfolder_groups: bool | None = None,
    descriptor: str | Descriptor | None = None,
    plugin: FilePath | None = None,
    network: FilePath | None = None,
    tile: int | None = None,
    map: FilePath | None = None,
    storage: FilePath | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Predictions:
    """Labels each image with one of the training images' classes.

    With a study and not a model, all the training images are described again at every call.

    Args:
        images: Files, folders, and arrays on the 0..255 scale. They are taken in the order given,
            and a folder stands for the images at any depth under it, sorted by path.
        model: A model file, or a loaded model. Then nothing else is needed.
        study: A study's name or record.
        export: A JSON export to read the study from, in place of the store.
        descriptor, plugin: Your own descriptor, if that is what was tuned.
        network: The folder of the study's network, if that is not where the study found it.
        dataset, labels, data, pattern, subfolder_groups: Other training images than the study's, as
            for `tune`. If they come with no split, all of them are used.
        tile: Labels each square of this side, row by row, and not each whole image.
        map: A .png, .svg or .pdf file in which to draw the tiles' labels. Several images get a
            file each, numbered from 1.
        storage, jobs, progress: As for `tune`.

    Returns:
        A sequence of the labels. Its `predictions` also have each image's nearest training image
        of that class, and whether it looks like none of the classes.

    Raises:
        TunerError: Neither a model nor a study is given, or an image is missing, unreadable or too
            small.

    Example:
        >>> result = tuner.predict("photos", model="bark.tuner")
        >>> [(p.label, p.unknown) for p in result.predictions]
        [('oak', False), ('birch', True)]
    """
    _check_map_path(map)
    if model is not None:
        others = {
            "study": study,
            "export": export,
            "dataset": dataset,
            "data": data,
            "pattern": pattern,
            "subfolder-groups": subfolder_groups,
        }
        fitted, queries = (
            _given_model(model, descriptor, plugin, network, others),
            new_images(images),
        )
    elif record := find_study(study, storage, export):
        unfitted, queries = study_model(record, descriptor, plugin, network), new_images(images)
        with Workers(jobs, progress=progress) as workers:
            training = _training_images(
                record, DataSource(dataset, labels, data, None, pattern, subfolder_groups), workers
            )
            unfitted.check_images(workers, queries, training)
            fitted = unfitted.fit(training, workers)
    else:
        raise TunerError(
            "Say which parameters: --model FILE.tuner, --study NAME or --export FILE.json."
        )
    result = fitted.predict(queries, tile=tile, jobs=jobs, progress=progress)
    if map is not None:
        _draw_maps(result, queries, Path(map))
    return result


def _given_model(
    model: FilePath | Model,
    descriptor: str | Descriptor | None,
    plugin: FilePath | None,
    network: FilePath | None,
    other_options: Mapping[str, object],
) -> Model:
    if given := [f"--{name}" for name, value in other_options.items() if value is not None]:
        raise TunerError(
            f"A model has its own parameters and images. Leave out {', '.join(given)}."
        )
    return model if isinstance(model, Model) else Model.load(model, descriptor, plugin, network)


def _training_images(record: StudyRecord, source: DataSource, workers: Workers) -> Dataset:
    if source.dataset is not None:
        return given_training_images(source.or_own(record), workers)
    images, unchanged = own_training_images(record, source, workers)
    note = (
        f"The dataset has changed since '{record.study}' was tuned. These labels come from its "
        "training images as they are now, to which the study's accuracy does not apply."
    )
    return images if unchanged else replace(images, notes=(note, *images.notes))


def _check_map_path(path: FilePath | None) -> None:
    if path is not None:
        from tuner.report.figures import check_plot_format  # Matplotlib is slow to import

        check_plot_format(Path(path).suffix.lower().removeprefix("."))
        note_output(path)


def map_files(result: Predictions, path: Path) -> list[Path]:
    """One for each image that was cut into tiles."""
    count = sum(each.top == each.left == 0 for each in result.predictions)
    return [path] if count == 1 else [path.with_stem(f"{path.stem}-{n + 1}") for n in range(count)]


def _draw_maps(result: Predictions, images: Dataset, path: Path) -> None:
    from tuner.report.figures import save_figure
    from tuner.report.tile_map import tile_map

    # An image's tiles follow one another, from the one at its top left corner.
    by_image: list[list[Prediction]] = []
    for prediction in result.predictions:
        if not (prediction.top or prediction.left):
            by_image.append([])
        by_image[-1].append(prediction)
    pairs = [
        pair for pair in zip(images.samples, by_image, strict=True) if pair[1][0].top is not None
    ]
    if not pairs:
        raise TunerError("A map shows the labels of tiles. Add --tile N.")
    for (sample, tiles), file in zip(pairs, map_files(result, path), strict=True):
        save_figure(tile_map(result, tiles, sample.source.read(), sample.name), file)
