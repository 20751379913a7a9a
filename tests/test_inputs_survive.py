"""No output replaces a file that the command, or its study, reads."""

import shlex
from pathlib import Path

import pytest

import tuner
from tests.commands import run
from tests.core.test_plugins import PLUGIN
from tests.textures import write_folder

FIXED = "--beta 100,100,1,1 --q 8"


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = sorted(write_folder(Path("d"), classes=2, each=4).glob("*/*"))
    Path("labels.csv").write_text(
        "\n".join(["path,label", *(f"{f},{f.parent.name}" for f in files)])
    )
    Path("link.csv").symlink_to("labels.csv")
    Path("mine.py").write_text(PLUGIN)
    Path("e.toml").write_text(
        'title = "t"\ndataset = "labels.csv"\n[[evaluate]]\nbetas = [1, 1, 1, 1]'
    )
    tuner.tune("labels.csv", q=8, generations=1, study="listed")
    tuner.tune("d", plugin="mine.py", search="random", trials=2, study="own")
    tuner.export("listed", output="listed.json")


@pytest.mark.parametrize(
    "command",
    [
        f"evaluate --dataset labels.csv {FIXED} --output labels.csv",
        f"evaluate --dataset labels.csv {FIXED} --output d/../link.csv",
        f"evaluate --dataset d {FIXED} --format csv --output 'd/class 0/001.png'",
        "compare --dataset d --plugin mine.py --descriptor roughness --format md --output mine.py",
        "analyze --dataset labels.csv --output labels.csv",
        "run e.toml --format csv --output e.toml",
        "run e.toml --output labels.csv",
        "predict d --study listed --output labels.csv",
        "predict d --export listed.json --output listed.json",
        "predict d --export listed.json --dataset d --output labels.csv",
        "features d --study listed --output labels.csv",
        "show listed --output labels.csv",
        "show listed --format csv --output 'd/class 0/001.png'",
        "show own --format csv --output 'd/class 1/005.png'",
        "list --output labels.csv",
        "export --output labels.csv",
        "export own --format latex --output mine.py",
    ],
)
def test_a_command_keeps_its_inputs(command):
    words = shlex.split(command)
    before = Path(words[-1]).read_bytes()
    assert "Will not overwrite" in run(*words, status=2).stderr
    assert Path(words[-1]).read_bytes() == before


@pytest.mark.parametrize(
    "call",
    [
        lambda: tuner.export("listed", output="labels.csv"),
        lambda: tuner.features("d", study=tuner.load_study("listed"), output="labels.csv"),
    ],
)
def test_so_does_a_function(call):
    with pytest.raises(tuner.TunerError, match="Will not overwrite"):
        call()
    assert Path("labels.csv").read_text().startswith("path,label")


def test_a_plot_does_not_replace_an_image():
    image = Path("d/class 0/001.png").rename("d/class 0/r-fitness.png")
    before = image.read_bytes()
    tuner.tune("d", q=8, generations=1, study="s")
    run("report", "s", "--output", "d/class 0/r.html", "--plots", "png", status=2)
    assert image.read_bytes() == before


def test_earlier_outputs_are_replaced_also_beside_the_images():
    run("predict", "d", "--export", "listed.json")
    for _ in range(2):
        run("export", "--output", "listed.json")
        run("show", "own", "--output", "d/summary.csv")
    assert '"own"' in Path("listed.json").read_text()
