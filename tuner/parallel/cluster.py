"""Runs tasks on a Dask cluster, and sends again those that its workers lose.

Tasks go only to workers that are known to run this version of tuner and to hold the shared data.
Dask would wait for ever if all of those died, so this module watches for that itself.
"""

import logging
import pickle
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import ExitStack, suppress
from pkgutil import resolve_name
from typing import Any

import dask
from distributed import Client, KilledWorker

from tuner import __version__
from tuner.errors import TunerError
from tuner.parallel.serialisation import Shared, WorkLost, pack, run_packed

CONNECT_SECONDS = 10
WORKER_SECONDS = 30  # to wait while there is none; Dask restarts one in a few seconds
ATTEMPTS = 3
_POLL_SECONDS = 0.5  # between checks that some workers are still there, while no task finishes
_TASKS_PER_THREAD = 2  # submitted at a time: enough to keep a thread busy, without packing them all
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:.]+\]):\d{1,5}")
_GET_VERSION = (resolve_name, "tuner:__version__")  # a call that can be sent where tuner is missing
_LOGGERS = (
    "distributed",
    "distributed.client",
    "tornado.application",
    "asyncio",
    "concurrent.futures",
)
_HOW_TO_RESUME = "Finished trials are stored, and the same command goes on."


class Cluster:
    """A connection to the scheduler at `address`. `threads` counts its workers' threads."""

    def __init__(self, address: str) -> None:
        if not _ADDRESS.fullmatch(address):  # not repeated, since it may hold a password
            raise TunerError(
                "--scheduler takes tcp://HOST:PORT or tls://HOST:PORT, with no user or password."
            )
        self._address = address
        self._checked: set[str] = set()
        with ExitStack() as stack:
            # Dask would log failures that the errors below already explain, and would warn that
            # every task with images is large.
            for logger in map(logging.getLogger, _LOGGERS):
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL + 1)
            stack.enter_context(
                dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
            )
            try:
                self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
                stack.callback(self._disconnect)
                self._check_version("The scheduler", self._scheduler_version())
                self._wait_for_workers()
            except (OSError, TypeError) as error:  # the second is for TLS with no certificates
                raise TunerError(
                    f"Cannot reach the scheduler at {address}: {error.__cause__ or error}. Check "
                    "the address, or start one with `dask scheduler`."
                ) from error
            self.close = stack.pop_all().close

    def share(self, data: object) -> Shared:
        return Shared(data)

    def map(
        self, function: Callable[..., Any], tasks: Sequence[Any], shared: Sequence[Any]
    ) -> Iterator[Any]:
        """`function(task, *shared)` for each task, in order. After a loss, the rest are resent."""
        done = failures = 0
        while done < len(tasks):
            try:
                for result in self._attempt(function, tasks[done:], shared):
                    done, failures = done + 1, 0
                    yield pickle.loads(result)
            except (WorkLost, KilledWorker, CancelledError) as error:
                if (failures := failures + 1) == ATTEMPTS:
                    raise TunerError(
                        f"The workers of {self._address} lost the same task {ATTEMPTS} times. "
                        f"Their logs say why; they may be short of memory. {_HOW_TO_RESUME}"
                    ) from error
            except ImportError as error:
                raise TunerError(
                    f"The workers of {self._address} cannot run this work: {error}. Install on "
                    "them every module that the descriptor imports."
                ) from error

    def _attempt(
        self, function: Callable[..., Any], tasks: Sequence[Any], shared: Sequence[Any]
    ) -> Iterator[bytes]:
        """The tasks' packed results, in order, from the workers that are there now."""
        try:
            workers = self._wait_for_workers()
            for handle in shared:
                if isinstance(handle, Shared):
                    handle.send(self._client, workers)
        except OSError as error:
            raise WorkLost from error
        executor = self._client.get_executor(workers=workers, pure=False)
        unsent = deque(tasks)
        futures: deque[Future[bytes]] = deque()  # submitted, and not yet yielded
        running: set[Future[bytes]] = set()
        try:
            while unsent or futures:
                running = {future for future in running if not future.done()}
                while unsent and len(running) < _TASKS_PER_THREAD * self.threads:
                    call = pack((function, unsent.popleft(), *shared))
                    futures.append(self._submit(executor, call))
                    running.add(futures[-1])
                if futures[0].done():
                    yield futures.popleft().result()
                elif not wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    self._check_alive(workers)
        finally:
            for future in futures:
                future.cancel()

    def _submit(self, executor: Executor, call: bytes) -> Future[bytes]:
        try:
            return executor.submit(run_packed, call)
        except Exception as error:  # older releases of Dask raise a bare one when disconnected
            if self._client.status == "running":
                raise
            raise WorkLost from error

    def _check_alive(self, workers: list[str]) -> None:
        """Raises WorkLost unless the scheduler and at least one of these workers are there."""
        with suppress(Exception):  # a lost scheduler shows as errors of several kinds
            if self._threads_by_worker().keys() & workers:
                return
        raise WorkLost

    def _wait_for_workers(self) -> list[str]:
        """The workers' addresses, once there is at least one. All must run this version."""
        deadline = time.monotonic() + WORKER_SECONDS
        while not (workers := self._threads_by_worker()):
            if time.monotonic() > deadline:
                raise TunerError(
                    f"The scheduler at {self._address} has had no workers for {WORKER_SECONDS:g} "
                    f"s. Start some with `dask worker {self._address}`. {_HOW_TO_RESUME}"
                )
            time.sleep(0.1)
        if new := list(workers.keys() - self._checked):
            versions = self._client.run(*_GET_VERSION, workers=new, on_error="return")
            for worker, version in versions.items():
                self._check_version(f"The worker {worker}", version)
            self._checked.update(new)
        self.threads: int = sum(workers.values())
        return list(workers)

    def _threads_by_worker(self) -> dict[str, int]:
        if self._client.status == "running":
            with suppress(OSError):
                return self._client.nthreads()
        raise TunerError(
            f"The connection to the scheduler at {self._address} was lost. {_HOW_TO_RESUME}"
        )

    def _scheduler_version(self) -> object:
        try:
            return self._client.run_on_scheduler(*_GET_VERSION)
        except ImportError as error:
            return error

    def _check_version(self, machine: str, version: object) -> None:
        if isinstance(version, OSError):  # the machine disconnected before it could answer
            raise version
        if version != __version__:
            found = f"runs tuner {version}" if isinstance(version, str) else "cannot import tuner"
            raise TunerError(
                f"{machine} {found}, and this is tuner {__version__}. Install the same version "
                f"throughout the cluster at {self._address}, and restart it."
            )

    def _disconnect(self) -> None:
        with suppress(OSError):  # the scheduler may have gone
            self._client.close(timeout=0.5)
