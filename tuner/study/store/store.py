"""Opens a store, reads its studies, and lets one writer at a time add to each."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from os import PathLike
from typing import Any

from sqlalchemy import Connection

from tuner.errors import StoreError, TunerError, unknown
from tuner.passwords import HIDDEN, holds_password
from tuner.records import PredictionTable, StudyRecord, Trial
from tuner.study.store import schema
from tuner.study.store.database import Database, MissingStore, StudyInUse
from tuner.study.store.location import locate
from tuner.study.store.results import Results, delete_results
from tuner.study.store.study_rows import (
    Entry,
    check_ours,
    create_study,
    delete_study,
    read_entries,
    read_identities,
    read_predictions,
    read_record,
    study_id,
    write_predictions,
    write_record,
)
from tuner.study.store.ties import mark_winner
from tuner.study.store.trial_rows import append_trials, read_trials


class Writer:
    """The holder of one study's lock. `record` is what is stored, or None for a new study."""

    def __init__(self, database: Database, connection: Connection, name: str) -> None:
        self._database, self._connection, self._name = database, connection, name
        self.results = Results(database, connection)
        self._winner: dict[int, Trial] = {}  # by its id; unknown until the first save
        with database.transaction(connection):
            entry = read_entries(connection).get(name)
            self.record = _read_linked(database, connection, name, entry) if entry else None

    def save(
        self,
        record: StudyRecord,
        trials: Sequence[Trial] = (),
        predictions: PredictionTable | None = None,
    ) -> None:
        """Replaces the record and appends finished trials: all of it, or none."""
        connection = self._connection
        previous, self._winner = self._winner, {}  # unknown again if this save is interrupted
        with self._database.transaction(connection, write=True):
            if self.record is None:
                create_study(connection, self._name, record.parent)
            study = study_id(connection, self._name)
            write_record(connection, study, record)
            if predictions:
                write_predictions(connection, study, predictions)
            added = append_trials(connection, study, record.space, trials)
            winner = mark_winner(connection, study, record, added, previous)
        record.link_trials(partial(_trials_of, self._database))
        self.record, self._winner = record, winner


class Store:
    """Each read sees the store as it is at that moment, also while studies run."""

    def __init__(self, database: Database, write: bool) -> None:
        self._database, self._write = database, write
        self.display = database.display

    @property
    def read_only_url(self) -> str:
        """For optuna-dashboard. It may hold a password, so never show it."""
        return self._database.read_only_url

    def names(self) -> list[str]:
        """The names of the studies that tuner made, oldest first."""
        with self._reading() as connection:
            return [name for name, entry in read_entries(connection).items() if entry.format]

    def names_by_id(self) -> dict[int, str]:
        """Every study's name by its id in Optuna, other people's studies included."""
        with self._reading() as connection:
            return {entry.id: name for name, entry in read_entries(connection).items()}

    def records(self) -> list[StudyRecord]:
        """Our studies, oldest first, without those that are folds of another."""
        with self._reading() as connection:
            entries = read_entries(connection).items()
            listed = [(name, e) for name, e in entries if e.format and not e.parent]
            return [_read_linked(self._database, connection, *each) for each in listed]

    def record(self, study: str | StudyRecord) -> StudyRecord:
        """As it is stored now. A record from elsewhere never stands for its namesake here."""
        with self._reading() as connection:
            stored = self._find(connection, study if isinstance(study, str) else study.study)[1]
        if not (isinstance(study, str) or study.is_same_study(stored)):
            raise TunerError(
                f"The '{stored.study}' in {self.display} is another study than the record that was "
                "given. Give that record's own store as storage."
            )
        return stored

    def trials(self, name: str) -> list[Trial]:
        with self._reading() as connection:
            study, record = self._find(connection, name)
            return list(read_trials(connection, study, record.space).values())

    def predictions(self, name: str) -> PredictionTable:
        with self._reading() as connection:
            return read_predictions(connection, *self._find(connection, name))

    def identities(self) -> set[tuple[Any, ...]]:
        """Changes when a study is added, deleted or replaced, but not as it gains more trials."""
        with self._reading() as connection:
            return read_identities(connection)

    def delete(self, names: Sequence[str]) -> None:
        """Deletes all of these studies and their folds, or none. Their records may be damaged.

        It needs no `write` from `open_store`, which would create a missing store.
        """
        database = self._database
        with self._reading() as connection:
            doomed = self._with_folds(
                connection, names
            )  # a refusal leaves someone else's file untouched
        with database.connect(write=True) as connection, ExitStack() as locks:
            for name in doomed:
                try:
                    locks.enter_context(database.locked(connection, name))
                except StudyInUse:
                    raise StudyInUse(
                        f"The study {name!r} is being run, in {self.display}. Stop it or wait "
                        "for it. Nothing was deleted."
                    ) from None
            with database.saving(connection), database.transaction(connection, write=True):
                for name, study in self._with_folds(connection, names).items():
                    delete_study(connection, study)
                    delete_results(database, connection, name)

    @contextmanager
    def results(self) -> Iterator[Results]:
        """The finished evaluations, for a caller that runs no study."""
        with self._database.connect(write=True) as connection, self._database.saving(connection):
            yield Results(self._database, connection)

    @contextmanager
    def writer(self, name: str) -> Iterator[Writer]:
        """Takes the study's lock at once, or raises StoreError."""
        if not self._write:
            raise StoreError(f"The store {self.display} was opened for reading only.")
        if holds_password(name) and name not in self.names():
            raise StoreError(
                f"The study's name {HIDDEN}. Name a store with --storage, or choose another name."
            )
        if not (name.strip() and name.isprintable() and len(name) <= schema.MAX_NAME):
            raise StoreError(
                f"A study's name needs 1 to {schema.MAX_NAME} printable characters, "
                f"unlike {name[:80]!r}."
            )
        database = self._database
        with database.connect(write=True) as connection, database.locked(connection, name):
            writer = Writer(database, connection, name)
            with database.saving(connection):
                yield writer

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        with self._database.connect() as connection, self._database.transaction(connection):
            if not _has_tables(self._database, connection):  # emptied since it was opened
                raise self._database.missing()
            yield connection

    def _find(self, connection: Connection, name: str) -> tuple[int, StudyRecord]:
        entry = self._entry(read_entries(connection), name)
        return entry.id, _read_linked(self._database, connection, name, entry)

    def _with_folds(self, connection: Connection, names: Sequence[str]) -> dict[str, int]:
        """The ids of these studies and of their folds, by name."""
        entries = read_entries(connection)
        for name in names:
            if (parent := self._entry(entries, name).parent) in entries and parent not in names:
                raise StoreError(f"{name!r} is a fold of {parent!r}. Delete that study instead.")
        return {n: entry.id for n, entry in entries.items() if n in names or entry.parent in names}

    def _entry(self, entries: dict[str, Entry], name: str) -> Entry:
        if name not in entries:
            ours = (known for known, entry in entries.items() if entry.format)
            raise StoreError(f"{unknown('study', name, ours)} The store is {self.display}.")
        check_ours(name, entries[name])
        return entries[name]


def _read_linked(
    database: Database, connection: Connection, name: str, entry: Entry
) -> StudyRecord:
    record = read_record(connection, name, entry)
    record.link_trials(partial(_trials_of, database))
    return record


def _trials_of(database: Database, record: StudyRecord) -> list[Trial]:
    """The trials that the study had when `record` was made. Its name may have been reused since."""
    store = Store(database, write=False)
    try:
        now = store.record(record.study)
    except MissingStore:
        raise StoreError(f"The store {store.display}, which had the trials, is gone.") from None
    trials = store.trials(record.study)[: record.distinct]
    same = (now.settings, now.space, now.history[: len(record.history)])
    if same != (record.settings, record.space, record.history) or len(trials) < record.distinct:
        raise StoreError(f"{record.study!r} is now another study, in {store.display}.")
    return trials


def _has_tables(database: Database, connection: Connection) -> bool:
    """False for an empty database. One that holds anything but Optuna's tables is refused."""
    tables = database.tables(connection)
    if not tables:
        return False
    if not {"studies", "version_info", "alembic_version"} <= tables:
        raise database.unusable(
            "it is a database, but not Optuna's", "Name another store with --storage."
        )
    if (revision := schema.revision(connection)) != schema.REVISION:
        raise database.unusable(
            f"its Optuna schema is version {revision!r}, not {schema.REVISION!r}",
            "Upgrade tuner for a newer schema, or run `optuna storage upgrade` for an older one.",
        )
    return True


@contextmanager
def open_store(
    storage: str | PathLike[str] | None = None, *, write: bool = False
) -> Iterator[Store]:
    """The store at a path, a sqlite:/// URL or a postgresql:// URL.

    The default is $TUNER_STORAGE, else tuner.db in the working folder. Only `write` creates it.
    """
    database = locate(storage)
    with database.connect(write=write) as connection:
        with database.transaction(connection):
            exists = _has_tables(database, connection)
        if not exists:
            if not write:
                raise database.missing()
            with database.creating(connection):
                if not _has_tables(database, connection):  # another process may have won
                    schema.create(connection)
    yield Store(database, write)
