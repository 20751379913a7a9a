"""Held-out accuracy of `tuner auto` on real textures, with and without a network.

The network is $TUNER_TEST_NETWORK, if that is set. Its layers are cached in $TUNER_CACHE.

The relit set is every third class of USPtex under four lights made in software. Its searches see
the training images under all the lights; then a gallery under one light meets test images under
another. ECLMP is tuned by the GA with its defaults.
"""

import os
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import tuner
from benchmarks.timing import real_data
from tuner.datasets.catalog import load_dataset
from tuner.datasets.dataset import Dataset
from tuner.datasets.sampling import training_samples

LIGHTS = {"neutral": (1, 1, 1), "dim": (0.25,) * 3, "warm": (1, 0.7, 0.4), "cool": (0.55, 0.75, 1)}
SEEDS = 3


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


def _protocols(data: Path) -> dict[str, dict[str, Any]]:
    kth = {"dataset": "kth-tips2b", "data": data}
    return {
        "KTH-TIPS2-b, train three": kth | {"protocol": "train-three"},
        "KTH-TIPS2-b, train one": kth | {"protocol": "train-one"},
        "dtd10": {"dataset": data / "dtd10", "folds": 2},
        "eurosat5": {"dataset": data / "eurosat5", "folds": 2},
        "KTH-TIPS2-b, paper": kth,
        "USPtex": {"dataset": "usptex", "data": data},
    }


def _accuracies(options: dict[str, Any], store: Path) -> dict[str, object]:
    record = tuner.auto(storage=store, **options)
    results = {"auto": record.held_out, "untuned eclmp": record.baseline.reference}
    if network := os.environ.get("TUNER_TEST_NETWORK"):
        results["with the network"] = tuner.auto(storage=store, network=network, **options).held_out
        [alone] = tuner.compare(storage=store, network=network, classifier="lda", **options).rows
        results["the network alone"] = alone.held_out
    return {name: [found.accuracy, *found.interval] for name, found in results.items()}


def _relit_errors(dataset: Dataset) -> dict[str, float]:
    errors = {}
    with tempfile.TemporaryDirectory() as folder:
        for search in ("auto", "ga"):
            records = tuner.repeat(SEEDS, dataset, storage=Path(folder, "tuner.db"), search=search)
            errors[f"{search}_error"] = 100 - fmean(record.held_out.accuracy for record in records)
    return errors


def measure() -> dict[str, Any]:
    data = real_data()
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "tuner.db")
        figures = {name: _accuracies(own, store) for name, own in _protocols(data).items()}
    return figures | {"relit": _relit_errors(relit(load_dataset("usptex", data)))}
