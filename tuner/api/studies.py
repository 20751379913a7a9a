"""Reads, exports and deletes stored studies. Nothing here creates a store."""

from collections.abc import Iterable
from functools import partial
from os import PathLike
from pathlib import Path

from tuner.errors import TunerError
from tuner.files import FilePath, guarding_inputs, note_input_lister, note_inputs
from tuner.records import StudyRecord
from tuner.report.formats import choose_format, render, write
from tuner.report.parameters import export_data, export_tables, export_variables
from tuner.study.store import MissingStore, open_store

Location = str | PathLike[str] | None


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


def list_studies(storage: Location = None) -> list[StudyRecord]:
    """Every study in the store. A default store that nobody has made yet has none."""
    try:
        with open_store(storage) as store:
            return protect_inputs(store.records())
    except MissingStore:
        if storage is None:
            return []
        raise


def study_name(study: str | StudyRecord) -> str:
    return study.study if isinstance(study, StudyRecord) else study


def load_study(name: str, storage: Location = None) -> StudyRecord:
    with open_store(storage) as store:
        return protect_inputs([store.record(name)])[0]


def export(
    names: str | StudyRecord | Iterable[str | StudyRecord] = (),
    *,
    storage: Location = None,
    format: str | None = None,
    output: Location = None,
) -> str | None:
    """Writes the named studies (by default, all) to `output`; without it, returns the text.

    `format` is csv, md, latex, json, xlsx or mat. It defaults to the one that the extension of
    `output` names, and to csv for text.
    """
    format = choose_format(format, output)
    listed = [names] if isinstance(names, str | StudyRecord) else names
    wanted = dict.fromkeys(map(study_name, listed))
    with open_store(storage) as store:
        records = [store.record(name) for name in wanted] or list(store.records())
        if not records:
            raise TunerError(f"{store.display} holds no study to export.")
    tables, data = export_tables(records), export_data(records)
    if output is None:
        return render(tables, format, data=data)
    with guarding_inputs():
        protect_inputs(records)
        write(tables, output, format, data=data, variables=export_variables(records))
    return None


def delete_study(
    name: str | StudyRecord | Iterable[str | StudyRecord], storage: Location = None
) -> list[str]:
    """Deletes a study and all its trials from the store, for good. Returns the deleted names.

    `name` is a study's name or record, or several of them. `storage` is a path or URL; the default
    is $TUNER_STORAGE, else tuner.db in the working folder.

    Raises TunerError, and deletes nothing, if there is no store, or if any of the studies is
    unknown, is running, or is someone else's Optuna study.
    """
    listed = [name] if isinstance(name, str | StudyRecord) else name
    names = list(dict.fromkeys(map(study_name, listed)))
    with open_store(storage) as store:
        store.delete(names)
    return names
