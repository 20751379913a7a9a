"""Adds a study's result and a read-only notice to optuna-dashboard's pages, and mends its CSV."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable
from functools import partial
from importlib.resources import files
from typing import Any
from urllib.parse import quote
from wsgiref.headers import Headers
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from tuner.report.dashboard import result_panel
from tuner.report.formats import csv_cell, json_text
from tuner.report.wording import score_name
from tuner.study.store import Store

_ASSETS = {"/tuner/dashboard.js": "text/javascript", "/tuner/dashboard.css": "text/css"}
_LINKS = (
    b'<script type="module" src="/tuner/dashboard.js"></script>'
    b'<link rel="stylesheet" href="/tuner/dashboard.css">'
)

# Takes a response's body and returns another. It may change the headers.
Edit = Callable[[bytes, Headers], bytes]


def with_additions(app: WSGIApplication, store: Store) -> WSGIApplication:
    def respond(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"].rstrip("/")
        if environ["REQUEST_METHOD"] != "GET":
            return app(environ, start)
        if path in _ASSETS:
            asset = files("tuner.report").joinpath(path.removeprefix("/tuner/"))
            return _send(start, _ASSETS[path], asset.read_bytes())
        if found := re.fullmatch(r"/tuner/studies/(\d{1,18})", path):
            answer = json_text(_result(store, int(found[1])))
            return _send(start, "application/json", answer.encode())
        if found := re.fullmatch(r"/csv/(\d{1,18})", path):
            name = store.names_by_id().get(int(found[1]), "study")
            return _edited(app, environ, start, partial(_download, name))
        if path == "/api/studies":
            return _edited(app, environ, start, _without_attributes)
        if re.fullmatch("/dashboard(/.*)?", path):
            return _edited(app, environ, start, _with_links)
        return app(environ, start)

    return respond


def _send(start: StartResponse, kind: str, body: bytes) -> list[bytes]:
    start("200 OK", [("Content-Type", f"{kind}; charset=utf-8"), ("Cache-Control", "no-store")])
    return [body]


def _edited(
    app: WSGIApplication, environ: WSGIEnvironment, start: StartResponse, edit: Edit
) -> list[bytes]:
    """The app's response, edited unless it is an error."""
    started: list[Any] = []
    body = io.BytesIO()

    def hold(status: str, headers: list[tuple[str, str]], error: Any = None) -> Any:
        started[:] = status, Headers(headers)
        return body.write

    # A browser's own copy may be from another program on this port, so the whole page is sent.
    whole = {k: v for k, v in environ.items() if not k.startswith(("HTTP_IF_", "HTTP_RANGE"))}
    chunks = app(whole, hold)
    try:
        body.writelines(chunks)
    finally:
        getattr(chunks, "close", lambda: None)()
    status, headers = started
    content = edit(body.getvalue(), headers) if status.startswith("200") else body.getvalue()
    headers["Content-Length"], headers["Cache-Control"] = str(len(content)), "no-store"
    start(status, headers.items())
    return [content]


def _result(store: Store, study: int) -> dict[str, str]:
    """What dashboard.js draws. For someone else's study, that is nothing."""
    names = store.names_by_id()
    if study not in names:
        return {"reason": "This study is not in the store. It may have been deleted."}
    if names[study] not in store.names():
        return {}
    record = store.record(names[study])
    pages = {name: f"/dashboard/studies/{number}" for number, name in names.items()}
    return {
        "html": result_panel(record, pages),
        "score_name": score_name(record.settings.objective),
    }


def _with_links(page: bytes, headers: Headers) -> bytes:
    return page.replace(b"</head>", _LINKS + b"</head>", 1)


def _without_attributes(listing: bytes, headers: Headers) -> bytes:
    """The page reads the list once, and would prefer its attributes to those that it polls for."""
    content = json.loads(listing)
    for study in content["study_summaries"]:
        del study["user_attrs"]
    return json.dumps(content).encode()


def _download(study: str, table: bytes, headers: Headers) -> bytes:
    """The dashboard does not quote the file's name, and Chromium refuses one with a comma."""
    stem = re.sub(r'[\s\\/:*?"<>|]+', "-", study).strip("-.") or "study"
    stem = stem.encode()[:200].decode(errors="ignore")  # a file's name has at most 255 bytes
    headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(stem)}.csv"
    headers["Content-Type"] = "text/csv; charset=utf-8"
    rows = csv.reader(io.StringIO(table.decode(), newline=""))
    text = io.StringIO()
    csv.writer(text).writerows(map(_spreadsheet_cell, row) for row in rows)
    return text.getvalue().encode()


def _spreadsheet_cell(text: str) -> str:
    try:
        float(text)
    except ValueError:
        return csv_cell(text)
    return text
