"""The interface that the store needs of a database. `sqlite` and `postgres` implement it."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DBAPIError

from tuner.errors import StoreError
from tuner.interrupts import signals_deferred


class MissingStore(StoreError):
    """Nothing has been stored at this location."""


class StudyInUse(StoreError):
    """Someone else holds the study's lock."""


def lock_key(name: str) -> bytes:
    """Eight bytes that stand for a study's name, whatever characters it has."""
    return hashlib.sha256(name.encode()).digest()[:8]


class Database(ABC):
    display: str  # the location, with no password

    @property
    @abstractmethod
    def read_only_url(self) -> str:
        """A URL through which nothing can be changed. It may hold a password."""

    @abstractmethod
    def _connect(self, write: bool) -> Connection: ...

    @abstractmethod
    def _begin(self, connection: Connection, write: bool) -> None:
        """Starts a transaction. A reading one sees a single snapshot."""

    @abstractmethod
    def _advice(self, error: BaseException) -> str:
        """A sentence on what to do about an error of the driver."""

    @abstractmethod
    def creating(self, connection: Connection) -> AbstractContextManager[None]:
        """A writing transaction for creating the tables. Only one process is in it at a time."""

    @abstractmethod
    def locked(self, connection: Connection, name: str) -> AbstractContextManager[None]:
        """Holds a study's lock, or raises StudyInUse. The lock is freed if its process dies."""

    @abstractmethod
    def saving(self, connection: Connection) -> AbstractContextManager[None]:
        """Surrounds all the transactions of a writer that holds its study's lock."""

    @contextmanager
    def claimed(self, name: str) -> Iterator[None]:
        """Like `locked`, but needs no connection, and does not create a missing store."""
        with self.connect(write=True) as connection, self.locked(connection, name):
            yield

    def tables(self, connection: Connection) -> set[str]:
        return set(inspect(connection).get_table_names())

    def connect(self, *, write: bool = False) -> Connection:
        with self.guarded():
            return self._connect(write)

    @contextmanager
    def transaction(self, connection: Connection, *, write: bool = False) -> Iterator[None]:
        with self.guarded(), connection.begin():
            self._begin(connection, write)
            yield

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Surrounds every use of the driver: defers Ctrl-C, and turns errors into StoreError."""
        try:
            with signals_deferred():
                yield
        except DBAPIError as error:
            # Only the driver's words: SQLAlchemy's own add the whole statement and its values.
            cause = error.orig or error
            reason = str(cause).strip().partition("\n")[0]
            raise self.unusable(reason, self._advice(cause)) from cause

    def unusable(self, reason: str, advice: str) -> StoreError:
        return StoreError(f"Cannot use the store {self.display}: {reason}. {advice}")

    def missing(self) -> MissingStore:
        return MissingStore(
            f"There is no store at {self.display}. Run a study first, or name another store "
            "with --storage or $TUNER_STORAGE."
        )

    def in_use(self) -> StudyInUse:
        return StudyInUse(
            f"This study is already being run, in {self.display}. "
            "Wait for that run, or give this one another name with --study."
        )
