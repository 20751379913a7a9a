"""Accuracies on held-out images, and comparisons between them."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct, field

from tuner.records.display import Displayed
from tuner.space import Params

BY_FOLD = ", fold by fold"  # ends the origin of an accuracy that is of searches inside folds


class Resampling(Struct, frozen=True, kw_only=True):
    """How a dataset is tested several times over. With no field set, the data gives the folds."""

    folds: int | str | None = None  # a number, or "groups"
    splits: int | None = None
    train_fraction: float | None = None
    protocol: str | None = None  # KTH-TIPS2-b's train-three or train-one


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


class Evaluation(Displayed, Struct, frozen=True, kw_only=True):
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


class Comparison(Displayed, Struct, frozen=True):
    """Tuned minus reference, in points, on the same images."""

    reference: Evaluation
    difference: float | None
    interval: tuple[float, float] | None  # 95 %, paired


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


class Ranking(Displayed, Struct, frozen=True):
    """Dataset after dataset, and in each the most accurate first."""

    rows: tuple[Ranked, ...]
    notes: tuple[str, ...]
