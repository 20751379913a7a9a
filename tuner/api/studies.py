"""Reads and exports stored studies. Nothing here creates or changes a store."""

from collections.abc import Iterable
from os import PathLike

from tuner.errors import TunerError
from tuner.records import StudyRecord
from tuner.report.formats import choose_format, render, write
from tuner.report.parameters import export_data, export_tables, export_variables
from tuner.study.store import MissingStore, open_store

Location = str | PathLike[str] | None


def list_studies(storage: Location = None) -> list[StudyRecord]:
    """Every study in the store. A default store that nobody has made yet has none."""
    try:
        with open_store(storage) as store:
            return list(store.records())
    except MissingStore:
        if storage is None:
            return []
        raise


def study_name(study: str | StudyRecord) -> str:
    return study.study if isinstance(study, StudyRecord) else study


def load_study(name: str, storage: Location = None) -> StudyRecord:
    with open_store(storage) as store:
        return store.record(name)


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
    write(tables, output, format, data=data, variables=export_variables(records))
    return None
