"""The wide descriptor's blocks, against plain NumPy and SciPy."""

import pickle

import numpy as np
import pytest
from scipy.linalg import logm
from scipy.ndimage import correlate

import tuner
from tests import naive
from tests.textures import labelled, texture
from tuner.datasets.views import View
from tuner.descriptors.covariances import CovarianceBlock
from tuner.descriptors.wide import wide_descriptor
from tuner.kernels import covariances as kinds

WIDE = wide_descriptor()
BLOCKS = {block.record.name: block for block in WIDE.blocks}
COVARIANCES = [name for name, block in BLOCKS.items() if isinstance(block, CovarianceBlock)]
NO_BLOCKS = {block.record.weight: 0 for block in WIDE.blocks}


def vector(name, image, *setting):
    return BLOCKS[name].describe([View.whole(image)], [setting])[0].dense()[0]


def naive_measurements(plane, step):
    def moved(down, across):
        return np.roll(plane, (-down * step, -across * step), (0, 1))

    x, y = moved(0, 1) - moved(0, -1), moved(1, 0) - moved(-1, 0)
    xx, yy = moved(0, 1) + moved(0, -1) - 2 * plane, moved(1, 0) + moved(-1, 0) - 2 * plane
    xy = (moved(1, 1) + moved(-1, -1) - moved(1, -1) - moved(-1, 1)) / 2
    across = (xx * x**2 + yy * y**2 + xy * x * y) / (x**2 + y**2 + 1e-6)
    return {
        kinds.VALUE: plane, kinds.X: x, kinds.Y: y, kinds.XX: xx, kinds.YY: yy, kinds.XY: xy,
        kinds.LAPLACIAN: xx + yy, kinds.GRADIENT: np.hypot(x, y),
        kinds.SADDLE: np.hypot(xx - yy, xy), kinds.ACROSS: across, kinds.ALONG: xx + yy - across,
    }  # fmt: skip


def naive_covariance_vector(block, image, contrast):
    n = block.shrink
    height, width = image.shape[0] // n, image.shape[1] // n
    rgb = image[: height * n, : width * n].reshape(height, n, width, n, 3).mean((1, 3))
    rgb = rgb / (rgb.mean((0, 1)) + 2) if block.relative else np.sqrt(rgb / 32)
    mixed = (rgb - rgb.mean((0, 1))) @ np.array([[0.299, 3, 1.5], [0.587, -3, 1.5], [0.114, 0, -3]])
    rows = []
    for index, scale, kind, rooted in block.measurements:
        plane = np.pad(mixed[..., index], 16, "edge")
        for done in range(scale):
            taps = np.insert([0.25, 0.5, 0.25], [1, 2] * (2**done - 1), 0)
            plane = correlate(plane, np.outer(taps, taps))
        values = naive_measurements(plane, 2**scale)[kind][16:-16, 16:-16].ravel()
        rows.append(np.sqrt(abs(values)) if rooted else values)
    identity = np.eye(len(rows))
    log = logm(np.cov(rows, bias=True) + 1e-4 * identity)
    shape = (log - identity * log.trace() / len(rows)) * np.where(identity, 0.175, 0.5)
    return np.append(shape[np.tril_indices(len(rows))], log.trace() * 0.125 * contrast)


@pytest.mark.parametrize("name", COVARIANCES)
@pytest.mark.parametrize("shape", [(23, 37), (150, 131)])
def test_covariance_blocks_follow_their_definition(name, shape):
    image = texture(1, shape)
    expected = naive_covariance_vector(BLOCKS[name], image, 0.5)
    np.testing.assert_allclose(vector(name, image, 0.5), expected, atol=3e-3)


@pytest.mark.parametrize("name", ["rgb", "chromaticity", "grey_world"])
def test_colour_histograms_follow_their_definition(name):
    image = texture(2, (20, 31), contrast=90)
    pixels = image.reshape(-1, 3).astype(float)
    points = {
        "rgb": pixels / 256,
        "chromaticity": (pixels[:, :2] + 1) / (pixels.sum(1, keepdims=True) + 3),
        "grey_world": np.minimum(pixels / (2.5 * (pixels.mean(0) + 1)), 1),
    }[name]
    counts, _ = np.histogramdd(points, 8, [(0, 1)] * points.shape[1])
    expected = counts.ravel() / len(pixels)
    np.testing.assert_allclose(vector(name, image, 8, "none"), expected)
    np.testing.assert_allclose(vector(name, image, 8, "sqrt"), np.sqrt(expected), rtol=1e-6)


def test_eclmp_is_a_point_of_the_space():
    image, betas = texture(3), (330, 100, 2.2, 1)
    params = WIDE.space.middle() | NO_BLOCKS | {"transform": "none", "q": 16}
    for name, beta in zip(list(BLOCKS)[:4], betas, strict=True):
        params |= {f"weight_{name}": 1, f"beta_{name}": beta}
    [features] = WIDE.features([View.whole(image)], params)
    np.testing.assert_allclose(features, naive.eclmp(image, betas), atol=1e-12)


def test_relative_blocks_survive_a_cast_and_absolute_ones_see_it():
    image = texture(4, (48, 48)).astype(float)

    def moved(name):
        return abs(vector(name, image, 1) - vector(name, image * (1, 0.7, 0.4), 1)).sum()

    assert moved("edges_1_4") < moved("absolute_edges_1_4") / 5


def test_a_region_is_described_like_its_crop_at_any_depth():
    image, params = texture(5, (40, 50)), WIDE.space.middle()
    regions = np.array([(3, 5, 21, 30), (33, 43, 7, 7)])
    crops = [View.whole(image[t : t + h, x : x + w].astype(float)) for t, x, h, w in regions]
    together = pickle.loads(pickle.dumps(WIDE)).features([View(image, regions, "both")], params)
    np.testing.assert_allclose(together, WIDE.features(crops, params), atol=1e-6)


@pytest.mark.parametrize("level", [0, 128, 255])
def test_flat_images_have_finite_features(level):
    image = np.full((7, 7, 3), level, np.uint8)
    assert np.isfinite(WIDE.features([View.whole(image)], WIDE.space.middle())).all()


@pytest.mark.parametrize(
    "options", [{"ga": tuner.GaOptions(population_size=10, max_generations=2)},
                {"search": "tpe", "trials": 12}],
)  # fmt: skip
def test_the_other_searches_tune_it(options):
    record = tuner.tune(*labelled(), descriptor="wide", **options)
    kept = {block.name for block in record.blocks if record.params[block.weight]}
    assert set(record.contributions) == kept
    assert record.comparison.reference.descriptor == record.settings.descriptor
    assert record.baseline.reference.descriptor == "eclmp"


def test_dropping_every_block_is_harmless():
    record = tuner.tune(*labelled(), descriptor="wide", search="random", trials=3, fixed=NO_BLOCKS)
    assert (record.tuning_score, record.held_out.accuracy, record.contributions) == (0, 25, {})


def test_too_many_bins_are_refused():
    with pytest.raises(tuner.TunerError, match="bins_rgb must be a whole number from 2 to 40"):
        tuner.auto(*labelled(), descriptor="wide", fixed={"bins_rgb": 41})
