"""Methods by datasets, and the LaTeX that a paper would print."""

import shutil
import subprocess
from pathlib import Path

import pytest

import tuner
from tests.commands import run, run_json
from tests.textures import write_folder
from tuner.model import evaluation

PLUGIN = """
import numpy as np, tuner

@tuner.tunable(tuner.Interval("power", 0.1, 3))
def {name}(image, power):
    return [{value}]
"""
CONTRAST = "np.abs(np.diff(image[..., 0].astype(float))).mean() ** power"


@pytest.fixture(autouse=True)
def two_datasets_and_two_plugins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(Path("first"), each=30)
    write_folder(Path("second"), classes=3)
    Path("a.py").write_text(PLUGIN.format(name="contrast", value=CONTRAST))
    Path("b.py").write_text(PLUGIN.format(name="blind", value="power"))


COMPARE = (
    *("compare", "--dataset", "first", "--dataset", "second", "--folds", 3),
    *("--plugin", "a.py", "--plugin", "b.py", "--descriptor", "contrast,blind,eclmp"),
)


def test_methods_by_datasets():
    rows = run_json(*COMPARE, "--search", "random:contrast", "--trials", 4)["rows"]
    methods = {"contrast", "blind", "eclmp", "contrast tuned by random search"}
    for dataset in ("first", "second"):
        best, *others = (row for row in rows if row["dataset"] == dataset)
        assert {row["method"] for row in (best, *others)} == methods
        assert best["against_best"] is None
        for row in others:
            test = row["against_best"]
            gap = row["held_out"]["accuracy"] - best["held_out"]["accuracy"]
            assert test["difference"] == pytest.approx(gap)
            assert (test["p"] < 0.05) == (test["interval"][1] < 0)
    [blind] = [r for r in rows if (r["dataset"], r["method"]) == ("first", "blind")]
    assert blind["against_best"]["p"] < 0.05
    table = run(*COMPARE, "--format", "latex").stdout
    assert table.count(r"\begin{table}") == table.count(r"\label{") == 1
    assert table.count(r"\textbf") >= 2
    assert (
        "dagger"
        not in next(line for line in table.splitlines() if line.startswith("blind")).split("&")[1]
    )


def test_finished_rows_are_kept_but_never_stale(monkeypatch):
    first = run_json(*COMPARE)["rows"]
    measured, measure = [], evaluation.nearest_samples
    monkeypatch.setattr(
        evaluation, "nearest_samples", lambda *a, **k: measured.append(1) or measure(*a, **k)
    )
    assert [row["held_out"] for row in run_json(*COMPARE)["rows"]] == [r["held_out"] for r in first]
    assert measured == []
    Path("b.py").write_text(PLUGIN.format(name="blind", value="image.std() * power"))
    run_json(*COMPARE)
    assert len(measured) == 2
    next(Path("second").glob("*/*.png")).unlink()
    run_json(*COMPARE)
    assert len(measured) == 5


def test_two_plugins_may_not_share_a_name():
    shutil.copy("a.py", "c.py")
    with pytest.raises(tuner.TunerError, match="both define contrast"):
        tuner.compare("second", plugin=["a.py", "c.py"])


def test_an_experiment_file_compares():
    Path("x.toml").write_text(
        "title = 'T'\nfolds = 3\n[[compare]]\ndatasets = ['first', 'second']\n"
        "plugins = ['a.py', 'b.py']\ndescriptors = ['contrast', 'blind', 'eclmp']\n"
    )
    [ranking] = run_json("run", "x.toml")["comparisons"]
    expected = run_json(*COMPARE)["rows"]
    assert [r["held_out"] for r in ranking["rows"]] == [r["held_out"] for r in expected]


def test_a_continuous_parameter_is_searched_at_a_precision_that_prints():
    power = tuner.tune("second", plugin="a.py", generations=2).params["power"]
    assert power == round(power, 2)


def test_three_datasets_fit_one_float():
    for dataset in ("first", "second", "demo"):
        record = tuner.auto(dataset, folds=2 if dataset == "second" else None)
    table = tuner.export(format="latex").partition(r"\end{table}")
    assert not table[2].strip()
    records = tuner.list_studies()
    dropped = [b.name for b in record.blocks if not any(r.params[b.weight] for r in records)]
    assert not any(f"\n{name.replace('_', chr(92) + '_')} &" in table[0] for name in dropped)
    assert "Beta" not in table[0]
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    body = table[0] + table[1] + run(*COMPARE, "--format", "latex").stdout
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}")
    log = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True, check=True)
    assert b"Overfull" not in log.stdout
    assert b"too large" not in log.stdout
