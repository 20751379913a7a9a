import json
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import rankdata

import tuner
from tests.commands import run, run_json
from tests.monochrome.test_laplacian import double_sums
from tests.textures import labelled, write_folder
from tuner.datasets.views import View
from tuner.descriptors.catalog import find_descriptor
from tuner.errors import StoreError, TunerError
from tuner.scoring import combinations

SMALL = {"classes": 2, "each": 6, "shape": (40, 64)}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """One whole run of the command, on a folder whose name looks like a formula."""
    root = tmp_path_factory.mktemp("analysis")
    folder = write_folder(root / r"$\no{such}$", **SMALL)
    store = "--storage", root / "store.db"
    command = "analyze", "--dataset", folder, "--descriptor", "lbp-riu2", "--study", "mono", *store
    printed = run(*command, "--plots", root / "plots", "--plot-format", "svg").stdout
    return {"root": root, "store": store, "command": command, "printed": printed}


def test_the_thirty_combinations_are_ranked_and_correlated(study):
    analysis = run_json(*study["command"])["analysis"]
    found = analysis["combinations"]
    assert len({(each["conversion"], each["normalization"]) for each in found}) == 30
    assert (analysis["patches"], analysis["features"], len(analysis["rounds"])) == (24, 10, 3)
    ratios, f1 = [c["ratio"] for c in found], [c["svm"]["f1"]["mean"] for c in found]
    assert ratios == sorted(ratios, reverse=True)
    expected = np.corrcoef(rankdata(ratios), rankdata(f1))[0, 1]
    assert analysis["correlations"]["ratio"] == pytest.approx(expected)
    for measure in (measure for each in found for measure in each["svm"].values()):
        assert measure["worst"] - 1e-9 <= measure["mean"] <= measure["best"] + 1e-9


def test_list_show_and_export_handle_it(study):
    assert "mono" in run("list", *study["store"]).stdout
    assert run("show", "mono", *study["store"]).stdout == study["printed"]
    assert run("export", "mono", *study["store"]).stdout.count(",local-stretch,") >= 6
    [exported] = json.loads(run("export", "--json", *study["store"]).stdout)["studies"]
    assert exported["params"].items() <= exported["analysis"]["combinations"][0].items()


def test_the_plots_keep_names_as_text(study):
    plots = sorted((study["root"] / "plots").iterdir())
    assert [plot.name.split("-")[1] for plot in plots] == list("1346")
    for plot in plots:
        assert r"$\no{such}$" in "".join(ElementTree.parse(plot).getroot().itertext())


def test_it_gives_no_held_out_figure_on_the_images_that_it_ranked(study):
    assert (
        "no held-out figure" in run("evaluate", "--study", "mono", *study["store"], status=2).stderr
    )


def test_scores_are_those_of_the_patches_after_a_global_normalisation():
    images, labels = labelled(**SMALL)
    record = tuner.analyze(images, labels, descriptor="lbp-hf:8x1+16x2", svm=False)
    [ours] = [
        each
        for each in record.analysis.combinations
        if (each.conversion, each.normalization) == ("hsv", "global-average")
    ]
    greys = [image.max(axis=2, keepdims=True).repeat(3, axis=2) for image in images]
    greys = [np.floor(128.5 + 20 * (grey - grey.mean()) / grey.std()) for grey in greys]
    views = [View(grey, np.array([(0, 0, 31, 31), (0, 31, 31, 31)]), "") for grey in greys]
    rows = find_descriptor("lbp-hf:8x1+16x2").features(views, {})
    expected = double_sums(np.hsplit(rows, [38]), np.repeat(labels, 2))
    assert [ours.intra, ours.inter] == pytest.approx(expected)
    assert (ours.svm, record.analysis.correlations) == ({}, {})


def test_an_interrupted_study_goes_on_to_the_same_result(study, monkeypatch):
    scored, score = [], combinations.laplacian_score

    def interrupting(blocks):
        scored.append(1)
        if len(scored) == 8:
            raise KeyboardInterrupt
        return score(blocks)

    monkeypatch.setattr(combinations, "laplacian_score", interrupting)
    command = (*study["command"][:-2], "--jobs", 1)
    run(*command, status=130)
    assert tuner.load_study("mono").distinct == 7
    assert "Unfinished" in run("show", "mono").stdout
    assert run_json(*command)["analysis"] == run_json(*study["command"])["analysis"]
    assert len(scored) == 31


def test_a_study_with_the_svm_is_not_continued_without_it(study):
    assert "--no-svm" in run(*study["command"], "--no-svm", status=2).stderr


def test_changed_pixels_are_noticed():
    images, labels = labelled(**SMALL)
    tuner.analyze(images, labels, svm=False, study="mono")
    images[0][-1, -1] += 1  # in no patch, but a global normalisation sees it
    with pytest.raises(StoreError, match="pixels"):
        tuner.analyze(images, labels, svm=False, study="mono")


@pytest.mark.filterwarnings("error")
def test_flat_grey_images_give_notes_and_no_nan(tmp_path):
    images = [np.full((31, 31), level, np.uint8) for level in range(10, 14)]
    record = tuner.analyze(
        images, ["a", "a", "b", "b"], plots=tmp_path / "plots", plot_format="svg"
    )
    assert "conversions cannot differ" in " ".join(record.data.notes)
    assert "C is 1" in " ".join(record.data.notes)
    assert {each.ratio for each in record.analysis.combinations} == {0}
    assert set(record.analysis.correlations.values()) == {None}
    assert "undefined" in run("show", record.study).stdout


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--descriptor lbp-hf --descriptor lbp-riu2", "across feature lengths"),
        ("--descriptor eclmp", "lbp-riu2, lbp-hf"),
        ("--descriptor lbp-hf:8x16", "radius of 15"),
        ("--per-class 0", "per_class"),
        ("--plots unmade --plot-format gif", "png"),
    ],
)
def test_mistakes_are_refused_before_any_work(options, said):
    assert said in run("analyze", "--dataset", "demo", *options.split(), status=2).stderr
    assert tuner.list_studies() == []


def test_small_images_and_too_many_patches_are_refused(monkeypatch):
    with pytest.raises(TunerError, match="31 x 31"):
        tuner.analyze(*labelled(shape=(30, 64)))
    monkeypatch.setattr(combinations, "MAX_VALUES", 23 * 38)
    with pytest.raises(TunerError, match=r"24 patches.*--per-class"):
        tuner.analyze(*labelled(**SMALL))
