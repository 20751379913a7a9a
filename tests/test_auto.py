"""`tuner auto` and `--classifier`: whole studies on synthetic textures."""

import shlex
import zipfile
from itertools import product

import numpy as np
import pytest
from PIL import Image

import tuner
from tests.commands import run, run_json
from tests.textures import labelled, texture, write_folder
from tuner.descriptors.blend import blend_descriptor
from tuner.parallel import Workers
from tuner.report.rerun import rerun
from tuner.scoring.classifier_choice import linear_classifier
from tuner.scoring.classifiers import NearestNeighbour
from tuner.scoring.cross_validation import RIVALS, inner_splits
from tuner.scoring.features import describe_samples
from tuner.scoring.fitness import match_tags
from tuner.scoring.intervals import SampleDesign, paired_test
from tuner.search import recipes
from tuner.study.store import open_store

BLEND = blend_descriptor()
UNTUNED = BLEND.space.middle() | {"classifier": "lda", "lda_ridge": 0.4, "svm_cost": 1.0}
PLUGIN = """
import tuner

@tuner.tunable(tuner.Choice("corner", (0, 1, 2)))
def marker(image, corner):
    return 1e6 * image[0, corner].astype(float)
"""


def halves(images, labels, **more):
    return tuner.from_arrays(images, labels, split=["train", "test"] * (len(images) // 2), **more)


def trials(record):
    with open_store(None) as store:
        return store.trials(record.study)


def tinted():
    """Classes that differ only in a faint colour, which most families cannot see."""
    tints = [(1, 1, 1), (1.1, 1, 0.9), (0.9, 1, 1.1)]
    grains = np.random.default_rng(0).uniform(0.5, 3, 120)
    images = [texture(i, (16, 16), g, 12) * np.array(tints[i // 40]) for i, g in enumerate(grains)]
    return [image.astype(np.uint8) for image in images], [i // 40 for i in range(120)]


def test_it_leaves_the_untuned_recipe_for_a_real_gain_which_holds_on_the_test_images():
    record = tuner.auto(halves(*tinted()), fixed={"weight_absolute": 0})
    tried = trials(record)
    assert tried[0].params == UNTUNED | {"weight_absolute": 0} != record.params
    assert {trial.params["classifier"] for trial in tried} == {"1nn", "lda", "svm"}
    assert record.comparison.interval[0] > 0
    assert max(record.contributions, key=record.contributions.get) == "colours"


def test_on_random_labels_it_seldom_leaves_the_untuned_recipe():
    images, _ = labelled(each=20, shape=(16, 16))
    lucky = taken = 0
    for seed in range(12):
        labels = np.random.default_rng(seed).permutation(40).repeat(2) % 4
        record = tuner.auto(halves(images, labels), evaluate=False)
        first, *others = trials(record)
        lucky += max(trial.details["accuracy"] for trial in others) > first.score
        taken += record.params != UNTUNED
    assert taken <= 2 < 10 <= lucky


def test_few_errors_end_the_search_only_where_no_rival_could_win():
    design = SampleDesign(np.full(500, 1 / 500), np.arange(500), 500)
    untuned = [np.arange(500) >= recipes._FEW_ERRORS + more for more in (0, 2)]
    gains = [paired_test(design, np.ones(500, bool), each, RIVALS)[0][0] for each in untuned]
    assert gains[0] < 0 < gains[1]


def test_replacing_every_test_image_changes_no_trial():
    images, labels = labelled(each=16, shape=(16, 16))
    replaced = [texture(i, (31, 17), 3) if i % 2 else image for i, image in enumerate(images)]
    first, second = (tuner.auto(halves(each, labels)) for each in (images, replaced))
    assert first.held_out.accuracy != second.held_out.accuracy
    assert trials(first) == trials(second)
    assert first.distinct > 20


def test_each_trials_accuracy_is_that_of_its_classifier_in_the_folds():
    dataset = halves(*labelled(each=16, shape=(16, 16)))
    record = tuner.auto(dataset, evaluate=False)
    by_name = {sample.name: sample for sample in dataset.samples}
    samples = [by_name[name] for name in record.data.tuning_set]
    tags = match_tags(samples, False)
    for trial in trials(record)[:8]:
        [features] = describe_samples(samples, [BLEND.terms(trial.params)], Workers(1))
        classifier, right = linear_classifier(BLEND.space, trial.params) or NearestNeighbour, 0
        for train, test in inner_splits(tags, 0):
            fitted = classifier.fit(features.take(train), tags[1, train])
            right += (fitted.predict(features.take(test)).classes == tags[1, test]).sum()
        # The search scales each block once for all its folds, which can change a close call.
        assert abs(trial.details["accuracy"] * len(samples) / 100 - right) <= 1


def test_inner_folds_keep_groups_whole_and_cross_conditions():
    cells = np.array(list(product(range(3), range(4), range(3))))
    labels, groups, lights = cells[:, 0], cells[:, 0] * 4 + cells[:, 1], cells[:, 2]
    splits = inner_splits(np.stack([np.arange(36), labels, lights, groups]), 0)
    for train, test in splits:
        assert len({*lights[train]}) == 1
        assert not ({*groups[train]} & {*groups[test]} or {*lights[train]} & {*lights[test]})
    assert np.bincount(np.concatenate([test for _, test in splits])).tolist() == [2] * 36


def test_groups_keep_copies_of_a_specimen_from_flattering_the_score():
    specimens = [texture(seed, (16, 64), 0.6 + seed % 7 / 3) for seed in range(24)]
    images = [s[:, shift : shift + 56] for s in specimens for shift in (0, 3, 6)]
    labels, groups = np.arange(72) // 3 % 2, np.arange(72) // 3
    dataset = tuner.from_arrays(images, labels, groups=groups)
    grouped, blind = (tuner.auto(dataset, across_conditions=rule) for rule in (None, False))
    assert grouped.tuning_score < 80 < 95 < blind.tuning_score


def test_one_specimen_a_class_is_not_tuned_on():
    images, labels = labelled()
    dataset = halves(images, labels, groups=[f"{name} {i % 2}" for i, name in enumerate(labels)])
    record = tuner.auto(dataset)
    assert (record.distinct, record.params) == (1, UNTUNED)
    assert "one group" in record.stop_reason
    assert "across" not in rerun(record, BLEND.space, True)[1]
    assert tuner.auto(dataset, across_groups=False).distinct > 1


def test_turning_the_rule_off_is_another_study_where_only_the_folds_have_one_group():
    images, labels = labelled()
    dataset = tuner.from_arrays(
        images, labels, groups=[f"{c} {i % 2}" for i, c in enumerate(labels)]
    )
    default, told = (tuner.auto(dataset, folds=2, across_groups=rule) for rule in (None, False))
    assert default.study != told.study
    commands = [rerun(record, BLEND.space, True)[1] for record in (default, told)]
    assert ["across_groups=False" in command for command in commands] == [False, True]


def test_pauses_and_jobs_change_no_trial():
    dataset = halves(*labelled(each=16, shape=(16, 16)))
    whole = tuner.auto(dataset, study="whole", jobs=1)
    for _ in range(3):
        assert not tuner.auto(dataset, study="parts", time_limit=0, evaluate=False).finished
    resumed = tuner.auto(dataset, study="parts", jobs=2)
    assert trials(resumed) == trials(whole)
    assert resumed.contributions == whole.contributions != {}


def test_only_one_condition_at_a_time_or_1nn_calls_for_whitening():
    images, labels = labelled(each=12)
    assert not tuner.auto(images, labels, classifier="lda").whitening
    assert tuner.auto(images, labels, classifier="1nn").whitening
    lit = halves(images, labels, conditions=np.arange(48) // 2 % 2)
    assert tuner.auto(lit, classifier="lda").whitening


@pytest.mark.parametrize(
    "command",
    [
        "auto",
        "auto --classifier svm",
        "auto --classifier 1nn",
        "ga --classifier lda --q 4 --generations 2 --per-class 4",
        "tpe --classifier svm --trials 8 --q 4 --range svm_cost=1:10",
        "random --classifier lda --trials 4 --q 4 --fix lda_ridge=3",
    ],
)
def test_a_study_its_model_file_and_its_repeat_command_agree(command, tmp_path):
    folder = write_folder(tmp_path / "textures", each=10)
    file, table = tmp_path / "model.tuner", tmp_path / "predictions.csv"
    study = run_json(*command.split(), "--dataset", folder, "--predictions", table)
    name, accuracy = study["study"], study["held_out"]["accuracy"]
    assert run_json("evaluate", "--study", name)["accuracy"] == accuracy
    reference = study["comparison"]["reference"]["params"]
    assert reference.get("classifier") == (
        None if "1nn" in command else study["params"]["classifier"]
    )

    run("export", name, "--output", file)
    rows = [line.split(",") for line in table.read_text("utf-8-sig").splitlines()[1:]]
    predicted = tuner.load_model(file).predict([folder / row[0] for row in rows])
    assert list(predicted) == [row[2] for row in rows]
    assert all(p.nearest.startswith(p.label) for p in predicted.predictions)

    record = tuner.load_study(name)
    space = tuner.load_model(file).descriptor.space
    again = run_json(*shlex.split(rerun(record, space, True)[1])[1:])
    assert again["params"] == study["params"]
    assert again["space"] == study["space"]


def test_the_summary_and_the_report_name_the_classifier_and_the_families(tmp_path):
    text = run("auto", "--dataset", write_folder(tmp_path / "textures"), "--study", "mine").stdout
    for expected in ("(cautious accuracy)", "Family", "gradients", "Contribution", "blend, LDA"):
        assert expected in text
    assert "svm_cost" not in text
    report = tuner.write_report("mine", output=tmp_path / "mine.html")
    assert report.left_out == []
    assert "linear discriminant analysis" in report.page.read_text("utf-8")


def test_evaluate_and_compare_take_a_classifier():
    data, given = labelled(each=16), {"betas": (60, 30, 5, 3), "q": 4}
    results = {c: tuner.evaluate(*data, classifier=c, **given) for c in (None, "1nn", "lda", "svm")}
    assert results[None] == results["1nn"]
    assert len({result.by_class.__repr__() for result in results.values()}) > 1
    assert (
        tuner.evaluate(*data, classifier="lda", params={"lda_ridge": 9}, **given).params[
            "lda_ridge"
        ]
        == 9
    )
    ranking = tuner.compare(*data, descriptors=["blend", "lcc"], searches="auto", classifier="svm")
    assert [row.held_out.params["classifier"] for row in ranking.rows] == ["svm"] * 3
    [row] = (row for row in ranking.rows if row.method == "lcc")
    assert (
        row.held_out.by_class == tuner.evaluate(*data, descriptor="lcc", classifier="svm").by_class
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classifier": "LDA!"}, "classifier"),
        ({"classifier": "lda", "objective": "separation"}, "separation is for 1-NN"),
        ({"classifier": "lda", "fixed": {"lda_ridge": 0}}, "lda_ridge must be from"),
        ({"descriptor": "blend+eclmp"}, "parameters of the same name"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(tuner.TunerError, match=message):
        tuner.auto(*labelled(), **options)


def test_a_users_block_of_any_scale_is_tuned_beside_the_blend(tmp_path):
    folder, plugin = tmp_path / "marked", tmp_path / "mine.py"
    plugin.write_text(PLUGIN)
    for number in range(90):
        image = texture(number, (16, 16))
        image[0, 1] = 118 + number % 3
        (folder / str(number % 3)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / str(number % 3) / f"{number}.png")
    study = run_json(
        "auto", "--dataset", folder, "--descriptor", "blend+marker", "--plugin", plugin
    )
    assert study["held_out"]["accuracy"] == 100
    assert max(study["contributions"], key=study["contributions"].get) == "marker"
    run("export", study["study"], "--plugin", plugin, "--output", tmp_path / "m.tuner")
    assert tuner.load_model(tmp_path / "m.tuner", plugin=plugin).predict(folder / "2")[0] == "2"
    rows = run_json("compare", "--study", study["study"], "--plugin", plugin)["rows"]
    assert rows[0]["held_out"]["accuracy"] == 100


def test_combine_takes_functions_and_the_study_finds_them_again():
    calls = []

    @tuner.tunable()
    def mean(image):
        calls.append(image.shape)
        return image.mean(axis=(0, 1))

    images, labels = labelled(shape=(20, 21))
    both = tuner.combine("lbp-hf-monochrome", mean)
    record = tuner.auto(images, labels, descriptor=both, folds=2, fixed={"normalization": "none"})
    assert {"weight_mean", "conversion"} <= record.params.keys()
    assert tuner.features(images, study=record, descriptor=mean).values.shape[0] == 32


@pytest.mark.parametrize("member", ["weights", "offsets", "0/weighted_bins"])
def test_a_damaged_linear_model_is_refused(member, tmp_path):
    record = tuner.auto(write_folder(tmp_path / "textures"), classifier="lda")
    tuner.export(record, output=tmp_path / "good.tuner")
    with (
        zipfile.ZipFile(tmp_path / "good.tuner") as good,
        zipfile.ZipFile(tmp_path / "bad.tuner", "w") as bad,
    ):
        for name in good.namelist():
            data = good.read(name)
            bad.writestr(name, b"\xff" * len(data) if name == member else data)
    with pytest.raises(tuner.TunerError, match="is damaged"):
        tuner.load_model(tmp_path / "bad.tuner")
