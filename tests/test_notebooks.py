"""What the results look like in Python: their displays, DataFrames and plots."""

import copy
import io
import json
import math
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from PIL import Image

import tuner
from tests.commands import run
from tests.report.samples import HOSTILE, study
from tests.textures import labelled, write_folder
from tuner.records import StudyList
from tuner.report.table import printable
from tuner.study.store import open_store

IMAGES, LABELS = labelled()
QUICK = {"q": 8, "generations": 2}
GIVEN = {"betas": (20, 10, 2, 1), "q": 8}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("notebooks") / "textures")


@pytest.fixture
def tuned(folder):
    return tuner.tune(folder, study="first", **QUICK)


@pytest.fixture
def old_store(tmp_path):
    return shutil.copy(Path(__file__).parent / "fixtures" / "store-1.db", tmp_path)


def html_texts(result):
    """Each element's text. This also shows that the HTML is well formed."""
    return list(ElementTree.fromstring(result._repr_html_()).itertext())


def check_display(result, *texts):
    """Short, and with these in both forms."""
    assert len(repr(result).splitlines()) < 80
    for text in texts:
        assert text in repr(result)
        assert text in " ".join(html_texts(result))


def test_a_study_shows_what_its_command_prints(tuned):
    assert repr(tuned) == str(tuned) == run("show", "first").stdout.strip()
    check_display(tuned, "beta_color_8", f"{tuned.held_out.accuracy:.2f}", "Tuning did not")
    check_display(tuned.comparison, "untuned", "paired")
    assert tuned.comparison.to_frame().difference.item() == tuned.comparison.difference


def test_a_studys_frame_has_its_trials(folder, tuned, tmp_path, monkeypatch):
    frame = tuned.to_frame()
    with open_store() as store:
        trials = store.trials("first")
    assert len(frame) == tuned.distinct
    assert frame.tuning_score.tolist() == [trial.score for trial in trials]
    assert frame.margin.tolist() == [trial.details["margin"] for trial in trials]
    assert set(frame.generation) == {0, 1, 2}
    [winner] = frame[frame.best].filter(like="params_").to_dict("records")
    assert winner == {f"params_{name}": value for name, value in tuned.params.items()}
    again = tuner.tune(folder, study="first", **QUICK)
    others = [again, tuner.load_study("first"), *tuner.list_studies()]
    monkeypatch.setenv("TUNER_STORAGE", str(tmp_path / "another.db"))
    assert all(other.to_frame().equals(frame) for other in others)


def test_a_record_keeps_to_the_trials_that_it_had(folder):
    options = {"search": "random", "q": 8, "study": "first", "evaluate": False}
    early = tuner.tune(folder, trials=50, **options)
    assert len(tuner.tune(folder, trials=60, **options).to_frame()) == 60
    assert len(early.to_frame()) == 50
    tuner.delete_study("first")
    tuner.tune(folder, trials=50, seed=1, **options)
    with pytest.warns(UserWarning, match="is now another study"):
        assert len(early.to_frame()) == 1


def test_a_record_without_its_store_has_the_best_trial_and_says_so(tuned, tmp_path):
    tuner.export(output=tmp_path / "study.json")
    [exported] = tuner.read_export(tmp_path / "study.json")
    for record in (exported, pickle.loads(pickle.dumps(tuned)), copy.deepcopy(tuned)):
        assert record == tuned
        with pytest.warns(UserWarning, match="load_study.* only the best trial") as caught:
            assert record.to_frame().params_q.tolist() == [8]
        assert caught[0].filename == __file__
    (tmp_path / "default.db").unlink()
    with pytest.warns(UserWarning, match="is gone"):
        assert tuned.to_frame().tuning_score.tolist() == [tuned.tuning_score]


def test_a_list_of_studies_is_a_table_and_still_a_list(old_store):
    studies = tuner.list_studies(old_store)
    names = ["ga", "tpe", "paused", "analysis"]
    frame = studies.to_frame()
    assert (frame.columns[0], frame.study.tolist()) == ("study", names)
    assert frame.accuracy[0] == studies[0].held_out.accuracy
    assert (frame.accuracy_low[0], frame.accuracy_high[0]) == studies[0].held_out.interval
    assert frame.reference_accuracy[1] == studies[1].comparison.reference.accuracy
    assert frame.params_beta_color_8[0] == studies[0].params["beta_color_8"]
    assert math.isnan(frame.accuracy[2])
    for listed in (studies, [*studies]):
        pd.testing.assert_frame_equal(pd.DataFrame(listed), frame, check_like=True)
    check_display(studies, *names, "Held out")
    check_display(studies[2:], "paused")
    assert studies[2:].to_frame().accuracy.dtype == float

    assert isinstance(studies, list)
    assert studies == [tuner.load_study(name, old_store) for name in names]
    assert studies[::-1][0] is studies[-1]
    assert pickle.loads(pickle.dumps(studies)) == studies
    assert len(msgspec.to_builtins(studies)) == 4
    printed = json.loads(run("list", "--json", "--storage", old_store).stdout)
    assert printed["studies"][0]["params"] == studies[0].params


def test_no_studies():
    studies = tuner.list_studies()
    assert (studies, repr(studies), studies.to_frame().study.tolist()) == ([], "No studies", [])


def test_records_are_compared_whole_and_not_as_rows():
    assert dict(study(tied=1)) == dict(study(tied=2))
    assert study(tied=1) != study(tied=2)


def test_an_analysis(old_store):
    record = tuner.load_study("analysis", old_store)
    frame, first = record.to_frame(), record.analysis.combinations[0]
    assert (len(frame), frame.ratio[0], frame.f1_mean[0]) == (30, first.ratio, first.svm["f1"].mean)
    check_display(record, "Laplacian", first.normalization)
    assert len(record.plot().axes) == 4


def test_an_evaluation(folder):
    result = tuner.evaluate(folder, folds=2, **GIVEN)
    frame = result.to_frame()
    assert frame.accuracy.tolist() == [fold.accuracy for fold in result.folds]
    assert frame.fold.tolist() == [fold.name for fold in result.folds]
    assert (frame.overall_low[0], frame.overall_high[0]) == result.interval
    check_display(result, f"{result.accuracy:.2f}", "beta_color_8")


def test_a_ranking_and_an_experiment(folder, tmp_path):
    ranking = tuner.compare(folder, descriptors=["hist-l", "lcc"])
    frame = ranking.to_frame()
    assert frame.accuracy.tolist() == [row.held_out.accuracy for row in ranking.rows]
    assert math.isnan(frame.p[0])
    assert frame.difference[1] == ranking.rows[1].against_best.difference
    check_display(ranking, "hist-l", "Length")

    steps = tmp_path / "steps.toml"
    steps.write_text(f"title = 'T'\ndataset = '{folder}'\n[[evaluate]]\npublished_for = 'usptex'\n")
    result = tuner.run(steps)
    assert result.to_frame().ours.tolist() == [figure.ours for figure in result.figures]
    check_display(result, "T, on textures", "Ours")
    both = replace(result, comparisons=(ranking,)).to_frame()
    assert both.method.dropna().tolist() == frame.method.tolist()


def test_predictions(folder, tuned):
    result = tuner.predict(IMAGES * 3, study=tuned)
    frame = result.to_frame()
    assert frame.label.tolist() == list(result)
    assert "top" not in frame
    check_display(result, f"The first 20 of {len(result)}", result[0])
    tiles = tuner.predict([np.tile(IMAGES[0], (1, 2, 1))], study=tuned, tile=len(IMAGES[0]))
    assert tiles.to_frame().left.tolist() == [0, len(IMAGES[0])]


def test_features(tmp_path):
    result = tuner.features(IMAGES[:5], **GIVEN)
    values, layout = result
    frame = result.to_frame()
    assert np.array_equal(frame, values)
    assert (list(frame.columns), tuple(frame.index)) == (layout.columns, layout.images)
    check_display(result, "256: color_8 (64)", "and 2 more")
    with pytest.raises(tuner.TunerError, match="went to `output`"):
        tuner.features(IMAGES, output=tmp_path / "features.npy", **GIVEN).to_frame()


def test_repeats_and_exports(folder, tmp_path):
    studies = tuner.repeat(2, folder, **QUICK)
    assert studies.to_frame().seed.tolist() == [0, 1]
    check_display(studies, "Over 2 seeds")
    tuner.export(output=tmp_path / "studies.json")
    assert tuner.read_export(tmp_path / "studies.json").to_frame().equals(studies.to_frame())


def test_a_run_of_the_genetic_algorithm():
    result = tuner.ga(lambda x: x @ x, 2, max_generations=3)
    assert result.to_frame().best.tolist() == result.best.tolist()
    check_display(result, f"{result.fun:.6g}", result.message)


def test_a_model_and_a_dataset(folder, tuned, tmp_path):
    tuner.export(tuned, output=tmp_path / "model.tuner")
    model = tuner.load_model(tmp_path / "model.tuner")
    assert model.to_frame().params_q.tolist() == [8]
    check_display(model, "tuned in first", *model.classes)
    dataset = tuner.load_dataset(folder)
    frame = dataset.to_frame()
    assert frame.label.tolist() == [sample.label for sample in dataset.samples]
    assert frame.tested.sum() == tuned.held_out.test_images
    assert (frame.trained != frame.tested).all()
    check_display(dataset, "Dataset textures")


@pytest.mark.parametrize("name", HOSTILE)
def test_a_name_stays_text(name):
    record = study(name)
    assert f"Study {printable(name)}" in html_texts(record)
    assert printable(name) in html_texts(StudyList([record]))
    assert repr(record).replace("\n", "").isprintable()
    assert StudyList([record]).to_frame().study[0] == name


def test_plots(tuned):
    figure = tuned.plot()
    assert figure.axes[0].lines[0].get_ydata().tolist() == [each.best for each in tuned.history]
    assert Image.open(io.BytesIO(figure._repr_png_())).format == "PNG"
    assert "by class" in tuned.plot("classes").get_suptitle()
    assert "by task" in tuned.plot("tasks").get_suptitle()
    with pytest.raises(tuner.TunerError, match="Did you mean 'classes'"):
        tuned.plot("class")
    with pytest.raises(tuner.TunerError, match="must be text"):
        tuned.plot(3)
    with pytest.raises(tuner.TunerError, match="nothing yet for the plot 'tasks'"):
        replace(tuned, held_out=None).plot("tasks")


def test_only_a_frame_needs_pandas(old_store):
    script = f"""
import sys
sys.modules["pandas"] = None
import tuner
studies = tuner.list_studies({old_store!r})
assert not {{"numpy", "matplotlib", "optuna"}} & sys.modules.keys()
repr(studies), studies[0]._repr_html_()
assert not {{"matplotlib", "optuna"}} & sys.modules.keys()
try:
    studies.to_frame()
except tuner.TunerError as error:
    print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "to_frame() needs pandas. Install it with: pip install pandas\n"
