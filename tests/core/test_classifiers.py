"""LDA and the SVM against scikit-learn's, and their evaluation against plain fits."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import LinearSVC

import tuner
from tests.textures import labelled
from tuner.datasets.checking import check_images
from tuner.descriptors.catalog import find_descriptor
from tuner.descriptors.vectors import Vectors
from tuner.model.evaluation import evaluate_models
from tuner.parallel import Workers
from tuner.scoring import designs, linear
from tuner.scoring.features import Features, describe_samples
from tuner.scoring.fitting import fitted_matches
from tuner.scoring.linear import Lda, Svm

WEIGHTS = (1.0, 0.5)


def problem(rows, width):
    """Two blocks of very different scales, the second sparse, and classes of unequal sizes."""
    rng = np.random.default_rng(rows)
    classes = rng.choice([2, 5, 7], 2 * rows, p=[0.5, 0.3, 0.2])
    dense = 1000 * (rng.normal(size=(8, width))[classes] + 3 * rng.normal(size=(2 * rows, width)))
    sparse = rng.poisson(0.1 * classes[:, None], (2 * rows, width)) * (np.arange(width) % 4 > 0)
    blocks = Vectors.from_dense(dense), Vectors.from_dense(sparse, sparse=True)
    features = Features(blocks, WEIGHTS, 2 * rows)
    train, test = features.take(np.arange(rows)), features.take(np.arange(rows, 2 * rows))
    parts = [block.dense() for block in blocks]
    balanced = np.hstack(
        [w * x / np.sqrt(x[:rows].var(axis=0).sum()) for x, w in zip(parts, WEIGHTS, strict=True)]
    )
    return train, classes[:rows], test, balanced[:rows], balanced[rows:]


SHAPES = pytest.mark.parametrize(("rows", "width"), [(40, 60), (200, 8)], ids=["dual", "primal"])


@SHAPES
@pytest.mark.parametrize("ridge", [0.016, 2])
def test_lda_is_scikit_learns_with_shrinkage(rows, width, ridge, monkeypatch):
    monkeypatch.setattr(designs, "_SLAB_VALUES", 7 * rows)
    monkeypatch.setattr(linear, "_SCORED_VALUES", 100)
    train, classes, test, x, new = problem(rows, width)
    ours = Lda(ridge).fit(train, classes).scores(test)
    ratio = ridge * x.shape[1] / (rows - 3)  # of the added identity to the mean variance
    theirs = LinearDiscriminantAnalysis("lsqr", ratio / (1 + ratio)).fit(x, classes)
    # Its covariance is ours times a constant, which scales all but the priors.
    priors, scale = np.log(theirs.priors_), (1 + ratio) * rows / (rows - 3)
    expected = (theirs.decision_function(new) - priors) / scale + priors
    assert np.allclose(ours - ours[:, :1], expected - expected[:, :1], atol=1e-6)


@SHAPES
@pytest.mark.parametrize("cost", [0.1, 10])
def test_the_svm_is_liblinears(rows, width, cost):
    train, classes, test, x, new = problem(rows, width)
    mean, spread = x.mean(axis=0), np.sqrt(x.var(axis=0).sum())
    # A large `intercept_scaling` leaves its intercept as good as free, as ours is.
    theirs = LinearSVC(C=cost, dual=False, tol=1e-10, intercept_scaling=100, max_iter=10_000)
    expected = theirs.fit((x - mean) / spread, classes).decision_function((new - mean) / spread)
    assert np.allclose(Svm(cost).fit(train, classes).scores(test), expected, atol=0.03)


@pytest.mark.parametrize("classifier", [Lda(0.4), Svm(1)])
def test_one_sample_a_class_and_constant_blocks(classifier):
    rows = np.eye(3)
    features = Features((Vectors.from_dense(rows), Vectors.from_dense(rows * 0 + 0.1)), (1, 1), 3)
    assert classifier.fit(features, np.arange(3)).predict(features).classes.tolist() == [0, 1, 2]
    flat = Features(features.blocks[1:], (1,), 3)
    assert classifier.fit(flat, np.array([1, 4, 4])).predict(flat).classes.tolist() == [4] * 3


def test_a_fit_that_would_not_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr(linear, "MAX_VALUES", 1000)
    with pytest.raises(tuner.TunerError, match="40 images with 105 features"):
        Lda(1).fit(*problem(40, 60)[:2])


@pytest.mark.parametrize("budget", [0, 2**30])
def test_chunks_and_the_budget_change_no_prediction(budget):
    images, labels = labelled(each=12)
    dataset = tuner.from_arrays(images, labels, folds=[i % 3 for i in range(48)])
    descriptor, classes = find_descriptor("blend"), np.unique(labels, return_inverse=True)[1]
    terms, described = descriptor.terms(descriptor.space.middle()), []

    def describe(samples, *others):
        described.extend(samples)
        return describe_samples(samples, *others)

    [found] = fitted_matches(
        dataset.samples, dataset.splits, [classes] * 3, [(terms, Lda(0.4))], Workers(2),
        describe=describe, budget=budget, chunk_samples=10,
    )  # fmt: skip
    [features], expected = describe_samples(dataset.samples, [terms], Workers(1)), []
    for split in dataset.splits:
        train, test = np.array(split.train), np.array(split.test)
        predicted = Lda(0.4).fit(features.take(train), classes[train]).predict(features.take(test))
        assert (classes[train][predicted.nearest] == predicted.classes).all()
        expected += train[predicted.nearest].tolist()
    assert found.tolist() == expected
    assert (len(described) == 48) == bool(budget)


@pytest.mark.parametrize("classifier", ["lda", "svm"])
def test_leave_one_out_never_trains_on_the_tested_image(classifier):
    images, _ = labelled(classes=2, each=20)
    labels = np.random.default_rng(0).permutation(40) % 2
    result = tuner.evaluate(
        images, labels, descriptor="blend", classifier=classifier, folds="groups"
    )
    assert len(result.folds) == 40
    assert result.accuracy < 75


def test_a_nearest_neighbour_gives_the_same_beside_a_linear_model_of_its_blocks():
    dataset = tuner.from_arrays(*labelled(each=12), folds=[i % 3 for i in range(48)])
    blend, check = find_descriptor("blend"), check_images(dataset, 7)
    plain = tuner.Model(blend, blend.space.middle(), "")
    lda = plain.with_params({"classifier": "lda"})
    [alone], [beside, other] = (
        evaluate_models(models, dataset, check, Workers(1)) for models in ([plain], [plain, lda])
    )
    assert alone.predicted.nearest.tolist() == beside.predicted.nearest.tolist()
    assert other.predicted.nearest.tolist() != beside.predicted.nearest.tolist()
