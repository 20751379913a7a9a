"""Whole studies in a real PostgreSQL."""

import json
import re
import signal
from http.client import HTTPConnection

import pytest
from optuna.storages import RDBStorage

from tests.commands import run, run_json
from tests.postgres import PASSWORD, disconnect_everyone, wait_for_locks_to_end
from tests.service.processes import (
    HELD_TUNER,
    PATIENCE,
    TUNER,
    finish,
    running,
    trials,
    wait_for_more_trials,
)
from tuner.report.formats import FORMATS
from tuner.study.store import open_store


@pytest.fixture(scope="module")
def study(folder, tmp_path_factory):
    """A command, with its result and trials in SQLite."""
    command = ("ga", "--dataset", folder, "--q", 8, "--continuous", "--generations", 15)
    store = tmp_path_factory.mktemp("sqlite") / "store.db"
    return command, run_json(*command, "--storage", store), trials(store)


def test_lost_connections_and_signals_lose_no_trial(study, postgres_url):
    command, result, expected = study
    command, kept = (*command, "--storage", postgres_url), []
    for number, status in [(None, 2), (signal.SIGINT, 130), (signal.SIGKILL, -9)]:
        with running(*HELD_TUNER, *command) as process:
            wait_for_more_trials(postgres_url, process, len(kept))
            assert "already being run" in run(*command, status=2).stderr
            seen = trials(postgres_url)
            if number:
                process.send_signal(number)
            else:
                disconnect_everyone(postgres_url)
            out, err = finish(process, status)
        wait_for_locks_to_end(postgres_url)
        assert PASSWORD not in out + err
        assert number or "run the command again" in err
        kept = trials(postgres_url)
        assert kept == expected[: len(kept)]
        assert len(seen) <= len(kept) < len(expected)
    assert run_json(*command) == result
    assert trials(postgres_url) == expected


def test_no_output_holds_the_password(folder, postgres_url, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNER_STORAGE", postgres_url)
    tune = ("random", "--dataset", folder, "--q", 8, "--trials", 10, "--study", "s")
    texts = [run("export", status=2).output, run(*tune).output, run("show", "t", status=2).output]
    for command in (tune, ("list",), ("show", "s"), ("evaluate", "--study", "s")):
        texts += [run(*command).output, run(*command, "--json").output]
    texts += [run("export", "--format", f).output for f in FORMATS if f not in ("xlsx", "mat")]
    texts.append(run("report", "s", "--output", tmp_path / "report.html").output)
    texts.append((tmp_path / "report.html").read_text())
    assert not [text for text in texts if PASSWORD in text or not text]


def test_the_dashboard_is_read_only(folder, postgres_url):
    run("random", "--dataset", folder, "--q", 8, "--trials", 10, "--storage", postgres_url)
    before = trials(postgres_url)

    def request(method):
        connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        connection.request(method, "/api/studies/1")
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    with running(*TUNER, "dashboard", "--port", 0, "--storage", postgres_url) as process:
        line = process.stdout.readline()
        port = int(re.search(r":(\d+)/", line)[1])
        assert request("DELETE")[0] == 405
        disconnect_everyone(postgres_url)
        status, page = request("GET")
        assert (status, len(json.loads(page)["trials"])) == (200, len(before))
        process.terminate()
        assert PASSWORD not in "".join([line, page, *finish(process, 143)])

    with open_store(postgres_url) as store:  # behind the refusal above, the server's own
        database = RDBStorage(store.read_only_url, skip_table_creation=True)
    with pytest.raises(Exception) as refusal:
        database.delete_study(1)
    database.engine.dispose()
    assert "read-only transaction" in str(refusal.value.__cause__)
    assert trials(postgres_url) == before
