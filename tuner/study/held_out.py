"""Measures a study on held-out images. With folds, the search is run again inside each of them."""

import time
from copy import copy
from dataclasses import replace

from msgspec import structs

from tuner.datasets.checking import ImageCheck
from tuner.datasets.dataset import Dataset
from tuner.model.evaluation import evaluate_models
from tuner.model.model import Model
from tuner.model.references import reference_models
from tuner.parallel import Workers
from tuner.records import FoldStudy
from tuner.scoring.figures import Result
from tuner.study.plan import Plan
from tuner.study.study import Study
from tuner.study.tuning_set import draw_tuning_set, new_record


def evaluate_study(
    study: Study, plan: Plan, images: Dataset, check: ImageCheck, deadline: float | None
) -> None:
    """Stores the accuracy of a tuned study beside that of its descriptor untuned.

    A `deadline` on the monotonic clock pauses the searches inside any folds.
    """
    workers, store = study.workers, study.results
    tuned = Model.from_study(study.record, plan.descriptor)
    untuned = reference_models(plan.descriptor, plan.space, images)
    if images.resampling:
        if not study.record.finished:
            return
        references = evaluate_models(untuned, images, check, workers, store)
        inner: list[Model] = []
        for number in range(len(images.tasks)):
            model = _tune_fold(study, plan, images, check, number, references, deadline)
            if model is None:
                return
            inner.append(model)
            study.update(folds=tuple(map(_summary, inner)))
        tuned = replace(tuned, by_fold=tuple(inner))
    study.store_evaluation(*evaluate_models([tuned, *untuned], images, check, workers, store))


def _tune_fold(
    parent: Study,
    plan: Plan,
    images: Dataset,
    check: ImageCheck,
    number: int,
    references: list[Result],
    deadline: float | None,
) -> Model | None:
    """Runs one fold's study, which sees that fold's training images alone. None if it paused."""
    fold, name = images.fold(number), parent.record.study
    workers = _labelled(parent.workers, f"Fold {number + 1} of {len(images.tasks)}")
    with parent.inner(f"{name}/fold-{number + 1}", workers) as study:
        tuning_set = draw_tuning_set(fold, plan, workers)
        described = structs.replace(parent.record.data, fold=number, notes=images.notes)
        record = new_record(plan, fold, described, check, tuning_set, evaluate=True)
        study.open(structs.replace(record, parent=name))
        study.tune(plan, tuning_set, deadline and deadline - time.monotonic(), disk_cache=False)
        if not study.record.finished:
            return None
        model = Model.from_study(study.record, plan.descriptor)
        if not study.is_evaluated:
            [result] = evaluate_models([model], fold, check, workers, study.results)
            study.store_evaluation(result, *(r.in_fold(number, result.tests) for r in references))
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
