"""From `--dataset` and `--data` to a dataset."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from tuner.arguments import type_checked, whole_number
from tuner.datasets.dataset import Dataset, FolderOptions
from tuner.datasets.filesystem import absolute, exists, is_folder, is_image_name, portable
from tuner.datasets.folders import Listing, read_folder
from tuner.datasets.folds import asked_resampling
from tuner.datasets.images import FileImage, images_under
from tuner.datasets.manifest import read_frame, read_manifest
from tuner.datasets.named.demo import load_demo
from tuner.datasets.named.kth import load_kth
from tuner.datasets.named.outex import load_outex
from tuner.datasets.named.rawfoot import load_rawfoot, looks_like_tiles
from tuner.datasets.named.registry import NAMED, data_folder, how_to_obtain, named_like, places
from tuner.datasets.named.tasmania import load_points
from tuner.datasets.named.usptex import load_usptex
from tuner.datasets.notes import NAMED_HINT
from tuner.datasets.tables import DataFrame
from tuner.datasets.user_data import assemble
from tuner.errors import DataError, unknown
from tuner.files import FilePath
from tuner.parallel import Workers
from tuner.passwords import HIDDEN, path_holds_password
from tuner.progress import Progress, silent

_ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".7z", ".rar")


class MissingDatasetError(DataError):
    """Nothing of a named dataset lies where it was looked for."""


@type_checked
def load_dataset(
    dataset: str | PathLike[str] | DataFrame,
    data: str | PathLike[str] | None = None,
    *,
    split_seed: int = 0,
    pattern: str | None = None,
    subfolder_groups: bool = True,
    protocol: str | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
    workers: Workers | None = None,
) -> Dataset:
    """Finds a dataset's images, labels and split, to look at or to use several times.

    Args:
        dataset: A name such as "usptex"; the path of a folder or a manifest; or a DataFrame with
            a manifest's columns.
        data: Where a named dataset lies. The default is $TUNER_DATA, or the user's data folder.
        split_seed: Seeds the split of data that comes without one.
        pattern: Reads labels, groups, conditions or splits from a folder's file names, as in
            "{label}_{group}_*".
        subfolder_groups: False says that the sub-folders of a class folder are not groups.
        protocol: For "kth-tips2b": "paper", "train-three" or "train-one".
        jobs: How many threads read the images. The default is one for each core.
        progress: Called with (stage, done, total, note) as the work goes on.
        workers: For tuner's own calls: threads that take the place of `jobs` and `progress`.

    Returns:
        A dataset to give to `tune`, `evaluate`, `compare`, `analyze` or `predict`. Each of its
        `samples` has a `name`, a `label`, a `group` and a `source` whose `read()` gives the pixels.
        Its `notes` say what was left out or looks wrong.

    Raises:
        TunerError: The dataset is not there, or its classes or its split cannot be told.

    Example:
        >>> dataset = tuner.load_dataset("demo")
        >>> len(dataset.samples), dataset.samples[0].label
        (512, 'synthetic-01')
    """
    split_seed = whole_number("split_seed", split_seed, 0)
    workers = workers or Workers(jobs, progress=progress)
    asked_resampling(None, None, None, protocol)
    if protocol is not None and not is_kth(dataset):
        raise DataError("--protocol is for --dataset kth-tips2b. For other data, give --folds.")
    if isinstance(dataset, DataFrame):
        if pattern is not None or data is not None:
            raise DataError("A DataFrame has its own paths and labels. Leave out pattern and data.")
        return assemble("files", *read_frame(dataset), split_seed, workers)
    name, root = locate(dataset, data)
    if name in NAMED and pattern is not None:
        raise DataError(f"--pattern is for a folder of your own; {name} has its own layout.")
    if name == "demo":
        return load_demo()
    if root is None:
        listing = read_entries(Path(name), FolderOptions(pattern, subfolder_groups))
        notes = listing.notes + _protocol_notes(listing)
        own = assemble(listing.name, listing.entries, notes, split_seed, workers, listing.folder)
        return replace(own, left_out=listing.left_out)
    loaders: dict[str, Callable[[Path], Dataset | None]] = {
        "rawfoot": load_rawfoot,
        "kth-tips2b": lambda place: load_kth(place, protocol or "paper"),
        "usptex": load_usptex,
        "outex": load_outex,
        "tasmania": lambda place: load_points(place, split_seed, workers),
    }
    for place in places(name, Path(root)):
        if loaded := loaders[name](place):
            return loaded
    raise MissingDatasetError(
        f"{NAMED[name].title} is not in {root} (looked for {NAMED[name].layout}). "
        f"Give its folder with --data, or put it under $TUNER_DATA. {how_to_obtain(name)}"
    )


def is_kth(dataset: object) -> bool:
    return isinstance(dataset, str) and dataset == "kth-tips2b"


def _protocol_notes(listing: Listing) -> list[str]:
    """For a named dataset that was given as a plain folder."""
    if listing.folder is None or any(entry.condition for entry in listing.entries):
        return []
    if looks_like_tiles(listing.name, [entry.source.name for entry in listing.entries]):
        return [
            "These look like RawFooT's tiles, and as a plain folder all their lights are mixed. "
            "For its nine tasks, give --dataset rawfoot and the folder as --data."
        ]
    if listing.folder.pattern is None and (known := named_like(listing.name)):
        return [
            f"This was read as a folder of class folders. For the protocol of "
            f"{NAMED[known].title}, give --dataset {known} and the folder as --data."
        ]
    return []


def read_entries(path: Path, options: FolderOptions, *, needs_test: bool = True) -> Listing:
    """What a folder or a manifest holds. No image is opened."""
    if path.is_dir():
        return read_folder(path, options, needs_test=needs_test)
    if options.pattern is not None:
        raise DataError(f"--pattern is for a folder, and {path} is a file.")
    if is_image_name(path.name) or path.suffix.lower() in _ARCHIVES:
        raise DataError(
            f"{path} is an image or an archive; give a folder of class folders or a manifest. "
            + NAMED_HINT
        )
    return Listing(portable(path.stem), *read_manifest(path))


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
