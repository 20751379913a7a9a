"""Labels as programs and spreadsheets spell them, and DataFrames and paths as datasets."""

import numpy as np
import pandas as pd
import pytest

import tuner
from tests.datasets.make import noise, only_split
from tests.textures import write_folder
from tuner.datasets.fingerprint import layout_digests

FIXED = {"betas": (100, 100, 1, 1), "q": 8}
IMAGES = [noise(number) for number in range(8)]


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = write_folder(tmp_path / "d", classes=2, shape=(32, 32))
    paths = sorted(path.relative_to(tmp_path) for path in folder.rglob("*.png"))
    labels = [path.parent.name for path in paths]
    return pd.DataFrame({"Path": paths, "label": labels, "group": np.arange(16) // 2})


def saved(frame):
    frame.to_csv("m.csv", index=False)
    return "m.csv"


def test_a_number_is_one_class_and_one_group_however_it_is_spelt(frame):
    frame["label"] = ["1", "1.0", "1,0", "1.00"] * 2 + ["2.0", "2"] * 4
    frame["group"] = [spelling.format(n) for n in range(8) for spelling in ("{}", "{}.0")]
    for dataset in map(tuner.load_dataset, (frame, saved(frame))):
        assert dataset.class_counts == {"1": 8, "2": 8}
        assert len({sample.group for sample in dataset.samples}) == 8
    assert tuner.from_arrays(IMAGES, [1, 1.0, 2, np.float32(2)] * 2).class_counts == {
        "1": 4,
        "2": 4,
    }


@pytest.mark.parametrize("labels", [(1.0, 2.0), ("01", "1"), ("1.1", "1.10"), ("None", "none")])
def test_other_labels_keep_their_spelling(labels):
    assert tuple(tuner.from_arrays(IMAGES, labels * 4).class_counts) == tuple(map(str, labels))


@pytest.mark.parametrize(
    "missing",
    [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT"), np.ma.masked, "nan", "<NA>", "NA"],
)
def test_a_missing_label_never_becomes_a_class(frame, missing):
    with pytest.raises(tuner.TunerError, match="image 7"):
        tuner.from_arrays(IMAGES, [1, 2, 1, 2, 1, 2, 1, missing])
    if missing is not np.ma.masked:
        frame["label"] = pd.Series([missing, *frame["label"][1:]], dtype=object)
        for given in (frame,), (saved(frame),), (frame["Path"], frame["label"]):
            with pytest.raises(tuner.TunerError, match=r"000\.png"):
                tuner.evaluate(*given, **FIXED)


def test_a_frame_and_paths_are_the_same_manifest(frame):
    expected = layout_digests(tuner.load_dataset(saved(frame)))
    shuffled = frame.sample(frac=1, random_state=0)
    assert layout_digests(tuner.load_dataset(shuffled)) == expected
    listed = tuner.from_arrays(shuffled["Path"], shuffled["label"], groups=shuffled["group"])
    assert layout_digests(listed) == expected


@pytest.mark.parametrize("form", ["frame", "paths"])
def test_every_function_takes_them(frame, form):
    given = (frame,) if form == "frame" else (list(frame["Path"]), frame["label"])
    study = tuner.tune(*given, q=8, generations=1)
    assert tuner.evaluate(*given, study=study).accuracy == study.held_out.accuracy
    assert tuner.compare(*given, studies=study).rows[0].held_out.accuracy == study.held_out.accuracy
    assert tuner.analyze(*given, svm=False).analysis.patches == 16
    again = dict(zip(("dataset", "labels"), given, strict=False))
    assert list(tuner.predict(frame, study=study, **again)) == list(frame["label"])
    tuner.export(study, output="m.tuner", **again)
    assert tuner.load_model("m.tuner").predict(frame["Path"]).gallery_images == 8


def test_validation_is_a_value_of_the_split_column(frame):
    frame["split"] = ["train", "train", "Valid", "Valid"] * 4
    assert len(only_split(tuner.load_dataset(saved(frame))).test) == 8
    study = tuner.tune(frame, q=8, generations=1)
    assert tuner.predict(IMAGES, study=study, dataset=frame).gallery_images == 8


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda f: tuner.load_dataset(f.rename(columns={"label": "y"})), "no column named label"),
        (lambda f: tuner.load_dataset(f.assign(group=[pd.NA, *range(15)])), "no group in row 0"),
        (lambda f: tuner.load_dataset(f[:0]), "no images"),
        (lambda f: tuner.load_dataset(f, pattern="{label}_*"), "Leave out pattern"),
        (lambda f: tuner.evaluate(f, f["label"], **FIXED), "with nothing else"),
        (lambda f: tuner.from_arrays(f, f["label"]), "has its own labels"),
        (lambda f: tuner.from_arrays(["a.png", IMAGES[0]], [1, 2]), "image 1 is no path"),
        (lambda f: tuner.from_arrays(5, [1]), "images must be a list"),
        (lambda f: tuner.load_dataset(5), "dataset must be text or a path or a DataFrame"),
        (lambda f: tuner.load_dataset("demo", jobs=0), "jobs must be"),
        (lambda f: tuner.read_image(None), "path must be text or a path"),
    ],
)
def test_mistakes_are_named(frame, call, cause):
    with pytest.raises(tuner.TunerError, match=cause):
        call(frame)


@pytest.mark.parametrize("column", ["group", "condition", "fold"])
def test_a_word_for_a_missing_value_is_refused_in_every_column(frame, column):
    frame[column] = ["a", "b", "NA", "NA"] * 4
    with pytest.raises(tuner.TunerError, match=f"These {column}s stand for a missing value"):
        tuner.load_dataset(saved(frame))


def test_labels_in_memory_that_differ_only_in_spacing_get_a_note():
    notes = tuner.from_arrays(IMAGES, ["oak", "oak "] * 4).notes
    assert any("differ only in case or spacing" in note for note in notes)


def test_a_seed_that_cannot_change_a_drawn_split_is_refused():
    dataset = tuner.from_arrays(IMAGES, ["a", "b"] * 4, split_seed=1)
    tuner.evaluate(dataset, split_seed=1, **FIXED)
    tuner.evaluate(dataset, split_seed=2, folds=2, **FIXED)
    with pytest.raises(tuner.TunerError, match="split_seed cannot change a Dataset"):
        tuner.evaluate(dataset, split_seed=2, **FIXED)
