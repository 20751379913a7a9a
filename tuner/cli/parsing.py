"""Options whose values name or list parameters."""

from typing import Any

import click


def assignments(
    _: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    """NAME=VALUE, any number of times."""
    values: dict[str, str] = {}
    for text in given:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals or name in values:
            raise click.BadParameter(f"expected {option.metavar}, each name once, not {text!r}.")
        values[name] = value
    return values


def ranges(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    """NAME=LOW:HIGH, any number of times."""
    return {name: ends.split(":") for name, ends in assignments(ctx, option, given).items()}


def listed(_: click.Context, __: click.Parameter, given: str | None) -> list[str] | None:
    """A,B,C."""
    return None if given is None else [part.strip() for part in given.split(",")]


def all_listed(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    """A,B,C, any number of times."""
    return [part for text in given for part in listed(ctx, option, text) or ()]


def own_split(ctx: click.Context, options: dict[str, Any]) -> dict[str, Any]:
    """The options, such that a study keeps its own split unless --split-seed was typed."""
    typed = ctx.get_parameter_source("split_seed") is not click.core.ParameterSource.DEFAULT
    return options if typed else options | {"split_seed": None}
