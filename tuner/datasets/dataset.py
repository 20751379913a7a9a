"""What a dataset is: samples, and tasks made of (train, test) splits of them."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import NamedTuple, Protocol

import numpy as np

from tuner.records import Displayed, Resampling


class Source(Protocol):
    """One image: a file, an archive's member, a rendering or an array. Hashable and picklable."""

    @property
    def name(self) -> str:
        """Unique in its dataset, with forward slashes, and the same wherever the dataset lies."""

    def read(self) -> np.ndarray:
        """(H, W, 3) on the 0..255 scale: C-contiguous uint8, or float64 for deeper images."""


class Region(NamedTuple):
    top: int
    left: int
    height: int
    width: int


@dataclass(frozen=True, slots=True)
class Sample:
    source: Source
    label: str
    group: str  # shared by the samples that show the same piece of surface
    condition: str | None = None  # such as the light
    region: Region | None = None  # None: the whole image
    joined_group: str | None = None  # where copies join several groups: the first of those

    @property
    def surface(self) -> str:
        """What it shares with every sample that is not independent of it."""
        return self.joined_group or self.group

    @property
    def name(self) -> str:
        if self.region is None:
            return self.source.name
        return f"{self.source.name}[{self.region.top},{self.region.left}]"


class SharedSide(tuple[int, ...]):
    """A side that thousands of splits have in common, and that is therefore hashed only once."""

    @cached_property
    def _hash(self) -> int:
        return super().__hash__()

    def __hash__(self) -> int:
        return self._hash


@dataclass(frozen=True)
class Split:
    """Which samples train and which are tested, as ascending indices into the dataset's."""

    name: str
    train: tuple[int, ...]
    test: tuple[int, ...]
    folds: tuple["Split", ...] = ()  # splits of the training side alone, to choose settings by


@dataclass(frozen=True)
class Task:
    name: str
    splits: tuple[Split, ...]


class ImageFacts(NamedTuple):
    """What checking an image found: its size and digest, or else its fault."""

    height: int = 0
    width: int = 0
    digest: bytes = b""
    synthetic: bool = False
    fault: str | None = None
    sketch: bytes = b""  # by which its copies are found
    original: bytes | None = None  # if it has inexact copies: the digest of the first of them
    bits: int = 0  # 8 or 16; 0 for floats, and for a file that was checked without decoding
    peak: int = 0  # the largest value, if it has 16 bits
    transparent: bool = False  # whether most of its pixels are

    @property
    def content(self) -> bytes:
        """The same for an image and all of its copies."""
        return self.original or self.digest


class FolderOptions(NamedTuple):
    """How a user's folder of images is read."""

    pattern: str | None = None  # finds labels, groups and so on in the file names
    subfolder_groups: bool = True  # whether CLASS/NAME/IMAGE puts the image in the group NAME


@dataclass(frozen=True, repr=False)
class Dataset(Displayed):
    """Labelled images, and the protocol by which accuracy is measured on them."""

    name: str
    samples: tuple[Sample, ...]
    tasks: tuple[Task, ...]
    synthetic: bool = False
    paper: str | None = None  # the name under which the ECLMP paper gives betas for this data
    missing_tasks: tuple[str, ...] = ()  # those that a partial copy cannot run
    notes: tuple[str, ...] = ()  # what a reader of any figure on this data must be told
    split_notes: tuple[str, ...] = ()  # those of the notes that hold only for its own split
    resampling: Resampling | None = None  # if there is one, each task is a fold or repeated split
    # Each sample's fold, where there are so many that the splits share their training side. That
    # side then lists the fold's own samples too, and they must not be matched.
    fold_numbers: tuple[int, ...] | None = None
    complete: bool = True  # False for part of a named set: its figures are not the paper's
    drawn_split: bool = False  # whether the split is a draw of ours, not part of the data
    user_groups: bool = False  # whether the groups are a user's, not a published protocol's
    has_groups: bool = True  # False if a user declared none, so that each image is its own
    split_seed: int | None = None  # of the drawn split of a user's data
    folder: FolderOptions | None = None  # how it was read, if it is a user's folder
    # The names of the files in that folder that are no part of the dataset, by the reason.
    left_out: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False, repr=False)
    rendered: bool = False  # made from a fixed recipe, whose last bits vary with the processor
    # Makes the dataset again from the same images, for when their pixels have been edited.
    rebuild: "Callable[..., Dataset] | None" = field(default=None, compare=False, repr=False)
    decoded: bool = False  # whether loading decoded every image, so that `facts` is complete
    # By source name, what is known of the images so far. `check_images` adds to it.
    facts: dict[str, ImageFacts] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def splits(self) -> list[Split]:
        """Every task's splits, in order."""
        return [split for task in self.tasks for split in task.splits]

    @cached_property
    def trained(self) -> tuple[int, ...]:
        """The samples that some split trains on; with folds or with no split, all of them."""
        if self.resampling or not self.tasks:
            return tuple(range(len(self.samples)))
        return _union(split.train for split in self.splits)

    @cached_property
    def tested(self) -> tuple[int, ...]:
        """The samples that some split tests."""
        return _union(split.test for split in self.splits)

    @property
    def class_counts(self) -> dict[str, int]:
        """How many samples each class has, in the order of the names."""
        return dict(sorted(Counter(sample.label for sample in self.samples).items()))

    @property
    def grouped_by_subfolder(self) -> bool:
        return self.folder is not None and self.folder.subfolder_groups

    def extent(self, sample: Sample) -> Region:
        """The part of its image that a sample is. The image must have been checked."""
        facts = self.facts[sample.source.name]
        return sample.region or Region(0, 0, facts.height, facts.width)

    def subset(self, indices: Sequence[int]) -> "Dataset":
        """Those samples, with no protocol. It shares `facts`, so no image is checked twice."""
        samples = tuple(self.samples[index] for index in indices)
        return replace(self.unsplit(), samples=samples)

    def unsplit(self) -> "Dataset":
        """The same samples with no protocol, so that all of them train."""
        return replace(self, tasks=(), resampling=None, fold_numbers=None, rebuild=None)

    def fold(self, number: int) -> "Dataset":
        """The same samples with one fold, counted from 0, as their only split."""
        task = self.tasks[number]
        if folds := self.fold_numbers:
            own = folds[task.splits[0].test[0]]
            others = cache(lambda side: tuple(index for index in side if folds[index] != own))
            task = Task(task.name, tuple(replace(s, train=others(s.train)) for s in task.splits))
        return replace(self.unsplit(), tasks=(task,))


def _union(sides: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    distinct = {id(side): side for side in sides}  # many splits share one side
    return tuple(sorted(set[int]().union(*distinct.values())))


def numbered(keys: Iterable[Hashable]) -> np.ndarray:
    """Each key's number, from 0 in the order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
