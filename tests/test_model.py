"""The model file, and the predictions that a study stores."""

import csv
import json
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import accuracy_score

import tuner
from tests.commands import run, run_json
from tests.core.test_plugins import PLUGIN
from tests.datasets.make import save
from tests.test_stored_formats import EXPECTED, FIXTURES, IMAGES, LABELS
from tests.textures import labelled, texture, write_folder
from tuner.model import file as model_file

QUICK = ("--q", 8, "--generations", 2)


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_rows(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    "search",
    [("ga", *QUICK), ("auto",), ("random", "--descriptor", "eclmp-monochrome", "--trials", 3)],
)
def test_a_model_alone_gives_the_studys_predictions_and_features(search):
    write_folder(Path("d"), classes=12, each=4)
    study = run_json(*search, "--dataset", "d", "--study", "s", "--predictions", "held.csv")
    run("export", "s", "--output", "m.tuner")
    held = read_rows("held.csv")
    tested = [save(f"new/{i}.png", tuner.read_image(f"d/{r['image']}")) for i, r in enumerate(held)]
    expected = tuner.features(tested, study="s").values
    shutil.rmtree("d")
    Path("default.db").unlink()

    found = run_json("predict", *tested, "--model", "m.tuner")["predictions"]
    assert [p["label"] for p in found] == [row["predicted"] for row in held]
    model = tuner.load_model("m.tuner")
    accuracy = accuracy_score([row["label"] for row in held], model.predict(tested))
    assert 100 * accuracy == study["held_out"]["accuracy"] < 100
    run("features", *tested, "--model", "m.tuner", "--output", "f.npy")
    np.testing.assert_array_equal(np.load("f.npy"), expected)
    np.testing.assert_array_equal(model.transform(tested), expected)
    model.save("again.tuner")
    assert Path("again.tuner").read_bytes() == Path("m.tuner").read_bytes()
    assert str(Path.cwd()).encode() not in Path("m.tuner").read_bytes()


def test_every_figure_follows_from_the_stored_predictions():
    study = run_json("ga", "--dataset", "demo", *QUICK, "--study", "s")
    run("show", "s", "--predictions", "stored.csv")
    run("evaluate", "--study", "s", "--predictions", "again.csv")
    rows = read_rows("stored.csv")
    assert rows == read_rows("again.csv")
    assert len(rows) == 12 * 64
    for split, accuracy in study["held_out"]["tasks"][0]["splits"].items():
        hits = [row["label"] == row["predicted"] for row in rows if row["split"] == split]
        assert 100 * np.mean(hits) == pytest.approx(accuracy)


def test_predictions_keep_names_as_text_and_each_repeat_has_its_own():
    images, labels = labelled(classes=2)
    names = [f"={label}, é" for label in labels]
    tuner.repeat(2, images, names, q=8, generations=1, predictions="p.csv")
    assert {row["label"] for row in read_rows("p-seed1.csv")} == {"'=class 0, é", "'=class 1, é"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--predictions", "p.csv", "--no-evaluate"), "needs the held-out"),
        (("--predictions", "p.xlsx"), "ends in .csv"),
        (("--predictions", "nowhere/p.csv"), "no folder"),
        (("--predictions", "m.csv"), "Will not overwrite"),
    ],
)
def test_an_unusable_predictions_file_is_refused_before_the_search(options, cause):
    files = sorted(write_folder(Path("d")).glob("*/*"))
    Path("m.csv").write_text("\n".join(["path,label", *(f"{f},{f.parent.name}" for f in files)]))
    assert cause in run("ga", "--dataset", "m.csv", *options, status=2).stderr
    assert tuner.list_studies() == []


def test_a_study_of_0_1_0_is_exported():
    store = shutil.copy(FIXTURES / "store-1.db", ".")
    tuner.export("ga", storage=store, output="m.tuner", dataset=IMAGES, labels=LABELS)
    tested = tuner.from_arrays(IMAGES, LABELS).tested
    predicted = tuner.load_model("m.tuner").predict([IMAGES[index] for index in tested])
    accuracy = 100 * accuracy_score([str(LABELS[index]) for index in tested], predicted)
    assert accuracy == pytest.approx(EXPECTED["ga"]["record"]["held_out"]["accuracy"])
    with pytest.raises(tuner.TunerError, match="have changed"):
        tuner.export("ga", storage=store, output="m.tuner", dataset=IMAGES[::-1], labels=LABELS)


def test_format_1_is_read():
    """The fixture is the export of the study above. Never write it again."""
    model = tuner.load_model(FIXTURES / "model-1.tuner")
    found = model.predict([*IMAGES[:6], 255 - IMAGES[0] * 3]).predictions
    assert (model.classes, model.params) == (["60", "64", "68"], EXPECTED["ga"]["record"]["params"])
    assert [(p.label, p.nearest, p.unknown) for p in found] == [
        ("60", "image 0", False),
        ("64", "image 1", False),
        ("60", "image 15", False),
        ("68", "image 5", False),
        ("68", "image 5", False),
        ("68", "image 5", False),
        ("68", "image 11", True),
    ]


def test_a_model_is_of_the_studys_own_training_images_wherever_they_lie():
    write_folder(Path("d"))
    study = run_json("ga", "--dataset", "d", *QUICK, "--study", "s")
    run("ga", "--dataset", "d", *QUICK, "--study", "other")
    assert "holds one study" in run("export", "--output", "m.tuner", status=2).stderr
    Path("d").rename("moved")
    assert "no folder" in run("export", "s", "--output", "m.tuner", status=2).stderr
    run("export", "s", "--output", "m.tuner", "--dataset", "moved")
    save(Path("moved", study["data"]["tuning_set"][0]), texture(999))
    refusal = run("export", "s", "--output", "m.tuner", "--dataset", "moved", status=2)
    assert "have changed" in refusal.stderr


def test_a_model_of_a_plugin_never_runs_it_unasked():
    Path("mine.py").write_text(PLUGIN)
    run("random", "--dataset", write_folder(Path("d")), "--plugin", "mine.py", "--trials", 3)
    run("export", "--output", "m.tuner", "--plugin", "mine.py")
    command = "predict", "d", "--model", "m.tuner"
    assert "add --plugin mine.py" in run(*command, status=2).stderr
    assert len(run_json(*command, "--plugin", "mine.py")["predictions"]) == 32
    Path("mine.py").write_text(PLUGIN.replace("np.abs", "np.square"))
    assert "has changed" in run(*command, "--plugin", "mine.py", status=2).stderr


def test_another_setting_drops_only_that_blocks_whitening():
    images, labels = labelled()
    study = tuner.auto(images, labels, descriptor="wide", objective="separation", evaluate=False)
    block, other, *_ = study.whitening
    override = {f"contrast_{block}": 0.25}
    changed = tuner.features(images, study=study, params=override)
    plain = tuner.features(images, descriptor="wide", params=study.params | override).values
    columns = np.array([name.rpartition("_")[0] for name in changed.layout.columns])
    assert np.array_equal(changed.values[:, columns == block], plain[:, columns == block])
    assert not np.allclose(changed.values[:, columns == other], plain[:, columns == other])
    assert f"{block} unwhitened" in changed.layout.origin


def rewritten(change, compression=zipfile.ZIP_STORED):
    """The fixture's bytes after `change(header, members)`."""
    with zipfile.ZipFile(FIXTURES / "model-1.tuner") as archive:
        members = {name: bytearray(archive.read(name)) for name in archive.namelist()}
    header = json.loads(members["tuner-model.json"])
    change(header, members)
    with zipfile.ZipFile("rewritten.zip", "w", compression) as archive:
        for name, content in (members | {"tuner-model.json": json.dumps(header)}).items():
            archive.writestr(name, content)
    return Path("rewritten.zip").read_bytes()


def overwriting(member, dtype, index, value):
    return lambda _: rewritten(lambda h, m: np.frombuffer(m[member], dtype).put(index, value))


def foreign_archive(_):
    np.savez("arrays.npz", np.zeros(3))
    return Path("arrays.npz").read_bytes()


BROKEN = {
    "cut short": (lambda whole: whole[: len(whole) // 2], "cut short"),
    "without its end": (lambda whole: whole[:-5], "cut short"),
    "a flipped bit": (lambda w: w[:200] + bytes([w[200] ^ 1]) + w[201:], "damaged"),
    "empty": (lambda _: b"", "not a model file"),
    "a pickle": (lambda _: pickle.dumps({"format": 1}), "not a model file"),
    "another archive": (foreign_archive, "not a model file"),
    "newer": (lambda _: rewritten(lambda h, m: h.update(format=2, study=None)), "Upgrade tuner"),
    "inflating": (
        lambda _: rewritten(lambda h, m: m.update(classes=bytes(10**7)), zipfile.ZIP_DEFLATED),
        "larger than the file",
    ),
    "a member missing": (lambda _: rewritten(lambda h, m: m.pop("2/bins")), "damaged"),
    "a block missing": (lambda _: rewritten(lambda h, m: h["blocks"].pop()), "damaged"),
    "objects": (lambda _: rewritten(lambda h, m: h["blocks"][0].update(values="|O")), "damaged"),
    "a bin past the end": (overwriting("0/bins", "<u2", -1, 60_000), "misplaced"),
    "bins out of order": (overwriting("0/bins", "<u2", 1, 0), "misplaced"),
    "a row past the end": (overwriting("0/ends", "<i8", -1, 10**12), "wrong size"),
    "a row before the start": (overwriting("0/ends", "<i8", 0, -5), "overlap"),
    "no total": (overwriting("0/totals", "<f8", 0, 0), "total"),
    "an unnamed class": (overwriting("classes", "<i8", 0, 3), "no name"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_an_unusable_file_is_refused_with_its_cause(fault):
    make, cause = BROKEN[fault]
    Path("m.tuner").write_bytes(make((FIXTURES / "model-1.tuner").read_bytes()))
    message = run("predict", save("a.png"), "--model", "m.tuner", status=2).stderr
    assert "m.tuner" in message
    assert cause in message


def test_an_oversized_or_missing_file_and_a_second_source_of_parameters(monkeypatch):
    model = FIXTURES / "model-1.tuner"
    assert (
        "Leave out --q"
        in run("features", "x", "--model", model, "--q", 8, "--output", "f.npy", status=2).stderr
    )
    with pytest.raises(tuner.TunerError, match="Cannot read absent"):
        tuner.load_model("absent.tuner")
    monkeypatch.setattr(model_file, "MAX_BYTES", 1000)
    with pytest.raises(tuner.TunerError, match="over the limit"):
        tuner.load_model(model)


GRAINS = {"fine": 0.5, "medium": 1.2, "coarse": 3}


def textures(grain, seeds, side=32):
    return [texture(seed + round(1000 * grain), (side, side), grain) for seed in seeds]


def fitted(images, labels, **columns):
    dataset = tuner.from_arrays(images, labels, **columns)
    fixed = dict(
        zip(tuner.load_model(FIXTURES / "model-1.tuner").params, (3000, 3000, 8, 8, 8), strict=True)
    )
    study = tuner.tune(dataset, fixed=fixed, evaluate=False)
    tuner.export(study, output="m.tuner", dataset=dataset)
    return tuner.load_model("m.tuner")


@pytest.fixture
def model():
    images = [image for grain in GRAINS.values() for image in textures(grain, range(120))]
    return fitted(images, np.repeat(list(GRAINS), 120))


def unknown_share(model, images):
    return np.mean([p.unknown for p in model.predict(images).predictions])


def test_about_one_known_image_in_twenty_is_called_unknown(model):
    known = [image for grain in GRAINS.values() for image in textures(grain, range(200, 400))]
    assert 0.02 <= unknown_share(model, known) <= 0.09
    assert unknown_share(model, [texture(seed, (32, 32), contrast=4) for seed in range(30)]) == 1


def test_the_threshold_is_for_new_groups_and_not_for_more_views_of_known_ones():
    def views(grain, seeds):
        return [whole[k : k + 32, :32] for whole in textures(grain, seeds, 35) for k in range(3)]

    images = [image for grain in GRAINS.values() for image in views(grain, range(60))]
    model = fitted(images, np.repeat(list(GRAINS), 180), groups=np.arange(540) // 3)
    new = [image for grain in GRAINS.values() for image in views(grain, range(200, 260))]
    assert unknown_share(model, new) <= 0.12


def test_a_mosaic_is_labelled_tile_by_tile_and_drawn(model):
    fine, medium, coarse = (textures(grain, [500])[0] for grain in GRAINS.values())
    faint = texture(0, (32, 32), contrast=4)
    mosaic = np.vstack([np.hstack([fine, medium, faint]), np.hstack([coarse, fine, coarse])])
    command = (
        "predict",
        save("mosaic.png", np.pad(mosaic, ((0, 5), (0, 9), (0, 0)))),
        "--model",
        "m.tuner",
    )
    assert "give --tile 32" in run_json(*command)["notes"][0]
    result = run_json(*command, "--tile", 32, "--map", "map.svg")
    tiles = {(p["top"], p["left"]): p for p in result["predictions"]}
    assert (len(tiles), result["notes"]) == (6, [])
    assert tiles.pop((0, 64))["unknown"]
    assert [p["label"] for p in tiles.values()] == ["fine", "medium", "coarse", "fine", "coarse"]
    legend = Path("map.svg").read_text("utf-8")
    assert "none of the classes (" in legend
    assert "coarse (" in legend
    np.testing.assert_array_equal(
        model.transform("mosaic.png", tile=32)[3], model.transform([coarse])[0]
    )
    run(*command, "mosaic.png", "--tile", 32, "--map", "map.png")
    assert Image.open("map-2.png").size == Image.open("map-1.png").size
    for options, cause in [
        (("--tile", 70), "Smaller than one tile"),
        (("--tile", 3), "at least 7"),
        (("--map", "m.png"), "Add --tile"),
    ]:
        assert cause in run(*command, *options, status=2).stderr


def test_queries_of_another_kind_are_named(model):
    [colour] = textures(1.2, [500])
    grey, deep = colour[..., [1, 1, 1]], colour.astype(np.uint16) * 257
    assert model.predict([colour]).notes == ()
    assert model.predict([colour, grey, deep]).notes == (
        "Grey, where the training images are in colour: image 1.",
        "Of another depth (16-bit or floating-point) than the training images (8-bit): image 2.",
    )
    images, labels = labelled()
    assert fitted([image[..., 0] for image in images], labels).predict([grey]).notes == ()


def test_a_whitened_model_passes_its_own_classes_and_flags_another():
    def images(first, grains):
        return [
            texture(first + 100 * n + i, (32, 32), g)
            for n, g in enumerate(grains)
            for i in range(16)
        ]

    grains = (0.6, 1, 1.6)
    labels = np.repeat(grains, 16)
    dataset = tuner.from_arrays(images(0, grains), labels, split=["train"] * 15 * 3 + ["test"] * 3)
    study = tuner.auto(dataset, classifier="1nn", evaluate=False)
    assert study.whitening
    known, other = (
        [p.unknown for p in tuner.predict(new, study=study, dataset=dataset).predictions]
        for new in (images(1000, grains), images(2000, [3]))
    )
    assert np.mean(known) <= 0.15
    assert np.mean(other) >= 0.9


def test_a_condition_that_no_split_trains_on_is_no_change_of_the_training_images():
    sides = [("train", "sun"), ("train", "sun"), ("train", "lamp"), ("test", "lamp")] * 8
    lines = [
        f"{save(f'i/{n}.png', image)},{label},{','.join(side)}"
        for n, (image, label, side) in enumerate(zip(*labelled(), sides, strict=True))
    ]
    Path("m.csv").write_text("\n".join(["path,label,split,condition", *lines]))
    run("ga", "--dataset", "m.csv", *QUICK, "--study", "s")
    run("export", "s", "--output", "s.tuner")
    assert tuner.load_model("s.tuner").predict(["i/3.png"]).gallery_images == 16
    save("i/0.png", texture(999))
    assert "have changed" in run("export", "s", "--output", "s.tuner", status=2).output


def test_the_fold_of_a_single_random_split_has_a_model_of_its_training_side():
    run(
        "ga", "--dataset", write_folder(Path("d")), *QUICK, "--train-fraction", 0.75, "--study", "s"
    )
    run("export", "s/fold-1", "--output", "s.tuner")
    assert tuner.load_model("s.tuner").predict([texture(0)]).gallery_images == 24


def test_a_split_inside_the_class_folders_needs_no_test_images_to_export():
    for n, (image, label) in enumerate(zip(*labelled(), strict=True)):
        save(f"d/{label}/{'train' if n % 4 else 'test'}/{n}.png", image)
    run("ga", "--dataset", "d", *QUICK, "--study", "s")
    every = "predict", save("new.png"), "--study", "s", "--dataset", "d"
    assert run_json(*every)["gallery_images"] == 24
    assert run_json(*every, "--no-subfolder-groups")["gallery_images"] == 32
    for folder in list(Path("d").glob("*/test")):
        shutil.rmtree(folder)
    run("export", "s", "--output", "s.tuner")
    assert tuner.load_model("s.tuner").predict(["new.png"]).gallery_images == 24


def test_maps_are_named_as_written_and_small_tiles_get_a_note():
    run("ga", "--dataset", write_folder(Path("d")), *QUICK, "--study", "s")
    images = save("a.png", texture(1)), save("b.png", texture(2))
    said = run("predict", *images, "--study", "s", "--tile", 12, "--map", "m.png").output
    assert all(name in said and Path(name).exists() for name in ("m-1.png", "m-2.png"))
    assert "Far smaller" in said
