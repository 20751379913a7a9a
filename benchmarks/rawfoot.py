"""`tuner ga` on the full-size synthetic stand-in for RawFooT. It needs 4 GB of disk."""

import tempfile
from pathlib import Path

from benchmarks.timing import CORES, numpy_seconds, tuner_command
from tuner.datasets.catalog import load_dataset
from tuner.datasets.named.stand_in import write_stand_in
from tuner.datasets.views import read_views


def measure() -> dict[str, object]:
    figures: dict[str, object] = {}
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "stand-in")
        write_stand_in(data, 68)
        samples = load_dataset("rawfoot", data).samples
        tiles = [tile for view in read_views(samples[::2503]) for tile in view.crops()]
        options = ("--dataset", "rawfoot", "--data", data, "--json")
        for q in (16, 256):
            yardstick = numpy_seconds(tiles) * len(samples) / CORES
            search = tuner_command("ga", *options, "--q", q, "--no-evaluate", folder=folder)
            # The study is finished, so this checks every file and evaluates.
            evaluation = tuner_command("ga", *options, "--q", q, folder=folder)
            figures[f"q{q}"] = {
                "tiles": len(samples),
                "tasks": len(evaluation.result["held_out"]["tasks"]),
                "search_s": search.seconds,
                "evaluation_s": evaluation.seconds,
                "numpy_features_s": yardstick,
                "speedup": yardstick / evaluation.seconds,
                "peak_mb": max(search.peak_mb, evaluation.peak_mb),
            }
        auto = tuner_command("auto", *options, folder=folder)
    return figures | {"auto": {"seconds": auto.seconds, "peak_mb": auto.peak_mb}}
