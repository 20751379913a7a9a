"""A dataset from images and labels in memory."""

from collections.abc import Iterable, Sequence
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from tuner.datasets.dataset import Dataset
from tuner.datasets.images import ArrayImage
from tuner.datasets.user_data import LabelledImage, assemble
from tuner.errors import DataError


def from_arrays(
    images: Iterable[ArrayLike],
    labels: Iterable[object],
    *,
    split: Iterable[str] | None = None,
    conditions: Iterable[object] | None = None,
    groups: Iterable[object] | None = None,
    split_seed: int = 0,
) -> Dataset:
    """The arguments are a manifest's columns, and its rules apply. The order is kept."""
    entries = array_entries(images, labels, split, conditions, groups)
    return assemble("arrays", entries, (), split_seed, None)


def array_entries(
    images: Iterable[ArrayLike],
    labels: Iterable[object],
    split: Iterable[str] | None = None,
    conditions: Iterable[object] | None = None,
    groups: Iterable[object] | None = None,
) -> list[LabelledImage]:
    arrays = list(images)
    if any(isinstance(array, str | PathLike) for array in arrays):
        raise DataError("images must be arrays. For files, give a folder or a manifest.")
    check_scale(arrays)
    given = {"labels": labels, "split": split, "conditions": conditions, "groups": groups}
    columns = [_column(name, values, len(arrays)) for name, values in given.items()]
    return [
        LabelledImage(ArrayImage(array, f"image {index}"), *cells)
        for index, (array, *cells) in enumerate(zip(arrays, *columns, strict=True))
    ]


def check_scale(arrays: Sequence[ArrayLike]) -> None:
    if arrays and all(map(_is_on_unit_scale, arrays)):
        raise DataError("Every image lies within 0..1; multiply them by 255, the betas' scale.")


def _is_on_unit_scale(array: ArrayLike) -> bool:
    is_float = isinstance(array, np.ndarray) and array.dtype.kind == "f"
    return is_float and bool(np.max(array, initial=0) <= 1)


def _column(name: str, values: Iterable[object] | None, length: int) -> list[str]:
    if values is None:
        return [""] * length
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise DataError(f"{name} must be a sequence with one value for each image.")
    cells = ["" if _is_blank(value) else str(value) for value in values]
    if len(cells) != length:
        raise DataError(f"There are {length} images but {len(cells)} values in {name}.")
    return cells


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, float | np.floating) and bool(np.isnan(value)))
