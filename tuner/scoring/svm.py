"""The linear SVM check: one against the rest, squared hinge loss, on standardised features."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from tuner.datasets.patches import Fold, Round
from tuner.parallel import Workers

COSTS = (1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3)
DEFAULT_COST = 1.0  # where the training groups are too few to be folded
_NEWTON_STEPS, _HALVINGS, _TOLERANCE = 100, 30, 1e-7


class Checked(NamedTuple):
    """Percentages, averaged over the tested classes, and the C that gave them."""

    f1: float
    precision: float
    recall: float
    cost: float


def cost_path(rows: np.ndarray, gram: np.ndarray, signs: np.ndarray) -> Iterator[np.ndarray]:
    """For each of COSTS, the w that minimises |w|^2 / 2 + C sum max(0, 1 - sign w.row)^2.

    That is LinearSVC's problem, but it cannot start from the last C's answer. Newton's method
    can, and its Hessian (at first `gram`) needs only the rows that cross the margin.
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


def _standardised(blocks: Sequence[csr_array], fold: Fold) -> tuple[np.ndarray, np.ndarray]:
    train, test = (np.hstack([b[side].toarray() for b in blocks]) for side in fold)
    scaler = StandardScaler(copy=False)
    return scaler.fit_transform(train), scaler.transform(test)


def _measured(truth: np.ndarray, predicted: np.ndarray) -> tuple[float, float, float]:
    precision, recall, f1, _ = precision_recall_fscore_support(
        truth, predicted, labels=np.unique(truth), average="macro", zero_division=0
    )
    return 100 * float(f1), 100 * float(precision), 100 * float(recall)


def _validate(fold: Fold, blocks: Sequence[csr_array], labels: np.ndarray) -> list[float]:
    """F1 at each of COSTS. The column of ones carries the intercept, as it does in LinearSVC."""
    train, test = (np.c_[rows, np.ones(len(rows))] for rows in _standardised(blocks, fold))
    classes, gram = np.unique(labels[fold.train]), train.T @ train
    paths = [cost_path(train, gram, np.where(labels[fold.train] == c, 1.0, -1.0)) for c in classes]
    by_cost = np.stack([list(path) for path in paths], axis=-1)
    return [_measured(labels[fold.test], classes[(test @ w).argmax(axis=1)])[0] for w in by_cost]


def _check(task: tuple[Fold, float], blocks: Sequence[csr_array], labels: np.ndarray) -> Checked:
    fold, cost = task
    train, test = _standardised(blocks, fold)
    model = LinearSVC(C=cost, dual=False, random_state=0).fit(train, labels[fold.train])
    return Checked(*_measured(labels[fold.test], model.predict(test)), cost)


def check_rounds(
    blocks: Sequence[csr_array], labels: np.ndarray, rounds: Sequence[Round], workers: Workers
) -> list[Checked]:
    """Each round takes the C with the best mean F1 over its own folds; of equals, the least."""
    # One BLAS thread each keeps the sums, and so the results, the same for any number of workers.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        shared = workers.share(blocks), labels
        folds = [fold for each in rounds for fold in each.folds]
        scores = iter(list(workers.map(_validate, folds, *shared)))
        tasks = []
        for each in rounds:
            own = list(islice(scores, len(each.folds)))
            tasks.append((each.sides, COSTS[np.sum(own, axis=0).argmax()] if own else DEFAULT_COST))
        return list(workers.map(_check, tasks, *shared))
