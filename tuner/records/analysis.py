"""The results of the monochrome study."""

from msgspec import Struct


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
