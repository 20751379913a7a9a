"""Reads a table of labelled points, and the optional table that renames or drops its labels."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tuner.datasets.labels import one_spelling, refuse_missing
from tuner.datasets.notes import findings
from tuner.datasets.tables import TABLE_SUFFIXES, NoHeaderError, Table, read_table
from tuner.errors import DataError, some

# Each has the frame, the place from the top, the place from the left, and the label.
_BENTHOZ = ("image_name", "row", "col", "label")
_KEYPOINTS = ("left_image_name", "fraction_from_image_top", "fraction_from_image_left", "cpc_label")
_MAP_NAME = re.compile(r"label[-_ ]?map", re.IGNORECASE)
# Not 1.000, which some countries write for a thousand.
_WHOLE_NUMBER = re.compile(r"\d{1,9}(\.00?)?|\d(\.\d+)?[eE]\+?0*\d")


class Point(NamedTuple):
    frame: str
    row: float
    column: float
    label: str
    in_fractions: bool = False  # of the frame's height and width; otherwise in whole pixels


def read_points(place: Path, files: Sequence[Path]) -> tuple[list[Point], list[str]]:
    """The points and notes, from the table `place` or the only one among `files`, if any."""
    tables = [path for path in files if path.suffix.lower() in TABLE_SUFFIXES]
    found = _find_table(place, tables)
    if found is None:
        return [], []
    path, table = found
    columns = _KEYPOINTS if set(_KEYPOINTS) <= set(table.header) else _BENTHOZ
    points, notes = _points(table, columns), list(table.notes)
    if unlabelled := [str(line) for line, point in points.items() if not point.label]:
        notes.append(f"Points with no label were left out, on line {some(unlabelled)}.")
    # Only the point table's own folder counts, since a data folder may hold other sets' maps.
    maps = [m for m in tables if m.parent == path.parent and _MAP_NAME.fullmatch(m.stem)]
    if len(maps) > 1:
        raise DataError(f"There are several label maps; keep one of {some(map(str, maps))}.")
    points = {line: point for line, point in points.items() if point.label}
    if maps:
        points, map_notes = _mapped(points, table, maps[0])
        notes += map_notes
    elif columns is _KEYPOINTS:
        notes.append(
            "The classes are the table's cpc_label codes, which are finer than the monochrome "
            f"paper's 19 classes. To join or drop some, put a label-map.csv beside {path.name}."
        )
    if not points:
        raise DataError(f"{path} has no points with a label that is kept.")
    refuse_missing("label", ((f"line {line}", point.label) for line, point in points.items()))
    labels = one_spelling(point.label for point in points.values())
    return [p._replace(label=new) for p, new in zip(points.values(), labels, strict=True)], notes


def _find_table(place: Path, tables: Sequence[Path]) -> tuple[Path, Table] | None:
    found = {}
    for path in [place] if place.is_file() else tables:
        for columns in (_BENTHOZ, _KEYPOINTS):
            with suppress(NoHeaderError):
                found[path] = read_table(path, columns, ["label_number"])
    if place.is_file() and not found:
        raise DataError(
            f"{place} is not a CSV or xlsx table with the columns {', '.join(_BENTHOZ)}; or "
            f"{', '.join(_KEYPOINTS)}."
        )
    if len(found) > 1:
        names = some(map(str, found))
        raise DataError(f"There are several label tables; give --data one of {names}.")
    return next(iter(found.items()), None)


def _points(table: Table, columns: Sequence[str]) -> dict[int, Point]:
    """By line. Only the set's own table, which users do not write, may have blank labels."""
    in_fractions = columns is _KEYPOINTS
    points, faults = {}, []
    for line, record in table.rows.items():
        name, *place, label = cells = [record[column] for column in columns]
        row, column = map(_fraction if in_fractions else _pixel, place)
        if name and (label or in_fractions) and row is not None and column is not None:
            frame = name.replace("\\", "/").rpartition("/")[2]
            points[line] = Point(frame, row, column, label, in_fractions)
        else:
            faults.append(f"line {line} ({', '.join(cells)})")
    if faults or not points:
        needs = "an image_name, a label, and a row and col in plain whole numbers"
        if in_fractions:
            needs = "a left_image_name, and two fractions from 0 to 1"
        raise DataError(f"Each point needs {needs}: {some(faults) or 'the table has no points'}.")
    return points


def _pixel(text: str) -> int | None:
    return int(float(text)) if _WHOLE_NUMBER.fullmatch(text) and float(text).is_integer() else None


def _fraction(text: str) -> float | None:
    with suppress(ValueError):
        if 0 <= (number := float(text.replace(",", "."))) <= 1:
            return number
    return None


def _mapped(
    points: dict[int, Point], table: Table, path: Path
) -> tuple[dict[int, Point], list[str]]:
    """The points with the classes that the label map gives them, less those that it drops."""
    label_map = read_table(path, ["class"], ["label", "cpc_label", "label_number"])
    keys = [key for key in ("label", "cpc_label", "label_number") if key in label_map.header]
    if not keys or (keys[0] == "label_number" and keys[0] not in table.header):
        raise DataError(f"{path} needs the columns label and class.")
    by_number = keys[0] == "label_number"
    own = [table.rows[n]["label_number"] if by_number else p.label for n, p in points.items()]
    spelt = one_spelling([*own, *(row[keys[0]] for row in label_map.rows.values())])
    own, listed = spelt[: len(own)], spelt[len(own) :]
    classes: dict[str, str] = {}
    for label, (line, row) in zip(listed, label_map.rows.items(), strict=True):
        if classes.setdefault(label, row["class"]) != row["class"]:
            raise DataError(f"Line {line} of {path} gives '{label}' a second class; keep one.")
    kept = {
        line: point._replace(label=new)
        for (line, point), label in zip(points.items(), own, strict=True)
        if (new := classes.get(label, point.label))
    }
    unusual = {
        f"Labels that {path.name} does not list were kept as they are": set(own) - classes.keys(),
        f"Labels in {path.name} that no point has": classes.keys() - set(own),
    }
    dropped = f"{len(points) - len(kept):,} of {len(points):,} points"
    return kept, [
        *label_map.notes,
        f"The classes are those of {path.name}, which drops {dropped}.",
        *findings(unusual),
    ]
