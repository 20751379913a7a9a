"""A whole USPtex study as a process, against 2,600 NumPy fitnesses shared by the cores."""

import tempfile

from benchmarks.timing import CORES, numpy_seconds, real_data, tuner_command
from tuner.datasets.catalog import load_dataset

FITNESSES, IMAGES = 2600, 382
CASES = {"q16": ("--q", 16), "q_searched": (), "q16_continuous": ("--q", 16, "--continuous")}


def measure() -> dict[str, object]:
    sample = [s.source.read() for s in load_dataset("usptex", real_data()).samples[::60]]
    study = ("ga", "--dataset", "usptex", "--data", real_data(), "--no-evaluate", "--json")
    tuner_command(*study, "--generations", 1, "--q", 16)  # compiles
    study += ("--generations", 51)
    runs, image_seconds = {}, []
    for name, options in CASES.items():
        image_seconds.append(numpy_seconds(sample))
        runs[name] = min(tuner_command(*study, *options) for _ in range(3))
    # NumPy at its best, so that a busy moment cannot flatter a ratio.
    yardstick = min(image_seconds) * FITNESSES * IMAGES / CORES
    figures: dict[str, object] = {"numpy_seconds": yardstick}
    for name, best in runs.items():
        figures[name] = {
            "seconds": best.seconds,
            "speedup": yardstick / best.seconds,
            "peak_mb": best.peak_mb,
            "evaluations": best.result["evaluations"],
            "distinct": best.result["distinct"],
        }
    with tempfile.TemporaryDirectory() as folder:
        tuner_command(*study, folder=folder)
        second = tuner_command(*study, "--search-seed", 1, folder=folder)
    return figures | {"second_study_on_the_same_images_s": second.seconds}
