"""Runs tasks in parallel: on threads, through joblib, or on a Dask cluster.

Threads are enough to use every core, because the compiled kernels release the GIL.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar

from tuner.errors import TunerError
from tuner.progress import Progress, compilation_watchers, silent

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

    from tuner.parallel.cluster import Cluster

Task = TypeVar("Task")
Result = TypeVar("Result")


def _connect(scheduler: str) -> "Cluster":
    try:
        from tuner.parallel.cluster import Cluster
    except ImportError as error:
        raise TunerError(
            f"--scheduler needs tuner's dask extra ({error}). "
            "Install it with: pip install distributed"
        ) from error
    return Cluster(scheduler)


class Workers:
    """`jobs` threads, one per core by default; or the workers of the Dask `scheduler`.

    Whatever uses them tells the caller how far it has got through `progress`.
    """

    def __init__(
        self, jobs: int | None = None, scheduler: str | None = None, progress: Progress = silent
    ) -> None:
        import joblib

        if jobs is not None and not (
            isinstance(jobs, int | Integral) and (jobs >= 1 or jobs == -1)
        ):
            raise TunerError(f"jobs must be at least 1, or -1 for every core, not {jobs!r}.")
        self.progress = progress
        self._threads: int = joblib.cpu_count() if jobs in (None, -1) else jobs
        self._cluster = None if scheduler is None else _connect(scheduler)

    def __enter__(self) -> "Workers":
        compilation_watchers.append(self.progress)
        return self

    def __exit__(self, *_: object) -> None:
        compilation_watchers.remove(self.progress)
        if self._cluster:
            self._cluster.close()

    @property
    def count(self) -> int:
        """How many tasks can run at once. On a cluster, it changes as workers come and go."""
        return self._cluster.threads if self._cluster else self._threads

    @property
    def local(self) -> "Workers":
        """The workers for tasks that must run on this machine."""
        return Workers(self._threads, progress=self.progress) if self._cluster else self

    def share(self, data: Any) -> Any:
        """A handle on large `data`, to pass to `map` as `shared` any number of times."""
        return self._cluster.share(data) if self._cluster else data

    def map(
        self, function: Callable[..., Result], tasks: Sequence[Task], *shared: Any
    ) -> Iterator[Result]:
        """`function(task, *shared)` for each task, in order, as the results arrive.

        A call costs about 10 ms, so tasks should be coarse. A cluster may run a task twice.
        """
        import joblib

        if self._cluster:
            return self._cluster.map(function, tasks, shared)
        if self.count == 1 or len(tasks) <= 1:
            return (function(task, *shared) for task in tasks)
        parallel = joblib.Parallel(self.count, backend="threading", return_as="generator")
        return parallel(joblib.delayed(function)(task, *shared) for task in tasks)


@cache
def _thread_pools() -> "ThreadpoolController":
    """Finding them takes milliseconds. NumPy's is loaded by the time that this is called."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def blas_threads(count: int) -> AbstractContextManager[object]:
    """Limits the threads of NumPy's linear algebra, in the whole process, for a `with` block."""
    import joblib

    # Its threads wait by spinning, so more than there are cores is ruinous.
    return _thread_pools().limit(
        limits=count if count == 1 else min(count, joblib.cpu_count()), user_api="blas"
    )
