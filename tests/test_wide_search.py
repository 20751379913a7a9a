"""`tuner auto` on the wide descriptor by separation: its search, its sample, and whole studies."""

from collections import Counter
from functools import partial
from itertools import product

import numpy as np
import pytest

import tuner
from tests import naive
from tests.commands import run, run_json
from tests.textures import labelled, texture, write_folder
from tuner.datasets import sampling
from tuner.datasets.dataset import Dataset, Sample, Task
from tuner.datasets.images import FileImage
from tuner.datasets.splits import standard_splits
from tuner.datasets.views import View
from tuner.descriptors.catalog import find_descriptor
from tuner.descriptors.wide import wide_descriptor
from tuner.records import BlockRecord
from tuner.scoring.fitness import count_unmatched
from tuner.search.coordinate import CoordinateSearch
from tuner.space import Beta, Choice, Space
from tuner.study.store import open_store

WIDE = {"descriptor": "wide", "objective": "separation"}
auto = partial(tuner.auto, **WIDE)
LIGHTS = {"neutral": (1, 1, 1), "dim": (0.25,) * 3, "warm": (1, 0.7, 0.4)}


def halves(images, labels):
    return tuner.from_arrays(images, labels, split=["train", "test"] * (len(images) // 2))


def trials(record):
    with open_store(None) as store:
        return store.trials(record.study)


def naive_separation(same, other):
    return np.tanh((other - same) / (np.std(other - same) + 0.01 * np.mean(other + same))).mean()


def climb(space, score, blocks=()):
    search, asked = CoordinateSearch(space, 0, blocks), []
    while points := search.ask():
        asked += points
        search.tell([score(point) for point in points])
    return asked, search.stop_reason


@pytest.mark.parametrize("grid", [True, False])
def test_the_search_steps_to_a_peak_and_stops(grid):
    space = Space((Choice("n", (1, 2, 3, 4, 5)), Beta("beta", 0.01, 100, grid=grid)))

    def score(point):
        return -abs(point["n"] - 1) - abs(np.log10(point["beta"]) - 1)

    asked, reason = climb(space, score)
    assert max(asked, key=score) == {"n": 1, "beta": pytest.approx(10)}
    assert reason == "no step helped in round 3"


def test_a_dropped_blocks_parameters_are_left_alone():
    space = Space((Choice("w", (0,)), Choice("own", (1, 2, 3)), Choice("shared", (1, 2, 3))))
    blocks = [
        BlockRecord("a", "", "", ("own", "shared"), "w"),
        BlockRecord("b", "", "", ("shared",)),
    ]
    asked, _ = climb(space, lambda _: 0, blocks)
    assert [{point[name] for point in asked} for name in ("own", "shared")] == [{2}, {1, 2, 3}]


def test_replacing_every_test_image_leaves_the_parameters_unchanged():
    images, labels = labelled()
    replaced = [texture(i, (31, 17), 3) if i % 2 else image for i, image in enumerate(images)]
    first, second = (auto(halves(each, labels)) for each in (images, replaced))
    assert first.study != second.study
    assert first.held_out.accuracy != second.held_out.accuracy
    assert trials(first) == trials(second)
    assert first.params == second.params != wide_descriptor().space.middle()
    assert first.whitening == second.whitening != {}


def test_the_score_contributions_and_accuracy_are_those_of_the_features():
    images, labels = labelled(classes=5, shape=(16, 16))
    record = auto(halves(images, labels))
    own, tested = np.array(labels[::2]), np.array(labels[1::2])

    def features(some, params):
        return wide_descriptor().features([View.whole(image) for image in some], params)

    def separation(params):
        rows = features(images[::2], params)
        distances = naive.distances(rows, rows) + np.diag([np.inf] * len(rows))
        same, other = (
            np.where((own[:, None] == own) == alike, distances, np.inf).min(1) for alike in (1, 0)
        )
        return naive_separation(same, other)

    assert record.tuning_score == pytest.approx(separation(record.params), abs=1e-4)
    for name, lost in record.contributions.items():
        left = separation(record.params | {f"weight_{name}": 0})
        assert lost == pytest.approx(record.tuning_score - left, abs=1e-4)
    gallery, queries = (tuner.features(images[i::2], study=record).values for i in (0, 1))
    predicted = own[naive.distances(queries, gallery).argmin(1)]
    assert record.held_out.accuracy == pytest.approx(100 * (predicted == tested).mean())


def test_separation_gives_each_condition_its_own_gallery():
    images, labels = labelled(each=20)
    lights, groups = np.arange(80) // 2 % 3, np.arange(80) // 6 * 2 + np.arange(80) % 2
    dataset = tuner.from_arrays(
        images, labels, conditions=lights, groups=groups, split=["train", "test"] * 40
    )
    params = dict.fromkeys(find_descriptor("eclmp").space.names, 8)
    record = auto(dataset, descriptor="eclmp", fixed=params, evaluate=False)
    rows = np.array([naive.eclmp(image, [8] * 4, 8) for image in images[::2]])
    distances, own = naive.distances(rows, rows), np.array(labels[::2])
    lights, groups, pairs = lights[::2], groups[::2], []
    for image, light in product(range(40), range(3)):
        if light != lights[image]:
            gallery = (lights == light) & (groups != groups[image])
            same, other = (
                distances[image, gallery & ((own == own[image]) == a)].min() for a in (1, 0)
            )
            pairs.append((same, other))
    expected = naive_separation(*np.transpose(pairs))
    assert record.tuning_score == pytest.approx(expected, abs=1e-4)


def test_pauses_and_jobs_change_no_trial():
    dataset = halves(*labelled())
    whole = auto(dataset, study="whole", jobs=1)
    for _ in range(3):
        paused = auto(dataset, study="parts", time_limit=0, evaluate=False)
        assert not (paused.finished or paused.contributions or paused.whitening)
    resumed = tuner.tune(dataset, search="auto", study="parts", jobs=2, **WIDE)
    assert trials(resumed) == trials(whole)
    assert resumed.contributions == whole.contributions != {}
    assert resumed.whitening == whole.whitening != {}


def test_the_command_summarises_stores_and_exports(tmp_path):
    folder = write_folder(tmp_path / "textures")
    command = "auto", "--dataset", folder, "--descriptor", "wide", "--objective", "separation"
    text = run(*command).stdout
    for expected in ("16 tuning images", "(separation)", "Blocks kept", "Contribution", "eclmp, "):
        assert expected in text
    study = run_json(*command)
    assert run("show", study["study"]).stdout == text
    assert "Weight" in run("export", study["study"]).stdout
    again = run_json("evaluate", "--study", study["study"])
    assert again["accuracy"] == study["held_out"]["accuracy"]


def test_blocks_that_the_light_upsets_are_dropped_only_when_the_fitness_sees_it():
    tints = [(1, 0.9, 0.8), (0.9, 1, 0.8), (0.8, 0.9, 1), (1, 0.8, 1)]
    rows = [
        (texture(10 * c + i, (32, 32), 0.7 + 0.2 * c) * np.multiply(tints[c], gains), c, light,
         f"{c}/{i}", ("train", "test")[i % 2])
        for c, i, (light, gains) in product(range(4), range(8), LIGHTS.items())
    ]  # fmt: skip
    images, labels, lights, groups, split = zip(*rows, strict=True)
    dataset = tuner.from_arrays(images, labels, conditions=lights, groups=groups, split=split)
    across, blind = (auto(dataset, across_conditions=rule) for rule in (None, False))
    assert across.settings.across_conditions
    absolute = [name for name in across.params if name.startswith("weight_absolute_")]
    assert [across.params[name] for name in absolute] == [0, 0, 0]
    assert all(blind.params[name] for name in absolute)


def test_classes_with_one_training_image_are_counted_but_one_must_have_two():
    images, labels = labelled(classes=3, each=4)
    assert auto(halves(images[:-2], labels[:-2])).unmatched == 1
    with pytest.raises(tuner.TunerError, match="No class has two training images"):
        auto(*labelled(each=2))


def test_a_large_set_is_sampled_evenly_from_few_files():
    cells = list(product(range(68), range(46), range(16)))
    samples = tuple(
        Sample(FileImage("", f"{c}-{light}"), str(c), f"{c}/{tile}", str(light))
        for c, light, tile in cells
    )
    splits = standard_splits(samples, [tile % 2 == 0 for *_, tile in cells])
    dataset = Dataset("tiles", samples, (Task("all", splits),))
    assert sampling.affordable_per_class(dataset, 25_024) is None
    assert sampling.affordable_per_class(dataset, 2100) == 30
    first, again, other = (sampling.draw_crossed(dataset, 30, seed) for seed in (0, 0, 1))
    assert first == again != other
    drawn = [samples[index] for index in first]
    assert all(cells[index][2] % 2 == 0 for index in first)
    assert set(Counter(sample.label for sample in drawn).values()) == {30}
    assert len({sample.source for sample in drawn}) <= 68 * 10
    assert len({sample.condition for sample in drawn}) in (9, 10)
    assert count_unmatched(drawn, True) == 0
    pairs = [samples[index] for index in sampling.draw_crossed(dataset, 2, 0)]
    assert len({sample.group for sample in pairs}) == 2 * 68
    assert count_unmatched(pairs, True) == 0


def test_large_images_are_sampled_too(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_PIXELS", 13 * 24 * 24)
    record = auto(halves(*labelled()), evaluate=False)
    assert (record.settings.per_class, len(record.data.tuning_set)) == (3, 12)
