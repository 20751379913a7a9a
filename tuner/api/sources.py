"""Turns what a user calls a dataset into one, and describes it for the record."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from os import PathLike

from numpy.typing import ArrayLike

from tuner.datasets.arrays import from_arrays
from tuner.datasets.catalog import load_dataset, locate
from tuner.datasets.inspection import inspect_images
from tuner.datasets.listing import absolute
from tuner.datasets.model import Dataset
from tuner.datasets.patches import patch_side
from tuner.datasets.survey import layout_digests
from tuner.errors import TunerError
from tuner.parallel import Workers
from tuner.progress import Progress
from tuner.records import DataRecord, StudyRecord
from tuner.search.checks import whole_number

Location = str | PathLike[str] | None


@dataclass
class DataSource:
    """A dataset as the user gives it, with the options that say how to read it.

    None stands for an option that was not given. The dataset is loaded once, however often it is
    opened, so several calls can share one source.
    """

    dataset: "DatasetLike | None"
    labels: Iterable[object] | None = None
    data: Location = None
    split_seed: int | None = None
    pattern: str | None = None
    subfolder_groups: bool | None = None
    _opened: tuple[Dataset, DataRecord] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.split_seed is not None:
            self.split_seed = whole_number("split_seed", self.split_seed, 0)

    @property
    def place(self) -> object:
        """What tells it from other datasets, without reading it. None if it is in memory."""
        if isinstance(self.dataset, DataSource):
            return self.dataset.place
        if not isinstance(self.dataset, str | PathLike):
            return None
        return locate(self.dataset, self.data), self.pattern, self.subfolder_groups is not False

    def or_own(self, record: StudyRecord, moved: bool = False) -> "DataSource":
        """With the study's own dataset and split wherever no other was given.

        `moved` says that a dataset that was given is the study's own, in another place.
        """
        own, source = record.data, replace(self)
        if self.split_seed is None:
            source.split_seed = record.settings.split_seed
        if self.dataset is None:
            if own.dataset is None:
                raise TunerError(
                    f"The images of '{record.study}' were in memory. Give them again with their "
                    "labels, or give another dataset."
                )
            source.dataset, source.data = own.dataset, self.data or own.data
        path = source.dataset
        if moved or (isinstance(path, str | PathLike) and str(absolute(path)) == own.dataset):
            source.pattern = self.pattern or own.pattern
            if self.subfolder_groups is None:
                source.subfolder_groups = own.subfolder_groups
        return source

    def open(self, workers: Workers, progress: Progress) -> tuple[Dataset, DataRecord]:
        if isinstance(self.dataset, DataSource):
            return self.dataset.open(workers, progress)
        self._opened = self._opened or self._load(workers, progress)
        return self._opened

    def _load(self, workers: Workers, progress: Progress) -> tuple[Dataset, DataRecord]:
        dataset, seed = self.dataset, self.split_seed or 0
        if dataset is None or isinstance(dataset, DataSource):
            raise TunerError(
                "Give a --dataset: a name from `tuner data list`, such as demo, or the path of a "
                "folder of class folders or of a manifest."
            )
        if isinstance(dataset, str | PathLike | Dataset) != (self.labels is None):
            raise TunerError("Give labels with arrays of images, and with nothing else.")
        if isinstance(dataset, str | PathLike):
            name, root = locate(dataset, self.data)
            loaded = load_dataset(
                name, root, split_seed=seed, pattern=self.pattern,
                subfolder_groups=self.subfolder_groups is not False,
                workers=workers, progress=progress,
            )  # fmt: skip
            return loaded, self._describe(loaded, name, root)
        if self.pattern is not None:
            raise TunerError("pattern is for a folder, and these images are in memory.")
        if isinstance(dataset, Dataset):
            loaded = _up_to_date(dataset, workers, progress)
        else:
            loaded = from_arrays(
                dataset, () if self.labels is None else self.labels, split_seed=seed
            )
        return loaded, self._describe(loaded, None, None)

    def _describe(self, dataset: Dataset, name: str | None, root: str | None) -> DataRecord:
        return DataRecord(
            name=dataset.name,
            dataset=name,
            data=root,
            synthetic=dataset.synthetic,
            classes=len({sample.label for sample in dataset.samples}),
            samples=len(dataset.samples),
            patch=patch_side(dataset.samples),
            notes=dataset.notes,
            pattern=self.pattern,
            subfolder_groups=self.subfolder_groups is not False,
            groups=len({sample.surface for sample in dataset.samples}),
            rendered=dataset.rendered,
        )


DatasetLike = str | PathLike[str] | Dataset | Iterable[ArrayLike] | DataSource


def _up_to_date(dataset: Dataset, workers: Workers, progress: Progress) -> Dataset:
    """The user may have edited its arrays or files since it was made, so they are read again."""
    if dataset.facts is None or dataset.rebuild is None:
        return replace(dataset)  # which forgets what was surveyed
    now = inspect_images((s.source for s in dataset.samples), workers, progress, by_pixels=True)
    unchanged = all(fact.digest == dataset.facts[name].digest for name, fact in now.items())
    return dataset if unchanged else dataset.rebuild()


def layout_changes(record: StudyRecord, dataset: Dataset) -> list[str]:
    """What differs from the study's data, pixels apart: its images, labels, split and so on."""
    known = {part.removeprefix("dataset's "): d for part, d in record.data.fingerprint.items()}
    return [part for part, digest in layout_digests(dataset).items() if known.get(part) != digest]
