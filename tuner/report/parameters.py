"""Studies as exports: a table shaped like the paper's Table 1, JSON, and MATLAB structs."""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from tuner.arguments import type_checked
from tuner.errors import TunerError
from tuner.files import note_inputs
from tuner.records import Export, StudyList, StudyRecord
from tuner.report.analysis import analysis_tables
from tuner.report.folds import fold_table, variation_table
from tuner.report.repeats import repeats_statistics, repeats_summary
from tuner.report.table import Cell, Rounded, Table
from tuner.report.wording import (
    balance_notes,
    block_columns,
    column_headings,
    dataset_label,
    interval_notes,
    interval_text,
    network_text,
    references,
    resampling_text,
    seeds,
    tuning_score,
    unused_parameters,
    whitening_notes,
)

# A row's section and its place there, which are the same for every study.
Key = tuple[int, str, int]
BLOCKS, SHARED, RESULTS = range(3)


def _results(record: StudyRecord) -> Iterator[tuple[str, list[Cell]]]:
    held_out = record.held_out
    yield "Descriptor", [record.settings.descriptor]
    if record.network:
        yield "Network", [network_text(record.network)]
    yield "Dataset", [dataset_label(record.data.name, record.data.synthetic)]
    yield "Search, seed", [record.settings.search, seeds(record)]
    yield "Tuning score", [record.settings.objective, tuning_score(record)]
    yield "Held-out accuracy (%)", [None, Rounded(held_out.accuracy if held_out else None)]
    if held_out and held_out.resampling:
        yield "Folds", [resampling_text(held_out.resampling, len(held_out.folds))]
        yield "SD over the folds", [None, Rounded(held_out.sd)]
    yield "95 % interval", [interval_text(held_out.interval if held_out else None)]


def _group(record: StudyRecord) -> tuple[list[str], dict[Key, list[Cell]]]:
    """One study's column names, and its cells in each row that it has."""
    params = record.params or {}
    own = block_columns(record)
    kinds = column_headings(own.values()) or ["Value"]
    rows: dict[Key, list[Cell]] = {}
    for block in record.blocks:
        place = sum(key[1] == block.information for key in rows)
        values = [params.get(own[block.name].get(kind, "")) for kind in kinds]
        rows[BLOCKS, block.information, place] = [block.configuration, *values]
    placed = {name for columns in own.values() for name in columns.values()}
    for name in record.space.names:
        if name not in placed | unused_parameters(params):
            value = params.get(name)
            cells: list[Cell] = [value] if isinstance(value, str) else [None, value]
            rows[SHARED, "Q" if name == "q" else name, 0] = cells
    rows |= {(RESULTS, label, 0): cells for label, cells in _results(record)}
    return ["Configuration", *kinds], rows


def export_notes(records: Sequence[StudyRecord], names: Sequence[str], paper: bool) -> list[str]:
    """Each note once, with the `names` of the studies that it is about unless that is all."""
    about: dict[str, list[str]] = {}
    for record, name in zip(records, names, strict=True):
        notes = [f"Pixel scale: {record.pixel_scale}.", *record.data.notes]
        if paper and record.whitening:
            notes.append("The covariance blocks were whitened on the tuning images.")
        elif not paper:
            notes += whitening_notes(record)
        if record.folds:
            notes.append(
                "The accuracy is that of a search inside each fold; the parameters were tuned on "
                "all the images."
            )
        if not record.finished:
            notes.append("Unfinished: these are the best parameters so far.")
        if record.held_out:
            notes += [*record.held_out.notes, *interval_notes(record.held_out)]
            notes += balance_notes(record.held_out)
            if missing := ", ".join(record.held_out.missing_tasks):
                notes.append(f"No overall accuracy, as these tasks could not be run: {missing}.")
        for note in dict.fromkeys(notes):
            about.setdefault(note, []).append(name)
    return [
        note if len(own) == len(records) else f"{note} ({', '.join(own)})"
        for note, own in about.items()
    ]


def parameter_table(records: Sequence[StudyRecord]) -> Table:
    """Blocks down the side and one group of columns per study."""
    groups = [_group(record) for record in records]
    seen = list(dict.fromkeys(key for _, rows in groups for key in rows))
    labels = [key[:2] for key in seen]
    keys = sorted(seen, key=lambda key: (key[0], labels.index(key[:2]), key[2]))
    rows: list[list[Cell]] = [[label] for _, label, _ in keys]
    columns, headings = ["Information type"], [""]
    for record, (names, cells) in zip(records, groups, strict=True):
        columns += names
        headings += [record.study] * len(names)
        for key, row in zip(keys, rows, strict=True):
            row += [cell for _, cell in zip_longest(names, cells.get(key, ()))]
    rules = [i for i in range(1, len(keys)) if keys[i][0] != keys[i - 1][0]]
    notes = export_notes(records, [record.study for record in records], paper=False)
    return Table("Tuned parameters", columns, rows, notes=notes, groups=headings, rules=rules)


def export_tables(records: Sequence[StudyRecord]) -> list[Table]:
    analyses = [table for record in records for table in analysis_tables(record)]
    folds = [
        table
        for record in records
        if record.held_out and record.folds
        for table in (
            *fold_table(record.held_out, references(record), record),
            *variation_table(record),
        )
    ]
    return [parameter_table(records), *folds, *repeats_summary(records), *analyses]


def export_data(records: Sequence[StudyRecord]) -> Export:
    return Export(list(records), repeats_statistics(records))


def export_variables(records: Sequence[StudyRecord]) -> dict[str, Any]:
    """What a .mat file holds beside the tables: `studies`, a struct array."""
    return {"studies": [_struct(record) for record in records]}


def _struct(record: StudyRecord) -> dict[str, Any]:
    params, held_out = record.params or {}, record.held_out
    betas = [own["Beta"] for own in block_columns(record).values() if "Beta" in own]
    return {
        "name": record.study,
        "descriptor": record.settings.descriptor,
        "dataset": record.data.name,
        "synthetic": record.data.synthetic,
        "search": record.settings.search,
        "objective": record.settings.objective,
        "seed": record.settings.seed,
        "search_seed": record.settings.search_seed,
        "finished": record.finished,
        "params": {name: params.get(name) for name in record.space.names},
        "beta": tuple(params.get(name) for name in betas),
        "tuning_score": record.tuning_score,
        "held_out_accuracy": held_out.accuracy if held_out else None,
        "held_out_interval": (held_out.interval if held_out else None) or (None, None),
        "held_out_sd": held_out.sd if held_out else None,
        "fold_accuracies": tuple(fold.accuracy for fold in held_out.folds) if held_out else (),
        "pixel_scale": record.pixel_scale,
    }


@type_checked
def read_export(path: str | PathLike[str]) -> StudyList:
    """Reads the studies in a JSON file, with no store.

    Args:
        path: A file from `tuner export --format json`, or from a search's `--json`.

    Returns:
        Their records.

    Raises:
        TunerError: The file cannot be read, or is not such an export.

    Example:
        >>> [record.study for record in tuner.read_export("bark.json")]
        ['bark']
    """
    note_inputs([Path(path).expanduser()])
    try:
        data = json.loads(Path(path).expanduser().read_bytes())
        if isinstance(data, dict) and "study" in data and "studies" not in data:
            return StudyList([msgspec.convert(data, StudyRecord)])
        return StudyList(msgspec.convert(data, Export).studies)
    except OSError as error:
        raise TunerError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise TunerError(
            f"{path} is not a JSON export of studies ({error}). "
            "Write one with: tuner export NAME --output FILE.json"
        ) from error
