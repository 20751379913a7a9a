"""Serves optuna-dashboard on a store, read-only."""

import re
import socket
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from socketserver import TCPServer, ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from tuner.api.dashboard_pages import with_additions
from tuner.errors import StoreError, TunerError
from tuner.report.formats import json_text
from tuner.report.wording import score_name
from tuner.study.store import Store, open_store

ADDRESS = r"localhost|\d+\.\d+\.\d+\.\d+|\[[0-9a-f:.]+\]"


class QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        """The page polls, which would fill the terminal."""


class DashboardServer(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        # On Windows, reusing an address would share a busy port instead of failing.
        self.allow_reuse_address = sys.platform != "win32"
        super().__init__((host, port), QuietHandler)

    def server_bind(self) -> None:
        """Binds without HTTPServer's reverse look-up, which can take many seconds."""
        TCPServer.server_bind(self)
        host, self.server_port = self.socket.getsockname()[:2]
        self.server_name = f"[{host}]" if ":" in host else host
        self.setup_environ()

    @property
    def url(self) -> str:
        return f"http://{self.server_name}:{self.server_port}/"


def _forget_importances() -> None:
    """optuna-dashboard keeps them by study id in a private global, which outlives its app."""
    with suppress(ImportError):
        from optuna_dashboard._importance import param_importance_cache

        param_importance_cache.clear()


class _CurrentStore:
    """optuna-dashboard on the store as it is at each request. No connection is kept in between.

    The dashboard caches trials by study id. SQLite gives a deleted study's id to the next one, and
    a new store starts again from 1, so the dashboard is made anew whenever the studies change.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._made_for: object = None
        self._app: WSGIApplication

    def app(self) -> WSGIApplication:
        from optuna_dashboard import wsgi

        from tuner.study.store.optuna_view import OptunaView

        with self._lock:
            identities, url = self._store.identities(), self._store.read_only_url
            if self._made_for != (identities, url):
                database = OptunaView(url, score_name)
                _forget_importances()
                self._app, self._made_for = wsgi(database), (identities, url)
            return self._app

    def __call__(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        app = self.app()
        try:
            return app(environ, start)
        finally:
            if app is not self._app:  # this request may have cached a deleted study's importances
                _forget_importances()


def _guarded(app: WSGIApplication, host: str) -> WSGIApplication:
    own_name = re.compile(rf"({ADDRESS}|{re.escape(host)})(:\d+)?", re.IGNORECASE)

    def respond(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            status, reason = "405 Method Not Allowed", "This dashboard is read-only."
        elif not own_name.fullmatch(environ.get("HTTP_HOST", "")):
            # Otherwise a web page could read the studies by pointing its own name at us.
            status, reason = "403 Forbidden", "Open this as localhost, by address or by its --host."
        else:
            try:
                return app(environ, start)
            except StoreError as error:
                status, reason = "503 Service Unavailable", str(error)
        start(status, [("Content-Type", "application/json"), ("Allow", "GET, HEAD")])
        return [json_text({"reason": reason}).encode()]

    return respond


@contextmanager
def dashboard_server(
    storage: str | PathLike[str] | None = None, *, host: str = "127.0.0.1", port: int = 8080
) -> Iterator[DashboardServer]:
    """A server that is listening at its `url`; its `serve_forever()` answers the requests."""
    with open_store(storage) as store:
        dashboard = _CurrentStore(store)
    try:
        server = DashboardServer(host, port)
    except OSError as error:
        raise TunerError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port or --host."
        ) from error
    with server:
        dashboard.app()  # imports Optuna now, so that the first request need not wait
        server.set_app(_guarded(with_additions(dashboard, store), host))
        yield server
