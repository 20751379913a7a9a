"""A store in a SQLite file."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlencode

from sqlalchemy import URL, Connection, NullPool, create_engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError

from tuner.study.store.database import Database, lock_key

SMALLEST_DATABASE = 512  # bytes
PATIENCE = 60.0  # seconds to wait for another writer's transaction
UNINTERRUPTIBLE_WAIT = 0.25  # seconds; Ctrl-C is not heard while SQLite itself waits

ELSEWHERE = "Name another file with --storage."
NO_SPACE = "The disk may be full. Saved trials are kept: free some space and run the command again."
NO_PERMISSION = f"The file or its folder is read-only, or cannot be opened. {ELSEWHERE}"
ADVICE = {
    sqlite3.SQLITE_FULL: NO_SPACE,
    sqlite3.SQLITE_IOERR: NO_SPACE,
    sqlite3.SQLITE_READONLY: NO_PERMISSION,
    sqlite3.SQLITE_CANTOPEN: NO_PERMISSION,
    sqlite3.SQLITE_BUSY: "Another program is holding it. Close that program and try again.",
}


def _code(error: BaseException | None) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _patiently(connection: Connection, statement: str) -> None:
    """Retries while the file is busy. SQLite's own wait does not cover a change of journal."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            connection.exec_driver_sql(statement).close()
            return
        except OperationalError as error:
            if _code(error.orig) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.01)


def _keep_connection(context: ExceptionContext) -> None:
    """On Ctrl-C, SQLAlchemy would drop it with no rollback, and the file would stay locked."""
    context.is_disconnect = False


class SqliteFile(Database):
    def __init__(self, path: Path) -> None:
        self.display = str(path)
        self._path = Path(os.path.realpath(path))  # so that every link to it shares the locks
        self._uri = "file:" + quote(os.fsencode(self._path.as_posix()), safe="/:")
        self._engines = {
            write: create_engine(
                "sqlite://", creator=partial(self._open, write), poolclass=NullPool
            )
            for write in (False, True)
        }
        event.listen(self._engines[True], "handle_error", _keep_connection)

    @property
    def read_only_url(self) -> str:
        query = self._reading_options() | {"mode": "ro", "uri": "true"}
        return URL.create("sqlite", database=self._uri, query=query).render_as_string()

    @property
    def _writable(self) -> bool:
        paths = [self._path.parent, *([self._path] if self._path.exists() else [])]
        return all(os.access(path, os.W_OK) for path in paths)

    def _reading_options(self) -> dict[str, str]:
        """How to read without changing the file or leaving anything beside it."""
        if Path(f"{self._path}-wal").exists():
            return {"mode": "ro"}  # a writer is at work or was killed; its log holds trials
        if self._writable:
            return {"mode": "rw"}  # "ro" would make a log and be unable to remove it
        return {"mode": "ro", "immutable": "1"}  # the only way to read where no log can be made

    def _open(self, write: bool) -> sqlite3.Connection:
        options = {"mode": "rwc"} if write else self._reading_options()
        connection = sqlite3.connect(
            f"{self._uri}?{urlencode(options)}",
            uri=True,
            timeout=UNINTERRUPTIBLE_WAIT,
            isolation_level=None,  # `_begin` starts transactions; the driver would leave DDL out
            check_same_thread=False,
        )
        connection.execute(f"PRAGMA query_only = {not write}")
        return connection

    def _check_path(self, write: bool) -> None:
        if self._path.is_dir():
            raise self.unusable("it is a folder", f"Name a file, such as {self._path}/tuner.db.")
        if self._path.exists():
            # SQLite would take a one-byte file for an empty one, and overwrite it.
            if not self._path.is_file() or 0 < self._path.stat().st_size < SMALLEST_DATABASE:
                raise self.unusable("file is not a database", ELSEWHERE)
        elif not write:
            raise self.missing()
        elif not self._path.parent.is_dir():
            raise self.unusable(f"there is no folder {self._path.parent}", "Create it first.")
        if write and not self._writable:
            raise self.unusable("the file or its folder is read-only", ELSEWHERE)

    def _check(self, write: bool) -> None:
        try:
            self._check_path(write)
        except OSError as error:
            raise self.unusable(str(error.strerror), ELSEWHERE) from error

    def _connect(self, write: bool) -> Connection:
        self._check(write)
        return self._engines[write].connect()

    def _begin(self, connection: Connection, write: bool) -> None:
        if write:
            _patiently(connection, "BEGIN IMMEDIATE")
        else:
            connection.exec_driver_sql("BEGIN")
            _patiently(connection, "SELECT count(*) FROM sqlite_master")  # takes the snapshot

    def _advice(self, error: BaseException) -> str:
        return ADVICE.get(_code(error), ELSEWHERE)

    def _pragma(self, connection: Connection, setting: str) -> None:
        with self.guarded(), connection.begin():
            _patiently(connection, f"PRAGMA {setting}")

    def _use_log(self, connection: Connection) -> None:
        """With a write-ahead log, readers never hold up a writer."""
        self._pragma(connection, "journal_mode = WAL")
        # A power cut can then cost the last commits, which a resumed run redoes, but not the file.
        self._pragma(connection, "synchronous = NORMAL")

    @contextmanager
    def creating(self, connection: Connection) -> Iterator[None]:
        self._use_log(connection)
        with self.transaction(connection, write=True):
            yield

    def locked(self, connection: Connection, name: str) -> AbstractContextManager[None]:
        return self.claimed(name)

    @contextmanager
    def claimed(self, name: str) -> Iterator[None]:
        from filelock import FileLock, Timeout  # readers need not import it

        self._check(write=True)
        path = Path(f"{self._path}-{lock_key(name).hex()}.lock")
        lock = FileLock(path, thread_local=False)
        try:
            # The moment's wait is for a retry after meeting a file that was just removed.
            lock.acquire(timeout=0.1, poll_interval=0.02)
        except Timeout:
            raise self.in_use() from None
        except OSError as error:
            raise self.unusable(f"cannot make {path.name}: {error.strerror}", ELSEWHERE) from error
        try:
            yield
        finally:
            # Safe while it is held: filelock 3.25 and later refuse a lock on a removed file.
            with suppress(OSError):
                path.unlink()
            lock.release()

    @contextmanager
    def saving(self, connection: Connection) -> Iterator[None]:
        """Moves the log into the file at both ends, so that a copy of the file alone is whole."""
        checkpoint = partial(self._pragma, connection, "wal_checkpoint(TRUNCATE)")
        self._use_log(connection)
        checkpoint()
        try:
            yield
        except BaseException:
            with suppress(Exception):  # the first error is the one to report
                connection.rollback()  # Ctrl-C can land just before a transaction's end
                checkpoint()
            raise
        checkpoint()
