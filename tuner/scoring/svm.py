"""A linear SVM: one against the rest, squared hinge loss, on standardised features."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from tuner.datasets.dataset import Split
from tuner.kernels.simd import SHORT_LANES
from tuner.kernels.svm import newton_path
from tuner.parallel import Workers
from tuner.scoring.classifiers import Job, Predicted, fit_and_predict
from tuner.scoring.features import Features

COSTS = (1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3)
DEFAULT_COST = 1.0  # used where there are too few training groups to cross-validate


def cost_paths(rows: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """For each row of `signs` and each of COSTS, the weights and then the intercept.

    As in LinearSVC, the intercept is the weight of a column of ones, and w minimises
    |w|^2 / 2 + C sum max(0, 1 - sign w.row)^2. LinearSVC cannot start from the previous C's answer.
    Newton's method can.
    """
    count, width = rows.shape
    shape = [length + -length % SHORT_LANES for length in (count, width + 1)]
    padded, padded_signs = np.zeros(shape), np.zeros((len(signs), shape[0]))
    padded[:count, :width], padded[:count, width], padded_signs[:, :count] = rows, 1, signs
    columns, gram = padded.T.copy(), padded.T @ padded
    paths = np.empty((len(signs), len(COSTS), len(gram)))
    for own, path in zip(padded_signs, paths, strict=True):
        newton_path(padded, columns, own, np.array(COSTS), gram.copy(), np.zeros_like(gram), path)
    return paths[..., : width + 1]


def macro_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """F1, precision and recall in percent, each the mean over the classes that are in `truth`.

    scikit-learn gives the same numbers, but is slow to check its input, and holds the GIL.
    """
    actual = np.bincount(truth)
    [tested] = actual.nonzero()
    right, claimed = (
        np.bincount(classes, minlength=len(actual))[tested]
        for classes in (truth[truth == predicted], predicted)
    )
    scores = {
        "f1": 2 * right / (actual[tested] + claimed),
        "precision": right / np.maximum(claimed, 1),
        "recall": right / actual[tested],
    }
    return {name: 100 * float(values.mean()) for name, values in scores.items()}


@dataclass(frozen=True)
class LinearSvm:
    """A `Classifier` with scikit-learn's C as its `cost`."""

    cost: float = DEFAULT_COST

    def fit(self, features: Features, classes: np.ndarray) -> "_FittedSvm":
        svm = LinearSVC(C=self.cost, dual=False, random_state=0)
        return _FittedSvm(
            make_pipeline(StandardScaler(copy=False), svm).fit(features.dense(), classes)
        )


@dataclass(frozen=True)
class _FittedSvm:
    pipeline: Pipeline

    def predict(self, features: Features) -> Predicted:
        return Predicted(self.pipeline.predict(features.dense()))


def _job(svm: LinearSvm, split: Split, features: Features, classes: np.ndarray) -> Job:
    train, test = np.array(split.train), np.array(split.test)
    return Job(svm, features.take(train), classes[train], features.take(test))


def _f1_by_cost(task: tuple[Features, Split], classes: np.ndarray) -> list[float]:
    """F1 on one fold at each of COSTS."""
    features, fold = task
    job, scaler = _job(LinearSvm(), fold, features, classes), StandardScaler(copy=False)
    known = np.unique(job.classes)
    signs = np.where(job.classes == known[:, None], 1, -1)
    paths = cost_paths(scaler.fit_transform(job.train.dense()), signs)
    test, truth = scaler.transform(job.test.dense()), classes[list(fold.test)]
    return [
        macro_scores(truth, known[(test @ w[:-1] + w[-1]).argmax(axis=1)])["f1"]
        for w in paths.transpose(1, 2, 0)
    ]


def predict_with_svm(
    rounds: Sequence[tuple[Features, Split]], classes: np.ndarray, workers: Workers
) -> list[tuple[Predicted, float]]:
    """The predictions for each split of some features, and the C that gave them.

    That is the C with the best mean F1 over the split's own folds. A tie goes to the smallest.
    """
    # One BLAS thread each keeps the sums, and so the results, the same for any number of workers.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        folds = [(features, fold) for features, split in rounds for fold in split.folds]
        scores = iter(list(workers.map(_f1_by_cost, folds, classes)))
        by_split = [list(islice(scores, len(split.folds))) for _, split in rounds]
        costs = [COSTS[np.sum(own, axis=0).argmax()] if own else DEFAULT_COST for own in by_split]
        jobs = [
            _job(LinearSvm(cost), split, features, classes)
            for cost, (features, split) in zip(costs, rounds, strict=True)
        ]
        return list(zip(workers.map(fit_and_predict, jobs), costs, strict=True))
