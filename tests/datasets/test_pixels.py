"""Scales, depths and transparency that would be described wrongly in silence."""

import imagecodecs
import numpy as np
import pytest
from PIL import Image

import tuner
from tests.datasets.make import noise

BETAS = (100, 100, 1, 1)
IMAGES = [noise(number) for number in range(8)]
LABELS = ["a", "b"] * 4
UNIT = IMAGES[0] / 255


@pytest.mark.parametrize(
    "image",
    [UNIT, UNIT.tolist(), 1.2 * UNIT - 0.1, Image.fromarray(UNIT[..., 0].astype(np.float32))],
    ids=["array", "lists", "overshoot", "pillow"],
)
def test_floats_in_0_to_1_are_refused_everywhere(image):
    study = tuner.tune(IMAGES, LABELS, q=8, generations=1)
    for call in (
        lambda: tuner.eclmp(image, BETAS),
        lambda: tuner.features([IMAGES[1], image], betas=BETAS),
        lambda: tuner.evaluate([image, *IMAGES[1:]], LABELS, betas=BETAS),
        lambda: tuner.predict([image], study=study, dataset=IMAGES, labels=LABELS),
        lambda: tuner.predict(IMAGES, study=study, dataset=[image] * 8, labels=LABELS),
    ):
        with pytest.raises(tuner.TunerError, match="multiply them by 255"):
            call()


def test_dark_images_stay_usable():
    dark = IMAGES[0] // 128
    for image in dark, dark.tolist(), dark.astype(np.uint16), 0 * dark, 0.0 * dark:
        assert tuner.features([image], betas=BETAS).values[0].tolist() == [
            *tuner.eclmp(image, BETAS)
        ]
    tuner.features([1.0 * dark, 1.0 * IMAGES[1]], betas=BETAS)
    with pytest.raises(tuner.TunerError, match="multiply them by 255"):
        tuner.eclmp(1.0 * dark, BETAS)


def test_an_array_of_two_bands_is_not_read_as_its_first():
    with pytest.raises(tuner.TunerError, match=r"not \(12, 16, 2\)"):
        tuner.eclmp(IMAGES[0][..., :2], BETAS)


def notes(folder, write, suffix="png"):
    for number, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        write(folder / label / f"{number}.{suffix}", image, number)
    return " ".join(tuner.evaluate(folder, betas=BETAS, q=8).notes)


@pytest.mark.parametrize(
    ("factors", "expected"),
    [
        ([257] * 8, []),
        ([1] * 8, ["only 8 bits"]),
        ([16] * 8, ["only 12 bits"]),
        ([None] * 7 + [257], ["mix depths (7 of 8 bits and 1 of 16 bits)", "16 bits: b/7.png"]),
    ],
)
def test_doubtful_depths_are_named(tmp_path, factors, expected):
    def write(path, image, number):
        pixels = image * np.uint16(factors[number]) if factors[number] else image
        path.write_bytes(imagecodecs.png_encode(pixels))

    said = notes(tmp_path / "d", write)
    assert all(text in said for text in expected) and bool(said) == bool(expected)


@pytest.mark.parametrize("kind", ["RGBA.png", "LA.png", "P.png", "P.gif", "RGBA.tif", "RGBA.webp"])
def test_mostly_transparent_images_are_named(tmp_path, kind):
    mode, suffix = kind.split(".")

    def write(path, image, number):
        hidden = np.broadcast_to(np.arange(16) < (12 if number == 3 else 4), image.shape[:2])
        if mode == "P":
            picture = Image.fromarray(np.where(hidden, 0, image[..., 0] | 1))
            picture.putpalette(noise("palette", 16, 16).tobytes())
            picture.save(path, transparency=0)
        else:
            alpha = np.where(hidden, 0, 255).astype(np.uint8)
            Image.fromarray(np.dstack([image, alpha])).convert(mode).save(path)

    assert f"Crop them to what is visible: b/3.{suffix}." in notes(tmp_path / "d", write, suffix)


def test_arrays_get_the_same_notes():
    images = [
        np.dstack([IMAGES[0], 0 * IMAGES[0][..., 0]]),
        IMAGES[1].astype(np.uint16),
        *IMAGES[2:],
    ]
    said = " ".join(tuner.from_arrays(images, LABELS).notes)
    assert "visible: image 0." in said and "by that: image 1." in said
