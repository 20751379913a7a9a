"""Turns what a user calls a dataset into one, and describes it for the record."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike

from numpy.typing import ArrayLike

from tuner.datasets.arrays import from_arrays
from tuner.datasets.catalog import load_dataset, locate
from tuner.datasets.model import Dataset
from tuner.datasets.patches import patch_side
from tuner.datasets.survey import layout_digests
from tuner.errors import TunerError
from tuner.parallel import Workers
from tuner.progress import Progress
from tuner.records import DataRecord, StudyRecord

Location = str | PathLike[str] | None


@dataclass
class Reused:
    """A dataset for several calls with one `data` and split. Only the first loads it."""

    dataset: "DatasetLike"
    opened: tuple[Dataset, DataRecord] | None = None


DatasetLike = str | PathLike[str] | Dataset | Iterable[ArrayLike] | Reused


def place_of(dataset: DatasetLike, data: Location) -> tuple[str, str | None] | None:
    """Where a dataset lies, without reading it. None if it is in memory."""
    if isinstance(dataset, Reused):
        return place_of(dataset.dataset, data)
    return locate(dataset, data) if isinstance(dataset, str | PathLike) else None


def open_dataset(
    dataset: DatasetLike | None,
    labels: Iterable[object] | None,
    data: Location,
    split_seed: int,
    workers: Workers,
    progress: Progress,
) -> tuple[Dataset, DataRecord]:
    if isinstance(dataset, Reused):
        dataset.opened = dataset.opened or open_dataset(
            dataset.dataset, labels, data, split_seed, workers, progress
        )
        return dataset.opened
    if dataset is None:
        raise TunerError(
            "Give a --dataset: a name from `tuner data list`, such as demo, or the path of a "
            "folder of class folders or of a manifest."
        )
    if isinstance(dataset, str | PathLike | Dataset) != (labels is None):
        raise TunerError("Give labels with arrays of images, and with nothing else.")
    name = root = None
    if isinstance(dataset, str | PathLike):
        name, root = locate(dataset, data)
        loaded = load_dataset(name, root, split_seed=split_seed, workers=workers, progress=progress)
    elif isinstance(dataset, Dataset):
        loaded = dataset
    else:
        loaded = from_arrays(dataset, () if labels is None else labels, split_seed=split_seed)
    return loaded, DataRecord(
        name=loaded.name,
        dataset=name,
        data=root,
        synthetic=loaded.synthetic,
        classes=len({sample.label for sample in loaded.samples}),
        samples=len(loaded.samples),
        patch=patch_side(loaded.samples),
        notes=loaded.notes,
    )


def layout_changes(record: StudyRecord, dataset: Dataset) -> list[str]:
    """What differs from the study's data, pixels apart: its images, labels, split and so on."""
    known = {part.removeprefix("dataset's "): d for part, d in record.data.fingerprint.items()}
    return [part for part, digest in layout_digests(dataset).items() if known.get(part) != digest]
