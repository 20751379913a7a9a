"""Each baseline against a slow and obvious version of it, or against a case worked by hand."""

import colorsys
from itertools import combinations, product

import numpy as np
import pytest
from scipy import ndimage
from skimage.color import rgb2hsv, rgb2lab, rgb2xyz
from skimage.feature import graycomatrix, graycoprops, hog, local_binary_pattern
from skimage.filters import gabor_kernel

import tuner
from tests import naive
from tests.textures import texture
from tuner.datasets.catalog import load_dataset
from tuner.descriptors.baselines import wavelets
from tuner.descriptors.baselines.binary import colour_contrast
from tuner.descriptors.baselines.channels import rgb

IMAGE = texture(1, (36, 41))
RGB, [GREY] = naive.planes(IMAGE)
R, G, B = RGB


any_image = pytest.mark.parametrize(
    "image",
    [
        IMAGE,
        np.random.default_rng(0).integers(0, 256, (70, 67, 3), np.uint8),
        np.random.default_rng(0).integers(0, 7, (33, 12, 3), np.uint8),  # dark, with many ties
        np.random.default_rng(0).uniform(0, 255, (5, 23, 3)),
    ],
    ids=["texture", "noise", "dark", "deep"],
)


def describe(name, image=IMAGE):
    return tuner.features([image], descriptor=name, jobs=1).values[0]


def uniform_lbp(centres, neighbours):
    ring = naive.circle(neighbours[None], 16, 2, 2)[:, 0]
    bins = []
    for bits in (ring - centres[2:-2, 2:-2] > -1e-9).reshape(16, -1).T:
        starts = np.flatnonzero(bits & ~np.roll(bits, 1))
        if len(starts) == 1:
            bins.append((bits.sum() - 1) * 16 + starts[0])
        else:
            bins.append(242 if len(starts) else 240 + bits[0])
    return naive.histogram(np.array(bins), 243)


@pytest.mark.parametrize(
    ("name", "planes"),
    [
        ("lbp-l", [GREY]),
        ("lbp-rgb", RGB),
        ("lbp-lab", np.moveaxis(rgb2lab(IMAGE), 2, 0)),
        ("lbp-i1i2i3", [(R + G + B) / 3, (R - B) / 2, (2 * G - R - B) / 4]),
    ],
)
def test_lbp_in_each_colour_space(name, planes):
    np.testing.assert_allclose(describe(name), np.hstack([uniform_lbp(p, p) for p in planes]))


@pytest.mark.parametrize(
    "image",
    [
        IMAGE,
        IMAGE // 64 + 200,  # ties everywhere
        np.dstack([IMAGE[..., 0]] * 3),
        np.indices((20, 20, 3)).sum(axis=0).astype(np.uint8),  # ramps, one level apart
        np.random.default_rng(0).uniform(0, 255, (20, 23, 3)),
        254 + np.random.default_rng(0).uniform(0, 1e-5, (20, 23, 3)),  # too fine for float32
        texture(2, (38, 270)),  # several tiles
    ],
)
def test_oclbp_takes_its_centre_from_one_channel_and_its_ring_from_another(image):
    planes, _ = naive.planes(image)
    pairs = [*zip(planes, planes, strict=True), *combinations(planes, 2)]
    expected = np.hstack([uniform_lbp(*pair) for pair in pairs])
    np.testing.assert_allclose(describe("oclbp", image), expected)


def lcc(image):
    colours, [grey] = naive.planes(image)
    around, centre = naive.circle(colours, 16, 2, 2).mean(axis=0), colours[:, 2:-2, 2:-2]
    norms = np.linalg.norm(around, axis=0) * np.linalg.norm(centre, axis=0)
    cosines = np.divide((around * centre).sum(axis=0), norms, np.ones_like(norms), where=norms > 0)
    bins = (np.arccos(cosines.clip(max=1)) / (np.pi / 4) * 256).astype(int)
    return np.hstack([uniform_lbp(grey, grey), naive.histogram(bins.clip(max=255), 256)])


def test_lcc_is_lbp_and_the_angle_to_the_mean_of_the_ring():
    image = IMAGE.copy()
    image[10, 10], image[20, 20] = (255, 0, 0), 0  # beyond the last bin's angle, and black
    assert lcc(image)[-1] > 0
    np.testing.assert_allclose(describe("lcc", image), lcc(image), rtol=1e-6)


@pytest.mark.parametrize(("name", "in_float64"), [("kth-tips2b", 67.99), ("usptex", 84.64)])
def test_lcc_on_photographs(real_data, name, in_float64):
    samples = load_dataset(name, real_data).samples
    for sample in samples[:: len(samples) // 5]:
        image = sample.source.read()
        np.testing.assert_allclose(describe("lcc", image), lcc(image), rtol=1e-6)
    found = tuner.evaluate(name, data=real_data, descriptor="lcc")
    assert found.accuracy == pytest.approx(in_float64, abs=0.01)


def test_lcc_with_an_8_bit_grey_scores_as_an_independent_reconstruction(real_data):
    @tuner.tunable()
    def rounded_lcc(image):
        grey = (image @ [0.299, 0.587, 0.114] + 0.5).astype(np.uint8)
        codes = local_binary_pattern(grey, 16, 2, "nri_uniform")[2:-2, 2:-2].astype(int)
        return np.hstack([naive.histogram(codes, 243), colour_contrast(rgb(image[None]))[0]])

    found = tuner.evaluate("usptex", data=real_data, descriptor=rounded_lcc)
    assert found.accuracy == pytest.approx(84.90, abs=0.2)


@any_image
def test_lab_equals_scikit_images(image):
    expected = [uniform_lbp(plane, plane) for plane in np.moveaxis(rgb2lab(image / 255), 2, 0)]
    np.testing.assert_allclose(describe("lbp-lab", image), np.hstack(expected))


@any_image
def test_hue_and_value_equal_scikit_images_even_at_halves(image):
    hue, _, value = np.moveaxis(255 * rgb2hsv(image / 255) + 0.5, 2, 0).astype(int)
    expected = np.hstack([naive.histogram(hue, 256), naive.histogram(value, 256)])
    np.testing.assert_allclose(describe("hist-hv", image), expected, rtol=1e-6)


@any_image
def test_chromaticity_moments_equal_those_of_scikit_images_xyz(image):
    xyz = rgb2xyz(np.where(image.any(axis=2, keepdims=True), image / 255, 1)).reshape(-1, 3)
    cells = (np.floor(100 * xyz[:, :2] / xyz.sum(axis=1, keepdims=True)) + 0.5) / 100
    terms = [(x, y, x * y, x * x, y * y) for x, y in (np.unique(cells, axis=0).T, cells.T)]
    expected = np.hstack([np.mean(own, axis=1) for own in terms])
    np.testing.assert_allclose(describe("chromaticity-moments", image), expected, rtol=1e-6)


@any_image
def test_cooccurrence_equals_scikit_images(image):
    expected = [
        graycoprops(graycomatrix(levels, [1], np.arange(4) * np.pi / 4, 32, True), name).mean()
        for levels in np.moveaxis(image + 0.5, 2, 0).astype(np.uint8) // 8
        for name in ("contrast", "correlation", "energy", "entropy", "homogeneity")
    ]
    np.testing.assert_allclose(describe("cooccurrence-rgb", image), expected, rtol=1e-6)


@any_image
def test_hog_equals_scikit_images(image):
    height, width = (side // 3 for side in image.shape[:2])
    grey = image[: 3 * height, : 3 * width] @ [299, 587, 114] / 1000
    expected = hog(grey, 9, (height, width), (3, 3), "L2-Hys")
    np.testing.assert_allclose(describe("hog", image), expected, rtol=1e-5)


def test_histograms_of_one_colour():
    image = np.full((4, 4, 3), (200, 100, 40), np.uint8)
    hue = round(255 * colorsys.rgb_to_hsv(200, 100, 40)[0])
    peaks = {
        "hist-l": [123],
        "hist-rgb": [200, 100, 40],
        "hist-hv": [hue, 200],
        "hist-chromaticity": [150, 75, 30],
    }
    for name, bins in peaks.items():
        np.testing.assert_array_equal(describe(name, image), np.eye(256)[bins].ravel())


def test_chromaticity_moments_count_cells_and_then_pixels():
    image = np.array([[(255, 255, 0), (0, 0, 0), (0, 0, 0), (90, 90, 90)]], np.uint8)
    x, y = 0.315, 0.325  # the cell of D65's white
    grey = np.array([x, y, x * y, x * x, y * y])
    x, y = 0.415, 0.505  # and of sRGB's yellow
    yellow = np.array([x, y, x * y, x * x, y * y])
    expected = np.hstack([(yellow + grey) / 2, (yellow + 3 * grey) / 4])
    np.testing.assert_allclose(describe("chromaticity-moments", image), expected, rtol=1e-6)


def test_cooccurrence_of_stripes():
    stripes = np.tile(np.array([0, 16], np.uint8), (8, 4))  # levels 0 and 2
    # Three directions always cross a stripe's edge, and one never does.
    expected = [3, -0.5, np.sqrt(0.5), np.log(2), (3 / 5 + 1) / 4]
    np.testing.assert_allclose(describe("cooccurrence-l", stripes), expected, rtol=1e-6)
    red = np.dstack([stripes, 0 * stripes, 0 * stripes])
    flat = [0, 1, 1, 0, 1]
    np.testing.assert_allclose(describe("cooccurrence-rgb", red), expected + 2 * flat, rtol=1e-6)


def test_hog_of_a_ramp_has_one_orientation_in_every_cell():
    ramp = np.tile(np.arange(32, dtype=np.uint8), (31, 1))
    np.testing.assert_allclose(describe("hog", ramp), np.tile(np.eye(9)[0] / 3, 9), atol=1e-4)


@any_image
def test_granulometry_equals_scipys_openings_and_closings(image):
    expected = []
    operations = ndimage.grey_opening, ndimage.grey_closing
    for plane, operation, length in product(naive.planes(image)[0], operations, range(3, 29, 2)):
        lines = np.ones((1, length)), np.ones((length, 1)), np.eye(length), np.eye(length)[::-1]
        padded = np.pad(plane, 30, "symmetric")
        results = [operation(padded, footprint=line)[30:-30, 30:-30] for line in lines]
        expected.append(np.mean(results) / plane.mean())
    np.testing.assert_allclose(describe("granulometry", image), expected, rtol=1e-6)


def responses(plane, orientations):
    """(frequencies, orientations, H, W) by scikit-image's kernels, wrapped round the image."""
    found = []
    for period, turn in product((3, 6, 12, 24), range(orientations)):
        kernel = gabor_kernel(1 / period, np.pi * turn / orientations, n_stds=8)
        wrapped = np.zeros(plane.shape, complex)
        axes = zip(np.indices(kernel.shape), kernel.shape, plane.shape, strict=True)
        np.add.at(wrapped, tuple((i - size // 2) % side for i, size, side in axes), kernel)
        found.append(np.fft.ifft2(np.fft.fft2(plane - plane.mean()) * np.fft.fft2(wrapped)))
    return np.reshape(found, (4, orientations, *plane.shape))


@any_image
@pytest.mark.parametrize(("name", "kind"), [("gabor-rgb", 0), ("gabor-l", 1)])
def test_gabor_equals_scikit_images_filters(name, kind, image):
    planes = naive.planes(image)[kind]
    sizes = np.abs([responses(plane, 6) for plane in planes])
    expected = np.stack([sizes.mean(axis=(3, 4)), sizes.std(axis=(3, 4))], axis=-1)
    np.testing.assert_allclose(describe(name, image), expected.ravel(), 1e-5, 1e-6 * image.std())


def test_gist_averages_each_cell():
    sizes = np.abs([responses(plane[:, :40], 8) for plane in RGB])
    expected = sizes.reshape(3, 32, 4, 9, 4, 10).mean(axis=(3, 5))
    np.testing.assert_allclose(describe("gist-rgb", IMAGE[:, :40]), expected.ravel(), rtol=1e-4)


def test_opponent_gabor_equals_the_differences_of_responses():
    def rms(response):
        return np.sqrt(np.mean(np.abs(response) ** 2, axis=(-2, -1), keepdims=True))

    banks = np.array([responses(plane, 6) for plane in RGB])
    differences = [
        rms(first[m] - second[n])
        for first, second in combinations(banks / rms(banks), 2)
        for m, n in product(range(4), repeat=2)
        if abs(m - n) <= 1
    ]
    expected = np.concatenate([rms(banks), differences], axis=None)
    np.testing.assert_allclose(describe("gabor-opponent"), expected, rtol=1e-4)


def test_a_flat_deep_image_has_no_opponent_features():
    assert not describe("gabor-opponent", np.full((15, 18, 3), (1, 12345, 999), np.uint16)).any()


def subbands(planes):
    """For each scale, (planes, 6, H, W): the complex subbands whose magnitudes are the features."""
    for bands in wavelets.scales(planes):
        [_, steep], [level, diagonal] = (np.split(half, 2, 2) for half in np.split(bands, 2, 1))
        details = np.stack([level, diagonal, steep], axis=1) / np.sqrt(2)
        upper = details[..., ::2, ::2] + 1j * details[..., ::2, 1::2]
        lower = details[..., 1::2, 1::2] - 1j * details[..., 1::2, ::2]
        yield np.concatenate([upper - lower, (upper + lower)[:, ::-1]], axis=1)


def energies(image):
    """(scales, orientations)"""
    return np.array([(abs(bands[0]) ** 2).sum(axis=(1, 2)) for bands in subbands(image[None])])


def test_dtcwt_gives_the_mean_and_deviation_of_each_subbands_magnitude():
    found = [(s.mean(axis=(2, 3)), s.std(axis=(2, 3))) for s in map(abs, subbands(RGB))]
    expected = np.transpose(found, (2, 0, 3, 1))
    np.testing.assert_allclose(describe("dtcwt-rgb"), expected.ravel(), rtol=1e-6)


def test_the_q_shift_filter_is_orthonormal_with_a_quarter_sample_delay():
    taps = wavelets.SHIFT_LOW
    np.testing.assert_allclose(np.correlate(taps, taps, "full")[9::2], np.eye(5)[0], atol=1e-7)
    assert taps.sum() == pytest.approx(np.sqrt(2))
    middle = np.pi / 4  # of the pass band
    lead = np.angle(taps @ np.exp(-1j * middle * (np.arange(10) - 4.5))) / middle
    assert lead == pytest.approx(0.25, abs=0.05)


def test_dtcwt_equals_the_dtcwt_package():
    """Its mean magnitudes: version 0.14.0, with the filters near_sym_a and qshift_06."""
    expected = [
        [45.498, 49.119, 42.473, 41.862, 46.109, 46.118],
        [53.558, 36.070, 37.052, 42.805, 46.141, 57.266],
        [53.426, 39.227, 38.013, 46.336, 28.910, 93.861],
        [77.410, 47.707, 63.105, 46.885, 38.573, 60.060],
    ]
    image = np.arange(50 * 37).reshape(50, 37) ** 2 % 251
    np.testing.assert_allclose(describe("dtcwt-l", image)[::2], np.ravel(expected), atol=1e-3)


def test_dtcwt_keeps_the_energy_of_details_and_ignores_brightness():
    noise = np.random.default_rng(0).normal(size=(128, 128))
    assert energies(noise).sum() == pytest.approx((noise**2).sum(), rel=0.03)
    np.testing.assert_allclose(energies(noise + 100), energies(noise), rtol=1e-4)


def test_dtcwt_changes_far_less_with_shifts_than_one_of_its_trees():
    impulses = np.array([np.pad([[1.0]], ((56 + s, 71 - s), (60, 67))) for s in range(16)])
    for bands in subbands(impulses):
        one_tree = (bands[:, :3] + bands[:, :2:-1]).real
        dual, single = ((abs(b) ** 2).sum(axis=(1, 2, 3)) for b in (bands, one_tree))
        assert np.ptp(dual) / dual.mean() < np.ptp(single) / single.mean() / 5


@pytest.mark.parametrize("band", range(6))
def test_dtcwt_tells_six_orientations_apart(band):
    y, x = np.indices((128, 128))
    angle = np.radians(15 + 30 * band)  # of the stripes, anticlockwise as the image is seen
    found = energies(np.cos(2 * np.pi * 0.11 * (x * np.sin(angle) + y * np.cos(angle))))
    assert np.unravel_index(found.argmax(), found.shape) == (2, band)
    assert found[2, 5 - band] < found.max() / 5  # in a real transform the two would be equal
