"""The tuning score along each parameter with the others held, and where it ties with the best."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from msgspec.structs import replace

from tuner.errors import some
from tuner.records import StudyRecord
from tuner.report.table import Cell, Rounded, Table, shown
from tuner.report.wording import tuning_score, tuning_score_text, unused_parameters
from tuner.space import Beta, Choice, Dimension, Params, Value

_STEPS = 40  # across a range that has no grid
_MOST_VALUES = 120


class Profile(NamedTuple):
    dimension: Dimension
    values: list[Value]
    scores: list[float]
    chosen: int  # the position of the study's own value

    @property
    def ordered(self) -> bool:
        return not isinstance(self.dimension, Choice) or self.dimension.numeric

    @property
    def best(self) -> float:
        return self.scores[self.chosen]

    @property
    def beats_chosen(self) -> bool:
        """Whether another value scores higher, which the search then missed."""
        return not math.isclose(max(self.scores), self.best)

    def ties(self) -> list[list[int]]:
        """The runs of neighbouring positions that score the same as the chosen value."""
        tied = [math.isclose(score, self.best) for score in self.scores]
        return [list(run) for same, run in groupby(range(len(tied)), tied.__getitem__) if same]


def _values(dimension: Dimension, chosen: Value) -> list[Value]:
    """A continuous beta is followed on its usual grid, whose values print short."""
    listed = (replace(dimension, grid=True) if isinstance(dimension, Beta) else dimension).values
    if listed and any(isinstance(value, str) for value in listed):
        return list(listed)
    if not listed or len(listed) < 2:
        listed = tuple(dimension.decode(step / _STEPS) for step in range(_STEPS + 1))
    return sorted({*listed[:: math.ceil(len(listed) / _MOST_VALUES)], listed[-1], chosen})


def influential(record: StudyRecord) -> list[Dimension]:
    """The searched parameters, but for those of dropped blocks and unused classifiers."""
    params = record.params or {}
    of_blocks = {name for block in record.blocks for name in block.parameters}
    used = {*record.space.names} - of_blocks - unused_parameters(params)
    for block in record.blocks:
        if not block.weight or params[block.weight]:
            used.update(block.parameters)
    return [dimension for dimension in record.space.free if dimension.name in used]


def trace_profiles(
    record: StudyRecord, score: Callable[[Sequence[Params]], Sequence[float]]
) -> list[Profile]:
    params = record.params or {}
    lines = [(d, _values(d, params[d.name])) for d in influential(record)]
    # In one request, so that a block samples each neighbourhood once for all its values.
    scores = iter(score([params | {d.name: value} for d, values in lines for value in values]))
    profiles = []
    for d, values in lines:
        pairs = zip(values, islice(scores, len(values)), strict=True)
        valid = {value: own for value, own in pairs if own > -math.inf}
        profiles.append(Profile(d, [*valid], [*valid.values()], [*valid].index(params[d.name])))
    return profiles


def brief(value: Value) -> str:
    return shown(value if isinstance(value, str) else float(f"{value:.6g}"))


def _tied_text(profile: Profile) -> str:
    runs = [[brief(profile.values[index]) for index in run] for run in profile.ties()]
    spans = (
        f"{run[0]} to {run[-1]}" if profile.ordered and len(run) > 1 else ", ".join(run)
        for run in runs
    )
    return some(spans, 5)


def missed_optimum(record: StudyRecord, profiles: Sequence[Profile]) -> list[str]:
    """A warning that names the best point on the profiles, if that is not the study's."""
    higher = [profile for profile in profiles if profile.beats_chosen]
    if not higher:
        return []
    top = max(higher, key=lambda profile: max(profile.scores))
    score, value = max(zip(top.scores, top.values, strict=True), key=lambda pair: pair[0])
    theirs, ours = (tuning_score_text(replace(record, tuning_score=s)) for s in (score, top.best))
    return [
        f"The search missed a higher tuning score: {top.dimension.name} = {brief(value)} gives "
        f"{theirs}, against {ours}. That need not raise the held-out accuracy."
    ]


def tie_table(record: StudyRecord, profiles: Sequence[Profile]) -> Table:
    decimals = tuning_score(record).decimals
    rows: list[list[Cell]] = [
        [
            profile.dimension.name,
            shown(profile.values[profile.chosen]),
            _tied_text(profile),
            f"{sum(map(len, profile.ties()))} of {len(profile.values)}",
            Rounded(min(filter(math.isfinite, profile.scores), default=None), decimals),
            Rounded(max(profile.scores), decimals),
        ]
        for profile in profiles
    ]
    notes = []
    if higher := [p.dimension.name for p in profiles if p.beats_chosen]:
        notes.append(f"The search missed a higher tuning score along {', '.join(higher)}.")
    if hidden := len(record.space.free) - len(profiles):
        notes.append(f"Not shown: the parameters that change nothing here ({hidden}).")
    columns = ("Parameter", "Chosen", "Ties with the best", "Values tied", "Lowest", "Highest")
    return Table("Every parameter", columns, rows, notes=notes)
