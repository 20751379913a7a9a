import csv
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
from pathlib import Path

import optuna
import pytest
from msgspec.structs import replace
from optuna.storages import RDBStorage

import tuner
from tests.commands import run
from tests.report.samples import PARAMS, SPACE, study
from tests.service.processes import PATIENCE, wait_for
from tests.textures import write_folder
from tuner.api.dashboard import dashboard_server
from tuner.errors import TunerError
from tuner.records import GaOptions, Trial
from tuner.search.ga import GaSearch
from tuner.search.random import RandomSearch
from tuner.search.tpe import TpeSearch
from tuner.space import Choice, Space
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


@pytest.fixture
def page(browser):
    """A small laptop's screen."""
    page, errors = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.set_default_timeout(1000 * PATIENCE)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


def plotted(page, graph, points):
    """The trace of a Plotly graph that has that many points, once it is drawn."""
    find = "(graph, points) => graph.data?.find(trace => trace.x?.length === points)"
    return wait_for(lambda: page.locator(f"#{graph}").evaluate(find, points))


@pytest.mark.parametrize("search", NAMES)
def test_a_browser_shows_history_and_importances(stored, port, page, search):
    trials = stored[1][search]
    open_study(page, port, NAMES[search])
    history = plotted(page, "plot-history", len(trials))
    assert history["y"] == [trial.score for trial in trials]
    bars = plotted(page, "graph-hyperparameter-importances", len(SPACE.names))
    assert max(zip(bars["x"], bars["y"], strict=True))[1] == "beta_color_8"


def open_study(page, port, name):
    """From the list of studies, as a person would."""
    page.goto(f"http://127.0.0.1:{port}/")
    page.get_by_text(f"{study_ids(port)[name]}. {name}", exact=True).click()


def first_screen(page, awaited="Tuned parameters"):
    """The words that need no scrolling, once the `awaited` ones are there."""
    read = """() => {
        const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), seen = [];
        while (texts.nextNode()) {
            const range = document.createRange(), text = texts.currentNode;
            range.selectNode(text);
            const box = range.getBoundingClientRect();
            if (box.width && box.top >= 0 && box.bottom <= innerHeight && box.right <= innerWidth
                && text.parentElement.checkVisibility()) seen.push(text.data);
        }
        return seen.join(" ").replace(/\\s+/g, " ");
    }"""
    return wait_for(lambda: awaited in (text := page.evaluate(read)) and text)


def check_result(page, name, path):
    """The first screen and the best trial agree with `tuner show`."""
    told = json.loads(run("show", name, "--json", "--storage", path).stdout)
    screen = first_screen(page, f"{told['held_out']['accuracy']:.2f}")
    for evaluation in (told["held_out"], told["comparison"]["reference"]):
        low, high = evaluation["interval"]
        row = rf"{evaluation['origin']} {evaluation['accuracy']:.2f}( ± \S+)? "
        assert re.search(row + re.escape(f"[{low:.2f}, {high:.2f}]"), screen)
    verdict = re.search("Tuning (helped|did).*", run("show", name, "--storage", path).stdout)
    assert verdict[0] in screen
    for parameter, value in told["params"].items():
        assert f" {parameter} {str(value).removesuffix('.0')} " in screen
    card = page.get_by_text("Best Trial (number=").locator("..")
    assert float(card.locator("h3").inner_text()) == told["tuning_score"]
    best = dict(re.findall(r"(\w+): ([^,\]]+)", card.get_by_text("Params = ").inner_text()))
    assert best == {parameter: str(value) for parameter, value in told["params"].items()}
    return told


def download(page):
    """The CSV file's name and rows."""
    page.get_by_title("Smart Selection").click()
    with page.expect_download() as started:
        page.get_by_text("Download CSV File").click()
    with Path(started.value.path()).open(encoding="utf-8", newline="") as file:
        return started.value.suggested_filename, list(csv.DictReader(file))


def test_a_nested_study_and_its_folds(page, tmp_path):
    path, name = tmp_path / "store.db", "oak, café"
    folder = write_folder(tmp_path / "textures")
    tuner.tune(folder, q=8, generations=1, folds=2, study=name, storage=path)
    with serving(path) as port:
        open_study(page, port, name)
        check_result(page, name, path)
        assert download(page)[0] == "oak,-café.csv"
        page.go_back()
        page.get_by_role("link", name=f"{name}/fold-2").click()
        first_screen(page, f"A fold of {name}")
        told = check_result(page, f"{name}/fold-2", path)
        file, rows = download(page)
    assert (file, len(rows)) == ("oak,-café-fold-2.csv", told["distinct"])
    scores = [float(row["Tuning accuracy (%)"]) for row in rows]
    assert scores.count(told["tuning_score"]) == told["tied"] > 1


def test_a_study_of_the_first_release(page, tmp_path):
    path = Path(shutil.copy(Path(__file__).parent / "fixtures" / "store-1.db", tmp_path))
    before = path.read_bytes()
    with serving(path) as port:
        open_study(page, port, "ga")
        told = check_result(page, "ga", path)
        assert "Tuning accuracy (%)" in wait_for(page.locator("#plot-history .ytitle").text_content)
        label = "number => getComputedStyle(number, '::before').content"
        assert page.locator("h3").evaluate(label) == '"Tuning accuracy (%)"'
        assert "Objective 0" not in page.locator("body").inner_text()
        for name, awaited in (("paused", "Best parameters so far"), ("analysis", "conversion lab")):
            open_study(page, port, name)
            first_screen(page, awaited)
    assert path.read_bytes() == before
    optunas = optuna.load_study(study_name="ga", storage=f"sqlite:///{path}")
    assert optunas.best_params != told["params"], "Optuna alone would take another tied trial"


def test_many_parameters_are_whole_and_stay_text(page, tmp_path):
    path, name = tmp_path / "store.db", '<i>"wide"</i>; 布'
    params = {f"weight_of_the_family_{n}": n / 8 for n in range(50)} | {"kind": "=<b>lda</b>"}
    space = Space(tuple(Choice(parameter, (value,)) for parameter, value in params.items()))
    record = study(name, params=params, space=space, blocks=(), tuning_score=-1.5)
    record = replace(record, settings=replace(record.settings, descriptor="wide"))
    with open_store(path, write=True) as store, store.writer(name) as writer:
        writer.save(record, [Trial(params, -1.5, 0)])
    with serving(path) as port:
        open_study(page, port, name)
        check_result(page, name, path)
        attribute = page.get_by_role("row").filter(has_text="best_params").get_by_role("cell").last
        assert json.loads(attribute.inner_text()) == params
        file, [row] = download(page)
    assert file == "i-wide-i-;-布.csv"
    assert (row["Param kind"], row["Tuning accuracy (%)"]) == ("'=<b>lda</b>", "-1.5")


def test_it_says_that_it_is_read_only_and_offers_no_change(page, port):
    page.goto(f"http://127.0.0.1:{port}/")
    assert "This dashboard is read-only" in first_screen(page, "tpe")
    for name in ("Create", "rename study", "delete study"):
        assert page.get_by_role("button", name=name, include_hidden=True).count()
        assert not page.get_by_role("button", name=name).count()
    page.goto(f"http://127.0.0.1:{port}/dashboard/studies/{study_ids(port)['tpe']}/note")
    assert "tuner delete NAME" in first_screen(page)
    page.get_by_test_id("EditIcon").wait_for(state="attached")
    assert not page.get_by_test_id("EditIcon").is_visible()


def test_an_open_page_follows_a_study_to_its_end_and_beyond(page, tmp_path):
    path, early = tmp_path / "store.db", PARAMS | {"beta_color_8": 4.7}
    running = replace(study("s"), params=early, finished=False, held_out=None, comparison=None)
    page.clock.install()

    def later(awaited):
        wait_for(lambda: page.clock.fast_forward(10_000) or page.get_by_text(awaited).count())

    with open_store(path, write=True) as store, serving(path) as port:
        with store.writer("s") as writer:
            writer.save(replace(running, tuning_score=50.0), [Trial(early, 50.0, 0)])
            open_study(page, port, "s")
            assert "beta_color_8 4.7" in first_screen(page, "Not measured")
            page.get_by_text("Best Trial (number=0)").wait_for()
            writer.save(study("s"), [Trial(PARAMS, study().tuning_score, 1)])
        later("88.3456")
        check_result(page, "s", path)
        assert not re.search(r"Not measured|beta_color_8\W+4\.7", page.locator("body").inner_text())
        tuner.delete_study("s", path)
        later("It may have been deleted")
        assert "88.35" not in first_screen(page, "read-only")
    later("tuner dashboard has stopped")


def test_someone_elses_study_is_shown_as_it_is(tmp_path):
    path = tmp_path / "store.db"
    theirs = optuna.create_study(study_name="theirs", storage=f"sqlite:///{path}")
    theirs.set_user_attr("objective", "loss")
    theirs.set_user_attr("best_params", {})
    theirs.add_trials([optuna.trial.create_trial(value=value) for value in (2, 1)])
    with serving(path) as port:
        assert request(port, "GET", "/tuner/studies/1") == (200, {})
        _, answer = request(port, "GET", "/api/studies/1")
    assert "objective_names" not in answer
    assert answer["best_trials"][0]["values"] == [1]
