"""Reads, exports and deletes stored studies. Nothing here creates a store."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tuner.arguments import type_checked
from tuner.errors import TunerError, some
from tuner.files import FilePath, guarding_inputs, note_input_lister, note_inputs, note_output
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import StudyList, StudyRecord
from tuner.report.formats import choose_format, is_model_file, render, write, write_predictions
from tuner.report.paper import paper_tables
from tuner.report.parameters import export_data, export_tables, export_variables
from tuner.study.store import MissingStore, open_store

if TYPE_CHECKING:  # these need NumPy, which listing studies should not wait for
    from tuner.api.sources import DatasetLike
    from tuner.descriptors.descriptor import Descriptor


def protect_inputs(records: list[StudyRecord]) -> list[StudyRecord]:
    """Notes the files that these studies read, so that the command in hand replaces none."""
    note_inputs(record.plugin for record in records if record.plugin)
    for dataset, data in {(record.data.dataset, record.data.data) for record in records}:
        if dataset is not None:
            note_input_lister(partial(_dataset_files, dataset, data))
    return records


def _dataset_files(dataset: str, data: str | None, near: Path) -> Iterable[FilePath]:
    from tuner.datasets.catalog import dataset_files  # slow to import, and seldom needed

    return dataset_files(dataset, data, near)


@type_checked
def list_studies(storage: FilePath | None = None) -> StudyList:
    """Lists the studies in a store.

    Args:
        storage: The store's path or URL. The default is $TUNER_STORAGE, or else tuner.db.

    Returns:
        A list of their records, the oldest first, whose `to_frame()` has a row for each. A default
        store that nobody has made yet has none.

    Raises:
        TunerError: The store that was named is missing or cannot be read.

    Example:
        >>> [record.study for record in tuner.list_studies()]
        ['bark']
    """
    try:
        with open_store(storage) as store:
            return StudyList(protect_inputs(store.records()))
    except MissingStore:
        if storage is None:
            return StudyList()
        raise


def study_name(study: str | StudyRecord) -> str:
    if not isinstance(study, str | StudyRecord):
        raise TunerError(f"A study is given by its name or record, not as {type(study).__name__}.")
    return study if isinstance(study, str) else study.study


def listed_studies(
    given: str | StudyRecord | Iterable[str | StudyRecord],
) -> list[str | StudyRecord]:
    """One or several, each once."""
    listed = [given] if isinstance(given, str | StudyRecord) else given
    return list({study_name(study): study for study in listed}.values())


@type_checked
@guarding_inputs()
def load_study(
    name: str, storage: FilePath | None = None, *, predictions: FilePath | None = None
) -> StudyRecord:
    """Reads one stored study.

    Args:
        name: The study's name.
        storage: As for `list_studies`.
        predictions: A CSV file to which to write the study's held-out predictions.

    Returns:
        The record that `tune` returned, or the study as it stands if it is still running.

    Raises:
        TunerError: There is no such store or study.

    Example:
        >>> tuner.load_study("bark").finished
        True
    """
    with open_store(storage) as store:
        [record] = protect_inputs([store.record(name)])
        if predictions is not None:
            write_predictions(predictions, store.predictions(name))
    return record


@type_checked
@guarding_inputs()
def export(
    names: str | StudyRecord | Iterable[str | StudyRecord] = (),
    *,
    storage: FilePath | None = None,
    format: str | None = None,
    output: FilePath | None = None,
    dataset: "DatasetLike | None" = None,
    labels: Iterable[object] | None = None,
    data: FilePath | None = None,
    descriptor: "Descriptor | None" = None,
    plugin: FilePath | None = None,
    network: FilePath | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> str | None:
    """Exports studies' parameters side by side, or one study as a fitted model.

    Args:
        names: Studies, by name or as records. The default is all that the store has.
        storage: As for `list_studies`.
        format: "csv", "md", "latex", "json", "xlsx" or "mat". The default is the one that the
            extension of `output` names, and "csv" for text.
        output: The file to write. A name that ends in .tuner gets the model, for `load_model`.
        dataset, labels, data: For a model: the study's images, if they have moved or are arrays.
        descriptor, plugin: For a model of your own descriptor: its function, or its Python file.
        network: For a model with a network: its folder, if that has moved.
        jobs, progress: For a model, as for `tune`.

    Returns:
        The text, if there is no `output`.

    Raises:
        TunerError: There is no such study, or the file cannot be written. For a model: not exactly
            one study is meant, or its training images are missing or have changed.

    Example:
        >>> tuner.export("bark", output="bark.tuner")
        >>> tuner.export("bark", format="latex").splitlines()[1]
        '\\\\begin{table}[htbp]'
    """
    as_model = is_model_file(format, output)
    format = None if as_model else choose_format(format, output)
    note_output(output)
    wanted = listed_studies(names)
    with open_store(storage) as store:
        records = protect_inputs([*map(store.record, wanted)] or store.records())
        if not records:
            raise TunerError(f"{store.display} holds no study to export.")
    if as_model and output is not None:
        from tuner.api.models import fit_study  # slow to import
        from tuner.api.sources import DataSource

        with Workers(jobs, progress=progress) as workers:
            source = DataSource(dataset, labels, data)
            fit_study(_only(records), source, descriptor, plugin, network, workers).save(output)
        return None
    if any(option is not None for option in (dataset, labels, data, descriptor, plugin, network)):
        raise TunerError("Only a model file, FILE.tuner, needs the study's images or descriptor.")
    tables = paper_tables(records) if format == "latex" else export_tables(records)
    content = export_data(records)
    if output is None:
        return render(tables, format or "csv", data=content)
    write(tables, output, format, data=content, variables=export_variables(records))
    return None


def _only(records: list[StudyRecord]) -> StudyRecord:
    if len(records) > 1:
        raise TunerError(
            f"A model file holds one study. Name one of: {some(r.study for r in records)}."
        )
    return records[0]


@type_checked
def delete_study(
    name: str | StudyRecord | Iterable[str | StudyRecord], storage: FilePath | None = None
) -> list[str]:
    """Deletes studies and all their trials from the store, for good.

    Args:
        name: A study's name or record, or several of them.
        storage: As for `list_studies`.

    Returns:
        The deleted studies' names.

    Raises:
        TunerError: There is no store, or one of the studies is unknown, is running, or is someone
            else's Optuna study. Then nothing is deleted.

    Example:
        >>> tuner.delete_study("bark")
        ['bark']
    """
    wanted = listed_studies(name)
    with open_store(storage) as store:
        # A study whose record is damaged can still be deleted by its name.
        names = [each if isinstance(each, str) else store.record(each).study for each in wanted]
        store.delete(names)
    return names
