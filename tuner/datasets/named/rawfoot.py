"""RawFooT, as whole images or as tiles, in a folder or a tar archive: nine tasks, 478 splits."""

import re
import tarfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple

from tuner.datasets import png
from tuner.datasets.archives import check_archive_size
from tuner.datasets.dataset import Dataset, Region, Sample, Task
from tuner.datasets.filesystem import is_image_name, is_system_file, portable
from tuner.datasets.image_limits import ImageError
from tuner.datasets.images import FileImage
from tuner.datasets.named.file_names import Key, loose_files, match_files
from tuner.datasets.named.registry import RAWFOOT_DOWNLOAD
from tuner.datasets.notes import findings, partial_copy, same_specimens
from tuner.datasets.splits import condition_splits, sides
from tuner.errors import DataError, some

CLASSES, SIDE = 68, 800
_LIGHT = r"(0[1-9]|[1-3]\d|4[0-6])"
FILE_PATTERN = rf"(\d{{4}})-{_LIGHT}\.png"
_TILE_NAME = re.compile(rf"(?<!\d)(00\d\d)-{_LIGHT}(?!\d)")  # 00, so that no date matches
_SIDE_FOLDER = re.compile(r"(?<![^/])(train|test)/", re.IGNORECASE)
_GRID = tuple(product(range(4), repeat=2))

Files = Sequence[tuple[str, FileImage]]  # each file's place, and the image by its own name


def _lights(first: int, last: int) -> list[str]:
    return [f"{light:02}" for light in range(first, last + 1)]


def _pairs(first: int, last: int) -> list[tuple[str, str]]:
    return list(permutations(_lights(first, last), 2))


def _differ_in_both(a: str, b: str) -> bool:
    """Lights 32 to 40 are three colours at each of three angles."""
    (angle_a, colour_a), (angle_b, colour_b) = divmod(int(a) - 32, 3), divmod(int(b) - 32, 3)
    return angle_a != angle_b and colour_a != colour_b


# Each task's (training light, test light) pairs.
TASKS = {
    "1 no variation": [(light, light) for light in _lights(1, 46)],
    "2 intensity": _pairs(1, 4),
    "3 direction": _pairs(5, 13),
    "4 daylight": _pairs(14, 25),
    "5 LED": _pairs(26, 31),
    "6 daylight against LED": list(product(_lights(14, 25), _lights(26, 31))),
    "7 temperature or direction": _pairs(32, 40),
    "8 temperature and direction": [pair for pair in _pairs(32, 40) if _differ_in_both(*pair)],
    "9 multiple illuminants": _pairs(41, 43),
}


class _Tile(NamedTuple):
    """One file of the archive of tiles."""

    image: FileImage
    trains: bool


def load_rawfoot(place: Path) -> Dataset | None:
    """From the whole images if there are any, and otherwise from the tiles."""
    listings = []
    for listing in _listings(place):
        if files := match_files(listing, FILE_PATTERN):
            return _from_images(place, files)
        listings.append(listing)
    for listing in listings:
        if dataset := _from_tiles(place, listing):
            return dataset
    return None


def looks_like_tiles(folder: str, paths: Sequence[str]) -> bool:
    """Whether a folder with this name, and these images below it, is the archive of tiles."""
    is_named = "rawfoot" in folder.lower()
    return all(
        _SIDE_FOLDER.search(path) and (is_named or _TILE_NAME.search(path.rpartition("/")[2]))
        for path in paths
    ) and bool(paths)


def _from_images(place: Path, files: Mapping[Key, FileImage]) -> Dataset:
    copy = _examine(place, {label for label, _ in files}, files.keys(), "{}-{}.png")
    files = {key: image for key, image in files.items() if key[1] in copy.lights}
    (height, width), synthetic = _size_and_mark(files.values(), SIDE)
    samples, trains = _cut_into_tiles(files, height // 4, width // 4)
    shortfall = partial_copy("RawFooT", height * width, SIDE**2, "pixels an image")
    return _dataset(copy, samples, trains, synthetic, shortfall)


def _from_tiles(place: Path, files: Files) -> Dataset | None:
    tiles, unnamed = _find_tiles(place, files)
    if not tiles:
        if any("rawfoot" in name.lower() for name in unnamed) or (unnamed and place.is_file()):
            raise DataError(
                f"The tiles' file names do not give their class and light as CCCC-LL "
                f"({some(unnamed, 2)}), so RawFooT's nine tasks cannot be run. {RAWFOOT_DOWNLOAD}"
            )
        return None
    on_both_sides = {key for key, own in tiles.items() if len({t.trains for t in own}) == 2}
    labels = {label for label, _ in tiles}
    copy = _examine(place, labels, on_both_sides, "training or test tiles of {}-{}")
    samples, trains = [], []
    for (label, light), own in sorted(tiles.items()):
        if light in copy.lights:
            # Under every light, a class's tiles are taken to be named in the same order.
            for number, tile in enumerate(sorted(own, key=lambda tile: tile.image.name), 1):
                samples.append(Sample(tile.image, label, f"{label}/{number}", light))
                trains.append(tile.trains)
    images = [tile.image for key, own in tiles.items() if key[1] in copy.lights for tile in own]
    (height, width), synthetic = _size_and_mark(images, SIDE // 4)
    expected = len(labels) * len(copy.lights) * len(_GRID)
    shortfall = (
        *partial_copy("RawFooT", height * width, (SIDE // 4) ** 2, "pixels a tile"),
        *partial_copy("RawFooT", len(samples), expected, "tiles of these classes and lights"),
    )
    dataset = _dataset(copy, tuple(samples), trains, synthetic, shortfall)
    notes = (
        "The split is that of the tiles' train and test folders, and each tile's class and light "
        "are the CCCC-LL in its name.",
        *findings({"Tiles with no CCCC-LL in their names were left out": unnamed}),
    )
    return replace(dataset, notes=dataset.notes + notes)


def _find_tiles(place: Path, files: Files) -> tuple[dict[Key, list[_Tile]], list[str]]:
    """The images under train and test by class and light, and those whose names give neither."""
    tiles: dict[Key, list[_Tile]] = defaultdict(list)
    unnamed: dict[str, list[str]] = defaultdict(list)  # by the folder that holds train and test
    homes = set()
    for where, image in files:
        path = portable(Path(where).relative_to(place.parent).as_posix())
        if is_image_name(image.name) and (side := _SIDE_FOLDER.search(path)):
            home = path[: side.start()]
            if match := _TILE_NAME.search(image.name):
                named = replace(image, name=path[side.start() :])
                tiles[match.groups()].append(_Tile(named, side[1].lower() == "train"))
                homes.add(home)
            else:
                unnamed[home].append(path)
    if len(homes) > 1:
        raise DataError(
            f"There are two copies of the tiles: {some(sorted(homes))}. Give --data just one."
        )
    # Other datasets in the same data folder may have their own train and test.
    return tiles, [path for home in homes or list(unnamed) for path in unnamed[home]]


class _Copy(NamedTuple):
    """How much of RawFooT is there."""

    classes: int
    runnable: dict[str, list[tuple[str, str]]]  # those of `TASKS` that it has every image for
    lights: set[str]  # that those tasks use
    gaps: str  # what is missing, in words


def _examine(place: Path, labels: set[str], present: Collection[Key], wording: str) -> _Copy:
    missing = [key for key in product(sorted(labels), _lights(1, 46)) if key not in present]
    gaps = some(wording.format(*key) for key in missing)
    lacking = {light for _, light in missing}
    runnable = {name: pairs for name, pairs in TASKS.items() if all(map(lacking.isdisjoint, pairs))}
    if not runnable:
        raise DataError(f"No task can run on the copy of RawFooT in {place}. It lacks {gaps}.")
    lights = {light for pairs in runnable.values() for pair in pairs for light in pair}
    return _Copy(len(labels), runnable, lights, gaps)


def _dataset(
    copy: _Copy,
    samples: tuple[Sample, ...],
    trains: Sequence[bool],
    synthetic: bool,
    shortfall: Sequence[str],
) -> Dataset:
    """`shortfall` has the notes on any way in which the images are fewer or smaller."""
    classes, runnable, _, gaps = copy
    train, test = sides(samples, trains)
    missing_tasks = tuple(name for name in TASKS if name not in runnable)
    notes = []
    if synthetic:
        notes.append(
            "These images are a synthetic stand-in; the figures say nothing about RawFooT."
        )
    else:
        notes += partial_copy("RawFooT", classes, CLASSES, "classes")
        notes += shortfall
        notes.append(same_specimens("a class's tiles are cut from one view of it"))
    if missing_tasks:
        notes.append(f"This copy lacks {gaps}, so it cannot run: {'; '.join(missing_tasks)}.")
    return Dataset(
        "rawfoot-synthetic" if synthetic else "rawfoot",
        samples,
        tuple(Task(name, condition_splits(train, test, pairs)) for name, pairs in runnable.items()),
        synthetic=synthetic,
        paper=None if synthetic else "rawfoot",
        missing_tasks=missing_tasks,
        notes=tuple(notes),
        complete=classes == CLASSES and not (gaps or shortfall),
    )


def _listings(place: Path) -> Iterator[Files]:
    """The loose files, and then, only if they are asked for, those in RawFooT's archives."""
    if place.is_file():
        yield list(_members(place))
        return
    loose = loose_files(place)
    yield loose
    names = {Path(path): image.name.lower() for path, image in loose}
    archives = [p for p, name in names.items() if name.startswith("rawfoot") and ".tar" in name]
    for has_tiles in (False, True):
        chosen = [path for path in archives if ("tiles" in names[path]) == has_tiles]
        yield [member for path in chosen for member in _members(path)]


def _members(archive: Path) -> Iterator[tuple[str, FileImage]]:
    """Only the headers are read; an image is later read from its place in the archive."""
    try:
        with tarfile.open(archive, "r:") as tar:
            for count, member in enumerate(tar, 1):
                check_archive_size(member.offset_data + member.size, count)
                parts = [part for part in member.name.split("/") if part not in (".", "..")]
                if member.isfile() and parts and not any(map(is_system_file, parts)):
                    image = FileImage(archive, parts[-1], member.offset_data, member.size)
                    yield f"{archive}/{'/'.join(parts)}", image
    except (tarfile.TarError, OSError) as error:
        raise DataError(
            f"Cannot read {archive} as a plain tar archive ({error}). "
            "If it is compressed, unpack it; if it is incomplete, download it again."
        ) from error


def _size_and_mark(images: Iterable[FileImage], side: int) -> tuple[tuple[int, int], bool]:
    """The images' size, and whether any is marked as synthetic, from their first bytes."""
    heads = {}
    for image in images:
        with suppress(ImageError):  # `check_images` reports it later, with any other faults
            heads[image.name] = image.read_bytes(png.HEAD_BYTES)
    sizes = {name: size for name, head in heads.items() if (size := png.declared_size(head))}
    usual = Counter(sizes.values()).most_common(1)[0][0] if sizes else (side, side)
    if odd := [name for name, size in sizes.items() if size != usual]:
        raise DataError(
            f"Not {usual[1]} x {usual[0]} like RawFooT's other images: {', '.join(odd)}."
        )
    return usual, any(map(png.is_marked_synthetic, heads.values()))


def _cut_into_tiles(
    files: Mapping[Key, FileImage], height: int, width: int
) -> tuple[tuple[Sample, ...], list[bool]]:
    """The samples, and which of them train: a chessboard that starts at the top left."""
    regions = [Region(row * height, column * width, height, width) for row, column in _GRID]
    labels = {label for label, _ in files}
    groups = {label: [f"{label}/{tile + 1}" for tile in range(len(_GRID))] for label in labels}
    samples = tuple(
        Sample(image, label, group, light, region)
        for (label, light), image in files.items()
        for group, region in zip(groups[label], regions, strict=True)
    )
    return samples, [(row + column) % 2 == 0 for row, column in _GRID] * len(files)
