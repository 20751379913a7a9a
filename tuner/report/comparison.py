"""Methods on one dataset, as in the ECLMP paper's Table 2; or methods by datasets."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from statistics import fmean

from msgspec.structs import replace

from tuner.datasets.notes import class_notes
from tuner.errors import some
from tuner.records import BY_FOLD, Evaluation, Ranked, Ranking
from tuner.report.table import Cell, Rounded, Table
from tuner.report.wording import (
    classifier_name,
    dataset_label,
    interval_notes,
    interval_text,
    is_unbalanced,
    main_settings,
    resampling_text,
)

_LEVEL = 0.05


def _names(evaluation: Evaluation) -> list[Cell]:
    settings = ", ".join([evaluation.origin, *main_settings(evaluation)])
    return [evaluation.descriptor, settings if evaluation.params else None]


def _classifier_note(rows: Sequence[Ranked]) -> str:
    by_name: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        name = classifier_name(row.held_out.params).replace("1-NN", "1-NN with L1")
        if "lda_ridge" in row.held_out.params and "svm_cost" in row.held_out.params:
            name = "chosen by cross-validation" if row.study else name
        by_name[name][row.method] = None
    if len(by_name) == 1 and "chosen" not in (name := next(iter(by_name))):
        return f"{name}."
    parts = (f"{name} for {some(methods)}" for name, methods in by_name.items())
    return f"Classifier: {'; '.join(parts)}."


def _label(row: Ranked) -> str:
    return dataset_label(row.dataset, row.held_out.synthetic)


def _accuracy(row: Ranked, rivals: int, sd: bool) -> Rounded:
    """A row that equals the best is a best one too."""
    test, evaluation = row.against_best, row.held_out
    best = rivals > 0 and evaluation.accuracy is not None and not (test and test.difference)
    tied = not best and test is not None and test.p is not None and test.p >= _LEVEL
    return Rounded(evaluation.accuracy, sd=evaluation.sd if sd else None, best=best, tied=tied)


def _marks_note(methods: int, paper: bool = False) -> list[str]:
    if methods < 2:
        return []
    pairs = methods * (methods - 1) // 2
    corrected = f", with Bonferroni's correction for the {pairs} pairs" if pairs > 1 else ""
    return [
        f"The best is in bold{'' if paper else ' or starred'}. † A paired test cannot tell it from "
        f"the best at the 5 % level{corrected}."
    ]


def _caveats(rows: Sequence[Ranked]) -> list[str]:
    untested = (_label(row) for row in rows if row.against_best and row.against_best.p is None)
    notes = [
        f"On {name}, the test images are too few groups for a paired test, so no row has a dagger."
        for name in dict.fromkeys(untested)
    ]
    if any(row.held_out.origin.endswith(BY_FOLD) for row in rows):
        notes.append(
            "Searches were run inside each fold. Their lengths and times are those of the "
            "parameters that were tuned on all the images."
        )
    return notes


def _by_task(rows: Sequence[Ranked]) -> list[Table]:
    first = rows[0].held_out
    if first.folds or not (first.missing_tasks or len(first.tasks) > 1):
        return []
    columns = ["Descriptor", "Parameters", *(task.name for task in first.tasks)]
    cells = [[*_names(r.held_out), *(Rounded(t.mean) for t in r.held_out.tasks)] for r in rows]
    return [Table(f"Held-out accuracy (%) by task on {_label(rows[0])}", columns, cells)]


def _one_dataset(rows: Sequence[Ranked], notes: Sequence[str]) -> Table:
    evaluations = [row.held_out for row in rows]
    first = evaluations[0]
    columns: dict[str, Sequence[Cell]] = {
        "Descriptor": [_names(e)[0] for e in evaluations],
        "Parameters": [_names(e)[1] for e in evaluations],
        "Accuracy (%)": [_accuracy(row, len(rows) - 1, sd=False) for row in rows],
    }
    if first.sd is not None:
        columns["SD"] = [Rounded(e.sd) for e in evaluations]
    columns["95 % interval"] = [interval_text(e.interval) for e in evaluations]
    notes = [f"{_classifier_note(rows)} Times are for one thread, without decoding.", *notes]
    notes += interval_notes(first)
    if any(map(is_unbalanced, evaluations)):
        columns["Balanced (%)"] = [Rounded(e.balanced_accuracy) for e in evaluations]
        notes.append(f"Always naming the majority class would score {first.majority_share:.2f} %.")
    columns["Length"] = [row.length for row in rows]
    columns["ms/image"] = [Rounded(1000 * row.seconds) for row in rows]
    if any(row.against_best for row in rows):
        columns["p"] = [Rounded(r.against_best.p if r.against_best else None, 3) for r in rows]
    if missing := ", ".join(first.missing_tasks):
        notes.insert(0, f"No overall mean, because these tasks could not be run: {missing}.")
    title = f"Held-out accuracy on {_label(rows[0])}, {first.test_images:,} test images"
    if first.resampling:
        title += f" in {resampling_text(first.resampling, len(first.folds))}"
    return Table(title, list(columns), list(zip(*columns.values(), strict=True)), notes=notes)


def _matrix(datasets: Sequence[Sequence[Ranked]], notes: Sequence[str], paper: bool) -> Table:
    """Methods down the side, the best on average first, and a column for each dataset."""
    by_method = [{row.method: row for row in rows} for rows in datasets]

    def mean(method: str) -> float:
        return fmean(fmean(t.mean for t in own[method].held_out.tasks) for own in by_method)

    methods = sorted(by_method[0], key=mean, reverse=True)
    cells: list[list[Cell]] = [
        [method, *(_accuracy(own[method], len(methods) - 1, sd=True) for own in by_method)]
        for method in methods
    ]
    protocols = []
    for first, *_ in datasets:
        held_out = first.held_out
        how = held_out.resampling and resampling_text(held_out.resampling, len(held_out.folds))
        protocols.append(f"{first.dataset}, {how or 'a fixed split'}")
    spread = " (mean ± sd)" if any(rows[0].held_out.sd is not None for rows in datasets) else ""
    origins = []
    for method in methods:
        rows = [own[method] for own in by_method]
        if rows[0].study is None and rows[0].held_out.params:
            used = {row.held_out.origin: None for row in rows}
            origins.append(f"{method} has {' or '.join(used)}")
    classifiers = _classifier_note([row for rows in datasets for row in rows])
    said = [f"{classifiers} Protocols: {'; '.join(protocols)}."]
    said += [f"Not tuned here: {'; '.join(origins)}."] if origins else []
    return Table(
        f"Held-out accuracy in percent{spread}",
        ["Method", *(_label(rows[0]) for rows in datasets)],
        cells,
        notes=[*_marks_note(len(methods), paper), *said, *notes],
        label="comparison",
    )


def _for_a_paper(rows: Sequence[Ranked], notes: Sequence[str]) -> Table:
    """One dataset's column of the matrix, with each method's interval and length beside it."""
    table, by_method = _matrix([rows], notes, paper=True), {row.method: row for row in rows}
    cells = [
        [*own, interval_text(row.held_out.interval), row.length]
        for own in table.rows
        for row in [by_method[str(own[0])]]
    ]
    columns = [*table.columns, "95 % interval", "Length"]
    return replace(table, columns=columns, rows=cells, label=f"comparison {rows[0].dataset}")


def comparison_tables(ranking: Ranking, paper: bool = False) -> list[Table]:
    """One dataset's ranking and task means; or methods by datasets, and then each ranking.

    For a `paper`, the methods by datasets stand alone.
    """
    datasets = [list(rows) for _, rows in groupby(ranking.rows, lambda row: row.dataset)]
    notes = [*_caveats(ranking.rows), *ranking.notes]
    if paper and len(datasets) > 1:
        return [_matrix(datasets, notes, paper)]
    if paper and ranking.rows[0].held_out.accuracy is not None:
        return [_for_a_paper(ranking.rows, notes), *_by_task(ranking.rows)]
    if len(datasets) == 1:
        [rows] = datasets
        marks = _marks_note(len(rows)) if rows[0].held_out.accuracy is not None else []
        classes = class_notes(rows[0].held_out.class_counts)
        return [_one_dataset(rows, [*marks, *classes, *notes]), *_by_task(rows)]
    tables = [_matrix(datasets, notes, paper)]
    for rows in datasets:
        tables += [_one_dataset(rows, class_notes(rows[0].held_out.class_counts)), *_by_task(rows)]
    return tables
