"""What the baselines share: ways to split an image into channels, and `measured`.

Most baselines are two functions: one that gives the channels, and a measure that computes the
features from those.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tuner.descriptors.functions import FunctionBlock
from tuner.descriptors.neighbourhoods import LUMINANCE
from tuner.records import BlockRecord

Channels = Callable[[np.ndarray], np.ndarray]  # (H, W, 3) -> (channels, H, W)
Measure = Callable[[np.ndarray], np.ndarray]  # (channels, H, W) -> the features, in any shape


def rgb(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(image, 2, 0))


def luminance(image: np.ndarray) -> np.ndarray:
    return (image @ np.array(LUMINANCE.mix[0], float))[None] / LUMINANCE.divisor


def rounded(channels: np.ndarray) -> np.ndarray:
    """Values on the 0..255 scale as uint8. Halves round up."""
    return channels if channels.dtype == np.uint8 else (channels + 0.5).astype(np.uint8)


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = 0) -> np.ndarray:
    """`top / bottom`, and `otherwise` where `bottom` is zero, as it is for black or flat images."""
    return np.divide(top, bottom, out=np.full(top.shape, otherwise, float), where=bottom != 0)


@dataclass(frozen=True)
class _Measured:
    measure: Measure
    channels: Channels

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return self.measure(self.channels(image)).ravel()


def measured(
    measure: Measure, channels: Channels, *, min_side: int = 1, sparse: bool = False
) -> tuple[FunctionBlock]:
    """The blocks of a baseline that applies `measure` to `channels(image)`: a tuple of one."""
    record = BlockRecord(measure.__name__, "Baseline", channels.__name__, ())
    return (FunctionBlock(record, _Measured(measure, channels), min_side, sparse),)
