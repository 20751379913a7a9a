"""Default study names are those of version 0.1.0, so that its commands still resume."""

import numpy as np
import pytest
from PIL import Image

import tuner

# Whole numbers from a frozen generator, so the same on every machine.
LABELS = [60, 64, 68] * 8
IMAGES = [np.random.RandomState(i).randint(0, n, (31, 31, 3), "u1") for i, n in enumerate(LABELS)]


WIDE = {"search": "auto", "descriptor": "wide", "objective": "separation"}


def write(folder, name):
    for index, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        path = folder / name(label, index // 3 + 1)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    return folder


def default_name(*dataset, **options):
    return tuner.tune(*dataset, evaluate=False, time_limit=0, **options).study


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({}, "arrays-ga-5792c82c"),
        ({"q": 16, "generations": 51, "seed": 3}, "arrays-ga-11f5fcb6"),
        ({"search": "tpe", "objective": "margin", "continuous": True}, "arrays-tpe-2e59aaf2"),
        ({"search": "random", "per_class": 3, "split_seed": 2}, "arrays-random-e92e3756"),
        (WIDE, "arrays-wide-auto-899203de"),
        ({"descriptor": "cilmp", "across_conditions": True}, "arrays-cilmp-ga-683e8e23"),
    ],
)
def test_arrays(options, name):
    assert default_name(IMAGES, LABELS, **options) == name


def test_a_folder(tmp_path):
    folder = write(tmp_path / "bark", lambda label, number: f"{label}/{number}.png")
    assert default_name(folder) == "bark-ga-90d32ed9"
    assert tuner.analyze(folder, svm=False).study == "bark-lbp-hf-monochrome-8x1-analyze-51d4a48e"


@pytest.mark.parametrize(
    ("options", "name"), [({}, "usptex-ga-9134e453"), (WIDE, "usptex-wide-auto-aec208b8")]
)
def test_a_named_dataset(tmp_path, options, name):
    folder = write(tmp_path / "copy", lambda label, number: f"c{label:03}_{number:03}.png")
    assert default_name("usptex", data=folder, **options) == name


@pytest.mark.parametrize(
    ("dataset", "name"),
    [("usptex", "usptex-ga-96783881"), ("kth-tips2b", "kth-tips2b-ga-5cb84656")],
)
def test_the_papers_datasets(real_data, dataset, name):
    options = {"q": 16, "generations": 1, "ga": tuner.GaOptions(population_size=2)}
    assert default_name(dataset, data=real_data, **options) == name
