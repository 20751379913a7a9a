"""The scoring behind `tuner analyze`, and the summary of its results.

A combination is a conversion to grey with a normalisation. Each is scored on a dataset's patches,
by its Laplacian scores and by a linear SVM.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from statistics import fmean

import numpy as np

from tuner.datasets.dataset import Dataset
from tuner.datasets.patches import PATCH_SIDE
from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.monochrome import NORMALIZATION
from tuner.errors import DataError
from tuner.parallel import Workers
from tuner.progress import counter
from tuner.records import Analysis, Combination, Extremes, Trial
from tuner.scoring.features import Features, describe_samples
from tuner.scoring.fitness import Score
from tuner.scoring.laplacian import (
    BlockSums,
    at_unit_norm,
    block_sums,
    class_numbers,
    laplacian_score,
)
from tuner.space import Params, Value

MAX_VALUES = 2**27  # patches times features; the SVM holds a few copies at eight bytes each
_VALUES_AT_ONCE = 2**24
_MEASURES = ("f1", "precision", "recall")

_Measured = tuple[list[BlockSums], dict[str, float]]  # the Laplacian sums, and the SVM's results


def feature_length(descriptor: Descriptor) -> int:
    """The number of features of an LBP descriptor, for which `most_values` is exact."""
    return sum(block.most_values((), PATCH_SIDE**2) for block in descriptor.blocks)


def check_size(descriptor: Descriptor, patches: int) -> None:
    if patches > (most := MAX_VALUES // feature_length(descriptor)):
        raise DataError(
            f"There are {patches:,} patches, and the limit for {descriptor.name} is {most:,}. "
            "Take fewer with --per-class; the paper takes 450."
        )


class CombinationFitness:
    """Scores by the ratio of the inter-class to the intra-class Laplacian score, on all patches.

    A score's details hold the SVM's results on each split.
    """

    def __init__(self, descriptor: Descriptor, patches: Dataset, workers: Workers) -> None:
        self._descriptor, self._patches, self._workers = descriptor, patches, workers
        self._labels = class_numbers(patches.samples)
        self._measured: dict[tuple[Value, ...], _Measured] = {}  # by the parameters' values

    def __call__(self, points: Sequence[Params]) -> list[Score]:
        return [self._score(point) for point in points]

    def _score(self, point: Params) -> Score:
        if (key := tuple(point.values())) not in self._measured:
            self._measure(point)
        sums, details = self._measured.pop(key)
        score = laplacian_score(sums)
        score.details.update(details)
        return score

    def _measure(self, point: Params) -> None:
        """Measures this point, and as many of the next normalisations as fit.

        They have the same conversion, and so share the work of converting the images. One alone
        would also have too few tasks for many cores.
        """
        samples, values = self._patches.samples, NORMALIZATION.values
        count = max(1, _VALUES_AT_ONCE // (len(samples) * feature_length(self._descriptor)))
        upcoming = values[values.index(point[NORMALIZATION.name]) :][:count]
        points = [point | {NORMALIZATION.name: normalization} for normalization in upcoming]
        terms = [self._descriptor.terms(each) for each in points]
        advance = counter(self._workers.progress, "Describing patches", len(samples))
        described = describe_samples(samples, terms, self._workers, advance)
        scaled = self._workers.local.map(_scaled_with_sums, described, self._labels)
        features, sums = zip(*scaled, strict=True)
        found = zip(points, sums, self._svm_details(features), strict=True)
        self._measured = {tuple(p.values()): (own, details) for p, own, details in found}

    def _svm_details(self, features: Sequence[Features]) -> list[dict[str, float]]:
        details: list[dict[str, float]] = [{} for _ in features]
        if splits := self._patches.splits:
            # scikit-learn is slow to import.
            from tuner.scoring.svm import macro_scores, predict_with_svm

            rounds = list(product(features, splits))
            found = iter(predict_with_svm(rounds, self._labels, self._workers.local))
            for own, (number, split) in product(details, enumerate(splits, 1)):
                predicted, cost = next(found)
                scores = macro_scores(self._labels[list(split.test)], predicted.classes)
                own.update({f"{k}_{number}": v for k, v in (scores | {"cost": cost}).items()})
        return details


def _scaled_with_sums(features: Features, labels: np.ndarray) -> tuple[Features, list[BlockSums]]:
    blocks = tuple(map(at_unit_norm, features.blocks))
    return replace(features, blocks=blocks), [block_sums(block, labels) for block in blocks]


def _combination(trial: Trial, rounds: int) -> Combination:
    def by_split(name: str) -> tuple[float, ...]:
        return tuple(trial.details[f"{name}_{number + 1}"] for number in range(rounds))

    found = {name: by_split(name) for name in _MEASURES if rounds}
    return Combination(
        conversion=str(trial.params["conversion"]),
        normalization=str(trial.params["normalization"]),
        intra=trial.details["intra"],
        inter=trial.details["inter"],
        ratio=trial.score,
        svm={name: Extremes(fmean(v), max(v), min(v)) for name, v in found.items()},
        costs=by_split("cost"),
    )


def _correlation(combinations: Sequence[Combination], score: str) -> float | None:
    from scipy.stats import spearmanr

    sides = [getattr(c, score) for c in combinations], [c.svm["f1"].mean for c in combinations]
    return float(spearmanr(*sides).statistic) if all(len(set(s)) > 1 for s in sides) else None


def summarise(trials: Sequence[Trial], descriptor: Descriptor, patches: Dataset) -> Analysis:
    rounds = tuple(split.name for split in patches.splits)
    ranked = sorted((_combination(trial, len(rounds)) for trial in trials), key=lambda c: -c.ratio)
    return Analysis(
        patches=len(patches.samples),
        features=feature_length(descriptor),
        rounds=rounds,
        combinations=tuple(ranked),
        correlations={s: _correlation(ranked, s) for s in ("intra", "inter", "ratio") if rounds},
    )
