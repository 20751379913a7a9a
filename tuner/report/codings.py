"""What a descriptor's pattern blocks make of one image."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from tuner.datasets.views import View
from tuner.descriptors.conversions import convert, normalize
from tuner.descriptors.descriptor import Block, Descriptor, Setting
from tuner.descriptors.histograms import Transformed
from tuner.descriptors.monochrome import MonochromeBlock
from tuner.descriptors.neighbourhoods import Ring
from tuner.descriptors.patterns import EclmpBlock, LmpBlock
from tuner.descriptors.rooted import Rooted
from tuner.records import StudyRecord

_SIDE = 200  # the most pixels across a map that a page can still show one by one
_MOST_BLOCKS = 6


class Coding(NamedTuple):
    name: str
    ring: Ring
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
        yield Coding(block.record.name, block.ring, beta, bins, shares.reshape(q, -1).squeeze())
    elif isinstance(block, Transformed):
        yield from _coding(block.block, setting[:-1], image)
    elif isinstance(block, Rooted):
        yield from _coding(block.block, setting + block.preset, image)
    elif isinstance(block, MonochromeBlock):
        grey = convert(image, str(setting[-2]))
        [view] = normalize(grey, View.whole(image), str(setting[-1]))
        yield from _coding(block.block, setting[:-2], view.image)


def code_image(record: StudyRecord, descriptor: Descriptor, image: np.ndarray) -> list[Coding]:
    """The codings of the kept blocks that map patterns: a few at most, the most useful first."""
    terms = descriptor.terms(record.params or {})
    terms.sort(key=lambda term: -record.contributions.get(term.block.record.name, 0))
    codings = (coding for term in terms for coding in _coding(*term.key, image))
    return list(islice(codings, _MOST_BLOCKS))
