"""Searches that start from the paper's parameters or from another study, on synthetic images."""

import shlex

import numpy as np
import pytest

import tuner
from tests.commands import run, run_json
from tests.textures import labelled, texture, write_folder
from tuner import TunerError
from tuner.descriptors.catalog import find_descriptor
from tuner.report.rerun import rerun
from tuner.space import Beta, Choice, Integer, Interval, nearest
from tuner.study.store import open_store

IMAGES, LABELS = labelled()
OTHERS = [texture(5000 + i, grain=0.7 + 0.1 * (i // 8)) for i in range(32)]
THIRD = [texture(7000 + i, grain=0.7 + 0.1 * (i // 8)) for i in range(32)]
BUDGETS = {"ga": {"generations": 2}, "tpe": {"trials": 26}}
ECLMP = find_descriptor("eclmp")


def tune(images=IMAGES, search="ga", split=None, **options):
    data = (tuner.from_arrays(images, LABELS, split=split),) if split else (images, LABELS)
    return tuner.tune(*data, search=search, **{"q": 8} | BUDGETS[search] | options)


def trials(record):
    with open_store() as store:
        return store.trials(record.study)


def with_a_tuning_image_of(record, images, change=np.copy):
    """A dataset of `images` whose last test image is one that the study was tuned on."""
    tuned_on = IMAGES[int(record.data.tuning_set[0].split()[1])]
    return {"images": [*images[:-1], change(tuned_on)], "split": ["train", "test"] * 16}


@pytest.mark.parametrize("search", BUDGETS)
def test_the_papers_betas_are_the_first_trials(search):
    exact = trials(tune(search=search, start="published", continuous=True))
    papers = [params | {"q": 8} for params in ECLMP.published.values()]
    assert [trial.params for trial in exact[:3]] == papers
    for trial, paper in zip(trials(tune(search=search, start="published")), papers, strict=False):
        assert trial.params == pytest.approx(paper, rel=0.12)
        assert all(trial.params[d.name] in d.values for d in ECLMP.space.dimensions)


def test_a_datasets_own_betas_come_first(real_data):
    options = {"search": "tpe", "trials": 1, "q": 16, "continuous": True, "evaluate": False}
    record = tuner.tune("kth-tips2b", data=real_data, start="published", **options)
    assert record.params == ECLMP.published["kth-tips2b"]


@pytest.mark.parametrize("search", BUDGETS)
def test_a_studys_best_trials_are_the_first_and_it_resumes(search):
    first = tune(study="first", seed=1)
    whole = tune(search=search, start=first, seed=1, study="whole")
    assert trials(whole)[0].params == first.params
    best = sorted((trial.score for trial in trials(first)), reverse=True)[:10]
    assert [trial.score for trial in trials(whole)[:10]] == best
    assert not tune(search=search, start="first", seed=1, study="paused", time_limit=0).finished
    tuner.delete_study("first")
    assert trials(tune(search=search, start="first", seed=1, study="paused")) == trials(whole)


def test_a_start_leaves_half_of_a_small_population_to_chance():
    first = tune()
    second = tune(start=first, ga=tuner.GaOptions(population_size=4))
    points = second.settings.start.points
    assert [trial.params in points for trial in trials(second)[:4]] == [True, True, False, False]


@pytest.mark.parametrize(
    ("dimension", "value", "expected"),
    [
        (Beta("b", 1, 100), 66.7, 68),
        (Beta("b", 1, 100), 0.01, 1),
        (Interval("x", 0, 1), 3, 1.0),
        (Integer("n", 1, 9), 3.6, 4),
        (Integer("n", 1, 9), None, 5),
        (Choice("c", (0, 8, 32), log=True), 25, 32),
        (Choice("c", ("a", "b", "c")), "a", "a"),
        (Choice("c", ("a", "b", "c")), "gone", "b"),
    ],
)
def test_a_value_is_moved_into_the_new_space(dimension, value, expected):
    assert nearest(dimension, value) == expected


def test_the_default_name_follows_the_source_as_it_grows():
    tune(search="tpe", trials=2, study="first")
    second = tune(start="first")
    assert tune(start="first") == second
    tune(search="tpe", trials=12, study="first")
    assert tune(start="first").study != second.study


@pytest.mark.parametrize("change", [np.copy, np.fliplr])
def test_no_tuning_image_of_an_earlier_study_is_tested(change):
    first = tune(study="first")
    leaky = with_a_tuning_image_of(first, THIRD, change)
    assert tune(OTHERS, start="first", study="second").held_out
    with pytest.raises(TunerError, match=r"cannot start from 'first'.*'first' was tuned on"):
        tune(**leaky, start="first")
    tuner.delete_study("first")
    with pytest.raises(TunerError, match=r"cannot start from 'second'.*'first' was tuned on"):
        tune(**leaky, search="tpe", start="second")
    assert [record.study for record in tuner.list_studies()] == ["second"]


def test_nor_is_one_tested_in_a_later_evaluation():
    leaky = with_a_tuning_image_of(tune(study="first"), THIRD)
    dataset = tuner.from_arrays(leaky["images"], LABELS, split=leaky["split"])
    tune(OTHERS, start="first", study="second")
    tune(**leaky, start="second", study="third", evaluate=False)
    for study in ("second", "third"):
        with pytest.raises(TunerError, match="'first' was tuned on"):
            tuner.evaluate(dataset, study=study)


def test_a_model_file_holds_no_sketch_of_an_earlier_studys_images(tmp_path):
    tune(study="first")
    folder = write_folder(tmp_path / "a", shape=(25, 25))
    tuner.tune(folder, q=8, generations=1, start="first", study="second")
    tuner.export("second", output=tmp_path / "m.tuner")
    [ancestor] = tuner.load_model(tmp_path / "m.tuner").study.settings.start.ancestors
    assert (bool(ancestor.tuning_digests), ancestor.tuning_sketches) == (True, b"")


def test_each_fold_starts_from_the_same_fold_and_no_other_split_is_allowed():
    first = tune(folds=2, study="first")
    assert not tune(folds=2, start="first", study="second", time_limit=0).finished
    second = tune(folds=2, start="first", study="second")
    assert trials(second)[0].params == first.params
    for ours, theirs in zip(second.folds, first.folds, strict=True):
        assert trials(ours)[0].params == theirs.params
    assert "start='first'" in rerun(tuner.load_study("second/fold-1"), None, True)[1]
    for other in ({}, {"folds": 3}, {"folds": 2, "split_seed": 1}):
        with pytest.raises(TunerError, match="cannot start from 'first'"):
            tune(start="first", **other)
    tuner.delete_study("first")
    assert tune(folds=2, start="first", study="second") == second


def test_folds_start_from_a_plain_study_only_if_its_images_are_others():
    first = tune(study="first")
    with pytest.raises(TunerError, match="cannot start from 'first'"):
        tune(folds=2, start="first")
    second = tune(OTHERS, folds=2, start="first", study="second")
    assert [trials(fold)[0].params for fold in second.folds] == [first.params] * 2
    third = tune(OTHERS, folds=2, start="second")
    ancestors = tuner.load_study(third.folds[1].study).settings.start.ancestors
    assert [each.study for each in ancestors] == ["second/fold-2", "first"]


def test_the_offer_for_more_generations_works_and_the_report_repeats_it(tmp_path):
    command = ("ga", "--dataset", write_folder(tmp_path / "a"), "--q", 8, "--generations")
    first = run_json(*command, 1, "--study", "my run")
    assert "--start 'my run'" in run(*command, 2, "--study", "my run", status=2).stderr
    second = run_json(*command, 2, "--start", "my run")
    assert second["history"][0]["best"] >= first["tuning_score"]
    words = rerun(tuner.load_study(second["study"]), ECLMP.space, True)[1]
    assert run_json(*shlex.split(words)[1:]) == second


def test_an_experiment_file_starts_its_searches(tmp_path):
    write_folder(tmp_path / "a")
    step = "search = 'tpe'\nq = 8\ntrials = 3\nstart = 'published'"
    compared = f"[[compare]]\n[[compare.searches]]\nseed = 1\n{step}"
    (tmp_path / "e.toml").write_text(f"title = 't'\ndataset = 'a'\n[[tune]]\n{step}\n{compared}")
    tuner.run(tmp_path / "e.toml")
    assert [record.settings.start.source for record in tuner.list_studies()] == ["published"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": "frist"}, "Did you mean 'first'"),
        ({"start": "first", "descriptor": "cilmp"}, "tuned eclmp and not cilmp"),
        ({"start": "first", "search": "random"}, "ga and tpe searches, not of random"),
        ({"start": "published", "descriptor": "wide"}, "no parameters for wide"),
    ],
)
def test_a_start_that_cannot_be_used_is_refused_before_the_images_are_read(options, message):
    tune(study="first", evaluate=False)
    with pytest.raises(TunerError, match=message):
        tuner.tune("nowhere", **options)


def test_folds_keep_their_starts_though_the_source_is_deleted_before_they_run():
    tune(folds=2, study="source")
    whole = tune(folds=2, start="source", study="whole")
    tune(folds=2, start="source", study="later", evaluate=False)
    tuner.delete_study("source")
    later = tune(folds=2, start="source", study="later")
    assert [fold.params for fold in later.folds] == [fold.params for fold in whole.folds]
    assert tuner.load_study("later/fold-2").settings.start.source == "source/fold-2"


def test_a_record_from_another_store_never_stands_for_its_namesake(tmp_path):
    theirs = tune(OTHERS, study="s", folds=2, storage=tmp_path / "other.db")
    ours = tune(study="s", folds=2)
    for use in (
        tuner.export,
        tuner.delete_study,
        tuner.replay_ga,
        lambda record: tuner.write_report(record, output=tmp_path / "page.html"),
        lambda record: tuner.evaluate(OTHERS, LABELS, study=record, folds=2),
        lambda record: tune(THIRD, start=record),
    ):
        with pytest.raises(TunerError, match="another study than the record"):
            use(theirs)
    assert tuner.delete_study(theirs, tmp_path / "other.db") == tuner.delete_study(ours) == ["s"]
