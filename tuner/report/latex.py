"""A table as LaTeX that needs booktabs and nothing else. The source is pure ASCII."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from tuner.report.table import Cell, Rounded, Table, plain, printable, shown

LINE_CHARACTERS = 82  # about what \footnotesize fits on the article class's line

_SYMBOLS = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    # Braces keep these from forming ligatures, or arguments of the `\\` before them.
    **{char: f"{{{char}}}" for char in "[]*-'`"},
    **{char: f"${char}$" for char in "<>|"},
    '"': r"\texttt{\char34}",
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "\N{NO-BREAK SPACE}": "~",
    "\N{EN DASH}": "{--}",
    "\N{EM DASH}": "{---}",
    "\N{RIGHT SINGLE QUOTATION MARK}": "{'}",
    "\N{MINUS SIGN}": "$-$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{LATIN SMALL LETTER DOTLESS I}": r"{\i}",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "°": r"$^\circ$",
    "β": r"$\beta$",
    "µ": r"$\mu$",
    **{
        char: f"{{\\{name}}}"
        for char, name in zip(
            "ßæÆœŒøØłŁ", ["ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L"], strict=True
        )
    },
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)


def _character(char: str) -> str:
    if char in _SYMBOLS or char.isascii():
        return _SYMBOLS.get(char, char)
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if not (letter.isascii() and letter.isalpha() and set(marks) <= set(_ACCENTS)):
        return f"{{[}}U+{ord(char):04X}{{]}}"  # pdflatex's standard fonts have no such glyph
    for mark in reversed(marks):  # TeX can set an accent above only on a bare letter
        letter = f"\\{_ACCENTS[mark]}{{{letter}}}"
    return letter


def escaped(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", printable(text))))


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Cell) -> str:
    if isinstance(plain(cell), str | None):
        return escaped(shown(cell))
    if isinstance(cell, Rounded) and cell.best:
        return rf"\textbf{{{_cell(replace(cell, best=False))}}}"
    # The dagger hangs outside the column, so that the digits stay aligned.
    marks = {"-": "$-$", "±": _SYMBOLS["±"], "†": rf"\rlap{{{_SYMBOLS['†']}}}"}
    return shown(cell).translate(str.maketrans(marks))


def _headings(table: Table, panel: list[int]) -> Iterator[str]:
    spans = [(name, span) for name, span in table.spans() if span[0] in panel]
    yield _row(
        rf"\multicolumn{{{len(span)}}}{{c}}{{{escaped(name)}}}" if name else ""
        for name, span in spans
    )
    yield " ".join(
        rf"\cmidrule(lr){{{panel.index(span[0]) + 1}-{panel.index(span[-1]) + 1}}}"
        for name, span in spans
        if name
    )


def _tabular(table: Table, panel: list[int], layout: str) -> Iterator[str]:
    yield rf"\begin{{tabular}}{{{layout}}}"
    yield r"\toprule"
    if table.groups:
        yield from _headings(table, panel)
    if table.columns:
        yield _row(escaped(table.columns[i]) for i in panel)
        yield r"\midrule"
    for number, cells in enumerate(table.cells()):
        if number in table.rules:
            yield r"\midrule"
        yield _row(_cell(cells[i]) for i in panel)
    yield r"\bottomrule"
    yield r"\end{tabular}\par\smallskip"


def _float(caption: str, label: str, tabular: Iterable[str], notes: Sequence[str]) -> Iterator[str]:
    yield r"\begin{table}[htbp]"
    yield r"\centering"
    if caption:
        yield rf"\caption{{{escaped(caption)}}}"
        yield rf"\label{{tab:{label}}}"
    yield r"\smallskip\footnotesize"
    yield from tabular
    if notes:
        yield r"\parbox{\linewidth}{\raggedright"
        yield from map(escaped, notes)
        yield "}"
    yield r"\end{table}"


def latex(tables: Iterable[Table]) -> str:
    """Their floats, each with a label of its own."""
    floats, uses = [], Counter[str]()
    for table in tables:
        label = "-".join(re.findall(r"[a-z0-9]+", (table.label or table.title).lower()))
        uses[label] += 1
        floats.append(_table(table, f"{label}-table-{uses[label]}" if uses[label] > 1 else label))
    return "\n".join(floats)


def _table(table: Table, label: str) -> str:
    """A `table` float. Columns that would leave the page continue in another."""
    lines = [r"% \usepackage{booktabs}"]
    if table.columns:
        numeric = table.numeric()
        for number, panel in enumerate(table.panels(LINE_CHARACTERS)):
            layout = "".join("r" if numeric[i] else "l" for i in panel)
            caption = f"{table.title} (continued)" if number else table.title
            own = f"{label}-{number + 1}" if number else label
            lines += _float(caption, own, _tabular(table, panel, layout), table.notes)
    else:
        labelled = _tabular(table, [0, 1], r"lp{0.6\linewidth}") if table.rows else ()
        lines += _float(table.title, label, labelled, table.notes)
    return "\n".join(lines) + "\n"
