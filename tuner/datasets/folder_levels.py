"""Tells what a level of folders holds: the sides of a split, a wrapper, roles, folds or classes."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tuner.datasets.images import FileImage
from tuner.datasets.user_data import SIDES
from tuner.errors import DataError, some

_SIDE_WORD = re.compile("train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?")
# These match whole names only, since with_mask and cat_images are likely classes.
_PICTURES = re.compile(r"(images?|imgs?|jpegimages|rgb|originals?)[-_ ]?\d*", re.IGNORECASE)
_COMPANIONS = re.compile(
    r"(masks?|labels?|annotations?|gt|ground[-_ ]?truths?|seg|segmentations?(class|object)?"
    r"|trimaps?|depths?|thumbs|thumbnails?)[-_ ]?\d*",
    re.IGNORECASE,
)
_FOLD = re.compile(
    r"(k?fold|split|partition|cv)[-_ ]?(\d+|[a-z])|\d+[-_ ]?(fold|split)", re.IGNORECASE
)


@dataclass
class Placed:
    """An image on its way down the levels of its path."""

    image: FileImage
    fields: dict[str, str]  # its label, split and so on, as far as they are known
    folders: list[str]  # those above it that have not been given a meaning yet
    levels: dict[str, int] = field(default_factory=dict)  # where a pattern found its fields

    @property
    def passed(self) -> list[str]:
        """The folders above it that have been given a meaning."""
        return self.image.name.split("/")[: -len(self.folders) - 1]

    @property
    def subfolders(self) -> list[str]:
        """The folders below its class's, apart from any that a pattern has read."""
        first = self.levels["label"] + 1 if "label" in self.levels else len(self.passed)
        levels = enumerate(self.image.name.split("/")[:-1])
        return [name for n, name in levels if n >= first and n not in self.levels.values()]


def find_class_level(images: Sequence[Placed]) -> None:
    """Where a pattern read the labels from the files' names, finds any folders that repeat them."""
    paths = [placed.image.name.split("/")[:-1] for placed in images]
    if any(p.levels["label"] < len(path) for p, path in zip(images, paths, strict=True)):
        return
    labels = [placed.fields["label"] for placed in images]
    for level, names in enumerate(zip(*paths, strict=False)):
        if len({*names}) == len({*labels}) == len({*zip(names, labels, strict=True)}):
            for placed in images:
                placed.levels["label"] = level
            return


def next_folders(images: Sequence[Placed]) -> set[str]:
    return {placed.folders[0] for placed in images if placed.folders}


def pass_wrapper(images: Sequence[Placed], unless: Collection[str]) -> str | None:
    """Passes over the next folder, and gives its path, if it is alone and holds further folders."""
    inside = [placed for placed in images if placed.folders]
    names = next_folders(inside)
    deeper = sum(len(placed.folders) > 1 for placed in inside)
    if len(names) != 1 or names.pop().lower() in unless or 2 * deeper <= len(images):
        return None
    for placed in inside:
        del placed.folders[0]
    return "/".join(inside[0].passed)


def pass_wrappers_of_sides(images: Sequence[Placed]) -> list[str]:
    """As in train/images/CLASS. A side's only folder is a class if another side has it as one."""
    sides = defaultdict(list)
    for placed in images:
        sides[placed.fields.get("split")].append(placed)
    wrappers: list[str] = []
    while True:
        levels = [names for names in map(next_folders, sides.values()) if len(names) > 1]
        classes = {name.lower() for names in levels for name in names}
        passed = [path for side in sides.values() if (path := pass_wrapper(side, classes))]
        if not passed:
            return wrappers
        wrappers += passed


def are_sides(folder: Path | None, names: Collection[str], needs_test: bool) -> bool:
    """Whether these folders are a split. Raises if they look like one that cannot be read.

    They are in `folder`, or with None inside the class folders.
    """
    lowered = {name.lower() for name in names}
    if "train" in lowered and len(lowered.intersection(SIDES)) > 1:
        return True
    if lowered == {"train"} and not needs_test:
        return True
    # Such as training_set and test_set, but not the classes strain and oval.
    patterns = {_SIDE_WORD.sub("/", name, count=1) for name in lowered}
    if patterns == {"/"} or (len(lowered) > 1 and len(patterns) == 1):
        listed = ", ".join(sorted(lowered))
        raise DataError(
            f"The folders in {folder} ({listed}) look like a split, not classes. Name them train "
            "and test, or give the folder that holds the class folders."
            if folder
            else f"The class folders' sub-folders ({listed}) look like a split. Put every image in "
            "one named train or test, or add --no-subfolder-groups."
        )
    return False


def refuse_folds(folder: Path, images: Sequence[Placed]) -> None:
    """Refuses fold1 beside fold2, where the classes should be."""
    names = next_folders(images)
    folds = sorted(filter(_FOLD.fullmatch, names))
    if len(folds) > 1 and 2 * len(folds) >= len(names):
        raise _wrong_level(folder, images, folds, "folds", folds[0])


def refuse_roles(folder: Path, images: Sequence[Placed], are_classes: bool) -> None:
    """Refuses image beside mask. Unless these folders `are_classes`, only masks and such matter."""
    names = next_folders(images)
    companions = set(filter(_COMPANIONS.fullmatch, names))
    pictures = set(filter(_PICTURES.fullmatch, names))
    roles = companions | pictures
    if len(names) < 2 or 2 * len(roles) < len(names) or not (are_classes or companions):
        return
    # One such name alone may well be a class, unless it has class folders of its own.
    inner = {p.folders[1] for p in images if len(p.folders) > 1 and p.folders[0] in roles}
    if len(roles) > 1 or len(inner) > 1:
        meant = min(pictures or names - companions or names)
        raise _wrong_level(folder, images, sorted(names), "kinds of file", meant)


def _wrong_level(
    folder: Path, images: Sequence[Placed], names: Sequence[str], kind: str, meant: str
) -> DataError:
    inside = [placed for placed in images if placed.folders[:1] == [meant]]
    above, any_above = inside[0].passed, "*/" * len(inside[0].passed)
    seen = f"The folders in {folder.joinpath(*above)} ({some(names)}) look like {kind}"
    if "label" in inside[0].fields and above[-1:] == [inside[0].fields["label"]]:
        pattern = f"{'*/' * (len(above) - 1)}{{label}}/{meant}/*"
        return DataError(
            f"{seen}, not specimens. To use only {meant}, give --pattern {shlex.quote(pattern)}."
        )
    if any(name.lower() in SIDES for name in above) and inside[0].folders[1:]:
        remedy = f"--pattern {shlex.quote(f'{any_above}{meant}/{{label}}/*')}"
    else:
        remedy = f"--dataset {shlex.quote(str(folder.joinpath(*above, meant)))}"
    return DataError(
        f"{seen}, not classes. You probably mean {meant}: give {remedy}. If they really are "
        f"classes, give --pattern '{any_above}{{label}}/*'."
    )
