"""95 % intervals for an accuracy, and for a paired difference, when test images come in groups.

Images of one group (one specimen, say) tend to be right or wrong together, so they are worth fewer
independent images. Both intervals estimate that number, the effective sample size, and then apply
a formula for independent images. tests/core/test_intervals.py checks their coverage by simulation.
"""

from typing import NamedTuple

import numpy as np

Interval = tuple[float, float]  # in percent
_NORMAL_QUANTILE = 1.959964
# A few groups can agree by luck, so this correlation within a group is added to what they show.
# Past `_FEW_GROUPS` the groups speak for themselves, and it fades with the cube of their number.
_ASSUMED_CORRELATION = 0.2
_FEW_GROUPS = 10
# In cross-validation two images can each be the other's nearest neighbour, and so be right or wrong
# together. If all came in such pairs, the variance would double.
_ROTATION_VARIANCE = 2


class SampleDesign(NamedTuple):
    """What each prediction counts for. An image that several splits test has several."""

    weights: np.ndarray  # each prediction's share of the overall accuracy; they sum to one
    groups: np.ndarray  # the number of its image's group, from 0 with no gap
    images: int  # how many distinct images were tested
    rotating: bool = False  # whether the tested images also train, as in cross-validation

    @property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1


def _effective_size(design: SampleDesign, values: np.ndarray) -> float:
    """How many independent values would give a mean as precise as the mean of these."""
    size = _size_given_groups(design, values)
    return size / _ROTATION_VARIANCE if design.rotating else size


def _size_given_groups(design: SampleDesign, values: np.ndarray) -> float:
    from scipy.special import stdtrit

    deviations = values - design.weights @ values
    variance = design.weights @ deviations**2
    shares = np.bincount(design.groups, design.weights)
    effective_groups = 1 / (shares @ shares)  # Kish: fewer than there are, if their sizes differ
    if variance < 1e-12:  # all right or all wrong, which says nothing of the spread
        return float(effective_groups)

    # The cluster-robust variance of the mean, with Bell and McCaffrey's small-sample correction.
    residuals = np.bincount(design.groups, design.weights * deviations)
    variance_of_mean = np.sum(residuals**2 / (1 - shares))
    student = stdtrit(max(effective_groups - 1, 1), 0.975) / _NORMAL_QUANTILE
    assumed = _ASSUMED_CORRELATION * min(1, _FEW_GROUPS / design.group_count) ** 3
    size = 1 / (student**2 * variance_of_mean / variance + assumed / effective_groups)
    return float(np.clip(size, effective_groups, design.images))


def accuracy_interval(design: SampleDesign, correct: np.ndarray) -> Interval | None:
    """Korn and Graubard's: Clopper and Pearson's at the effective size. None for one group."""
    from scipy.special import betaincinv

    if design.group_count < 2:
        return None
    size = _effective_size(design, correct)
    right, wrong = size * (design.weights @ correct), size * (design.weights @ ~correct)
    low = betaincinv(right, wrong + 1, 0.025) if right else 0
    high = betaincinv(right + 1, wrong, 0.975) if wrong else 1
    return 100 * float(low), 100 * float(high)


def paired_test(
    design: SampleDesign, correct: np.ndarray, reference: np.ndarray, comparisons: int = 1
) -> tuple[Interval, float] | tuple[None, None]:
    """The interval of a difference, and its two-sided p value. With one group there are neither.

    The interval is Bonett and Price's for paired proportions, at the effective size. Both are
    corrected for that many `comparisons`, by Bonferroni's rule.
    """
    from scipy.special import ndtr, ndtri

    if design.group_count < 2:
        return None, None
    size = _effective_size(design, correct.astype(float) - reference)
    gained, lost = (
        (size * (design.weights @ changed) + 1) / (size + 2)
        for changed in (correct & ~reference, reference & ~correct)
    )
    centre = gained - lost
    error = np.sqrt((gained + lost - centre**2) / (size + 2))
    reach = ndtri(1 - 0.025 / comparisons) * error
    interval = 100 * max(float(centre - reach), -1), 100 * min(float(centre + reach), 1)
    return interval, min(1.0, 2 * comparisons * float(ndtr(-abs(centre) / error)))
