import math
import os
import sqlite3
from pathlib import Path

import numpy as np
import optuna
import pytest
from PIL import Image

import tuner
from tests import naive
from tests.commands import run, run_json
from tests.textures import labelled, texture, write_folder
from tuner.study.store import open_store

QUICK = {"generations": 3, "q": 8}


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "textures")


def trials(record, storage=None):
    with open_store(storage) as store:
        return store.trials(record.study)


def test_the_demo_from_start_to_finish():
    text = run("ga", "--dataset", "demo", "--generations", 5, "--q", 16).stdout
    for expected in ("synthetic", "beta_luminance_16", "Stopped", "untuned mid-range", "95 %"):
        assert expected in text
    [study] = run_json("list")["studies"]
    assert (study["evaluations"], study["finished"]) == (300, True)
    assert run("show", study["study"]).stdout == text


@pytest.mark.parametrize("search", [("ga", "--generations", 3), ("tpe", "--trials", 20)])
def test_printed_parameters_give_the_printed_scores(folder, search):
    result = run_json(*search, "--dataset", folder, "--continuous")
    *betas, q = result["params"].values()
    names = result["data"]["tuning_set"]
    features = [naive.eclmp(tuner.read_image(folder / name), betas, q) for name in names]
    accuracy, _ = naive.leave_one_out(np.array(features), [name.split("/")[0] for name in names])
    assert result["tuning_score"] == pytest.approx(accuracy)
    again = run_json("evaluate", "--dataset", folder, "--beta", ",".join(map(str, betas)), "--q", q)
    assert again["accuracy"] == result["held_out"]["accuracy"]
    assert run_json("evaluate", "--study", result["study"])["accuracy"] == again["accuracy"]


@pytest.mark.parametrize("options", [{"generations": 6}, {"search": "tpe", "trials": 30}])
def test_trials_do_not_depend_on_jobs_and_optuna_reads_them(folder, tmp_path, options):
    one, two = (
        trials(tuner.tune(folder, jobs=jobs, study="a", storage=storage, **options), storage)
        for jobs, storage in [(1, tmp_path / "1.db"), (2, tmp_path / "2.db")]
    )
    assert one == two
    assert len({tuple(trial.params.values()) for trial in one}) == len(one) > 20
    study = optuna.load_study(study_name="a", storage=f"sqlite:///{tmp_path}/2.db")
    assert [t.params for t in study.trials] == [t.params for t in one]
    for stored, trial in zip(study.trials, one, strict=True):
        assert stored.value in (trial.score, math.nextafter(trial.score, 0))  # if it lost a tie
    assert study.best_value == max(trial.score for trial in one)
    assert study.direction == optuna.study.StudyDirection.MAXIMIZE


def test_the_winner_has_the_best_margin_of_the_tied_trials(folder):
    record = tuner.tune(folder, search="random", trials=300, q=8, evaluate=False)
    tied = [trial for trial in trials(record) if trial.score == record.tuning_score]
    assert record.tuning_score == max(trial.score for trial in trials(record))
    assert record.tied == len(tied) > 1
    assert record.params == max(tied, key=lambda trial: trial.details["margin"]).params


def test_test_images_do_not_influence_the_trials():
    images, labels = labelled()
    split = ["train", "test"] * (len(images) // 2)
    others = [image if i % 2 == 0 else texture(9000 + i) for i, image in enumerate(images)]
    first, second = (
        tuner.tune(tuner.from_arrays(pixels, labels, split=split), **QUICK)
        for pixels in (images, others)
    )
    assert first.study != second.study
    assert trials(first) == trials(second)


def test_arrays_with_labels():
    images, labels = labelled()
    record = tuner.tune(images, labels, **QUICK)
    assert tuner.evaluate(images, labels, study=record).accuracy == record.held_out.accuracy


def test_no_held_out_figure_for_a_test_set_that_holds_tuning_images(folder):
    record = tuner.tune(folder, split_seed=5, **QUICK)
    assert run_json("evaluate", "--study", record.study)["accuracy"] == record.held_out.accuracy
    refused = run("evaluate", "--study", record.study, "--split-seed", 1, status=2)
    assert "was tuned on" in refused.stderr
    fresh = [texture(5000 + index) for index in range(8)]
    assert tuner.evaluate(fresh, ["a", "b"] * 4, study=record).test_images == 4


def test_copies_of_test_images_are_never_tuned_on():
    images, labels = labelled()
    split = ["train", "test"] * 16
    images[1], images[3] = images[0], images[2]
    for search in ({"generations": 1}, {"search": "auto"}):
        record = tuner.tune(tuner.from_arrays(images, labels, split=split), q=8, **search)
        assert {"image 0", "image 2"}.isdisjoint(record.data.tuning_set)
        assert "Identical images" in record.held_out.notes[-1]
    images[5] = images[4]
    with pytest.raises(tuner.TunerError, match="3 that are identical to test images"):
        tuner.tune(tuner.from_arrays(images, labels, split=split), **QUICK)


@pytest.mark.parametrize("evaluate", [True, False])
def test_a_renumbered_copy_of_a_named_dataset_is_searched_for_tuning_images(tmp_path, evaluate):
    for shift in (0, 1):
        (tmp_path / str(shift)).mkdir()
        for index, image in enumerate(labelled(classes=2, each=12)[0]):
            name = f"c{index // 12 + 1:03}_{(index + shift) % 12 + 1:03}.png"
            Image.fromarray(image).save(tmp_path / str(shift) / name)
    record = tuner.tune("usptex", data=tmp_path / "0", evaluate=evaluate, **QUICK)
    assert tuner.evaluate(study=record).test_images == 12
    with pytest.raises(tuner.TunerError, match="was tuned on"):
        tuner.evaluate(study=record, data=tmp_path / "1")


def test_a_second_study_of_the_same_images_describes_none(folder, tmp_path):
    def study(**options):
        stages = set()
        record = tuner.tune(
            folder, progress=lambda stage, *_: stages.add(stage), **QUICK, **options
        )
        return trials(record, options.get("storage")), "Describing the tuning set" in stages

    assert study()[1]
    expected, described = study(search_seed=1, storage=tmp_path / "other.db")
    assert described
    assert study(search_seed=1) == (expected, False)
    [file] = Path(os.environ["TUNER_CACHE"]).iterdir()
    with sqlite3.connect(file) as database:
        database.execute("UPDATE blobs SET data = zeroblob(length(data)) WHERE rowid % 2")
    assert study(search_seed=1, study="after a power cut") == (expected, True)
    file.write_bytes(file.read_bytes()[100:])
    assert study(search_seed=1, study="after worse") == (expected, True)
    assert study(search_seed=1, study="mended") == (expected, False)


def test_evaluation_can_be_added_later(folder):
    unmeasured = tuner.tune(folder, evaluate=False, **QUICK)
    measured = tuner.tune(folder, **QUICK)
    assert unmeasured.held_out is None
    assert measured.study == unmeasured.study
    assert tuner.load_study(measured.study).held_out == measured.held_out is not None


def test_ga_options_may_be_numpys_numbers(folder):
    def study(size, fraction):
        options = tuner.GaOptions(population_size=size, crossover_fraction=fraction)
        return tuner.tune(folder, q=8, generations=2, ga=options, evaluate=False)

    assert study(np.int64(10), np.float64(0.5)) == study(10, 0.5)
    with pytest.raises(tuner.TunerError, match="population_size"):
        study("ten", 0.5)


def test_a_record_stands_for_its_study(tmp_path):
    images, labels = labelled()
    record = tuner.tune(images, labels, q=8, generations=2)
    assert tuner.export(record) == tuner.export([record]) == tuner.export(record.study)
    assert tuner.write_report(record, output=tmp_path / "a.html").page.exists()
    [row] = tuner.compare(images, labels, studies=record).rows
    assert row.held_out.accuracy == record.held_out.accuracy
    with pytest.raises(tuner.TunerError, match="were in memory"):
        tuner.evaluate(study=record)
    with pytest.raises(tuner.TunerError, match="split_seed must be"):
        tuner.evaluate(images, labels, study=record, split_seed=1.5)


def test_an_unfinished_studys_parameters_are_called_so(folder):
    record = tuner.tune(folder, q=8, time_limit=0, evaluate=False, study="s")
    assert tuner.evaluate(study=record).origin == "tuned in s (unfinished)"


def test_q_cannot_be_given_twice(folder):
    assert "twice" in run("ga", "--dataset", folder, "--q", 8, "--fix", "q=16", status=2).stderr


def test_repeats(folder):
    arguments = ("ga", "--dataset", folder, "--generations", 2, "--q", 8, "--repeats", 3)
    result = run_json(*arguments)
    accuracies = [study["held_out"]["accuracy"] for study in result["studies"]]
    assert len({tuple(study["data"]["tuning_set"]) for study in result["studies"]}) == 3
    assert result["repeats"]["held_out"]["mean"] == pytest.approx(np.mean(accuracies))
    assert "Over 3 seeds" in run(*arguments).stdout
    assert "Over 3 seeds" in run("export", "--format", "md").stdout


def test_cilmp_is_tuned_like_eclmp(folder):
    record = tuner.tune(folder, descriptor="cilmp", generations=2)
    assert len(record.params) == 5
    assert record.comparison.reference.descriptor == "cilmp"


def test_rawfoot_layout(tmp_path):
    from tuner.datasets.named.stand_in import write_stand_in

    write_stand_in(tmp_path / "raw", 3, side=64)
    record = tuner.tune("rawfoot", data=tmp_path / "raw", **QUICK)
    counts = [len(task.splits) for task in record.held_out.tasks]
    assert counts == [46, 12, 72, 132, 30, 72, 72, 36, 6]
    assert record.held_out.accuracy == pytest.approx(
        np.mean([t.mean for t in record.held_out.tasks])
    )
    assert record.data.synthetic
    assert "paper" not in record.comparison.reference.origin
    for file in (tmp_path / "raw").rglob("*-43.png"):
        file.unlink()
    partial = tuner.evaluate("rawfoot", data=tmp_path / "raw", published_for="rawfoot")
    assert partial.accuracy is None
    assert "9 multiple illuminants" in partial.missing_tasks


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("ga",), "Give a --dataset"),
        (("ga", "--dataset", "usptex"), "USPtex is not in"),
        (("ga", "--dataset", "demo", "--q", 1), "q must be"),
        (("ga", "--dataset", "demo", "--per-class", 1), "per_class"),
        (("ga", "--dataset", "demo", "--fix", "q"), "NAME=VALUE"),
        (("ga", "--dataset", "demo", "--objective", "acuracy"), "Did you mean 'accuracy'"),
        (("tpe", "--dataset", "demo", "--trials", 0), "trials"),
        (("evaluate", "--dataset", "demo"), "Say which parameters"),
        (("evaluate", "--dataset", "demo", "--published"), "--published-for"),
        (("evaluate", "--dataset", "demo", "--beta", "1,2,x,4"), "beta_luminance_8"),
        (("evaluate", "--dataset", "demo", "--beta", "1,2,3,4", "--published"), "only one"),
    ],
)
def test_mistakes_exit_with_2_and_make_no_store(tmp_path, arguments, message):
    assert message in run(*arguments, status=2).stderr
    assert not (tmp_path / "default.db").exists()


@pytest.mark.parametrize(
    ("dataset", "q", "expected"),
    [("kth-tips2b", 16, 73.67), ("kth-tips2b", 256, 71.02), ("usptex", 16, 88.48)],
)
def test_the_papers_betas_score_as_in_float64(real_data, dataset, q, expected):
    result = tuner.evaluate(dataset, data=real_data, published=True, q=q)
    assert result.accuracy == pytest.approx(expected, abs=0.01)
