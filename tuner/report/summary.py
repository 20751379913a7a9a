"""What a study or an evaluation found, as short tables for people."""

from collections import Counter
from collections.abc import Mapping, Sequence

from tuner.datasets.notes import class_notes
from tuner.errors import some
from tuner.records import Comparison, DataRecord, Evaluation, StudyRecord
from tuner.report.analysis import analysis_tables
from tuner.report.folds import fold_table, variation_table
from tuner.report.search_options import option_rows
from tuner.report.table import Cell, Rounded, Table, shown
from tuner.report.trade_offs import TradeOffs, length_table, range_texts
from tuner.report.wording import (
    balance_notes,
    block_columns,
    column_headings,
    counted,
    dataset_label,
    evaluation_label,
    interval_notes,
    interval_text,
    is_unbalanced,
    network_text,
    references,
    resampling_text,
    tuning_score,
    tuning_score_text,
    unused_parameters,
    whitening_notes,
    with_spread,
)
from tuner.space import is_fixed

ACCURACY_COLUMNS = ("Parameters", "Accuracy (%)", "95 % interval", "Balanced (%)")


def _data_line(data: DataRecord) -> str:
    label = dataset_label(data.name, data.synthetic)
    return f"{label}, {data.classes:,} classes, {counted(len(data.tuning_set), 'tuning image')}"


def _overview(record: StudyRecord) -> Table:
    settings = record.settings
    seeds = f"seed {settings.seed}"
    if settings.search_seed != settings.seed:
        seeds += f", search seed {settings.search_seed}"
    rows = [
        ("Dataset", _data_line(record.data)),
        ("Search", f"{settings.search} on {settings.descriptor}, {seeds}"),
        *option_rows(settings),
        *([("Network", network_text(record.network))] if record.network else []),
        ("Evaluations", f"{record.evaluations:,} asked for, {record.distinct:,} distinct"),
    ]
    if record.tuning_score is not None:
        across = " across groups" if settings.across_groups else ""
        across = " across conditions" if settings.across_conditions else across
        name = "cautious accuracy" if settings.objective == "cautious" else settings.objective
        score = f"{tuning_score_text(record)} ({name}{across})"
        rows.append(("Tuning score", score))
    if record.tied > 1:
        rule = "the first" if settings.objective == "cautious" else "the best margin"
        rows.append(("Ties", f"{record.tied:,} trials have that score; {rule} wins"))
    if record.unmatched:
        images = counted(record.unmatched, "tuning image")
        rows.append(("Unmatched", f"{images} with no legal match, left out of the score"))
    if record.finished:
        rows.append(("Stopped", record.stop_reason or "finished"))
    else:
        why = f"{record.stop_reason}; " if record.stop_reason else ""
        rows.append(("Unfinished", f"{why}the same command goes on from here"))
    notes = [*class_notes(record.data.class_counts), *record.data.notes]
    return Table(f"Study {record.study}", (), rows, notes=notes)


def _parameters(record: StudyRecord, ranges: Mapping[str, str]) -> list[Table]:
    if record.params is None:
        return []
    params = record.params
    title = "Tuned parameters" if record.finished else "Best parameters so far"
    weighted = any(block.weight for block in record.blocks)
    in_blocks = _family_columns(record).values() if weighted else ()
    fixed = {dimension.name for dimension in record.space.dimensions if is_fixed(dimension)}
    own = {name for columns in in_blocks for name in columns.values()}
    rows: list[tuple[str, Cell]] = [
        (name, f"{shown(value)} (fixed)" if name in fixed else value)
        for name, value in params.items()
        if name not in own | unused_parameters(params)
    ]
    tables = [Table(title, (), rows)] if rows else []
    if ranges.keys() - own:
        columns = ("Parameter", "Value", f"In the {record.tied:,} tied trials")
        with_ranges = [(name, value, ranges.get(name, "the same")) for name, value in rows]
        note = "Not every combination of values in these ranges ties."
        tables = [Table(title, columns, with_ranges, notes=[note])]
    if weighted:
        tables.append(_blocks(record, [f"{name} {ranges[name]}" for name in ranges if name in own]))
    return tables


def _family_columns(record: StudyRecord) -> dict[str, dict[str, str]]:
    """As `block_columns`, by family. A family of several blocks shows its weight alone."""
    by_block = block_columns(record)
    columns = {}
    for family, weight in record.families.items():
        first, *others = (block.name for block in record.blocks if block.weight == weight)
        columns[family] = {"Weight": weight} if others else by_block[first]
    return columns


def _blocks(record: StudyRecord, ranges: Sequence[str]) -> Table:
    params, kinds = record.params or {}, _family_columns(record)
    sizes = Counter(block.weight for block in record.blocks)
    dropped = [family for family, weight in record.families.items() if params[weight] == 0]
    kept = [family for family in record.families if family not in dropped]
    kept.sort(key=lambda family: -record.contributions.get(family, 0))
    noun = "family" if len(sizes) < len(record.blocks) else "block"
    columns: dict[str, list[Cell]] = {noun.capitalize(): [*kept]}
    if noun == "family":
        columns["Blocks"] = [sizes[record.families[family]] for family in kept]
    for heading in column_headings(kinds[family] for family in kept):
        columns[heading] = [params.get(kinds[family].get(heading, "")) for family in kept]
    notes = []
    if record.contributions:
        decimals = tuning_score(record).decimals
        columns["Contribution"] = [Rounded(record.contributions.get(f), decimals) for f in kept]
        score = "accuracy" if record.settings.objective == "cautious" else "score"
        notes.append(f"Contribution: the tuning {score} lost when that {noun} alone is dropped.")
    if ranges:
        notes.append(f"In the {record.tied:,} tied trials: {some(ranges)}.")
    if dropped:
        notes.append(f"Dropped (weight 0): {', '.join(dropped)}.")
    count = sum(sizes[record.families[family]] for family in kept)
    return Table(
        f"Blocks kept: {count} of {len(record.blocks)}",
        list(columns),
        list(zip(*columns.values(), strict=True)),
        notes=notes + whitening_notes(record),
    )


def verdict(comparison: Comparison, descriptor: str) -> str:
    """Whether tuning helped that descriptor, in a sentence."""
    difference, interval = comparison.difference, comparison.interval
    if (other := comparison.reference.descriptor) != descriptor:
        return (
            f"The reference is {other}, not {descriptor} untuned, so there is no verdict on tuning."
        )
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


def _accuracy_row(evaluation: Evaluation) -> list[Cell]:
    accuracy = with_spread(evaluation)
    balanced = Rounded(evaluation.balanced_accuracy)
    return [evaluation_label(evaluation), accuracy, interval_text(evaluation.interval), balanced]


def _accuracy_tables(evaluation: Evaluation, study: StudyRecord | None = None) -> list[Table]:
    """The overall accuracy, after the tasks' or the folds' own."""
    comparisons, said = (references(study), study.data.notes) if study else ([], ())
    dataset = dataset_label(evaluation.dataset, evaluation.synthetic)
    title = f"Held-out accuracy on {dataset}, {counted(evaluation.test_images, 'test image')}"
    notes = [note for note in evaluation.notes if note not in said]
    tasks = []
    if evaluation.resampling:
        title += f" in {resampling_text(evaluation.resampling, len(evaluation.folds))}"
        tasks = fold_table(evaluation, comparisons, study) + (
            variation_table(study) if study else []
        )
        notes += _fold_notes(evaluation, study)
    elif evaluation.tasks and len(evaluation.tasks) + len(evaluation.missing_tasks) > 1:
        tasks.append(_tasks(evaluation, comparisons))
    if evaluation.accuracy is None:
        missing = ", ".join(evaluation.missing_tasks)
        notes.insert(0, f"No overall mean, because these tasks could not be run: {missing}.")
        return [*tasks, Table(title, (), (), notes=notes)]
    notes += interval_notes(evaluation) + balance_notes(evaluation)
    rows = [_accuracy_row(evaluation)]
    for comparison in comparisons:
        paired = Rounded(comparison.difference), interval_text(comparison.interval)
        rows += [_accuracy_row(comparison.reference), ["difference, paired", *paired, None]]
    if comparisons:
        notes.insert(0, verdict(comparisons[0], evaluation.descriptor))
    width = len(ACCURACY_COLUMNS) - (not is_unbalanced(evaluation))
    return [*tasks, Table(title, ACCURACY_COLUMNS[:width], [r[:width] for r in rows], notes=notes)]


def _fold_notes(evaluation: Evaluation, study: StudyRecord | None) -> list[str]:
    notes = []
    if study and study.folds:
        notes.append(
            "Each fold was tuned on its own training images, so this is the accuracy of the whole "
            "procedure. The parameters above were tuned on all the images."
        )
    if evaluation.sd is not None:
        notes.append(
            "± is the standard deviation over the folds, and no measure of the mean's error."
        )
    return notes


def _tasks(evaluation: Evaluation, comparisons: Sequence[Comparison]) -> Table:
    columns = ["Task", "Splits", "Mean", "Minimum"]
    rows: list[list[Cell]] = [
        [task.name, len(task.splits), Rounded(task.mean), Rounded(task.minimum)]
        for task in evaluation.tasks
    ]
    notes = []
    for heading, comparison in zip(("Reference", "Baseline"), comparisons, strict=False):
        columns.append(f"{heading} mean")
        notes.append(f"{heading}: {evaluation_label(comparison.reference)}.")
        means = {task.name: task.mean for task in comparison.reference.tasks}
        for task, row in zip(evaluation.tasks, rows, strict=True):
            row.append(Rounded(means.get(task.name)))
    dataset = dataset_label(evaluation.dataset, evaluation.synthetic)
    return Table(f"Held-out accuracy (%) by task on {dataset}", columns, rows, notes=notes)


def tuned_summary(record: StudyRecord, trade_offs: TradeOffs | None = None) -> list[Table]:
    """What is known before the held-out evaluation."""
    trade_offs = trade_offs or TradeOffs()
    return [
        _overview(record),
        *_parameters(record, range_texts(trade_offs)),
        *length_table(record, trade_offs.lengths),
    ]


def held_out_summary(record: StudyRecord) -> list[Table]:
    if record.held_out is not None:
        return _accuracy_tables(record.held_out, record)
    if record.params is None:
        return []
    note = "Not measured. The tuning score is no estimate of it: the search chose its maximum."
    if record.is_nested:
        done = counted(len(record.folds), "fold")
        without = "" if record.test_digest else " without --no-evaluate"
        note += f" With {done} done, the same command{without} goes on from here."
    return [Table("Held-out accuracy", (), (), notes=[note])]


def study_summary(record: StudyRecord, trade_offs: TradeOffs | None = None) -> list[Table]:
    return analysis_tables(record) or tuned_summary(record, trade_offs) + held_out_summary(record)


def evaluation_summary(evaluation: Evaluation) -> list[Table]:
    title = f"Descriptor {evaluation.descriptor}: {evaluation.origin}"
    classes = class_notes(evaluation.class_counts)
    parameters = [Table(title, (), list(evaluation.params.items()), notes=classes)]
    return [*parameters, *_accuracy_tables(evaluation)]


def _awaits_folds(record: StudyRecord) -> bool:
    return record.is_nested and record.test_digest is not None and record.held_out is None


def study_list(records: Sequence[StudyRecord]) -> list[Table]:
    rows: list[list[Cell]] = [
        [
            record.study,
            dataset_label(record.data.name, record.data.synthetic),
            record.distinct,
            tuning_score(record),
            Rounded(record.held_out.accuracy if record.held_out else None),
            "yes" if record.finished and not _awaits_folds(record) else "no",
        ]
        for record in records
    ]
    return [Table("Studies", ("Study", "Dataset", "Trials", "Tuning", "Held out", "Done"), rows)]
