"""Labelling with a model file, and how well it tells unknown classes from known ones.

The large training set is ten turns and shifted windows of each of USPtex's 1,146 training images.
`before_s` is `predict --study` on it, by the earlier release in the folder $TUNER_BEFORE, if any.
"""

import os
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

import tuner
from benchmarks.timing import BETAS, best_of, process, real_data, tuner_command
from tuner.datasets.dataset import Dataset

VIEWS = 10
BLOCKS = ("color_8", "color_16", "luminance_8", "luminance_16")
FIXED = [f"--fix=beta_{block}={beta}" for block, beta in zip(BLOCKS, BETAS, strict=True)]


def write_large_set(usptex: Dataset, folder: Path) -> list[Path]:
    """Returns the test images."""
    for index, sample in enumerate(usptex.samples):
        image, trains = sample.source.read(), index in usptex.trained
        own = folder / ("train" if trains else "test") / sample.label
        own.mkdir(parents=True, exist_ok=True)
        for view in range(VIEWS if trains else 1):
            pixels = np.rot90(np.roll(image, 11 * view, axis=(0, 1)), view)
            Image.fromarray(pixels).save(own / f"{index}-{view}.png", compress_level=1)
    return sorted(folder.glob("test/*/*.png"))


def speed(data: Path, tested: list[Path], folder: Path, *search: object) -> dict[str, float]:
    file, study = folder / "m.tuner", ("--dataset", data, "--no-evaluate", "--study", search[0])
    tuner_command(*search, *study, folder=folder)
    export = tuner_command("export", search[0], "--output", file, folder=folder)
    one = min(tuner_command("predict", tested[0], "--model", file) for _ in range(3))
    model = tuner.load_model(file)
    describing, labelling = (
        best_of(2, lambda f=f: f(tested)) for f in (model.transform, model.predict)
    )
    alone = [
        best_of(2, lambda f=f: [f(path) for path in tested[:40]])
        for f in (model.transform, model.predict)
    ]
    figures = {
        "export_s": export.seconds,
        "file_mb": file.stat().st_size / 1e6,
        "one_image_s": one.seconds,
        "images_per_s": len(tested) / labelling,
        "share_of_describing": describing / labelling,
        "one_call_an_image_ms": 1e3 * alone[1] / 40,
        "one_call_an_image_share": alone[0] / alone[1],
    }
    if before := os.environ.get("TUNER_BEFORE"):
        with tempfile.TemporaryDirectory() as store, mock.patch.dict(os.environ, PYTHONPATH=before):
            process("-P", "-m", "tuner", *search, *study, folder=store)
            old = process(
                "-P", "-m", "tuner", "predict", tested[0], "--study", search[0], folder=store
            )
        figures |= {"before_s": old.seconds, "speedup": old.seconds / one.seconds}
    return figures


def unknown_classes(usptex: Dataset, folder: Path) -> dict[str, float]:
    """`auto` with every fourth class withheld. Percentages of the test images."""
    withheld = set(sorted({sample.label for sample in usptex.samples})[::4])
    images, tested = [s.source.read() for s in usptex.samples], set(usptex.tested)
    kept = [i for i, sample in enumerate(usptex.samples) if sample.label not in withheld]
    dataset = tuner.from_arrays(
        [images[i] for i in kept],
        [usptex.samples[i].label for i in kept],
        split=["test" if i in tested else "train" for i in kept],
    )
    where = {"storage": folder / "unknown.db"}
    study = tuner.auto(dataset, evaluate=False, **where)
    tuner.export(study, output=folder / "m.tuner", dataset=dataset, **where)
    result = tuner.load_model(folder / "m.tuner").predict([images[i] for i in usptex.tested])
    unknown = np.array([prediction.unknown for prediction in result.predictions])
    new = np.array([usptex.samples[i].label in withheld for i in usptex.tested])
    return {
        "known_passed": 100 * np.mean(~unknown[~new]),
        "withheld_flagged": 100 * np.mean(unknown[new]),
    }


def measure() -> dict[str, object]:
    usptex = tuner.load_dataset("usptex", real_data())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tested = write_large_set(usptex, folder / "large")
        return {
            "eclmp": speed(folder / "large", tested, folder, "ga", "--q", 16, *FIXED),
            "auto": speed(folder / "large", tested, folder, "auto", "--per-class", 4),
            "unknown": unknown_classes(usptex, folder),
        }
