"""Copies of an image never lie on both sides of a split without a word."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image

import tuner
from tests.commands import run, run_json
from tests.datasets.make import only_split, save
from tests.textures import texture
from tuner.datasets import copies
from tuner.datasets.catalog import load_dataset
from tuner.datasets.checking import copy_sets

FIXED = ("--beta", "100,100,1,1", "--q", 8)


def saved_as(pixels, format, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return np.asarray(Image.open(file).convert("RGB"))


CHANGES = {
    "jpeg": lambda pixels: saved_as(pixels, "JPEG", quality=60),
    "webp": lambda pixels: saved_as(pixels, "WEBP"),
    "palette": lambda pixels: saved_as(pixels, "GIF"),
    "mirrored": np.fliplr,
    "flipped": np.flipud,
    "turned": np.rot90,
    "turned twice": lambda pixels: np.rot90(pixels, 2),
    "transposed jpeg": lambda pixels: saved_as(pixels.swapaxes(0, 1).copy(), "JPEG"),
    "enlarged": lambda pixels: np.asarray(Image.fromarray(pixels).resize((106, 80))),
    "16 bits": lambda pixels: np.rot90(pixels, 3).astype(np.uint16) * 257,
}
ORIGINALS = [texture(seed, (40, 53), grain=1.5) for seed in range(24)]


def found_among(images):
    dataset = tuner.from_arrays(images, np.arange(len(images)) % 2)
    return sorted([int(name.split()[1]) for name in names] for names in copy_sets(dataset.facts))


@pytest.mark.parametrize("change", CHANGES)
def test_each_kind_of_copy_is_found(change):
    images = ORIGINALS + [CHANGES[change](pixels) for pixels in ORIGINALS]
    assert found_among(images) == [[index, index + 24] for index in range(24)]


def test_many_copies_of_one_image_are_one_set():
    turns = [np.rot90(ORIGINALS[0], k).copy() for k in range(4)]
    many = [saved_as(pixels, "JPEG", quality=q) for pixels in turns for q in range(60, 100, 2)]
    assert found_among(many + ORIGINALS[1:]) == [list(range(80))]


def test_images_that_only_look_alike_are_not_copies():
    rows, columns = np.indices((48, 48))
    flat = [np.full((48, 48), level) for level in range(100, 106)]
    ramps = [
        40 + 3 * rows,
        40 + 3 * columns,
        41 + 3 * rows,
        40 + rows + columns,
        134 - rows - columns,
    ]
    layout = texture(0, (48, 48), grain=6, contrast=20)[..., 0].astype(int)
    noisy = [layout + np.random.default_rng(seed).integers(-20, 20, (48, 48)) for seed in range(6)]
    # These two have the same sketch, so only their pixels tell them apart.
    striped = [layout + 12 * (-1) ** rows, layout + 12 * (-1) ** columns]
    first, second = (copies.sketch(np.dstack([grey] * 3)) for grey in striped)
    assert copies.likely_copies([first], second)
    assert found_among(flat + ramps + noisy + striped) == []


def test_a_shared_mask_makes_no_copies_and_hides_none():
    rows, columns = np.indices((64, 64))
    disc = (np.hypot(rows - 31, columns - 33) < 29)[..., None]
    masked = [texture(seed, (64, 64), contrast=3) * disc for seed in range(12)]
    assert copies.likely_copies([copies.sketch(masked[0])], copies.sketch(masked[1]))
    assert found_among(masked) == []
    assert found_among([masked[0], CHANGES["jpeg"](masked[0]), *ORIGINALS]) == [[0, 1]]


def test_the_pairs_compared_grow_no_faster_than_the_images(monkeypatch):
    """Even if every image has the same sketch, and none is a copy."""
    compared = []
    monkeypatch.setattr(copies, "_same_pixels", lambda pair: compared.append(pair))
    same = copies.sketch(ORIGINALS[0])
    assert len(copies.likely_copies([same] * 3000, same * 3000)) <= 4 * 3000
    assert copies.find_copies(dict.fromkeys(range(3000), same), tuner.parallel.Workers(1)) == []
    assert len(compared) <= 3 * 3000


@pytest.fixture
def copied(tmp_path):
    """Each of 48 textures four times over, under arbitrary labels: chance is 25 %."""
    for number in range(48):
        stem, pixels = tmp_path / f"copied/k{number % 4}/t{number}", texture(number, (40, 40))
        save(f"{stem}.png", pixels)
        save(f"{stem}.jpg", pixels)
        save(f"{stem}m.png", pixels[:, ::-1])
        save(f"{stem}r.png", np.rot90(pixels))
    return tmp_path / "copied"


def test_copies_stay_on_one_side_and_count_as_one(copied):
    result = run_json("evaluate", "--dataset", copied, *FIXED)
    assert result["accuracy"] < 45
    assert result["test_images"] == 4 * result["test_groups"]
    assert 80 <= result["test_images"] <= 112
    assert any("Copies" in note and "kept on one side" in note for note in result["notes"])
    study = run_json("ga", "--dataset", copied, "--q", 8, "--generations", 1, "--per-class", 16)
    assert study["settings"]["across_groups"]
    assert study["tuning_score"] < 65


def test_a_given_split_is_kept_and_its_copies_are_reported_and_not_tuned_on():
    images = [*ORIGINALS, CHANGES["transposed jpeg"](ORIGINALS[0])]
    dataset = tuner.from_arrays(images, [0, 1] * 12 + [0], split=["train"] * 8 + ["test"] * 17)
    study = tuner.tune(dataset, q=8, generations=1, per_class=3)
    assert only_split(dataset).train == tuple(range(8))
    assert "image 0" not in study.data.tuning_set
    assert any(
        "both sides" in note and "image 0 = image 24" in note for note in study.held_out.notes
    )


@pytest.mark.parametrize("change", ["jpeg", "turned"])
def test_copies_of_tuning_images_are_refused_though_those_are_gone(tmp_path, change):
    for index, pixels in enumerate(ORIGINALS):
        save(tmp_path / f"first/{index % 2}/{index}.png", pixels)
        save(tmp_path / f"second/train/{index % 2}/{index}.png", texture(100 + index))
        save(tmp_path / f"second/test/{index % 2}/{index}.png", CHANGES[change](pixels))
    study = run_json("ga", "--dataset", tmp_path / "first", "--q", 8, "--generations", 1)
    shutil.rmtree(tmp_path / "first")
    command = "evaluate", "--study", study["study"], "--dataset", tmp_path / "second"
    message = run(*command, status=2).stderr
    assert all(f"test/{name}" in message for name in study["data"]["tuning_set"])
    for name in study["data"]["tuning_set"]:
        (tmp_path / "second/test" / name).unlink()
    assert run_json(*command)["test_images"] == 20


@pytest.mark.parametrize("name", ["KTH-TIPS2-b", "usptex", "eurosat5"])
def test_real_sets_have_no_copies(real_data, name):
    if not (real_data / name).is_dir():
        pytest.skip(f"{name} is not under TUNER_TEST_DATA")
    pattern = "{label}_*" if name == "usptex" else None
    assert copy_sets(load_dataset(real_data / name, pattern=pattern).facts) == []
