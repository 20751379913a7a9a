"""A stored result is given again only for the same descriptor and the same images."""

import json
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import tuner
from tests.commands import run, run_json
from tests.datasets.make import save
from tests.textures import labelled, texture, write_folder
from tuner.datasets.catalog import load_dataset
from tuner.datasets.named.demo import DemoImage

BINS = tuner.tunable(tuner.Choice("n", (4, 8, 16)), name="counts")
QUICK = ("--q", 8, "--generations", 1)
PLUGIN = """
import edges_helper, tuner

@tuner.tunable(tuner.Choice("n", (4, 8)))
def edges(image, n):
    return edges_helper.count(image, n)
"""
HELPER = """
import numpy as np

def count(image, n):
    return np.histogram(np.diff(image.astype(int), axis=0), n, (-40, 40))[0]
"""


def steps(image, n, reach=40):
    return np.histogram(np.diff(image.astype(int), axis=0), n, (-reach, reach))[0]


class Steps:
    def __init__(self, reach):
        self.reach = reach

    def __call__(self, image, n):
        return steps(image, n, self.reach)

    def describe(self, image, n):
        return self(image, n)


def from_a_dict(reach):
    reaches = {4: 40, 8: 40, 16: reach}
    return lambda image, n: steps(image, n, reaches[n])


def grid(function, **options):
    return tuner.tune(*labelled(), descriptor=BINS(function), search="grid", **options)


@pytest.mark.parametrize("make", [Steps, lambda reach: Steps(reach).describe, from_a_dict])
def test_what_a_callable_computes_is_its_identity(make, tmp_path):
    first, second = grid(make(40)), grid(make(3))
    assert first.study != second.study
    assert second.history == grid(make(3), storage=tmp_path / "other.db").history != first.history
    assert [grid(make(40)), grid(make(3))] == [first, second]
    with pytest.raises(tuner.TunerError, match="descriptor's code"):
        grid(make(3), study=first.study)


def test_a_change_that_shows_only_on_the_real_images_is_refused():
    real = {image.tobytes() for image in labelled()[0]}
    grid(steps)
    with pytest.raises(tuner.TunerError, match="descriptor's code"):
        grid(lambda image, n: steps(image, n, 5 if image.tobytes() in real else 40))


@pytest.fixture
def command(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "edges_helper.py").write_text(HELPER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield "random", "--dataset", write_folder(tmp_path / "d"), "--plugin", "mine.py", "--trials", 4
    sys.modules.pop("edges_helper", None)


def test_an_edited_helper_module_makes_another_study(command, tmp_path):
    first = run_json(*command)
    (tmp_path / "edges_helper.py").write_text("def count(image, n): return [0.0] * n")
    del sys.modules["edges_helper"]
    assert run_json(*command)["held_out"]["accuracy"] == 25 < first["held_out"]["accuracy"]
    for use in (("evaluate",), ("predict", "d"), ("features", "d", "--output", "f.npy")):
        refusal = run(*use, "--study", first["study"], "--plugin", "mine.py", status=2)
        assert "has changed" in refusal.stderr


@pytest.mark.parametrize("name", [(), ("--study", "mine")])
def test_an_unrelated_function_locks_nothing(command, tmp_path, name):
    first = run_json(*command, *name)
    (tmp_path / "mine.py").write_text(f"{PLUGIN}\ndef unrelated(): return 1\n")
    run("predict", "d", "--study", first["study"], "--plugin", "mine.py")
    again = run_json(*command, *name)
    assert (again["study"], again["held_out"]) == (first["study"], first["held_out"])


def test_a_study_with_no_probes_goes_by_its_source_code(command, tmp_path):
    """Version 0.1.0 stored none."""
    first = run_json(*command)
    with closing(sqlite3.connect(tmp_path / "default.db")) as database, database:
        database.execute(
            "UPDATE study_system_attributes SET value_json = ? WHERE key = 'tuner:record'",
            [json.dumps(first | {"probes": []})],
        )
    evaluate = "evaluate", "--study", first["study"], "--plugin", "mine.py"
    run(*evaluate)
    (tmp_path / "mine.py").write_text(PLUGIN.replace("(image, n)\n", "(image, n) ** 2\n"))
    assert "has changed" in run(*evaluate, status=2).stderr
    (tmp_path / "mine.py").write_text(PLUGIN)
    assert run_json(*command) == first


def test_arrays_edited_after_from_arrays_are_read_again():
    images, labels = labelled()
    dataset = tuner.from_arrays(images, labels)
    first = tuner.tune(dataset, q=8, generations=1)
    for index in set(range(32)) - {int(name.split()[1]) for name in first.data.tuning_set}:
        images[index][:] = texture(1000 + index)
    second = tuner.tune(dataset, q=8, generations=1)
    assert second.study != first.study
    assert second == tuner.tune(images, labels, q=8, generations=1)


def test_files_edited_after_loading_are_read_again(tmp_path):
    dataset = load_dataset(write_folder(tmp_path / "d"))
    tuner.tune(dataset, q=8, generations=1, study="s")
    save(dataset.samples[dataset.splits[0].test[0]].source.path, texture(999))
    with pytest.raises(tuner.TunerError, match="the pixels"):
        tuner.tune(dataset, q=8, generations=1, study="s")


@pytest.mark.parametrize("layout", ["drawn", "given", "named"])
@pytest.mark.parametrize("change", ["pixels", "swap"])
def test_predict_says_when_the_training_images_have_changed(tmp_path, layout, change):
    for index, image in enumerate(labelled()[0]):
        side = ("train/", "test/")[index % 2] if layout == "given" else ""
        save(tmp_path / f"d/{side}{index // 8}/c{index // 8:03}_{index % 8 + 1:03}.png", image)
    dataset = ("usptex", "--data", tmp_path / "d") if layout == "named" else (tmp_path / "d",)
    study = run_json("ga", "--dataset", *dataset, *QUICK)
    predict = "predict", tmp_path / "d", "--study", study["study"]
    before = run_json(*predict)
    assert before["notes"] == []
    trained = sorted(
        {each["nearest"] for each in before["predictions"]} - {*study["data"]["tuning_set"]}
    )
    first, last = (
        next((tmp_path / "d").rglob(name.split("/")[-1])) for name in (trained[0], trained[-1])
    )
    if change == "pixels":
        save(first, texture(999))
    else:
        contents = first.read_bytes(), last.read_bytes()
        last.write_bytes(contents[0]), first.write_bytes(contents[1])
    assert "has changed" in run_json(*predict)["notes"][0]


def test_reused_workers_follow_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("TUNER_STORAGE")
    for q in (4, 8):
        folder = write_folder(tmp_path / f"{q}/d", classes=q // 2).parent
        monkeypatch.chdir(folder)
        tuner.tune("d", q=q, generations=1, study="mine", evaluate=False)
        files = sorted(path.relative_to(folder) for path in folder.glob("d/*/*"))
        model = make_pipeline(tuner.DescriptorTransformer("mine"), KNeighborsClassifier(1, p=1))
        labels = [file.parent.name for file in files]
        found = cross_validate(model, files, labels, cv=2, n_jobs=2, return_estimator=True)
        assert [fitted[0].study_.params["q"] for fitted in found["estimator"]] == [q, q]
        assert np.isfinite(found["test_score"]).all()


@pytest.mark.parametrize("name", [(), ("--study", "mine")])
def test_the_demo_is_the_same_where_it_renders_a_little_differently(monkeypatch, tmp_path, name):
    first = run_json("ga", "--dataset", "demo", *QUICK, *name)
    render = DemoImage.read

    def on_another_processor(image):
        pixels = render(image)
        pixels.reshape(-1)[::21] ^= 1
        return pixels

    monkeypatch.setattr(DemoImage, "read", on_another_processor)
    again = run_json("ga", "--dataset", "demo", *QUICK, *name)
    assert (again["study"], again["held_out"]) == (first["study"], first["held_out"])
    assert run_json("report", first["study"], "--output", tmp_path / "r.html")["left_out"] == []
    new = save(tmp_path / "new.png", texture(0, (64, 64)))
    predicted = run_json("predict", new, "--study", first["study"])
    assert predicted["notes"] == []
