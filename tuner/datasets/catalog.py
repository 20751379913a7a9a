"""From `--dataset` and `--data` to a dataset."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from os import PathLike
from pathlib import Path

from tuner.datasets.dataset import Dataset, FolderOptions
from tuner.datasets.filesystem import absolute, exists, is_folder, is_image_name, portable
from tuner.datasets.folders import read_folder
from tuner.datasets.images import FileImage, images_under
from tuner.datasets.manifest import read_manifest
from tuner.datasets.named.demo import load_demo
from tuner.datasets.named.kth import load_kth
from tuner.datasets.named.outex import load_outex
from tuner.datasets.named.rawfoot import load_rawfoot
from tuner.datasets.named.registry import NAMED, data_folder, how_to_obtain, named_like, places
from tuner.datasets.named.tasmania import load_points
from tuner.datasets.named.usptex import load_usptex
from tuner.datasets.notes import NAMED_HINT
from tuner.datasets.user_data import LabelledImage, assemble
from tuner.errors import DataError, unknown
from tuner.files import FilePath
from tuner.parallel import Workers
from tuner.passwords import HIDDEN, path_holds_password

_ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".7z", ".rar")


class MissingDatasetError(DataError):
    """Nothing of a named dataset lies where it was looked for."""


def load_dataset(
    dataset: str | PathLike[str],
    data: str | PathLike[str] | None = None,
    *,
    split_seed: int = 0,
    pattern: str | None = None,
    subfolder_groups: bool = True,
    workers: Workers | None = None,
) -> Dataset:
    """A named dataset found in `data`, or the folder of class folders or manifest at a path."""
    name, root = locate(dataset, data)
    if name in NAMED and pattern is not None:
        raise DataError(f"--pattern is for a folder of your own; {name} has its own layout.")
    if name == "demo":
        return load_demo()
    if root is None:
        options = FolderOptions(pattern, subfolder_groups)
        own, entries, notes, folder = read_entries(Path(name), options)
        if folder and pattern is None and (known := named_like(own)):
            notes.append(
                f"This was read as a folder of class folders. For the protocol of "
                f"{NAMED[known].title}, give --dataset {known} and the folder as --data."
            )
        return assemble(own, entries, notes, split_seed, workers, folder)
    loaders: dict[str, Callable[[Path], Dataset | None]] = {
        "rawfoot": load_rawfoot,
        "kth-tips2b": load_kth,
        "usptex": load_usptex,
        "outex": load_outex,
        "tasmania": lambda place: load_points(place, split_seed, workers),
    }
    for place in places(name, Path(root)):
        if loaded := loaders[name](place):
            return loaded
    raise MissingDatasetError(
        f"{NAMED[name].title} is not in {root} (looked for {NAMED[name].layout}). "
        f"{how_to_obtain(name)} Give its folder with --data, or put it under $TUNER_DATA."
    )


def read_entries(
    path: Path, options: FolderOptions, *, needs_test: bool = True
) -> tuple[str, list[LabelledImage], list[str], FolderOptions | None]:
    """A folder's or manifest's own name, its labelled images, notes, and how a folder was read.

    No image is opened.
    """
    if path.is_dir():
        return portable(path.name), *read_folder(path, options, needs_test=needs_test)
    if options.pattern is not None:
        raise DataError(f"--pattern is for a folder, and {path} is a file.")
    if is_image_name(path.name) or path.suffix.lower() in _ARCHIVES:
        raise DataError(
            f"{path} is an image or an archive; give a folder of class folders or a manifest. "
            + NAMED_HINT
        )
    return portable(path.stem), *read_manifest(path), None


def dataset_files(dataset: str, data: str | None, near: Path) -> Iterator[FilePath]:
    """The files of a dataset that `locate` found, as far as it can still be read.

    A folder is listed only if it holds `near`. Tables are noted as inputs when they are read.
    """
    root = Path(data or dataset)
    if dataset == "demo" or (is_folder(root) and not near.resolve().is_relative_to(root.resolve())):
        return
    yield root
    with suppress(DataError):
        if data is not None:
            sources = {sample.source for sample in load_dataset(dataset, data).samples}
        elif is_folder(root):
            sources = {*images_under(root)}
        else:
            sources = {entry.source for entry in read_manifest(root)[0]}
        yield from (source.path for source in sources if isinstance(source, FileImage))


def locate(
    dataset: str | PathLike[str], data: str | PathLike[str] | None = None
) -> tuple[str, str | None]:
    """The two arguments in a form that finds the dataset from any working folder."""
    if isinstance(dataset, str) and dataset in NAMED:
        return dataset, None if dataset == "demo" else str(data_folder(data))
    given, path = os.fspath(dataset), absolute(dataset)
    if path_holds_password(given):
        raise DataError(f"The dataset's name {HIDDEN}. Name a store with --storage.")
    if not given or not exists(path):
        if Path(given).name != given or path.suffix:
            raise DataError(f"There is no folder or manifest at {given}.")
        error = unknown("dataset", given, NAMED)
        raise DataError(f"{error} There is no folder or manifest of that name either.")
    if data is not None:
        raise DataError(f"--data is only for the named datasets; {given} is already a path.")
    return str(path), None
