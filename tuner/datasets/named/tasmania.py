"""Frames with labelled points, such as the Tasmania set's: a sample is the patch round a point."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tuner.datasets.checking import copy_sets, image_faults, inspect_with_copies
from tuner.datasets.dataset import Dataset, ImageFacts, Region, Sample, Task
from tuner.datasets.filesystem import files_under, is_image_name
from tuner.datasets.images import FileImage
from tuner.datasets.patches import PATCH_SIDE
from tuner.datasets.splits import standard_splits, training_groups
from tuner.datasets.tables import TABLE_SUFFIXES, NoHeaderError, Table, read_table
from tuner.datasets.user_data import split_notes
from tuner.errors import DataError, bullets, some
from tuner.parallel import Workers

_COLUMNS = ("image_name", "row", "col", "label")
# Not 1.000, which some countries write for a thousand.
_NUMBER = re.compile(r"\d{1,9}(\.00?)?|\d(\.\d+)?[eE]\+?0*\d")


class Point(NamedTuple):
    frame: str
    row: int
    column: int
    label: str


def load_points(place: Path, split_seed: int, workers: Workers | None) -> Dataset | None:
    """`place` is the label table, with the frames under its folder, or a folder that holds both."""
    folder = place.parent if place.is_file() else place
    files = files_under(folder)
    table = read_table(place, _COLUMNS) if place.is_file() else _find_table(files)
    if table is None:
        return None
    listed = _points(table)
    frames = _frames({point.frame for point in listed}, files, folder)
    points = sorted(point._replace(frame=frames[point.frame].name) for point in listed)
    by_name = {frame.name: frame for frame in sorted(frames.values(), key=lambda f: f.name)}
    facts = inspect_with_copies(list(by_name.values()), workers)
    faults = image_faults((Sample(frame, "", "") for frame in by_name.values()), facts, PATCH_SIDE)
    if faults := faults + _points_outside(points, facts):
        raise DataError(bullets(f"The frames in {folder} cannot be used:", faults))

    regions = [_patch(point, facts[point.frame]) for point in points]
    samples = tuple(
        Sample(by_name[point.frame], point.label, point.frame, region=region)
        for point, region in zip(points, regions, strict=True)
    )
    members = [(name, "frame") for name in by_name]
    trained = training_groups(members, copy_sets(facts), split_seed, trained_per_tested=2)
    trains = [sample.group in trained for sample in samples]
    splits = standard_splits(samples, trains)
    if not splits:
        raise DataError(
            "The points must lie in at least two different frames, to be split by frame."
        )
    notes = [*table.notes, *split_notes(samples, trains)]
    moved = sum(
        (region.top + PATCH_SIDE // 2, region.left + PATCH_SIDE // 2) != (point.row, point.column)
        for point, region in zip(points, regions, strict=True)
    )
    if moved:
        notes.append(f"Patches moved inwards from a frame's edge: {moved} of {len(points)}.")
    tasks = (Task("classification", splits),)
    synthetic = any(fact.synthetic for fact in facts.values())
    return Dataset(
        "tasmania",
        samples,
        tasks,
        synthetic,
        notes=tuple(notes),
        drawn_split=True,
        decoded=True,
        facts=facts,
    )


def _find_table(files: Iterable[tuple[str, str]]) -> Table | None:
    tables = {}
    for name, path in files:
        if name.lower().endswith(TABLE_SUFFIXES):
            with suppress(NoHeaderError):
                tables[path] = read_table(Path(path), _COLUMNS)
    if len(tables) > 1:
        raise DataError(f"There are several label tables; give --data one of {some(tables)}.")
    return next(iter(tables.values()), None)


def _points(table: Table) -> list[Point]:
    points, faults = [], []
    for line, row in table.rows.items():
        place = [float(row[name]) for name in ("row", "col") if _NUMBER.fullmatch(row[name])]
        if row["image_name"] and row["label"] and sum(map(float.is_integer, place)) == 2:
            frame = row["image_name"].replace("\\", "/").rpartition("/")[2]
            points.append(Point(frame, int(place[0]), int(place[1]), row["label"]))
        else:
            faults.append(f"line {line} ({', '.join(row.values())})")
    if faults or not points:
        raise DataError(
            "Each point needs an image_name, a label, and a row and col in plain whole numbers: "
            f"{some(faults) or 'the table has no points'}."
        )
    return points


def _frames(
    names: Iterable[str], files: Iterable[tuple[str, str]], folder: Path
) -> dict[str, FileImage]:
    """The image that each name, with or without its extension, stands for."""
    candidates = defaultdict(list)
    for name, path in files:
        if is_image_name(name):
            own = name.rpartition("/")[2]
            for key in (own, own.rpartition(".")[0]):
                candidates[key].append(FileImage(path, own))
    frames = {}
    for name in names:
        first, *others = candidates.get(name) or [FileImage(folder / name, name)]
        if others:
            raise DataError(
                f"The frame '{name}' could be {first.path} or {others[0].path}; keep one."
            )
        frames[name] = first
    return frames


def _points_outside(points: Iterable[Point], facts: dict[str, ImageFacts]) -> list[str]:
    """A table that counts from one may name the row or column just past the last."""
    outside = [
        f"{point.frame} (row {point.row}, col {point.column})"
        for point in points
        if not (frame := facts[point.frame]).fault
        and (point.row > frame.height or point.column > frame.width)
    ]
    return [f"Points outside their frame: {some(outside)}"] if outside else []


def _patch(point: Point, frame: ImageFacts) -> Region:
    top = min(max(point.row - PATCH_SIDE // 2, 0), frame.height - PATCH_SIDE)
    left = min(max(point.column - PATCH_SIDE // 2, 0), frame.width - PATCH_SIDE)
    return Region(top, left, PATCH_SIDE, PATCH_SIDE)
