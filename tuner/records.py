"""What a study and an evaluation leave behind. These are stored and printed as JSON.

Accuracies are percentages. A stored field is never renamed or removed, and a new one has a default.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct, field

from tuner.arguments import check_type
from tuner.space import Params, Space, Value

if TYPE_CHECKING:
    import numpy as np

PIXEL_SCALE = "0..255 (16-bit values divided by 257)"
BY_FOLD = ", fold by fold"  # ends the origin of an accuracy that is of searches inside folds


class GaOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The options of MATLAB's genetic algorithm, for `tuner.tune`. The defaults are MATLAB's.

    Args:
        population_size: The individuals in a generation. None means 50, or 200 if more than five
            parameters are searched.
        max_generations: The most generations after the first. None means 100 for each parameter.
        max_stall_generations: Stops once the best score has stalled for this many generations.
        elite_count: How many of the best survive unchanged. None means 5 %, rounded up.
        crossover_fraction: The share of the other children that come from crossover, from 0 to 1.
            The rest come from mutation.
        function_tolerance: The best score has stalled if its mean relative change in a generation
            is no more than this.
        fitness_limit: Stops once the best score reaches this. None means no limit.

    Raises:
        TunerError: An option is not a number. Ranges are checked when the options are used.

    Example:
        >>> options = tuner.GaOptions(population_size=30, max_generations=5)
        >>> tuner.tune("demo", q=16, ga=options).settings.ga.population_size
        30
    """

    population_size: int | None = None
    max_generations: int | None = None
    max_stall_generations: int = 50
    elite_count: int | None = None
    crossover_fraction: float = 0.8
    function_tolerance: float = 1e-6
    fitness_limit: float | None = None

    def __post_init__(self) -> None:
        for name, annotation in GaOptions.__annotations__.items():
            check_type(name, getattr(self, name), annotation)


class Settings(Struct, frozen=True, kw_only=True):
    """With the space and the data, everything that decides which trials a study has."""

    search: str  # ga, tpe, random, grid, auto or analyze
    descriptor: str
    objective: str  # accuracy, margin or laplacian
    per_class: int | None  # None: every training image
    seed: int
    search_seed: int
    split_seed: int
    across_conditions: bool = False
    ga: GaOptions | None = None
    # Whether groups and copies restrict the matches, beyond what `across_conditions` does.
    across_groups: bool = False


class Trial(Struct, frozen=True):
    params: Params
    score: float
    generation: int  # the batch that first asked for it, from 0
    details: dict[str, float] = field(default_factory=dict)  # such as the margin


class Generation(Struct, frozen=True):
    """One batch of a search."""

    best: float
    mean: float


class Resampling(Struct, frozen=True, kw_only=True):
    """How a dataset is tested several times over. With no field set, the data gives the folds."""

    folds: int | str | None = None  # a number, or "groups"
    splits: int | None = None
    train_fraction: float | None = None
    protocol: str | None = None  # KTH-TIPS2-b's train-three or train-one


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


class BlockRecord(Struct, frozen=True):
    """One row of the paper's Table 1."""

    name: str
    information: str  # such as "Colour-texture"
    configuration: str  # such as "(8, 2, 1)"
    parameters: tuple[str, ...]  # its own first, such as its beta; then shared ones, such as q
    weight: str | None = None  # the parameter that weights it


class TaskScore(Struct, frozen=True):
    name: str
    mean: float
    minimum: float
    splits: dict[str, float]


class Confusion(Struct, frozen=True):
    """How often `label` was taken for `predicted`, with one such test sample and its match."""

    label: str
    predicted: str
    count: int
    example: str
    nearest: str


class FoldScore(Struct, frozen=True):
    """The accuracy in one fold or repeated split."""

    name: str
    accuracy: float
    test_images: int


class Evaluation(Struct, frozen=True, kw_only=True):
    """One set of parameters on a dataset's whole protocol."""

    accuracy: float | None  # the mean of the task means; None when a task could not be run
    interval: tuple[float, float] | None  # 95 %; None with a single test group
    sd: float | None = None  # the sample standard deviation over any folds
    folds: tuple[FoldScore, ...] = ()
    resampling: Resampling | None = None
    # Version 0.1.0 stored no `test_groups`, and its interval is a bootstrap's or else Wilson's.
    test_groups: int | None = None
    wilson: bool = False
    balanced_accuracy: float | None = None  # the mean of `by_class`
    majority_share: float | None = None  # the accuracy of always naming the commonest test class
    descriptor: str
    params: Params
    origin: str  # such as "tuned", "the paper's parameters" or "untuned mid-range parameters"
    dataset: str
    synthetic: bool
    test_images: int
    tasks: tuple[TaskScore, ...]
    missing_tasks: tuple[str, ...] = ()
    by_class: dict[str, float] = field(default_factory=dict)
    class_counts: dict[str, int] = field(default_factory=dict)  # training and test samples
    confusions: tuple[Confusion, ...] = ()  # the commonest first
    notes: tuple[str, ...] = ()


class PredictionTable(Struct, frozen=True, kw_only=True):
    """One prediction for each test of an image. Images and classes are given by their numbers."""

    classes: tuple[str, ...]
    images: tuple[str, ...]
    labels: tuple[int, ...]  # each image's true class
    splits: tuple[tuple[str, str, int], ...]  # task, split, and how many tests are that split's
    tested: tuple[int, ...]  # each test's image, split after split
    predicted: tuple[int, ...]  # each test's predicted class
    folded: bool = False  # whether the tasks are folds

    def rows(self) -> Iterator[tuple[str, str, str, str, str]]:
        """Image, label, predicted label, split and task."""
        tests = zip(self.tested, self.predicted, strict=True)
        for task, split, count in self.splits:
            for image, predicted in islice(tests, count):
                label = self.classes[self.labels[image]]
                yield self.images[image], label, self.classes[predicted], split, task


class Comparison(Struct, frozen=True):
    """Tuned minus reference, in points, on the same images."""

    reference: Evaluation
    difference: float | None
    interval: tuple[float, float] | None  # 95 %, paired


class Extremes(Struct, frozen=True):
    """A percentage over the rounds of the SVM check."""

    mean: float
    best: float
    worst: float


class Combination(Struct, frozen=True, kw_only=True):
    """One conversion with one normalisation. Without the SVM check it has Laplacian scores only."""

    conversion: str
    normalization: str
    intra: float
    inter: float
    ratio: float
    svm: dict[str, Extremes]  # f1, precision and recall
    costs: tuple[float, ...]  # the C chosen in each round


class Analysis(Struct, frozen=True, kw_only=True):
    """What the monochrome study found."""

    patches: int
    features: int
    rounds: tuple[str, ...]
    combinations: tuple[Combination, ...]  # the highest ratio first
    # Spearman's, of intra, inter and ratio with the mean F1; None where either side is constant.
    correlations: dict[str, float | None]


class Whitening(Struct, frozen=True):
    """Takes a block's vector x to gain (x - A'A x), where A is `axes` times `step`."""

    gain: float
    step: float
    axes: bytes  # int8, row after row; base64 in JSON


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


class StudyRecord(Struct, frozen=True, kw_only=True):
    """A study as it stands. The best trial's fields are None until it has one."""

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
    # Per kept block, the tuning score that is lost when it alone is dropped.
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

    @property
    def is_nested(self) -> bool:
        """Whether its accuracy comes from searches in folds, and its parameters from all images."""
        return self.data.resampling is not None and self.data.fold is None

    def computes_unlike(self, probes: Iterable[Probe]) -> bool:
        """Whether these probes show another descriptor than the one that this study tuned."""
        return any(probe.contradicts(own) for probe in probes for own in self.probes)


class PairedTest(Struct, frozen=True):
    """One accuracy less another, in points, corrected for the number of comparisons made."""

    difference: float
    interval: tuple[float, float] | None  # 95 %; None with one test group
    p: float | None


class Ranked(Struct, frozen=True):
    """One method on one dataset."""

    method: str  # the same on every dataset
    dataset: str  # unlike any other dataset's in the ranking
    held_out: Evaluation
    length: int  # of the feature vector
    seconds: float  # to describe one decoded image on one thread
    against_best: PairedTest | None = None  # None for the best, and with no overall accuracy
    study: str | None = None


class Ranking(Struct, frozen=True):
    """Dataset after dataset, and in each the most accurate first."""

    rows: tuple[Ranked, ...]
    notes: tuple[str, ...]


class Figure(Struct, frozen=True):
    """One of an experiment's figures: an accuracy, or a tuned parameter."""

    step: str
    name: str
    ours: Value
    published: Value | None
    parameter: bool = False


class ExperimentResult(Struct, frozen=True):
    title: str
    dataset: str
    synthetic: bool
    figures: tuple[Figure, ...]
    studies: tuple[StudyRecord, ...]
    notes: tuple[str, ...]
    comparisons: tuple[Ranking, ...] = ()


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


class FeatureMatrix(NamedTuple):
    values: "np.ndarray"  # float64; L1 between rows is the descriptor's distance
    layout: Layout


class Prediction(Struct, frozen=True):
    image: str
    label: str  # the best guess, also where `unknown` is true
    nearest: str  # the training image that gave the label
    distance: float
    unknown: bool = False  # whether it looks like none of the classes
    top: int | None = None  # of a tile, in pixels
    left: int | None = None


class Predictions(Struct, frozen=True, kw_only=True):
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


class Spread(Struct, frozen=True):
    """A mean and a sample standard deviation; when `geometric`, the deviation is a factor."""

    mean: float
    deviation: float
    minimum: float
    maximum: float
    geometric: bool = False


class Repeats(Struct, frozen=True, kw_only=True):
    studies: tuple[str, ...]
    held_out: Spread | None  # None unless every study has an overall accuracy
    tuning_score: Spread | None
    params: dict[str, Spread]
    choices: dict[str, dict[str, int]]  # how often each value of a text parameter was chosen
    notes: tuple[str, ...] = (
        "The split did not change: every seed was tested on the same images. So this spread is "
        "that of the tuning draw and the search, and leaves out the luck of the split.",
    )


class Export(Struct, frozen=True, omit_defaults=True):
    """A JSON export."""

    studies: list[StudyRecord]
    repeats: Repeats | None = None
