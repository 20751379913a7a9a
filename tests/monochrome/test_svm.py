import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from tuner.datasets.dataset import Split
from tuner.descriptors.vectors import Vectors
from tuner.parallel import Workers
from tuner.scoring.features import Features
from tuner.scoring.svm import COSTS, cost_paths, macro_scores, predict_with_svm


def clouds(classes, gap, count=300, width=8):
    rng = np.random.default_rng(classes)
    labels = rng.integers(classes, size=count)
    rows = gap * rng.normal(size=(classes, width))[labels] + rng.normal(size=(count, width))
    return rows @ rng.normal(size=(width, width)), labels


def one_round():
    train = np.arange(180)
    folds = [
        Split("", tuple(train[train % 3 != k]), tuple(train[train % 3 == k])) for k in range(3)
    ]
    return Split("", tuple(train), tuple(range(180, 300)), tuple(folds))


def checked(rows, labels, jobs):
    features = Features(tuple(map(Vectors.from_dense, np.hsplit(rows, 2))), (1, 1), len(rows))
    [(predicted, cost)] = predict_with_svm([(features, one_round())], labels, Workers(jobs))
    return cost, macro_scores(labels[180:], predicted.classes)


@pytest.mark.parametrize("gap", [0.3, 3], ids=["overlapping", "separable"])
@pytest.mark.parametrize("width", [8, 80])
def test_the_warm_path_solves_linear_svcs_problem(gap, width):
    rows, labels = clouds(2, gap, 60, width)
    rows, signs = StandardScaler().fit_transform(rows), 2.0 * labels - 1
    for cost, ours in zip(COSTS, cost_paths(rows, signs[None])[0], strict=True):
        # With more features than rows, its primal solver does not converge at the highest C.
        model = LinearSVC(C=cost, dual=width > len(rows), tol=1e-9, max_iter=10**5, random_state=0)
        theirs = np.r_[model.fit(rows, labels).coef_[0], model.intercept_]
        assert np.linalg.norm(ours - theirs) < 1e-3 * np.linalg.norm(theirs)


@pytest.mark.parametrize("classes", [2, 5])
def test_a_round_equals_scikit_learns_grid_search(classes):
    (rows, labels), each = clouds(classes, 0.6), one_round()
    pipeline = make_pipeline(StandardScaler(), LinearSVC(dual=False))
    grid = GridSearchCV(
        pipeline,
        {"linearsvc__C": COSTS},
        scoring="f1_macro",
        cv=[(list(f.train), list(f.test)) for f in each.folds],
    )
    predicted = grid.fit(rows[:180], labels[:180]).predict(rows[180:])
    precision, recall, f1, _ = precision_recall_fscore_support(
        labels[180:], predicted, average="macro"
    )
    cost, scores = checked(rows, labels, 2)
    assert cost == grid.best_params_["linearsvc__C"]
    assert tuple(scores.values()) == pytest.approx((100 * f1, 100 * precision, 100 * recall))


def test_macro_scores_equal_scikit_learns_to_the_last_bit():
    """Ties between costs depend on that. Some classes are never tested, and some never chosen."""
    rng = np.random.default_rng(0)
    for _ in range(20):
        truth, predicted = rng.integers(2, 20, 40), rng.integers(0, 24, 40)
        predicted[:10] = truth[:10]
        precision, recall, f1, _ = precision_recall_fscore_support(
            truth, predicted, labels=np.unique(truth), average="macro", zero_division=0
        )
        expected = {"f1": 100 * f1, "precision": 100 * precision, "recall": 100 * recall}
        assert macro_scores(truth, predicted) == expected


def test_the_test_side_has_no_say_in_c():
    rows, labels = clouds(5, 0.6)
    cost, before = checked(rows, labels, 1)
    rows[180:], labels[180:] = 50 * rows[180:], labels[:179:-1].copy()
    cost_after, after = checked(rows, labels, 1)
    assert cost_after == cost
    assert after["f1"] < before["f1"]
