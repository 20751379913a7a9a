import gc
import itertools
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import tuner
from tests.postgres import wait_for_locks_to_end
from tests.service.processes import PATIENCE
from tests.store.examples import (
    example_record,
    example_trials,
    execute,
    save_study,
    start_python,
    stored_trials,
)
from tests.textures import write_folder
from tuner import interrupts
from tuner.errors import StoreError
from tuner.study.store import open_store

ENDLESS_WRITER = """
    import gc, itertools, signal
    signal.signal(signal.SIGINT, signal.default_int_handler)  # see `python_hears_ctrl_c`
    gc.disable()
    with open_store(sys.argv[1], write=True) as store, store.writer("study") as writer:
        trials = example_trials()
        for count in itertools.count(25, 25):
            writer.save(example_record(distinct=count), trials)
            if count == 50:
                print("running", flush=True)
"""


def test_four_studies_start_at_once_on_a_new_store(storage):
    code = """
        from tuner.study.store.location import locate
        locate(sys.argv[1])  # the driver is imported before the race
        print("ready", flush=True)
        input()
        save_study(sys.argv[1], sys.argv[2], generations=10)
    """
    processes = [start_python(code, storage, name) for name in "abcd"]
    for process in processes:
        assert process.stdout.readline() == "ready\n"
    for process in processes:
        print(file=process.stdin, flush=True)
    assert [process.wait() for process in processes] == [0] * 4
    expected = [trial for g in range(10) for trial in example_trials(generation=g)]
    assert all(stored_trials(storage, name) == expected for name in "abcd")


def test_a_second_writer_in_the_same_process_is_refused(storage):
    with open_store(storage, write=True) as store, store.writer("study"):
        with ThreadPoolExecutor() as pool, pytest.raises(StoreError, match="already being run"):
            pool.submit(save_study, storage).result()
        with pytest.raises(StoreError, match="already being run"):
            save_study(storage)
        save_study(storage, "another")
    save_study(storage)


def test_contending_writers_never_hold_one_study_together(storage):
    holders, seen = set(), []

    def contend(me):
        for _ in range(5):
            try:
                with store.writer("study"):
                    holders.add(me)
                    time.sleep(0.005)
                    seen.append(len(holders))
                    holders.remove(me)
            except StoreError as error:
                assert "already being run" in str(error)

    with open_store(storage, write=True) as store, ThreadPoolExecutor(4) as pool:
        list(pool.map(contend, range(4)))
    assert set(seen) == {1}


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_writer_leaves_whole_batches_and_no_lock(storage, stop):
    with start_python(ENDLESS_WRITER, storage) as process:
        try:
            assert process.stdout.readline() == "running\n"
            with pytest.raises(StoreError, match="already being run"):
                save_study(storage)
            assert len(stored_trials(storage)) % 25 == 0
        finally:
            process.send_signal(stop)
    assert process.returncode == -stop
    wait_for_locks_to_end(storage)
    with open_store(storage, write=True) as store, store.writer("study") as writer:
        count = writer.record.distinct
        assert store.trials("study") == example_trials() * (count // 25)
    assert len(execute(storage, "SELECT * FROM trials")) == count >= 50


@pytest.fixture
def python_hears_ctrl_c():
    """A shell's background jobs ignore it, and Python drops it in the collector's callbacks."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()
    yield
    gc.enable()
    signal.signal(signal.SIGINT, before)


def interrupted_at(call, action):
    """Whether `action` got as far as its call-th function call, where Ctrl-C is pressed."""
    calls = itertools.count(1)

    def press(frame, event, _):
        if event == "call" and next(calls) == call:
            signal.raise_signal(signal.SIGINT)

    sys.setprofile(press)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    assert next(calls) <= call, "the interrupt was lost"
    return False


@pytest.mark.usefixtures("python_hears_ctrl_c")
def test_ctrl_c_anywhere_in_a_save_arrives_as_itself(storage, monkeypatch):
    monkeypatch.setattr(interrupts, "LONGEST_DELAY", PATIENCE)  # however slow the save is
    record, trials = example_record(), example_trials(2)
    with open_store(storage, write=True) as store:
        for call in itertools.count(1, 13):
            with store.writer("study") as writer:
                if not interrupted_at(call, partial(writer.save, record, trials)):
                    break
        stored = store.trials("study")
    assert call > 500
    assert stored == trials * (len(stored) // 2)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.usefixtures("python_hears_ctrl_c")
@pytest.mark.parametrize(("presses", "reached"), [(1, ["inner", "outer"]), (2, [])])
def test_only_the_first_ctrl_c_waits_for_the_outermost_block(monkeypatch, presses, reached):
    monkeypatch.setattr(interrupts, "LONGEST_DELAY", PATIENCE)
    ends = []
    with pytest.raises(KeyboardInterrupt), interrupts.signals_deferred():
        with interrupts.signals_deferred():
            for _ in range(presses):
                signal.raise_signal(signal.SIGINT)
            ends.append("inner")
        ends.append("outer")
    assert ends == reached
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.usefixtures("python_hears_ctrl_c")
def test_ctrl_c_does_not_wait_for_a_block_that_is_stuck(monkeypatch):
    monkeypatch.setattr(interrupts, "LONGEST_DELAY", 0.05)
    deadline = time.monotonic() + PATIENCE
    with pytest.raises(KeyboardInterrupt), interrupts.signals_deferred():
        signal.raise_signal(signal.SIGINT)
        while time.monotonic() < deadline:
            time.sleep(0.01)
    assert time.monotonic() < deadline


@pytest.mark.parametrize("study", [None, "named"])
@pytest.mark.parametrize(
    ("command", "options"),
    [("tune", {"search": "random", "trials": 5, "q": 8}), ("analyze", {"svm": False})],
)
def test_a_second_run_is_refused_before_it_reads_an_image(
    storage, tmp_path, command, options, study
):
    folder = write_folder(tmp_path / "textures", classes=2, each=4, shape=(32, 32))
    start = partial(getattr(tuner, command), folder, storage=storage, study=study, **options)
    stages = []

    def meanwhile(stage, *_):
        stages.append(stage)  # first, since a kernel compiled for the runs below also reports here
        if len(stages) == 1:
            with pytest.raises(StoreError, match="already being run"):
                start(progress=lambda stage, *_: pytest.fail(stage))
            assert start(seed=1, study=study and "another").finished

    assert start(progress=meanwhile).finished
    assert stages[0] == "Checking images"
