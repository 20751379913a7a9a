"""The mean and spread over studies that differ only in their seeds."""

from collections.abc import Sequence

from msgspec.structs import replace

from tuner.records import Repeats, Spread, StudyRecord
from tuner.report.spread import (
    SPREAD_COLUMNS,
    SPREAD_NOTE,
    choice_notes,
    parameter_row,
    parameter_spreads,
    spread,
)
from tuner.report.table import Cell, Rounded, Table
from tuner.report.wording import dataset_label, tuning_score


def _set_up(record: StudyRecord) -> object:
    """Everything that repeats have in common, but for what follows from the draw."""
    data, settings = record.data, record.settings
    digests = {part: d for part, d in data.fingerprint.items() if part != "tuning pixels"}
    common = replace(settings, seed=0, search_seed=0, across_groups=False)
    return common, record.trials, record.space, data.name, data.dataset, data.synthetic, digests


def _same_images(records: Sequence[StudyRecord]) -> bool:
    """Whether they agree on whatever pixels they know: a named dataset has no digest of all."""
    if any(record.data.rendered for record in records):
        return True
    known = {
        pair
        for r in records
        for pair in zip(r.data.tuning_set, r.data.tuning_digests, strict=False)
    }
    tested = {record.test_digest for record in records} - {None}
    return len(tested) <= 1 and len(known) == len(dict(known))


def _are_repeats(records: Sequence[StudyRecord]) -> bool:
    seeds = {(record.settings.seed, record.settings.search_seed) for record in records}
    return (
        1 < len(seeds) == len(records)
        and all(record.finished and record.params for record in records)
        and all(_set_up(record) == _set_up(records[0]) for record in records)
        and not any(records[0].computes_unlike(record.probes) for record in records)
        and _same_images(records)
    )


def repeats_statistics(records: Sequence[StudyRecord]) -> Repeats | None:
    """None unless these are two or more finished studies that differ in their seeds alone."""
    if not _are_repeats(records):
        return None
    params, choices = parameter_spreads(records[0].space, [r.params or {} for r in records])
    return Repeats(
        studies=tuple(record.study for record in records),
        held_out=spread([r.held_out.accuracy if r.held_out else None for r in records]),
        tuning_score=spread([record.tuning_score for record in records]),
        params=params,
        choices=choices,
    )


def _score_row(label: str, spread: Spread, decimals: int) -> list[Cell]:
    numbers = spread.mean, spread.deviation, spread.minimum, spread.maximum
    return [label, *(Rounded(number, decimals) for number in numbers), None]


def repeats_summary(records: Sequence[StudyRecord]) -> list[Table]:
    """One table, or none when the studies are not repeats of each other."""
    repeats = repeats_statistics(records)
    if repeats is None:
        return []
    rows, notes = [], [*repeats.notes, SPREAD_NOTE]
    if repeats.held_out:
        rows.append(_score_row("Held-out accuracy (%)", repeats.held_out, 2))
    else:
        notes.append("Not every study has a held-out accuracy, so none is averaged.")
    if repeats.tuning_score:
        decimals = tuning_score(records[0]).decimals
        rows.append(_score_row("Tuning score", repeats.tuning_score, decimals))
    rows += [parameter_row(name, own) for name, own in repeats.params.items()]
    notes += choice_notes(repeats.choices)
    data = records[0].data
    title = f"Over {len(records)} seeds on {dataset_label(data.name, data.synthetic)}"
    columns = ("Quantity", *SPREAD_COLUMNS)
    return [Table(title, columns, rows, notes=[*notes, *data.notes])]
