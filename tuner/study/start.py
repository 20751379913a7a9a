"""What a search starts from, and the check that this shows it none of its test images."""

import dataclasses
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from tuner.datasets.checking import ImageCheck
from tuner.datasets.dataset import Dataset
from tuner.datasets.fingerprint import layout_changes
from tuner.descriptors.validity import is_valid
from tuner.errors import DataError, StoreError, TunerError
from tuner.files import FilePath
from tuner.model.evaluation import refuse_tuning_images
from tuner.model.lineage import ancestor_records, lineage
from tuner.parallel import Workers
from tuner.records import StudyRecord
from tuner.records.settings import PUBLISHED, Start
from tuner.space import Params
from tuner.study.plan import Plan
from tuner.study.store import Store, open_store

MOST_POINTS = 10
SEARCHES = ("ga", "tpe")


class StartFinder:
    """Finds the start that `given` names, for the study `name` or else for a default name.

    A start that cannot be used is refused at once. The rest has to wait for the dataset.
    """

    def __init__(
        self,
        given: str | StudyRecord | None,
        plan: Plan,
        name: str | None,
        storage: FilePath | None,
    ) -> None:
        self.source = given.study if isinstance(given, StudyRecord) else given
        self._plan, self._name, self._storage = plan, name, storage
        self._start: Start | None = None
        if given is None:
            return
        if (search := plan.settings.search) not in SEARCHES:
            raise TunerError(f"start is an option of the ga and tpe searches, not of {search}.")
        if given != PUBLISHED:
            with open_store(storage) as store:
                # A study that exists keeps its start, though the source has since grown or gone.
                kept = own.settings.start if (own := _stored(store, name)) else None
                is_kept = kept is not None and kept.source == self.source
                self._start = kept if is_kept else self._from_study(store, store.record(given))
        elif not plan.descriptor.published:
            raise TunerError(f"The paper gives no parameters for {plan.descriptor.name}.")

    def plan_for(self, dataset: Dataset) -> Plan:
        """The plan with its start."""
        if self.source is None:
            return self._plan
        if self._start is None:
            known = self._plan.descriptor.published
            own_first = sorted(known, key=lambda name: name != dataset.paper)
            return _starting(
                self._plan, Start(PUBLISHED, self._fitted(map(known.__getitem__, own_first)))
            )
        plan = _starting(self._plan, self._start)
        if not dataset.resampling:
            return plan
        with open_store(self._storage) as store:
            return dataclasses.replace(plan, fold_starts=self._by_fold(store, self.source, dataset))

    def _by_fold(self, store: Store, source: str, dataset: Dataset) -> tuple[Start, ...]:
        """On the folds of the study that it starts from, each fold starts from its own."""
        if (kept := _stored(store, self._name)) and kept.fold_starts:
            return kept.fold_starts
        record = _stored(store, source)
        if not record or len(record.folds) != len(dataset.tasks) or layout_changes(record, dataset):
            return ()
        starts = (self._from_study(store, store.record(fold.study)) for fold in record.folds)
        return tuple(replace(start, parent=source) for start in starts)

    def _from_study(self, store: Store, record: StudyRecord) -> Start:
        source, descriptor = record.study, self._plan.descriptor.name
        if record.settings.descriptor != descriptor:
            raise TunerError(
                f"The search cannot start from '{source}', which tuned "
                f"{record.settings.descriptor} and not {descriptor}."
            )
        if not (trials := store.trials(source)):
            raise TunerError(f"The study '{source}' has no finished trial to start from.")
        trials.sort(key=lambda trial: trial.merit, reverse=True)
        return Start(source, self._fitted(trial.params for trial in trials), lineage(record))

    def _fitted(self, points: Iterable[Params]) -> tuple[Params, ...]:
        """The first few that are distinct and valid, once they are moved into the plan's space."""
        kept: list[Params] = []
        for point in map(self._plan.space.nearest, points):
            if point not in kept and is_valid(self._plan.descriptor, point):
                kept.append(point)
            if len(kept) == MOST_POINTS:
                break
        return tuple(kept)


def _stored(store: Store, name: str | None) -> StudyRecord | None:
    with suppress(StoreError):  # opening the study will say what is wrong with it, if it exists
        return None if name is None else store.record(name)
    return None


def _starting(plan: Plan, start: Start) -> Plan:
    return dataclasses.replace(plan, settings=replace(plan.settings, start=start))


def plan_in_fold(plan: Plan, number: int) -> Plan:
    if not plan.fold_starts:
        return plan
    return dataclasses.replace(_starting(plan, plan.fold_starts[number]), fold_starts=())


def check_start(
    plan: Plan, record: StudyRecord, dataset: Dataset, check: ImageCheck, workers: Workers
) -> None:
    """Refuses, before the search, a start that was tuned on images that are to be tested."""
    if (start := plan.settings.start) is None:
        return
    by_fold = [(dataset.fold(number), own) for number, own in enumerate(plan.fold_starts)]
    for tested, own in by_fold or [(dataset, start)]:
        try:
            refuse_tuning_images(tested, check, ancestor_records(record, own), workers)
        except DataError:  # an image that cannot be read
            raise
        except TunerError as error:
            raise TunerError(
                f"The search cannot start from '{start.source}'. {error} Start from a study "
                "with the same split, one that has finished the same folds, or one of other images."
            ) from None
