"""Studies on a real scheduler with two worker processes."""

import json
import os
import signal
import socket
import sys
import threading
import time
from importlib import import_module

import numpy as np
import pytest

import tuner
from tests.commands import run, run_json
from tests.service.clusters import started_cluster
from tests.service.processes import (
    HELD_TUNER,
    finish,
    running,
    trials,
    wait_for,
    wait_for_more_trials,
)
from tests.textures import labelled, write_folder
from tuner.descriptors.vectors import Vectors
from tuner.errors import TunerError
from tuner.parallel import Workers
from tuner.parallel import cluster as connection
from tuner.parallel.serialisation import WorkLost, pack

PLUGIN = """
import numpy as np
import tuner
from tuner.space import Choice

@tuner.tunable(Choice("bins", (4, 8, 16)))
def levels(image, bins):
    return np.histogram(image, bins, (0, 256))[0] * {factor}
"""


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.staff(2)
    shared_cluster.seen()
    return shared_cluster


@pytest.fixture(scope="module")
def study(folder, tmp_path_factory):
    """A command whose every generation needs the workers, with its local result and trials."""
    command = ("ga", "--dataset", folder, "--q", 8, "--continuous", "--generations", 8)
    store = tmp_path_factory.mktemp("local") / "store.db"
    return command, run_json(*command, "--storage", store), trials(store)


@pytest.fixture
def under_way(cluster, study, tmp_path):
    """That command, running on the cluster, once it has stored some trials."""
    options = ("--scheduler", cluster.address, "--storage", tmp_path / "store.db", "--json")
    with running(*HELD_TUNER, *study[0], *options) as process:
        wait_for_more_trials(tmp_path / "store.db", process)
        yield process


def assert_resumes(study, store):
    command, result, expected = study
    kept = trials(store)
    assert kept == expected[: len(kept)]
    assert 0 < len(kept) < len(expected)
    assert run_json(*command, "--storage", store) == result


def test_workers_without_the_files_do_the_work_and_get_the_images_once(
    cluster, study, folder, under_way, tmp_path
):
    time.sleep(2.5)  # Dask's memory manager drops idle replicas every two seconds
    assert json.loads(finish(under_way)[0]) == study[1]
    assert trials(tmp_path / "store.db") == study[2]
    seen = cluster.seen()
    for names in seen:
        assert names.count("shared") == 1
        assert names.count("sweep") > 5
    assert {"_describe", "_nearest"} <= {name for names in seen for name in names}
    wait_for(lambda: not cluster.holds_data())
    with pytest.raises(FileNotFoundError):
        cluster.client.run(open, next(folder.glob("*/*.png")))


def test_a_killed_worker_changes_no_trial(cluster, study, under_way, tmp_path):
    cluster.kill_at_work(1, under_way)
    assert json.loads(finish(under_way)[0]) == study[1]
    assert trials(tmp_path / "store.db") == study[2]


def test_new_workers_take_over_when_all_are_killed(cluster, study, under_way, tmp_path):
    cluster.kill_at_work(2, under_way)
    cluster.staff(2)
    assert json.loads(finish(under_way)[0]) == study[1]
    assert trials(tmp_path / "store.db") == study[2]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_study_leaves_nothing_on_the_cluster(
    cluster, study, under_way, tmp_path, number, status
):
    assert cluster.holds_data()
    under_way.send_signal(number)
    finish(under_way, status)
    wait_for(lambda: not cluster.holds_data())
    assert_resumes(study, tmp_path / "store.db")


@pytest.mark.parametrize("search", [("auto", "--q", 8), ("analyze", "--descriptor", "lbp-riu2")])
def test_other_searches_give_the_local_study(cluster, tmp_path, search):
    folder = write_folder(tmp_path / "private-images", classes=3, each=4, shape=(32, 32))
    command = (*search, "--dataset", folder, "--storage")
    remote = run_json(*command, tmp_path / "remote.db", "--scheduler", cluster.address)
    assert any(cluster.seen())
    assert remote == run_json(*command, tmp_path / "local.db")
    assert trials(tmp_path / "remote.db") == trials(tmp_path / "local.db")


def test_evaluate_and_arrays_give_the_local_figures(cluster, folder):
    command = ("evaluate", "--dataset", folder, "--beta", "20,10,2,1", "--q", 8)
    assert run_json(*command, "--scheduler", cluster.address) == run_json(*command)
    assert any("_nearest" in names for names in cluster.seen())
    options = {"betas": (20, 10, 2, 1), "q": 8}
    remote = tuner.evaluate(*labelled(), scheduler=cluster.address, **options)
    assert remote == tuner.evaluate(*labelled(), **options)


def test_a_plugin_travels_and_so_does_its_failure(cluster, folder, tmp_path):
    plugin = tmp_path / "private-images-plugin.py"
    command = ("random", "--dataset", folder, "--plugin", plugin, "--trials", 8)
    plugin.write_text(PLUGIN.format(factor=1))
    remote = run_json(*command, "--scheduler", cluster.address)
    assert remote == run_json(*command, "--storage", tmp_path / "local.db")
    plugin.write_text(PLUGIN.format(factor="np.nan"))
    message = run(*command, "--scheduler", cluster.address, status=2).stderr
    assert ".png with bins=" in message
    assert "NaN" in message


def test_work_that_cannot_travel_is_explained(cluster, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def task(number): pass")
    monkeypatch.syspath_prepend(tmp_path)
    with Workers(scheduler=cluster.address) as workers:
        assert (workers.count, list(workers.map(abs, [-1, -2, -3]))) == (2, [1, 2, 3])
        assert os.getpid() not in workers.map(lambda _: os.getpid(), [0])
        assert list(workers.local.map(lambda _: os.getpid(), [0, 1])) == [os.getpid()] * 2
        with pytest.raises(TunerError, match="No module named 'only_here'"):
            list(workers.map(import_module("only_here").task, [1]))
        with pytest.raises(TunerError, match="cannot be sent"):
            list(workers.map(bool, [*range(20), threading.Lock()]))


def test_a_task_carries_only_its_own_rows():
    page = Vectors.from_dense(np.random.default_rng(0).random((1000, 64)))
    assert len(pack(page.take(np.array([7, 3])))) < page.nbytes / 100


def test_a_task_that_is_always_lost_is_given_up(cluster):
    def lose(_):
        raise WorkLost

    with Workers(scheduler=cluster.address) as workers, pytest.raises(TunerError, match="3 times"):
        list(workers.map(lose, [0]))


def test_another_version_is_refused(cluster, folder):
    def pretend(version):
        import tuner

        tuner.__version__ = version

    def refusal(call, **where):
        call(pretend, "0.0.1", **where)
        try:
            return run("ga", "--dataset", folder, "--scheduler", cluster.address, status=2).stderr
        finally:
            call(pretend, tuner.__version__, **where)

    address = min(cluster.client.nthreads())
    versions = f"runs tuner 0.0.1, and this is tuner {tuner.__version__}"
    assert f"The worker {address} {versions}" in refusal(cluster.client.run, workers=[address])
    assert f"The scheduler {versions}" in refusal(cluster.client.run_on_scheduler)


def test_no_workers_and_then_a_lost_scheduler(study, tmp_path, monkeypatch):
    store = tmp_path / "store.db"
    with started_cluster(tmp_path) as cluster:
        command = (*study[0], "--scheduler", cluster.address, "--storage", store)
        monkeypatch.setattr(connection, "WORKER_SECONDS", 0.2)
        assert f"dask worker {cluster.address}" in run(*command, status=2).stderr
        assert not store.exists()
        cluster.staff(1)
        cluster.client.close()
        with running(*HELD_TUNER, *command) as process:
            wait_for_more_trials(store, process)
            cluster.scheduler.kill()
            assert f"scheduler at {cluster.address} was lost" in finish(process, 2)[1]
    assert_resumes(study, store)


def test_an_unreachable_scheduler_is_named(folder, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:  # bound, so that nothing else can be listening there
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        refusal = run("ga", "--dataset", folder, "--scheduler", address, status=2)
    assert f"Cannot reach the scheduler at {address}" in refusal.stderr


@pytest.mark.parametrize(
    "address", ["tcp://me:secret@127.0.0.1:1", "127.0.0.1:1?password=secret", "me:secret", ""]
)
def test_a_malformed_address_is_not_repeated(folder, address):
    refusal = run("ga", "--dataset", folder, "--scheduler", address, status=2)
    assert "tcp://HOST:PORT" in refusal.stderr
    assert "secret" not in refusal.output


def test_a_missing_extra_is_named(folder, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("tuner.parallel.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "distributed", None)
    refusal = run("ga", "--dataset", folder, "--scheduler", "unused", status=2)
    assert "pip install distributed" in refusal.stderr
