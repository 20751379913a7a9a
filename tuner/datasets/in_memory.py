"""Keeps a dataset's decoded images in memory, for work that goes over them several times."""

from dataclasses import replace
from typing import Any

import numpy as np

from tuner.datasets.dataset import Dataset, Source

MOST_BYTES = 2**30


class _KeptImage:
    """A source that is decoded the first time that it is read, and then never again."""

    def __init__(self, source: Source) -> None:
        self.name, self._source = source.name, source
        self._pixels: np.ndarray | None = None

    def read(self) -> np.ndarray:
        pixels = self._source.read() if self._pixels is None else self._pixels
        if pixels.dtype == np.uint8:  # a deeper image takes eight times the memory allowed for
            self._pixels = pixels
        return pixels

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._source,)  # another machine gets the smaller, encoded image


def in_memory(dataset: Dataset) -> Dataset | None:
    """The same dataset, or None if its images would take too much memory. They must be checked."""
    sources = {sample.source.name: sample.source for sample in dataset.samples}
    facts = [dataset.facts[name] for name in sources]
    if sum(fact.height * fact.width * 3 for fact in facts) > MOST_BYTES:
        return None
    kept = {name: _KeptImage(source) for name, source in sources.items()}
    samples = tuple(replace(sample, source=kept[sample.source.name]) for sample in dataset.samples)
    return replace(dataset, samples=samples)
