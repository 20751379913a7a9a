"""LBP histograms against scikit-image's, and the memory of the 30 Laplacian scores.

Both sides describe one synthetic 200 x 200 image of 8 bits on one thread. Ours starts from RGB;
scikit-image is handed the grey image. The scores are a whole `analyze(svm=False)` in a process of
its own, on 32,400 synthetic patches with the longest features of the paper. Its peak includes the
images (94 MB), Python and the libraries. That part needs Linux or macOS.
"""

import resource
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import tuner
from tuner.datasets.views import View
from tuner.descriptors.catalog import find_descriptor

CLASSES, IMAGES_PER_CLASS, SIDE = 24, 54, 5 * 31  # 25 patches an image
LONGEST = "lbp-hf:8x1+24x3"


def texture(seed: int, side: int, grain: int = 2) -> np.ndarray:
    noise = np.random.default_rng(seed).integers(0, 256, (side + grain, side + grain, 3))
    shifts = [noise[y : y + side, x : x + side] for y in range(grain) for x in range(grain)]
    return (sum(shifts) // grain**2).astype(np.uint8)


def speed(points: int, radius: int) -> dict[str, float]:
    from skimage.feature import local_binary_pattern

    image = texture(0, 200)
    grey = (image @ [0.299, 0.587, 0.114]).round().astype(np.uint8)
    views = [View.whole(image)]
    riu2, hf = (find_descriptor(f"lbp-{kind}:{points}x{radius}") for kind in ("riu2", "hf"))
    calls = {
        "riu2": lambda: riu2.features(views, {}),
        "hf": lambda: hf.features(views, {}),
        "scikit_image": lambda: np.bincount(
            local_binary_pattern(grey, points, radius, "uniform").astype(np.intp).ravel()
        ),
    }
    ms = {
        name: 1e3 * min(timeit.repeat(call, number=5, repeat=15)) / 5
        for name, call in calls.items()
    }
    found = {f"{name}_ms": value for name, value in ms.items()}
    found |= {f"{name}_speedup": ms["scikit_image"] / ms[name] for name in ("riu2", "hf")}
    return {f"{points}x{radius}_{name}": value for name, value in found.items()}


def laplacian_scores() -> dict[str, float]:
    labels = [index % CLASSES for index in range(CLASSES * IMAGES_PER_CLASS)]
    images = [texture(index, SIDE, 1 + label % 3) for index, label in enumerate(labels)]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        record = tuner.analyze(
            images, labels, descriptor=LONGEST, svm=False, storage=Path(folder, "store.db")
        )
        seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    return {
        "laplacian_patches": record.analysis.patches,
        "laplacian_features": record.analysis.features,
        "laplacian_s": seconds,
        "laplacian_peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6,
    }


def measure() -> dict[str, float]:
    speeds = speed(8, 1) | speed(24, 3)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return speeds | fresh.submit(laplacian_scores).result()
