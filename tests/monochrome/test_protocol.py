from collections import Counter

import pytest

from tuner.datasets.catalog import load_dataset
from tuner.datasets.dataset import Dataset, Region, Sample, Split, Task
from tuner.datasets.named.demo import DemoImage
from tuner.datasets.patches import patch_dataset, tiles
from tuner.errors import DataError


def protocol_of(dataset, linked=(), **options):
    return patch_dataset(dataset, [Region(0, 0, 64, 64)] * len(dataset.samples), linked, **options)


def unlit(each, drawn=True):
    samples = tuple(
        Sample(DemoImage(f"{label}{i}", 0, 0, ""), label, f"{label}{i}")
        for label in "abc"
        for i in range(each)
    )
    return Dataset("unlit", samples, (Task("", (Split("", (0, each), (1,)),)),), drawn_split=drawn)


def seen(protocol, side, field):
    return {getattr(protocol.samples[index], field) for index in side}


def assert_no_surface_on_both_sides(protocol):
    for each in protocol.splits:
        assert len(each.folds) == 3
        for split in (each, *each.folds):
            assert seen(protocol, split.train, "group").isdisjoint(
                seen(protocol, split.test, "group")
            )
        for fold in each.folds:
            assert sorted([*fold.train, *fold.test]) == list(each.train)


def test_tiles_start_at_the_regions_corner_and_drop_the_rest():
    assert tiles(Region(5, 7, 61, 62)) == [(5, 7, 31, 31), (5, 38, 31, 31)]


def test_each_light_trains_once_within_the_datasets_own_split():
    demo = load_dataset("demo")
    protocol = protocol_of(demo)
    trained = {demo.samples[i].group for split in demo.tasks[0].splits for i in split.train}
    assert len(protocol.splits) == 4
    for name, train, test in ((s.name, s.train, s.test) for s in protocol.splits):
        [light] = seen(protocol, train, "condition")
        assert name == f"train under {light}"
        assert seen(protocol, test, "condition") == {"daylight", "dim", "warm", "low"} - {light}
        assert seen(protocol, train, "group") == trained
    assert_no_surface_on_both_sides(protocol)


def test_without_lights_each_third_is_tested_once():
    protocol = protocol_of(unlit(9))
    tests = [each.test for each in protocol.splits]
    assert sorted(index for test in tests for index in test) == list(range(3 * 9 * 4))
    for test in tests:
        assert Counter(protocol.samples[i].label for i in test) == dict.fromkeys("abc", 3 * 4)
    assert_no_surface_on_both_sides(protocol)


def test_a_split_that_comes_with_the_data_is_kept():
    protocol = protocol_of(unlit(9, drawn=False))
    [each] = protocol.splits
    assert [seen(protocol, side, "group") for side in (each.train, each.test)] == [
        {"a0", "b0"},
        {"a1"},
    ]


@pytest.mark.parametrize("seed", range(5))
def test_identical_images_stay_together(seed):
    twins = {"a0", "a1", "a2"}
    protocol = protocol_of(unlit(9), [sorted(twins)], split_seed=seed)
    for each in protocol.splits:
        assert len(twins & seen(protocol, each.test, "group")) in (0, 3)


def test_per_class_draws_that_many_under_each_light():
    first, second = (protocol_of(load_dataset("demo"), per_class=20, seed=s) for s in (0, 1))
    assert set(Counter((p.label, p.condition) for p in first.samples).values()) == {20}
    assert first.samples != second.samples


def test_one_surface_a_class_is_refused():
    with pytest.raises(DataError, match="Add images"):
        protocol_of(unlit(1))


def test_kth_trains_under_each_of_its_lights(real_data):
    protocol = protocol_of(load_dataset("kth-tips2b", real_data))
    assert [(len(each.train), len(each.test)) for each in protocol.splits] == [
        (132 * 4, 176 * 4)
    ] * 3
    assert_no_surface_on_both_sides(protocol)
