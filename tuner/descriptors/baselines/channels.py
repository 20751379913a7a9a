"""What the baselines share: ways to split images into channels, and `measured`.

Most baselines are two functions: one that gives the channels, and a measure that computes the
features from those. Both take a stack of images, since NumPy holds the GIL between its calls. An
image's features must not depend on the others in its stack.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

import numpy as np

from tuner.datasets.views import View
from tuner.descriptors.descriptor import Setting
from tuner.descriptors.neighbourhoods import LUMINANCE
from tuner.descriptors.vectors import Vectors
from tuner.kernels.pixels import count_codes, mixed
from tuner.records import BlockRecord
from tuner.records.study import BASELINE

Channels = Callable[[np.ndarray], np.ndarray]  # (images, H, W, 3) -> (images, channels, H, W)
Measure = Callable[[np.ndarray], np.ndarray]  # from those to the features, image by image

_STACK_PIXELS = 2**19


def rgb(images: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(images.transpose(0, 3, 1, 2))


def luminance(images: np.ndarray) -> np.ndarray:
    return mixed(images, np.array(LUMINANCE.mix, float)) / LUMINANCE.divisor


def planes_of(channels: np.ndarray) -> np.ndarray:
    """(images x channels, H, W)"""
    return channels.reshape(-1, *channels.shape[2:])


def rounded(channels: np.ndarray) -> np.ndarray:
    """Values on the 0..255 scale as uint8. Halves round up."""
    return channels if channels.dtype == np.uint8 else (channels + 0.5).astype(np.uint8)


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = 0) -> np.ndarray:
    """`top / bottom`, and `otherwise` where `bottom` is zero, as it is for black or flat images."""
    return np.divide(top, bottom, out=np.full(top.shape, otherwise, float), where=bottom != 0)


def shares(codes: np.ndarray, bins: int) -> np.ndarray:
    """From (..., H, W) codes below `bins` to (..., bins) histograms of unit sum."""
    *planes, height, width = codes.shape
    rows = np.ascontiguousarray(codes, np.uint16).reshape(-1, height * width)
    counts = np.zeros((len(rows), bins), np.uint32)
    count_codes(rows, counts)
    return counts.reshape(*planes, bins) / (height * width)


def mean_and_deviation(moments: np.ndarray) -> np.ndarray:
    """From the means of values and of their squares. Each pair is on the last axis."""
    mean, square = moments[..., 0], moments[..., 1]
    return np.stack([mean, np.sqrt(np.maximum(square - mean**2, 0))], axis=-1)


def _stacks(views: Sequence[View]) -> Iterator[np.ndarray]:
    """The regions in order, neighbours of one shape and type together."""
    crops = (crop for view in views for crop in view.crops())
    for ((height, width, _), _), alike in groupby(crops, lambda crop: (crop.shape, crop.dtype)):
        while some := list(islice(alike, max(1, _STACK_PIXELS // (height * width)))):
            yield np.stack(some)


@dataclass(frozen=True)
class MeasuredBlock:
    """`sparse` stores only the values that are not zero, and is for histograms."""

    record: BlockRecord
    measure: Measure
    channels: Channels
    min_side: int
    sparse: bool

    def most_values(self, setting: Setting, pixels: int) -> int:
        return 2 * min(pixels, 2**14)

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        rows = [self.measure(self.channels(s)).reshape(len(s), -1) for s in _stacks(views)]
        return [Vectors.from_dense(np.concatenate(rows), sparse=self.sparse)] * len(settings)


def measured(
    measure: Measure, channels: Channels, *, min_side: int = 1, sparse: bool = False
) -> tuple[MeasuredBlock]:
    """The blocks of a baseline that applies `measure` to `channels(images)`: a tuple of one."""
    record = BlockRecord(measure.__name__, BASELINE, channels.__name__, ())
    return (MeasuredBlock(record, measure, channels, min_side, sparse),)
