import pickle
import subprocess
import sys

import numpy as np
import pytest

import tuner
from tests.textures import texture
from tuner.datasets.views import View
from tuner.descriptors.baselines import BASELINES

LENGTHS = {
    "lcc": 499, "oclbp": 1458, "lbp-lab": 729, "lbp-l": 243, "lbp-i1i2i3": 729, "lbp-rgb": 729,
    "gabor-rgb": 144, "gabor-l": 48, "granulometry": 78, "gabor-opponent": 252, "dtcwt-rgb": 144,
    "gist-rgb": 1536, "hist-hv": 512, "hist-chromaticity": 768, "hist-rgb": 768,
    "chromaticity-moments": 10, "dtcwt-l": 48, "hog": 81, "hist-l": 256, "cooccurrence-rgb": 15,
    "cooccurrence-l": 5,
}  # fmt: skip
IMAGE = texture(0, (29, 34))

every_baseline = pytest.mark.parametrize("name", BASELINES)


def describe(name, image):
    return tuner.features([image], descriptor=name, jobs=1).values[0]


@every_baseline
@pytest.mark.filterwarnings("error")
def test_dull_and_tiny_images_give_finite_features_of_the_stated_length(name):
    side = BASELINES[name]().min_side
    flat = [np.full((15, 18, 3), value, np.uint8) for value in (0, 255, (200, 0, 0))]
    deep = np.full((15, 18, 3), 12345, np.uint16)
    for image in (*flat, deep, IMAGE[..., 0], IMAGE[:side, :side], IMAGE[:side], IMAGE[:8, :11]):
        values = describe(name, image)
        assert values.shape == (LENGTHS[name],)
        assert np.isfinite(values).all()


@every_baseline
def test_the_same_pixels_at_16_bits_give_the_same_features(name):
    np.testing.assert_allclose(describe(name, IMAGE * np.uint16(257)), describe(name, IMAGE))


@every_baseline
def test_a_region_is_described_as_its_crop_even_after_pickling(name):
    descriptor = pickle.loads(pickle.dumps(BASELINES[name]()))
    [found] = descriptor.features([View(IMAGE, np.array([(3, 5, 20, 17)], np.intp), "a")], {})
    np.testing.assert_allclose(found, describe(name, IMAGE[3:23, 5:22]))
    assert not np.allclose(found, describe(name, IMAGE))


@every_baseline
def test_an_images_features_do_not_depend_on_those_described_with_it(name):
    images = [IMAGE, IMAGE[::-1] // 3, IMAGE[:, ::-1], IMAGE / 1.5, IMAGE[:20], 0 * IMAGE, IMAGE]
    views, descriptor = [View.whole(image) for image in images], BASELINES[name]()
    alone = np.vstack([descriptor.features([view], {}) for view in views])
    np.testing.assert_array_equal(descriptor.features(views, {}), alone)


def test_listing_the_baselines_imports_nothing_slow():
    code = "import sys, tuner.descriptors.baselines; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy", "skimage"} & set(imported)
