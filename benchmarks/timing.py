"""What the benchmarks share: clocks, the data folder and the NumPy yardstick."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count

from tests import naive
from tuner.datasets.named.stand_in import write_stand_in

BETAS = (66.7373, 32.5745, 5.1321, 2.6885)
CORES = cpu_count()
# Keeps glibc from returning NumPy's temporaries to the system, which would slow the yardstick.
MALLOC = dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), "1000000000")


class Run(NamedTuple):
    seconds: float
    peak_mb: float
    output: str

    @property
    def result(self) -> Any:
        return json.loads(self.output)


def real_data() -> Path:
    if not (folder := os.environ.get("TUNER_TEST_DATA")):
        sys.exit("Set TUNER_TEST_DATA to a folder that holds USPtex and KTH-TIPS2-b.")
    return Path(folder).resolve()


def stand_in(scratch: Path) -> Path:
    """RawFooT's synthetic stand-in: the folder $TUNER_STAND_IN, or else a new one of 4 GB."""
    if folder := os.environ.get("TUNER_STAND_IN"):
        return Path(folder).resolve()
    write_stand_in(scratch / "stand-in", 68)
    return scratch / "stand-in"


def best_of(repeats: int, call: Callable[[], object]) -> float:
    """Seconds, after one call to warm up."""
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def numpy_seconds(images: Sequence[np.ndarray]) -> float:
    """What vectorised NumPy takes for one image, on one core."""
    return best_of(3, lambda: [naive.eclmp(image, BETAS) for image in images]) / len(images)


def process(*args: object, folder: str | Path | None = None) -> Run:
    """Runs Python with these arguments. Without a `folder`, the store and its cache are empty."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as errors:
        home = Path(folder or scratch)
        env = {name: value for name, value in os.environ.items() if name not in MALLOC}
        env |= {"TUNER_STORAGE": str(home / "tuner.db"), "TUNER_CACHE": str(home / "cache")}
        # A small parent in between, because a child's peak starts from that of its parent.
        command = [sys.executable, "-S", "-c", _WATCHER, sys.executable, *map(str, args)]
        done = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=errors, text=True)
        if done.returncode:
            errors.seek(0)
            raise RuntimeError(f"{args} failed:\n{errors.read()}")
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, figures.split())
    return Run(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, output)


def tuner_command(*args: object, folder: str | Path | None = None) -> Run:
    return process("-m", "tuner", *args, folder=folder)


_WATCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_maxrss}")
sys.exit(status != 0)
"""
