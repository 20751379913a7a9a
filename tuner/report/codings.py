"""What a descriptor's pattern blocks make of one image."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tuner.descriptors.conversions import convert, normalize
from tuner.descriptors.model import Block, Descriptor, Setting, View
from tuner.descriptors.monochrome import MonochromeBlock
from tuner.descriptors.patterns import EclmpBlock, LmpBlock
from tuner.records import BlockRecord, StudyRecord

_SIDE = 200  # the most pixels across a map that a page can still show one by one


class Coding(NamedTuple):
    block: BlockRecord
    beta: float
    bins: np.ndarray  # (H, W): each pixel's place in the flattened histogram
    histogram: np.ndarray  # of unit sum: (Q, Q) by code_c and code_r, or (levels,)


def centre(image: np.ndarray) -> np.ndarray:
    top, left = (max(0, (length - _SIDE) // 2) for length in image.shape[:2])
    return np.ascontiguousarray(image[top : top + _SIDE, left : left + _SIDE])


def _coding(block: Block, setting: Setting, image: np.ndarray) -> Iterator[Coding]:
    if isinstance(block, EclmpBlock | LmpBlock):
        beta, q, width = block.coding(setting)
        bins = block.coding_map(image, setting)
        shares = np.bincount(bins.ravel(), minlength=width) / bins.size
        yield Coding(block.record, beta, bins, shares.reshape(q, -1).squeeze())
    elif inner := getattr(block, "inner", None):  # a wrapper's own parameters come last
        if isinstance(block, MonochromeBlock):
            conversion, normalization = map(str, setting[-2:])
            [(image, _, _)] = normalize(
                convert(image, conversion), View.whole(image), normalization
            )
        yield from _coding(inner, setting[: len(inner.record.parameters)], image)


def code_image(record: StudyRecord, descriptor: Descriptor, image: np.ndarray) -> list[Coding]:
    """A coding for each kept block that maps patterns, the most useful block first."""
    terms = descriptor.terms(record.params or {})
    terms.sort(key=lambda term: -record.contributions.get(term.block.record.name, 0))
    return [coding for block, setting, _ in terms for coding in _coding(block, setting, image)]
