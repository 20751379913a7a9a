"""Spreads tasks over threads with joblib. The kernels release the GIL."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from tuner.errors import TunerError

Task = TypeVar("Task")
Result = TypeVar("Result")


class Workers:
    """`jobs` threads; one per core by default."""

    def __init__(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        import joblib

        if jobs is not None and jobs < 1 and jobs != -1:
            raise TunerError(f"jobs must be at least 1, or -1 for every core, not {jobs}.")
        self.count: int = joblib.cpu_count() if jobs in (None, -1) else jobs

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    @property
    def local(self) -> "Workers":
        """The workers for tasks that must run on this machine."""
        return self

    def share(self, data: Any) -> Any:
        """A handle on large `data`, to pass to `map` as `shared` any number of times."""
        return data

    def map(
        self, function: Callable[..., Result], tasks: Sequence[Task], *shared: Any
    ) -> Iterator[Result]:
        """`function(task, *shared)` for each task, in order, as the results arrive.

        A joblib call costs about 10 ms, so tasks should be coarse.
        """
        import joblib

        if self.count == 1 or len(tasks) <= 1:
            return (function(task, *shared) for task in tasks)
        parallel = joblib.Parallel(self.count, backend="threading", return_as="generator")
        return parallel(joblib.delayed(function)(task, *shared) for task in tasks)
