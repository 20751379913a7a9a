"""A user's folder of images, whose sub-folders or file names give the classes and the split."""

import shlex
from collections.abc import Mapping, Sequence
from itertools import takewhile
from os.path import commonprefix
from pathlib import Path
from typing import NamedTuple

from tuner.datasets.dataset import FolderOptions
from tuner.datasets.filesystem import (
    entries,
    exists,
    files_under,
    is_folder,
    is_image_name,
    portable,
)
from tuner.datasets.folder_levels import (
    Placed,
    are_sides,
    find_class_level,
    next_folders,
    pass_wrapper,
    pass_wrappers_of_sides,
    refuse_folds,
    refuse_roles,
)
from tuner.datasets.images import FileImage
from tuner.datasets.notes import NAMED_HINT, class_list, findings
from tuner.datasets.patterns import NamePattern, fitting_patterns
from tuner.datasets.user_data import SIDES, LabelledImage
from tuner.errors import DataError, some

NAMES_IN_A_NOTE = 30
_DOCUMENTS = (".txt", ".md", ".rst", ".pdf", ".html", ".csv", ".tsv", ".xlsx", ".json", ".xml")


class Listing(NamedTuple):
    """What a folder or a table holds, before any image is opened."""

    name: str
    entries: list[LabelledImage]
    notes: list[str]
    # How a folder was read. Its `subfolder_groups` says whether there were any such groups.
    folder: FolderOptions | None = None
    left_out: Mapping[str, Sequence[str]] = {}  # the names of a folder's other files, by reason


def read_folder(folder: Path, options: FolderOptions, *, needs_test: bool = True) -> Listing:
    """Reads the levels in order: any wrapper, any split, another wrapper, classes, and groups."""
    pattern = None if options.pattern is None else NamePattern(options.pattern)
    named = pattern.fields if pattern else []
    images, others = _images_and_others(folder)
    matched, unmatched = _match(folder, images, pattern)
    wrappers = []
    while wrapper := pass_wrapper(images, SIDES):
        wrappers.append(wrapper)
    has_sides = "split" not in named and _take_sides(folder, images, needs_test)
    sided = [placed for placed in matched if not has_sides or "split" in placed.fields]
    if "label" not in named:
        wrappers += _take_labels(folder, sided)
    elif pattern and "/" not in pattern.text:
        refuse_roles(folder, sided, are_classes=False)
    found = [placed for placed in sided if "label" in placed.fields]
    if not found or (needs_test and pattern is None):
        _refuse_flat_folder(folder, sided, found)
    unlabelled = _unlabelled_side(folder, images, found, needs_test) if has_sides else set()
    found = [placed for placed in found if placed.image.name not in unlabelled]

    used = {placed.image.name for placed in found} | unlabelled
    tops = {placed.image.name.split("/")[0] for placed in images}
    subfolders = (portable(entry.name) for entry in entries(folder) if is_folder(entry))
    left_out = {
        "Images outside the class folders": [
            placed.image.name for placed in matched if placed.image.name not in used
        ],
        "Images that do not match the pattern": [n for n in unmatched if n not in unlabelled],
        "Unlabelled images, which `tuner predict` can label,": sorted(unlabelled),
        "Files without an image's extension": others,
        "Folders without images": [name for name in subfolders if name not in tops],
    }
    left_out = {f"{what} were left out": names for what, names in left_out.items() if names}
    notes = [_left_out_note(reason, names) for reason, names in left_out.items()]
    if "label" not in named:
        notes += findings({"Lone folders were looked through, not taken for classes": wrappers})

    if "label" in named:
        find_class_level(found)
    grouped = options.subfolder_groups and _read_subfolders(found, needs_test)
    labelled = [LabelledImage(placed.image, **placed.fields) for placed in found]
    how = options._replace(subfolder_groups=grouped)
    return Listing(portable(folder.name), labelled, notes, how, left_out)


def _images_and_others(folder: Path) -> tuple[list[Placed], list[str]]:
    """The images, and the names of the other files that may have been meant as images."""
    images, others = [], []
    for name, path in files_under(folder):
        # A broken link may have stood for a whole class, so it is reported as a missing image.
        if is_image_name(name) or not exists(path):
            images.append(Placed(FileImage(path, name), {}, name.split("/")[:-1]))
        elif not _is_document(name):
            others.append(name)
    return images, others


def _match(
    folder: Path, images: list[Placed], pattern: NamePattern | None
) -> tuple[list[Placed], list[str]]:
    """The images that match, now with the pattern's fields, and the names of those that do not."""
    if pattern is None:
        return images, []
    matched, unmatched = [], []
    for placed in images:
        if (fields := pattern.read(placed.image.name)) is None:
            unmatched.append(placed.image.name)
        else:
            placed.fields, placed.levels = fields, pattern.levels(placed.image.name)
            matched.append(placed)
    if unmatched and not matched:
        raise DataError(
            f"No image in {folder} matches '{pattern.text}': {some(unmatched, 3)}."
            + _pattern_advice(unmatched)
        )
    return matched, unmatched


def _take_sides(folder: Path, images: Sequence[Placed], needs_test: bool) -> bool:
    """Gives the images their split, if the next folders are one."""
    if not are_sides(folder, next_folders(images), needs_test):
        return False
    for placed in images:
        if placed.folders and placed.folders[0].lower() in SIDES:
            placed.fields["split"] = placed.folders.pop(0)
    return True


def _take_labels(folder: Path, images: Sequence[Placed]) -> list[str]:
    """Gives the images their class folder's name. Returns the wrappers that were passed over."""
    for placed in images:  # a folder that a pattern has read is no class
        while placed.folders and len(placed.passed) in placed.levels.values():
            del placed.folders[0]
    wrappers = pass_wrappers_of_sides(images)
    refuse_folds(folder, images)
    refuse_roles(folder, images, are_classes=True)
    for placed in images:
        if placed.folders:
            placed.fields["label"] = placed.folders.pop(0)
    refuse_roles(folder, images, are_classes=False)  # as in CLASS/images beside CLASS/masks
    return wrappers


def _side(placed: Placed) -> str:
    return placed.fields.get("split", "train").lower()


def _refuse_flat_folder(folder: Path, images: Sequence[Placed], found: Sequence[Placed]) -> None:
    """Raises if there are no class folders, or only one whose file names give several classes."""
    classes = {placed.fields["label"] for placed in found if _side(placed) == "train"}
    if len(classes) > 1:
        return
    training = [placed for placed in images if _side(placed) == "train"]
    names = [placed.image.name for placed in training]
    sides = sorted({placed.fields["split"] for placed in images if "split" in placed.fields})
    advice = _pattern_advice(names)
    if classes and not advice:
        return  # a single class is reported later, with any other faults
    cause = f"{folder} has no class folders with images."
    if len(sides) > 1:
        cause = f"The folders in {folder} ({some(sides)}) look like a split, with no class folders."
        tested = [placed.image.name for placed in images if _side(placed) != "train"]
        if advice and not _share_classes(names, tested):
            advice += f" The other images have no labels, so add {_train_option(folder, training)}."
    raise DataError(
        f"{cause}{advice} {'Otherwise, put' if advice else 'Put'} each class's images in a folder "
        f"of its own, or list them in a manifest with the columns path and label. {NAMED_HINT}"
    )


def _pattern_advice(names: Sequence[str]) -> str:
    offers = [
        f"--pattern {shlex.quote(text)} reads {len(sizes):,} classes: {class_list(sizes, 3)}"
        for text, sizes in fitting_patterns(names).items()
    ]
    return f" From the file names, {'; or '.join(offers[:2])}." if offers else ""


def _share_classes(training: Sequence[str], tested: Sequence[str]) -> bool:
    """Whether the pattern that best fits the training files finds their classes in the others."""
    text, classes = next(iter(fitting_patterns(training).items()))
    return any(found["label"] in classes for found in map(NamePattern(text).read, tested) if found)


def _train_option(folder: Path, training: Sequence[Placed]) -> str:
    parts = training[0].image.name.split("/")
    side = parts[: parts.index(training[0].fields["split"]) + 1]
    return f"--dataset {shlex.quote(str(folder.joinpath(*side)))}"


def _unlabelled_side(
    folder: Path, images: Sequence[Placed], found: Sequence[Placed], needs_test: bool
) -> set[str]:
    """The names of the images on any side that has no classes. Raises if none is left to test.

    Labels that no training image has are no classes either, if there is only one (test/unknown/)
    or if each image has its own (a pattern has read its serial number).
    """
    labels: dict[str, list[str]] = {side: [] for side in SIDES}
    for placed in found:
        labels[_side(placed)].append(placed.fields["label"])
    trained = set(labels.pop("train"))
    bare = {
        side
        for side, own in labels.items()
        if len(set(own)) in (1, len(own)) and trained.isdisjoint(own)
    }
    unlabelled = [placed for placed in images if _side(placed) in bare]
    if trained and unlabelled and needs_test and bare == labels.keys():
        training = [placed for placed in found if _side(placed) == "train"]
        names = some((placed.image.name for placed in unlabelled), 3)
        raise DataError(
            f"The images in {unlabelled[0].fields['split']}/ are unlabelled ({names}), so no "
            f"accuracy can be measured on them. Give {_train_option(folder, training)}, which "
            "holds out half of that; then label them with `tuner predict`."
        )
    return {placed.image.name for placed in unlabelled}


def _left_out_note(reason: str, names: Sequence[str]) -> str:
    note = f"{reason}: {some(names, NAMES_IN_A_NOTE)}."
    return f"{note} `tuner data check` lists them all." if len(names) > NAMES_IN_A_NOTE else note


def _read_subfolders(images: Sequence[Placed], needs_test: bool) -> bool:
    """Takes any split and then any groups from the folders inside the classes'. True if groups."""
    # Where the test images are not needed they may be gone, and `train` is then no wrapper.
    below = _unshared([placed.subfolders for placed in images], None if needs_test else "train")
    known = {field for placed in images for field in placed.fields}
    names = {own[0] for own in below if own}
    if known.isdisjoint(("split", "fold")) and are_sides(None, names, needs_test):
        for placed, own in zip(images, below, strict=True):
            placed.fields["split"] = own.pop(0) if own else ""
        below = _unshared(below)
    if "group" in known or not any(below):
        return False
    for placed, own in zip(images, below, strict=True):
        # An image is not taken for a specimen of its own if other conditions may show it too.
        alone = "" if "condition" in known else placed.image.name
        placed.fields["group"] = own[0] if own else alone
    return True


def _unshared(folders: list[list[str]], until: str | None = None) -> list[list[str]]:
    """Without the levels that all images share, as in CLASS/images/."""
    shared = commonprefix(folders)  # noqa: RUF071 (these are lists of names)
    count = len([*takewhile(lambda name: name.lower() != until, shared)])
    return [own[count:] for own in folders]


def _is_document(name: str) -> bool:
    own = name.rpartition("/")[2].lower()
    return own.endswith(_DOCUMENTS) or own.startswith(("readme", "licen"))
