"""A real PostgreSQL on loopback. Import both fixtures, and ask for `postgres_url`."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.service.processes import PATIENCE, wait_for

PASSWORD = "never-print-me"


def run_sql(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def disconnect_everyone(url):
    """Has the server drop every other connection to this database."""
    run_sql(
        url,
        f"SELECT pg_terminate_backend(pid, {1000 * PATIENCE}) FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid()",
    )


def wait_for_locks_to_end(storage):
    """A server frees a killed writer's lock only once it has noticed the death."""
    held = (
        "SELECT 1 FROM pg_locks l JOIN pg_database d ON d.oid = l.database "
        "WHERE locktype = 'advisory' AND datname = current_database()"
    )
    wait_for(lambda: not (storage.startswith("postgresql:") and run_sql(storage, held)))


def server_programs():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if not found:
        pytest.skip("PostgreSQL's server is not installed")
    return Path(found).resolve().parent


@contextmanager
def reserved_port():
    """A server may listen on it. Linux gives it to nobody else who asks for a free port."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":  # elsewhere it would keep the server out too
            holder.close()
        yield port


@pytest.fixture(scope="session")
def postgres_server():
    """The server's URL, without a database."""
    pytest.importorskip("psycopg", reason="psycopg is not installed")
    programs = server_programs()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory(prefix="tuner-postgres-") as folder, reserved_port() as port:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)
        where = {"cwd": folder, "user": user, "stdout": subprocess.DEVNULL}
        options = (
            "-D data -U tuner --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        )
        subprocess.run([programs / "initdb", *options.split()], check=True, **where)
        address = ["-h", "127.0.0.1", "-p", str(port)]
        command = [programs / "postgres", "-D", "data", "-F", "-k", "", *address]
        with subprocess.Popen(command, **where) as server:
            try:
                check = [programs / "pg_isready", "-U", "tuner", *address]
                wait_for(lambda: subprocess.run(check, **where).returncode == 0, server)
                yield f"postgresql://tuner:{PASSWORD}@127.0.0.1:{port}"
            finally:
                server.send_signal(signal.SIGINT)


@pytest.fixture
def postgres_url(postgres_server):
    """The URL of a new, empty database."""
    name = f"test_{secrets.token_hex(6)}"
    run_sql(f"{postgres_server}/postgres", f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"
