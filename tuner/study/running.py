"""Opens a study for writing: a new one, or the stored one that a draft describes."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from os import PathLike
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from tuner.progress import Progress, silent
from tuner.records import StudyRecord, Trial
from tuner.search.protocol import Search
from tuner.study.identity import CODE, changed_since, check_unchanged, default_name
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
        self.record = writer.record or draft
        if writer.record:
            check_unchanged(writer.record, draft)

    def _resume(self, make_fitness: Callable[[], "Fitness"]) -> None:
        """Brings the stored record up to date, once its descriptor is known to be the same."""
        stored, draft = self.record, self._draft
        if CODE in draft.data.fingerprint and not draft.data.rendered:
            self._score_winner_again(make_fitness())
        data = draft.data  # the files may have moved
        if not draft.test_digest:  # this run read few images, so it knows less about them
            digest = data.training_digest or stored.data.training_digest
            data = replace(data, notes=stored.data.notes, training_digest=digest)
        record = replace(
            stored, data=data, plugin=draft.plugin, probes=stored.probes or draft.probes
        )
        if stored.data.fingerprint.get(CODE) != data.fingerprint.get(CODE):
            # An edit that no probe noticed could still change the result for some test images.
            record = replace(record, held_out=None, comparison=None, baseline=None)
        if record != stored:
            self.record = record
            self.update()

    def _score_winner_again(self, fitness: "Fitness") -> None:
        """A user's descriptor may have changed for real images, and not for the probes."""
        for trial in (trial for trial in self.trials() if trial.params == self.record.params):
            [score] = fitness([trial.params])
            pairs = [(score.value, trial.score)]
            pairs += [(score.details.get(name, was), was) for name, was in trial.details.items()]
            if not all(math.isclose(now, was, rel_tol=1e-5, abs_tol=1e-5) for now, was in pairs):
                raise changed_since(self.record.study, [f"the {CODE}"])

    def search(
        self,
        search: Search,
        make_fitness: Callable[[], "Fitness"],
        time_limit: float | None = None,
        progress: Progress = silent,
    ) -> None:
        """Runs the search, unless it has all the trials asked for. None is ever taken away."""
        if self._writer.record:
            self._resume(make_fitness)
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
        name = default_name(draft, store) if name is None else name
        with store.writer(name) as writer:
            yield OpenStudy(store, writer, replace(draft, study=name))
