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
_MOST_COLUMNS = 5  # of folds whose parameters stand side by side


def fold_table(
    evaluation: Evaluation, comparisons: Sequence[Comparison] = (), study: StudyRecord | None = None
) -> list[Table]:
    """Each fold's accuracy, beside the references'."""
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
    listed = study.folds if len(study.folds) <= _MOST_COLUMNS else ()
    rows = [
        [name, study.params[name], *(f.params[name] for f in listed), *parameter_row(name, own)[1:]]
        for name, own in spreads.items()
        if name not in same
    ]
    each = [f"Fold {number}" for number in range(1, len(listed) + 1)]
    columns = ["Parameter", "All images", *each, *SPREAD_COLUMNS] if rows else []
    if listed:  # which shows the least and the greatest already
        del columns[-3:-1]
        rows = [row[:-3] + row[-1:] for row in rows]
    notes = [SPREAD_NOTE] if rows else []
    notes += [f"The same in every fold and on all images: {', '.join(same)}."] if same else []
    title = f"Parameters over the {len(study.folds)} folds of {study.study}"
    return [Table(title, columns, rows, notes=notes + choice_notes(choices))]
