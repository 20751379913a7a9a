"""A dataset from labels in memory, and images that are arrays or paths."""

from collections.abc import Iterable
from os import PathLike

from numpy.typing import ArrayLike

from tuner.arguments import type_checked, whole_number
from tuner.datasets.dataset import Dataset
from tuner.datasets.images import ArrayImage
from tuner.datasets.labels import value_text
from tuner.datasets.manifest import file_entries
from tuner.datasets.tables import DataFrame
from tuner.datasets.user_data import LabelledImage, assemble, refuse_missing_values
from tuner.errors import DataError


@type_checked
def from_arrays(
    images: Iterable[ArrayLike | PathLike[str]],
    labels: Iterable[object],
    *,
    split: Iterable[str] | None = None,
    conditions: Iterable[object] | None = None,
    groups: Iterable[object] | None = None,
    folds: Iterable[object] | None = None,
    split_seed: int = 0,
) -> Dataset:
    """Makes a dataset from images and their labels. The arguments are a manifest's columns.

    Args:
        images: Grey, RGB or RGBA arrays on the 0..255 scale (uint16 is divided by 257) or Pillow
            images, whose order is kept; or the paths of image files, which are sorted.
        labels: The class of each image. 1 and 1.0 are one class.
        split: "train", "test" or "val" for each image. The default is to halve each class.
        conditions: Such as each image's light. Each condition is then tested against the others.
        groups: The specimen that each image shows. A drawn split never parts a group.
        folds: In place of a split: the fold in which each image is tested.
        split_seed: Seeds the split, if none is given.

    Returns:
        A dataset to give to `tune`, `evaluate`, `compare`, `analyze` or `predict`.

    Raises:
        TunerError: The columns differ in length, a value is missing, the images are floats in
            0..1, or no image is left to test.

    Example:
        >>> dataset = tuner.from_arrays(images, ["oak", "oak", "ash", "ash"], groups=[1, 2, 3, 4])
        >>> len(dataset.trained), len(dataset.tested)
        (2, 2)
    """
    seed = whole_number("split_seed", split_seed, 0)
    entries = array_entries(images, labels, split, conditions, groups, folds)
    return assemble(name_of(entries), entries, (), seed, None)


def array_entries(
    images: Iterable[ArrayLike | PathLike[str]],
    labels: Iterable[object],
    split: Iterable[str] | None = None,
    conditions: Iterable[object] | None = None,
    groups: Iterable[object] | None = None,
    folds: Iterable[object] | None = None,
) -> list[LabelledImage]:
    if isinstance(images, str | DataFrame) or not isinstance(images, Iterable):
        raise DataError(
            "With labels, images must be a list of arrays or of paths. A folder, a manifest or a "
            "DataFrame has its own labels: give it alone, or to tuner.load_dataset."
        )
    listed: list = list(images)
    given = {"labels": labels, "split": split, "conditions": conditions, "groups": groups}
    given["folds"] = folds
    columns = [_column(name, values, len(listed)) for name, values in given.items()]
    is_path = [isinstance(image, str | PathLike) for image in listed]
    if any(is_path):
        if not all(is_path):
            raise DataError(
                f"images must be all paths or all arrays, and image {is_path.index(False)} is no "
                "path. tuner.read_image gives a file's array."
            )
        return file_entries(list(zip(map(value_text, listed), *columns, strict=True)), None)
    entries = [
        LabelledImage(ArrayImage(array, f"image {index}"), *cells)
        for index, (array, *cells) in enumerate(zip(listed, *columns, strict=True))
    ]
    refuse_missing_values(entries)
    return entries


def name_of(entries: Iterable[LabelledImage]) -> str:
    """What results call a dataset that has no folder or file to be named after."""
    return "arrays" if all(isinstance(entry.source, ArrayImage) for entry in entries) else "files"


def _column(name: str, values: Iterable[object] | None, length: int) -> list[str]:
    if values is None:
        return [""] * length
    if isinstance(values, str | DataFrame) or not isinstance(values, Iterable):
        raise DataError(f"{name} must be a sequence with one value for each image.")
    cells = list(map(value_text, values))
    if len(cells) != length:
        raise DataError(f"There are {length} images but {len(cells)} values in {name}.")
    return cells
