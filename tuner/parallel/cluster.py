"""A connection to a scheduler: checks its workers, and sends again the tasks that they lose."""

import logging
import pickle
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from pkgutil import resolve_name
from typing import Any

import dask
import joblib
from distributed import Client

from tuner import __version__
from tuner.errors import TunerError
from tuner.parallel.backend import Backend, WorkLost
from tuner.parallel.serialisation import Shared, pack, run_packed

CONNECT_SECONDS = 10
WORKER_SECONDS = 30  # to wait while there is none; Dask restarts one in a few seconds
ATTEMPTS = 3
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:.]+\]):\d{1,5}")
_VERSION = (resolve_name, "tuner:__version__")  # a call that can be sent where tuner is missing
_LOGGERS = ("distributed", "distributed.client", "tornado.application", "asyncio")
_GO_ON = "Finished trials are stored, and the same command goes on."


class Cluster:
    def __init__(self, address: str) -> None:
        if not _ADDRESS.fullmatch(address):  # not repeated, since it may hold a password
            raise TunerError(
                "--scheduler takes tcp://HOST:PORT or tls://HOST:PORT, with no user or password."
            )
        self._address = address
        self._checked: set[str] = set()
        with ExitStack() as stack:
            # Dask would log what the errors here explain, and warn of every task with images.
            for logger in map(logging.getLogger, _LOGGERS):
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL + 1)
            stack.enter_context(
                dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
            )
            try:
                self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
                stack.callback(self._disconnect)
                self._check("The scheduler", self._scheduler_version())
                self._muster()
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
        done = failures = 0
        while done < len(tasks):
            try:
                for result in self._start(function, tasks[done:], shared):
                    done, failures = done + 1, 0
                    yield pickle.loads(result)
            except (WorkLost, CancelledError) as error:
                if (failures := failures + 1) == ATTEMPTS:
                    raise TunerError(
                        f"The workers of {self._address} lost the same task {ATTEMPTS} times. "
                        f"Their logs say why; they may be short of memory. {_GO_ON}"
                    ) from error
            except ImportError as error:
                raise TunerError(
                    f"The workers of {self._address} cannot run this work: {error}. Install on "
                    "them every module that the descriptor imports."
                ) from error

    def _start(
        self, function: Callable[..., Any], tasks: Sequence[Any], shared: Sequence[Any]
    ) -> Iterator[bytes]:
        try:
            crew = self._muster()
            for handle in shared:
                if isinstance(handle, Shared):
                    handle.send(self._client, crew)
        except OSError as error:
            raise WorkLost from error
        backend = Backend(self._client, crew)
        parallel = joblib.Parallel(self.threads, backend, return_as="generator", batch_size=1)
        return parallel(joblib.delayed(run_packed)(pack((function, t, *shared))) for t in tasks)

    def _muster(self) -> list[str]:
        """The addresses of the workers that are there now, all of which run this version."""
        deadline = time.monotonic() + WORKER_SECONDS
        while not (crew := self._threads_by_worker()):
            if time.monotonic() > deadline:
                raise TunerError(
                    f"The scheduler at {self._address} has had no workers for {WORKER_SECONDS:g} "
                    f"s. Start some with `dask worker {self._address}`. {_GO_ON}"
                )
            time.sleep(0.1)
        if new := list(crew.keys() - self._checked):
            versions = self._client.run(*_VERSION, workers=new, on_error="return")
            for worker, version in versions.items():
                self._check(f"The worker {worker}", version)
            self._checked.update(new)
        self.threads: int = sum(crew.values())
        return list(crew)

    def _threads_by_worker(self) -> dict[str, int]:
        if self._client.status == "running":
            with suppress(OSError):
                return self._client.nthreads()
        raise TunerError(f"The connection to the scheduler at {self._address} was lost. {_GO_ON}")

    def _scheduler_version(self) -> object:
        try:
            return self._client.run_on_scheduler(*_VERSION)
        except ImportError as error:
            return error

    def _check(self, machine: str, version: object) -> None:
        if isinstance(version, OSError):  # it has just gone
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
