from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import tuner
from tests import naive
from tests.textures import labelled, texture
from tuner.datasets.checking import check_images
from tuner.datasets.dataset import Split, Task
from tuner.datasets.views import View
from tuner.descriptors.catalog import find_descriptor
from tuner.descriptors.vectors import Vectors
from tuner.model.evaluation import evaluate_models
from tuner.parallel import Workers
from tuner.scoring.cache import BlockCache, check_size
from tuner.scoring.distances import cross_distances, pair_distances, triangle_size
from tuner.scoring.fitness import NeighbourFitness, count_unmatched
from tuner.scoring.predicting import nearest_samples

ECLMP = find_descriptor("eclmp")
MIDDLE = ECLMP.space.middle() | {"q": 8}


def points(count):
    return [ECLMP.space.decode(u) for u in np.random.default_rng(0).random((count, 5))]


def naive_features(images, params):
    *betas, q = params.values()
    return np.array([naive.eclmp(image, betas, q) for image in images])


def make_fitness(dataset, across_conditions=False, **cache_options):
    views = [View.whole(sample.source.read()) for sample in dataset.samples]
    cache = BlockCache(views, Workers(2), **cache_options)
    return NeighbourFitness(ECLMP, cache, dataset.samples, "accuracy", across_conditions)


@given(rows=st.integers(2, 300), width=st.integers(1, 50), sparse=st.booleans())
def test_distances_of_reals(rows, width, sparse):
    dense = np.random.default_rng(rows).normal(size=(rows, width)).astype(np.float32)
    dense = dense.clip(0) if sparse else dense
    vectors, expected = Vectors.from_dense(dense, sparse=sparse), naive.distances(dense, dense)
    triangle = expected[np.tril_indices(rows, -1)]
    assert np.allclose(pair_distances(vectors), triangle, rtol=1e-5, atol=1e-6)
    crossed = cross_distances([(vectors.take(slice(2)), vectors, 0.5)] * 3, (2, rows))
    assert np.allclose(crossed, 1.5 * expected[:2], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("shapes", [[(12, 12)] * 140, [(12, 12), (20, 15)] * 5, [(259, 259)] * 3])
def test_distances_of_counts(shapes):
    views = [View.whole(texture(i, shape, contrast=40 * i)) for i, shape in enumerate(shapes)]
    [vectors] = ECLMP.blocks[2].describe(views, [(0.01, 32)])
    expected = naive.distances(vectors.dense(), vectors.dense())[np.tril_indices(len(views), -1)]
    assert np.allclose(pair_distances(vectors), expected, rtol=1e-6, atol=0)


@pytest.mark.parametrize("heights", [[30] * 131, [30, 33] * 4])
def test_distances_over_more_bins_than_a_panel_holds(heights):
    views = [View.whole(texture(i, (height, 40))) for i, height in enumerate(heights)]
    [vectors] = ECLMP.blocks[2].describe(views, [(3, 128)])
    assert len(np.unique(vectors.bins[: vectors.stops[-1]])) > 2000
    expected = cdist(vectors.dense(), vectors.dense(), "cityblock")
    assert np.allclose(pair_distances(vectors), expected[np.tril_indices(len(views), -1)], 1e-6, 0)
    crossed = cross_distances([(vectors.take(slice(3)), vectors, 1)], (3, len(views)))
    assert np.allclose(crossed, expected[:3], rtol=1e-6, atol=0)


@pytest.mark.parametrize("triangles", [4, 9, 1000])
def test_fitness_is_the_definition_whatever_the_cache_holds(triangles):
    images, labels = labelled(classes=5, each=8, shape=(12, 12))
    budget = 4 * triangle_size(len(images)) * triangles
    fitness = make_fitness(tuner.from_arrays(images, labels), budget=budget)
    asked = points(4) * 2
    expected = [naive.leave_one_out(naive_features(images, p), labels) for p in asked[:4]] * 2
    for score, (accuracy, margin) in zip(fitness(asked), expected, strict=True):
        assert score.value == pytest.approx(accuracy)
        assert score.details["margin"] == pytest.approx(margin, abs=1e-5)


def test_whole_number_triangles_give_the_same_scores_in_half_the_memory():
    dataset = tuner.from_arrays(*labelled(classes=5, each=8, shape=(23, 19)))
    plain, halved = make_fitness(dataset), make_fitness(dataset)
    halved._cache.expect(ECLMP.blocks, ECLMP.space, 0)
    assert halved._cache.capacity >= 2 * plain._cache.capacity
    assert halved(points(30)) == plain(points(30))


def test_a_tie_with_a_wrong_class_is_wrong():
    flat = [np.full((9, 9, 3), level, np.uint8) for level in range(10, 14)]
    [score] = make_fitness(tuner.from_arrays(flat, ["a", "a", "b", "b"]))([MIDDLE])
    assert (score.value, score.details["margin"]) == (0, 0)


def test_matches_across_conditions_and_groups():
    images, labels = labelled(classes=3, each=6)
    conditions = np.array([0, 1] * 6 + [0] * 6)  # The last class has no legal match.
    groups = np.array([0, 0, 1, 1, 2, 2] + [3] * 6 + [4, 5] * 3)  # The second has one group.
    base = tuner.from_arrays(images, labels)
    samples = tuple(
        replace(sample, condition=str(condition), group=str(group))
        for sample, condition, group in zip(base.samples, conditions, groups, strict=True)
    )
    apart = (groups[:, None] != groups) | (groups == 3)
    allowed = apart & (conditions[:, None] != conditions)
    accuracy, margin = naive.leave_one_out(naive_features(images, MIDDLE), labels, allowed)
    [score] = make_fitness(replace(base, samples=samples), across_conditions=True)([MIDDLE])
    assert (score.value, score.details["margin"]) == pytest.approx((accuracy, margin), abs=1e-5)
    assert (count_unmatched(samples, True), count_unmatched(samples, False)) == (6, 0)


def test_a_tuning_set_over_the_budget_is_refused():
    check_size(10_000, 4)
    with pytest.raises(tuner.TunerError, match="Lower --per-class"):
        check_size(50_000, 4)


@pytest.mark.parametrize(("budget", "page"), [(2**30, 1000), (2**30, 5), (0, 5), (9000, 3)])
def test_nearest_samples_do_not_depend_on_paging(budget, page):
    images, labels = labelled(classes=3, each=8)
    images[20] = images[9] = images[2] = images[3]  # Ties go to the lowest index.
    samples = tuner.from_arrays(images, labels, split=["train", "test"] * 12).samples
    everything = tuple(range(24))
    splits = [Split("a", everything[::2], everything[1::2]), Split("b", (9, 10, 20), (0, 1, 2, 3))]
    asked = [MIDDLE, points(1)[0]]
    terms, ranks = list(map(ECLMP.terms, asked)), [np.zeros(24, int)] * 2
    found = nearest_samples(
        samples, splits, ranks, terms, Workers(2), budget=budget, chunk_samples=page
    )
    for params, both in zip(asked, found, strict=True):
        features = naive_features(images, params)
        for split, nearest in zip(splits, np.split(both, [12]), strict=True):
            matrix = naive.distances(features[list(split.test)], features[list(split.train)])
            assert nearest.tolist() == [split.train[i] for i in matrix.round(9).argmin(axis=1)]


@pytest.mark.parametrize("chunk", [1000, 2])
def test_a_tie_goes_to_the_lowest_class_in_whichever_chunk(chunk):
    samples = tuner.from_arrays([np.full((9, 9), i) for i in range(8)], [0, 1] * 4).samples
    ranks, split = np.array([2, 3, 2, 1, 3, 1, 0, 0]), Split("", (0, 1, 2, 3, 4, 5), (6, 7))
    [found] = nearest_samples(
        samples, [split], [ranks], [ECLMP.terms(MIDDLE)], Workers(1), chunk_samples=chunk
    )
    assert found.tolist() == [3, 3]


def test_repeating_a_split_does_not_narrow_the_interval():
    once = tuner.from_arrays(*labelled(each=20))
    tenfold = replace(once, tasks=(Task("again", once.tasks[0].splits * 10),))
    models = [tuner.Model(ECLMP, MIDDLE, "")]
    [one], [ten] = (
        evaluate_models(models, d, check_images(d, 7), Workers(1)) for d in (once, tenfold)
    )
    low, high = one.evaluation.interval
    share, count = one.evaluation.accuracy / 100, one.evaluation.test_images
    assert 0 < share < 1
    assert high - low == pytest.approx(392 * np.sqrt(share * (1 - share) / count), rel=0.15)
    assert ten.evaluation.interval == pytest.approx((low, high))
    assert np.ptp(one.against(one).interval) < (high - low) / 2  # unpaired, it would be wider
