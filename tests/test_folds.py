"""Folds and repeated splits: how they are made, and the searches nested inside them."""

import csv
import json
from collections import Counter
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
import optuna
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict

import tuner
from tests.commands import run, run_json
from tests.datasets.make import save
from tests.textures import labelled, texture, write_folder
from tuner.datasets import folds as folding
from tuner.model import evaluation
from tuner.records import Resampling
from tuner.scoring import shared
from tuner.study import held_out

QUICK = ("--q", 8, "--generations", 2)
GIVEN = {"betas": (20, 10, 2, 1), "q": 8}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_manifest(name, rows):
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return name


@pytest.fixture
def rows():
    """Six classes of six groups of two images, which are hard to tell apart."""
    images, labels = labelled(classes=6, each=12, shape=(16, 16))
    return [
        {"path": str(save(f"i/{i:02}.png", image)), "label": label, "group": f"g{i // 2}"}
        for i, (image, label) in enumerate(zip(images, labels, strict=True))
    ]


def fold_manifests(rows, predictions):
    """For each fold of a predictions file, a manifest with that one split."""
    with Path(predictions).open() as file:
        tests = [(row["fold"], row["image"]) for row in csv.DictReader(file)]
    for number, fold in enumerate(dict.fromkeys(fold for fold, _ in tests)):
        sides = [{**r, "split": "test" if (fold, r["path"]) in tests else "train"} for r in rows]
        yield write_manifest(f"{number}.csv", sides)


@pytest.mark.parametrize("how", [("--folds", 3), ("--folds", "groups"), ("--splits", 3)])
def test_each_fold_is_a_manifest_with_the_same_split(rows, how):
    command = ("evaluate", "--beta", "20,10,2,1", "--q", 8, "--dataset")
    found = run_json(*command, write_manifest("m.csv", rows), *how, "--predictions", "p.csv")
    alone = [tuner.evaluate(m, **GIVEN) for m in fold_manifests(rows, "p.csv")]
    scores = [fold["accuracy"] for fold in found["folds"]]
    assert scores == [each.accuracy for each in alone]
    assert len(set(scores)) > 1
    assert not any("both sides" in note for each in alone for note in each.notes)
    assert (found["accuracy"], found["sd"]) == pytest.approx((fmean(scores), stdev(scores)))


@pytest.mark.parametrize("search", [("ga", *QUICK), ("auto",)])
def test_each_nested_fold_is_a_study_of_a_manifest_with_the_same_split(rows, search):
    manifest = write_manifest("m.csv", rows)
    study = run_json(*search, "--dataset", manifest, "--folds", 3, "--predictions", "p.csv")
    alone = [run_json(*search, "--dataset", m) for m in fold_manifests(rows, "p.csv")]
    assert [fold["params"] for fold in study["folds"]] == [each["params"] for each in alone]
    for key, own in (("held_out", lambda s: s), ("comparison", lambda s: s["reference"])):
        assert [fold["accuracy"] for fold in own(study[key])["folds"]] == [
            own(each[key])["accuracy"] for each in alone
        ]
    for name in (study["study"], study["folds"][1]["study"]):
        stored = run_json("show", name)["held_out"]["accuracy"]
        assert run_json("evaluate", "--study", name)["accuracy"] == stored


def test_a_tie_is_broken_as_in_a_manifest_with_that_split():
    flat = tuner.tunable()(lambda image: [1.0])
    images, labels = labelled(classes=2, each=6)
    folds = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1, 1, 1]
    found = tuner.evaluate(tuner.from_arrays(images, labels, folds=folds), descriptor=flat)
    # Every distance ties, so the fold's own larger training class is always named.
    assert [fold.accuracy for fold in found.folds] == pytest.approx([100 / 5, 200 / 7])


@pytest.mark.parametrize("conditions", [None, ["a", "b"] * 36, ["a", "b"] * 35 + ["c", "a"]])
def test_many_folds_give_what_listed_ones_do(monkeypatch, conditions):
    images, labels = labelled(classes=6, each=12, shape=(16, 16))
    dataset = tuner.from_arrays(images, labels, conditions=conditions, groups=np.arange(72) // 2)
    shared = tuner.evaluate(dataset, folds="groups", **GIVEN)
    monkeypatch.setattr(folding, "_MOST_LISTED", 100)
    assert shared == tuner.evaluate(dataset, folds="groups", **GIVEN)
    assert len(shared.folds) == 36
    assert shared.accuracy < 100


def test_leave_one_out_is_each_images_nearest_other():
    images, labels = labelled(classes=5, each=8, shape=(16, 16))
    features = tuner.features(images, **GIVEN).values
    distances = np.abs(features[:, None] - features).sum(axis=2) + np.diag([np.inf] * 40)
    expected = 100 * np.mean(np.array(labels)[distances.argmin(axis=1)] == labels)
    for folds in ("groups", "loo", 40):
        found = tuner.evaluate(images, labels, folds=folds, **GIVEN)
        assert found.accuracy == pytest.approx(expected)


@pytest.mark.parametrize("asked", [Resampling(folds=4), Resampling(splits=5, train_fraction=0.75)])
def test_classes_are_stratified_and_copies_stay_together(asked):
    images, labels = labelled(classes=3, each=16)
    images[1] = images[0][:, ::-1]
    labels[32:40] = labels[:8]
    dataset = folding.resampled(tuner.from_arrays(images, labels), asked, 0)
    for split in dataset.splits:
        assert (0 in split.test) == (1 in split.test)
        assert sorted(split.train + split.test) == list(range(48))
        counts = Counter(labels[index] for index in split.test)
        assert counts == pytest.approx({"class 0": 6, "class 1": 4, "class 2": 2}, abs=1)
    assert len({split.test for split in dataset.splits}) == len(dataset.splits)
    assert folding.resampled(dataset, asked, 1).splits != dataset.splits


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"folds": 7}, "No class has more than 6"),
        ({"folds": 1}, "folds must be"),
        ({"folds": "many"}, "a number or 'groups'"),
        ({"folds": 2, "splits": 2}, "either"),
        ({"train_fraction": 80}, "between 0 and 1"),
        ({"protocol": "train-one"}, "kth-tips2b"),
        ({"folds": 2, "per_class": 7}, "inside 'fold 1'"),
    ],
)
def test_an_impossible_request_says_why(rows, options, cause):
    with pytest.raises(tuner.TunerError, match=cause):
        tuner.tune(write_manifest("m.csv", rows), **options)
    assert tuner.list_studies() == []


def test_a_fold_column(rows):
    given = [row | {"fold": f"{i // 2 % 3}{'.0' if i == 0 else ''}"} for i, row in enumerate(rows)]
    found = tuner.evaluate(write_manifest("m.csv", given), **GIVEN)
    assert [fold.name for fold in found.folds] == ["fold 0", "fold 1", "fold 2"]
    given[1]["fold"] = "2"
    assert "several folds" in " ".join(
        tuner.evaluate(write_manifest("m.csv", given), **GIVEN).notes
    )
    split = [row | {"split": "test" if i % 4 > 1 else "train"} for i, row in enumerate(given)]
    assert tuner.evaluate(write_manifest("m.csv", split), **GIVEN).folds == ()


def test_kths_folds_are_by_specimen():
    for number, (material, letter, scale) in enumerate(np.ndindex(3, 4, 2)):
        name = f"0{material}{'abcd'[letter]}-scale_{9 + scale}_im_12_col.png"
        save(f"kth/m{material}/sample_{'abcd'[letter]}/{name}", texture(number, grain=1 + material))
    for protocol, trained in (("train-three", 3), ("train-one", 1)):
        dataset = tuner.load_dataset("kth-tips2b", "kth", protocol=protocol)
        for split in dataset.splits:
            train, test = (
                {dataset.samples[i].group[-1] for i in side} for side in (split.train, split.test)
            )
            assert (len(train), len(test), len(train | test)) == (trained, 4 - trained, 4)
        found = tuner.evaluate("kth-tips2b", data="kth", protocol=protocol, **GIVEN)
        assert (len(found.folds), found.test_images, found.test_groups) == (4, 24, 12)
    assert tuner.evaluate("kth-tips2b", data="kth", folds=2, **GIVEN).test_groups == 12


def test_a_study_with_folds_is_one_study(tmp_path):
    folder = write_folder(Path("d"))
    study = run_json("ga", "--dataset", folder, "--folds", 2, *QUICK, "--study", "s")
    assert [record.study for record in tuner.list_studies()] == ["s"]
    storage = f"sqlite:///{tmp_path}/default.db"
    assert optuna.get_all_study_names(storage) == ["s", "s/fold-1", "s/fold-2"]
    assert [s["study"] for s in json.loads(tuner.export(format="json"))["studies"]] == ["s"]
    assert run_json("ga", "--dataset", folder, "--folds", 2, *QUICK, "--study", "s") == study
    tuner.export("s", output="s.tuner")
    assert tuner.load_model("s.tuner").predict(folder).gallery_images == 32
    page = tuner.write_report("s").page.read_text("utf-8")
    assert "2 stratified folds" in page
    assert "--folds 2" in page
    for other in ({"folds": 3}, {"split_seed": 1}):
        with pytest.raises(tuner.TunerError, match="was tuned on"):
            tuner.evaluate(study="s", **other)
    with pytest.raises(tuner.TunerError, match="is a fold of 's'"):
        tuner.delete_study("s/fold-1")
    tuner.delete_study("s")
    assert optuna.get_all_study_names(storage) == []


def test_the_last_study_of_a_named_dataset_gives_no_figure_without_its_folds():
    record = tuner.tune("demo", folds=2, q=8, generations=1, evaluate=False)
    with pytest.raises(tuner.TunerError, match="was tuned on"):
        tuner.evaluate(study=record)


def test_a_stopped_study_redoes_no_finished_fold_and_no_reference(monkeypatch):
    folder, options = write_folder(Path("d")), {"folds": 3, "q": 8, "generations": 2, "study": "s"}
    whole = tuner.tune(folder, storage="other.db", **options)
    measured, measure, summary = [], evaluation.nearest_samples, held_out._summary

    def counting(samples, splits, *rest, **more):
        measured.append(len(splits))
        return measure(samples, splits, *rest, **more)

    def stopping(model):
        if model.study.data.fold == 1:
            raise KeyboardInterrupt
        return summary(model)

    monkeypatch.setattr(evaluation, "nearest_samples", counting)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(held_out, "_summary", stopping)
        tuner.tune(folder, **options)
    assert "With 1 fold done" in " ".join(str(run("show", "s").stdout).split())
    assert tuner.tune(folder, **options) == whole
    assert measured == [3, 1, 1, 1]
    tuner.tune(folder, **options | {"seed": 1, "study": "t"})
    assert measured.count(3) == 1


def test_more_trials_reach_every_fold():
    options = {"search": "random", "folds": 2, "q": 8, "study": "s"}
    folder = write_folder(Path("d"))
    tuner.tune(folder, trials=3, **options)
    continued = tuner.tune(folder, trials=200, **options)
    assert continued == tuner.tune(folder, trials=200, storage="other.db", **options)
    assert tuner.load_study("s/fold-2").evaluations == 200


def test_nested_auto_stays_at_chance_on_random_labels(real_data):
    specimens = np.random.default_rng(0).permutation(191)[:64] + 1
    paths = [
        next((real_data / "usptex").rglob(f"c{n:03}_00{i}.png"))
        for n in specimens
        for i in (1, 2, 3)
    ]
    groups = np.repeat(np.arange(64), 3)
    held = tuner.auto(tuner.from_arrays(paths, groups % 4, groups=groups), folds=4).held_out
    assert held.interval[0] < 25 < held.interval[1]
    assert held.accuracy < 38


def test_the_classifier_tunes_on_its_training_images_alone():
    images, names = labelled(classes=4, each=8, shape=(16, 16))
    labels, groups = np.array([10 * int(name[-1]) for name in names]), np.arange(32) // 2
    classifier = tuner.TextureClassifier("ga", q=8, generations=2)
    cv = GroupKFold(2)
    found = cross_val_predict(
        classifier, images, labels, cv=cv, groups=groups, params={"groups": groups}
    )
    train, test = next(cv.split(images, labels, groups))
    fitted = clone(classifier).fit([images[i] for i in train], labels[train], groups[train])
    assert fitted.study_.data.samples == len(train)
    assert fitted.study_.settings.across_groups
    np.testing.assert_array_equal(fitted.predict([images[i] for i in test]), found[test])
    assert fitted.score([images[i] for i in train], labels[train]) == 1
    assert GridSearchCV(classifier, {"q": [8, 16]}, cv=2).fit(images, names).best_score_ > 0.25
    assert tuner.list_studies() == []


def test_folds_share_their_vectors_as_far_as_memory_allows(monkeypatch):
    calls = []

    @tuner.tunable(tuner.Choice("step", (1, 2, 3)))
    def contrast(image, step):
        calls.append(step)
        return [np.abs(image[step:] - image[:-step].astype(float)).mean()]

    images, labels = labelled(each=30)
    options = {"descriptor": contrast, "folds": 5, "jobs": 1}
    sharing = tuner.auto(images, labels, storage="a.db", **options)
    few = len(calls)
    monkeypatch.setattr(shared, "BUDGET", 1)
    calls.clear()
    assert tuner.auto(images, labels, storage="b.db", **options).held_out == sharing.held_out
    assert few < len(calls) / 2


@pytest.mark.parametrize("option", ["--folds", "--splits"])
def test_conditions_need_groups_once_the_given_split_is_set_aside(rows, option):
    lit = [
        row | {"condition": "ab"[i % 2], "split": "train" if i % 12 < 6 else "test"}
        for i, row in enumerate(rows)
    ]
    evaluate = "evaluate", "--beta", "20,10,2,1", option, 2, "--dataset"
    run(*evaluate, write_manifest("grouped.csv", lit))
    bare = write_manifest("bare.csv", [{k: v for k, v in r.items() if k != "group"} for r in lit])
    assert "need a group for each image" in run(*evaluate, bare, status=2).output


def test_folds_get_as_many_trials_as_their_study_has():
    search = "random", "--dataset", write_folder(Path("d")), "--q", 8, "--folds", 2, "--study", "s"
    run(*search, "--trials", 30, "--no-evaluate")
    assert run_json(*search, "--trials", 2)["evaluations"] == 30
    assert [tuner.load_study(f"s/fold-{n}").evaluations for n in (1, 2)] == [30, 30]


def test_a_pause_in_the_folds_says_how_to_go_on_and_that_there_are_no_predictions():
    options = "--folds", 2, "--time-limit", 0, "--predictions", "p.csv"
    said = run("ga", "--dataset", write_folder(Path("d")), *QUICK, *options).output
    assert "writes no predictions" in said
    assert "--no-evaluate" not in said


def test_the_classifier_takes_a_label_that_is_spelt_two_ways():
    images, _ = labelled(classes=2, each=6)
    labels = np.array([1.0, 1] * 3 + [2] * 6, object)
    fitted = tuner.TextureClassifier(search="ga", q=8, generations=1).fit(images, labels)
    assert fitted.predict(images).tolist() == labels.tolist()


def test_folds_follow_their_study_to_a_moved_folder():
    search = "ga", *QUICK, "--folds", 2, "--study", "s", "--dataset"
    run(*search, write_folder(Path("old")))
    run(*search, Path("old").rename("new"))
    stored = tuner.load_study("s/fold-2").held_out.accuracy
    assert run_json("evaluate", "--study", "s/fold-2")["accuracy"] == stored


def test_splits_that_cannot_be_as_asked_say_so():
    images, labels = labelled()
    dataset = tuner.from_arrays(images, labels, groups=[0, 1] * 16)
    notes = " ".join(tuner.evaluate(dataset, **GIVEN, splits=10, train_fraction=0.9).notes)
    assert "train on 50 % of the images, not 90 %" in notes
    assert "Only 2 of the 10 splits differ" in notes


def test_leave_one_out_has_no_deviation():
    assert tuner.evaluate(*labelled(), **GIVEN, folds="loo").sd is None
