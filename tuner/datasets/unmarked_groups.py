"""Notices specimens that show in the file names, but were not declared as groups.

If files named leaf07_1.png and leaf07_2.png lie on both sides of a split, a test image's nearest
training image tends to share its stem, leaf07, and the accuracy is that of recognising the leaf.
"""

import math
import re
import shlex
from collections import Counter
from collections.abc import Sequence

import numpy as np

from tuner.datasets.dataset import Dataset, Sample
from tuner.datasets.patterns import NamePattern

# Punctuation, or the letters between two numbers, as in leaf07w2.
_SEPARATOR = re.compile(r"[-_ .,+#(]+|(?<=\d)[^\W\d_]+(?=\d)")
_MOST_FIELDS = 6
_MOST_SHAPES = 4  # of names, the commonest
# What counts as far more often than chance.
_LEAST_RATIO, _LEAST_DEVIATIONS, _LEAST_SHARE = 1.5, 4, 0.1


def _stem(sample: Sample) -> str:
    return sample.source.name.rpartition("/")[2].rpartition(".")[0]


def _patterns(samples: Sequence[Sample]) -> list[NamePattern]:
    """Patterns that take the first field of the names as the group, then the second and so on."""
    shapes = Counter(tuple(_SEPARATOR.findall(_stem(s))[:_MOST_FIELDS]) for s in samples)
    texts = [
        "".join(f"*{before}" for before in separators[:field]) + f"{{group}}{separators[field]}*"
        for separators, _ in shapes.most_common(_MOST_SHAPES)
        for field in range(len(separators))
    ]
    return [NamePattern(text) for text in dict.fromkeys(texts)]


def _count_matches(
    dataset: Dataset, nearest: dict[int, tuple[int, tuple[int, ...]]], pattern: NamePattern
) -> tuple[int, float, float]:
    """How many test images match one of their own stem; and chance's mean and variance for that.

    Chance picks any training image of the predicted class, so a stem that only names the class
    shows nothing.
    """
    stems = [(s.label, (pattern.read(s.source.name) or {}).get("group")) for s in dataset.samples]

    sides = {id(train): train for _, train in nearest.values()}
    by_side = {
        key: (Counter(stems[index] for index in train), Counter(stems[index][0] for index in train))
        for key, train in sides.items()
    }
    observed, chances = 0, []
    for test, (match, train) in nearest.items():
        label, stem = stems[test]
        if stem is not None and stems[match][0] == label:
            by_stem, by_class = by_side[id(train)]
            observed += stems[match][1] == stem
            chances.append(by_stem[label, stem] / by_class[label])
    return observed, sum(chances), sum(chance * (1 - chance) for chance in chances)


def unmarked_group_notes(dataset: Dataset, matches: np.ndarray) -> tuple[str, ...]:
    """`matches` has each test sample's nearest training sample, split after split."""
    if not dataset.user_groups:
        return ()
    tests = ((test, split.train) for split in dataset.splits for test in split.test)
    nearest = {
        test: (match, train) for (test, train), match in zip(tests, matches.tolist(), strict=True)
    }
    for pattern in _patterns(dataset.samples):
        observed, expected, variance = _count_matches(dataset, nearest, pattern)
        excess = observed - expected
        if (
            observed >= _LEAST_RATIO * expected
            and excess > _LEAST_DEVIATIONS * math.sqrt(variance)
            and excess >= _LEAST_SHARE * len(nearest)
        ):
            return (_note(dataset, pattern, observed, expected, len(nearest)),)
    return ()


def _remedy(dataset: Dataset, pattern: NamePattern) -> str:
    if not dataset.drawn_split:
        return f"move each {{group}} of '{pattern.text}' to one side"
    if dataset.folder is None:
        return f"add a group column that holds each name's {{group}} in '{pattern.text}'"
    parts = pattern.text.split("*")
    labelling = (
        NamePattern(f"{'*'.join(parts[:cut])}{{label}}{'*'.join(parts[cut:])}")
        for cut in range(1, len(parts))
    )
    reads_labels = (
        candidate
        for candidate in labelling
        if all(
            (candidate.read(s.source.name) or {}).get("label") == s.label for s in dataset.samples
        )
    )
    best = next(reads_labels, pattern)
    if dataset.folder.pattern and not {*NamePattern(dataset.folder.pattern).fields} <= {
        *best.fields
    }:
        return f"add {{group}} to --pattern, in the place that it has in '{pattern.text}'"
    return f"give --pattern {shlex.quote(best.text)}"


def _note(
    dataset: Dataset, pattern: NamePattern, observed: int, expected: float, tests: int
) -> str:
    return (
        f"The file names show groups that lie on both sides of the split: {observed:,} of "
        f"{tests:,} test images matched a training image with the same stem, where chance gives "
        f"{expected:,.0f}. If those show one specimen, this accuracy is too high for new ones; "
        f"{_remedy(dataset, pattern)}."
    )
