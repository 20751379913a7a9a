import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tuner
from tests.commands import run
from tests.textures import labelled
from tuner.descriptors.patterns import EclmpBlock
from tuner.descriptors.vectors import Vectors
from tuner.scoring.laplacian import at_unit_norm, block_sums, laplacian_score
from tuner.study.store import open_store


def score(blocks, labels):
    vectors = [Vectors.from_dense(rows, sparse=bool(rows.min() >= 0)) for rows in blocks]
    return laplacian_score(block_sums(at_unit_norm(block), np.asarray(labels)) for block in vectors)


def double_sums(blocks, labels):
    """Eqs. 7 to 9, over every pair of rows."""
    rows = np.hstack([block / np.linalg.norm(block, axis=1, keepdims=True) for block in blocks])
    rows = rows[:, rows.var(axis=0) > 1e-14] / np.sqrt(len(blocks))
    same = np.equal.outer(labels, labels)
    sizes = same.sum(axis=1)
    squares = (rows[:, None] - rows) ** 2
    return [
        (np.einsum("ijr,ij->r", squares, affinity) / rows.var(axis=0)).mean()
        for affinity in (same / sizes, ~same / np.outer(sizes, sizes))
    ]


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4), st.integers(0, 99))
def test_scores_equal_the_explicit_double_sums(sizes, seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(sizes) + 1), [3, *sizes]))
    counts = rng.poisson(0.7, (len(labels), 9)) * np.r_[np.ones(8), 0] + np.eye(9)[0]
    blocks = [counts, rng.normal(size=(len(labels), 4)).astype(np.float32).astype(float)]
    intra, inter = double_sums(blocks, labels)
    found = score(blocks, labels)
    assert found.details == pytest.approx({"intra": intra, "inter": inter}, rel=1e-9)
    assert found.value == pytest.approx(inter / intra, rel=1e-9)


@pytest.mark.filterwarnings("error")
def test_degenerate_features_give_finite_scores():
    labels = [0, 0, 1, 1]
    assert score([np.outer([1, 3, 7, 0.1], [0.1, 0.7, 0.2])], labels).value == 0
    assert score([np.zeros((4, 3))], labels).value == 0
    assert 1e9 < score([np.eye(2)[labels]], labels).value < np.inf


def test_memory_is_linear_in_the_patches():
    rows = np.random.default_rng(0).random((32_400, 10))
    tracemalloc.start()
    score([rows], np.arange(len(rows)) % 24)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * rows.nbytes


def test_the_objective_is_the_score_of_the_tuning_set_and_describes_each_setting_once(monkeypatch):
    described, describe = [], EclmpBlock.describe

    def spy(block, views, settings):
        described.extend((block, setting) for setting in settings)
        return describe(block, views, settings)

    monkeypatch.setattr(EclmpBlock, "describe", spy)
    images, labels = labelled()
    record = tuner.tune(
        images, labels, objective="laplacian", q=8, per_class=3, generations=4, evaluate=False
    )
    assert len(described) == len(set(described)) < 4 * record.distinct
    drawn = [int(name.split()[1]) for name in record.data.tuning_set]
    with open_store() as store:
        trials = store.trials(record.study)
    for trial in trials[::40]:
        rows = np.array([tuner.eclmp(images[i], list(trial.params.values())[:4], 8) for i in drawn])
        intra, inter = double_sums(np.hsplit(rows, 4), np.array(drawn) // 8)
        assert trial.score == pytest.approx(inter / intra)


def test_a_search_over_feature_lengths_is_refused_with_the_reason_and_the_fix():
    said = run("ga", "--dataset", "demo", "--objective", "laplacian", "--no-evaluate", status=2)
    assert "across feature lengths" in said.stderr
    assert "--q 16" in said.stderr
    assert tuner.list_studies() == []
