"""Each kind of result as a pandas DataFrame. Nothing else in tuner needs pandas."""

import warnings
from collections.abc import Iterable, Mapping
from functools import singledispatch
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from tuner.datasets.dataset import Dataset
from tuner.errors import StoreError, TunerError
from tuner.model.model import Model
from tuner.records import (
    Analysis,
    Comparison,
    Evaluation,
    ExperimentResult,
    FeatureMatrix,
    Prediction,
    Predictions,
    Ranking,
    StudyList,
    StudyRecord,
)
from tuner.records.columns import accuracy_columns, interval_columns, number, parameter_columns
from tuner.search.ga import GaResult

if TYPE_CHECKING:
    from pandas import DataFrame

Row = Mapping[str, Any]


def _table(data: Any, **options: Any) -> "DataFrame":
    try:
        import pandas
    except ImportError:
        raise TunerError("to_frame() needs pandas. Install it with: pip install pandas") from None
    return pandas.DataFrame(data, **options)


def _rows(rows: Iterable[Row], columns: Iterable[str] = ()) -> "DataFrame":
    """`columns` are for when there is no row."""
    listed = [dict(row) for row in rows]
    return _table(listed, columns=None if listed else list(columns))


@singledispatch
def frame(result: object) -> "DataFrame":
    raise TypeError(f"No frame is registered for {type(result).__name__}.")


@frame.register(StudyRecord)
def _study(record: StudyRecord) -> "DataFrame":
    if record.analysis:
        return _combinations(record.analysis)
    try:
        trials = record.stored_trials()
    except StoreError as error:
        warnings.warn(f"{error} The frame has only the best trial.", stacklevel=4)
        best = {"best": True, "tuning_score": record.tuning_score}
        return _rows([best | parameter_columns(record.params)] if record.params else [], best)
    rows = (
        {
            "trial": index,
            "generation": trial.generation,
            "best": trial.params == record.params,
            "tuning_score": trial.score,
            **trial.details,
            **parameter_columns(trial.params),
        }
        for index, trial in enumerate(trials)
    )
    return _rows(rows, ("trial", "generation", "best", "tuning_score"))


@frame.register(StudyList)
def _studies(records: StudyList) -> "DataFrame":
    return _rows(records, ["study"])


@frame.register(Evaluation)
def _evaluation(evaluation: Evaluation) -> "DataFrame":
    part = "fold" if evaluation.folds else "task"
    return _rows(
        {
            "descriptor": evaluation.descriptor,
            "dataset": evaluation.dataset,
            "synthetic": evaluation.synthetic,
            part: task.name,
            "split": split,
            "accuracy": accuracy,
            **interval_columns("overall", evaluation.accuracy, evaluation.interval),
        }
        for task in evaluation.tasks
        for split, accuracy in task.splits.items()
    )


def _method(evaluation: Evaluation) -> dict[str, Any]:
    return {
        "descriptor": evaluation.descriptor,
        "origin": evaluation.origin,
        "dataset": evaluation.dataset,
        "synthetic": evaluation.synthetic,
        **accuracy_columns(evaluation),
    }


@frame.register(Comparison)
def _comparison(comparison: Comparison) -> "DataFrame":
    paired = interval_columns("difference", comparison.difference, comparison.interval)
    return _rows([_method(comparison.reference) | paired])


def _ranked(ranking: Ranking) -> Iterable[Row]:
    for row in ranking.rows:
        test = row.against_best
        difference, interval, p = (test.difference, test.interval, test.p) if test else (None,) * 3
        yield {
            "method": row.method,
            **_method(row.held_out),
            "dataset": row.dataset,
            **interval_columns("difference", difference, interval),
            "p": number(p),
            "length": row.length,
            "seconds": row.seconds,
            "study": row.study,
        }


@frame.register(Ranking)
def _ranking(ranking: Ranking) -> "DataFrame":
    return _rows(_ranked(ranking))


@frame.register(ExperimentResult)
def _experiment(result: ExperimentResult) -> "DataFrame":
    """Its figures; then its comparisons' rows, which have columns of their own."""
    where = {"dataset": result.dataset, "synthetic": result.synthetic}
    figures = (asdict(figure) | where for figure in result.figures)
    ranked = (row for ranking in result.comparisons for row in _ranked(ranking))
    return _rows([*figures, *ranked])


def _combinations(analysis: Analysis) -> "DataFrame":
    own = ("conversion", "normalization", "intra", "inter", "ratio")
    return _rows(
        {name: getattr(each, name) for name in own}
        | {f"{m}_{k}": v for m, found in each.svm.items() for k, v in asdict(found).items()}
        for each in analysis.combinations
    )


@frame.register(Predictions)
def _predictions(result: Predictions) -> "DataFrame":
    table = _rows(map(asdict, result.predictions), Prediction.__struct_fields__)
    return table if result.tile else table.drop(columns=["top", "left"])


@frame.register(FeatureMatrix)
def _features(matrix: FeatureMatrix) -> "DataFrame":
    values, layout = matrix
    if len(values) != len(layout.images):
        raise TunerError("These features went to `output`. Read that file, or leave `output` out.")
    table = _table(values, index=list(layout.images), columns=layout.columns)
    return table.rename_axis("image")


@frame.register(GaResult)
def _ga(result: GaResult) -> "DataFrame":
    return _rows(result.logbook)


@frame.register(Model)
def _model(model: Model) -> "DataFrame":
    named = {"descriptor": model.descriptor.name, "origin": model.origin}
    return _rows([named | parameter_columns(model.params)])


@frame.register(Dataset)
def _dataset(dataset: Dataset) -> "DataFrame":
    trained, tested = set(dataset.trained), set(dataset.tested)
    return _rows(
        {
            "image": sample.name,
            "label": sample.label,
            "group": sample.group,
            "condition": sample.condition,
            "trained": index in trained,
            "tested": index in tested,
        }
        for index, sample in enumerate(dataset.samples)
    )
