"""Folders and arrays, their splits, tuning sets and checks."""

import shutil
import unicodedata
from collections import Counter

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import tuner
from tests.commands import run
from tests.datasets.make import class_folders, names, noise, only_split, save
from tuner.datasets import checking
from tuner.datasets.arrays import from_arrays
from tuner.datasets.catalog import load_dataset, locate
from tuner.datasets.checking import check_images
from tuner.datasets.fingerprint import layout_digests
from tuner.datasets.images import read_image
from tuner.datasets.sampling import draw_per_class, training_samples
from tuner.datasets.splits import training_groups
from tuner.errors import DataError
from tuner.parallel import Workers
from tuner.report.comparison import comparison_tables
from tuner.report.formats import render


def fingerprint(folder):
    dataset = load_dataset(folder)
    return {"pixels": check_images(dataset, 7, None).digest, **layout_digests(dataset)}


def test_each_class_is_halved_by_the_split_seed(tmp_path):
    dataset = load_dataset(class_folders(tmp_path, count=5))
    split = only_split(dataset)
    assert sorted(split.train + split.test) == list(range(15))
    assert set(Counter(dataset.samples[i].label for i in split.train).values()) == {3}
    assert only_split(load_dataset(tmp_path, workers=Workers(1))) == split
    assert only_split(load_dataset(tmp_path, split_seed=1)) != split


def test_folders_as_people_have_them(tmp_path):
    root, accented = tmp_path / "set", unicodedata.normalize("NFD", "café noir")
    for name in (f"{accented}/1.PNG", f"{accented}/day 2/1.JPG", "../elsewhere/a.bmp"):
        save(root / name)
    save(tmp_path / "elsewhere/b.tif", noise("grey", 20, 9)[..., 0])
    (root / "linked").symlink_to(tmp_path / "elsewhere")
    (root / accented / "loop").symlink_to(root)
    for litter in (".DS_Store", "linked/Thumbs.db", "linked/._a.bmp", "README.md"):
        (root / litter).write_text("litter")
    save(root / "__MACOSX/linked/a.png")
    dataset = load_dataset(root)
    assert [(s.name, s.label) for s in dataset.samples] == [
        ("café noir/1.PNG", "café noir"),
        ("café noir/day 2/1.JPG", "café noir"),
        ("linked/a.bmp", "linked"),
        ("linked/b.tif", "linked"),
    ]
    assert dataset.notes == ()
    assert check_images(dataset, 7, None).digest


def test_nothing_is_left_out_in_silence(tmp_path):
    class_folders(tmp_path)
    save(tmp_path / "loose.png")
    (tmp_path / "bark/scan.xyz").write_text("?")
    (tmp_path / "empty").mkdir()
    notes = " ".join(load_dataset(tmp_path).notes)
    assert all(name in notes for name in ("loose.png", "bark/scan.xyz", "empty"))


def test_a_given_split_is_kept_and_its_leaks_are_reported(tmp_path):
    for side in "Train", "Test":
        for name in "a/1.png", "a/2.png", "b/1.png":
            save(tmp_path / side / name)
    save(tmp_path / "Test/a/3.bmp", read_image(tmp_path / "Train/a/1.png"))
    dataset = load_dataset(tmp_path)
    train = names(dataset, only_split(dataset).train)
    assert train == {"Train/a/1.png", "Train/a/2.png", "Train/b/1.png"}
    assert {sample.label for sample in dataset.samples} == {"a", "b"}
    (note,) = check_images(dataset, 7, None).notes
    assert "Train/a/1.png = Test/a/3.bmp" in note


def test_train_and_val_are_not_taken_for_classes(tmp_path):
    with pytest.raises(DataError, match="look like a split"):
        load_dataset(class_folders(tmp_path, ("train", "val")))


def test_every_fault_is_listed_together(tmp_path):
    class_folders(tmp_path)
    (tmp_path / "bark/0.png").write_bytes((tmp_path / "bark/0.png").read_bytes()[:-40])
    (tmp_path / "bark/1.png").write_text("not an image")
    save(tmp_path / "sand/2.png", noise(0, 6, 40))
    (tmp_path / "wool/gone.png").symlink_to(tmp_path / "nowhere")
    save(tmp_path / "rare/0.png")
    with pytest.raises(DataError) as error:
        check_images(load_dataset(tmp_path), 7, None, per_class=2)
    for name in "bark/0.png", "bark/1.png", "sand/2.png", "wool/gone.png", "rare (1)":
        assert name in str(error.value)
    assert "bark/2.png" not in str(error.value)


def test_each_file_is_decoded_once(tmp_path, monkeypatch):
    decoded, decode = [], checking.decode
    monkeypatch.setattr(checking, "decode", lambda data: decoded.append(data) or decode(data))
    check_images(load_dataset(class_folders(tmp_path)), 7, None)
    assert len(decoded) == 18


def test_the_fingerprint_follows_pixels_and_labels_but_not_place_or_encoding(tmp_path):
    before = fingerprint(class_folders(tmp_path / "here"))
    moved = (tmp_path / "here").rename(tmp_path / "there")
    pixels = read_image(moved / "bark/0.png")
    (moved / "bark/0.png").write_bytes(imagecodecs.png_encode(pixels * np.uint16(257)))
    assert fingerprint(moved) == before
    pixels[0, 0, 0] ^= 1
    save(moved / "bark/0.png", pixels)
    assert [key for key, value in fingerprint(moved).items() if value != before[key]] == ["pixels"]
    (moved / "wool").rename(moved / "yarn")
    assert fingerprint(moved)["labels"] != before["labels"]


def test_test_pixels_change_neither_the_split_nor_the_draw(tmp_path):
    dataset = load_dataset(class_folders(tmp_path))
    for name in names(dataset, only_split(dataset).test):
        save(tmp_path / name, np.zeros((9, 9, 3), np.uint8))
    changed = load_dataset(tmp_path)
    assert changed.tasks == dataset.tasks
    assert draw_per_class(changed, 2, 5) == draw_per_class(dataset, 2, 5)


def test_a_copy_across_the_split_moves_one_image(tmp_path):
    dataset = load_dataset(class_folders(tmp_path))
    before = only_split(dataset)
    pair = before.train[0], before.test[0]
    shutil.copy(*(tmp_path / dataset.samples[index].name for index in pair))
    changed = load_dataset(tmp_path)
    assert len(moved := set(only_split(changed).train) ^ set(before.train)) == 1
    assert moved < set(pair)
    assert "Identical images were kept on one side" in changed.notes[0]
    assert check_images(changed, 7, None).notes == ()


@given(
    members=st.lists(st.tuples(st.sampled_from("abcdefghij"), st.sampled_from("xyz")), min_size=1),
    seed=st.integers(),
    data=st.data(),
)
def test_linked_groups_always_share_a_side(members, seed, data):
    group = st.sampled_from([group for group, _ in members])
    linked = data.draw(st.lists(st.lists(group, min_size=2, max_size=3), max_size=5))
    trained = training_groups(members, linked, seed)
    assert all(set(groups) <= trained or trained.isdisjoint(groups) for groups in linked)


def test_the_draw_takes_training_images_of_each_class(tmp_path):
    dataset = load_dataset(class_folders(tmp_path))
    draws = {draw_per_class(dataset, 2, seed) for seed in range(20)}
    assert set().union(*draws) == set(only_split(dataset).train)
    for drawn in draws:
        assert list(drawn) == sorted(drawn)
        assert [dataset.samples[i].label for i in drawn] == sorted(["bark", "sand", "wool"] * 2)
    with pytest.raises(DataError, match=r"bark \(3\), sand \(3\), wool \(3\)"):
        draw_per_class(dataset, 4, 0)


def test_a_single_class_is_refused(tmp_path):
    dataset = load_dataset(class_folders(tmp_path, ("bark",)))
    with pytest.raises(DataError, match="single class"):
        draw_per_class(dataset, 2, 0)
    with pytest.raises(DataError, match="single class"):
        check_images(dataset, 7, None)


def test_arrays_split_like_the_same_images_in_folders(tmp_path):
    folder = load_dataset(class_folders(tmp_path))
    images = np.stack([sample.source.read() for sample in folder.samples])
    arrays = from_arrays(images, np.repeat([1, 2, 3], 6))
    assert arrays.tasks == folder.tasks
    assert check_images(arrays, 7, None).digest == check_images(folder, 7, None).digest


def test_conditions_pair_up_and_groups_stay_together():
    rows = [(c, f"{c}{g}", light) for c in "ab" for g in range(4) for light in "xyz"]
    labels, groups, lights = zip(*rows, strict=True)
    images = [noise(row) for row in rows]
    dataset = from_arrays(images, labels, conditions=lights, groups=groups)
    (task,) = dataset.tasks
    assert [s.name for s in task.splits] == [f"{a} -> {b}" for a in "xyz" for b in "xyz" if a != b]
    trained = {groups[i] for i in training_samples(dataset)}
    assert len(trained) == 4
    for split in task.splits:
        assert {(groups[i] in trained, lights[i]) for i in split.train} == {(True, split.name[0])}
        assert {(groups[i] in trained, lights[i]) for i in split.test} == {(False, split.name[-1])}
    with pytest.raises(DataError, match="give a split or a group"):
        from_arrays(images, labels, conditions=lights)
    assert from_arrays(images, labels, conditions=["x"] * 24).samples[0].condition is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"labels": [1, 1, 2]}, "4 images but 3"),
        ({"labels": [1, 1, 2, np.nan]}, "No label is given for image 3"),
        ({"split": ["train", "spare", "train", "test"]}, "not 'spare'"),
        ({"split": ["train"] * 4}, "No image is left for testing"),
        ({"images": [noise(i) / 255 for i in range(4)]}, "multiply them by 255"),
    ],
)
def test_bad_columns_are_refused(change, cause):
    with pytest.raises(DataError, match=cause):
        from_arrays(**{"images": [noise(i) for i in range(4)], "labels": [1, 1, 2, 2], **change})


def test_locate_is_independent_of_the_working_folder(tmp_path, monkeypatch):
    class_folders(tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    assert locate("./demo") == (str(tmp_path / "demo"), None)
    assert locate("demo") == ("demo", None)
    assert locate("usptex", "sets") == ("usptex", str(tmp_path / "sets"))
    assert locate("usptex") == ("usptex", str(tmp_path / "tuner-data"))
    with pytest.raises(DataError, match="Did you mean 'rawfoot'"):
        locate("rawfood")


@pytest.mark.parametrize("tops", [("training_set", "test_set"), ("SegTrain", "SegVal")])
def test_the_sides_of_a_split_are_not_taken_for_classes(tmp_path, tops):
    for top in tops:
        class_folders(tmp_path / top, count=2)
    with pytest.raises(DataError, match="look like a split"):
        load_dataset(tmp_path)


def test_a_class_may_have_a_sides_name_in_its_own(tmp_path):
    class_folders(tmp_path, ("strain", "oval"))
    assert {sample.label for sample in load_dataset(tmp_path).samples} == {"strain", "oval"}


def test_a_lower_per_class_is_advised_only_where_a_search_takes_it(tmp_path):
    with pytest.raises(DataError, match="--per-class 3"):
        draw_per_class(load_dataset(class_folders(tmp_path / "six")), 4, 0)
    with pytest.raises(DataError, match="kept for the test") as raised:
        draw_per_class(load_dataset(class_folders(tmp_path / "two", count=2)), 2, 0)
    assert "--per-class" not in str(raised.value)


def test_a_named_dataset_given_as_a_path_is_told_of_data(tmp_path):
    save(tmp_path / "suite" / "images" / "c001_001.png")
    save(tmp_path / "suite" / "images" / "c001_002.png")
    (tmp_path / "rawfoot-images.tar").touch()
    for path in "suite", "suite/images", "rawfoot-images.tar":
        with pytest.raises(DataError, match="its path as --data"):
            check_images(load_dataset(tmp_path / path), 7, None)


@pytest.mark.parametrize(
    ("column", "cells", "note"),
    [
        ("conditions", "a b A b a b a b", "different conditions: A / a."),
        ("groups", "p P q q r r s s", "different groups: P / p."),
        ("split", "train test test test train test test test", "condition: image 2, image 6."),
        ("split", "train train test test train test test test", "its splits: y (b)."),
    ],
)
def test_slips_among_conditions_are_noted(column, cells, note):
    images, sound = [noise(i) for i in range(8)], {"conditions": "abababab", "groups": "ppqqrrss"}
    columns = {name: list(letters) for name, letters in sound.items()}
    [only] = from_arrays(images, list("xxxxyyyy"), **columns).notes
    assert only.startswith("Groups kept together")
    notes = from_arrays(images, list("xxxxyyyy"), **columns | {column: cells.split(" ")}).notes
    assert note in " ".join(notes)


def test_a_long_list_of_faults_ends_with_their_cause():
    dataset = from_arrays([noise(i, 3, 3) for i in range(60)], ["a", "b"] * 30)
    with pytest.raises(DataError, match=r"image 59 \(60 images: too small"):
        check_images(dataset, 7, None)


def easy_to_tell_apart():
    """Four flat images and four of noise, with their labels."""
    images = [noise(i, 32, 32) if i % 2 else np.full((32, 32), 20 * i) for i in range(8)]
    return images, ["a", "b"] * 4


def test_a_tiny_evaluation_is_described_truly():
    evaluation = tuner.evaluate(*easy_to_tell_apart(), betas=[0.1] * 4, q=8)
    assert (evaluation.origin, evaluation.accuracy) == ("the given parameters", 100)
    assert evaluation.interval == pytest.approx(100 * np.array(binomtest(4, 4).proportion_ci()))


def test_no_output_takes_a_faultless_test_for_certainty(tmp_path):
    images, labels = easy_to_tell_apart()
    tuner.tune(images, labels, search="random", trials=5, q=8, study="s")
    texts = [
        run("show", "s").stdout,
        tuner.export(format="md"),
        tuner.write_report("s", output=tmp_path / "s.html").page.read_text("utf-8"),
        render(comparison_tables(tuner.compare(images, labels, studies="s")), "md"),
    ]
    for text in texts:
        assert "39.76, 100.00" in text
        assert "0.00, 0.00" not in text
