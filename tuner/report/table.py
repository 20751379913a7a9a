"""The one table type behind the terminal and every file format."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from msgspec import Struct, field

GAP = 2  # spaces between columns
# Controls, lone surrogates, line and paragraph separators, and unassigned code points.
_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp", "Cn"}
_REORDERING = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


class Rounded(Struct, frozen=True):
    """A number that people see to so many decimals. Data formats keep all of it."""

    value: float | None
    decimals: int = 2
    sd: float | None = None  # shown after a ±
    best: bool = False  # shown in bold, or else with a star
    tied: bool = False  # whether a test cannot tell it from the best; shown with a dagger


Plain = str | int | float | None
Cell = Plain | Rounded


def printable(text: str) -> str:
    """`text` on one line, with whatever would command a terminal spelt out as an escape."""
    if text.isprintable():
        return text
    return "".join(
        char.encode("unicode_escape").decode()
        if unicodedata.category(char) in _UNPRINTABLE
        or unicodedata.bidirectional(char) in _REORDERING
        else char
        for char in text
    )


def plain(cell: Cell) -> Plain:
    return cell.value if isinstance(cell, Rounded) else cell


def shown(cell: Cell) -> str:
    """A cell as people read it. A bare number is exact: its text parses back to the same float."""
    if plain(cell) is None:
        return ""
    if isinstance(cell, Rounded):
        spread = "" if cell.sd is None else f" ± {cell.sd:.{cell.decimals}f}"
        mark = "*" if cell.best else "†" if cell.tied else ""
        return f"{cell.value:z.{cell.decimals}f}{spread}{mark}"
    return printable(cell) if isinstance(cell, str) else str(cell).removesuffix(".0")


def text_width(text: str) -> int:
    """How many terminal columns `text` takes."""
    if text.isascii():
        return len(text)
    spacing = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


class Table(Struct, frozen=True):
    """Rows of text and numbers. With no `columns`, the rows are labels with their values."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    decimals: Mapping[str, int] = field(default_factory=dict)  # by column name
    notes: Sequence[str] = ()
    groups: Sequence[str] = ()  # a heading for each column; equal neighbours share theirs
    rules: Sequence[int] = ()  # the rows that start a section
    label: str = ""  # for LaTeX; the default is made from the title

    def cells(self) -> list[list[Cell]]:
        """The rows, with each column's decimals applied to its numbers."""
        places = {i: self.decimals[c] for i, c in enumerate(self.columns) if c in self.decimals}
        return [
            [
                Rounded(cell, places[i]) if i in places and isinstance(cell, int | float) else cell
                for i, cell in enumerate(row)
            ]
            for row in self.rows
        ]

    def values(self) -> list[list[Plain]]:
        return [[plain(cell) for cell in row] for row in self.rows]

    def texts(self) -> list[list[str]]:
        return [[shown(cell) for cell in row] for row in self.cells()]

    def headers(self) -> list[str]:
        """The column names, each with its group, for formats that have one header row."""
        groups = self.groups or [""] * len(self.columns)
        return [f"{g}: {c}" if g else c for g, c in zip(groups, self.columns, strict=True)]

    def spans(self) -> Iterator[tuple[str, range]]:
        """Each group with its columns. A column outside any group comes alone."""
        groups = self.groups or [""] * len(self.columns)
        for name, members in groupby(range(len(groups)), groups.__getitem__):
            indices = list(members)
            if name:
                yield name, range(indices[0], indices[-1] + 1)
            else:
                yield from (("", range(i, i + 1)) for i in indices)

    def numeric(self) -> list[bool]:
        """Whether each column holds a number, and so is set flush right."""
        rows = self.values()
        return [
            any(not isinstance(row[i], str | None) for row in rows)
            for i in range(len(self.columns))
        ]

    def widths(self) -> list[int]:
        """The characters that each column needs, with room for its group's heading."""
        rows = [list(map(printable, self.columns)), *self.texts()]
        widths = [max(map(text_width, column)) for column in zip(*rows, strict=True)]
        for name, span in self.spans():
            room = sum(widths[i] + GAP for i in span) - GAP
            widths[span[0]] += max(0, text_width(printable(name)) - room)
        return widths

    def panels(self, limit: float, widths: Sequence[int] = ()) -> list[list[int]]:
        """The columns, in runs of about `limit` characters that each repeat the first column.

        Give `widths` where text can wrap, and so needs less than its whole length.
        """
        widths = widths or self.widths()
        panels: list[list[int]] = [[]]
        for _, span in self.spans():
            needed = sum(widths[i] + GAP for i in (*panels[-1], *span)) - GAP
            if needed > limit and len(panels[-1]) > 1:
                panels.append([0])
            panels[-1].extend(span)
        return panels
