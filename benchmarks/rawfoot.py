"""`tuner auto` on the full-size synthetic stand-in for RawFooT."""

import tempfile
from pathlib import Path

from benchmarks.timing import stand_in, tuner_command


def measure() -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        run = tuner_command(
            "auto", "--dataset", "rawfoot", "--data", stand_in(Path(folder)), "--json"
        )
    tasks = len(run.result["held_out"]["tasks"])
    return {"seconds": run.seconds, "peak_mb": run.peak_mb, "tasks": tasks}
