"""Commands whose help lists their options under headings."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

# By heading, `click.option` decorators.
Sections = Mapping[str, Sequence[Callable[[Any], Any]]]


class SectionedCommand(click.Command):
    def __init__(self, *args: Any, sections: Sections, **options: Any) -> None:
        super().__init__(*args, **options)
        self._headings: dict[click.Parameter, str] = {}
        for heading, decorators in sections.items():
            for decorate in decorators:
                self._headings[decorate(self).params[-1]] = heading

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                rows.setdefault(self._headings.get(parameter, "Help"), []).append(row)
        for heading, own in rows.items():
            with formatter.section(heading):
                formatter.write_dl(own)


def sectioned(
    sections: Sections, name: str | None = None
) -> Callable[[Callable[..., Any]], click.Command]:
    """Makes a command of a function, with these options in this order."""
    return click.command(name, cls=SectionedCommand, sections=sections)
