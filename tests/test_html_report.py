import html
import re
import shlex
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tuner
from tests.commands import run, run_json
from tests.datasets.make import class_folders, noise, save
from tests.report.pages import Page, store_record
from tests.report.samples import evaluation, study, weighted_study
from tuner.descriptors.catalog import find_descriptor
from tuner.report.codings import code_image
from tuner.report.profiles import Profile, influential, tie_table
from tuner.space import Choice
from tuner.study.store import open_store

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # such as a collapsed layout

PLOTS = [
    "fitness",
    "parameters",
    "tasks",
    "classes",
    "confusion-matrix",
    "confusions",
    "coding-maps",
]
FROM_THE_RECORD = ["fitness", "tasks", "classes", "confusion-matrix"]
PLUGIN = """
import numpy as np
import tuner
from tuner.space import Choice, Interval, Levels

@tuner.tunable(Choice("channel", ("r", "$g$")), Levels("bins", (4, 12)), Interval("gain", -1, 1))
def levels(image, channel, bins, gain):
    return np.histogram(image[..., int(channel != "r")] * 2**gain, bins, (0, 512))[0]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return class_folders(tmp_path / "my images")


def report(name="s", *options):
    return Page(run_json("report", name, *options)["page"])


def tune(folder, *options, name="s"):
    return run_json("random", "--dataset", folder, "--trials", 6, "--study", name, *options)


def trials(name, storage=None):
    with open_store(storage) as store:
        return store.trials(name)


def test_a_synthetic_study_has_every_plot_and_leaves_the_store_alone(tmp_path):
    record = run_json("ga", "--dataset", "demo", "--generations", 2, "--study", "s")
    before = (tmp_path / "default.db").read_bytes()
    written = run_json("report", "s", "--plots", "svg")
    assert (tmp_path / "default.db").read_bytes() == before
    plots = ["fitness", "lengths", *PLOTS[1:]]
    assert written == {"page": "s.html", "plots": [f"s-{p}.svg" for p in plots], "left_out": []}
    page = Page("s.html")
    assert list(page.plots) == plots
    assert all("demo (synthetic)" in text for text in page.plots.values())
    assert all(f"{name} = " in page.plots["parameters"] for name in record["params"])
    assert "<script" not in page.source
    assert set(re.findall(r'(?:src|href)="(#|\w+)', page.source)) == {"data", "#"}
    for fact in (
        "32 of the 512 images of the synthetic dataset demo",
        "population 50, elite count 3",
        "after 2 generations and 150 evaluations",
        f"reached {record['held_out']['accuracy']:.2f} %",
    ):
        assert fact in page.text("methods")


@pytest.mark.parametrize(
    "command",
    [
        "ga --generations 3 --population 8 --elite-count 2 --stall 2 --crossover-fraction 0.5 "
        "--q 12 --range beta_color_8=2:30 --seed 3 --search-seed 4 --split-seed 5 --per-class 3",
        "tpe --trials 12 --continuous --fix beta_color_16=0.123456789 --range q=8:32 "
        "--objective margin --no-evaluate",
        "random --trials 5 --descriptor cilmp --across-conditions",
        "random --trials 5 --objective laplacian --q 4 --no-evaluate",
        "random --trials 5 --descriptor eclmp-monochrome --q 4 --no-evaluate",
    ],
)
def test_the_command_on_the_page_repeats_the_study(folder, command):
    first = run_json(*command.split(), "--dataset", folder, "--study", "s")
    page = report()
    assert {"fitness", "parameters", "coding-maps"} <= set(page.plots)
    program, *arguments = shlex.split(page.command)
    assert program == "tuner"
    again = run_json(*arguments, "--storage", "again.db")
    assert trials(again["study"], "again.db") == trials("s")
    assert again == first | {"study": again["study"]}


def test_a_wide_study_shows_its_wrapped_blocks_and_is_repeated(tmp_path):
    for label, number in product("abc", range(6)):
        save(tmp_path / "large" / label / f"{number}.png", noise((label, number), 48, 48))
    wide = "--descriptor", "wide", "--objective", "separation"
    record = run_json("auto", "--dataset", "large", "--no-evaluate", "--study", "s", *wide)
    page = report()
    assert f"transform = {record['params']['transform']}" in page.plots["parameters"]
    assert "Joint histogram" in page.plots["coding-maps"]
    assert "every training image" in page.text("methods")
    run(*shlex.split(page.command)[1:], "--study", "again")
    assert trials("again") == trials("s")


def test_a_monochrome_study_has_its_own_page_and_command(tmp_path):
    for label, number in product("ab", range(4)):
        save(tmp_path / "large" / label / f"{number}.png", noise((label, number), 31, 62))
    options = "--descriptor lbp-riu2 --no-svm --per-class 6 --seed 2 --study s"
    record = run_json("analyze", "--dataset", "large", *options.split())
    page = report()
    assert list(page.plots) == ["combinations"] and "on 12 patches" in page.text("methods")
    assert f"the conversion {record['params']['conversion']} with" in page.text("methods")
    run(*shlex.split(page.command)[1:], "--study", "again")
    assert trials("again") == trials("s")


def test_a_profile_is_the_score_of_studies_with_those_values(folder):
    betas = dict.fromkeys(find_descriptor("eclmp").space.names[:4], 30)
    options = {"search": "grid", "objective": "margin", "fixed": betas, "evaluate": False}
    tuner.tune(folder, study="s", **options)
    scores = [trial.score for trial in trials("s")]
    page = report()
    assert f"1 of 6 {min(scores):.4f} {max(scores):.4f}" in page.text("parameters")
    eval(page.command.replace("search=", "study='again', search="))
    assert trials("again") == trials("s")


def test_ties_are_listed_as_runs_and_a_missed_maximum_is_admitted():
    values = [1, 2, 3, 4, 5, 6]
    profile = Profile(Choice("q", tuple(values)), values, [50, 50, 50, 40, 50, 60], 1)
    table = tie_table(study(), [profile])
    assert table.texts() == [["q", "2", "1 to 3, 5", "4 of 6", "40.00", "60.00"]]
    assert table.notes[0] == "The search missed a higher tuning score along q."


def test_a_value_without_a_score_is_not_the_lowest():
    profile = Profile(Choice("q", (1, 2, 3)), [1, 2, 3], [-np.inf, 40, 50], 2)
    assert tie_table(study(), [profile]).texts()[0][-2:] == ["40.00", "50.00"]


def test_a_dropped_block_keeps_only_its_weight_among_the_profiles():
    names = {dimension.name for dimension in influential(weighted_study())}
    assert {"beta_a", "weight_log_8"} <= names and "beta_b" not in names


def test_the_joint_histograms_are_the_features():
    image, record = noise(0, 30, 40), study()
    codings = code_image(record, find_descriptor("eclmp"), image)
    *betas, q = record.params.values()
    drawn = np.concatenate([coding.histogram.ravel() for coding in codings])
    np.testing.assert_allclose(drawn, tuner.eclmp(image, betas, q))
    assert codings[0].bins.shape == (26, 36) and codings[0].histogram.shape == (q, q)


def test_moved_data_is_asked_for_and_then_found(folder):
    tune(folder, "--q", 4)
    moved = folder.rename("it's $HOME")
    result = run("report", "s")
    assert "say where with --dataset" in result.stderr
    page = Page("s.html")
    assert list(page.plots) == FROM_THE_RECORD
    assert "left out" in page.text("parameters") and ".png" in page.text("confusions")
    assert "no folder or manifest" in run("report", "s", "--dataset", "./typo", status=2).stderr
    page = report("s", "--dataset", moved)
    assert list(page.plots) == PLOTS
    assert str(moved.resolve()) in shlex.split(page.command)


def test_changed_images_are_never_shown_as_the_studys(folder):
    name = tune(folder, "--q", 4)["data"]["tuning_set"][0]
    save(folder / name, noise("other"))
    page = report()
    assert list(page.plots) == FROM_THE_RECORD
    assert f"changed since the study: {name}." in page.text("parameters")
    assert "left out" in page.text("confusions")


def test_a_changed_label_is_named(folder):
    tune(folder, "--q", 4, "--no-evaluate")
    (folder / "bark").rename(folder / "birch")
    assert "labels" in report().text("parameters")


def test_arrays_are_asked_for_and_then_used():
    images, labels = [noise(n) for n in range(12)], ["a", "b"] * 6
    tuner.tune(images, labels, search="random", trials=4, q=4, evaluate=False, study="s")
    assert "were in memory" in tuner.write_report("s").left_out[0]
    written = tuner.write_report("s", dataset=images, labels=labels)
    page = Page(written.page)
    assert not written.left_out and "parameters" in page.plots
    eval(page.command.replace("search=", "study='again', search="))
    assert trials("again") == trials("s")


def test_a_plugin_is_run_only_when_it_is_named(folder):
    Path("own.py").write_text(PLUGIN)
    tune(folder, "--plugin", "own.py", "--range", "gain=-0.5:1", "--no-evaluate")
    without, page = report(), report("s", "--plugin", "own.py")
    assert "add --plugin" in without.text("parameters")
    assert list(page.plots) == ["fitness", "parameters"] and "$g$" in page.plots["parameters"]
    assert all("no coding maps" in each.text("coding-maps") for each in (without, page))
    for number, command in enumerate((without.command, page.command)):
        run(*shlex.split(command)[1:], "--study", number)
        assert trials(str(number)) == trials("s")


def test_unfinished_and_wholly_fixed_studies(folder):
    run("ga", "--dataset", folder, "--q", 4, "--time-limit", 0, "--no-evaluate", "--study", "s")
    page = report()
    assert "is unfinished after" in page.text("methods") and "Not measured" in page.text("tasks")
    fixes = [f"--fix={name}=8" for name in find_descriptor("eclmp").space.names]
    run("ga", "--dataset", folder, *fixes, "--no-evaluate", "--study", "fixed")
    page = report("fixed")
    assert list(page.plots) == ["fitness", "coding-maps"]
    assert "there was no search" in page.text("methods")


def test_a_partial_stand_in_has_tasks_and_no_overall_figure():
    run("data", "synth", "stand-in", "--classes", 2, "--side", 64)
    next(Path("stand-in").rglob("*-46.png")).unlink()
    record = tune("rawfoot", "--data", "stand-in", "--q", 4)
    page = report()
    assert record["held_out"]["missing_tasks"] and "no overall mean" in page.text("methods")
    assert "overall" not in page.plots["tasks"]
    assert all("synthetic" in text for text in page.plots.values())


def test_names_stay_text(tmp_path):
    labels = ["$x^2$", "<script>a", "'布' \"\\$"]
    name = "../<script>alert(1)</script> $a$ '布'"
    tune(class_folders(tmp_path / "$a_$ <b>", labels), "--q", 4, name=name)
    written = run_json("report", name)
    assert re.fullmatch(r"script-alert-1-script-a-布-\w{6}\.html", written["page"])
    page = Page(written["page"])
    assert "<script" not in page.source and name in html.unescape(page.source)
    assert all(label in page.plots["classes"] and label in page.text("classes") for label in labels)
    assert all("$a_$ <b>" in text for text in page.plots.values())


def test_plots_as_png_and_pdf(tmp_path):
    store_record(study("s", held_out=evaluation(by_class={"bark": 80.0, "sand": 100.0})))
    (tmp_path / "out").mkdir()
    written = tuner.write_report("s", output="out/page.html", plots=["png", "pdf"])
    assert Path("out/page-tasks.pdf") in written.plots
    assert Path("out/page-tasks.pdf").read_bytes().startswith(b"%PDF")
    assert Image.open("out/page-tasks.png").format == "PNG"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["t"], "Unknown study 't'"),
        (["s", "t"], "Unknown study 't'"),
        ([], "Missing argument"),
        (["s", "--plots", "gif"], "png, svg, pdf"),
        (["s", "--output", "default.db"], "ends in .html"),
        (["s", "--output", "none/page.html"], "no folder none"),
        (["s", "--storage", "none.db"], "none.db"),
    ],
)
def test_mistakes_write_nothing(tmp_path, arguments, message):
    store_record(study("s"))
    assert message in run("report", *arguments, status=2).stderr
    assert not [*tmp_path.rglob("*.html"), *tmp_path.glob("none*")]
