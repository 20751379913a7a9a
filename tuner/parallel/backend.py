"""joblib's Dask backend, made to report the losses that it would wait on for ever."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from distributed import Client, KilledWorker
from joblib._dask import DaskDistributedBackend

_WATCH_SECONDS = 0.5


class WorkLost(Exception):
    """The cluster lost a task through no fault that the task reported. It can be sent again."""


class Backend(DaskDistributedBackend):
    """For one call, whose tasks go only to the workers at the addresses in `crew`."""

    def __init__(self, client: Client, crew: list[str]) -> None:
        super().__init__(client=client, wait_for_workers_timeout=0, workers=crew)
        self._crew = crew
        self._pending: set[Callable[[BaseException], object]] = set()
        self._ended = threading.Event()

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(2, n_jobs)  # given one, joblib would run the tasks on this machine

    def submit(self, func: Any, callback: Any = None) -> Future[Any]:
        def finish(future: Future[Any]) -> None:
            self._pending.discard(callback)
            # joblib calls back only for a task that returned.
            if error := future.exception():
                callback(WorkLost() if isinstance(error, KilledWorker) else error)

        self._pending.add(callback)
        future = super().submit(func, callback)
        future.add_done_callback(finish)
        return future

    def start_call(self) -> None:
        super().start_call()
        threading.Thread(target=self._watch, daemon=True).start()

    def stop_call(self) -> None:
        self._ended.set()
        super().stop_call()

    def _watch(self) -> None:
        while not self._ended.wait(_WATCH_SECONDS):
            with suppress(Exception):  # a lost scheduler shows as errors of several kinds
                if self.client.nthreads().keys() & self._crew:
                    continue
            for callback in self._pending.copy():
                callback(WorkLost())
