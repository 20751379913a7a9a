"""`tuner ga` on USPtex as a process, against as many NumPy fitnesses shared by the cores."""

import tempfile

from benchmarks.timing import CORES, numpy_seconds, real_data, tuner_command
from tuner.datasets.catalog import load_dataset

CASES = {"default": (), "q16": ("--q", 16), "another_search_seed": ("--search-seed", 1)}


def measure() -> dict[str, object]:
    sample = [s.source.read() for s in load_dataset("usptex", real_data()).samples[::60]]
    tuner_command("ga", "--dataset", "demo", "--generations", 1)  # compiles
    study = ("ga", "--dataset", "usptex", "--data", real_data(), "--json")
    runs, image_seconds = {}, []
    with tempfile.TemporaryDirectory() as kept:
        for name, options in CASES.items():
            image_seconds.append(numpy_seconds(sample))
            runs[name] = tuner_command(*study, *options, folder=None if name == "q16" else kept)
    figures: dict[str, object] = {}
    for name, run in runs.items():
        described = run.result["evaluations"] * len(run.result["data"]["tuning_set"])
        # NumPy at its best, so that a busy moment cannot flatter a ratio.
        yardstick = min(image_seconds) * described / CORES
        figures[name] = {
            "seconds": run.seconds,
            "numpy_seconds": yardstick,
            "speedup": yardstick / run.seconds,
            "peak_mb": run.peak_mb,
            "evaluations": run.result["evaluations"],
            "distinct": run.result["distinct"],
        }
    return figures
