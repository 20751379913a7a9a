"""A store in a SQLite file."""

import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from sqlalchemy import URL, Connection, NullPool, create_engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError

from tuner.errors import StoreError
from tuner.study.store.database import Database, lock_key

SMALLEST_DATABASE = 512  # bytes
BUSY_TIMEOUT = 60.0  # seconds to wait for another writer's transaction
UNINTERRUPTIBLE_WAIT = 0.25  # seconds; short, since Ctrl-C cannot interrupt SQLite's own wait
CHECKPOINT_WAIT = 2.0  # seconds for which a finished writer waits for readers of an earlier state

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


def _error_code(error: BaseException | None) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _execute_with_retries(connection: Connection, statement: str) -> Any:
    """Returns the statement's first row, and retries while the file is busy.

    SQLite's own busy timeout does not cover a change of journal mode.
    """
    deadline = time.monotonic() + BUSY_TIMEOUT
    while True:
        try:
            result = connection.exec_driver_sql(statement)
            return result.first() if result.returns_rows else None
        except OperationalError as error:
            if _error_code(error.orig) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.01)


def _keep_connection(context: ExceptionContext) -> None:
    """Stops SQLAlchemy from treating an error as a lost connection.

    On Ctrl-C it would drop the connection with no rollback, and the file would stay locked.
    """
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
            return {"mode": "rw"}  # "ro" would create a write-ahead log and be unable to remove it
        return {"mode": "ro", "immutable": "1"}  # the only way to read where no log can be made

    def _open(self, write: bool) -> sqlite3.Connection:
        options = {"mode": "rw"} if write else self._reading_options()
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
        if write and not self._path.exists():
            self._create()
        return self._engines[write].connect()

    def _create(self) -> None:
        """Makes an empty file, clear of the -wal and -shm files of a removed or renamed store.

        SQLite finds those by name. If a reader of the old store still had them open, the new store
        would share them and be corrupted.
        """
        log = Path(f"{self._path}-wal")
        busy = self.unusable("another process is still creating it", "Try again.")
        # Without the lock, a second creator could remove the log that the first has begun to use.
        with self._file_lock("\0creation", BUSY_TIMEOUT, busy):
            if self._path.exists():
                return
            try:
                if log.exists() and log.stat().st_size:  # it may hold a renamed store's trials
                    log.rename(f"{self._path}-orphan-{secrets.token_hex(4)}-wal")
                log.unlink(missing_ok=True)
                Path(f"{self._path}-shm").unlink(missing_ok=True)
                # Not `touch`: closing a file drops the locks that other threads have on it.
                sqlite3.connect(f"{self._uri}?mode=rwc", uri=True).close()
            except (OSError, sqlite3.Error) as error:
                raise self.unusable(f"cannot create it: {error}", ELSEWHERE) from error

    def _begin(self, connection: Connection, write: bool) -> None:
        if write:
            _execute_with_retries(connection, "BEGIN IMMEDIATE")
        else:
            connection.exec_driver_sql("BEGIN")
            _execute_with_retries(
                connection, "SELECT count(*) FROM sqlite_master"
            )  # takes the snapshot

    def _advice(self, error: BaseException) -> str:
        return ADVICE.get(_error_code(error), ELSEWHERE)

    def _pragma(self, connection: Connection, setting: str) -> None:
        with self.guarded(), connection.begin():
            _execute_with_retries(connection, f"PRAGMA {setting}")

    def _enable_wal(self, connection: Connection) -> None:
        """With a write-ahead log, readers never hold up a writer."""
        self._pragma(connection, "journal_mode = WAL")
        # A power cut can then cost the last commits, which a resumed run redoes, but not the file.
        self._pragma(connection, "synchronous = NORMAL")

    @contextmanager
    def creating(self, connection: Connection) -> Iterator[None]:
        self._enable_wal(connection)
        with self.transaction(connection, write=True):
            yield

    def locked(self, connection: Connection, name: str) -> AbstractContextManager[None]:
        return self.claimed(name)

    @contextmanager
    def claimed(self, name: str) -> Iterator[None]:
        self._check(write=True)
        # The short timeout allows a retry if the last holder has just removed the lock file.
        with self._file_lock(name, 0.1, self.in_use()):
            yield

    @contextmanager
    def _file_lock(self, name: str, timeout: float, busy: StoreError) -> Iterator[None]:
        from filelock import FileLock, Timeout  # readers need not import it

        path = Path(f"{self._path}-{lock_key(name).hex()}.lock")
        lock = FileLock(path, thread_local=False)
        try:
            lock.acquire(timeout=timeout, poll_interval=0.02)
        except Timeout:
            raise busy from None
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
        """Moves the write-ahead log into the file, before and after the block.

        A copy of the file alone is then complete.
        """
        self._enable_wal(connection)
        self._checkpoint(connection)
        try:
            yield
        except BaseException:
            with suppress(Exception):  # the first error is the one to report
                connection.rollback()  # Ctrl-C can land just before a transaction's end
                self._checkpoint(connection)
            raise
        # A reader, such as the dashboard, holds back what was saved after it began to read.
        deadline = time.monotonic() + CHECKPOINT_WAIT
        while not self._checkpoint(connection) and time.monotonic() < deadline:
            time.sleep(0.01)

    def _checkpoint(self, connection: Connection) -> bool:
        """Moves the write-ahead log into the file, and returns whether all of it was moved."""
        with self.guarded(), connection.begin():
            _, pages, moved = _execute_with_retries(connection, "PRAGMA wal_checkpoint(TRUNCATE)")
        return bool(pages == moved >= 0)  # -1 while another process is doing the same
