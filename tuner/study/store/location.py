"""Turns the path or URL that the user gave into a `Database`.

No message here repeats a URL, because it may hold a password.
"""

import os
import re
from pathlib import Path

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from tuner.errors import StoreError
from tuner.passwords import HIDDEN, path_holds_password
from tuner.study.store.database import Database
from tuner.study.store.postgres import PostgresServer
from tuner.study.store.sqlite import SqliteFile

DEFAULT_FILE = "tuner.db"
# Mistyped URLs and libpq's "key=value" strings must not be taken for file names, and shown.
MEANT_AS_URL = re.compile(r"://|^\s*(sqlite|postgres(ql)?)(\+\w+)?:|\bpassword\s*=", re.IGNORECASE)
FORMS = "Give a file's path, sqlite:///PATH, or postgresql://USER:PASSWORD@HOST/DATABASE."


def _file(text: str) -> SqliteFile:
    if text in ("", ":memory:"):
        raise StoreError(f"A store cannot be kept in memory. {FORMS}")
    if path_holds_password(text):
        raise StoreError(
            f"The store's path {HIDDEN}. {FORMS} For a file with such a name, give its full path."
        )
    return SqliteFile(Path(os.path.expanduser(text)))  # noqa: PTH111 (Path's raises on "~name")


def locate(storage: str | os.PathLike[str] | None) -> Database:
    text = os.fspath(storage or os.environ.get("TUNER_STORAGE") or DEFAULT_FILE)
    if not MEANT_AS_URL.search(text):
        return _file(text)
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise StoreError(f"The storage URL cannot be read. {FORMS}") from None
    backend = url.get_backend_name()
    if backend == "sqlite":
        if "?" in text or url.host:
            raise StoreError(f"A SQLite URL takes no host and no '?' options. {FORMS}")
        return _file(url.database or "")
    if backend not in ("postgresql", "postgres"):
        raise StoreError(f"A store cannot be kept in {backend}. {FORMS}")
    if not text.isprintable():  # such as bytes that are not UTF-8, or a file's last newline
        raise StoreError("The storage URL has a character that cannot be printed. Remove it.")
    if text.count("@") > 1:  # the rest of the password would be taken for the host
        raise StoreError("The storage URL has more than one '@'. Write %40 for one in a password.")
    return PostgresServer(url)
