import json
import math
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest
from optuna.storages import RDBStorage

import tuner
from tests.report.samples import PARAMS, SPACE, study
from tests.service.processes import PATIENCE, wait_for
from tuner.api.dashboard import dashboard_server
from tuner.errors import TunerError
from tuner.records import GaOptions, Trial
from tuner.search.ga import GaSearch
from tuner.search.random import RandomSearch
from tuner.search.tpe import TpeSearch
from tuner.study.store import open_store

NAMES = {"ga": "ga <b>café</b>", "tpe": "tpe"}
CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def toy_trials(search):
    """Only beta_color_8 matters."""
    trials = {}
    for generation, batch in enumerate(iter(search.ask, [])):
        scores = [100 - 10 * abs(math.log10(params["beta_color_8"])) for params in batch]
        for params, score in zip(batch, scores, strict=True):
            trials.setdefault(tuple(params.values()), Trial(params, score, generation))
        search.tell(scores)
    return list(trials.values())


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A store's path, and the trials of its two studies."""
    path = tmp_path_factory.mktemp("dashboard") / "a b?%20{}.db"
    trials = {
        "ga": toy_trials(GaSearch(SPACE, 0, GaOptions(max_generations=4))),
        "tpe": toy_trials(TpeSearch(SPACE, 0, 80)),
    }
    with open_store(path, write=True) as store:
        for search, name in NAMES.items():
            with store.writer(name) as writer:
                writer.save(study(name), trials[search])
    return path, trials


@pytest.fixture(scope="module")
def port(stored):
    command = [sys.executable, "-m", "tuner", "dashboard", "--port", "0", "--storage", stored[0]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield int(re.search(r"http://127\.0\.0\.1:(\d+)/", process.stdout.readline())[1])
        finally:
            process.terminate()


def request(port, method, path, **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        return response.status, json.load(response)


def study_ids(port):
    _, answer = request(port, "GET", "/api/studies")
    return {item["study_name"]: item["study_id"] for item in answer["study_summaries"]}


@pytest.mark.parametrize(("method", "end"), [("DELETE", ""), ("POST", "/rename"), ("PUT", "/note")])
def test_changes_are_refused(port, method, end):
    before = study_ids(port)
    status, answer = request(port, method, f"/api/studies/{before['tpe']}{end}")
    assert (status, answer) == (405, {"reason": "This dashboard is read-only."})
    assert study_ids(port) == before


def test_the_database_itself_is_opened_read_only(stored):
    with open_store(stored[0]) as store:
        database = RDBStorage(store.read_only_url, skip_table_creation=True)
    with pytest.raises(Exception) as refusal:
        database.delete_study(database.get_study_id_from_name("tpe"))
    database.engine.dispose()
    assert "readonly" in str(refusal.value.__cause__)


def test_it_answers_to_no_other_name(port):
    assert request(port, "GET", "/api/studies", Host=f"localhost:{port}")[0] == 200
    assert request(port, "GET", "/api/studies", Host="localhost.invalid")[0] == 403


def test_a_study_shows_while_it_is_written(stored, port):
    with open_store(stored[0], write=True) as store, store.writer("running") as writer:
        writer.save(study("running", finished=False), [Trial(PARAMS, 50.0, 0)])
        _, answer = request(port, "GET", f"/api/studies/{study_ids(port)['running']}")
        assert [trial["values"] for trial in answer["trials"]] == [[50]]
        writer.save(study("running"), [Trial(PARAMS | {"q": 8}, 60.0, 1)])
        assert len(store.trials("running")) == 2


def test_a_busy_port_is_named(stored):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with (
            pytest.raises(TunerError, match=f"port {port}: .* Try another --port"),
            dashboard_server(stored[0], port=port),
        ):
            pass


@contextmanager
def serving(path):
    with dashboard_server(path, port=0) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def save_where_only(parameter, path, name="study"):
    """Stores 40 trials whose scores depend on that parameter alone, and returns the scores."""
    points = RandomSearch(SPACE, 0, 40).ask()
    trials = [Trial(point, math.log(point[parameter]), 0) for point in points]
    with open_store(path, write=True) as store, store.writer(name) as writer:
        writer.save(study(name), trials)
    return [trial.score for trial in trials]


def shown(port):
    """The first study's scores, and its most important parameter."""
    trials = request(port, "GET", "/api/studies/1")[1]["trials"]
    [bars] = request(port, "GET", "/api/studies/1/param_importances")[1]["param_importances"]
    return [t["values"][0] for t in trials], max(bars, key=lambda bar: bar["importance"])["name"]


@pytest.mark.parametrize("action", ["remove", "rename", "delete"])
def test_a_successor_with_the_same_id_and_name_is_shown_as_itself(tmp_path, action):
    path = tmp_path / "store.db"
    first = save_where_only("beta_color_8", path)
    with serving(path) as port:
        assert shown(port) == (first, "beta_color_8")
        if action == "delete":
            tuner.delete_study("study", path)
        else:
            save_where_only("q", path, "saved while the dashboard was open")
            path.unlink() if action == "remove" else path.rename(tmp_path / "old.db")
        second = save_where_only("beta_color_16", path)
        assert shown(port) == (second, "beta_color_16")
    if action == "rename":
        with open_store(tmp_path / "old.db") as store:
            assert [len(store.trials(name)) for name in store.names()] == [40, 40]


def test_a_missing_store_is_named_until_there_is_one(tmp_path):
    path = tmp_path / "store.db"
    save_where_only("q", path)
    with serving(path) as port:
        path.unlink()
        for page in ("/dashboard", "/api/studies", "/api/studies/1"):
            status, answer = request(port, "GET", page)
            assert status == 503
            assert f"There is no store at {path}" in answer["reason"]
        assert not path.exists()
        path.touch()  # as for a moment while it is being created
        assert request(port, "GET", "/api/studies")[0] == 503
        save_where_only("q", path, "next")
        assert study_ids(port) == {"next": 1}


def test_no_connection_is_held_between_requests(tmp_path):
    path = tmp_path / "store.db"
    save_where_only("q", path)
    with serving(path) as port:
        shown(port)
        save_where_only("q", path, "another")
        # Only the last connection to close removes the -wal and -shm files.
        assert list(tmp_path.iterdir()) == [path]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


def plotted(page, graph, points):
    """The trace of a Plotly graph that has that many points, once it is drawn."""
    find = "(graph, points) => graph.data?.find(trace => trace.x?.length === points)"
    return wait_for(lambda: page.locator(f"#{graph}").evaluate(find, points))


@pytest.mark.parametrize("search", NAMES)
def test_a_browser_shows_history_and_importances(stored, port, browser, search):
    trials = stored[1][search]
    page = browser.new_page(viewport={"width": 1400, "height": 1500})
    page.set_default_timeout(1000 * PATIENCE)
    page.goto(f"http://127.0.0.1:{port}/")
    page.get_by_text(re.compile(rf"^\d+\. {NAMES[search].replace('/', '.')}$")).click()
    history = plotted(page, "plot-history", len(trials))
    assert history["y"] == [trial.score for trial in trials]
    bars = plotted(page, "graph-hyperparameter-importances", len(SPACE.names))
    assert max(zip(bars["x"], bars["y"], strict=True))[1] == "beta_color_8"
    page.close()
