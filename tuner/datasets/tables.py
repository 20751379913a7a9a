"""Reads named columns from a CSV, TSV or xlsx table as people save them, or from a DataFrame."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from tuner.datasets.labels import value_text
from tuner.errors import DataError, some
from tuner.files import decode_text, note_inputs

MAX_TABLE_BYTES = 200_000_000  # also of a workbook once unzipped
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_HEADER_WITHIN = 50  # rows
_MERGED_RANGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")

Rows = Iterator[tuple[int, list[str]]]  # line number, cells


class NoHeaderError(DataError):
    """The file is not a table with the columns asked for."""


@runtime_checkable
class DataFrame(Protocol):
    """What is used of a pandas DataFrame. tuner never imports pandas."""

    @property
    def columns(self) -> Any: ...

    def __getitem__(self, column: Any, /) -> Any: ...

    def __len__(self) -> int: ...


class Table(NamedTuple):
    header: list[str]
    rows: dict[int, dict[str, str]]  # by line number; a column that is absent reads as empty
    notes: list[str]


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """The header is the first row that names the required columns, in any case and order."""
    try:
        _check_size(path, path.stat().st_size)
        data = path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    notes: list[str] = []
    readings = _sheets(path, data) if data.startswith(b"PK\3\4") else _dialects(path, data, notes)
    headed = [(header, rows) for rows in readings if (header := _header(rows, required))]
    if not headed:
        raise NoHeaderError(f"{path} has no header row with the columns {', '.join(required)}.")
    if len(headed) > 1:
        raise DataError(f"Several sheets of {path} have those columns; keep the one to use.")
    note_inputs([path])
    header, rows = headed[0]
    columns = (*required, *optional)
    _refuse_repeated_columns(path, header, columns)
    return Table(header, dict(_records(path, header, rows, columns)), notes)


def frame_table(frame: DataFrame, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """`read_table` for a table in memory. Its rows are numbered by position, from 0."""
    header = _column_names(str(name).strip() for name in frame.columns)
    if absent := [name for name in required if name not in header]:
        raise DataError(
            f"The DataFrame has no column named {' or '.join(absent)}; it has {some(header)}. "
            f"It needs {' and '.join(required)}, so rename them."
        )
    names = (*required, *optional)
    _refuse_repeated_columns("The DataFrame", header, names)
    own_names = dict(zip(header, frame.columns, strict=True))
    rows = {number: dict.fromkeys(names, "") for number in range(len(frame))}
    for name in own_names.keys() & names:
        for row, value in zip(rows.values(), frame[own_names[name]], strict=True):
            row[name] = _clean(value_text(value))
    return Table(header, rows, [])


def _refuse_repeated_columns(table: object, header: list[str], columns: Sequence[str]) -> None:
    if twice := [name for name in columns if header.count(name) > 1]:
        raise DataError(f"{table} has two columns named '{twice[0]}'; remove or rename one.")


def _check_size(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise DataError(f"{path} is over the limit of {MAX_TABLE_BYTES // 10**6} MB for a table.")


def _header(rows: Rows, required: Sequence[str]) -> list[str] | None:
    for _, cells in islice(rows, _HEADER_WITHIN):
        if set(names := _column_names(cells)) >= set(required):
            return names
    return None


def _column_names(cells: Iterable[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.lower().lstrip("#\ufeff ")) for cell in cells]


def _records(
    path: Path, header: list[str], rows: Rows, columns: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    for line, cells in rows:
        if not any(cells) or (cells[0].lower() == header[0] and _column_names(cells) == header):
            continue
        if any(cells[len(header) :]):
            raise DataError(
                f"Line {line} of {path} has more cells than the header. "
                "Put a value that holds the separator in double quotes."
            )
        named = dict(zip(header, cells, strict=False))
        record = {name: named.get(name, "") for name in columns}
        if any("\n" in cell or "\0" in cell for cell in record.values()):
            raise DataError(
                f"A value ending on line {line} of {path} holds a line break or a control "
                "character. Is a quote left open?"
            )
        yield line, record


def _dialects(path: Path, data: bytes, notes: list[str]) -> list[Rows]:
    decoded = decode_text(data)
    if decoded is None:
        raise NoHeaderError(
            f"{path} is not text in a known encoding. Save it as CSV UTF-8 or xlsx."
        )
    if decoded.encoding == "cp1252":
        notes.append(
            f"{path.name} is not Unicode and was read as Windows-1252. "
            "If names look wrong or files seem to be missing, save it as CSV UTF-8."
        )
    return [_delimited(path, str(decoded), delimiter) for delimiter in ",;\t|"]


def _delimited(path: Path, text: str, delimiter: str) -> Rows:
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [_clean(cell) for cell in cells]
    except csv.Error as error:
        raise DataError(f"Cannot read line {reader.line_num} of {path}: {error}.") from error


def _sheets(path: Path, data: bytes) -> list[Rows]:
    import openpyxl

    try:
        _check_size(path, sum(m.file_size for m in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        sheets = []
        for sheet in openpyxl.load_workbook(io.BytesIO(data), True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs record wrong ones, which would hide rows
            sheets.append([[_cell_text(value) for value in row] for row in sheet.values])
            _fill_merged_cells(sheet, sheets[-1])
    except DataError:
        raise
    except Exception as error:  # zip, XML and openpyxl each have errors of their own
        raise NoHeaderError(f"{path} is not a readable xlsx workbook ({error}).") from error
    # A sheet has no separators to mistake, so its header is padded over any remarks beside it.
    return [enumerate(_padded(rows), 1) for rows in sheets]


def _fill_merged_cells(sheet: Any, rows: list[list[str]]) -> None:
    """A merged cell's value is stored in its first row only, and is meant for all of them."""
    from openpyxl.utils import range_boundaries

    # openpyxl lists the merged ranges only if it first makes an object of every cell in them.
    with sheet._get_source() as xml:
        ranges = _MERGED_RANGE.findall(xml.read())
    for text in ranges:
        column, top, _, bottom = range_boundaries(text.decode())
        if top <= len(rows) and column <= len(rows[top - 1]):
            for row in filter(any, rows[top:bottom]):
                row += [""] * (column - len(row))
                row[column - 1] = rows[top - 1][column - 1]


def _padded(rows: list[list[str]]) -> Iterator[list[str]]:
    width = max(map(len, rows), default=0)
    return (row + [""] * (width - len(row)) for row in rows)


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else _clean(str(value))


def _clean(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip().strip("\ufeff\u200b\x1a"))
