import functools

import numpy as np
import pytest

import tuner
from tests import naive
from tests.commands import run, run_json
from tests.textures import labelled, write_folder
from tuner.descriptors.catalog import find_descriptor

PLUGIN = """
import numpy as np
import tuner

SCALE = 1
GAINS = [1]

def steps(image, lag):
    return GAINS[0] * SCALE * np.abs(image[lag:].astype(float) - image[:-lag])

@tuner.tunable(tuner.Choice("lag", (1, 2, 3)), tuner.Interval("power", 0.5, 2, log=True))
def roughness(image, lag, power):
    return np.log((steps(image, lag) ** power).mean(axis=(0, 1))) - 3
"""


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    return tmp_path / "mine.py"


@pytest.fixture
def arguments(tmp_path):
    return "random", "--dataset", write_folder(tmp_path / "textures"), "--trials", 6


def test_a_plugin_is_tuned_evaluated_and_exported(plugin, arguments):
    result = run_json(*arguments, "--plugin", plugin, "--study", "mine")
    assert list(result["params"]) == ["lag", "power"]
    assert repr(result["params"]["power"]) in run("export", "mine").stdout
    assert "--plugin" in run("evaluate", "--study", "mine", status=2).stderr
    again = run_json("evaluate", "--study", "mine", "--plugin", plugin)
    assert again["accuracy"] == result["held_out"]["accuracy"]


@pytest.mark.parametrize(
    "edit", [("SCALE = 1", "SCALE = 2"), ("np.abs", "np.square"), ("- 3", ""), ("[1]", "[2]")]
)
def test_edited_code_is_another_study(plugin, arguments, edit):
    named = (*arguments, "--plugin", plugin, "--study", "mine")
    run(*named)
    plugin.write_text(PLUGIN.replace("- 3", "- 3  # a comment is no edit"))
    run(*named)
    plugin.write_text(PLUGIN.replace(*edit))
    assert "descriptor's code" in run(*named, status=2).stderr
    assert "has changed" in run("evaluate", "--study", "mine", "--plugin", plugin, status=2).stderr


def test_what_a_function_from_python_uses_is_part_of_its_identity():
    def digest(gain=1, reduce=np.mean, level=1.0):
        @functools.cache
        def offset():
            return level

        def describe(image, *, gain=gain):
            return [gain * reduce(image) + offset()]

        return find_descriptor(tuner.tunable()(describe)).code_digest

    others = digest(gain=2), digest(reduce=np.std), digest(level=np.float32(3))
    assert digest() == digest()
    assert len({digest(), *others}) == 4


def test_an_entry_point(plugin, arguments, monkeypatch):
    info = plugin.parent / "mine-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[tuner.descriptors]\nrough = mine:roughness\n")
    monkeypatch.syspath_prepend(plugin.parent)
    result = run_json(*arguments, "--descriptor", "rough")
    assert run_json("evaluate", "--study", result["study"])["descriptor"] == "rough"


def test_a_function_from_python_may_return_any_reals_and_work_in_place():
    def spread(image, shift):
        image //= 2
        return image.std(axis=(0, 1)) * np.diff(image.astype(float), axis=0).std() - shift

    images, labels = labelled()
    descriptor = tuner.tunable(tuner.Choice("shift", (0, 50, 500)))(spread)
    record = tuner.tune(images, labels, descriptor=descriptor, search="grid", objective="margin")
    drawn = [int(name.split()[1]) for name in record.data.tuning_set]
    features = np.array([spread(images[i].copy(), **record.params) for i in drawn])
    _, margin = naive.leave_one_out(features, [labels[i] for i in drawn])
    assert record.tuning_score == pytest.approx(margin, abs=1e-4)
    assert all(map(np.array_equal, images, labelled()[0]))


@pytest.mark.parametrize(
    ("fault", "message"),
    [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: [np.nan], "NaN"), (lambda: [], "0 values")],
)
def test_a_failure_names_the_parameters_and_the_image_and_keeps_the_trials(fault, message):
    @tuner.tunable(tuner.Choice("n", range(70)))
    def fragile(image, n):
        return fault() if n == 60 else [image.std() * n]

    with pytest.raises(tuner.TunerError, match=rf"on image \d+ with n=60: .*{message}"):
        tuner.tune(*labelled(), descriptor=fragile, search="grid", study="fragile")
    assert tuner.load_study("fragile").distinct >= 50


@pytest.mark.parametrize(
    ("source", "message"),
    [("x = (", "SyntaxError"), ("x = 1", "no function marked"), ("import nothing", "nothing")],
)
def test_a_bad_plugin(plugin, arguments, source, message):
    plugin.write_text(source)
    assert message in run(*arguments, "--plugin", plugin, status=2).stderr
