"""A real PostgreSQL on loopback. Import both fixtures, and ask for `postgres_url`."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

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
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid()",
    )


def server_programs():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if not found:
        pytest.skip("PostgreSQL's server is not installed")
    return Path(found).resolve().parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def postgres_server():
    """The server's URL, without a database."""
    pytest.importorskip("psycopg", reason="psycopg is not installed")
    programs, port = server_programs(), free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory(prefix="tuner-postgres-") as folder:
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
                deadline = time.monotonic() + 60
                while subprocess.run(
                    [programs / "pg_isready", "-U", "tuner", *address], **where
                ).returncode:
                    assert server.poll() is None and time.monotonic() < deadline, "it did not start"
                    time.sleep(0.05)
                yield f"postgresql://tuner:{PASSWORD}@127.0.0.1:{port}"
            finally:
                server.send_signal(signal.SIGINT)


@pytest.fixture
def postgres_url(postgres_server):
    """The URL of a new, empty database."""
    name = f"test_{secrets.token_hex(6)}"
    run_sql(f"{postgres_server}/postgres", f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"
