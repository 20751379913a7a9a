"""Turns what a user calls a dataset into one, and describes it for the record."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from os import PathLike

from numpy.typing import ArrayLike

from tuner.arguments import whole_number
from tuner.datasets.arrays import from_arrays
from tuner.datasets.catalog import is_kth, load_dataset, locate
from tuner.datasets.checking import inspect_images
from tuner.datasets.dataset import Dataset
from tuner.datasets.filesystem import absolute
from tuner.datasets.fingerprint import layout_changes
from tuner.datasets.folds import resampled
from tuner.datasets.patches import patch_side
from tuner.datasets.tables import DataFrame
from tuner.errors import TunerError
from tuner.files import FilePath
from tuner.parallel import Workers
from tuner.records import DataRecord, Resampling, StudyRecord


@dataclass
class DataSource:
    """A dataset as the user gives it, with the options that say how to read it.

    None stands for an option that was not given. The dataset is loaded once, however often it is
    opened, so several calls can share one source.
    """

    dataset: "DatasetLike | None"
    labels: Iterable[object] | None = None
    data: FilePath | None = None
    split_seed: int | None = None
    pattern: str | None = None
    subfolder_groups: bool | None = None
    resampling: Resampling | None = None
    study: StudyRecord | None = None  # whose split is wanted, if these prove to be its images
    reused: bool = True  # whether later studies may be expected on the same images
    _opened: tuple[Dataset, DataRecord] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.split_seed is not None:
            self.split_seed = whole_number("split_seed", self.split_seed, 0)

    @classmethod
    def of(cls, dataset: Dataset, reused: bool) -> "DataSource":
        """For images that have only just been read, and so need not be read again."""
        source = cls(dataset, reused=reused)
        source._opened = dataset, source._describe(dataset, None, None)
        return source

    @property
    def place(self) -> object:
        """What tells it from other datasets, without reading it. None if it is in memory."""
        if isinstance(self.dataset, DataSource):
            return self.dataset.place
        if not isinstance(self.dataset, str | PathLike):
            return None
        options = self.pattern, self.subfolder_groups is not False, self.resampling
        return locate(self.dataset, self.data), options

    def is_own(self, record: StudyRecord) -> bool:
        """Whether it names the dataset that the study was tuned on."""
        path = self.dataset
        return isinstance(path, str | PathLike) and record.data.dataset in (
            path,
            str(absolute(path)),
        )

    def or_own(self, record: StudyRecord, moved: bool = False) -> "DataSource":
        """With the study's own dataset and split wherever no other was given.

        `moved` says that a dataset that was given is the study's own, in another place.
        """
        own, source = record.data, replace(self, study=record)
        if self.split_seed is None:
            source.split_seed = record.settings.split_seed
        if self.dataset is None:
            if own.dataset is None:
                raise TunerError(
                    f"The images of '{record.study}' were in memory. Give them again with their "
                    "labels, or give another dataset."
                )
            source.dataset, source.data = own.dataset, self.data or own.data
        if moved or source.is_own(record):
            source.resampling = self.resampling or own.resampling
            source.pattern = self.pattern or own.pattern
            if self.subfolder_groups is None:
                source.subfolder_groups = own.subfolder_groups
        return source

    def open(self, workers: Workers) -> tuple[Dataset, DataRecord]:
        if isinstance(self.dataset, DataSource):
            return self.dataset.open(workers)
        self._opened = self._opened or self._load(workers)
        return self._opened

    def _load(self, workers: Workers) -> tuple[Dataset, DataRecord]:
        dataset, seed = self.dataset, self.split_seed or 0
        if dataset is None or isinstance(dataset, DataSource):
            raise TunerError(
                "Give a --dataset: a name from `tuner data list`, such as demo, or the path of a "
                "folder of class folders or of a manifest."
            )
        if isinstance(dataset, str | PathLike | Dataset | DataFrame) != (self.labels is None):
            raise TunerError(
                "Give labels with arrays of images or a list of their paths, and with nothing else."
            )
        name = root = None
        if isinstance(dataset, str | PathLike):
            name, root = locate(dataset, self.data)
            loaded = load_dataset(
                name, root, split_seed=seed, pattern=self.pattern,
                subfolder_groups=self.subfolder_groups is not False, protocol=self._protocol(),
                workers=workers,
            )  # fmt: skip
        elif self.resampling and self.resampling.protocol:
            raise TunerError("protocol is for the dataset kth-tips2b, given by its name.")
        elif self.pattern is not None:
            raise TunerError("pattern is for a folder, and these images are in memory.")
        elif isinstance(dataset, DataFrame):
            loaded = load_dataset(dataset, self.data, split_seed=seed, workers=workers)
        elif isinstance(dataset, Dataset):
            if dataset.split_seed is not None and seed not in (0, dataset.split_seed):
                self._refuse_idle_seed()
            loaded = _up_to_date(dataset, workers)
        else:
            loaded = from_arrays(
                dataset, () if self.labels is None else self.labels, split_seed=seed
            )
        loaded = self._as_the_study_had_it(self._resampled(loaded, self.resampling))
        return loaded, self._describe(loaded, name, root)

    def _refuse_idle_seed(self) -> None:
        if not (self.resampling or self.study):
            raise TunerError(
                "split_seed cannot change a Dataset, whose split is already drawn. Give it to "
                "tuner.load_dataset or tuner.from_arrays."
            )

    def _protocol(self) -> str | None:
        asked = self.resampling or Resampling()
        if asked.protocol is None and (asked.folds or asked.splits) and is_kth(self.dataset):
            return "train-three"  # whose groups are specimens, which the folds must keep whole
        return asked.protocol

    def _resampled(self, dataset: Dataset, asked: Resampling | None) -> Dataset:
        if asked is None or not (asked.folds or asked.splits):
            return dataset
        return resampled(dataset, asked, self.split_seed or 0)

    def _as_the_study_had_it(self, dataset: Dataset) -> Dataset:
        """Where these are a study's own images, but its split takes more than loading them."""
        if (study := self.study) is None:
            return dataset
        own = study.data
        if self.resampling not in (None, own.resampling):
            return dataset
        if not (own.resampling or own.groups is None):
            return dataset
        changes = layout_changes(study, dataset)
        if changes == ["split"]:
            if own.groups is None and dataset.rebuild:  # only version 0.1.0 counted no groups
                return dataset.rebuild(as_first_released=True)
            if not dataset.resampling:
                dataset = self._resampled(dataset, own.resampling)
        if {*changes} <= {"split"} and own.fold is not None and own.fold < len(dataset.tasks):
            return dataset.fold(own.fold)
        return dataset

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
            resampling=dataset.resampling,
            drawn_split=dataset.drawn_split,
            class_counts=dataset.class_counts,
        )


DatasetLike = (
    str | PathLike[str] | Dataset | DataFrame | Iterable[ArrayLike | PathLike[str]] | DataSource
)


def _up_to_date(dataset: Dataset, workers: Workers) -> Dataset:
    """The user may have edited its arrays or files since it was made, so they are read again."""
    if not dataset.decoded or dataset.rebuild is None:
        return replace(dataset, decoded=False, facts={})
    now = inspect_images((s.source for s in dataset.samples), workers, by_pixels=True)
    unchanged = all(fact.digest == dataset.facts[name].digest for name, fact in now.items())
    return dataset if unchanged else dataset.rebuild()
