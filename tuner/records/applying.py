"""What a model gives for new images: features, and labels."""

from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from tuner.records.display import Displayed
from tuner.records.study import PIXEL_SCALE
from tuner.space import Params

if TYPE_CHECKING:
    import numpy as np


class Layout(Struct, frozen=True, kw_only=True):
    """What the rows and columns of a feature matrix are."""

    descriptor: str
    params: Params
    origin: str
    images: tuple[str, ...]  # by row
    blocks: tuple[tuple[str, int], ...]  # from left to right, each with its number of columns
    pixel_scale: str = PIXEL_SCALE
    notes: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.images), sum(width for _, width in self.blocks)

    @property
    def columns(self) -> list[str]:
        return [f"{name}_{index}" for name, width in self.blocks for index in range(width)]


class _ValuesAndLayout(NamedTuple):
    values: "np.ndarray"  # float64; L1 between rows is the descriptor's distance
    layout: Layout


class FeatureMatrix(Displayed, _ValuesAndLayout):
    """Features, with the names of their rows and columns. It unpacks as `values, layout`."""

    __slots__ = ()


class Prediction(Struct, frozen=True):
    image: str
    label: str  # the best guess, also where `unknown` is true
    nearest: str  # the training image that gave the label
    distance: float
    unknown: bool = False  # whether it looks like none of the classes
    top: int | None = None  # of a tile, in pixels
    left: int | None = None


class Predictions(Displayed, Struct, frozen=True, kw_only=True):
    """Labels for new images. It is also a sequence of just the labels, as scikit-learn expects."""

    descriptor: str
    params: Params
    origin: str
    dataset: str
    synthetic: bool
    gallery_images: int  # how many training images the model has
    predictions: tuple[Prediction, ...]
    notes: tuple[str, ...]
    tile: int | None = None  # the side of any tiles

    def __len__(self) -> int:
        return len(self.predictions)

    def __getitem__(self, index: int) -> str:
        return self.predictions[index].label

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> "np.ndarray":
        import numpy as np

        return np.array([prediction.label for prediction in self.predictions], dtype)
