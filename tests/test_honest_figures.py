"""What stands beside an accuracy, so that it does not mislead."""

import os
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import tuner
from tests.commands import run, run_json
from tests.datasets.make import save
from tests.test_stored_formats import EXPECTED, FIXTURES, IMAGES, LABELS
from tests.textures import labelled, texture, write_folder
from tuner.datasets.catalog import load_dataset

BETAS = {"betas": (100, 100, 1, 1), "q": 8}
QUICK = ("--q", 8, "--generations", 1)


def words(result):
    return " ".join(result.stdout.split())


def test_random_labels_in_four_groups_show_no_skill_and_no_gain():
    pool, index = [texture(seed, (12, 12)) for seed in range(300)], np.arange(60)
    random, covered, helped = np.random.default_rng(0), 0, 0
    for seed in range(25):
        images = [pool[k] for k in random.choice(300, 60, replace=False)]
        dataset = tuner.from_arrays(images, index % 3, groups=index // 3 % 4)
        study = tuner.tune(dataset, search="random", trials=4, q=8, seed=seed)
        covered += study.held_out.interval[0] <= 100 / 3 <= study.held_out.interval[1]
        helped += study.comparison.interval[0] > 0
    assert covered >= 23
    assert helped <= 1
    assert "only 2 groups" in words(run("show", study.study))


def test_unbalanced_classes_get_balanced_accuracy_and_the_majoritys_share():
    labels = ["common"] * 36 + ["rare"] * 4
    study = tuner.tune([texture(seed) for seed in range(40)], labels, q=8, generations=1)
    result = study.held_out
    assert result.majority_share == 90
    assert result.balanced_accuracy == pytest.approx(np.mean(list(result.by_class.values())))
    for command in ("show", "export"):
        text = words(run(command, study.study))
        assert f"is {result.balanced_accuracy:.2f} %" in text
        assert "majority class would score 90.00 %" in text


def test_auto_is_judged_against_itself_untuned_with_eclmp_as_a_further_row():
    study = tuner.auto(*labelled())
    untuned = tuner.compare(*labelled(), descriptors="blend", classifier="lda").rows
    untuned += tuner.compare(*labelled(), descriptors="eclmp").rows
    expected = {row.held_out.descriptor: row.held_out.accuracy for row in untuned}
    references = study.comparison.reference, study.baseline.reference
    assert [(r.descriptor, r.accuracy) for r in references] == list(expected.items())
    text = words(run("show", study.study))
    assert "blend, LDA, untuned mid-range parameters" in text
    assert "eclmp, Q = 64, untuned mid-range parameters" in text


def test_a_fixed_q_is_not_credited_to_tuning(tmp_path):
    for index, image in enumerate(labelled()[0]):
        save(tmp_path / f"copy/c{index // 8:03}_{index % 8 + 1:03}.png", image)
    result = run("ga", "--dataset", "usptex", "--data", tmp_path / "copy", *QUICK)
    assert "eclmp, Q = 8, the paper's parameters" in words(result)
    assert "show the same specimens" in words(result)


def test_kth_says_how_much_of_it_is_used(real_data):
    notes = " ".join(load_dataset("kth-tips2b", real_data).notes)
    assert "660 of KTH-TIPS2-b's 4,752 images" in notes
    assert "same specimens" in notes


@pytest.mark.parametrize("sizes", [(6, 2), (4, 4)])
def test_ties_favour_no_class_by_its_name_or_place(sizes):
    images = [np.full((12, 12, 3), 20 + 9 * i, np.uint8) for i in range(16)]
    first = np.tile(np.repeat([True, False], sizes), 2)
    split, found = np.repeat(["train", "test"], 8), set()
    for name, order in [("a", slice(None)), ("z", slice(None)), ("z", slice(None, None, -1))]:
        labels = np.where(first, name, "m")
        dataset = tuner.from_arrays(images[order], labels[order], split=split[order])
        result = tuner.evaluate(dataset, **BETAS)
        found.add((result.by_class[name], result.by_class["m"]))
    assert len(found) == 1
    assert sizes == (4, 4) or found == {(100, 0)}


def test_repeats_say_that_the_split_did_not_change(tmp_path):
    command = "ga", "--dataset", write_folder(tmp_path / "d"), *QUICK, "--repeats", 2
    assert "The split did not change" in words(run(*command))
    assert "The split did not change" in run_json(*command)["repeats"]["notes"][0]
    assert run_json("export")["repeats"]


@pytest.mark.parametrize("named", [False, True])
def test_studies_of_other_images_are_not_averaged(tmp_path, named):
    dataset = ("usptex", "--data", tmp_path / "d") if named else (tmp_path / "d",)
    for seed in (0, 1):
        for index, image in enumerate(labelled()[0]):
            name = f"{index // 8}/c{index // 8:03}_{index % 8 + 1:03}.png"
            save(tmp_path / "d" / name, 255 - image if seed else image)
        run("ga", "--dataset", *dataset, "--seed", seed, *QUICK, "--no-evaluate")
    assert "repeats" not in run_json("export")


def test_an_interval_stored_by_0_1_0_is_marked_until_it_is_measured_again(tmp_path):
    store = shutil.copy(FIXTURES / "store-1.db", tmp_path)
    assert "stored by version 0.1.0" in words(run("show", "ga", "--storage", store))
    stored = tuner.load_study("ga", store)
    again = tuner.tune(
        IMAGES, LABELS, study="ga", storage=store, q=stored.params["q"], ga=stored.settings.ga
    )
    assert again.held_out.accuracy == EXPECTED["ga"]["record"]["held_out"]["accuracy"]
    assert (again.params, again.distinct) == (stored.params, stored.distinct)
    assert "0.1.0" not in words(run("show", "ga", "--storage", store))


def test_the_most_conditions_take_little_memory():
    index = np.arange(300 * 20)
    images = np.random.default_rng(0).integers(0, 256, (len(index), 8, 8, 3), np.uint8)
    sides = np.where(index % 20 < 10, "train", "test")
    dataset = tuner.from_arrays(images, index % 2, split=sides, conditions=index // 20)
    tracemalloc.start()
    try:
        result = tuner.evaluate(dataset, **BETAS)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(result.tasks[0].splits) == 300 * 299
    assert result.interval[0] < 50 < result.interval[1]
    assert peak < 500e6


@pytest.mark.parametrize("command", [("export",), ("list", "--format", "md")])
def test_an_export_to_stdout_is_utf_8_on_any_console(command):
    tuner.tune(*labelled(), q=8, generations=1, study="Łódź 布")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output([sys.executable, "-m", "tuner", *command], env=environment)
    assert "Łódź 布" in printed.decode("utf-8")
