"""Experiment files: TOML that lists evaluations, searches and analyses of one dataset."""

import tomllib
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from tuner.errors import TunerError
from tuner.files import decode_text, note_inputs
from tuner.records import GaOptions
from tuner.space import Value

MAX_BYTES = 1_000_000


class Step(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    descriptor: str = "eclmp"
    q: int | None = None
    predictions: str | None = None  # a path from the file's folder
    # By "accuracy", a task's name, that name followed by " minimum", or a split's name.
    published: dict[str, float] = field(default_factory=dict)


class Evaluate(Step, frozen=True, kw_only=True):
    betas: tuple[float, ...] | None = None
    published_for: str | None = None  # with neither, the paper's betas for the file's dataset


class Tune(Step, frozen=True, kw_only=True):
    search: Literal["ga", "tpe", "random", "grid"] = "ga"
    objective: str | None = None
    per_class: int | None = None
    seed: int = 0
    continuous: bool = False
    across_conditions: bool = False
    across_groups: bool | None = None
    fixed: dict[str, Value] | None = None
    ranges: dict[str, tuple[float, float]] | None = None
    generations: int | None = None
    ga: GaOptions | None = None
    trials: int | None = None


class Analyze(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    descriptor: str = "lbp-hf"
    per_class: int | None = None
    seed: int = 0


class Experiment(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    title: str
    dataset: str  # a name, or a path from the file's folder
    pattern: str | None = None
    subfolder_groups: bool = True
    minimum: bool = False  # whether to show each task's minimum too
    notes: tuple[str, ...] = ()  # shown with the published figures
    evaluate: tuple[Evaluate, ...] = ()
    tune: tuple[Tune, ...] = ()
    analyze: tuple[Analyze, ...] = ()


def read_experiment(path: Path) -> Experiment:
    note_inputs([path])
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TunerError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_BYTES or (text := decode_text(data)) is None:
        raise TunerError(f"{path} is not a text file of at most {MAX_BYTES // 10**6} MB.")
    backslashes = " Put a Windows path in single quotes." * ("\\" in str(text))
    try:
        experiment = msgspec.convert(tomllib.loads(str(text)), Experiment)
    except tomllib.TOMLDecodeError as error:
        raise TunerError(f"{path} is not valid TOML: {error}.{backslashes}") from error
    except msgspec.ValidationError as error:
        raise TunerError(f"{path}: {error}.") from error
    if not experiment.dataset.isprintable():
        raise TunerError(f"{path}: `dataset` holds a control character.{backslashes}")
    if not (experiment.evaluate or experiment.tune or experiment.analyze):
        raise TunerError(f"{path} has no [[evaluate]], [[tune]] or [[analyze]] section.")
    return experiment
