import io
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import tuner
from tests import naive
from tests.textures import texture
from tuner.datasets.views import View
from tuner.descriptors.catalog import find_descriptor
from tuner.descriptors.coarsening import finest_settings
from tuner.descriptors.mapped import beta_params

ECLMP = find_descriptor("eclmp")
BETAS = (66.7373, 32.5745, 5.1321, 2.6885)
UNDECIDABLE = 2.0**-52  # 2.2e-16: two steps of float64 for a mean between a half and one


def counts(features, shape, borders):
    """The whole numbers of pixels behind histograms that each drop a border of that image."""
    pixels = [[(shape[0] - 2 * border) * (shape[1] - 2 * border)] for border in borders]
    scaled = features.reshape(len(borders), -1) * pixels
    assert abs(scaled - scaled.round()).max() < 1e-9
    return scaled.round().astype(int)


def assert_bin_for_bin(ours, theirs, image, borders=(2, 3, 2, 3)):
    np.testing.assert_array_equal(*(counts(f, image.shape, borders) for f in (ours, theirs)))


def distance_to_threshold(differences, beta, q, code):
    """Of one pixel's mean of sigmoids, from where `code` turns into the next, to 28 digits."""
    exact = [Decimal(d) if abs(d) >= 1e-9 else 0 for d in differences]
    mean = sum(1 / (1 + (-d / Decimal(beta)).exp()) for d in exact) / len(exact)
    return abs(mean + Decimal("1e-12") - (int(code) + Decimal("0.5")) / (q - 1))


def assert_only_undecidable_pixels_differ(codes, channels, ring, beta, q):
    both = zip(np.divmod(codes, q), naive.eclmp_differences(channels, ring), strict=True)
    for ours, differences in both:
        theirs = naive.code(differences, beta, q)
        for row, column in np.argwhere(ours != theirs):
            low, high = sorted([ours[row, column], theirs[row, column]])
            assert high == low + 1
            assert distance_to_threshold(differences[:, row, column], beta, q, low) < UNDECIDABLE


def jpeg(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=40)
    return np.asarray(Image.open(file))


def hard_images():
    y, x = np.mgrid[:40, :45]
    coin = np.random.default_rng(0).random(x.shape)
    grey = {
        "flat": 0 * x + 77,
        "ramp": 3 * x,
        "diagonal ramp": x + y + 150,
        "checkerboard": (x + y) % 2 * 255,
        "coarse checkerboard": (x // 4 + y // 4) % 2 * 200 + 20,
        "black and white noise": (coin < 0.5) * 255,
        "faint noise": (coin < 0.5) + 200,
        "dots": (coin < 0.05) * 255,
    }
    images = {name: np.dstack([plane] * 3).astype(np.uint8) for name, plane in grey.items()}
    photo = texture(1, x.shape)
    return images | {
        "colour ramp": np.dstack([5 * x, 2 * y, 255 - x]).astype(np.uint8),
        "JPEG sky": jpeg(np.dstack([100 + y // 4, 140 + x // 8, 200 + y // 9]).astype(np.uint8)),
        "texture": photo,
        "dark": photo // 20,
        "clipped": np.clip(2.2 * photo, 0, 255).astype(np.uint8),
        "16-bit": (200 * 257.0 + photo) / 257,
        "flat but for rounding": 100 + 1e-13 * photo.astype(float),
    }


def check_sweep(image, step, levels):
    for block, (channels, ring) in zip(
        ECLMP.blocks, [(c, r) for c in naive.planes(image) for r in naive.RINGS], strict=True
    ):
        betas = ECLMP.space[block.record.parameters[0]].values[::step]
        settings = [(beta, q) for beta in betas for q in levels]
        swept = block.describe([View.whole(image)], settings)
        for (beta, q), vectors in zip(settings, swept, strict=True):
            ours, codes = vectors.dense()[0], naive.eclmp_map(channels, ring, beta, q)
            if not np.array_equal(np.rint(ours * codes.size), np.bincount(codes.flat, None, q * q)):
                codes = block.coding_map(image, (beta, q))
                assert_only_undecidable_pixels_differ(codes, channels, ring, beta, q)
            assert_bin_for_bin(ours, naive.histogram(codes, q * q), image, [ring[1]])


def test_one_pixel_in_the_next_bin_is_not_excused():
    channels, ring = naive.planes(texture(4))[1], naive.RINGS[0]
    codes = naive.eclmp_map(channels, ring, 3, 16)
    assert_only_undecidable_pixels_differ(codes, channels, ring, 3, 16)
    codes[5, 5] ^= 1
    with pytest.raises(AssertionError, match="distance_to_threshold"):
        assert_only_undecidable_pixels_differ(codes, channels, ring, 3, 16)


@pytest.mark.parametrize("name", hard_images())
def test_sweeps_match_the_equations(name):
    check_sweep(hard_images()[name], step=4, levels=(8, 16, 17, 256))


@pytest.mark.parametrize("change", [lambda x: x, lambda x: x // 16, jpeg])
def test_photographs_match_the_equations(real_data, change):
    image = tuner.read_image(real_data / "usptex" / "c042_001.png")
    check_sweep(change(image), step=9, levels=(8, 256))


@given(
    seed=st.integers(0, 2**16),
    shape=st.tuples(st.integers(7, 70), st.integers(7, 70)),
    contrast=st.sampled_from([0.4, 5, 40, 400]),
    exponents=st.tuples(*[st.floats(-1, 5)] * 2, *[st.floats(-4, 3)] * 2),
    q=st.integers(2, 256),
)
def test_any_size_betas_and_q(seed, shape, contrast, exponents, q):
    image, betas = texture(seed, shape, contrast=contrast), [10**e for e in exponents]
    assert_bin_for_bin(tuner.eclmp(image, betas, q), naive.eclmp(image, betas, q), image)


@given(
    points=st.integers(2, 70),
    r_out=st.sampled_from([1, 1.5, 2.7, 4, 9, 32]),
    fraction=st.sampled_from([0.25, 0.5, 0.9]),
    beta=st.sampled_from([0.01, 1, 300]),
)
def test_any_ring(points, r_out, fraction, beta):
    image, rings = texture(3, (70, 99)), [(points, r_out, r_out * fraction)]
    ours = tuner.eclmp(image, [beta, beta], rings=rings)
    theirs = naive.eclmp(image, [beta, beta], rings=rings)
    assert_bin_for_bin(ours, theirs, image, [np.ceil(r_out)] * 2)


@pytest.mark.parametrize("shape", [(7, 700), (1400, 7), (300, 257), (75, 263)])
def test_every_pixel_of_a_tiled_image_is_counted_once(shape):
    image = texture(5, shape)
    assert_bin_for_bin(tuner.eclmp(image, BETAS), naive.eclmp(image, BETAS), image)


@pytest.mark.parametrize("beta", [1e-300, 1e-9, 1e12, 1e300])
def test_betas_far_outside_the_search_range(beta):
    image = hard_images()["clipped"]
    assert_bin_for_bin(tuner.eclmp(image, [beta] * 4), naive.eclmp(image, [beta] * 4), image)


def test_a_ramp_whose_differences_round_to_zero_in_float32():
    y, x = np.mgrid[-64:64, -64:64]
    ramp = np.clip(128 + 3 * (x * np.cos(np.pi / 3) + y * np.sin(np.pi / 3)), 0, 255)
    image, betas = np.dstack([ramp.astype(np.float32)] * 3), (1, 1, 0.01, 0.01)
    assert_bin_for_bin(tuner.eclmp(image, betas), naive.eclmp(image, betas), image)


def test_a_flat_image_has_the_middle_code():
    features = tuner.eclmp(np.full((9, 9, 3), 200, np.uint8), BETAS, 8).reshape(4, 8, 8)
    assert (features[:, 4, 4] == 1).all()


def test_regions_are_described_as_crops():
    image = texture(2, (60, 80))
    view = View(image, np.array([(0, 0, 31, 31), (20, 49, 40, 31), (3, 5, 7, 7)]), "image")
    features = ECLMP.features([view], beta_params(ECLMP.space, BETAS) | {"q": 16})
    assert np.array_equal(features, [tuner.eclmp(crop, BETAS) for crop in view.crops()])


@pytest.mark.parametrize("block", ECLMP.blocks, ids=lambda block: block.record.name)
def test_a_sweep_gives_each_setting_what_it_gets_alone(block):
    regions = np.array([(0, 0, 70, 80), (20, 49, 40, 31), (3, 5, 7, 7)])
    views = [View(texture(2, (70, 80)), regions, "image"), View.whole(jpeg(texture(3)))]
    betas = ECLMP.space[block.record.parameters[0]].values
    settings = [(beta, q) for q in (16, 128, 5) for beta in betas]
    for setting, swept in zip(settings, block.describe(views, settings), strict=True):
        assert np.array_equal(swept.dense(), block.describe(views, [setting])[0].dense()), setting


@pytest.mark.parametrize("shape", [(40, 50), (300, 300)], ids=["16-bit counts", "larger counts"])
def test_levels_that_are_merged_from_finer_ones_match_the_equations(shape):
    image, settings = texture(7, shape), [(3, q) for q in (2, 4, 8, 10, 16, 18, 64, 256)]
    assert [q for _, q in finest_settings(settings)] == [256, 256, 64, 64, 256, 256, 64, 256]
    channels, ring = naive.planes(image)[1], naive.RINGS[0]
    swept = ECLMP.blocks[2].describe([View.whole(image)], settings)
    for (beta, q), vectors in zip(settings, swept, strict=True):
        theirs = naive.histogram(naive.eclmp_map(channels, ring, beta, q), q * q)
        assert_bin_for_bin(vectors.dense()[0], theirs, image, [2])


def test_coding_map():
    image = texture(4)
    expected = naive.eclmp_map(naive.planes(image)[0], (16, 3, 2), 30, 16)
    assert np.array_equal(ECLMP.blocks[1].coding_map(image, (30, 16)), expected)


def test_the_form_of_the_array_does_not_matter():
    image = texture(6)
    expected = tuner.eclmp(image, BETAS)
    forms = image.astype(float), np.asfortranarray(image), image.astype(np.uint16) * 257
    for form in (*forms, image.tolist()):
        assert np.array_equal(tuner.eclmp(form, BETAS), expected)


@pytest.mark.parametrize("name", ["texture", "ramp", "dots", "16-bit"])
def test_cilmp_matches_its_definition(name):
    cilmp, image = find_descriptor("cilmp"), hard_images()[name]
    for betas in [(0.17, 0.14, 0.08, 0.13, 0.98), (900, 4e4, 3, 40, 500)]:
        [ours] = cilmp.features([View.whole(image)], beta_params(cilmp.space, betas))
        assert_bin_for_bin(ours, naive.cilmp(image, betas), image, (2, 3, 1, 3, 5))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"betas": (1, 0, 1, 1)}, "beta_color_16 must be greater than zero"),
        ({"betas": (1, 1, -2, 1)}, "beta_luminance_8 must be greater than zero"),
        ({"betas": (1, 1, 1, np.nan)}, "beta_luminance_16 must be a finite number"),
        ({"betas": (1, 1, 1)}, "Expected 4 betas"),
        ({"q": 1}, "q must be a whole number from 2 to 256"),
        ({"q": 257}, "q must be a whole number from 2 to 256"),
        ({"q": 8.5}, "q must be a whole number"),
        ({"image": np.zeros((6, 40, 3))}, "too small"),
        ({"rings": [(8, 1, 2)]}, "r_in"),
        ({"betas": "1234"}, "Expected 4 betas"),
        ({"rings": [(8, 2, None)]}, "rings must be"),
        ({"rings": (8, 2, 1)}, "rings must be"),
        ({"rings": [(8, 33, 2)]}, "at most 32"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(tuner.TunerError, match=message):
        tuner.eclmp(**{"image": texture(0), "betas": BETAS} | options)
