"""Time and peak memory of each command and function, on small and large synthetic inputs."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.timing import BETAS, Run, process, tuner_command
from tests.textures import texture

BETA = ("--beta", ",".join(map(str, BETAS)))


def write_classes(folder: Path, classes: int, each: int, shape: tuple[int, int]) -> Path:
    for label in range(classes):
        (folder / f"{label:04}").mkdir(parents=True)
        grain, contrast = 0.6 + label % 17 / 8, 12 + label % 23 * 2
        strip = texture(label, (shape[0] * each, shape[1]), grain, contrast)
        for index, image in enumerate(np.split(strip, each)):
            Image.fromarray(image).save(folder / f"{label:04}/{index}.png", compress_level=1)
    return folder


def commands(home: Path) -> dict[str, tuple[object, ...]]:
    """In order: later commands use the studies of earlier ones."""
    patches = write_classes(home / "patches", 11, 40, (31, 31))
    odd = write_classes(home / "odd", 11, 12, (97, 151))
    many = write_classes(home / "many", 1000, 4, (64, 64))
    tenfold = write_classes(home / "tenfold", 191, 120, (128, 128))
    photo, deep = home / "photo.jpg", home / "deep.png"
    Image.fromarray(np.tile(texture(0, (1000, 1000)), (4, 6, 1))).save(photo, quality=90)
    noise = np.random.default_rng(0).integers(256, size=(2000, 2000), dtype=np.uint16)
    Image.fromarray(texture(1, noise.shape)[..., 0].astype(np.uint16) * 256 + noise).save(deep)
    small, big = ("--dataset", odd), ("--dataset", tenfold)
    return {
        "--help": ("--help",),
        "ga, demo": ("ga", "--dataset", "demo"),
        "ga, 11 classes of 31 x 31": ("ga", "--dataset", patches),
        "ga, 11 classes of 151 x 97": ("ga", *small, "--study", "small"),
        "ga --classifier lda, 11 classes": ("ga", *small, "--classifier", "lda", "--per-class", 6),
        "ga --q 16, 22,920 images": ("ga", *big, "--q", 16, "--study", "big"),
        "tpe, 11 classes": ("tpe", *small),
        "random, 20,000 trials": ("random", *small, "--trials", 20_000, "--study", "long"),
        "auto, 11 classes": ("auto", *small),
        "auto, 1,000 classes": ("auto", "--dataset", many),
        "evaluate --q 8, 11 classes": ("evaluate", *small, *BETA, "--q", 8),
        "evaluate --q 8, 22,920 images": ("evaluate", *big, *BETA, "--q", 8),
        "evaluate --q 256, 22,920 images": ("evaluate", *big, *BETA, "--q", 256),
        "evaluate, the blend with an SVM, 11 classes": (
            "evaluate",
            *small,
            "--descriptor",
            "blend",
            "--classifier",
            "svm",
        ),
        "compare, 11 classes": ("compare", *small),
        "features, 24 megapixels": ("features", photo, *BETA, "--output", home / "a.npy"),
        "features, 16-bit, 4 megapixels": ("features", deep, *BETA, "--output", home / "b.npy"),
        "features, 22,920 images": ("features", tenfold, *BETA, "--output", home / "c.npy"),
        "predict, one image": ("predict", odd / "0000/0.png", "--study", "small"),
        "predict, 4,000 against 11,460": ("predict", many, "--study", "big"),
        "list": ("list",),
        "show, 20,000 trials": ("show", "long"),
        "export, all studies": ("export", "--output", home / "studies.xlsx"),
        "report, 20,000 trials": ("report", "long", "--output", home / "long.html"),
        "report, 191 classes": ("report", "big", "--output", home / "big.html"),
        "data check, 22,920 images": ("data", "check", *big),
    }


def _figure(name: str, run: Run) -> str:
    figure = f"{run.seconds:.2f} s, {run.peak_mb:.0f} MB"
    print(f"{name}: {figure}", file=sys.stderr, flush=True)
    return figure


def measure() -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        asked = commands(home)
        for name in (
            "ga, demo",
            "auto, 11 classes",
            "compare, 11 classes",
            "features, 16-bit, 4 megapixels",
        ):
            tuner_command(*asked[name])  # compiles
        figures = {
            name: _figure(name, tuner_command(*args, folder=home)) for name, args in asked.items()
        }
        read = f"tuner.read_image({str(home / 'photo.jpg')!r})"
        calls = {
            "tuner.read_image, 24 megapixels": read,
            "tuner.eclmp, 24 megapixels": f"tuner.eclmp({read}, {BETAS})",
            "tuner.ga, 10 variables, 1,000 generations": (
                "tuner.ga(lambda x: x @ x, 10, max_stall_generations=1000)"
            ),
        }
        return figures | {
            name: _figure(name, process("-c", f"import tuner; {call}"))
            for name, call in calls.items()
        }
