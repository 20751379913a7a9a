"""Stops a command with a misplaced password, before Click or the command can repeat it."""

import os
import re
from collections.abc import Iterator, Sequence

import click

from tuner.errors import TunerError
from tuner.passwords import HIDDEN, path_holds_password

# The code behind these options refuses or hides a password itself.
SELF_CHECKED = ("--storage", "--study", "--scheduler")
FOLDER_VARIABLES = ("TUNER_DATA", "TUNER_CACHE")
ADVICE = "Name a store with --storage URL. For a file with such a name, give its full path."


def refuse_misplaced_passwords(root: click.Group, args: Sequence[str]) -> None:
    for variable in FOLDER_VARIABLES:
        if path_holds_password(os.environ.get(variable, "")):
            raise TunerError(f"${variable} {HIDDEN}. {ADVICE}")
    if not any(path_holds_password(part) for arg in args for part in (arg, arg.partition("=")[2])):
        return
    command = root.get_command(click.Context(root), args[0])
    values = list(_values(args, _flags(command or root)))
    for option, value in values:
        is_download = option == "--url" and value.startswith(("http://", "https://"))
        if option in SELF_CHECKED or is_download or not path_holds_password(value):
            continue
        if option is None and value in _study_names(dict(values).get("--storage")):
            continue
        what = f"The value of {option}" if option else "An argument"
        raise TunerError(f"{what} {HIDDEN}. {ADVICE}")


def _flags(command: click.Command) -> set[str]:
    """The options that take no value, of the command and of any below it."""
    flags = {
        name
        for parameter in command.params
        if isinstance(parameter, click.Option) and parameter.is_flag
        for name in (*parameter.opts, *parameter.secondary_opts)
    }
    return flags.union(["--help"], *map(_flags, getattr(command, "commands", {}).values()))


def _values(args: Sequence[str], flags: set[str]) -> Iterator[tuple[str | None, str]]:
    """Each value with the option that Click will give it to, or with None for an argument."""
    remaining = iter(args)
    for arg in remaining:
        name, equals, value = arg.partition("=")
        if arg == "--":
            yield from ((None, rest) for rest in remaining)
        elif not re.fullmatch(r"--[\w-]+", name):
            yield None, arg
        elif equals:
            yield name, value
        elif name not in flags:
            yield name, next(remaining, "")


def _study_names(storage: str | None) -> list[str]:
    """A study that already has such a name can still be shown, exported and deleted."""
    from tuner.study.store import open_store

    try:
        with open_store(storage) as store:
            return store.names()
    except TunerError:
        return []
