"""No way of stopping a study, or of getting in its way, costs a trial or changes one."""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

import tuner as package
from tests.commands import run, run_json
from tests.service.processes import (
    HELD_TUNER,
    PATIENCE,
    TUNER,
    finish,
    records,
    running,
    trials,
    tuner,
    tuner_json,
    wait_for,
    wait_for_more_trials,
)
from tests.textures import write_folder

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

# Off the grid every batch describes images, so that signals also land among busy threads.
SEARCHES = {
    "ga": ("ga", "--q", 8, "--continuous", "--generations", 25),
    "tpe": ("tpe", "--q", 8, "--continuous", "--trials", 100),
    "random": ("random", "--q", 8, "--continuous", "--trials", 600),
    "auto": ("auto", "--objective", "accuracy"),
    "analyze": ("analyze", "--descriptor", "lbp-riu2:8x1", "--no-svm"),
}
STATUSES = {signal.SIGKILL: -9, signal.SIGTERM: 143, signal.SIGINT: 130}
FAREWELL = "Stopped. Finished trials are stored; run the same command to go on from there.\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(
        tmp_path_factory.mktemp("interruption") / "textures", each=6, shape=(32, 32)
    )


@pytest.fixture(scope="module")
def unbroken(folder, tmp_path_factory):
    """A search's command, with the result and the trials of a run that nothing disturbed."""
    known = {}

    def study(search):
        if search not in known:
            command = (*SEARCHES[search], "--dataset", folder)
            store = tmp_path_factory.mktemp(search) / "store.db"
            known[search] = command, run_json(*command, "--storage", store), trials(store)
        return known[search]

    return study


@pytest.fixture
def store(tmp_path):
    return tmp_path / "default.db"


def assert_whole_rows(store):
    with closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        rows = database.execute(
            "SELECT state, (SELECT count(*) FROM trial_values v WHERE v.trial_id = t.trial_id), "
            "(SELECT count(*) FROM trial_params p WHERE p.trial_id = t.trial_id) FROM trials t"
        ).fetchall()
    assert rows == [
        ("COMPLETE", 1, len(record.space.names))
        for record in records(store)
        for _ in range(record.distinct)
    ]


@pytest.mark.parametrize("search", SEARCHES)
def test_a_study_stopped_again_and_again_ends_as_an_unbroken_one(search, unbroken, store):
    command, result, expected = unbroken(search)
    kept = []
    for number, status in STATUSES.items():
        with running(*HELD_TUNER, *command, start_new_session=True) as process:
            wait_for_more_trials(store, process, len(kept))
            for _ in range(3):  # as an impatient user would
                process.send_signal(number)
            err = finish(process, status)[1]
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
        assert number == signal.SIGKILL or err.endswith(FAREWELL)
        before, kept = kept, trials(store)
        assert kept == expected[: len(kept)]
        assert len(before) < len(kept) < len(expected)
        assert_whole_rows(store)
    assert tuner_json(*command, "--jobs", 1) == result
    assert trials(store) == expected
    assert os.listdir(store.parent) == [store.name]  # noqa: PTH208


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_at_any_function_call_is_quiet_and_loses_nothing(folder, tmp_path, number):
    moments = int(os.environ.get("TUNER_TEST_MOMENTS", 20))
    command = ("random", "--dataset", folder, "--q", 8, "--trials", 110, "--jobs", 1)
    sweep = Path(__file__).parent / "service" / "signal_sweep.py"
    words = [sys.executable, sweep, tmp_path, int(number), moments, *command]
    subprocess.run(list(map(str, words)), check=True)
    [result], expected = records(tmp_path / "unbroken.db"), trials(tmp_path / "unbroken.db")
    counts = set()
    for place in (tmp_path / str(index) for index in range(moments)):
        assert (place / "status").read_text() == str(STATUSES[number])
        said = re.sub(r"(?m)^[\w ()-]+: \d+/\d+.*\n", "", (place / "stderr").read_text())
        if number == signal.SIGINT:
            assert said == FAREWELL
            assert not (place / "store.db-wal").exists()  # so the file alone is whole
        counts.add(len(trials(place / "store.db")))
        run(*command, "--storage", place / "store.db")
        assert (records(place / "store.db"), trials(place / "store.db")) == ([result], expected)
    assert {0, 110} < counts <= {0, 50, 100, 110}


@pytest.mark.parametrize(
    "landing",
    [
        "gone = weakref.ref(set(), ctrl_c)",
        "engine = create_engine('sqlite://'); event.listen(engine, 'reset', ctrl_c); "
        "engine.connect().close()",
    ],
    ids=["in a weak reference's callback", "in SQLAlchemy's pool"],
)
def test_an_interrupt_in_an_awkward_place_unwinds_quietly(landing):
    program = (
        "import signal, time, weakref\n"
        "from sqlalchemy import create_engine, event\n"
        "from tuner.cli import interrupts\n"
        f"interrupts.GRACE_SECONDS = {PATIENCE}\n"
        "ctrl_c = lambda *_: signal.raise_signal(signal.SIGINT)\n"
        "with interrupts.interruptible('Stopped.'):\n"
        " try:\n"
        f"  {landing}\n"
        "  while True: time.sleep(0.01)\n"
        " finally: print('unwound', flush=True)"
    )
    with running(sys.executable, "-c", program) as process:
        assert finish(process, 130) == ("unwound\n", "Stopped.\n")


def test_a_kill_while_the_store_is_made_or_the_winner_is_measured(unbroken, store):
    command, result, expected = unbroken("ga")
    with running(*HELD_TUNER, *command) as process:
        wait_for(store.exists, process)
    with running(*TUNER, *command) as process:
        next(line for line in process.stderr if line.startswith("Classifying"))
    assert trials(store) == expected
    assert run_json(*command) == result


def test_four_studies_share_one_new_file_under_a_reader(folder, store, tmp_path):
    commands = [
        (search, "--dataset", folder, "--q", 8, *options)
        for search, *options in [
            ("ga", "--generations", 10),
            ("ga", "--generations", 10, "--seed", 1),
            ("tpe", "--trials", 40),
            ("random", "--trials", 500),
        ]
    ]
    with ExitStack() as stack:
        processes = [stack.enter_context(running(*TUNER, *c, "--json")) for c in commands]
        wait_for(lambda: run("list") and all(p.poll() is not None for p in processes))
        results = [json.loads(finish(process)[0]) for process in processes]
    alone = tmp_path / "alone.db"
    assert results == [run_json(*command, "--storage", alone) for command in commands]
    assert sorted(map(repr, trials(store))) == sorted(map(repr, trials(alone)))


def test_a_second_writer_is_refused_and_the_first_finishes(unbroken, store):
    command, result, expected = unbroken("ga")
    with running(*HELD_TUNER, *command, "--json") as first:
        wait_for_more_trials(store, first)
        assert "is already being run" in tuner(*command, status=2)[1]
        assert json.loads(finish(first)[0]) == result
    assert trials(store) == expected


def test_a_full_disk_keeps_the_stored_trials(unbroken, store):
    command, result, expected = unbroken("ga")
    limited = ("sh", "-c", 'ulimit -f 2000 && exec "$@"', "sh")  # in blocks of 512 bytes
    with running(*limited, *TUNER, *command) as process:
        assert "The disk may be full" in finish(process, 2)[1]
    kept = trials(store)
    assert kept == expected[: len(kept)]
    assert 0 < len(kept) < len(expected)
    assert_whole_rows(store)
    assert run_json(*command) == result


def as_a_stranger():
    """What runs a command as a user with no account, who can read Python wherever it lies."""
    if os.geteuid():
        return []
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    prefix = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups", *reading]
    if not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("root cannot drop its privileges here")
    return prefix


def test_a_read_only_install_with_no_home_runs(unbroken):
    command, result, _ = unbroken("ga")
    prefix = as_a_stranger()
    with tempfile.TemporaryDirectory() as root:
        install, work = Path(root, "install"), Path(root, "work")
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(package.__file__).parent, install / "tuner", ignore=ignore)
        work.mkdir()
        work.chmod(0o777)
        for path in (Path(root), install, *install.rglob("*")):
            path.chmod(0o555)
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(install)}
        if not prefix:  # this account has a home, so name one that cannot be made
            env["HOME"] = str(install / "home")
        with running(*prefix, *TUNER, *command, "--json", cwd=work, env=env) as process:
            out, err = finish(process)
        assert json.loads(out) == result
        assert "Compiling" in err
        assert not list(install.rglob("__pycache__"))
        assert [path.name for path in work.iterdir()] == ["tuner.db"]
