import functools
import re
import sys

import numpy as np
import pytest
from msgspec.structs import replace

import tuner
from tests import naive
from tests.commands import run, run_json
from tests.service.processes import trials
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


SPLIT_PLUGIN = """
import tuner
from measures import SCALE

@tuner.tunable(tuner.Integer("lag", 1, 3))
def roughness(image, lag):
    from extras.steps import steps
    return [SCALE * steps(image, lag)]
"""


def write_split_plugin(folder, scale):
    (folder / "extras").mkdir(parents=True, exist_ok=True)
    (folder / "extras" / "__init__.py").write_text("")
    (folder / "extras" / "steps.py").write_text(
        "def steps(image, lag):\n    return abs(image[lag:] / 1 - image[:-lag]).mean()"
    )
    (folder / "measures.py").write_text(f"SCALE = {scale}")
    (folder / "mine.py").write_text(SPLIT_PLUGIN)
    return folder / "mine.py"


def test_a_plugin_imports_what_lies_beside_it_and_an_edit_there_is_seen(tmp_path, arguments):
    path = list(sys.path)
    named = (*arguments, "--plugin", write_split_plugin(tmp_path / "code", 1), "--study", "mine")
    assert run_json(*named) == run_json(*named)
    assert (sys.path, "measures" in sys.modules) == (path, False)
    write_split_plugin(tmp_path / "code", 2)
    assert "descriptor's code" in run(*named, status=2).stderr


def test_two_plugins_keep_their_own_modules_of_one_name(tmp_path):
    found = [find_descriptor(None, write_split_plugin(tmp_path / str(n), n)) for n in (1, 2)]
    [once], [twice] = (each.function(labelled()[0][0], 1) for each in found)
    assert twice == 2 * once > 0


def test_a_module_beside_a_plugin_travels_with_it(tmp_path):
    cloudpickle = pytest.importorskip("cloudpickle")
    (tmp_path / "measures.py").write_text("def half(x):\n    return x / 2")
    (tmp_path / "mine.py").write_text(
        "import measures, tuner\nf = tuner.tunable()(lambda image: measures.half(image))"
    )
    packed = cloudpickle.dumps(find_descriptor(None, tmp_path / "mine.py").function)
    (tmp_path / "measures.py").unlink()
    assert cloudpickle.loads(packed)(3) == 1.5


def band(valid=lambda near, far: near < far, most=6):
    lags = tuner.Integer("near", 1, most), tuner.Integer("far", 1, most)

    @tuner.tunable(*lags, tuner.Choice("power", (1, 2)), valid=valid)
    def band(image, near, far, power):
        assert type(near) is type(far) is int and near < far
        return [(abs(image[n:] / 1 - image[:-n]) ** power).mean() for n in range(near, far)]

    return band


@pytest.mark.parametrize(
    "options",
    [
        {"search": "ga", "generations": 3},
        {"search": "tpe", "trials": 24},
        {"search": "random", "trials": 70},
        {"search": "grid"},
        {"search": "auto", "objective": "accuracy"},
    ],
    ids=lambda options: options["search"],
)
def test_a_search_passes_over_invalid_points_and_resumes(options, tmp_path):
    tune = functools.partial(tuner.tune, *labelled(), descriptor=band(), **options)
    whole = tune(storage=tmp_path / "whole.db")
    assert 0 < whole.distinct <= 30
    assert whole.comparison.reference.params["near"] < whole.comparison.reference.params["far"]
    assert np.isfinite([each.mean for each in whole.history]).all()
    assert not tune(time_limit=0).finished
    assert replace(tune(), probes=()) == replace(whole, probes=())  # a pause probes its own winner
    assert trials(tmp_path / "default.db") == trials(tmp_path / "whole.db")


def test_whole_batches_may_be_invalid_but_not_all_of_them():
    late = band(lambda near, far: near == 10 and far > 10, most=12)
    record = tuner.tune(*labelled(), descriptor=late, search="grid", evaluate=False)
    assert (record.evaluations, record.distinct, record.finished) == (288, 4, True)
    with pytest.raises(tuner.TunerError, match="marks as invalid every point"):
        tuner.tune(*labelled(), descriptor=late, search="grid", fixed={"near": 1})


def test_which_points_are_valid_is_part_of_a_study():
    tune = functools.partial(tuner.tune, *labelled(), search="grid", study="band", evaluate=False)
    assert tune(descriptor=band()) == tune(descriptor=band(lambda **p: p["far"] > p["near"]))
    with pytest.raises(tuner.TunerError, match="which points are valid"):
        tune(descriptor=band(lambda near, far: near < far and (near, far) != (1, 6)))


def test_the_report_leaves_out_invalid_points(tmp_path):
    record = tuner.tune(write_folder(tmp_path / "a"), descriptor=band(), search="grid")
    report = tuner.write_report(record, output=tmp_path / "report.html", descriptor=band())
    text = (tmp_path / "report.html").read_text("utf-8")
    assert not report.left_out
    assert "over the whole numbers from 1 to 6" in text
    assert not re.search(r">\W?inf<", text)


def test_an_invalid_point_and_a_faulty_rule_are_named():
    params = {"near": 3, "far": 2, "power": 1}
    with pytest.raises(tuner.TunerError, match="marks near=3, far=2, power=1 as invalid"):
        tuner.evaluate(*labelled(), descriptor=band(), params=params)
    with pytest.raises(tuner.TunerError, match="Unknown parameter 'neer'"):
        band(lambda neer: True)
    for rule, message in ((lambda near: 1 / 0, "with near=4: Zero"), (lambda: None, "True or")):
        with pytest.raises(tuner.TunerError, match=message):
            tuner.tune(*labelled(), descriptor=band(rule))


def test_an_integer_listed_among_floats_stays_an_integer():
    @tuner.tunable(tuner.Choice("step", (0.5, 1, 2)))
    def sampled(image, step):
        return [image[::step].std() if step >= 1 else 0]

    study = tuner.tune(*labelled(), descriptor=sampled, search="grid", fixed={"step": 2})
    assert study.held_out.accuracy is not None


def test_infinity_is_refused_before_any_search():
    with pytest.raises(tuner.TunerError, match="must be finite"):
        tuner.Choice("p", (1, 2, float("inf")))


def test_a_parameter_called_classifier_names_none_of_ours():
    @tuner.tunable(tuner.Choice("classifier", ("lda", "svm")))
    def spread(image, classifier):
        return [image.std()]

    summary = str(tuner.tune(*labelled(), descriptor=spread, search="grid"))
    assert "1-NN" in summary
    assert "LDA" not in summary


@pytest.mark.parametrize("parts", [("hist-rgb", "hist-hv"), ("lbp-riu2", "lbp-hf")])
def test_parts_whose_blocks_share_a_name_are_combined(parts):
    images = labelled()[0][:2]
    both, layout = tuner.features(images, descriptor="+".join(parts))
    apart = [tuner.features(images, descriptor=part)[0] for part in parts]
    assert np.array_equal(both, np.hstack(apart))
    assert len(set(layout.columns)) == both.shape[1]
