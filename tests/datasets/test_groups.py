"""Groups count wherever they come from, with no option given."""

import re
import shlex

import numpy as np
import openpyxl
import pytest

import tuner
from tests.commands import run, run_json
from tests.datasets.make import only_split, save
from tests.textures import texture
from tuner.datasets.catalog import load_dataset
from tuner.datasets.patterns import NamePattern

FIXED = ("--beta", "100,100,1,1", "--q", 8)
QUICK = ("--q", 8, "--generations", 1)


def write_windows(root, name):
    """Four overlapping windows of each of 64 pieces, under arbitrary labels: chance is 25 %."""
    rows = []
    for piece in range(64):
        pixels = texture(piece, (38, 38), grain=0.6 + piece * 7 % 64 / 30, contrast=10 + piece)
        for window in range(4):
            label, group = f"k{piece * 5 // 3 % 4}", f"piece{piece:02}"
            path = root / name.format(label=label, group=group, window=window)
            save(path, pixels[2 * window :, 2 * window :][:32, :32])
            rows.append([str(path), label, group])
    return rows


def write_manifest(path, rows):
    path.write_text("\n".join(["path,label,group", *map(",".join, rows)]))
    return path


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return write_windows(tmp_path_factory.mktemp("flat"), "{label}_{group}_w{window}.png")


@pytest.fixture
def manifest(tmp_path, rows):
    return write_manifest(tmp_path / "windows.csv", rows)


@pytest.mark.parametrize(
    "search", [("ga", *QUICK), ("tpe", "--trials", 3), ("random", "--trials", 3)]
)
def test_groups_do_not_match_in_the_fitness(manifest, search):
    command = (*search, "--dataset", manifest, "--per-class", 24, "--no-evaluate")
    apart, together = run_json(*command), run_json(*command, "--no-across-groups")
    assert apart["tuning_score"] < 55 < 70 < together["tuning_score"]
    assert "across groups" in run("show", apart["study"]).stdout


def test_two_tuning_images_of_a_class_come_from_two_groups(manifest):
    for seed in range(8):
        study = tuner.tune(manifest, q=8, generations=1, seed=seed, evaluate=False)
        assert len({name.split("_")[1] for name in study.data.tuning_set}) == 8
        assert study.unmatched == 0


def test_a_class_tuned_on_one_group_is_named():
    images, index = [texture(seed) for seed in range(16)], np.arange(16)
    study = tuner.tune(tuner.from_arrays(images, index // 8, groups=index // 4), q=8, generations=1)
    assert any("single group" in note and "0, 1" in note for note in study.data.notes)


def test_named_datasets_keep_the_papers_fitness():
    options = {"q": 8, "generations": 1, "per_class": 8, "evaluate": False}
    assert not tuner.tune("demo", **options).settings.across_groups
    assert tuner.tune("demo", across_groups=True, **options).settings.across_groups


@pytest.mark.parametrize(
    "name", ["{label}/{group}/{window}.png", "{label}/images/{group}/x/{window}.png"]
)
def test_subfolders_are_groups_unless_that_is_denied(tmp_path, name):
    rows = write_windows(tmp_path / "d", name)
    result = run_json("evaluate", "--dataset", tmp_path / "d", *FIXED)
    listed = run_json("evaluate", "--dataset", write_manifest(tmp_path / "m.csv", rows), *FIXED)
    assert result["accuracy"] == listed["accuracy"] < 50
    assert "Groups kept together on one side of the split (64): piece00" in result["notes"][0]
    study = run_json("ga", "--dataset", tmp_path / "d", *QUICK, "--no-subfolder-groups")
    assert study["held_out"]["accuracy"] > 75
    again = run_json("evaluate", "--study", study["study"])
    assert again["accuracy"] == study["held_out"]["accuracy"]


def test_a_subfolder_that_every_class_has_alone_is_no_group(tmp_path):
    for number in range(12):
        save(tmp_path / f"d/{number % 2}/images/{number}.png")
    assert len(only_split(load_dataset(tmp_path / "d")).test) == 6


def test_one_specimen_a_class_cannot_be_split(tmp_path):
    for number in range(12):
        save(tmp_path / f"d/{number % 2}/specimen {number % 2}/{number}.png")
    with pytest.raises(tuner.TunerError, match=r"No image is left.*--no-subfolder-groups"):
        load_dataset(tmp_path / "d")


def test_merged_cells_apply_to_all_their_rows(tmp_path, rows, manifest):
    book = openpyxl.Workbook()
    for row in [["My windows"], ["path", "label", "group"], *rows]:
        book.active.append(row)
    book.active.merge_cells("A1:C1")
    for row in range(3, len(rows) + 3, 4):
        book.active.merge_cells(f"B{row}:B{row + 3}")
        book.active.merge_cells(f"C{row}:C{row + 3 + 2 * (row > len(rows) - 2)}")
    book.save(tmp_path / "merged.xlsx")
    assert load_dataset(tmp_path / "merged.xlsx").samples == load_dataset(manifest).samples


def test_blank_groups_are_refused_by_row(tmp_path, rows):
    gaps = [[*row[:2], ""] if index in (1, 5) else row for index, row in enumerate(rows)]
    with pytest.raises(tuner.TunerError, match="no group on line 3, 7"):
        load_dataset(write_manifest(tmp_path / "gaps.csv", gaps))
    with pytest.raises(tuner.TunerError, match="No group is given for image 2"):
        tuner.from_arrays(map(texture, range(4)), [0, 1, 0, 1], groups=["a", "b", None, "c"])


@pytest.mark.parametrize(
    ("name", "given", "advised"),
    [
        ("{label}/{group}-{window}.png", (), "{group}-*"),
        ("{label}/{label}_{group}_a_w{window}.png", (), "{label}_{group}_*"),
        ("{label}/IMG {group}w{window}.png", (), "* {group}w*"),
        ("{label}_{group}_{window}.png", ("--pattern", "{label}_*"), "{label}_{group}_*"),
    ],
)
def test_groups_in_file_names_are_reported_with_the_remedy(tmp_path, name, given, advised):
    write_windows(tmp_path / "d", name)
    command = "evaluate", "--dataset", tmp_path / "d", *FIXED
    leaky = run_json(*command, *given)
    [option] = re.findall(r"(--pattern .*)\.$", leaky["notes"][-1])
    assert shlex.split(option) == ["--pattern", advised]
    honest = run_json(*command, *shlex.split(option))
    assert honest["accuracy"] < 50 < 75 < leaky["accuracy"]
    assert not any("file names" in note for note in honest["notes"])
    assert "file names show groups" in run("ga", "--dataset", tmp_path / "d", *given, *QUICK).stdout


def test_names_that_only_give_the_class_or_a_batch_are_not_groups(tmp_path):
    for number in range(120):
        label = number % 3
        pixels = texture(number, grain=0.6 + label)
        save(tmp_path / f"d/{label}/c{label}_day{number // 30}_{number}.png", pixels)
    result = run_json("evaluate", "--dataset", tmp_path / "d", *FIXED)
    assert result["accuracy"] > 90
    assert result["notes"] == []


@pytest.mark.parametrize(
    ("pattern", "path", "fields"),
    [
        ("{label}_{group}_*", "x/c01_002_a_w02.png", {"label": "c01", "group": "002"}),
        ("*_{group}", "a_b_c.d.png", {"group": "b_c.d"}),
        ("{label}_*.png", "a_1.png", {"label": "a"}),
        ("{split}/{label}/*", "test/a (1)/b/2.png", {"split": "test", "label": "a (1)"}),
        ("{label}\\{label}+*", "a/a+1.png", {"label": "a"}),
        ("{label}/{label}+*", "a/b+1.png", None),
        ("{label}.*", "a.png", {"label": "a"}),
    ],
)
def test_what_a_pattern_reads(pattern, path, fields):
    assert NamePattern(pattern).read(path) == fields


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("*", "reads nothing"), ("{class}_*", "unknown field {class}"), ("{label}@*", "No image in")],
)
def test_a_bad_pattern(tmp_path, pattern, message):
    save(tmp_path / "a_1.png")
    assert message in run("data", "check", tmp_path, "--pattern", pattern, status=2).stderr
