"""Serves optuna-dashboard on a store, read-only."""

import re
import socket
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from socketserver import TCPServer, ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from tuner.errors import TunerError
from tuner.report.formats import json_text
from tuner.study.store import open_store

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


def _guarded(app: WSGIApplication, host: str) -> WSGIApplication:
    own_name = re.compile(rf"({ADDRESS}|{re.escape(host)})(:\d+)?", re.IGNORECASE)

    def respond(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            status, reason = "405 Method Not Allowed", "This dashboard is read-only."
        elif not own_name.fullmatch(environ.get("HTTP_HOST", "")):
            # Otherwise a web page could read the studies by pointing its own name at us.
            status, reason = "403 Forbidden", "Open this as localhost, by address or by its --host."
        else:
            return app(environ, start)
        start(status, [("Content-Type", "application/json"), ("Allow", "GET, HEAD")])
        return [json_text({"reason": reason}).encode()]

    return respond


@contextmanager
def dashboard_server(
    storage: str | PathLike[str] | None = None, *, host: str = "127.0.0.1", port: int = 8080
) -> Iterator[DashboardServer]:
    """A server that is listening at its `url`; its `serve_forever()` answers the requests."""
    with open_store(storage) as store:
        url = store.read_only_url
    try:
        server = DashboardServer(host, port)
    except OSError as error:
        raise TunerError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port or --host."
        ) from error
    with server:
        from optuna.storages import RDBStorage
        from optuna_dashboard import wsgi

        database = RDBStorage(
            url,
            engine_kwargs={"pool_pre_ping": True},  # outlives a restart of a database server
            skip_compatibility_check=True,
            skip_table_creation=True,
        )
        try:
            server.set_app(_guarded(wsgi(database), host))
            yield server
        finally:
            database.engine.dispose()
