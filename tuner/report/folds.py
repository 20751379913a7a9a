"""Each fold of a study or an evaluation, and how far the tuned parameters vary between them."""

from collections.abc import Sequence

from tuner.records import Comparison, Evaluation, StudyRecord
from tuner.report.spread import (
    SPREAD_COLUMNS,
    SPREAD_NOTE,
    choice_notes,
    parameter_row,
    parameter_spreads,
)
from tuner.report.table import Cell, Rounded, Table
from tuner.report.wording import dataset_label, evaluation_label

MOST_SHOWN = 50  # folds in a table; the JSON has them all
_MOST_COLUMNS = 6  # of parameters beside the accuracies


def fold_table(
    evaluation: Evaluation, comparisons: Sequence[Comparison] = (), study: StudyRecord | None = None
) -> list[Table]:
    """Each fold's accuracy, beside the references' and any study's parameters in that fold."""
    folds = evaluation.folds
    if not 1 < len(folds) <= MOST_SHOWN:
        return []
    columns = ["Fold", "Test images", "Accuracy (%)"]
    rows: list[list[Cell]] = [[f.name, f.test_images, Rounded(f.accuracy)] for f in folds]
    notes = []
    for heading, comparison in zip(("Reference", "Baseline"), comparisons, strict=False):
        columns.append(heading)
        notes.append(f"{heading}: {evaluation_label(comparison.reference)}.")
        for row, fold in zip(rows, comparison.reference.folds, strict=True):
            row.append(Rounded(fold.accuracy))
    if study and study.folds:
        names = [d.name for d in study.space.free] if len(study.space.free) <= _MOST_COLUMNS else []
        columns += names
        for row, inner in zip(rows, study.folds, strict=True):
            row += [inner.params[name] for name in names]
        first = study.folds[0].study
        notes.append(
            f"Each fold is a study in the dashboard and for `tuner show`, such as {first}."
        )
    dataset = dataset_label(evaluation.dataset, evaluation.synthetic)
    return [Table(f"Held-out accuracy by fold on {dataset}", columns, rows, notes=notes)]


def variation_table(study: StudyRecord) -> list[Table]:
    """How far the parameters that were tuned inside the folds lie apart."""
    if len(study.folds) < 2 or not study.space.free or study.params is None:
        return []
    spreads, choices = parameter_spreads(study.space, [fold.params for fold in study.folds])
    same = [
        name for name, own in spreads.items() if own.minimum == own.maximum == study.params[name]
    ]
    rows = [
        [name, study.params[name], *parameter_row(name, own)[1:]]
        for name, own in spreads.items()
        if name not in same
    ]
    notes = [SPREAD_NOTE] if rows else []
    notes += [f"The same in every fold and on all images: {', '.join(same)}."] if same else []
    columns = ("Parameter", "All images", *SPREAD_COLUMNS) if rows else ()
    title = f"Parameters over the {len(study.folds)} folds of {study.study}"
    return [Table(title, columns, rows, notes=notes + choice_notes(choices))]
