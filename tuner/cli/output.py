"""What the commands print: results go to stdout, and progress to stderr."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from tuner.cli.meters import Bars, Lines, Meter
from tuner.progress import Progress
from tuner.report.formats import json_text, render, write
from tuner.report.table import Table, printable
from tuner.report.text import text_lines

_meters: list[Meter] = []


@contextmanager
def progress_display() -> Iterator[Progress]:
    """Shows progress on stderr for the length of the block."""
    meter = Bars() if sys.stderr.isatty() else Lines()
    _meters.append(meter)
    try:
        yield meter
    finally:
        _meters.remove(meter)
        meter.clear(close=True)


def print_text(text: str, stderr: bool = False) -> None:
    """Prints `text` with no newline added, escaping characters that the stream cannot encode."""
    for meter in _meters:
        meter.clear()
    encoding = (sys.stderr if stderr else sys.stdout).encoding
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), nl=False, err=stderr)


def print_export(text: str) -> None:
    """Prints a file's content as UTF-8, whatever the console's encoding, as --output writes it."""
    for meter in _meters:
        meter.clear()
    click.echo(text.encode(errors="backslashreplace"), nl=False)


def print_json(data: object) -> None:
    print_text(json_text(data))


def print_tables(tables: Sequence[Table], stderr: bool = False) -> None:
    """Prints each table with a blank line after it. In a pipe, a row stays on one line."""
    on_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = shutil.get_terminal_size().columns if on_terminal else None
    for table in tables:
        title = [click.style(printable(table.title), bold=True)] if table.title else []
        print_text("\n".join([*title, *text_lines(table, width), "", ""]), stderr)


def print_written(path: str) -> None:
    print_text(f"Wrote {printable(path)}\n", stderr=True)


def emit(
    tables: Sequence[Table],
    *,
    data: object = None,
    as_json: bool = False,
    format: str | None = None,
    output: str | None = None,
) -> None:
    """Prints a command's result, and writes it to a file, as --json, --format and --output ask.

    JSON holds `data`, or the tables if there is none.
    """
    if as_json:
        print_text(render(tables, "json", data=data))
    elif format and output is None:
        print_export(render(tables, format, data=data))
    else:
        print_tables(tables)
    # Last, so that a file that cannot be written does not cost the result.
    if output is not None:
        write(tables, output, format, data=data)
        print_written(output)
