"""A table as aligned plain text. No value is ever cut short or split across lines."""

import textwrap
from collections.abc import Iterator

from tuner.report.table import GAP, Table, printable, text_width

INDENT = "  "
PROSE_WIDTH = 80


def _wrap(text: str, width: int, first: str, rest: str) -> list[str]:
    return textwrap.wrap(
        text,
        width,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _pad(text: str, width: int, right: bool = False) -> str:
    padding = " " * (width - text_width(text))
    return padding + text if right else text + padding


def _labelled(table: Table, width: int) -> Iterator[str]:
    rows = table.texts()
    margin = max((text_width(row[0]) for row in rows), default=0) + GAP
    for label, *values in rows:
        lead = INDENT + _pad(label, margin)
        yield from _wrap(" ".join(values), width, lead, INDENT + " " * margin) or [lead.rstrip()]


def _grid(table: Table, width: float) -> Iterator[str]:
    widths, numeric, rows = table.widths(), table.numeric(), table.texts()
    for number, panel in enumerate(table.panels(width - len(INDENT))):
        headings = [
            _pad(printable(name), sum(widths[i] + GAP for i in span) - GAP)
            for name, span in table.spans()
            if span[0] in panel
        ]
        header, *body = (
            [_pad(row[i], widths[i], numeric[i]) for i in panel]
            for row in [list(map(printable, table.columns)), *rows]
        )
        lines = [headings] if table.groups else []
        lines += [header, ["-" * widths[i] for i in panel], *body]
        if number:
            yield ""
        yield from ((INDENT + (" " * GAP).join(line)).rstrip() for line in lines)


def text_lines(table: Table, width: int | None = None) -> list[str]:
    """What goes under the title. Columns past `width` continue below; None keeps rows whole."""
    prose = min(width or PROSE_WIDTH, PROSE_WIDTH)
    lines = list(_grid(table, width or float("inf")) if table.columns else _labelled(table, prose))
    for note in table.notes:
        lines += _wrap(printable(note), prose, INDENT, INDENT)
    return lines
