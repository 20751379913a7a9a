"""RawFooT's tiles and Tasmania's own table, on synthetic images in those layouts."""

import re
import shlex
import tarfile
from pathlib import Path

import pytest

import tuner
from tests.commands import run, run_json
from tests.datasets.make import noise, save
from tuner.datasets.dataset import Region
from tuner.datasets.named.stand_in import write_stand_in
from tuner.errors import DataError

FIXED = {"betas": (100, 100, 1, 1), "q": 8}


@pytest.fixture(scope="module")
def rawfoot(tmp_path_factory):
    """A stand-in, and beside it its tiles, as a folder and as an archive."""
    root = tmp_path_factory.mktemp("sets")
    write_stand_in(root / "whole", 2, side=64)
    whole = tuner.load_dataset("rawfoot", root / "whole")
    trained = set(whole.trained)
    for index, sample in enumerate(whole.samples):
        top, left, height, width = sample.region
        side = "train" if index in trained else "test"
        name = f"{side}/{sample.label}/{sample.label}-{sample.condition}-{index % 16:02}.png"
        pixels = sample.source.read()[top : top + height, left : left + width]
        save(root / "unpacked/rawfoot-tiles" / name, pixels)
    (root / "packed").mkdir()
    with tarfile.open(root / "packed/rawfoot-tiles.tar", "w") as tar:
        tar.add(root / "unpacked/rawfoot-tiles", "./rawfoot-tiles")
    return root


@pytest.mark.parametrize(
    "place", ["unpacked", "unpacked/rawfoot-tiles", "packed", "packed/rawfoot-tiles.tar"]
)
def test_tiles_run_the_nine_tasks_as_the_whole_images_do(rawfoot, place):
    whole, tiles = (tuner.evaluate("rawfoot", data=rawfoot / p, **FIXED) for p in ("whole", place))
    assert len(tiles.tasks) == 9
    assert (tiles.tasks, tiles.interval) == (whole.tasks, whole.interval)


def test_tiles_as_a_plain_folder_are_told_of_the_protocol(rawfoot):
    assert "lights are mixed" in tuner.load_dataset(rawfoot / "unpacked/rawfoot-tiles").notes[0]


def test_tiles_without_lights_in_their_names_point_to_the_other_archive(tmp_path):
    for name in "train/0001/1.png", "test/0001/2.png":
        save(tmp_path / "other" / name)
    with pytest.raises(DataError, match="RawFooT is not in"):
        tuner.load_dataset("rawfoot", tmp_path)
    (tmp_path / "other").rename(tmp_path / "rawfoot-tiles")
    with pytest.raises(DataError, match=r"CCCC-LL .* Download rawfoot-images\.tar"):
        tuner.load_dataset("rawfoot", tmp_path)


def test_without_data_the_message_names_the_file_and_commands_that_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    message = run("ga", "--dataset", "rawfoot", status=2).stderr
    assert "rawfoot-images.tar (2.2 GB) from ftp://" in message
    demo, synth, stand_in = map(shlex.split, re.findall(r"`tuner (.*?)`", message))
    run(*synth, "--side", 64)
    for command in demo, stand_in:
        assert run_json(*command, "--q", 8, "--generations", 1, "--no-evaluate")["data"][
            "synthetic"
        ]


@pytest.fixture
def tasmania(tmp_path):
    header = (
        "left_image_name,fraction_from_image_left,fraction_from_image_top,label_number,cpc_label"
    )
    rows = [header]
    for frame in range(9):
        save(tmp_path / f"t/images/PR_{frame}_LC16.png", noise(frame, 80, 200))
        points = "0.25,0.5,6,ECK", "0.5,0.25,7,PHY", "1.0,1.0,8,SAND", "0.1,0.7,1,UNK", "0.3,0.3,2,"
        rows += [f"PR_{frame}_LC16,{point}" for point in points]
    (tmp_path / "t/keypointdata.csv").write_text("\n".join(rows))
    return tmp_path / "t"


def test_keypoints_are_fractions_of_the_frame(tasmania):
    dataset = tuner.load_dataset("tasmania", tasmania)
    regions = {sample.label: sample.region for sample in dataset.samples}
    assert (regions["ECK"], regions["SAND"]) == (Region(25, 35, 31, 31), Region(49, 169, 31, 31))
    assert "no label were left out, on line 6, 11" in dataset.notes[0]
    assert "label-map.csv" in dataset.notes[1]


@pytest.mark.parametrize(
    "text", ["Label;Class\nECK;kelp\nPHY;kelp\nUNK;", "label_number,class\n6.0,kelp\n7,kelp\n1,"]
)
def test_a_label_map_joins_and_drops(tasmania, text):
    (tasmania / "label-map.csv").write_text(text)
    for place in tasmania, tasmania / "keypointdata.csv":
        dataset = tuner.load_dataset("tasmania", place)
        assert dataset.class_counts == {"SAND": 9, "kelp": 18}
        assert "drops 9 of 36 points" in dataset.notes[1] and "does not list" in dataset.notes[2]


def test_the_experiment_runs_and_a_study_finds_the_map_again(tasmania):
    (tasmania / "label-map.csv").write_text("label,class\nECK,kelp\nPHY,kelp\nUNK,\nSAND,sand")
    experiment = Path(__file__).parents[2] / "studies/monochrome-tasmania.toml"
    assert tuner.run(experiment, data=tasmania).studies[0].analysis.patches == 27
    study = tuner.tune("tasmania", data=tasmania, q=8, generations=1)
    assert list(tuner.evaluate(study=study.study).by_class) == ["kelp", "sand"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("label-map.csv", "label,class\nECK,a\nECK,b", "Line 3 .* second class"),
        ("label-map.csv", "code,class\nECK,a", "needs the columns label and class"),
        ("label-map.csv", "label,class\nECK,\nPHY,\nSAND,\nUNK,", "no points with a label"),
        ("keypointdata.csv", "\nPR_0_LC16,50,0.5,6,ECK", "from 0 to 1: line 47"),
    ],
)
def test_bad_tables_are_refused(tasmania, name, text, cause):
    with (tasmania / name).open("a") as file:
        file.write(text)
    with pytest.raises(DataError, match=cause):
        tuner.load_dataset("tasmania", tasmania)
