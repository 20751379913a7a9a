"""Runs the named benchmarks, or all: python -m benchmarks [NAME]..."""

import json
import os
import sys
from importlib import import_module

from benchmarks.timing import MALLOC

NAMES = (
    "kernels",
    "study",
    "store",
    "lbp",
    "entrances",
    "auto",
    "model",
    "folds",
    "rawfoot",
    "release",
    "searches",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"Unknown: {', '.join(unknown)}. Known: {', '.join(NAMES)}.")
    if not MALLOC.items() <= os.environ.items():  # glibc reads these as a process starts
        os.execve(sys.executable, sys.orig_argv, os.environ | MALLOC)
    for name in sys.argv[1:] or NAMES:
        figures = json.dumps({name: import_module(f"benchmarks.{name}").measure()})
        rounded = json.loads(figures, parse_float=lambda text: float(f"{float(text):.4g}"))
        print(json.dumps(rounded, indent=2), flush=True)
