"""Runs the main commands of the installed tuner on a few small images, in the working folder."""

import json
import re
import subprocess
import sys
from http.client import HTTPConnection
from importlib import import_module
from pathlib import Path

import numpy as np
from PIL import Image

from tuner.report.formats import FORMATS

TUNER = [sys.executable, "-m", "tuner"]


def run(command: str) -> str:
    print("tuner", command, flush=True)
    done = subprocess.run([*TUNER, *command.split()], capture_output=True, text=True, timeout=600)
    if done.returncode:
        sys.exit(f"Exit status {done.returncode}:\n{done.stderr}")
    return done.stdout


def write_images() -> None:
    random = np.random.default_rng(0)
    for spread in (60, 64, 68):
        Path(f"images/{spread}").mkdir(parents=True)
        for index in range(8):
            pixels = random.integers(0, spread, (32, 32, 3), np.uint8)
            Image.fromarray(pixels).save(f"images/{spread}/{index}.png")


def check_dashboard(winner: dict[str, float]) -> None:
    print("tuner dashboard", flush=True)
    command = [*TUNER, "dashboard", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.findall(r":(\d+)/", server.stdout.readline())[0])
            answers = {}
            for path in ("/api/studies/1", "/api/studies/1/param_importances"):
                connection = HTTPConnection("127.0.0.1", port, timeout=120)
                connection.request("GET", path)
                answers |= json.load(connection.getresponse())
        finally:
            server.terminate()
    assert "reason" not in answers, answers["reason"]
    best = answers["best_trials"][0]["params"]
    assert {each["name"]: each["param_internal_value"] for each in best} == winner
    assert answers["param_importances"][0]


write_images()
study = json.loads(run("ga --dataset images --q 8 --generations 5 --study ga --json"))
assert list(Path("kernels").rglob("*.nbc")), "the kernel cache does not work with this numba"
run("tpe --dataset images --q 8 --trials 30")
run("auto --dataset images")
run("evaluate --study ga")
run("analyze --dataset images --plots plots")
for format in FORMATS:
    run(f"export ga --format {format} --output export.{'tex' if format == 'latex' else format}")
run("report ga --plots pdf")
run("predict images/60 --study ga")
check_dashboard(study["params"])
run("delete ga")
for extra in ("psycopg", "tuner.parallel.cluster"):
    import_module(extra)
