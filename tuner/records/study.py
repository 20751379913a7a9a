"""A study as it is stored, with its trials."""

from abc import ABCMeta
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct, StructMeta, field

from tuner.errors import StoreError
from tuner.records.analysis import Analysis
from tuner.records.columns import accuracy_columns, interval_columns, number, parameter_columns
from tuner.records.display import Displayed, notebook
from tuner.records.evaluation import Comparison, Evaluation, Resampling
from tuner.records.settings import Settings, Start
from tuner.space import Params, Space, Value

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PIXEL_SCALE = "0..255 (16-bit values divided by 257)"


class Trial(Struct, frozen=True):
    params: Params
    score: float
    generation: int  # the batch that first asked for it, from 0
    details: dict[str, float] = field(default_factory=dict)  # such as the margin

    @property
    def merit(self) -> tuple[float, float]:
        """What chooses a study's winner. Of equals, the first wins."""
        return self.score, self.details.get("margin", 0)


class Generation(Struct, frozen=True):
    """One batch of a search."""

    best: float
    mean: float


class DataRecord(Struct, frozen=True, kw_only=True):
    name: str  # a named dataset, or the folder's or manifest's own name
    dataset: str | None  # `--dataset` and `--data` as they find it again; None for arrays
    data: str | None
    synthetic: bool
    classes: int
    samples: int
    patch: int | None = None  # the samples' side, where they are squares cut from the images
    tuning_set: tuple[str, ...] = ()  # sample names
    tuning_digests: tuple[str, ...] = ()  # of their pixels, to recognise them in any test set
    fingerprint: dict[str, str] = field(default_factory=dict)  # what was hashed -> its digest
    notes: tuple[str, ...] = ()  # what a reader of any figure on this data must be told
    pattern: str | None = None  # `--pattern`
    subfolder_groups: bool = False  # whether any sub-folders of the classes were groups
    resampling: Resampling | None = None
    fold: int | None = None  # of a study inside one of those folds: which, from 0
    drawn_split: bool = False  # whether the split or the folds are our draw, by the split seed
    groups: int | None = None  # how many, counting those that copies join as one
    rendered: bool = False  # made from a fixed recipe, so that its layout alone identifies it
    training_digest: str | None = None  # of the training images' names, labels and pixels
    tuning_sketches: bytes = b""  # to recognise inexact copies of the tuning images
    class_counts: dict[str, int] = field(default_factory=dict)  # the samples of each class


BASELINE = "Baseline"  # the information of the blocks that the paper compares ECLMP with


class BlockRecord(Struct, frozen=True):
    """One row of the paper's Table 1."""

    name: str
    information: str  # such as "Colour-texture"
    configuration: str  # such as "(8, 2, 1)"
    parameters: tuple[str, ...]  # its own first, such as its beta; then shared ones, such as q
    weight: str | None = None  # the parameter that weights it


class Whitening(Struct, frozen=True):
    """Takes a block's vector x to gain (x - A'A x), where A is `axes` times `step`."""

    gain: float
    step: float
    axes: bytes  # int8, row after row; base64 in JSON


class Network(Struct, frozen=True):
    """A pretrained image model, and which version of it."""

    name: str  # the last part of its first `source`, which ends its descriptor's name
    source: str  # its name on the Hugging Face Hub, or its folder's absolute path
    revision: str | None  # the Hub's commit; None for a folder
    digest: str  # of its weights and its configuration


class Probe(Struct, frozen=True):
    """What a user's descriptor computes for fixed synthetic images, with these parameters."""

    params: Params
    side: tuple[int, int]  # the images' height and width
    outputs: tuple[float, ...]  # a few sums over the vectors; none if the descriptor failed

    def contradicts(self, other: "Probe") -> bool:
        """Whether the same question got another answer, beyond what rounding explains."""
        if (self.params, self.side) != (other.params, other.side):
            return False
        if not (self.outputs and other.outputs):
            return self.outputs != other.outputs
        length, total_size, *_ = self.outputs
        gaps = (abs(a - b) for a, b in zip(self.outputs, other.outputs, strict=True))
        return length != other.outputs[0] or max(gaps) > 1e-5 * total_size


class FoldStudy(Struct, frozen=True):
    """The study that was tuned inside one fold, on that fold's training images."""

    study: str
    params: Params
    tuning_score: float


class _AbstractStructMeta(StructMeta, ABCMeta):
    """Lets a Struct derive from an abstract base class."""


class StudyRecord(
    Displayed,
    Struct,
    Mapping[str, Value],
    metaclass=_AbstractStructMeta,
    frozen=True,
    kw_only=True,
    dict=True,
):
    """A study as it stands. The best trial's fields are None until it has one.

    It is also a mapping of its main figures, which is how pandas makes a row of it.
    """

    study: str
    params: Params | None = None
    tuning_score: float | None = None
    tied: int = 0  # trials with the top score; `params` has the best margin among them
    evaluations: int = 0  # asked for, repeats included
    distinct: int = 0
    finished: bool = False
    stop_reason: str | None = None
    held_out: Evaluation | None = None
    comparison: Comparison | None = None  # with the same descriptor, untuned
    baseline: Comparison | None = None  # with the descriptor that this one extends, if any
    analysis: Analysis | None = None  # of a finished `tuner analyze`
    # For each kept family of blocks, the tuning score that is lost when it alone is dropped.
    contributions: dict[str, float] = field(default_factory=dict)
    unmatched: int = 0  # tuning images with no legal match, left out of the fitness
    settings: Settings
    space: Space
    blocks: tuple[BlockRecord, ...]
    data: DataRecord
    history: tuple[Generation, ...] = ()
    trials: int | None = None  # the total asked of TPE or random search
    test_digest: str | None = None  # of the images that `held_out` was measured on
    plugin: str | None = None  # the file that defines a user's descriptor
    pixel_scale: str = PIXEL_SCALE
    versions: dict[str, str] = field(default_factory=dict)
    whitening: dict[str, Whitening] = field(default_factory=dict)  # by block, after `tuner auto`
    folds: tuple[FoldStudy, ...] = ()  # those that are done, in the order of `held_out.folds`
    parent: str | None = None  # the study of which this is a fold
    rounded: bool = False  # whether continuous parameters are searched to a few digits only
    probes: tuple[Probe, ...] = ()  # by which a user's descriptor is recognised
    network: Network | None = None
    fold_starts: tuple[Start, ...] = ()  # if each fold starts from another study's matching fold

    @property
    def is_nested(self) -> bool:
        """Whether its accuracy comes from searches in folds, and its parameters from all images."""
        return self.data.resampling is not None and self.data.fold is None

    @property
    def descriptor_without_network(self) -> str:
        return self.settings.descriptor.removesuffix(
            f"+{self.network.name}" if self.network else ""
        )

    @property
    def families(self) -> dict[str, str]:
        """By its name, the parameter that weights each set of blocks."""
        return {b.weight.removeprefix("weight_"): b.weight for b in self.blocks if b.weight}

    def is_same_study(self, other: "StudyRecord") -> bool:
        """Whether both are of one search on the same images, however far each has got."""
        ours, theirs = (
            (r.settings, r.space, r.data.tuning_digests, r.data.samples, r.data.resampling)
            for r in (self, other)
        )
        return ours == theirs and len({self.test_digest, other.test_digest} - {None}) < 2

    def computes_unlike(self, probes: Iterable[Probe]) -> bool:
        """Whether these probes show another descriptor than the one that this study tuned."""
        return any(probe.contradicts(own) for probe in probes for own in self.probes)

    def plot(self, kind: str | None = None) -> "Figure":
        """One of the report's plots, as a Matplotlib figure that a notebook shows.

        Args:
            kind: "fitness", the default, is the score by generation; "tasks" and "classes" are the
                held-out accuracy by task or fold, and by class. A study from `analyze` has
                "combinations" alone.

        Raises:
            TunerError: There is no such plot, or the study has nothing for it yet.
        """
        return notebook().plot(self, kind)

    def link_trials(self, read: "Callable[[StudyRecord], list[Trial]]") -> None:
        """For the store to call. The link is no field, so it is not stored, copied or compared."""
        vars(self)["_read_trials"] = read

    def stored_trials(self) -> list[Trial]:
        """Its trials, from the store that it came from."""
        if (read := vars(self).get("_read_trials")) is None:
            raise StoreError(
                f"This record of {self.study!r} is a copy without its trials; tuner.load_study "
                "gives one that has them."
            )
        return read(self)

    @cached_property
    def _row(self) -> dict[str, Value]:
        paired = self.comparison
        difference, interval = (paired.difference, paired.interval) if paired else (None, None)
        return {
            "study": self.study,
            "dataset": self.data.name,
            "synthetic": self.data.synthetic,
            "descriptor": self.settings.descriptor,
            "search": self.settings.search,
            **accuracy_columns(self.held_out),
            "reference_accuracy": number(paired.reference.accuracy if paired else None),
            **interval_columns("difference", difference, interval),
            "objective": self.settings.objective,
            "seed": self.settings.seed,
            "finished": self.finished,
            "distinct": self.distinct,
            "tuning_score": number(self.tuning_score),
            **parameter_columns(self.params),
        }

    def __getitem__(self, column: str) -> Value:
        return self._row[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._row)

    def __len__(self) -> int:
        return len(self._row)
