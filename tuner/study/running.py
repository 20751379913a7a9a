"""Opens a study for writing: a new one, or the stored one that a draft describes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from os import PathLike
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from tuner.progress import Progress, silent
from tuner.records import StudyRecord, Trial
from tuner.search.protocol import Search
from tuner.study.identity import check_unchanged, default_name
from tuner.study.loop import run_search
from tuner.study.store import Store, open_store
from tuner.study.store.location import locate
from tuner.study.store.store import Writer

if TYPE_CHECKING:
    from tuner.scoring.fitness import Fitness


class OpenStudy:
    """Holds the study's lock. `record` is the study as it stands."""

    def __init__(self, store: Store, writer: Writer, draft: StudyRecord) -> None:
        self.store, self._writer, self._draft = store, writer, draft
        self.record = draft
        if stored := writer.record:
            check_unchanged(stored, draft)
            # The files may have moved. A run that reads no test image cannot note their faults.
            data = draft.data if draft.test_digest else replace(draft.data, notes=stored.data.notes)
            self.record = replace(stored, data=data, plugin=draft.plugin)
            if self.record != stored:
                self.update()

    def search(
        self,
        search: Search,
        make_fitness: Callable[[], "Fitness"],
        time_limit: float | None = None,
        progress: Progress = silent,
    ) -> None:
        """Runs the search, unless it has all the trials asked for. None is ever taken away."""
        record, trials = self.record, self._draft.trials
        if record.finished and (trials or 0) <= (record.trials or 0):
            return
        if trials is not None and trials < record.evaluations:
            reason = f"already had {record.evaluations} trials when the limit became {trials}"
            self.update(trials=record.evaluations, finished=True, stop_reason=reason)
            return
        self.record = run_search(
            search,
            make_fitness(),
            replace(record, trials=trials),
            self.trials(),
            self._writer.save,
            versions=self._draft.versions,
            time_limit=time_limit,
            progress=progress,
        )

    def trials(self) -> list[Trial]:
        return self.store.trials(self.record.study) if self._writer.record else []

    def update(self, **fields: Any) -> None:
        self.record = replace(self.record, **fields)
        self._writer.save(self.record)


def claim(
    name: str | None, place: object, request: object, storage: str | PathLike[str] | None
) -> AbstractContextManager[None]:
    """Refuses a second run of one command before its dataset is read, which can take long.

    A study's own lock goes by its name, and the default name needs the pixels. So this one goes
    by the `name` if there is one, or else by the dataset's `place` and the rest of the `request`.
    """
    if name is None and place is None:  # images in memory cannot be told apart unread
        return nullcontext()
    key = ascii((place, request) if name is None else name)
    return locate(storage).claimed(f"\0{key}")  # no study can have that name


@contextmanager
def open_study(
    draft: StudyRecord, name: str | None, storage: str | PathLike[str] | None
) -> Iterator[OpenStudy]:
    with open_store(storage, write=True) as store:
        name = default_name(draft, store.names()) if name is None else name
        with store.writer(name) as writer:
            yield OpenStudy(store, writer, replace(draft, study=name))
