"""Folders as public datasets lay them out. Every remedy is tried as it is typed."""

import re
import shlex

import pytest

import tuner
from tests.commands import run, run_json
from tests.datasets.make import class_folders, names, only_split, save
from tuner import load_dataset

FIXED = ("--beta", "100,100,1,1", "--q", 8)
CLASSES = ["bark", "sand", "wool"]


def write(root, *templates, labels=CLASSES, count=4):
    for template in templates:
        for label in labels:
            for number in range(count):
                save(root / template.format(label=label, n=4 * number + 1))
    return root


def advised(folder, *options):
    """The refusal, and the first of each option that it names."""
    message = run("data", "check", "--dataset", folder, *options, status=2).stderr
    found = re.findall(r"(--pattern|--dataset) ('[^']+'|/\S*\w)", message)
    return message, {option: shlex.split(value)[0] for option, value in reversed(found)}


def classes(folder, *options):
    return run_json("data", "check", folder, "--per-class", 0, *options)["samples_by_class"]


@pytest.mark.parametrize(
    ("template", "labels", "pattern"),
    [
        ("{label}_{n:03}.png", ["c001", "c002"], "{label}_*"),
        ("{label}_{n:03}_a_w02.png", ["c01", "c02"], "{label}_*"),
        ("{label}-{n:02}.png", ["0001", "0002"], "{label}-*"),
        ("{label}.{n}.jpg", CLASSES, "{label}.*"),
        ("{label} ({n}).png", CLASSES, "{label} (*"),
        ("{label}{n}.png", CLASSES, "{label}{number}"),
        ("{label}_{n}.png", ["brown_bread", "brown_rice", "wool"], "{label}_{number}"),
        ("IMG_{n}_{label}.png", CLASSES, "*_*_{label}"),
        ("images/{label}_{n}.png", CLASSES, "{label}_*"),
    ],
)
def test_a_flat_folder_is_given_a_pattern_that_fits(tmp_path, template, labels, pattern):
    folder = write(tmp_path / "d", template, labels=labels)
    assert advised(folder)[1] == {"--pattern": pattern}
    assert classes(folder, "--pattern", pattern) == dict.fromkeys(labels, 4)


def test_names_that_hold_no_class_get_no_pattern(tmp_path):
    message, options = advised(write(tmp_path, "IMG_{n}.png"))
    assert "no class folders" in message and not options


def test_a_pattern_that_matches_nothing_is_answered_with_one_that_does(tmp_path):
    _, options = advised(write(tmp_path, "{label}_{n}.png"), "--pattern", "{label}-*")
    assert options == {"--pattern": "{label}_*"}


def test_every_unmatched_file_is_listed(tmp_path):
    folder = write(tmp_path / "d", "{label}_{n}.png")
    strays = [save(folder / f"stray{number:02}.png").name for number in range(40)]
    command = "data", "check", folder, "--pattern", "{label}_*"
    printed, found = run(*command).stdout, run_json(*command)
    assert all(name in printed for name in strays)
    assert list(found["left_out"].values()) == [strays]
    assert "stray29.png and 10 more. `tuner data check` lists them all" in found["notes"][0]


@pytest.mark.parametrize("side", ["test", "val", "Valid", "validation"])
@pytest.mark.parametrize("path", ["{}", "{}/images", "set/{}/data/images"])
def test_train_and_one_other_side_are_the_split(tmp_path, side, path):
    class_folders(tmp_path / path.format("train"), count=3)
    write(tmp_path / path.format(side), "{label}/{n}.png", count=2)
    dataset = load_dataset(tmp_path)
    assert dataset.class_counts == dict.fromkeys(CLASSES, 5)
    assert [f"{side}/" in name for name in names(dataset, only_split(dataset).test)] == [True] * 6


@pytest.mark.parametrize("pattern", [None, "{split}/{label}/*", "{split}/*"])
def test_a_third_side_is_left_out_and_said_to_be(tmp_path, pattern):
    folder = write(tmp_path / "d", *(f"{s}/{{label}}/{{n}}.png" for s in ("train", "val", "test")))
    dataset = load_dataset(folder, pattern=pattern)
    assert dataset.class_counts == dict.fromkeys(CLASSES, 8)
    assert "The 12 validation images were left out" in dataset.notes[0]
    study = tuner.tune(folder, pattern=pattern, q=8, generations=1)
    result = tuner.predict(folder / "val", study=study)
    assert result.gallery_images == 12 and not any("changed" in note for note in result.notes)


def test_a_class_is_no_wrapper_and_no_side(tmp_path):
    write(tmp_path, "train/{label}/{n}.png", labels=["car", "train"])
    write(tmp_path, "test/{label}/day {n}/1.png", labels=["car"])
    assert load_dataset(tmp_path).class_counts == {"car": 8, "train": 4}


@pytest.mark.parametrize("unlabelled", ["test", "test/images", "test/unknown"])
def test_unlabelled_test_images_are_named_as_the_cause(tmp_path, unlabelled):
    write(tmp_path, "train/{label}/{n}.png", unlabelled + "/{n}.png")
    message, options = advised(tmp_path)
    assert "test/ are unlabelled" in message and "tuner predict" in message
    assert classes(options["--dataset"]) == dict.fromkeys(CLASSES, 4)
    dataset = load_dataset(write(tmp_path, "val/{label}/{n}.png"))
    assert dataset.class_counts == dict.fromkeys(CLASSES, 8)
    assert "`tuner predict` can label" in dataset.notes[0]


def test_labels_in_the_training_names_only(tmp_path):
    write(tmp_path, "train/{label}.{n}.png", "test/{n}.png")
    _, options = advised(tmp_path)
    assert list(classes(options["--dataset"], "--pattern", options["--pattern"])) == CLASSES
    assert "unlabelled" in advised(tmp_path, "--pattern", "{label}.*")[0]


@pytest.mark.parametrize(
    ("meant", "other"),
    [
        ("image/{label}", "mask/{label}"),
        ("FMD/Images/{label}", "FMD/ground_truth/{label}"),
        ("textures/{label}", "masks/{label}"),
        ("fold1/{label}", "fold2/{label}"),
        ("split_0/train/{label} split_0/test/{label}", "split_1/train/{label}"),
        ("train/images/{label} val/images/{label}", "train/masks/{label} val/masks/{label}"),
        ("{label}/images", "{label}/masks"),
    ],
)
def test_roles_and_folds_are_never_classes(tmp_path, meant, other):
    write(tmp_path, *(f"{path}/{{n}}.png" for path in f"{meant} {other}".split()))
    _, options = advised(tmp_path)
    given = [options["--dataset"]] if "--dataset" in options else [tmp_path, *options.popitem()]
    assert classes(*given) == dict.fromkeys(CLASSES, 4 * len(meant.split()))


def test_masks_are_not_read_as_images_by_a_pattern_either(tmp_path):
    write(tmp_path, "image/{label}_{n}.png", "mask/{label}_{n}.png")
    assert advised(tmp_path, "--pattern", "{label}_*")[1]["--dataset"] == str(tmp_path / "image")


@pytest.mark.parametrize(
    "labels", [("mask", "no_mask"), ("cat_images", "dog_images"), ("fold", "x")]
)
def test_classes_that_only_sound_like_roles(tmp_path, labels):
    assert tuple(classes(class_folders(tmp_path, labels))) == labels


def test_a_pattern_overrules_the_names(tmp_path):
    class_folders(tmp_path, ("image", "mask"))
    assert list(classes(tmp_path, "--pattern", advised(tmp_path)[1]["--pattern"])) == [
        "image",
        "mask",
    ]


def test_summaries_name_the_classes(tmp_path):
    folder = class_folders(tmp_path / "d")
    for command in (
        ("data", "check", folder),
        ("evaluate", "--dataset", folder, *FIXED),
        ("ga", "--dataset", folder, "--q", 8, "--generations", 1, "--study", "s"),
        ("show", "s"),
    ):
        assert "Classes: bark (6), sand (6), wool (6)." in run(*command).stdout


@pytest.mark.parametrize(
    ("folder", "pattern", "cells"),
    [
        ("usptex", "{label}_*", lambda path: [path.name[:4]]),
        ("KTH-TIPS2-b", None, lambda path: path.parts[-3:-1]),
        ("KTH-TIPS2-b", "{group}-*", lambda path: [path.parts[-3], path.name[:3]]),
    ],
)
def test_real_folders_give_what_their_manifests_give(real_data, tmp_path, folder, pattern, cells):
    rows = [[str(path), *cells(path)] for path in (real_data / folder).rglob("*.png")]
    header = ["path", "label", "group"][: len(rows[0])]
    (tmp_path / "m.csv").write_text("\n".join(map(",".join, [header, *rows])))
    plain = load_dataset(real_data / folder, pattern=pattern)
    listed = load_dataset(tmp_path / "m.csv")
    assert (plain.samples, plain.tasks) == (listed.samples, listed.tasks)


@pytest.mark.parametrize("level", ["", "images/"])
def test_train_and_test_inside_each_class_are_the_split(tmp_path, level):
    write(tmp_path, *(f"{{label}}/{level}{side}/{{label}}_{{n}}.png" for side in ("train", "test")))
    for pattern in (None, "{label}/*", "{label}_{number}", "*_{group}"):
        dataset = load_dataset(tmp_path, pattern=pattern, split_seed=1)
        assert {name.split("/")[-2] for name in names(dataset, dataset.tested)} == {"test"}
        assert len(dataset.tested) == 12
        assert {sample.group for sample in dataset.samples}.isdisjoint({"train", "test"})


def test_subfolders_are_groups_also_where_the_files_repeat_their_class(tmp_path):
    write(tmp_path, "all {label}/a/{label}_{n}.png", "all {label}/b/{label}_{n}.png")
    samples = load_dataset(tmp_path, pattern="{label}_{number}").samples
    assert {sample.group for sample in samples} == {"a", "b"}


def test_with_conditions_a_stray_subfolder_does_not_stand_for_groups(tmp_path):
    write(tmp_path, "{label}/{n}_sun.png", "{label}/{n}_lamp.png")
    save(tmp_path / "bark/retakes/1_sun.png")
    with pytest.raises(tuner.TunerError, match="No group is given"):
        load_dataset(tmp_path, pattern="*_{condition}")


@pytest.mark.parametrize(
    ("pattern", "groups"),
    [
        (None, {"a", "b"}),
        ("{label}/*", {"a", "b"}),
        ("*/*/{condition}/*", {"a", "b"}),
        ("*/{condition}/*", {"sun", "lamp"}),
    ],
)
def test_the_first_subfolder_that_no_pattern_reads_is_the_group(tmp_path, pattern, groups):
    write(tmp_path, *(f"{{label}}/{g}/{c}/{{n}}.png" for g in "ab" for c in ("sun", "lamp")))
    samples = load_dataset(tmp_path, pattern=pattern).samples
    assert {sample.group for sample in samples} == groups
    assert {sample.label for sample in samples} == {*CLASSES}


def test_a_folder_that_is_read_as_the_condition_is_no_class(tmp_path):
    write(tmp_path, "sun/{label}/{n}.png", "lamp/{label}/{n}.png")
    samples = load_dataset(tmp_path, pattern="{condition}/*/{group}").samples
    assert {sample.label for sample in samples} == {*CLASSES}
