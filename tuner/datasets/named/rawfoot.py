"""RawFooT, from a folder or its tar archive: 16 tiles an image, nine tasks, 478 splits."""

import tarfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import permutations, product
from pathlib import Path

from tuner.datasets import png
from tuner.datasets.archives import check_archive_size
from tuner.datasets.dataset import Dataset, Region, Sample, Task
from tuner.datasets.decoding import ImageError
from tuner.datasets.filesystem import is_litter
from tuner.datasets.images import FileImage
from tuner.datasets.named.file_names import Key, loose_files, match_files
from tuner.datasets.notes import partial_copy, same_specimens
from tuner.datasets.splits import condition_splits, sides
from tuner.errors import DataError, some

CLASSES, SIDE = 68, 800
FILE_PATTERN = r"(\d{4})-(0[1-9]|[1-3]\d|4[0-6])\.png"
_GRID = tuple(product(range(4), repeat=2))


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


def load_rawfoot(place: Path) -> Dataset | None:
    files = _find(place)
    if not files:
        return None
    labels = sorted({label for label, _ in files})
    missing = [key for key in product(labels, _lights(1, 46)) if key not in files]
    gaps = some("{}-{}.png".format(*key) for key in missing)
    lacking = {light for _, light in missing}
    runnable = {name: pairs for name, pairs in TASKS.items() if all(map(lacking.isdisjoint, pairs))}
    if not runnable:
        raise DataError(f"No task can run on the copy of RawFooT in {place}. It lacks {gaps}.")
    used = {light for pairs in runnable.values() for pair in pairs for light in pair}
    files = {key: image for key, image in files.items() if key[1] in used}
    (height, width), synthetic = _size_and_mark(files)
    samples, trains = _tiles(files, height // 4, width // 4)
    train, test = sides(samples, trains)
    missing_tasks = tuple(name for name in TASKS if name not in runnable)

    notes = []
    if synthetic:
        notes.append(
            "These images are a synthetic stand-in; the figures say nothing about RawFooT."
        )
    else:
        notes += partial_copy("RawFooT", len(labels), CLASSES, "classes")
        notes += partial_copy("RawFooT", height * width, SIDE**2, "pixels an image")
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
        complete=not missing and (len(labels), height, width) == (CLASSES, SIDE, SIDE),
    )


def _find(place: Path) -> dict[Key, FileImage]:
    if place.is_file():
        return match_files(_members(place), FILE_PATTERN)
    loose = loose_files(place)
    if files := match_files(loose, FILE_PATTERN):
        return files
    names = {Path(path): image.name.lower() for path, image in loose}
    archives = [p for p, name in names.items() if name.startswith("rawfoot") and ".tar" in name]
    return match_files((member for path in archives for member in _members(path)), FILE_PATTERN)


def _members(archive: Path) -> Iterator[tuple[str, FileImage]]:
    """Only the headers are read; an image is later read from its place in the archive."""
    try:
        with tarfile.open(archive, "r:") as tar:
            for count, member in enumerate(tar, 1):
                check_archive_size(member.offset_data + member.size, count)
                parts = [part for part in member.name.split("/") if part not in (".", "..")]
                if member.isfile() and parts and not any(map(is_litter, parts)):
                    image = FileImage(archive, parts[-1], member.offset_data, member.size)
                    yield f"{archive}:{member.name}", image
    except (tarfile.TarError, OSError) as error:
        raise DataError(
            f"Cannot read {archive} as a plain tar archive ({error}). "
            "If it is compressed, unpack it; if it is incomplete, download it again."
        ) from error


def _size_and_mark(files: Mapping[Key, FileImage]) -> tuple[tuple[int, int], bool]:
    """The images' size, and whether any is marked as synthetic, from their first bytes."""
    heads = {}
    for image in files.values():
        with suppress(ImageError):  # the check_images names it, with every other fault
            heads[image.name] = image.read_bytes(png.HEAD_BYTES)
    sizes = {name: size for name, head in heads.items() if (size := png.declared_size(head))}
    usual = Counter(sizes.values()).most_common(1)[0][0] if sizes else (SIDE, SIDE)
    if odd := [name for name, size in sizes.items() if size != usual]:
        raise DataError(
            f"Not {usual[1]} x {usual[0]} like RawFooT's other images: {', '.join(odd)}."
        )
    return usual, any(map(png.is_marked_synthetic, heads.values()))


def _tiles(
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
