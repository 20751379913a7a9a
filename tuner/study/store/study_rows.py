"""Reads and writes a study's own rows: its name, record, predictions and dashboard summary."""

import base64
import json
import zlib
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Table, and_, bindparam, select

from tuner.errors import StoreError
from tuner.records import PredictionTable, StudyRecord
from tuner.study.store.schema import (
    metadata,
    studies,
    study_directions,
    study_system_attributes,
    study_user_attributes,
    trials,
)

FORMAT = 1
FORMAT_KEY = "tuner:format"
RECORD_KEY = "tuner:record"
PREDICTIONS_KEY = "tuner:predictions"
PARENT_KEY = "tuner:parent"

_system = study_system_attributes.c
_ID_BY_NAME = select(studies.c.study_id).where(studies.c.study_name == bindparam("name"))
_REPLACE_RECORD = (
    study_system_attributes.update()
    .where(_system.study_id == bindparam("study"), _system.key == RECORD_KEY)
    .values(value_json=bindparam("text"))
)
_user = study_user_attributes.c
_READ_SUMMARY = select(_user.key, _user.value_json).where(_user.study_id == bindparam("study"))


class Entry(NamedTuple):
    id: int
    format: str | None  # None for a study that is not ours
    parent: str | None  # the study of which it is a fold


def read_entries(connection: Connection) -> dict[str, Entry]:
    """Every study in the store by name, oldest first."""
    marked = and_(_system.study_id == studies.c.study_id, _system.key == FORMAT_KEY)
    query = select(studies.c.study_name, studies.c.study_id, _system.value_json)
    query = query.outerjoin(study_system_attributes, marked).order_by(studies.c.study_id)
    folds = select(_system.study_id, _system.value_json).where(_system.key == PARENT_KEY)
    parents = {study: json.loads(text) for study, text in connection.execute(folds)}
    rows = connection.execute(query)
    return {name: Entry(study, version, parents.get(study)) for name, study, version in rows}


def read_identities(connection: Connection) -> set[tuple[Any, ...]]:
    """Each study's id, name and first trial's time. A deleted study's id and name can be reused."""
    started = select(trials.c.datetime_start).where(trials.c.study_id == studies.c.study_id)
    first = started.order_by(trials.c.trial_id).limit(1).scalar_subquery()
    return set(map(tuple, connection.execute(select(studies, first))))


def check_ours(name: str, entry: Entry) -> None:
    """Refuses a study that this version must neither read nor change."""
    if entry.format is None:
        raise StoreError(
            f"{name!r} is someone else's Optuna study, not one of tuner's. Use another name."
        )
    if entry.format != str(FORMAT):
        raise StoreError(
            f"The study {name!r} was stored by a newer version of tuner, in format "
            f"{entry.format}; this version reads format {FORMAT}. Upgrade tuner."
        )


def read_record(connection: Connection, name: str, entry: Entry) -> StudyRecord:
    check_ours(name, entry)
    query = select(_system.value_json).where(
        _system.study_id == entry.id, _system.key == RECORD_KEY
    )
    try:
        record = msgspec.convert(json.loads(connection.scalar(query) or ""), StudyRecord)
    except ValueError as error:
        raise StoreError(f"The record of the study {name!r} is damaged: {error}.") from error
    return msgspec.structs.replace(record, study=name)  # Optuna can copy a study to a new name


def _add_attributes(
    connection: Connection, table: Table, study: int, texts: dict[str, str]
) -> None:
    rows = [{"study_id": study, "key": key, "value_json": text} for key, text in texts.items()]
    connection.execute(table.insert(), rows)


def study_id(connection: Connection, name: str) -> int:
    """The study's id. Do not keep it between saves: SQLite reuses the ids of deleted studies."""
    study: int | None = connection.scalar(_ID_BY_NAME, {"name": name})
    if study is None:
        raise StoreError(f"The study {name!r} was deleted from the store while it ran.")
    return study


def create_study(connection: Connection, name: str, parent: str | None) -> None:
    connection.execute(studies.insert(), {"study_name": name})
    study = study_id(connection, name)
    direction = {"study_id": study, "direction": "MAXIMIZE", "objective": 0}
    connection.execute(study_directions.insert(), direction)
    attributes = {FORMAT_KEY: str(FORMAT), RECORD_KEY: "null"}
    if parent is not None:
        attributes[PARENT_KEY] = json.dumps(parent)
    _add_attributes(connection, study_system_attributes, study, attributes)


def delete_study(connection: Connection, study: int) -> None:
    its_trials = select(trials.c.trial_id).where(trials.c.study_id == study)
    for table in reversed(metadata.sorted_tables):  # a row goes before the one that it refers to
        if "study_id" in table.c:
            connection.execute(table.delete().where(table.c.study_id == study))
        elif "trial_id" in table.c:
            connection.execute(table.delete().where(table.c.trial_id.in_(its_trials)))


def _summary(record: StudyRecord) -> dict[str, Any]:
    return {
        "dataset": record.data.name,
        "synthetic": record.data.synthetic,
        "descriptor": record.settings.descriptor,
        "search": record.settings.search,
        "objective": record.settings.objective,
        "best_params": record.params,
        "held_out_accuracy": record.held_out and record.held_out.accuracy,
    }


def write_record(connection: Connection, study: int, record: StudyRecord) -> None:
    # msgspec's own JSON has no infinity, and refuses file names that are not valid UTF-8.
    text = json.dumps(msgspec.to_builtins(record, enc_hook=float))
    connection.execute(_REPLACE_RECORD, {"study": study, "text": text})

    stored = {
        row.key: row.value_json for row in connection.execute(_READ_SUMMARY, {"study": study})
    }
    summary = {key: json.dumps(value) for key, value in _summary(record).items()}
    if changed := {key: text for key, text in summary.items() if stored.get(key) != text}:
        stale = and_(_user.study_id == study, _user.key.in_(changed))
        connection.execute(study_user_attributes.delete().where(stale))
        _add_attributes(connection, study_user_attributes, study, changed)


def write_predictions(connection: Connection, study: int, table: PredictionTable) -> None:
    """Stores them compressed, since the dashboard reads every study's attributes for each page."""
    own = and_(_system.study_id == study, _system.key == PREDICTIONS_KEY)
    connection.execute(study_system_attributes.delete().where(own))
    packed = zlib.compress(json.dumps(msgspec.to_builtins(table)).encode(), 1)
    text = json.dumps(base64.b64encode(packed).decode())
    _add_attributes(connection, study_system_attributes, study, {PREDICTIONS_KEY: text})


def read_predictions(connection: Connection, study: int, record: StudyRecord) -> PredictionTable:
    """The predictions from which the record's held-out accuracy was computed."""
    own = and_(_system.study_id == study, _system.key == PREDICTIONS_KEY)
    text = connection.scalar(select(_system.value_json).where(own))
    if record.settings.search == "analyze":
        raise StoreError(f"{record.study!r} is a monochrome study, which has no predictions.")
    if text is None or record.held_out is None:
        raise StoreError(
            f"The study {record.study!r} has no stored predictions. Run its command again, without "
            "--no-evaluate."
        )
    try:
        content = json.loads(zlib.decompress(base64.b64decode(json.loads(text))))
        return msgspec.convert(content, PredictionTable)
    except (ValueError, zlib.error) as error:
        raise StoreError(f"The predictions of {record.study!r} are damaged: {error}.") from error
