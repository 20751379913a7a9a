"""A real Dask scheduler and worker processes, on loopback and with no dashboards."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from tests.service.processes import release, running, wait_for

distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")

DASK = (sys.executable, "-m", "dask")
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
# Each worker is blind to the tests' datasets, and notes the tasks and shared data that it gets.
PRELOAD = """
import sys, types
from distributed import WorkerPlugin

def hide_datasets(event, args):
    if event == "open" and "private-images" in str(args[0]):
        raise FileNotFoundError(args[0])

def note_functions(event, args):
    if event == "pickle.find_class" and args[0].startswith("tuner.scoring"):
        seen.append(args[1])

class Arrivals(WorkerPlugin):
    def transition(self, key, start, finish, **_):
        if finish == "memory" and key.startswith("shared"):
            seen.append("shared")

async def dask_setup(worker):
    await worker.plugin_add(Arrivals())
    worker.seen = seen

seen = []
sys.addaudithook(hide_datasets)
sys.addaudithook(note_functions)
"""


class Cluster:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        (folder / "preload.py").write_text(PRELOAD)
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", 0, "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"), self.scheduler)
        self.address = json.loads(file.read_text())["address"]
        self.client = stack.enter_context(distributed.Client(self.address, set_as_default=False))
        self.workers = []

    def _start(self, *args):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return self._stack.enter_context(
            running(*DASK, *args, *LOOPBACK, cwd=self._folder, **quiet)
        )

    def staff(self, count):
        """Starts workers until that many are running."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        options = ("--nthreads", 1, "--no-nanny", "--local-directory", ".")
        while len(self.workers) < count:
            self.workers.append(
                self._start("worker", self.address, *options, "--preload", "preload.py")
            )
        wait_for(lambda: len(self.client.nthreads()) == count)

    def kill_at_work(self, count, study):
        """Freezes that many workers, and kills them once one owes the study a task or a result."""
        pids = dict(list(self.client.run(os.getpid).items())[:count])
        victims = [worker for worker in self.workers if worker.pid in pids.values()]

        def owing():
            held = self.client.processing(list(pids)), self.client.has_what(list(pids))
            return [k for each in held for keys in each.values() for k in keys if "packed" in k]

        try:
            for worker in victims:
                worker.send_signal(signal.SIGSTOP)
            release(study)
            wait_for(owing, study)
        finally:
            for worker in victims:
                worker.kill()
                worker.wait()

    def seen(self):
        """By worker, the scoring functions and the shared data sent since the last look."""

        def take(dask_worker):
            found = dask_worker.seen.copy()
            dask_worker.seen.clear()
            return found

        return list(self.client.run(take).values())

    def holds_data(self):
        return any(self.client.has_what().values())


@contextmanager
def started_cluster(folder):
    with ExitStack() as stack:
        yield Cluster(folder, stack)
