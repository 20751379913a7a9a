"""Tables as CSV, Markdown, LaTeX, JSON, xlsx and MATLAB files. Text stays text in each."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from tuner.errors import TunerError, unknown
from tuner.files import FilePath, replacing
from tuner.records import PredictionTable
from tuner.report.latex import latex
from tuner.report.table import Cell, Rounded, Table, plain, printable, shown

EXTENSIONS = {
    ".csv": "csv",
    ".md": "md",
    ".tex": "latex",
    ".json": "json",
    ".xlsx": "xlsx",
    ".mat": "mat",
}
FORMATS = tuple(EXTENSIONS.values())
BINARY_FORMATS = ("xlsx", "mat")


def json_text(data: object) -> str:
    """Records, plain data and NumPy values as ASCII JSON, in which NaN is null."""
    encoded = msgspec.json.encode(data, enc_hook=lambda array: array.tolist())
    return json.dumps(msgspec.json.decode(encoded), indent=2) + "\n"


def csv_cell(cell: Cell) -> str:
    text = shown(plain(cell))
    # A spreadsheet runs text that starts like a formula, even in quotes.
    formula = isinstance(cell, str) and text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if formula else text


def _csv(tables: Sequence[Table]) -> str:
    rows: list[Sequence[Cell]] = []
    for table in tables:
        if rows:
            rows.append([])
        if len(tables) > 1:
            rows.append([table.title])
        if table.columns:
            rows.append(table.headers())
        rows += [*table.rows, *([f"Note: {note}"] for note in table.notes)]
    width = max(map(len, rows), default=0)
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        [*map(csv_cell, row), *[""] * (width - len(row))] for row in rows
    )
    return buffer.getvalue()


def check_predictions_path(path: FilePath | None) -> None:
    """Refuses an unusable name before the work that it would waste."""
    if path is not None and Path(path).suffix.lower() != ".csv":
        raise TunerError("Predictions are written as CSV, so give a file name that ends in .csv.")
    if path is not None and not (folder := Path(path).expanduser().parent).is_dir():
        raise TunerError(f"Cannot write the predictions: there is no folder {folder}.")


def write_predictions(path: FilePath, table: PredictionTable) -> None:
    """One row for each test of an image."""
    check_predictions_path(path)
    with replacing(path) as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        cell = cache(csv_cell)  # a few names fill very many rows
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(
            ("image", "label", "predicted", "split", "fold" if table.folded else "task")
        )
        writer.writerows(map(cell, row) for row in table.rows())


def _markdown_text(text: str) -> str:
    # An underscore between two letters or digits is never markup.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def _markdown(table: Table) -> str:
    def text(cell: Cell) -> str:
        if isinstance(cell, Rounded) and cell.best:
            return f"**{shown(replace(cell, best=False))}**"
        return _markdown_text(shown(cell))

    def line(cells: Iterable[Cell]) -> str:
        return f"| {' | '.join(map(text, cells))} |"

    blocks = [f"### {_markdown_text(table.title)}"] if table.title else []
    if table.columns or table.rows:
        rule: list[Cell] = [
            "---:" if right else "---" for right in table.numeric() or (False, False)
        ]
        rows: list[Sequence[Cell]] = [table.headers() or ["", ""], rule, *table.cells()]
        blocks.append("\n".join(map(line, rows)))
    blocks += [f"Note: {_markdown_text(note)}" for note in table.notes]
    return "\n\n".join(blocks) + "\n"


class _Exact(float):
    """XlsxWriter formats numbers to 16 digits, and a continuous beta may need 17."""

    def __format__(self, spec: str) -> str:
        return shown(float(self))


def _sheet(book: Any, table: Table, number: int) -> None:
    # Excel restricts a sheet's name, so the whole title goes in the first cell.
    sheet = book.add_worksheet(re.sub(r"[^\w ,-]", "", f"{number} {table.title}")[:31].strip())
    heading: list[Sequence[Cell]] = [[table.title]]
    if table.groups:
        heading.append([name if i == s[0] else "" for name, s in table.spans() for i in s])
    if table.columns:
        heading.append(table.columns)
    bold = book.add_format({"bold": True})
    rounded = {}
    for row, cells in enumerate([*heading, *table.cells(), [], *([n] for n in table.notes)]):
        for column, cell in enumerate(cells):
            value, style = plain(cell), bold if row < len(heading) else None
            if isinstance(cell, Rounded):
                # The number stays a number, and its format shows the deviation and the mark.
                after = shown(replace(cell, best=False)).removeprefix(
                    shown(Rounded(cell.value, cell.decimals))
                )
                pattern = f"{0:.{cell.decimals}f}" + (f'"{after}"' if after else "")
                if (look := (pattern, cell.best)) not in rounded:
                    rounded[look] = book.add_format({"num_format": pattern, "bold": cell.best})
                style = rounded[look]
            if value is not None and not isinstance(value, str) and math.isfinite(value):
                sheet.write_number(row, column, _Exact(value), style)
            elif value:
                # XlsxWriter takes a string of the form <r>...</r> for ready-made XML.
                text = re.sub(r"^(?=<r>)", " ", shown(value))
                sheet.write_string(row, column, text, style)
    for column, width in enumerate(table.widths() if table.columns else (24, 60)):
        sheet.set_column(column, column, width + 2)


def _xlsx(tables: Sequence[Table]) -> bytes:
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        for number, table in enumerate(tables, 1):
            _sheet(book, table, number)
    return buffer.getvalue()


def _as_data(tables: Sequence[Table]) -> dict[str, Any]:
    return {
        "tables": [
            {"title": t.title, "columns": t.headers(), "rows": t.values(), "notes": list(t.notes)}
            for t in tables
        ]
    }


def is_model_file(format: str | None, path: FilePath | None) -> bool:
    """Whether an export is to be the fitted model, and not a table."""
    return format is None and path is not None and Path(path).suffix.lower() == ".tuner"


def is_for_a_paper(format: str | None, path: FilePath | None) -> bool:
    """Whether the tables are to be typeset, and so should hold only what a paper would print."""
    return choose_format(format, path) == "latex"


def choose_format(format: str | None, path: FilePath | None) -> str:
    """`format` if it is given, otherwise the one that the extension names; CSV with neither."""
    if format is None and path is not None:
        format = EXTENSIONS.get(Path(path).suffix.lower())
        if format is None:
            raise TunerError(
                f"Cannot tell a format from the name {path}. "
                f"End it in one of {', '.join(EXTENSIONS)}, or give --format."
            )
    if format is not None and format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if format in BINARY_FORMATS and path is None:
        raise TunerError(f"The {format} format is binary: name a file for it with --output.")
    return format or "csv"


def render(tables: Table | Sequence[Table], format: str, *, data: object = None) -> str:
    """`tables` in a text format. JSON holds `data` in their place, if there is any."""
    tables = [tables] if isinstance(tables, Table) else tables
    format = choose_format(format, None)
    if format == "json":
        return json_text(_as_data(tables) if data is None else data)
    if format == "csv":
        return _csv(tables)
    return "\n".join(map(_markdown, tables)) if format == "md" else latex(tables)


def write(
    tables: Table | Sequence[Table],
    path: FilePath,
    format: str | None = None,
    *,
    data: object = None,
    variables: Mapping[str, Any] | None = None,
) -> None:
    """Writes the file whole or not at all. A .mat file holds `variables` beside `tables`."""
    tables = [tables] if isinstance(tables, Table) else tables
    format = choose_format(format, path)
    if format == "mat":
        from tuner.report.matlab import mat_file

        content = mat_file({**_as_data(tables), **(variables or {})})
    else:
        content = _xlsx(tables) if format == "xlsx" else render(tables, format, data=data).encode()
    with replacing(path) as file:
        file.write(content)
