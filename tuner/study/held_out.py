"""Measures a study on held-out images. With folds, the search is run again inside each of them."""

import time
from copy import copy
from dataclasses import dataclass, field, replace

from msgspec import structs

from tuner.datasets.checking import ImageCheck
from tuner.datasets.dataset import Dataset
from tuner.datasets.in_memory import in_memory
from tuner.datasets.views import load_views
from tuner.model.evaluation import evaluate_models
from tuner.model.model import Model
from tuner.model.references import reference_models
from tuner.parallel import Workers
from tuner.records import FoldStudy
from tuner.scoring.cross_validation import CAUTIOUS
from tuner.scoring.figures import Result
from tuner.scoring.shared import SharedVectors
from tuner.study.plan import Plan
from tuner.study.start import plan_in_fold
from tuner.study.study import Study
from tuner.study.tuning_set import TuningSet, draw_tuning_set, new_record


@dataclass
class HeldOutStage:
    """The part of a study that follows its search."""

    plan: Plan
    images: Dataset
    check: ImageCheck
    time_limit: float | None  # from now, for the study's search and those inside any folds
    _start: float = field(default_factory=time.monotonic)
    _shared: SharedVectors | None = None

    def share_work(self, tuning: TuningSet, workers: Workers) -> TuningSet:
        """Lets the evaluation and any folds share the search's vectors, if memory allows."""
        # `auto` tries few settings, and needs each block's vectors several times over. Otherwise,
        # describing every image pays only if the tuning sets would cover them twice over.
        folds, samples = (
            len(self.images.tasks) if self.images.resampling else 0,
            self.images.samples,
        )
        covered = folds * len(tuning.samples) >= 2 * len(samples)
        pays = workers.local is workers and (covered or self.plan.settings.objective == CAUTIOUS)
        if not (folds or pays) or (kept := in_memory(self.images)) is None:
            return tuning
        self.images = kept
        if pays:
            views = load_views(kept.samples, self.plan.descriptor.whole_images, workers)
            self._shared = SharedVectors(kept.samples, views)
        return replace(tuning, shared=self._shared)

    def run(self, study: Study) -> None:
        """Stores the accuracy of a tuned study beside that of its descriptor untuned."""
        plan, images = self.plan, self.images
        tuned = Model.from_study(study.record, plan.descriptor)
        untuned = reference_models(plan.descriptor, plan.space, images)
        if images.resampling:
            if not study.record.finished:
                return
            references = self._evaluate(untuned, images, study)
            inner: list[Model] = []
            for number in range(len(images.tasks)):
                if (model := self._tune_fold(study, number, references)) is None:
                    return
                inner.append(model)
                study.update(folds=tuple(map(_summary, inner)))
            tuned = replace(tuned, by_fold=tuple(inner))
        study.store_evaluation(*self._evaluate([tuned, *untuned], images, study))

    def _evaluate(self, models: list[Model], images: Dataset, study: Study) -> list[Result]:
        return evaluate_models(
            models, images, self.check, study.workers, study.results, self._shared
        )

    def _tune_fold(self, parent: Study, number: int, references: list[Result]) -> Model | None:
        """Runs one fold's study, which sees that fold's training images alone. None if paused."""
        fold, name = self.images.fold(number), parent.record.study
        # The study may already have had more trials than this run asks for.
        plan = replace(plan_in_fold(self.plan, number), trials=parent.record.trials)
        workers = _labelled(parent.workers, f"Fold {number + 1} of {len(self.images.tasks)}")
        with parent.inner(f"{name}/fold-{number + 1}", workers) as study:
            tuning = replace(draw_tuning_set(fold, plan, workers), shared=self._shared)
            described = structs.replace(parent.record.data, fold=number, notes=fold.notes)
            record = new_record(plan, fold, described, self.check, tuning, evaluate=True)
            study.open(structs.replace(record, parent=name))
            spent = time.monotonic() - self._start
            time_left = None if self.time_limit is None else self.time_limit - spent
            study.tune(plan, tuning, time_left, disk_cache=False)
            if not study.record.finished:
                return None
            model = Model.from_study(study.record, plan.descriptor)
            if not study.is_evaluated:
                [own] = self._evaluate([model], fold, study)
                study.store_evaluation(own, *(r.in_fold(number, own.tests) for r in references))
            return model


def _summary(model: Model) -> FoldStudy:
    assert model.study is not None and model.study.tuning_score is not None
    return FoldStudy(model.study.study, model.params, model.study.tuning_score)


def _labelled(workers: Workers, label: str) -> Workers:
    """The same workers, whose stages of progress carry a label."""
    own = copy(workers)
    own.progress = lambda stage, done, total, note="": workers.progress(
        f"{label}: {stage[:1].lower()}{stage[1:]}", done, total, note
    )
    return own
