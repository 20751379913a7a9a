import csv
from dataclasses import replace

import pytest

import tuner
from tests.commands import run, run_json
from tests.textures import labelled, write_folder
from tuner.api.comparison import TABLE_2
from tuner.datasets.dataset import Task
from tuner.report.comparison import comparison_tables


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "textures")


def by_name(ranking):
    return {row.held_out.descriptor: row for row in ranking.rows}


def test_with_no_names_every_row_of_table_2_is_ranked(folder):
    rows = run_json("compare", "--dataset", folder)["rows"]
    assert sorted(row["held_out"]["descriptor"] for row in rows) == sorted(TABLE_2)
    assert len(rows) == 23
    accuracies = [row["held_out"]["accuracy"] for row in rows]
    assert accuracies == sorted(accuracies, reverse=True)
    assert len(set(accuracies)) > 3
    assert all(row["seconds"] > 0 for row in rows)


def test_rows_agree_with_evaluate(folder):
    rows = by_name(tuner.compare(folder, descriptors=["lcc", "hog", "cilmp", "lcc"]))
    assert {name: row.length for name, row in rows.items()} == {
        "lcc": 499,
        "hog": 81,
        "cilmp": 1280,
    }
    for name, row in rows.items():
        alone = tuner.evaluate(folder, descriptor=name, params=row.held_out.params)
        assert (row.held_out.accuracy, row.held_out.interval) == (alone.accuracy, alone.interval)
    assert rows["cilmp"].held_out.origin == "untuned mid-range parameters"


def test_the_papers_betas_are_used_on_the_papers_data():
    dataset = replace(tuner.from_arrays(*labelled()), paper="usptex")
    [row] = tuner.compare(dataset, descriptors="eclmp").rows
    assert row.held_out.origin == "the paper's parameters"
    assert (row.held_out.params["beta_color_8"], row.length) == (18.3727, 1024)


def test_a_study_brings_its_own_dataset_and_split_and_refuses_another(folder):
    record = tuner.tune(folder, search="random", trials=4, study="mine", split_seed=3)
    rows = run_json("compare", "--study", "mine", "--descriptor", "hog,hist-l")["rows"]
    found = {row["held_out"]["origin"]: row["held_out"]["accuracy"] for row in rows}
    assert len(rows) == 3
    assert found["tuned in mine"] == record.held_out.accuracy
    assert len(tuner.compare(studies="mine").rows) == 1
    assert "was tuned on" in run("compare", "--study", "mine", "--split-seed", 0, status=2).stderr


def test_a_plugin_is_ranked_beside_the_others(folder, tmp_path):
    plugin = tmp_path / "mine.py"
    plugin.write_text("import tuner\n@tuner.tunable()\ndef spread(image): return image.std((0, 1))")
    rows = by_name(tuner.compare(folder, plugin=plugin))
    assert set(rows) == {*TABLE_2, "spread"}
    assert rows["spread"].length == 3


def test_the_table_is_written_with_its_caveat(folder, tmp_path):
    path = tmp_path / "table.csv"
    run("compare", "--dataset", folder, "--descriptor", "hist-l", "--output", path)
    header, row, *notes = csv.reader(path.read_text().splitlines())
    assert header[2:] == ["Accuracy (%)", "95 % interval", "Length", "ms/image"]
    assert (row[0], row[4]) == ("hist-l", "256")
    assert "do not reproduce" in notes[-1][0]


def test_a_partial_dataset_has_task_means_and_no_overall_one():
    whole = tuner.from_arrays(*labelled())
    partial = replace(whole, tasks=(Task("one", whole.tasks[0].splits),), missing_tasks=("two",))
    overall, tasks = comparison_tables(tuner.compare(partial, descriptors="hog"))
    assert overall.values()[0][2] is None
    assert "could not be run: two" in overall.notes[0]
    assert tasks.values() == [["hog", None, tuner.evaluate(whole, descriptor="hog").accuracy]]


def test_mistakes_are_named(folder):
    misspelt = run("compare", "--dataset", folder, "--descriptor", "gabor-rbg", status=2)
    assert "Did you mean 'gabor-rgb'" in misspelt.stderr
    assert "--dataset" in run("compare", status=2).stderr
    with pytest.raises(tuner.TunerError, match="Too small"):
        tuner.compare(*labelled(shape=(8, 8)))


def test_one_test_group_gives_no_dagger():
    dataset = tuner.from_arrays(*labelled(), groups=[0, 1] * 16)
    text = str(tuner.compare(dataset, descriptors=["eclmp", "hist-l", "hog"]))
    assert text.count("†") == 1  # in the key
    assert "too few groups for a paired test" in " ".join(text.split())
