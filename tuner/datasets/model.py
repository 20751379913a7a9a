"""What a dataset is: samples, and tasks made of (train, test) splits of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np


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

    @property
    def name(self) -> str:
        if self.region is None:
            return self.source.name
        return f"{self.source.name}[{self.region.top},{self.region.left}]"


@dataclass(frozen=True)
class Split:
    """Indices into the dataset's samples, ascending."""

    name: str
    train: tuple[int, ...]
    test: tuple[int, ...]


@dataclass(frozen=True)
class Task:
    name: str
    splits: tuple[Split, ...]
    data: str | None = None  # the `--data` that loads this task alone, if any does


class ImageFacts(NamedTuple):
    """What one look at an image found: its size and digest, or else its fault."""

    height: int = 0
    width: int = 0
    digest: bytes = b""
    synthetic: bool = False
    fault: str | None = None


@dataclass(frozen=True)
class Dataset:
    name: str
    samples: tuple[Sample, ...]
    tasks: tuple[Task, ...]
    synthetic: bool = False
    paper: str | None = None  # the name under which the ECLMP paper gives betas for this data
    missing_tasks: tuple[str, ...] = ()  # those that a partial copy cannot run
    notes: tuple[str, ...] = ()  # what a reader of any figure on this data must be told
    complete: bool = True  # False for part of a named set: its figures are not the paper's
    drawn_split: bool = False  # whether the split is a draw of ours, not part of the data
    # By source name, where loading had to look at every image anyway.
    facts: Mapping[str, ImageFacts] | None = field(default=None, compare=False, repr=False)
    # Elsewhere, what the surveys so far have found, so that none checks an image again.
    surveyed: dict[str, ImageFacts] = field(
        default_factory=dict, init=False, compare=False, repr=False
    )

    @property
    def splits(self) -> list[Split]:
        """Every task's splits, in order."""
        return [split for task in self.tasks for split in task.splits]
