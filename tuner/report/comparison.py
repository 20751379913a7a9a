"""Several descriptors on one dataset, as in the ECLMP paper's Table 2."""

from collections.abc import Sequence

from tuner.records import Evaluation, Ranking
from tuner.report.table import Cell, Rounded, Table
from tuner.report.wording import dataset_label, interval_notes, interval_text, is_unbalanced


def _names(evaluation: Evaluation) -> list[Cell]:
    q = f", Q = {evaluation.params['q']}" if "q" in evaluation.params else ""
    return [evaluation.descriptor, evaluation.origin + q if evaluation.params else None]


def _by_task(evaluations: Sequence[Evaluation], dataset: str) -> Table:
    columns = ["Descriptor", "Parameters", *(task.name for task in evaluations[0].tasks)]
    rows = [[*_names(e), *(Rounded(task.mean) for task in e.tasks)] for e in evaluations]
    return Table(f"Held-out accuracy (%) by task on {dataset}", columns, rows)


def comparison_tables(ranking: Ranking) -> list[Table]:
    """The ranking and, where the dataset has several tasks, each task's mean."""
    evaluations = [row.held_out for row in ranking.rows]
    first = evaluations[0]
    dataset = dataset_label(first.dataset, first.synthetic)
    columns = ["Descriptor", "Parameters", "Accuracy (%)", "95 % interval", "Length", "ms/image"]
    rows = [
        [
            *_names(row.held_out),
            Rounded(row.held_out.accuracy),
            interval_text(row.held_out.interval),
            row.length,
            Rounded(1000 * row.seconds),
        ]
        for row in ranking.rows
    ]
    notes = ["1-NN with L1. Times are for one thread, without decoding.", *ranking.notes]
    notes += interval_notes(first)
    if any(map(is_unbalanced, evaluations)):
        columns.insert(4, "Balanced (%)")
        for row, evaluation in zip(rows, evaluations, strict=True):
            row.insert(4, Rounded(evaluation.balanced_accuracy))
        notes.append(f"Always naming the majority class would score {first.majority_share:.2f} %.")
    if missing := ", ".join(first.missing_tasks):
        notes.insert(0, f"No overall mean, because these tasks could not be run: {missing}.")
    title = f"Held-out accuracy on {dataset}, {first.test_images:,} test images"
    by_task = [_by_task(evaluations, dataset)] if missing or len(first.tasks) > 1 else []
    return [Table(title, columns, rows, notes=notes), *by_task]
