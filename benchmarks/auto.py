"""Held-out accuracy of `tuner auto` on real textures, and the time of its whole USPtex run.

The relit set is every third class of USPtex under four lights made in software. Its searches see
the training images under all the lights; then a gallery under one light meets test images under
another. ECLMP is tuned by the GA with its defaults.
"""

import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import tuner
from benchmarks.timing import CORES, numpy_seconds, real_data, tuner_command
from tuner.datasets.catalog import load_dataset
from tuner.datasets.dataset import Dataset
from tuner.datasets.sampling import training_samples

LIGHTS = {"neutral": (1, 1, 1), "dim": (0.25,) * 3, "warm": (1, 0.7, 0.4), "cool": (0.55, 0.75, 1)}
SEEDS = 3
FITNESSES, IMAGES = 20, 382  # of the NumPy yardstick


def relit(dataset: Dataset) -> Dataset:
    kept = sorted({sample.label for sample in dataset.samples})[::3]
    training = set(training_samples(dataset))
    rows = [
        (
            (image * np.array(gains)).round().astype(np.uint8),
            sample.label,
            "train" if index in training else "test",
            light,
            sample.group,
        )
        for index, sample in enumerate(dataset.samples)
        if sample.label in kept
        for image in [sample.source.read()]
        for light, gains in LIGHTS.items()
    ]
    images, labels, split, conditions, groups = zip(*rows, strict=True)
    return tuner.from_arrays(images, labels, split=split, conditions=conditions, groups=groups)


def _accuracy(studies: list[dict[str, Any]]) -> dict[str, Any]:
    by_seed = [study["held_out"]["accuracy"] for study in studies]
    return {
        "accuracy": fmean(by_seed),
        "by_seed": by_seed,
        "first_interval": studies[0]["held_out"]["interval"],
        "untuned_eclmp": studies[0]["baseline"]["reference"]["accuracy"],
        "untuned_wide": studies[0]["comparison"]["reference"]["accuracy"],
    }


def _relit_errors(dataset: Dataset) -> dict[str, float]:
    errors = {}
    with tempfile.TemporaryDirectory() as folder:
        for search in ("auto", "ga"):
            records = tuner.repeat(SEEDS, dataset, storage=Path(folder, "tuner.db"), search=search)
            errors[f"{search}_error"] = 100 - fmean(record.held_out.accuracy for record in records)
    return errors


def measure() -> dict[str, Any]:
    data = real_data()
    tuner_command("auto", "--dataset", "demo")  # compiles
    figures: dict[str, Any] = {}
    for name in ("usptex", "kth-tips2b"):
        command = ("auto", "--dataset", name, "--data", data, "--json")
        runs = [tuner_command(*command, "--seed", seed) for seed in range(SEEDS)]
        figures[name] = _accuracy([run.result for run in runs]) | {
            "seconds": fmean(run.seconds for run in runs),
            "peak_mb": max(run.peak_mb for run in runs),
        }
    usptex = load_dataset("usptex", data)
    each = numpy_seconds([sample.source.read() for sample in usptex.samples[::60]])
    figures["usptex"]["numpy_seconds"] = each * FITNESSES * IMAGES / CORES
    return figures | {"relit": _relit_errors(relit(usptex))}
