"""What a descriptor is: a list of weighted blocks, each with parameters of its own.

A block computes one part of the feature vector, such as one histogram. Its setting is the values of
its own parameters. It works on views: a view is an image with the rectangular regions to describe
in it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from tuner.datasets.dataset import Sample
from tuner.datasets.views import View
from tuner.descriptors.vectors import Vectors
from tuner.descriptors.whitening import WHITENED, learn_whitening, whiten
from tuner.errors import DataError, TunerError
from tuner.parallel import Workers
from tuner.records import BlockRecord, Network, Whitening
from tuner.space import Params, Space, Value

Setting = tuple[Value, ...]  # a block's parameters, in the order of its record


class Block(Protocol):
    """Computes one part of a feature vector. It must be hashable and picklable.

    The L1 distance between two vectors is the sum of the distances between their parts, so each
    block's distances can be cached on their own.
    """

    @property
    def record(self) -> BlockRecord: ...

    @property
    def min_side(self) -> int:
        """The least height and width of a region."""

    def most_values(self, setting: Setting, pixels: int) -> int:
        """About how many values a region of that many pixels can have; it guides batching."""

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        """For each setting, one row for each region of each view."""


Describe = Callable[[Block, Sequence[Setting]], list[Vectors]]  # some fixed images, by setting


class Term(NamedTuple):
    """One block of a descriptor, with everything that given parameters decide about it."""

    block: Block
    setting: Setting
    weight: float
    whitening: Whitening | None = None

    @property
    def key(self) -> tuple[Block, Setting]:
        """What decides the block's own vectors, and so what they are cached under."""
        return self.block, self.setting

    def finish(self, vectors: Vectors) -> Vectors:
        """Applies what was fitted to the block's own vectors. The weight is applied later."""
        if self.whitening is None:
            return vectors
        return Vectors.from_dense(whiten(vectors.dense(), self.whitening))

    def describe(self, views: Sequence[View]) -> Vectors:
        return self.finish(self.block.describe(views, [self.setting])[0])


def settings_by_block(keys: Iterable[tuple[Block, Setting]]) -> dict[Block, list[Setting]]:
    """Each block's distinct settings, which it should be given at once, since they share work."""
    settings: dict[Block, list[Setting]] = {}
    for block, setting in dict.fromkeys(keys):
        settings.setdefault(block, []).append(setting)
    return settings


@dataclass(frozen=True)
class Descriptor:
    """A way to turn an image into a vector, and the space of its parameters.

    `tuner.tunable` makes one from a function of yours.
    """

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
    network: Network | None = None  # the pretrained one whose layers are some of its blocks
    fitted: Mapping[str, Whitening] = field(default_factory=dict)  # by block; see `fit_blocks`

    @cached_property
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
                setting = tuple(params[name] for name in record.parameters)
                terms.append(Term(block, setting, weight, self.fitted.get(record.name)))
        return terms

    def fit_blocks(
        self, params: Params, samples: Sequence[Sample], describe: Describe, workers: Workers
    ) -> dict[str, Whitening]:
        """What the blocks that these parameters keep can learn from these images, for `fitted`."""
        labels, groups = [s.label for s in samples], [s.group for s in samples]

        def fit(term: Term) -> tuple[str, Whitening]:
            [vectors] = describe(term.block, [term.setting])
            return term.block.record.name, learn_whitening(vectors.dense(), labels, groups)

        terms = [term for term in self.terms(params) if term.block.record.information == WHITENED]
        fitted = {}
        for name, state in workers.local.map(fit, terms):
            fitted[name] = state
            workers.progress("Whitening", len(fitted), len(terms))
        return fitted

    def features(self, views: Sequence[View], params: Params) -> np.ndarray:
        """(regions, length) float64, weighted, so that L1 between rows is the tuned distance."""
        for view in views:
            if min(min(size) for _, _, *size in view.regions.tolist()) < (side := self.min_side):
                raise DataError(f"{view.name} is too small: {self.name} needs {side} x {side}.")
        parts = [term.describe(views).dense(term.weight) for term in self.terms(params)]
        return np.concatenate(parts or [np.empty((sum(len(v.regions) for v in views), 0))], axis=1)
