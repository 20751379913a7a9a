"""Keeps results between runs, as blobs in one SQLite file. The oldest make room for new ones.

Its cost does not grow with what it holds. Whatever cannot be read or written is computed again, so
no fault of the cache's is an error.
"""

import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

_PAGE_BYTES = 2**14
_PATIENCE = 2  # seconds to wait for another process
_DAMAGED = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)
_TABLE = "CREATE TABLE IF NOT EXISTS blobs (key BLOB UNIQUE, checksum INTEGER, data BLOB)"
_DROP_OLDEST = "DELETE FROM blobs WHERE rowid IN (SELECT rowid FROM blobs ORDER BY rowid LIMIT 16)"
_USED_BYTES = (
    "SELECT (page_count - freelist_count) * page_size "
    "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


class DiskCache:
    """The file `name` in $TUNER_CACHE or the user's cache folder, of up to about `most_bytes`."""

    def __init__(self, name: str, most_bytes: int) -> None:
        folder = Path("~")  # as some releases of platformdirs leave it for a user with no home
        with suppress(RuntimeError):  # which others raise
            folder = Path(os.environ.get("TUNER_CACHE") or user_cache_path("tuner"))
        self._file, self._most_bytes = folder / f"{name}.sqlite", most_bytes
        self._writable = folder.parts[:1] != ("~",)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._file, _PATIENCE)) as database, database:
                database.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
                # A power cut can then damage the file, which the checksums show.
                database.execute("PRAGMA synchronous = OFF")
                database.execute("PRAGMA secure_delete = OFF")
                database.execute(_TABLE)
                yield database
        except sqlite3.Error as error:
            # When the disk is full, the store needs the space more.
            code = getattr(error, "sqlite_errorcode", None)
            if code in (*_DAMAGED, sqlite3.SQLITE_FULL):
                self._file.unlink(missing_ok=True)
            self._writable &= code in _DAMAGED
            raise

    def get(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, bytes]]:
        """Those of the keys that it has, each with its data."""
        with suppress(OSError, sqlite3.Error):
            if keys and self._file.is_file():
                with self._transaction() as database:
                    for key in keys:
                        query = "SELECT checksum, data FROM blobs WHERE key = ?"
                        for checksum, data in database.execute(query, [key]).fetchall():
                            if isinstance(data, bytes) and zlib.crc32(data) == checksum:
                                yield key, data

    def put(self, blobs: Mapping[bytes, bytes | memoryview]) -> None:
        if not (blobs and self._writable):
            return
        rows = [(key, zlib.crc32(data), data) for key, data in blobs.items()]
        room = self._most_bytes - sum(memoryview(data).nbytes for data in blobs.values())
        with suppress(OSError, sqlite3.Error):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._transaction() as database:
                while database.execute(_USED_BYTES).fetchone()[0] > room:
                    if not database.execute(_DROP_OLDEST).rowcount:
                        return
                database.executemany("INSERT OR REPLACE INTO blobs VALUES (?, ?, ?)", rows)

    def discard(self, prefix: bytes) -> None:
        """Every key that starts so, and is at most 64 bytes longer."""
        with suppress(OSError, sqlite3.Error):
            if self._file.is_file():
                with self._transaction() as database:
                    span = prefix, prefix + b"\xff" * 64
                    database.execute("DELETE FROM blobs WHERE key BETWEEN ? AND ?", span)
