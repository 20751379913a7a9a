"""The loop that runs every search.

It asks the search for a batch of points, scores those that are new, stores them as trials, and
tells the search the scores. To resume, it replays the search from its seed and takes the scores
from the stored trials.

A point that the descriptor marks as invalid is no trial. The search is told the worst score for it.
"""

import math
import time
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tuner.errors import StoreError, TunerError
from tuner.progress import Progress, silent
from tuner.records import Generation, StudyRecord, Trial
from tuner.search.base import Adopting, Search
from tuner.space import Params, Value

if TYPE_CHECKING:
    from tuner.scoring.fitness import Fitness

Save = Callable[[StudyRecord, Sequence[Trial]], object]


class TrialLog:
    """The trials so far, and the winner among them."""

    def __init__(self, record: StudyRecord) -> None:
        self._record = record
        self.trials: dict[tuple[Value, ...], Trial] = {}
        self.history: list[Generation] = []
        self._evaluations = self._tied = 0
        self._best: Trial | None = None

    @classmethod
    def of(cls, record: StudyRecord, stored: Sequence[Trial]) -> "TrialLog":
        """The log of a stored study, built without replaying its search."""
        log = cls(record)
        log.history, log._evaluations = list(record.history), record.evaluations
        for trial in stored:
            log.add(trial)
        return log

    def unseen(self, points: Sequence[Params]) -> list[Params]:
        distinct = {tuple(point.values()): point for point in points}
        return [point for key, point in distinct.items() if key not in self.trials]

    def add(self, trial: Trial) -> None:
        self.trials[tuple(trial.params.values())] = trial
        best = self._best
        if best is None or trial.score > best.score:
            self._tied = 1
        elif trial.score == best.score:
            self._tied += 1
        if best is None or trial.merit > best.merit:
            self._best = trial

    def close_batch(self, points: Sequence[Params]) -> list[float]:
        """Returns a batch's scores, repeats included. If it has a trial, it joins the history."""
        found = [self.trials.get(tuple(point.values())) for point in points]
        self._evaluations += len(points)
        if scores := [trial.score for trial in found if trial]:
            self.history.append(Generation(max(scores), fmean(scores)))
        return [trial.score if trial else -math.inf for trial in found]

    def record(self, stop_reason: str | None) -> StudyRecord:
        assert self._best is not None
        return replace(
            self._record,
            params=self._best.params,
            tuning_score=self._best.score,
            tied=self._tied,
            evaluations=self._evaluations,
            distinct=len(self.trials),
            history=tuple(self.history),
            finished=stop_reason is not None,
            stop_reason=stop_reason,
            held_out=None,
            comparison=None,
            baseline=None,
            folds=(),
            contributions={},
            whitening={},
        )


def _diverged(record: StudyRecord, trial: int, versions: dict[str, str]) -> StoreError:
    changed = [
        f"{name} {version} (now {versions.get(name)})"
        for name, version in record.versions.items()
        if versions.get(name) != version
    ]
    why = f"It was started with {', '.join(changed)}" if changed else "It may have been edited"
    return StoreError(
        f"The study '{record.study}' cannot be continued: trial {trial} is not the one that its "
        f"search proposes now. {why}. Nothing was changed; give another --study to start afresh."
    )


def run_search(
    search: Search,
    fitness: "Fitness",
    record: StudyRecord,
    stored: Sequence[Trial],
    save: Save,
    *,
    versions: dict[str, str],
    time_limit: float | None = None,
    progress: Progress = silent,
    valid: Callable[[Params], bool] | None = None,
) -> StudyRecord:
    """Replays the `stored` trials from the seed, then runs to the end or to the time limit."""
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    stage = {"ga": "Generation", "analyze": "Combinations"}.get(record.settings.search, "Batch")
    log = TrialLog(record)
    while points := search.ask():
        if record.rounded:
            points = [record.space.rounded(point) for point in points]
        unseen = list(filter(valid, log.unseen(points))) if valid else log.unseen(points)
        replayed = stored[len(log.trials) :][: len(unseen)]
        trials: list[Trial] = []
        same = [trial.params == point for trial, point in zip(replayed, unseen, strict=False)]
        if all(same):
            fresh = unseen[len(replayed) :]
            trials = [
                Trial(point, score.value, len(log.history), score.details)
                for point, score in zip(fresh, fitness(fresh) if fresh else (), strict=True)
            ]
            for trial in (*replayed, *trials):
                log.add(trial)
            search.tell(log.close_batch(points))
        elif isinstance(search, Adopting) and search.adopt(stored, record.evaluations):
            log = TrialLog.of(record, stored)
        else:
            raise _diverged(record, len(log.trials) + same.index(False), versions)
        if not log.trials or len(log.trials) < len(stored):
            continue  # A replay never replaces the record with an earlier state.
        record = log.record(search.stop_reason)
        paused = bool(trials) and not record.finished and time.monotonic() > deadline
        if paused:
            record = replace(record, stop_reason="paused at the time limit")
        if trials or record.finished:
            save(record, trials)
        if paused:
            break
        note = f"best {record.tuning_score:.4g}, {record.distinct:,} distinct"
        progress(stage, len(log.history) - 1, search.batches, note)
    if not log.trials:
        raise TunerError(
            f"The descriptor {record.settings.descriptor} marks as invalid every point that the "
            "search proposed. Narrow its ranges, or fix other values."
        )
    progress(stage, len(log.history), len(log.history))
    return record
