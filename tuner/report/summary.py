"""What a study or an evaluation found, as short tables for people."""

from collections.abc import Sequence

from tuner.records import Comparison, DataRecord, Evaluation, StudyRecord
from tuner.report.analysis import analysis_tables
from tuner.report.table import Cell, Rounded, Table, shown
from tuner.report.wording import (
    block_columns,
    column_headings,
    dataset_label,
    interval_notes,
    interval_text,
    tuning_score,
    whitening_notes,
)
from tuner.space import is_fixed

ACCURACY_COLUMNS = ("Parameters", "Accuracy (%)", "95 % interval")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _data_line(data: DataRecord) -> str:
    label = dataset_label(data.name, data.synthetic)
    return f"{label}, {data.classes:,} classes, {_counted(len(data.tuning_set), 'tuning image')}"


def _overview(record: StudyRecord) -> Table:
    settings = record.settings
    seeds = f"seed {settings.seed}"
    if settings.search_seed != settings.seed:
        seeds += f", search seed {settings.search_seed}"
    rows = [
        ("Dataset", _data_line(record.data)),
        ("Search", f"{settings.search} on {settings.descriptor}, {seeds}"),
        ("Evaluations", f"{record.evaluations:,} asked for, {record.distinct:,} distinct"),
    ]
    if record.tuning_score is not None:
        unit = " %" if settings.objective == "accuracy" else ""
        across = " across conditions" if settings.across_conditions else ""
        score = f"{shown(tuning_score(record))}{unit} ({settings.objective}{across})"
        rows.append(("Tuning score", score))
    if record.tied > 1:
        rows.append(("Ties", f"{record.tied:,} trials have that score; the best margin wins"))
    if record.unmatched:
        images = _counted(record.unmatched, "tuning image")
        rows.append(("Unmatched", f"{images} with no legal match, left out of the score"))
    if record.finished:
        rows.append(("Stopped", record.stop_reason or "finished"))
    else:
        why = f"{record.stop_reason}; " if record.stop_reason else ""
        rows.append(("Unfinished", f"{why}the same command goes on from here"))
    return Table(f"Study {record.study}", (), rows, notes=record.data.notes)


def _parameters(record: StudyRecord) -> list[Table]:
    if record.params is None:
        return []
    params = record.params
    title = "Tuned parameters" if record.finished else "Best parameters so far"
    weighted = any(block.weight for block in record.blocks)
    in_blocks = block_columns(record).values() if weighted else ()
    own = {name for columns in in_blocks for name in columns.values()}
    fixed = {dimension.name for dimension in record.space.dimensions if is_fixed(dimension)}
    rows: list[tuple[str, Cell]] = [
        (name, f"{shown(value)} (fixed)" if name in fixed else value)
        for name, value in params.items()
        if name not in own
    ]
    tables = [Table(title, (), rows)] if rows else []
    return [*tables, _blocks(record)] if weighted else tables


def _blocks(record: StudyRecord) -> Table:
    params = record.params or {}
    kinds = block_columns(record)
    dropped = [b.name for b in record.blocks if b.weight and params[b.weight] == 0]
    kept = [block for block in record.blocks if block.name not in dropped]
    kept.sort(key=lambda block: -record.contributions.get(block.name, 0))
    headings = column_headings(kinds[block.name] for block in kept)
    rows: list[list[Cell]] = [
        [block.name, *(params.get(kinds[block.name].get(kind, "")) for kind in headings)]
        for block in kept
    ]
    notes = []
    if record.contributions:
        headings.append("Contribution")
        for block, row in zip(kept, rows, strict=True):
            row.append(Rounded(record.contributions.get(block.name), tuning_score(record).decimals))
        notes.append("Contribution: the tuning score lost when that block alone is dropped.")
    if dropped:
        notes.append(f"Dropped (weight 0): {', '.join(dropped)}.")
    title = f"Blocks kept: {len(kept)} of {len(record.blocks)}"
    return Table(title, ["Block", *headings], rows, notes=notes + whitening_notes(record))


def verdict(comparison: Comparison) -> str:
    """Whether tuning helped, in a sentence."""
    difference, interval = comparison.difference, comparison.interval
    if difference is None:
        return "There is no overall accuracy, so no verdict on tuning."
    if difference == 0:
        return "Tuning did not help: the accuracy is the same."
    change = f"{abs(difference):.2f} points {'better' if difference > 0 else 'worse'}"
    if interval is not None and interval[0] > 0:
        return f"Tuning helped: {change}."
    if interval is not None and interval[1] < 0:
        return f"Tuning did not help: {change}."
    noise = "which is within noise" if interval else "with no interval to judge it by"
    return f"Tuning did not {'clearly ' if difference > 0 else ''}help: {change}, {noise}."


def _accuracy_row(label: str, evaluation: Evaluation) -> list[Cell]:
    return [label, Rounded(evaluation.accuracy), interval_text(evaluation.interval)]


def _accuracy_tables(
    evaluation: Evaluation, comparison: Comparison | None, said: Sequence[str] = ()
) -> list[Table]:
    """The overall accuracy, after the tasks' own. Notes among `said` are not repeated."""
    dataset = dataset_label(evaluation.dataset, evaluation.synthetic)
    title = f"Held-out accuracy on {dataset}, {_counted(evaluation.test_images, 'test image')}"
    notes = [note for note in evaluation.notes if note not in said]
    tasks = []
    if evaluation.tasks and len(evaluation.tasks) + len(evaluation.missing_tasks) > 1:
        tasks.append(_tasks(evaluation, comparison))
    if evaluation.accuracy is None:
        missing = ", ".join(evaluation.missing_tasks)
        notes.insert(0, f"No overall mean, because these tasks could not be run: {missing}.")
        return [*tasks, Table(title, (), (), notes=notes)]
    notes += interval_notes(evaluation, comparison.reference if comparison else None)
    rows = [_accuracy_row(evaluation.origin, evaluation)]
    if comparison:
        reference = comparison.reference
        same = reference.descriptor == evaluation.descriptor
        label = reference.origin if same else f"{reference.descriptor}, {reference.origin}"
        rows.append(_accuracy_row(label, reference))
        paired = interval_text(comparison.interval)
        rows.append(["difference, paired", Rounded(comparison.difference), paired])
        notes += [note for note in reference.notes if note not in (*said, *notes)]
        notes.insert(0, verdict(comparison))
    return [*tasks, Table(title, ACCURACY_COLUMNS, rows, notes=notes)]


def _tasks(evaluation: Evaluation, comparison: Comparison | None) -> Table:
    columns = ["Task", "Splits", "Mean", "Minimum"]
    rows: list[list[Cell]] = [
        [task.name, len(task.splits), Rounded(task.mean), Rounded(task.minimum)]
        for task in evaluation.tasks
    ]
    if comparison:
        columns.append("Reference mean")
        means = {task.name: task.mean for task in comparison.reference.tasks}
        for task, row in zip(evaluation.tasks, rows, strict=True):
            row.append(Rounded(means.get(task.name)))
    dataset = dataset_label(evaluation.dataset, evaluation.synthetic)
    return Table(f"Held-out accuracy (%) by task on {dataset}", columns, rows)


def tuned_summary(record: StudyRecord) -> list[Table]:
    """What is known before the held-out evaluation."""
    return [_overview(record), *_parameters(record)]


def held_out_summary(record: StudyRecord) -> list[Table]:
    if record.held_out is not None:
        return _accuracy_tables(record.held_out, record.comparison, record.data.notes)
    if record.params is None:
        return []
    note = "Not measured. The tuning score is no estimate of it: the search chose its maximum."
    return [Table("Held-out accuracy", (), (), notes=[note])]


def study_summary(record: StudyRecord) -> list[Table]:
    return analysis_tables(record) or [*tuned_summary(record), *held_out_summary(record)]


def evaluation_summary(evaluation: Evaluation) -> list[Table]:
    title = f"Descriptor {evaluation.descriptor}: {evaluation.origin}"
    parameters = [Table(title, (), list(evaluation.params.items()))]
    return [*parameters, *_accuracy_tables(evaluation, None)]


def study_list(records: Sequence[StudyRecord]) -> list[Table]:
    rows: list[list[Cell]] = [
        [
            record.study,
            dataset_label(record.data.name, record.data.synthetic),
            record.distinct,
            tuning_score(record),
            Rounded(record.held_out.accuracy if record.held_out else None),
            "yes" if record.finished else "no",
        ]
        for record in records
    ]
    return [Table("Studies", ("Study", "Dataset", "Trials", "Tuning", "Held out", "Done"), rows)]
