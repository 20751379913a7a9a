import csv
import pickle
import shutil
import tracemalloc

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import tuner
from tests import naive
from tests.commands import run, run_json
from tests.textures import labelled, texture, write_folder
from tuner import DescriptorTransformer, TunerError
from tuner.datasets.named.stand_in import write_stand_in

BETAS = (18, 10, 1.4, 0.5)
IMAGES, LABELS = labelled()


def tune(dataset, name="mine", **options):
    return tuner.tune(dataset, search="random", trials=4, study=name, **options)


def eclmp(record, images):
    *betas, q = record.params.values()
    return np.array([tuner.eclmp(image, betas, q) for image in images])


@pytest.fixture
def sides(tmp_path):
    """The even images train and the odd ones test."""
    for index, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        folder = tmp_path / "textures" / ("test" if index % 2 else "train") / label
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{index:02}.png")
    return tmp_path / "textures"


@pytest.fixture
def record(sides):
    return tune(sides, q=8)


def test_rows_follow_the_arguments_and_a_folder_is_sorted(record, sides, tmp_path):
    last, out = sides / "train/class 3/30.png", tmp_path / "out.npy"
    said = run_json("features", last, sides / "test", last, "--study", "mine", "--output", out)
    order = [30, *range(1, 32, 2), 30]
    assert [int(name[-6:-4]) for name in said["images"]] == order
    np.testing.assert_array_equal(np.load(out), eclmp(record, [IMAGES[i] for i in order]))


def test_csv_holds_exact_values_and_keeps_names_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(IMAGES[0]).save("=1+1, é.png")
    run("features", "=1+1, é.png", "--beta", "18,10,1.4,0.5", "--q", 4, "--output", "out.CSV")
    header, row = csv.reader((tmp_path / "out.CSV").read_text("utf-8").splitlines())
    assert (header[:2], header[-1]) == (["image", "color_8_0"], "luminance_16_15")
    assert row[0] == "'=1+1, é.png"
    assert list(map(float, row[1:])) == tuner.eclmp(IMAGES[0], BETAS, 4).tolist()


def test_writing_holds_far_less_than_the_matrix(tmp_path):
    images, out = [texture(seed, (12, 12)) for seed in range(150)], tmp_path / "out.npy"
    options = {"published_for": "usptex", "q": 64, "jobs": 1}
    expected = tuner.features(images, **options).values
    tracemalloc.start()
    try:
        tuner.features(images, output=out, **options)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < expected.nbytes / 5
    np.testing.assert_array_equal(np.load(out), expected)
    np.testing.assert_array_equal(
        expected[-1], tuner.eclmp(images[-1], (18.3727, 10.0444, 1.4005, 0.0004), 64)
    )


def test_a_study_of_tiles_labels_each_tile_and_says_that_features_are_of_whole_images(tmp_path):
    write_stand_in(tmp_path / "raw", 2, side=64)
    record = tune("rawfoot", data=tmp_path / "raw", q=8, evaluate=False)
    frame = tmp_path / "raw" / "0002-01.png"
    tile = tuner.read_image(frame)[:20, 16:32]
    found = tuner.predict([frame, tile], study=record)
    *tiles, whole = found.predictions
    corners = [f"[{top},{left}]" for top in range(0, 64, 16) for left in range(0, 64, 16)]
    assert [p.image for p in tiles] == [frame.as_posix() + corner for corner in corners]
    assert (tiles[2].label, tiles[2].nearest) == ("0002", "0002-01.png[0,32]")
    assert (tiles[2].distance, whole.image) == (pytest.approx(0, abs=1e-5), "image 1")
    assert "cut into such patches" in found.notes[-1]
    said = run("features", frame, "--study", "mine", "--output", tmp_path / "out.npy").stdout
    assert "tuned on patches of 16 x 16" in said
    assert not tuner.features([tile], study=record).layout.notes


def test_a_lone_image_is_not_taken_for_its_rows():
    found = tuner.features(Image.fromarray(IMAGES[0]), betas=BETAS).values
    np.testing.assert_array_equal(found, [tuner.eclmp(IMAGES[0], BETAS)])
    with pytest.raises(TunerError, match="is one image"):
        tuner.features(IMAGES[0][..., 0], betas=BETAS)


def test_an_analysis_knows_its_own_data(tmp_path):
    folder = write_folder(tmp_path / "textures", classes=2, each=4, shape=(32, 32))
    assert not tuner.predict(IMAGES[:1], study=tuner.analyze(folder, svm=False)).notes


def test_a_late_failure_leaves_the_old_file(tmp_path):
    out = tmp_path / "kept" / "out.npy"
    out.parent.mkdir()
    out.write_text("old")
    first_row = tuner.tunable()(lambda image: image[0, :, 0])
    images = [IMAGES[0]] * 64 + [IMAGES[0][:, :9]]
    with pytest.raises(TunerError):
        tuner.features(images, descriptor=first_row, output=out, jobs=1)
    assert [file.read_text() for file in out.parent.iterdir()] == ["old"]


def test_no_output_replaces_a_store(sides, tmp_path):
    store = tmp_path / "studies.csv"
    tune(sides, storage=store)
    for command in ("features", "predict"):
        options = "--study", "mine", "--storage", store, "--output", store
        assert "Will not overwrite the store" in run(command, sides, *options, status=2).stderr
    assert tuner.load_study("mine", store).params


def test_unusable_images_are_listed_together(record, sides, tmp_path):
    (tmp_path / "cut.png").write_bytes((sides / "test/class 0/01.png").read_bytes()[:99])
    Image.fromarray(IMAGES[0][:4]).save(tmp_path / "tiny.png")
    (sides / "train/class 1/08.png").write_text("not an image")
    names = ["cut.png", "tiny.png", "absent.png"]
    arguments = *(tmp_path / name for name in names), "--study", "mine"
    said = run("features", *arguments, "--output", tmp_path / "out.npy", status=2).stderr
    assert all(name in said for name in names)
    assert not (tmp_path / "out.npy").exists()
    said = run("predict", *arguments, status=2).stderr
    assert all(name in said for name in [*names, "08.png (in the gallery)"])


@pytest.mark.parametrize(
    ("images", "options", "cause"),
    [
        (IMAGES, {}, "Say which parameters"),
        (IMAGES, {"betas": BETAS, "published_for": "usptex"}, "only one of"),
        (IMAGES, {"betas": BETAS, "output": "out.txt"}, ".npy or .csv"),
        (IMAGES[0], {"betas": BETAS}, "is one image"),
        ([IMAGES[0] / 255], {"betas": BETAS}, "multiply them by 255"),
        ([], {"betas": BETAS}, "no images"),
    ],
)
def test_mistakes_are_named(images, options, cause):
    with pytest.raises(TunerError, match=cause):
        tuner.features(images, **options)


def test_an_export_serves_without_the_store(record, sides, tmp_path):
    other = tune(sides, "other", q=4)
    tuner.export("mine", output=tmp_path / "one.json")
    tuner.export(output=tmp_path / "two.json")
    (tmp_path / "default.db").unlink()
    found = tuner.features(IMAGES, export=tmp_path / "one.json").values
    np.testing.assert_array_equal(found, eclmp(record, IMAGES))
    found = tuner.features(IMAGES, export=tmp_path / "two.json", study="other").values
    np.testing.assert_array_equal(found, eclmp(other, IMAGES))
    said = run("predict", sides, "--export", tmp_path / "two.json", status=2).stderr
    assert "mine, other" in said


def test_predictions_are_the_nearest_training_images_and_need_no_test_images(record, sides):
    new = shutil.move(sides / "test", sides.parent / "new")
    said = run_json("predict", new, "--study", "mine")
    matrix = naive.distances(eclmp(record, IMAGES[1::2]), eclmp(record, IMAGES[::2]))
    assert said["gallery_images"] == 16
    for found, distances in zip(said["predictions"], matrix, strict=True):
        index = 2 * distances.argmin()
        assert found["nearest"] == f"train/{LABELS[index]}/{index:02}.png"
        assert found["label"] == LABELS[index]
        assert found["distance"] == pytest.approx(distances.min(), abs=1e-5)


def test_the_gallery_is_the_studys_half_of_an_unsplit_folder_unless_it_is_named(tmp_path):
    folder = write_folder(tmp_path / "textures")
    record = tune(folder, split_seed=2)
    own = tuner.predict(folder, study="mine")
    tested = [found for found in own.predictions if not found.image.endswith(found.nearest)]
    assert (len(tested), own.notes) == (16, ())
    hits = [f"/{found.label}/" in found.image for found in tested]
    assert 100 * np.mean(hits) == record.held_out.accuracy
    whole = tuner.predict(folder, study="mine", dataset=folder)
    assert all(p.image.endswith(p.nearest) and 0 <= p.distance < 1e-5 for p in whole.predictions)
    (folder / "class 0/000.png").unlink()
    assert "has changed" in tuner.predict(folder, study="mine").notes[0]


def test_one_array_a_class_is_a_gallery(record):
    result = tuner.predict([IMAGES[31]], study=record, dataset=IMAGES[::31], labels=["a", "b"])
    assert [(p.label, p.nearest) for p in result.predictions] == [("b", "image 1")]


def test_a_pipeline_scores_the_studys_accuracy_after_pickling_and_without_the_store(
    record, sides, tmp_path
):
    model = make_pipeline(DescriptorTransformer("mine"), KNeighborsClassifier(1, p=1))
    model = clone(model).fit(np.array(IMAGES[::2]), LABELS[::2])
    (tmp_path / "default.db").unlink()
    model = pickle.loads(pickle.dumps(model))
    paths = sorted(sides.glob("test/*/*.png"))
    assert 100 * model.score(paths, LABELS[1::2]) == record.held_out.accuracy
    assert len(set(model[0].get_feature_names_out())) == 4 * 8 * 8
    for folder in (sides, [sides]):
        with pytest.raises(TunerError, match="For a folder"):
            model.predict(folder)


def test_a_transformer_with_a_plugin_pickles_and_needs_fitting(sides, tmp_path):
    plugin = tmp_path / "mine.py"
    plugin.write_text(
        "import tuner\n@tuner.tunable(tuner.Choice('step', (1, 2)))\n"
        "def spread(image, step): return image[::step].std((0, 1))"
    )
    step = tune(sides, plugin=plugin).params["step"]
    with pytest.raises(TunerError, match="If you trust that file"):
        DescriptorTransformer("mine").fit(IMAGES)
    transformer = DescriptorTransformer("mine", plugin=plugin)
    with pytest.raises(NotFittedError):
        transformer.transform(IMAGES)
    [found] = pickle.loads(pickle.dumps(transformer.fit(IMAGES))).transform(IMAGES[:1])
    np.testing.assert_allclose(found, IMAGES[0][::step].std((0, 1)), rtol=1e-6)


class OnRows(DescriptorTransformer):
    """scikit-learn's checks feed tables of numbers, so each row is made into an image."""

    def _features(self, images, study):
        rows = np.asarray(images, float)
        return super()._features([np.resize(128 + 127 * np.sin(r), (9, 10)) for r in rows], study)


@pytest.mark.parametrize(
    "check",
    [
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_get_params_invariance",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
        "check_transformers_unfitted",
        "check_valid_tag_types",
    ],
)
def test_scikit_learns_checks_of_the_interface(check):
    getattr(estimator_checks, check)("DescriptorTransformer", DescriptorTransformer(betas=BETAS))


@pytest.mark.parametrize(
    "check",
    [
        "check_dict_unchanged",
        "check_dont_overwrite_parameters",
        "check_estimators_dtypes",
        "check_estimators_fit_returns_self",
        "check_estimators_overwrite_params",
        "check_estimators_pickle",
        "check_f_contiguous_array_estimator",
        "check_fit2d_1sample",
        "check_fit_check_is_fitted",
        "check_fit_idempotent",
        "check_fit_score_takes_y",
        "check_methods_sample_order_invariance",
        "check_methods_subset_invariance",
        "check_pipeline_consistency",
        "check_readonly_memmap_input",
        "check_transformer_preserve_dtypes",
    ],
)
def test_scikit_learns_checks_that_fit_on_data(check):
    getattr(estimator_checks, check)("OnRows", OnRows(betas=BETAS, q=4, jobs=1))
