"""The intervals' coverage, by seeded simulation."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest

from tuner.scoring.intervals import SampleDesign, accuracy_interval, paired_test

RUNS = 400
# Mean images in a group; the spread of their logarithm; how alike the groups' accuracies are.
SHAPES = [(1, 0, 1e4), (10, 0, 1e4), (10, 1, 1e4), (10, 0, 2), (30, 1, 5)]
CASES = list(product((2, 4, 10, 100), SHAPES))


def draw_design(random, groups, size, spread):
    sizes = np.ceil(size * np.exp(spread * random.normal(size=groups))).astype(int)
    count = sizes.sum()
    return SampleDesign(np.full(count, 1 / count), np.repeat(np.arange(groups), sizes), count)


def draw_results(random, design, accuracy, likeness):
    """Each group has an accuracy of its own, whose mean over all possible groups is `accuracy`."""
    own = random.beta(accuracy * likeness, (1 - accuracy) * likeness, design.group_count)
    return random.random(design.images) < own[design.groups]


@pytest.mark.parametrize("accuracy", [0.33, 0.75, 0.93])
@pytest.mark.parametrize(("groups", "shape"), CASES)
def test_an_accuracys_interval_holds_the_truth(groups, shape, accuracy):
    random, held = np.random.default_rng(0), 0
    for _ in range(RUNS):
        design = draw_design(random, groups, *shape[:2])
        low, high = accuracy_interval(design, draw_results(random, design, accuracy, shape[2]))
        held += low <= 100 * accuracy <= high
    assert held >= 0.92 * RUNS


@pytest.mark.parametrize("gain", [0, 0.1])
@pytest.mark.parametrize(("groups", "shape"), CASES)
def test_a_differences_interval_holds_the_truth(groups, shape, gain):
    random, held, above = np.random.default_rng(0), 0, 0
    for _ in range(RUNS):
        design = draw_design(random, groups, *shape[:2])
        ours, theirs = (draw_results(random, design, p, shape[2]) for p in (0.7 + gain, 0.7))
        theirs = np.where(random.random(design.images) < 0.5, ours, theirs)  # halves the gain
        (low, high), _ = paired_test(design, ours, theirs)
        held += low <= 50 * gain <= high
        above += low > 50 * gain
    assert held >= 0.92 * RUNS
    assert above <= 0.05 * RUNS


@pytest.mark.parametrize("shape", SHAPES)
def test_with_many_groups_it_is_little_wider_than_a_bootstraps(shape):
    random, ratios = np.random.default_rng(0), []
    for _ in range(30):
        design = draw_design(random, 100, *shape[:2])
        correct = draw_results(random, design, 0.8, shape[2])
        hits, sizes = np.bincount(design.groups, correct), np.bincount(design.groups)
        picks = random.integers(100, size=(2000, 100))
        resampled = 100 * hits[picks].sum(axis=1) / sizes[picks].sum(axis=1)
        bootstrap = np.percentile(resampled, (2.5, 97.5))
        ratios.append(np.ptp(accuracy_interval(design, correct)) / np.ptp(bootstrap))
    assert 1 < np.mean(ratios) <= 1.2


def test_a_clear_gain_is_seen():
    random = np.random.default_rng(0)
    design = draw_design(random, 30, 10, 0)
    ours, theirs = (draw_results(random, design, p, 1e4) for p in (0.85, 0.7))
    assert paired_test(design, ours, theirs)[0][0] > 0


@pytest.mark.parametrize("right", [0, 1, 13, 20])
def test_independent_images_get_clopper_and_pearsons(right):
    design = SampleDesign(np.full(20, 0.05), np.arange(20), 20)
    expected = binomtest(right, 20).proportion_ci()
    assert accuracy_interval(design, np.arange(20) < right) == pytest.approx(
        100 * np.array(expected)
    )


def test_one_group_has_no_interval():
    design, correct = SampleDesign(np.full(4, 0.25), np.zeros(4, int), 4), np.arange(4) < 3
    assert accuracy_interval(design, correct) is paired_test(design, correct, ~correct)[0] is None


def cross_validate(points, labels, groups):
    """Whether 1-NN is right about each point, in five folds that keep the groups whole."""
    distances = np.abs(points[:, None] - points).sum(axis=2)
    distances[np.equal.outer(groups % 5, groups % 5)] = np.inf
    return labels[distances.argmin(axis=1)] == labels


@pytest.mark.parametrize("signal", [0, 1.5])
@pytest.mark.parametrize(("count", "size"), [(20, 5), (100, 1), (60, 3)])
def test_cross_validated_intervals_and_tests_are_calibrated(count, size, signal):
    """Four descriptors of equal worth, on random labels and on real ones."""
    random, groups = np.random.default_rng(0), np.repeat(np.arange(count), size)
    design = SampleDesign(np.full(len(groups), 1 / len(groups)), groups, len(groups), True)
    runs = []
    for _ in range(200):
        labels = random.integers(2, size=count)[groups]
        shape = (4, count, 3)
        points = random.normal(size=shape)[:, groups] + 0.3 * random.normal(
            size=(4, len(groups), 3)
        )
        points[..., 0] += signal * labels
        runs.append([cross_validate(own, labels, groups) for own in points])
    truth = 100 * np.mean(runs)
    intervals = np.array([accuracy_interval(design, run[0]) for run in runs])
    assert np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) >= 0.92
    assert np.mean([paired_test(design, *run[:2])[1] < 0.05 for run in runs]) <= 0.06
    against_best = [
        min(paired_test(design, own, max(run, key=sum), comparisons=6)[1] for own in run)
        for run in runs
    ]
    assert np.mean(np.array(against_best) < 0.05) <= 0.06
