"""The default commands against an earlier release, whose source is in the folder $TUNER_BEFORE.

Each is a whole process, from an empty store and cache with the kernels compiled. The two versions
take turns, and must give the same trials and accuracies. RawFooT is its synthetic stand-in.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.entrances import write_classes
from benchmarks.timing import Run, process, real_data, stand_in

ROOT = Path(__file__).parent.parent
ONE_IMAGE = """
import json, sys, timeit, numpy as np, tuner
from pathlib import Path
photos = [tuner.read_image(f) for f in sorted(Path(sys.argv[1]).rglob("*_col.png"))[::60]]
noise = np.random.default_rng(0).integers(256, size=(200, 200, 3), dtype=np.uint16)
sets = {
    "200 x 200": photos,
    "31 x 31": [image[:31, :31].copy() for image in photos],
    "16-bit": [image * np.uint16(256) + noise for image in photos if image.shape == noise.shape],
}
def seconds(images):
    call = lambda: [tuner.eclmp(image, (66.7373, 32.5745, 5.1321, 2.6885)) for image in images]
    return min(timeit.repeat(call, number=1, repeat=30)) / len(images)
print(json.dumps({name: seconds(images) for name, images in sets.items()}))
"""


def _both(*args: object, stores: Path | None = None) -> Iterator[Run]:
    """The earlier release's run, then this one's."""
    for name, source in (("before", os.environ["TUNER_BEFORE"]), ("now", ROOT)):
        if folder := stores and stores / name:
            folder.mkdir(parents=True, exist_ok=True)
        with mock.patch.dict(os.environ, PYTHONPATH=str(source)):
            yield process("-P", *args, folder=folder)


def _answers(result: dict[str, Any]) -> object:
    if "rows" in result:
        return {
            row["held_out"]["descriptor"]: row["held_out"]["accuracy"] for row in result["rows"]
        }
    if analysis := result["analysis"]:
        return [(c["conversion"], c["normalization"], c["costs"]) for c in analysis["combinations"]]
    accuracy = result["held_out"] and result["held_out"]["accuracy"]
    return result["params"], result["distinct"], result["history"], accuracy


def _command(*args: object, stores: Path | None = None) -> dict[str, object]:
    before, now = _both("-m", "tuner", *args, "--json", stores=stores)
    figures = {
        "before_s": before.seconds,
        "now_s": now.seconds,
        "speedup": before.seconds / now.seconds,
        "before_mb": before.peak_mb,
        "now_mb": now.peak_mb,
        "same_answers": _answers(before.result) == _answers(now.result),
    }
    print(*args, figures, file=sys.stderr, flush=True)
    return figures


def measure() -> dict[str, object]:
    if not os.environ.get("TUNER_BEFORE"):
        sys.exit("Set TUNER_BEFORE to a folder that holds the source of an earlier release.")
    data = real_data()
    usptex, kth = (("--dataset", name, "--data", data) for name in ("usptex", "kth-tips2b"))
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        tiny = write_classes(home / "tiny", 3, 6, (62, 62))
        for command in ("ga", "auto", "compare", "analyze"):
            list(_both("-m", "tuner", command, "--dataset", tiny))  # compiles
        before, now = (run.result for run in _both("-c", ONE_IMAGE, data))
        figures: dict[str, object] = {
            name: {"ms": 1e3 * now[name], "speedup": before[name] / now[name]} for name in now
        }
        small = write_classes(home / "small", 11, 12, (97, 151))
        many = write_classes(home / "many", 1000, 4, (64, 64))
        rawfoot = ("ga", "--dataset", "rawfoot", "--data", stand_in(home))
        return figures | {
            "ga": _command("ga", *usptex, "--generations", 51, "--no-evaluate"),
            "auto": _command("auto", *usptex),
            "compare": _command("compare", *kth),
            "analyze": _command("analyze", "--dataset", small),
            "1,000 classes": _command("ga", "--dataset", many, "--q", 16),
            "rawfoot": _command(*rawfoot, stores=home / "stores"),
            "rawfoot, another seed": _command(*rawfoot, "--seed", 1, stores=home / "stores"),
        }
