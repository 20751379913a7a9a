import pytest
from msgspec.structs import replace

import tuner
from tests.commands import run, run_json
from tests.report.pages import Page, store_record
from tests.report.samples import PARAMS, study
from tests.textures import write_folder
from tuner.records import Trial
from tuner.report.convergence import Curve, convergence_plot, convergence_warnings
from tuner.report.figures import plot_style

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
QUICK = {"q": 4, "evaluate": False, "ranges": {"beta_color_8": (1, 2)}}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def curve(name, scores, **changes):
    trials = [Trial(PARAMS, score, 0) for score in scores]
    return Curve.of(study(name, distinct=len(scores), **changes), trials)


def test_curves_rise_with_distinct_evaluations_on_one_axis():
    curves = [curve("a", [50, 40, 60, 60, 55]), curve("b", [float("-inf"), 70, 10])]
    with plot_style():
        [axes] = convergence_plot(curves).axes
    lines = dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
    assert lines["a (ga)"].get_xydata().tolist() == [[1, 50], [3, 60], [5, 60]]
    assert lines["b (ga)"].get_xydata().tolist() == [[2, 70], [3, 70]]
    assert not convergence_warnings(curves)


def test_scores_that_do_not_compare_are_kept_apart_or_warned_of():
    curves = [
        curve("a", [50]),
        curve("b", [60], data=replace(study().data, tuning_set=("other.png",))),
        curve("c", [0.5], settings=replace(study().settings, objective="margin")),
        curve("d", []),
    ]
    with plot_style():
        assert len(convergence_plot(curves).axes) == 2
    apart, images, empty = convergence_warnings(curves)
    assert "separate panels" in apart and images.endswith(": a, b.") and empty.endswith(": d.")


def test_the_ga_stands_beside_tpe(tmp_path):
    folder = write_folder(tmp_path / "d")
    ga = tuner.tune(folder, generations=2, study="first", **QUICK)
    tuner.tune(folder, search="tpe", trials=5, study="<b>second", **QUICK)
    written = run_json("report", "first", "<b>second", "first", "--plots", "svg")
    page, stem = Page(written["page"]), written["page"].removesuffix(".html")
    assert written["plots"][:2] == [f"{stem}-convergence.svg", f"{stem}-1-fitness.svg"]
    assert all(name in page.plots["convergence"] for name in ("first (ga)", "<b>second (tpe)"))
    assert ga.distinct < ga.evaluations
    assert f"first ga d {ga.distinct} " in page.text("convergence")
    assert "tuner tpe" in page.text("2-repeat") and "3-repeat" not in page.sections
    assert "<b>second" not in page.source


def test_a_given_place_serves_the_studies_that_it_fits(tmp_path):
    fixed = {name: value for name, value in PARAMS.items() if name != "q"}
    options = {"search": "random", "trials": 1, "q": 4, "fixed": fixed, "evaluate": False}
    tuner.tune("demo", study="stays", **options)
    tuner.tune(write_folder(tmp_path / "d"), study="moves", **options)
    moved = (tmp_path / "d").rename(tmp_path / "e")
    [note] = tuner.write_report(["stays", "moves"]).left_out
    assert note.startswith("moves: The coding maps are left out.")
    assert not tuner.write_report(["stays", "moves"], dataset=moved).left_out
    assert "typo" in run("report", "stays", "moves", "--dataset", "./typo", status=2).stderr


def test_a_list_of_one_is_that_study_and_an_empty_one_is_refused():
    record = study("s", held_out=None, data=replace(study().data, dataset=None))
    store_record(record)
    alone = tuner.write_report("s").page.read_bytes()
    assert tuner.write_report([record]).page.read_bytes() == alone
    with pytest.raises(tuner.TunerError, match="at least one study"):
        tuner.write_report([])


def test_a_name_that_starts_with_an_underscore_is_in_the_legend():
    with plot_style():
        figure = convergence_plot([curve("_a", [1, 2]), curve("_b", [2, 3])])
    assert [text.get_text()[1:3] for text in figure.legends[0].get_texts()] == ["_a", "_b"]


def test_repeats_have_the_same_budget_and_show_both_seeds(tmp_path):
    search = "random", "--dataset", write_folder(tmp_path / "d"), "--q", 4, "--search-seed", 7
    printed = run(*search, "--trials", 3, "--repeats", 2, "--study", "r", "--json").stdout
    (tmp_path / "r.json").write_text(printed)
    assert [each.study for each in tuner.read_export("r.json")] == ["r-seed0", "r-seed1"]
    assert "Over 2 seeds" in tuner.export(format="md")
    assert "0 (search: 7) & 1 (search: 7)" in tuner.export(format="latex")
    run(*search, "--trials", 9, "--seed", 1, "--study", "r-seed1")
    assert "Over 2 seeds" not in tuner.export(format="md")
