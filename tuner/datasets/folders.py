"""A user's folder of images, whose sub-folders or file names give the classes and the split."""

import re
from os.path import commonprefix
from pathlib import Path

from tuner.datasets.dataset import FolderOptions
from tuner.datasets.filesystem import (
    entries,
    exists,
    files_under,
    is_folder,
    is_image_name,
    portable,
)
from tuner.datasets.images import FileImage
from tuner.datasets.notes import NAMED_HINT, findings
from tuner.datasets.patterns import NamePattern
from tuner.datasets.user_data import LabelledImage
from tuner.errors import DataError, some

_SIDES = {"train", "test"}
_SIDE_WORD = re.compile("train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?")
_DOCUMENTS = (".txt", ".md", ".rst", ".pdf", ".html", ".csv", ".tsv", ".xlsx", ".json", ".xml")


def read_folder(
    folder: Path, options: FolderOptions, *, needs_test: bool = True
) -> tuple[list[LabelledImage], list[str], FolderOptions]:
    """The labelled images, notes on whatever else may have been meant as one, and the options.

    In those options, `subfolder_groups` says whether there were any such groups.
    """
    pattern = None if options.pattern is None else NamePattern(options.pattern)
    named = pattern.fields if pattern else []
    images, others = [], []
    for name, path in files_under(folder):
        # A broken link may have stood for a whole class, so it is reported as a missing image.
        if is_image_name(name) or not exists(path):
            images.append(FileImage(path, name))
        elif not _is_document(name):
            others.append(name)
    tops = {image.name.split("/")[0] for image in images if "/" in image.name}
    has_sides = "split" not in named and _has_sides(folder, {t.lower() for t in tops}, needs_test)
    found, unplaced, unmatched = [], [], []
    below_class = []  # for each image found, the folders between its class folder and it
    for image in images:
        fields = pattern.read(image.name) if pattern else {}
        if fields is None:
            unmatched.append(image.name)
            continue
        above = image.name.split("/")[:-1]
        if has_sides and above and above[0].lower() in _SIDES:
            fields["split"] = above.pop(0)
        if above:
            fields.setdefault("label", above.pop(0))
        if "label" in fields and (not has_sides or "split" in fields):
            found.append(LabelledImage(image, **fields))
            below_class.append(above)
        else:
            unplaced.append(image.name)
    if pattern and unmatched and len(unmatched) == len(images):
        raise DataError(f"No image in {folder} matches '{pattern.text}': {some(unmatched, 3)}.")
    if not found:
        raise DataError(
            f"{folder} has no class folders with images. Put each class's images in a folder of "
            f"its own, or list them in a manifest with the columns path and label. {NAMED_HINT}"
        )
    subfolders = (portable(entry.name) for entry in entries(folder) if is_folder(entry))
    left_out = {
        "Images outside the class folders were left out": unplaced,
        "Images that do not match the pattern were left out": unmatched,
        "Files without an image's extension were left out": others,
        "Folders without images were left out": [name for name in subfolders if name not in tops],
    }
    wanted = options.subfolder_groups and not {"label", "group"}.intersection(named)
    groups = _subfolder_groups(below_class) if wanted else []
    if any(groups):
        found = [
            entry._replace(group=group or entry.source.name)
            for entry, group in zip(found, groups, strict=True)
        ]
    return found, findings(left_out), options._replace(subfolder_groups=any(groups))


def _subfolder_groups(folders: list[list[str]]) -> list[str]:
    """Each image's first sub-folder, passing over any that all share, as in CLASS/images/."""
    shared = len(commonprefix(folders))  # noqa: RUF071 (these are lists of names)
    return [own[shared] if len(own) > shared else "" for own in folders]


def _is_document(name: str) -> bool:
    own = name.rpartition("/")[2].lower()
    return own.endswith(_DOCUMENTS) or own.startswith(("readme", "licen"))


def _has_sides(folder: Path, tops: set[str], needs_test: bool) -> bool:
    if tops >= _SIDES or (tops == {"train"} and not needs_test):
        return True
    # Such as training_set and test_set, but not the classes strain and oval.
    patterns = {_SIDE_WORD.sub("/", top, count=1) for top in tops}
    if patterns == {"/"} or (len(tops) > 1 and len(patterns) == 1):
        raise DataError(
            f"The folders in {folder} ({', '.join(sorted(tops))}) look like a split, not classes. "
            "Name them train and test, or give the folder that holds the class folders."
        )
    return False
