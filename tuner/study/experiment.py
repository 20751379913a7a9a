"""Experiment files: TOML that lists evaluations, searches, analyses and comparisons."""

import tomllib
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from tuner.errors import TunerError
from tuner.files import decode_text, note_inputs
from tuner.records import GaOptions
from tuner.space import Value

MAX_BYTES = 1_000_000


class Folding(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    folds: int | str | None = None
    splits: int | None = None
    train_fraction: float | None = None
    protocol: str | None = None

    @property
    def folding(self) -> dict[str, Any]:
        """Those that are set, as keyword arguments."""
        given = {name: getattr(self, name) for name in Folding.__struct_fields__}
        return {name: value for name, value in given.items() if value is not None}


class Step(Folding, frozen=True, kw_only=True):
    descriptor: str | None = None  # ECLMP, or the search's own
    network: str | None = None  # a name on the Hub, or a folder's path from the file's folder
    classifier: str | None = None
    q: int | None = None
    predictions: str | None = None  # a path from the file's folder
    # By "accuracy", a task's name, that name followed by " minimum", or a split's name.
    published: dict[str, float] = field(default_factory=dict)


class Evaluate(Step, frozen=True, kw_only=True):
    betas: tuple[float, ...] | None = None
    published_for: str | None = None  # with neither, the paper's betas for the file's dataset


class Tune(Step, frozen=True, kw_only=True):
    search: Literal["ga", "tpe", "random", "grid", "auto"] = "ga"
    objective: str | None = None
    per_class: int | None = None
    seed: int = 0
    continuous: bool = False
    across_conditions: bool | None = None
    across_groups: bool | None = None
    fixed: dict[str, Value] | None = None
    ranges: dict[str, tuple[float, float]] | None = None
    generations: int | None = None
    ga: GaOptions | None = None
    trials: int | None = None
    start: str | None = None


class Analyze(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    descriptor: str = "lbp-hf"
    per_class: int | None = None
    seed: int = 0


class Compare(Folding, frozen=True, kw_only=True):
    datasets: tuple[str, ...] = ()  # by default the file's own
    descriptors: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()  # Python files, which are run
    studies: tuple[str, ...] = ()
    searches: tuple[str | Tune, ...] = ()
    network: str | None = None
    classifier: str | None = None

    def __post_init__(self) -> None:
        for search in self.searches:
            if isinstance(search, Tune) and search.folding:
                raise ValueError(f"give {min(search.folding)} to [[compare]], not to its search")


class Experiment(Folding, frozen=True, kw_only=True):
    title: str
    dataset: str | None = None  # a name, or a path from the file's folder
    pattern: str | None = None
    subfolder_groups: bool = True
    minimum: bool = False  # whether to show each task's minimum too
    notes: tuple[str, ...] = ()  # shown with the published figures
    evaluate: tuple[Evaluate, ...] = ()
    tune: tuple[Tune, ...] = ()
    analyze: tuple[Analyze, ...] = ()
    compare: tuple[Compare, ...] = ()


def read_experiment(path: Path) -> Experiment:
    note_inputs([path])
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TunerError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_BYTES or (text := decode_text(data)) is None:
        raise TunerError(f"{path} is not a text file of at most {MAX_BYTES // 10**6} MB.")
    backslashes = " Put a Windows path in single quotes." if "\\" in str(text) else ""
    try:
        experiment = msgspec.convert(tomllib.loads(str(text)), Experiment)
    except tomllib.TOMLDecodeError as error:
        raise TunerError(f"{path} is not valid TOML: {error}.{backslashes}") from error
    except msgspec.ValidationError as error:
        raise TunerError(f"{path}: {error}.") from error
    named = [experiment.dataset or "", *(n for step in experiment.compare for n in step.datasets)]
    if not all(name.isprintable() for name in named):
        raise TunerError(f"{path}: `dataset` holds a control character.{backslashes}")
    own = experiment.evaluate or experiment.tune or experiment.analyze
    if not (own or experiment.compare):
        raise TunerError(
            f"{path} has no [[evaluate]], [[tune]], [[analyze]] or [[compare]] section."
        )
    if experiment.dataset is None and (own or not all(c.datasets for c in experiment.compare)):
        raise TunerError(f"{path}: Object missing required field `dataset`.")
    return experiment
