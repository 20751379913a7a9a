"""Scores conversions and normalisations on a dataset's patches, and sums up what was found."""

from collections.abc import Sequence
from statistics import fmean

from tuner.datasets.patches import Protocol
from tuner.datasets.points import PATCH
from tuner.descriptors.model import Descriptor
from tuner.descriptors.monochrome import NORMALIZATION
from tuner.errors import DataError
from tuner.parallel import Workers
from tuner.progress import Progress
from tuner.records import Analysis, Combination, Extremes, Trial
from tuner.scoring.features import Features, describe_samples
from tuner.scoring.fitness import Score
from tuner.scoring.laplacian import block_sums, class_numbers, laplacian_score, unit_rows
from tuner.space import Params

MAX_VALUES = 2**27  # patches times features; the SVM holds a few copies at eight bytes each
_VALUES_AT_ONCE = 2**24
_MEASURES = ("f1", "precision", "recall")


def feature_length(descriptor: Descriptor) -> int:
    """Of an LBP descriptor, which fills every bin."""
    return sum(block.most_values((), PATCH**2) for block in descriptor.blocks)


def check_size(descriptor: Descriptor, patches: int) -> None:
    if patches > (most := MAX_VALUES // feature_length(descriptor)):
        raise DataError(
            f"There are {patches:,} patches, and the limit for {descriptor.name} is {most:,}. "
            "Take fewer with --per-class; the paper takes 450."
        )


class CombinationFitness:
    """Inter over intra on all the patches. Its details hold each round of the protocol's SVM."""

    def __init__(
        self, descriptor: Descriptor, protocol: Protocol, workers: Workers, progress: Progress
    ) -> None:
        self._descriptor, self._protocol = descriptor, protocol
        self._workers, self._progress = workers, progress
        self._labels = class_numbers(protocol.patches)
        self._ahead: Features = {}

    def __call__(self, points: Sequence[Params]) -> list[Score]:
        return [self._score(point) for point in points]

    def _describe(self, point: Params) -> None:
        """This point, and as many of its conversion's next ones as fit: they share the decoding."""
        patches, values = self._protocol.patches, NORMALIZATION.values
        count = max(1, _VALUES_AT_ONCE // (len(patches) * feature_length(self._descriptor)))
        coming = values[values.index(point[NORMALIZATION.name]) :][:count]
        terms = [t for n in coming for t in self._descriptor.terms(point | {NORMALIZATION.name: n})]
        done = 0

        def advance(steps: int) -> None:
            nonlocal done
            done += steps
            self._progress("Describing patches", done, len(patches))

        self._ahead = describe_samples(patches, terms, self._workers, advance)

    def _score(self, point: Params) -> Score:
        keys = [term[:2] for term in self._descriptor.terms(point)]
        if keys[0] not in self._ahead:
            self._describe(point)
        blocks = [unit_rows(self._ahead.pop(key)) for key in keys]
        score = laplacian_score(block_sums(rows, self._labels) for rows in blocks)
        if rounds := self._protocol.rounds:
            from tuner.scoring.svm import check_rounds

            checks = check_rounds(blocks, self._labels, rounds, self._workers.local)
            for number, checked in enumerate(checks, 1):
                score.details.update({f"{k}_{number}": v for k, v in checked._asdict().items()})
        return score


def _combination(trial: Trial, rounds: int) -> Combination:
    def by_round(name: str) -> tuple[float, ...]:
        return tuple(trial.details[f"{name}_{number + 1}"] for number in range(rounds))

    found = {name: by_round(name) for name in _MEASURES if rounds}
    return Combination(
        conversion=str(trial.params["conversion"]),
        normalization=str(trial.params["normalization"]),
        intra=trial.details["intra"],
        inter=trial.details["inter"],
        ratio=trial.score,
        svm={name: Extremes(fmean(v), max(v), min(v)) for name, v in found.items()},
        costs=by_round("cost"),
    )


def _correlation(combinations: Sequence[Combination], score: str) -> float | None:
    from scipy.stats import spearmanr

    sides = [getattr(c, score) for c in combinations], [c.svm["f1"].mean for c in combinations]
    return float(spearmanr(*sides).statistic) if all(len(set(s)) > 1 for s in sides) else None


def summed_up(trials: Sequence[Trial], descriptor: Descriptor, protocol: Protocol) -> Analysis:
    rounds = tuple(each.name for each in protocol.rounds)
    ranked = sorted((_combination(trial, len(rounds)) for trial in trials), key=lambda c: -c.ratio)
    return Analysis(
        patches=len(protocol.patches),
        features=feature_length(descriptor),
        rounds=rounds,
        combinations=tuple(ranked),
        correlations={s: _correlation(ranked, s) for s in ("intra", "inter", "ratio") if rounds},
    )
