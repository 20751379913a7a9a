"""A linear SVM: one against the rest, squared hinge loss, on standardised features."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from tuner.datasets.dataset import Split
from tuner.parallel import Workers
from tuner.scoring.classifiers import Job, Predicted, fit_and_predict
from tuner.scoring.features import Features
from tuner.scoring.figures import macro_scores

COSTS = (1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3)
DEFAULT_COST = 1.0  # used where there are too few training groups to cross-validate
_NEWTON_STEPS, _HALVINGS, _TOLERANCE = 100, 30, 1e-7


def cost_path(rows: np.ndarray, gram: np.ndarray, signs: np.ndarray) -> Iterator[np.ndarray]:
    """For each of COSTS, the w that minimises |w|^2 / 2 + C sum max(0, 1 - sign w.row)^2.

    LinearSVC solves the same problem, but cannot start from the previous C's answer. Newton's
    method can. Its Hessian starts as `gram`, which is `rows.T @ rows`, and is updated only with the
    rows that cross the margin.
    """
    weights, slack = np.zeros(len(gram)), np.ones(len(rows))
    active, hessian = slack > 0, gram.copy()
    for cost in COSTS:
        ridge = 0.5 / cost
        loss = ridge * weights @ weights + slack[active] @ slack[active]
        for _ in range(_NEWTON_STEPS):
            factor = cho_factor(hessian + ridge * np.eye(len(gram)), check_finite=False)
            descent = (signs * slack * active) @ rows - ridge * weights
            step = cho_solve(factor, descent, check_finite=False)
            if step @ descent <= _TOLERANCE * loss:
                break
            change, before = signs * (rows @ step), loss
            for length in 0.5 ** np.arange(_HALVINGS):
                tried, left = weights + length * step, slack - length * change
                loss = ridge * tried @ tried + np.maximum(left, 0) @ left
                if loss < before:
                    break
            weights, slack = tried, left
            entering, leaving = rows[(slack > 0) & ~active], rows[(slack <= 0) & active]
            hessian += entering.T @ entering - leaving.T @ leaving
            active = slack > 0
        yield weights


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


def _f1_by_cost(fold: Split, features: Features, classes: np.ndarray) -> list[float]:
    """F1 at each of COSTS. The column of ones carries the intercept, as it does in LinearSVC."""
    job, scaler = _job(LinearSvm(), fold, features, classes), StandardScaler(copy=False)
    scaled = scaler.fit_transform(job.train.dense()), scaler.transform(job.test.dense())
    train, test = (np.c_[rows, np.ones(len(rows))] for rows in scaled)
    known, gram = np.unique(job.classes), train.T @ train
    paths = [cost_path(train, gram, np.where(job.classes == c, 1.0, -1.0)) for c in known]
    by_cost = np.stack([list(path) for path in paths], axis=-1)
    truth = classes[list(fold.test)]
    return [macro_scores(truth, known[(test @ w).argmax(axis=1)])["f1"] for w in by_cost]


def predict_with_svm(
    features: Features, classes: np.ndarray, splits: Sequence[Split], workers: Workers
) -> list[tuple[Predicted, float]]:
    """Each split's predictions, and the C that gave them.

    That is the C with the best mean F1 over the split's own folds. A tie goes to the smallest.
    """
    # One BLAS thread each keeps the sums, and so the results, the same for any number of workers.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        folds = [fold for split in splits for fold in split.folds]
        scores = iter(list(workers.map(_f1_by_cost, folds, features, classes)))
        by_split = [list(islice(scores, len(split.folds))) for split in splits]
        costs = [COSTS[np.sum(own, axis=0).argmax()] if own else DEFAULT_COST for own in by_split]
        jobs = [
            _job(LinearSvm(c), s, features, classes) for c, s in zip(costs, splits, strict=True)
        ]
        return list(zip(workers.map(fit_and_predict, jobs), costs, strict=True))
