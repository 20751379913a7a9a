"""A study while it runs: its lock, its workers, its search and what it stores."""

import dataclasses
import math
from collections.abc import Callable
from contextlib import ExitStack
from copy import copy
from functools import partial
from typing import Any, Self

from msgspec.structs import replace

from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.probes import probe
from tuner.descriptors.validity import is_valid
from tuner.files import FilePath
from tuner.parallel import Workers
from tuner.progress import Progress
from tuner.records import BY_FOLD, PredictionTable, StudyRecord, Trial
from tuner.scoring.classifier_choice import linear_classifier
from tuner.scoring.cross_validation import CAUTIOUS
from tuner.scoring.figures import Result
from tuner.scoring.fitness import Fitness
from tuner.scoring.shared import SharedVectors
from tuner.search.base import Search
from tuner.space import Params
from tuner.study.fitness import TuningFitness
from tuner.study.identity import CODE, changed_since, check_unchanged, default_name
from tuner.study.loop import run_search
from tuner.study.plan import Plan
from tuner.study.store import open_store
from tuner.study.store.location import locate
from tuner.study.store.results import Results
from tuner.study.tuning_set import TuningSet


def request_lock(
    name: str | None, place: object, request: object, storage: FilePath | None
) -> ExitStack:
    """Refuses a second run of one command before its dataset is read, which can take long.

    A study's own lock goes by its name, and the default name needs the pixels. So this one goes
    by the `name` if there is one, or else by the dataset's `place` and the rest of the `request`.
    """
    held = ExitStack()
    if name is not None or place is not None:  # images in memory cannot be told apart unread
        key = ascii((place, request) if name is None else name)
        held.enter_context(locate(storage).claimed(f"\0{key}"))  # no study can have that name
    return held


def _gains_by_whitening(record: StudyRecord, descriptor: Descriptor, tuning: TuningSet) -> bool:
    """A linear classifier learns the same by itself, unless it is trained under one condition."""
    if linear_classifier(descriptor.space, record.params or {}) is None:
        return True
    return len({sample.condition for sample in tuning.samples}) > 1


class Study:
    """Use it in a `with` block: `open` it, `search` or `tune`, then store what follows from that.

    `record` is the study as it stands, and is stored at each change.
    """

    record: StudyRecord

    def __init__(
        self,
        name: str | None,
        storage: FilePath | None,
        place: object,
        request: object,
        jobs: int | None,
        scheduler: str | None,
        progress: Progress,
    ) -> None:
        """`place` and `request` say what is asked of which data; see `request_lock`."""
        self._name, self._storage = name, storage
        with request_lock(name, place, request, storage) as held:
            self.workers = held.enter_context(Workers(jobs, scheduler, progress))
            self._held = held.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._held.__exit__(*error)

    def inner(self, name: str, workers: Workers) -> Self:
        """A study to run within this one, in the same store."""
        study = copy(self)
        study._name, study.workers, study._held = name, workers, ExitStack()
        return study

    def open(self, new: StudyRecord) -> None:
        """Locks the study that this new record describes. A stored one must not have changed."""
        self._store = self._held.enter_context(open_store(self._storage, write=True))
        name = default_name(new, self._store) if self._name is None else self._name
        self._writer = self._held.enter_context(self._store.writer(name))
        self._new = replace(new, study=name)
        self.record = self._writer.record or self._new
        if self._writer.record:
            check_unchanged(self._writer.record, self._new)

    def tune(
        self, plan: Plan, tuning: TuningSet, time_limit: float | None, disk_cache: bool = True
    ) -> None:
        """Runs the plan's search, and then records what the winner's blocks add and can learn.

        The `disk_cache` serves later studies of the same tuning set, and is a waste without them.
        """
        search, descriptor = plan.new_search(self.record), plan.descriptor
        sharing = self._store if disk_cache else None
        if plan.settings.objective == CAUTIOUS and self.workers.local is self.workers:
            # Each classifier, and the whitening, needs the same few vectors.
            shared = tuning.shared or SharedVectors(tuning.samples, tuning.views)
            tuning = dataclasses.replace(tuning, shared=shared)
        fitness = TuningFitness(
            self.record, descriptor, tuning, self.workers, search.expected_points, sharing
        )
        self.search(search, fitness, time_limit, partial(is_valid, descriptor))
        self._probe_winner(descriptor)
        record = self.record
        if record.finished and not (record.contributions or record.whitening):
            fitted = {}
            # Only now, since the fitness would be flattered on the images that the blocks fit.
            if (
                plan.recipe.whitens
                and record.held_out is None
                and _gains_by_whitening(record, descriptor, tuning)
            ):
                params = record.params or {}
                fitted = descriptor.fit_blocks(
                    params, tuning.samples, tuning.describe, self.workers
                )
            self.update(contributions=self._contributions(fitness), whitening=fitted)
        tuning.views.clear()  # the evaluation needs the memory

    def search(
        self,
        search: Search,
        fitness: Fitness,
        time_limit: float | None = None,
        valid: Callable[[Params], bool] | None = None,
    ) -> None:
        """Runs the search, unless it has all the trials asked for. None is ever taken away."""
        if self._writer.record:
            self._resume(fitness)
        record, trials = self.record, self._new.trials
        if record.finished and (trials or 0) <= (record.trials or 0):
            return
        if trials is not None and trials < record.evaluations:
            reason = f"already had {record.evaluations} trials when the limit became {trials}"
            self.update(trials=record.evaluations, finished=True, stop_reason=reason)
            return
        self.record = run_search(
            search,
            fitness,
            replace(record, trials=trials),
            self.trials(),
            self._writer.save,
            versions=self._new.versions,
            time_limit=time_limit,
            progress=self.workers.progress,
            valid=valid,
        )

    @property
    def results(self) -> Results:
        return self._writer.results

    def trials(self) -> list[Trial]:
        return self._store.trials(self.record.study) if self._writer.record else []

    @property
    def is_evaluated(self) -> bool:
        """Version 0.1.0 stored no `test_groups`, and its evaluation is to be made again."""
        return self.record.held_out is not None and self.record.held_out.test_groups is not None

    def predictions(self) -> PredictionTable:
        return self._store.predictions(self.record.study)

    def store_evaluation(
        self, tuned: Result, untuned: Result, baseline: Result | None = None
    ) -> None:
        notes = self.record.data.notes + tuned.evaluation.notes
        origin = f"tuned{BY_FOLD}" if self.record.folds else "tuned"
        self.record = replace(
            self.record,
            held_out=replace(tuned.evaluation, origin=origin, notes=notes),
            comparison=tuned.against(untuned),
            baseline=tuned.against(baseline) if baseline else None,
        )
        self._writer.save(self.record, predictions=tuned.table())

    def update(self, **fields: Any) -> None:
        if (record := replace(self.record, **fields)) != self.record:
            self.record = record
            self._writer.save(record)

    def _resume(self, fitness: Fitness) -> None:
        """Brings the stored record up to date, once its descriptor is known to be the same."""
        stored, new = self.record, self._new
        if CODE in new.data.fingerprint and not new.data.rendered:
            self._score_winner_again(fitness)
        data = new.data  # the files may have moved
        if not new.test_digest:  # this run read few images, so it knows less about them
            digest = data.training_digest or stored.data.training_digest
            data = replace(data, notes=stored.data.notes, training_digest=digest)
        changes: dict[str, Any] = {
            "data": data,
            "plugin": new.plugin,
            "network": new.network,
            "fold_starts": new.fold_starts,
            "probes": stored.probes or new.probes,
        }
        if stored.data.fingerprint.get(CODE) != data.fingerprint.get(CODE):
            # An edit that no probe noticed could still change the result for some test images.
            changes |= {"held_out": None, "comparison": None, "baseline": None, "folds": ()}
        self.update(test_digest=new.test_digest or stored.test_digest, **changes)
        for fold in self.record.folds:
            self._move_fold(fold.study)

    def _move_fold(self, name: str) -> None:
        """Tells a finished fold where the study's files lie now."""
        fold, own = self._store.record(name), self.record
        data = replace(fold.data, dataset=own.data.dataset, data=own.data.data)
        if (moved := replace(fold, data=data, plugin=own.plugin, network=own.network)) != fold:
            with self._store.writer(name) as writer:
                writer.save(moved)

    def _score_winner_again(self, fitness: Fitness) -> None:
        """A user's descriptor may have changed for real images, and not for the probes."""
        for trial in (trial for trial in self.trials() if trial.params == self.record.params):
            [score] = fitness([trial.params])
            pairs = [(score.value, trial.score)]
            pairs += [(score.details.get(name, was), was) for name, was in trial.details.items()]
            if not all(math.isclose(now, was, rel_tol=1e-5, abs_tol=1e-5) for now, was in pairs):
                raise changed_since(self.record.study, [f"the {CODE}"])

    def _probe_winner(self, descriptor: Descriptor) -> None:
        """Records what a user's descriptor computes with the parameters that will be applied."""
        probes, params = self.record.probes, self.record.params
        if probes and params is not None and all(each.params != params for each in probes):
            self.update(probes=(*probes, probe(descriptor, params, probes[0].side)))

    def _contributions(self, fitness: Fitness) -> dict[str, float]:
        """For each kept family of blocks, the score or accuracy lost when it alone is dropped."""
        record = self.record
        params = record.params or {}
        kept = {name: weight for name, weight in record.families.items() if params[weight]}
        if not kept or record.settings.objective == "laplacian":
            return {}
        scores = fitness([params, *(params | {weight: 0} for weight in kept.values())])
        cautious = record.settings.objective == CAUTIOUS
        whole, *left = (score.details["accuracy"] if cautious else score.value for score in scores)
        return {name: whole - rest for name, rest in zip(kept, left, strict=True)}
