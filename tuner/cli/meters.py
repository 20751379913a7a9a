"""Shows progress on stderr: live bars on a terminal, sparse lines in a log."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import TYPE_CHECKING

import click

from tuner.report.table import printable

if TYPE_CHECKING:
    from rich.progress import Progress as RichProgress
    from rich.progress import TaskID

SECONDS_BETWEEN_LINES = 5


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(max(1, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


@dataclass
class Stage:
    name: str
    started: float
    first: int  # `done` when it was first reported, which is not zero for a resumed stage
    done: int = 0
    total: int | None = None
    note: str = ""

    def status(self) -> str:
        parts = [f"{self.done}/{self.total}" if self.total else str(self.done or "")]
        if self.total and self.done > self.first:
            pace = (monotonic() - self.started) / (self.done - self.first)
            parts.append(f"{_duration(pace * (self.total - self.done))} left")
        return ", ".join(filter(None, [*parts, self.note]))


class Meter:
    """A thread-safe `Progress` callback. It tracks the stages, and a subclass draws them."""

    def __init__(self) -> None:
        self._stages: dict[str, Stage] = {}
        self._lock = threading.Lock()
        self._closed = False

    def __call__(self, stage: str, done: int, total: int | None, note: str = "") -> None:
        # A log that can no longer be written must not end a study.
        with self._lock, suppress(OSError):
            if self._closed:
                return
            if total is not None and done >= total:
                if self._stages.pop(stage, None):
                    self._erase([printable(stage)])
                return
            current = self._stages.get(stage)
            if current is None or done < current.first:
                current = self._stages[stage] = Stage(printable(stage), monotonic(), done)
            current.done, current.total, current.note = done, total, printable(note)
            self._draw(current)

    def clear(self, close: bool = False) -> None:
        """Makes way for other output. A stage comes back when it next reports, unless closed."""
        with self._lock, suppress(OSError):
            self._closed = close
            self._erase([stage.name for stage in self._stages.values()])

    def _draw(self, stage: Stage) -> None:
        raise NotImplementedError

    def _erase(self, names: list[str]) -> None:
        """Takes these stages off the screen, where that can be done."""


class Lines(Meter):
    """For a log: one line when a stage first reports, and then one every few seconds."""

    def __init__(self) -> None:
        super().__init__()
        self._announced: set[str] = set()
        self._last_line = 0.0

    def _draw(self, stage: Stage) -> None:
        now = monotonic()
        if stage.name not in self._announced or now - self._last_line >= SECONDS_BETWEEN_LINES:
            self._announced.add(stage.name)
            self._last_line = now
            click.echo(": ".join(filter(None, [stage.name, stage.status()])), err=True)


class Bars(Meter):
    """For a terminal: a live bar for each unfinished stage."""

    def __init__(self) -> None:
        super().__init__()
        self._live: RichProgress | None = None
        self._tasks: dict[str, TaskID] = {}

    def _draw(self, stage: Stage) -> None:
        if self._live is None:
            self._live = _bars()
            self._live.start()
        if stage.name not in self._tasks:
            self._tasks[stage.name] = self._live.add_task(
                stage.name, total=stage.total, completed=stage.done, status=stage.status()
            )
        self._live.update(
            self._tasks[stage.name], total=stage.total, completed=stage.done, status=stage.status()
        )

    def _erase(self, names: list[str]) -> None:
        if self._live is None:
            return
        for name in self._tasks.keys() & names:
            self._live.remove_task(self._tasks.pop(name))
        if not self._tasks:
            self._live.stop()
            self._live = None


def _bars() -> "RichProgress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn
    from rich.table import Column

    return Progress(
        TextColumn("{task.description}", markup=False, table_column=Column()),
        BarColumn(bar_width=16),
        TextColumn("{task.fields[status]}", markup=False, table_column=Column()),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,  # Rich would send it to stderr
        refresh_per_second=5,
    )
