"""Real `tuner` processes, and what they store."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from tuner.study.store import MissingStore, open_store

PATIENCE = 600  # seconds; a busy machine may have to compile the kernels first
TUNER = (sys.executable, "-m", "tuner")
# The same, but it waits after three batches until `release` or `finish` closes its stdin. So a
# test that is starved of time still finds it under way.
_HOLD = """
import itertools, sys
from tuner.cli.main import main
from tuner.study.store import Writer

def save(writer, record, trials=(), save=Writer.save, batches=itertools.count(1), **more):
    save(writer, record, trials, **more)
    if trials and next(batches) == 3:
        sys.stdin.read()

Writer.save = save
main()
"""
HELD_TUNER = (sys.executable, "-c", _HOLD)


@contextmanager
def running(*command, **options):
    """A process that does not outlive the block."""
    options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def release(process):
    process.stdin.close()
    process.stdin = None


def finish(process, status=0):
    out, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == status, err
    assert "Traceback" not in err, err
    return out, err


def tuner(*args, status=0, **options):
    with running(*TUNER, *args, **options) as process:
        return finish(process, status)


def tuner_json(*args, **options):
    return json.loads(tuner(*args, "--json", **options)[0])


def wait_for(condition, process=None):
    """What `condition` returns once that is true. The process must not end first."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def records(storage):
    with suppress(MissingStore), open_store(storage) as store:
        return store.records()
    return []


def trials(storage):
    """Of every study in the store."""
    with suppress(MissingStore), open_store(storage) as store:
        return [trial for name in store.names() for trial in store.trials(name)]
    return []


def wait_for_more_trials(storage, process, than=0):
    wait_for(lambda: sum(record.distinct for record in records(storage)) > than, process)
