from collections import Counter
from pathlib import Path

import pytest

import tuner
from tests.commands import run, run_json
from tests.textures import write_folder
from tuner.datasets import checking
from tuner.datasets.named.stand_in import write_stand_in
from tuner.descriptors.catalog import find_descriptor
from tuner.study.experiment import read_experiment

STUDIES = Path(__file__).parent.parent / "studies"
OWN = """title = "Café"
dataset = 'images\\textures'

[[evaluate]]
betas = [60, 30, 5, 2.5]
published = { accuracy = 50 }

[[tune]]
q = 8
generations = 2
"""


@pytest.fixture
def file(tmp_path):
    write_folder(tmp_path / "images" / "textures")
    return tmp_path / "own.toml"


@pytest.mark.parametrize("path", sorted(STUDIES.glob("*.toml")), ids=lambda path: path.stem)
def test_the_papers_files_are_valid(path):
    experiment = read_experiment(path)
    steps = experiment.evaluate + experiment.tune + experiment.analyze
    assert all(find_descriptor(step.descriptor).blocks for step in steps)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_of_ones_own_as_windows_saves_it(file, encoding):
    file.write_text(OWN, encoding, newline="\r\n")
    result = run_json("run", file)
    expected = tuner.evaluate(file.parent / "images" / "textures", betas=(60, 30, 5, 2.5)).accuracy
    assert result["title"] == "Café"
    assert (result["figures"][0]["ours"], result["figures"][0]["published"]) == (expected, 50)
    assert result["figures"][-1]["ours"] == result["studies"][0]["held_out"]["accuracy"]
    assert f"{expected - 50:.2f}" in run("run", file).stdout


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("generations", "generatoins"), "generatoins"),
        (("[[tune]]", "[[tuning]]"), "tuning"),
        (("accuracy", "acuracy"), "Did you mean 'accuracy'"),
        (("q = 8", "q = 'eight'"), "tune[0].q"),
        (("q = 8", "q = 999"), "q must be"),
        (("'images\\textures'", '"images\\textures"'), "single quotes"),
        (("'images\\textures'", '"images\\x"'), "single quotes"),
    ],
)
def test_mistakes_are_named(file, edit, message):
    file.write_text(OWN.replace(*edit), "utf-8")
    assert message in run("run", file, status=2).stderr


def test_no_published_figure_stands_beside_the_stand_in(tmp_path):
    write_stand_in(tmp_path / "raw", 2, side=64)
    result = tuner.run(STUDIES / "figure-10.toml", data=tmp_path / "raw")
    assert len(result.figures) == 3 * 19
    assert result.synthetic
    assert all(figure.published is None for figure in result.figures)
    for step in read_experiment(STUDIES / "table-6.toml").evaluate:
        assert set(step.published) <= {figure.name for figure in result.figures}


@pytest.mark.parametrize("named", [False, True])
def test_steps_and_repeats_check_each_image_once(file, tmp_path, monkeypatch, named):
    dataset, data = file.parent / "images" / "textures", None
    file.write_text(OWN, "utf-8")
    if named:
        dataset, data = "rawfoot", tmp_path / "raw"
        write_stand_in(data, 2, side=64)
        file.write_text(OWN.replace("images\\textures", dataset), "utf-8")
    checked, inspect = Counter(), checking._inspect

    def counting(source, *options):
        checked[source.name] += 1
        return inspect(source, *options)

    monkeypatch.setattr(checking, "_inspect", counting)
    options = {"data": data, "jobs": 1}
    [study] = tuner.run(file, **options).studies
    assert set(checked.values()) == {1}
    repeated = tuner.repeat(2, dataset, q=8, generations=2, **options)
    assert set(checked.values()) == {2}
    assert repeated[0] == study == tuner.tune(dataset, q=8, generations=2, **options)


def test_a_second_run_of_a_file_is_refused_before_it_reads_an_image(file):
    file.write_text(OWN, "utf-8")

    def meanwhile(*_):
        tuner.run(file, progress=lambda stage, *_: pytest.fail(stage))

    with pytest.raises(tuner.TunerError, match="already being run"):
        tuner.run(file, progress=meanwhile)


def test_table_7(real_data):
    result = tuner.run(STUDIES / "table-7.toml", data=real_data)
    overall = [figure for figure in result.figures if figure.name == "accuracy"]
    in_float64 = [71.97, 73.67, 74.05, 74.43, 73.67, 71.02]
    assert [figure.ours for figure in overall] == pytest.approx(in_float64, abs=0.01)
    assert overall[1].published == 73.86


def test_steps_that_would_have_one_label_are_numbered(file):
    file.write_text(f"{OWN}[[evaluate]]\nbetas = [1, 1, 1, 1]\n", "utf-8")
    labels = dict.fromkeys(figure.step for figure in tuner.run(file).figures)
    assert [*labels] == ["eclmp", "eclmp (2)", "eclmp tuned by ga"]


def test_comparisons_have_their_own_labels_and_their_searches_no_folds(file):
    step = '[[compare]]\ndescriptors = ["hist-l", "hog"]\n'
    file.write_text(OWN + 2 * step, "utf-8")
    lines = run("run", file, "--format", "latex").stdout.splitlines()
    labels = [line for line in lines if line.startswith(r"\label")]
    assert len(set(labels)) == len(labels) >= 3
    file.write_text(f"{OWN}{step}searches = [{{ folds = 3 }}]\n", "utf-8")
    with pytest.raises(tuner.TunerError, match="not to its search"):
        tuner.run(file)
