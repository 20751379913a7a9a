"""ECLMP on one image against NumPy, 1-NN against SciPy, and the block sweep on more cores."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

import tuner
from benchmarks.timing import BETAS, CORES, best_of, numpy_seconds, real_data
from tests import naive
from tuner.datasets.catalog import load_dataset
from tuner.datasets.sampling import draw_per_class
from tuner.datasets.views import load_views
from tuner.descriptors.catalog import find_descriptor
from tuner.descriptors.mapped import beta_params
from tuner.parallel import Workers
from tuner.scoring.cache import BlockCache
from tuner.scoring.distances import cross_distances, first_nearest
from tuner.scoring.features import describe_samples

ECLMP = find_descriptor("eclmp")
PARAMS = beta_params(ECLMP.space, BETAS) | {"q": 16}


def one_image(images: list[np.ndarray]) -> dict[str, float]:
    theirs = numpy_seconds(images)
    ours = best_of(20, lambda: [tuner.eclmp(image, BETAS) for image in images]) / len(images)
    gaps = [abs(tuner.eclmp(image, BETAS) - naive.eclmp(image, BETAS)) for image in images]
    return {
        "ms": 1e3 * ours,
        "numpy_ms": 1e3 * theirs,
        "speedup": theirs / ours,
        "most_mass_misplaced": float(np.reshape(gaps, (-1, 256)).sum(axis=1).max() / 2),
    }


def neighbours(name: str) -> dict[str, float]:
    """The even samples against the odd ones. KTH-TIPS2-b's sizes differ, so it takes float32."""
    samples, terms = load_dataset(name, real_data()).samples, ECLMP.terms(PARAMS)
    sides = [describe_samples(samples[i::2], [terms], Workers())[0].blocks for i in (0, 1)]
    dense = [np.hstack([vectors.dense() for vectors in side]) for side in sides]
    pairs = [(*pair, 1.0) for pair in zip(*sides, strict=True)]

    def ours() -> np.ndarray:
        return first_nearest(cross_distances(pairs, (len(dense[0]), len(dense[1]))))

    def theirs() -> np.ndarray:
        return cdist(*dense, "cityblock").argmin(axis=1)

    seconds, scipy_seconds = best_of(10, ours), best_of(3, theirs)
    return {
        "ms": 1e3 * seconds,
        "scipy_ms": 1e3 * scipy_seconds,
        "speedup": scipy_seconds / seconds,
        "different_neighbours": int((ours() != theirs()).sum()),
    }


def scaling() -> dict[str, float]:
    dataset = load_dataset("usptex", real_data())
    samples = [dataset.samples[index] for index in draw_per_class(dataset, 2, 0)]
    views, space = load_views(samples, False, Workers()), ECLMP.space.adjusted(fixed={"q": 16})

    def sweep(jobs: int) -> None:
        cache = BlockCache(views, Workers(jobs))
        cache.expect(ECLMP.blocks, space, 1000)
        list(cache.locate([ECLMP.terms(space.middle())]))

    counts = [jobs for jobs in (1, 2, 4, 8, 16) if jobs <= CORES]
    seconds = {jobs: best_of(2, partial(sweep, jobs)) for jobs in counts}
    return {"one_core_s": seconds[1]} | {f"x{n}": seconds[1] / seconds[n] for n in counts[1:]}


def measure() -> dict[str, object]:
    def some(name: str, step: int) -> list[np.ndarray]:
        return [sample.source.read() for sample in load_dataset(name, real_data()).samples[::step]]

    kth = some("kth-tips2b", 30)
    noise = np.random.default_rng(0).random((200, 200, 3))
    images = {
        "200x200": kth,
        "128x128": some("usptex", 100),
        "31x31": [image[:31, :31].copy() for image in kth],
        "odd_width_151x97": [image[:97, :151].copy() for image in kth],
        "16_bit": [(image[:150] * 256.0 + 255 * noise[:150]).round() / 257 for image in kth[:8]],
        "exact_ramp": [np.tile(np.arange(200, dtype=np.uint8)[:, None], (200, 1, 3))],
    }
    return {
        "eclmp": {name: one_image(some) for name, some in images.items()},
        "nearest_neighbour": {name: neighbours(name) for name in ("usptex", "kth-tips2b")},
        "sweep": scaling(),
    }
