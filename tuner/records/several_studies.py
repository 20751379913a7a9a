"""Several studies together: an experiment, repeats from other seeds, or an export."""

from typing import Any, SupportsIndex

from msgspec import Struct

from tuner.records.display import Displayed
from tuner.records.evaluation import Ranking
from tuner.records.study import StudyRecord
from tuner.space import Value


class StudyList(Displayed, list[StudyRecord]):
    """A list of studies that shows as a table. Its slices do too."""

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        found = super().__getitem__(index)
        return StudyList(found) if isinstance(found, list) else found


class Figure(Struct, frozen=True):
    """One of an experiment's figures: an accuracy, or a tuned parameter."""

    step: str
    name: str
    ours: Value
    published: Value | None
    parameter: bool = False


class ExperimentResult(Displayed, Struct, frozen=True):
    title: str
    dataset: str
    synthetic: bool
    figures: tuple[Figure, ...]
    studies: tuple[StudyRecord, ...]
    notes: tuple[str, ...]
    comparisons: tuple[Ranking, ...] = ()


class Spread(Struct, frozen=True):
    """A mean and a sample standard deviation; when `geometric`, the deviation is a factor."""

    mean: float
    deviation: float
    minimum: float
    maximum: float
    geometric: bool = False


class Repeats(Struct, frozen=True, kw_only=True):
    studies: tuple[str, ...]
    held_out: Spread | None  # None unless every study has an overall accuracy
    tuning_score: Spread | None
    params: dict[str, Spread]
    choices: dict[str, dict[str, int]]  # how often each value of a text parameter was chosen
    notes: tuple[str, ...] = (
        "The split did not change: every seed was tested on the same images. So this spread is "
        "that of the tuning draw or the search, or both, and leaves out the luck of the split.",
    )


class Export(Struct, frozen=True, omit_defaults=True):
    """A JSON export."""

    studies: list[StudyRecord]
    repeats: Repeats | None = None
