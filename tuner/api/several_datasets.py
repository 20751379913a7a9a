"""Shares one set of options out among several datasets."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, TypeVar

from msgspec import structs

from tuner.api.sources import DataSource
from tuner.datasets.catalog import is_kth
from tuner.datasets.dataset import Dataset
from tuner.datasets.filesystem import absolute, is_folder
from tuner.datasets.named.registry import NAMED
from tuner.datasets.tables import DataFrame
from tuner.records import Resampling

T = TypeVar("T")


def several_sources(listed: Any, given: DataSource) -> list[DataSource]:
    """A source for each of a list of datasets, with those of the `given` options that apply."""
    kinds = str | PathLike | Dataset | DataFrame
    is_list = given.labels is None and isinstance(listed, list | tuple) and len(listed) > 0
    if not (is_list and all(isinstance(dataset, kinds) for dataset in listed)):
        return [replace(given, dataset=listed)]
    return [
        replace(
            given,
            dataset=dataset,
            data=_if_for(_is_named, dataset, listed, given.data),
            pattern=_if_for(_is_folder, dataset, listed, given.pattern),
            resampling=_resampling_for(dataset, listed, given.resampling),
        )
        for dataset in listed
    ]


def _is_named(dataset: object) -> bool:
    return isinstance(dataset, str) and dataset in NAMED


def _is_folder(dataset: object) -> bool:
    return (
        isinstance(dataset, str | PathLike)
        and not _is_named(dataset)
        and is_folder(absolute(dataset))
    )


def _if_for(
    takes: Callable[[object], bool], dataset: object, listed: Sequence[object], option: T
) -> T | None:
    """The option if this dataset takes it; or if none does, so that it is refused."""
    return option if takes(dataset) or not any(map(takes, listed)) else None


def _resampling_for(
    dataset: object, listed: Sequence[object], asked: Resampling | None
) -> Resampling | None:
    """Among several datasets, a protocol is for KTH-TIPS2-b, and folds or splits for the others."""
    if asked is None or asked.protocol is None or len(listed) == 1 or not any(map(is_kth, listed)):
        return asked
    if is_kth(dataset):
        return Resampling(protocol=asked.protocol)
    return structs.replace(asked, protocol=None)
