"""The command, or failing that the Python call, that repeats a study."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import asdict

from tuner.classifier_names import NEAREST
from tuner.datasets.named.registry import NAMED
from tuner.errors import TunerError
from tuner.records import GaOptions, StudyRecord
from tuner.records.settings import OWN_OPERATOR, PUBLISHED
from tuner.report.table import shown
from tuner.scoring.classifier_choice import CLASSIFIER, CLASSIFIER_SPACE, with_classifier
from tuner.space import Beta, Dimension, Interval, Space, is_fixed

# The searches with a function of their own, and the options of `tune` that it shares.
_OWN_FUNCTIONS = {
    "analyze": (
        *("data", "pattern", "subfolder_groups"),
        *("descriptor", "per_class", "svm", "seed", "split_seed"),
    ),
}
_GA_FLAGS = {
    "population_size": "population",
    "max_generations": "generations",
    "max_stall_generations": "stall",
}


def ends(dimension: Dimension) -> tuple[Any, Any]:
    if isinstance(dimension, Interval):
        return dimension.low, dimension.high
    return min(dimension.values), max(dimension.values)


def _space_options(space: Space, default: Space | None) -> dict[str, Any]:
    """What turns the descriptor's own space into this one. Without it, every range is spelt out."""
    betas = [d for d in space.dimensions if isinstance(d, Beta)]
    continuous = bool(betas) and not any(beta.grid for beta in betas)
    usual = default.adjusted(continuous=continuous).dimensions if default else ()
    fixed, ranges = {}, {}
    for dimension in (d for d in space.dimensions if d not in usual):
        if is_fixed(dimension):
            fixed[dimension.name] = dimension.decode(0)
        elif not any(isinstance(value, str) for value in dimension.values or ()):
            with suppress(TunerError):  # no range gives these values, so they are its own
                if dimension.between(*ends(dimension)) == dimension:
                    ranges[dimension.name] = ends(dimension)
    options = {"fixed": fixed, "ranges": ranges, "continuous": continuous}
    return {name: value for name, value in options.items() if value}


def _classifier_and_space(record: StudyRecord, default: Space | None) -> dict[str, Any]:
    """A fixed classifier is an option of its own, which brings its parameters with it."""
    space, auto = record.space, record.settings.search == "auto"
    own = {name for block in record.blocks for name in block.parameters}
    name: str | None = NEAREST
    if CLASSIFIER.name in space.names and CLASSIFIER.name not in own:
        several = all(each in space.names for each in CLASSIFIER_SPACE.names)
        name = None if several else str(space[CLASSIFIER.name].decode(0))
    usual = default and with_classifier(default, name, None if auto else ())
    given = None if name == NEAREST and not auto else name
    return {"classifier": given, **_space_options(space, usual)}


def _keeps_defaults(record: StudyRecord) -> bool:
    """Whether `auto` left the rules to the data, which is not the same as turning them off."""
    settings = record.settings
    return settings.search == "auto" and settings.objective == "cautious" and not settings.rules_off


def _across_groups(record: StudyRecord) -> bool | None:
    """None where there are no groups for the option to act on, or they are a named dataset's."""
    data = record.data
    grouped = data.groups != data.samples and data.dataset not in NAMED
    return record.settings.across_groups or (
        False if grouped and not _keeps_defaults(record) else None
    )


def _start(record: StudyRecord) -> str | None:
    """A fold's command is its parent's. Where it started from a fold, that is the fold's parent."""
    start = record.settings.start
    return (start.parent or start.source) if start else None


def _own_operators(record: StudyRecord) -> list[str]:
    """The roles of the operators that were the user's own functions."""
    operators = (record.settings.ga or GaOptions()).operators
    return [role for role, text in operators.items() if text.startswith(OWN_OPERATOR)]


def _options(record: StudyRecord, default: Space | None) -> dict[str, Any]:
    """Keyword arguments of `tuner.tune`, but for the store, whose URL may hold a password."""
    settings, usual = record.settings, asdict(GaOptions())
    on_disk = record.data.dataset not in (None, *NAMED)
    options = {
        "data": record.data.data,
        "pattern": record.data.pattern,
        "subfolder_groups": None if record.data.subfolder_groups or not on_disk else False,
        **(asdict(record.data.resampling) if record.data.resampling else {}),
        "plugin": record.plugin,
        "descriptor": record.descriptor_without_network,
        "network": record.network and record.network.source,
        **_classifier_and_space(record, default),
        "objective": settings.objective,
        "per_class": settings.per_class,
        "across_conditions": settings.across_conditions
        or (False if settings.search == "auto" and not _keeps_defaults(record) else None),
        "across_groups": _across_groups(record),
        "ga": {k: v for k, v in asdict(settings.ga or GaOptions()).items() if v != usual[k]}
        or None,
        "trials": record.trials,
        "start": _start(record),
        "seed": settings.seed,
        "search_seed": None if settings.search_seed == settings.seed else settings.search_seed,
        "split_seed": settings.split_seed or None,
        "evaluate": None if record.test_digest else False,
        "svm": False if record.data.fingerprint.get("use of --no-svm") == "True" else None,
    }
    taken = _OWN_FUNCTIONS.get(settings.search, options)
    return {name: options[name] for name in taken if options.get(name) is not None}


def _arguments(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        flag = f"--{_GA_FLAGS.get(name, name).replace('_', '-')}"
        if name == "ga":
            yield from _arguments(value)
        elif name == "fixed":
            for key, held in value.items():
                yield from ("--fix", f"{key}={held}")
        elif name == "ranges":
            for key, (low, high) in value.items():
                yield from ("--range", f"{key}={shown(low)}:{shown(high)}")
        elif isinstance(value, bool):
            yield flag if value else f"--no-{flag[2:]}"
        else:
            yield from (flag, str(value))


def _call(record: StudyRecord, options: dict[str, Any], named: bool) -> str:
    given = {name: repr(value) for name, value in options.items()}
    if "ga" in options:
        texts = {name: repr(value) for name, value in options["ga"].items()}
        texts |= {role: role for role in _own_operators(record)}
        own = ", ".join(f"{name}={text}" for name, text in texts.items())
        given["ga"] = f"tuner.GaOptions({own})"
    if not named:
        given["descriptor"] = "descriptor"
    dataset = "images, labels" if record.data.dataset is None else repr(record.data.dataset)
    keywords = ", ".join(f"{name}={text}" for name, text in given.items())
    if (search := record.settings.search) in _OWN_FUNCTIONS:
        return f"tuner.{search}({dataset}, {keywords})"
    return f"tuner.tune({dataset}, search={search!r}, {keywords})"


def rerun(record: StudyRecord, default: Space | None, named: bool) -> tuple[str, str]:
    """The words that lead up to it, and the command or call.

    `default` is the descriptor's own space, if known. `named` says whether its name finds it.
    """
    options, search = _options(record, default), record.settings.search
    what = "the study of which this is a fold" if record.parent else "the study"
    if (start := _start(record)) not in (None, PUBLISHED):
        what += f", as long as '{start}' has the trials that it had"
    functions = _own_operators(record)
    if named and record.data.dataset is not None and search != "grid" and not functions:
        words = _arguments({"dataset": record.data.dataset, **options})
        return f"This command repeats {what}:", shlex.join(["tuner", search, *words])
    needs = ["the same images, labels and split"] if record.data.dataset is None else []
    needs += [] if named else ["the same descriptor"]
    needs += [f"the same {role} function" for role in functions]
    given = f", given {', and '.join(needs)}" if needs else ""
    return f"This Python call repeats {what}{given}:", _call(record, options, named)
