"""What a descriptor is: weighted blocks, each with parameters of its own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from tuner.descriptors.vectors import Vectors
from tuner.errors import DataError, TunerError
from tuner.records import BlockRecord
from tuner.space import Params, Space, Value

Setting = tuple[Value, ...]  # a block's parameters, in the order of its record


class View(NamedTuple):
    """An image, and the regions of it to describe."""

    image: np.ndarray  # (H, W, 3), as `read_image` gives it
    regions: np.ndarray  # (n, 4) intp: top, left, height, width
    name: str

    @classmethod
    def whole(cls, image: np.ndarray, name: str = "the image") -> "View":
        return cls(image, np.array([(0, 0, *image.shape[:2])], np.intp), name)

    def crops(self) -> Iterator[np.ndarray]:
        for top, left, height, width in self.regions:
            yield np.ascontiguousarray(self.image[top : top + height, left : left + width])


class Block(Protocol):
    """Part of a feature vector. L1 distances add over blocks. Hashable and picklable."""

    @property
    def record(self) -> BlockRecord: ...

    @property
    def min_side(self) -> int:
        """The least height and width of a region."""

    def most_values(self, setting: Setting, pixels: int) -> int:
        """About how many values a region of that many pixels can have; it guides batching."""

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        """For each setting, one row for each region of each view."""


class Term(NamedTuple):
    block: Block
    setting: Setting
    weight: float


@dataclass(frozen=True)
class Descriptor:
    name: str
    blocks: tuple[Block, ...]
    space: Space = field(default_factory=lambda: Space(()))
    # The ECLMP paper's parameters, by the dataset that they were tuned on.
    published: Mapping[str, Params] = field(default_factory=dict)
    whole_images: bool = False  # whether a block looks outside its region
    baseline: str | None = None  # the descriptor that it extends, to be measured beside it
    # A user's own descriptor: its function, a digest that shows edits to that, and its file.
    function: Callable[..., object] | None = None
    code_digest: str | None = None
    plugin: str | None = None

    @property
    def min_side(self) -> int:
        return max(block.min_side for block in self.blocks)

    def terms(self, params: Params) -> list[Term]:
        """The blocks that these parameters keep."""
        terms = []
        for block in self.blocks:
            record = block.record
            if weight := float(params[record.weight]) if record.weight else 1.0:
                if not 1e-9 <= weight <= 1e9:  # distances are summed in float32
                    raise TunerError(
                        f"{record.weight} must be 0 or from 1e-9 to 1e9, not {weight}."
                    )
                terms.append(Term(block, tuple(params[name] for name in record.parameters), weight))
        return terms

    def features(self, views: Sequence[View], params: Params) -> np.ndarray:
        """(regions, length) float64, weighted, so that L1 between rows is the tuned distance."""
        for view in views:
            if view.regions[:, 2:].min() < (side := self.min_side):
                raise DataError(f"{view.name} is too small: {self.name} needs {side} x {side}.")
        parts = [
            block.describe(views, [setting])[0].dense(weight)
            for block, setting, weight in self.terms(params)
        ]
        return np.concatenate(parts or [np.empty((sum(len(v.regions) for v in views), 0))], axis=1)
