"""A folder of class folders, with or without train/ and test/ above them."""

import re
from pathlib import Path

from tuner.datasets.images import FileImage
from tuner.datasets.labelled import Entry
from tuner.datasets.listing import entries, exists, files_under, is_folder, is_image_name, portable
from tuner.datasets.wording import NAMED_HINT, findings
from tuner.errors import DataError

_SIDES = {"train", "test"}
_SIDE_WORD = re.compile("train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?")
_DOCUMENTS = (".txt", ".md", ".rst", ".pdf", ".html", ".csv", ".tsv", ".xlsx", ".json", ".xml")


def read_folder(folder: Path, *, needs_test: bool = True) -> tuple[list[Entry], list[str]]:
    """The labelled images, and notes on anything else that may have been meant as one."""
    images, others = [], []
    for name, path in files_under(folder):
        # A broken link may have stood for a whole class, so it is reported as a missing image.
        if is_image_name(name) or not exists(path):
            images.append(FileImage(path, name))
        elif not _is_document(name):
            others.append(name)
    tops = {image.name.split("/")[0] for image in images if "/" in image.name}
    has_sides = _has_sides(folder, {top.lower() for top in tops}, needs_test)
    found, unplaced = [], []
    for image in images:
        *above, _ = image.name.split("/")
        if has_sides and len(above) > 1 and above[0].lower() in _SIDES:
            found.append(Entry(image, label=above[1], split=above[0]))
        elif above and not has_sides:
            found.append(Entry(image, label=above[0]))
        else:
            unplaced.append(image.name)
    if not found:
        raise DataError(
            f"{folder} has no class folders with images. Put each class's images in a folder of "
            f"its own, or list them in a manifest with the columns path and label. {NAMED_HINT}"
        )
    subfolders = (portable(entry.name) for entry in entries(folder) if is_folder(entry))
    left_out = {
        "Images outside the class folders were left out": unplaced,
        "Files without an image's extension were left out": others,
        "Folders without images were left out": [name for name in subfolders if name not in tops],
    }
    return found, findings(left_out)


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
