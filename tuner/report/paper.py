"""Studies as the table that a paper would print: a column for each, and no row without use."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tuner.records import StudyRecord
from tuner.report.analysis import analysis_tables
from tuner.report.parameters import export_notes
from tuner.report.repeats import repeats_summary
from tuner.report.table import Cell, Rounded, Table, shown
from tuner.report.wording import (
    block_columns,
    dataset_label,
    interval_text,
    resampling_text,
    seeds,
    unused_parameters,
)

_MOST_FOLDS = 10  # that get a row each


def _setup(record: StudyRecord) -> Iterator[tuple[str, Cell]]:
    yield "Descriptor", record.settings.descriptor
    yield "Search", record.settings.search
    yield "Seed", seeds(record)


def _blocks(record: StudyRecord) -> Iterator[tuple[str, Cell]]:
    """Each block's own parameters, after any weight. A dropped block has an empty cell."""
    params, own = record.params or {}, block_columns(record)
    for block in record.blocks:
        kinds = {kind: params.get(name) for kind, name in own[block.name].items()}
        weight = kinds.pop("Weight", None)
        values = ", ".join(map(shown, kinds.values()))
        if block.weight:
            yield (
                block.name,
                None if not weight else f"{shown(weight)} ({values})" if kinds else weight,
            )
        elif kinds:
            symbols = ", ".join("β" if kind == "Beta" else kind.lower() for kind in kinds)
            title = f"{symbols}, {block.information} {block.configuration}".strip()
            yield title, next(iter(kinds.values())) if len(kinds) == 1 else values


def _shared(record: StudyRecord) -> Iterator[tuple[str, Cell]]:
    placed = {name for columns in block_columns(record).values() for name in columns.values()}
    unused = unused_parameters(record.params or {})
    for name in (name for name in record.space.names if name not in unused):
        if name not in placed:
            yield "Q" if name == "q" else name, (record.params or {}).get(name)


def _folds(record: StudyRecord) -> Iterator[tuple[str, Cell]]:
    if (held_out := record.held_out) is None:
        return
    if 1 < len(held_out.folds) <= _MOST_FOLDS:
        for number, fold in enumerate(held_out.folds, 1):
            yield f"Fold {number} (%)", Rounded(fold.accuracy)


def _accuracy(record: StudyRecord) -> Iterator[tuple[str, Cell]]:
    if held_out := record.held_out:
        yield "Held-out accuracy (%)", Rounded(held_out.accuracy, sd=held_out.sd)
        yield "95 % interval", interval_text(held_out.interval)


def _headings(records: Sequence[StudyRecord]) -> list[str]:
    """The datasets; with a number, where several studies have the same."""
    labels = [dataset_label(record.data.name, record.data.synthetic) for record in records]
    counts, seen = Counter(labels), Counter[str]()
    headings = []
    for label in labels:
        seen[label] += 1
        headings.append(f"{label} ({seen[label]})" if counts[label] > 1 else label)
    return headings


def paper_tables(records: Sequence[StudyRecord]) -> list[Table]:
    """Parameters down the side and a column for each study; then any repeats and analyses."""
    rows: list[list[Cell]] = []
    rules = []
    for section in (_setup, _blocks, _shared, _folds, _accuracy):
        columns = [dict(section(record)) for record in records]
        every = dict.fromkeys(name for own in columns for name in own)
        labels = [name for name in every if any(shown(own.get(name)) for own in columns)]
        if labels and rows:
            rules.append(len(rows))
        rows += [[label, *(own.get(label) for own in columns)] for label in labels]
    headings = _headings(records)
    notes = [
        f"{heading}: {resampling_text(record.held_out.resampling, len(record.held_out.folds))}."
        for heading, record in zip(headings, records, strict=True)
        if record.held_out and record.held_out.resampling
    ]
    if any(block.weight for record in records for block in record.blocks):
        notes.insert(0, "A block has its weight, and in brackets any β, bins or contrast.")
    table = Table(
        "Tuned parameters",
        ["", *headings],
        rows,
        notes=[*notes, *export_notes(records, headings, paper=True)],
        rules=rules,
        label="parameters " + " ".join(record.study for record in records[:3]),
    )
    analyses = [each for record in records for each in analysis_tables(record)]
    return [table, *repeats_summary(records), *analyses]
