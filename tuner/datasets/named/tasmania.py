"""Frames with labelled points, such as the Tasmania set's: a sample is the patch round a point."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from tuner.datasets.checking import copy_sets, image_faults, inspect_with_copies
from tuner.datasets.dataset import Dataset, ImageFacts, Region, Sample, Task
from tuner.datasets.filesystem import files_under, is_image_name
from tuner.datasets.images import FileImage
from tuner.datasets.named.point_tables import Point, read_points
from tuner.datasets.notes import pixel_notes
from tuner.datasets.patches import PATCH_SIDE
from tuner.datasets.splits import joining_groups, standard_splits, training_groups
from tuner.datasets.user_data import split_notes
from tuner.errors import DataError, bullets, some
from tuner.parallel import Workers


def load_points(place: Path, split_seed: int, workers: Workers | None) -> Dataset | None:
    """`place` is the point table, with the frames under its folder, or a folder that holds both."""
    folder = place.parent if place.is_file() else place
    files = files_under(folder)
    listed, notes = read_points(place, [Path(path) for _, path in files])
    if not listed:
        return None
    frames = _frames({point.frame for point in listed}, files, folder)
    by_name = {frame.name: frame for frame in sorted(frames.values(), key=lambda f: f.name)}
    facts = inspect_with_copies(list(by_name.values()), workers)
    named = (point._replace(frame=frames[point.frame].name) for point in listed)
    points = sorted(_in_pixels(point, facts[point.frame]) for point in named)
    faults = image_faults((Sample(frame, "", "") for frame in by_name.values()), facts, PATCH_SIDE)
    if faults := faults + _points_outside(points, facts):
        raise DataError(bullets(f"The frames in {folder} cannot be used:", faults))

    regions = [_patch(point, facts[point.frame]) for point in points]
    samples = tuple(
        Sample(by_name[point.frame], point.label, point.frame, region=region)
        for point, region in zip(points, regions, strict=True)
    )
    samples = joining_groups(samples, copy_sets(facts))
    members = [(name, "frame") for name in by_name]
    trained = training_groups(members, copy_sets(facts), split_seed, trained_per_tested=2)
    trains = [sample.group in trained for sample in samples]
    splits = standard_splits(samples, trains)
    if not splits:
        raise DataError(
            "The points must lie in at least two different frames, to be split by frame."
        )
    own = split_notes(samples, trains)
    notes += pixel_notes(facts) + own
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
        split_notes=tuple(own),
        drawn_split=True,
        decoded=True,
        facts=facts,
    )


def _in_pixels(point: Point, frame: ImageFacts) -> Point:
    if not point.in_fractions:
        return point
    row = min(int(point.row * frame.height), frame.height - 1)
    column = min(int(point.column * frame.width), frame.width - 1)
    return Point(point.frame, row, column, point.label)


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
    top = min(max(int(point.row) - PATCH_SIDE // 2, 0), frame.height - PATCH_SIDE)
    left = min(max(int(point.column) - PATCH_SIDE // 2, 0), frame.width - PATCH_SIDE)
    return Region(top, left, PATCH_SIDE, PATCH_SIDE)
