"""What a study's trials offer besides the winner: shorter vectors, and other values that tie."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from tuner.records import StudyRecord, Trial
from tuner.report.table import Cell, Rounded, Table, shown
from tuner.report.wording import tuning_score
from tuner.space import Beta, Params, Value
from tuner.study.identity import CODE

# Each of their blocks is a Q x Q histogram, so a trial's length is known without any image.
_JOINT_HISTOGRAMS = ("eclmp", "eclmp-monochrome")


class Length(Struct, frozen=True, kw_only=True):
    """The best of the trials whose feature vectors have one length."""

    length: int
    q: int
    trials: int  # how many have this length
    params: Params
    tuning_score: float
    ties: bool  # with the winner, or is the winner
    shortest_tie: bool


class TradeOffs(Struct, frozen=True):
    lengths: tuple[Length, ...] = ()  # the shortest first; none if the lengths are not known
    # For each searched parameter, over the trials with the top score: the least and the greatest
    # number, or else every text.
    tied_ranges: dict[str, tuple[Value, ...]] = {}


def _lengths(record: StudyRecord, trials: Sequence[Trial]) -> tuple[Length, ...]:
    if record.settings.descriptor not in _JOINT_HISTOGRAMS or CODE in record.data.fingerprint:
        return ()
    by_q = defaultdict(list)
    for trial in trials:
        by_q[int(trial.params["q"])].append(trial)
    best = {q: max(by_q[q], key=lambda trial: trial.merit) for q in sorted(by_q)}
    tied = [q for q, trial in best.items() if trial.score == record.tuning_score]
    return tuple(
        Length(
            length=len(record.blocks) * q**2,
            q=q,
            trials=len(by_q[q]),
            params=trial.params,
            tuning_score=trial.score,
            ties=q in tied,
            shortest_tie=q in tied[:1],
        )
        for q, trial in best.items()
    )


def _range(values: Sequence[Value]) -> tuple[Value, ...]:
    if any(isinstance(value, str) for value in values):
        return tuple(dict.fromkeys(values))
    return min(values), max(values)


def find_trade_offs(record: StudyRecord, trials: Sequence[Trial]) -> TradeOffs:
    scored = [trial for trial in trials if math.isfinite(trial.score)]
    tied = [trial.params for trial in scored if trial.score == record.tuning_score]
    ranges = {d.name: _range([own[d.name] for own in tied]) for d in record.space.free if tied}
    return TradeOffs(_lengths(record, scored), ranges)


def summary_data(record: StudyRecord, trade_offs: TradeOffs) -> dict[str, Any]:
    """A study's summary for JSON: the fields of both."""
    return asdict(record) | asdict(trade_offs)


def range_texts(trade_offs: TradeOffs) -> dict[str, str]:
    """Such as "1.5 to 68", for each parameter in which the tied trials differ."""
    return {
        name: (", " if any(isinstance(v, str) for v in values) else " to ").join(map(shown, values))
        for name, values in trade_offs.tied_ranges.items()
        if len(set(values)) > 1
    }


def _mark(record: StudyRecord, length: Length) -> str:
    if length.params == record.params:
        return "winner"
    return "shortest tie" if length.shortest_tie else "tie" if length.ties else ""


def length_verdict(record: StudyRecord, lengths: Sequence[Length]) -> str:
    shortest = next((length for length in lengths if length.shortest_tie), None)
    if shortest is None or shortest.params == record.params:
        return "The winner is the shortest with its tuning score."
    return (
        f"Q = {shortest.q}, with {shortest.length:,} features, is the shortest that ties with the "
        "winner. The tie is on the tuning score: its held-out accuracy was not measured."
    )


def length_table(record: StudyRecord, lengths: Sequence[Length]) -> list[Table]:
    """Nothing, if there is only one length to choose from."""
    if len(lengths) < 2:
        return []
    betas = [d.name for d in record.space.dimensions if isinstance(d, Beta)]
    others = [d.name for d in record.space.free if d.name not in (*betas, "q")]
    rows: list[list[Cell]] = [
        [
            length.q,
            length.length,
            length.trials,
            Rounded(length.tuning_score, tuning_score(record).decimals),
            _mark(record, length),
            ", ".join(shown(length.params[name]) for name in betas),
            *(length.params[name] for name in others),
        ]
        for length in lengths
    ]
    columns = ("Q", "Features", "Trials", "Tuning score", "Result", "Betas", *others)
    notes = [length_verdict(record, lengths)]
    return [Table("Best trial at each length", columns, rows, notes=notes)]
