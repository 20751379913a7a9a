import numpy as np
import pytest
from skimage.feature import local_binary_pattern

from tests import naive
from tests.textures import texture
from tuner.datasets.images import as_image
from tuner.datasets.views import View
from tuner.descriptors.catalog import find_descriptor
from tuner.errors import TunerError

RINGS = [(8, 1), (16, 2), (24, 3), (4, 1), (5, 1.5), (40, 5), (2, 1)]
NOISE = np.random.default_rng(0).uniform(0, 255, (37, 150))
FEW_LEVELS = np.random.default_rng(1).integers(100, 103, (40, 41), dtype=np.uint8)
RAMP = np.add.outer(np.arange(30), np.arange(40)).astype(np.uint8)
IMAGES = {
    "real": NOISE,
    "colour": texture(0, (150, 300), grain=2),  # several of the kernel's tiles
    "few levels": FEW_LEVELS,
    "ramp": RAMP,
    "16-bit ramp": RAMP.astype(np.uint16) + 60_000,
}


def features(name, image):
    return find_descriptor(name).features([View.whole(as_image(image))], {})[0]


def u2_map(image, points, radius):
    [block] = find_descriptor(f"lbp-hf:{points}x{radius}").blocks
    return block.coding_map(as_image(image), ())


def plain_u2_map(image, points, radius):
    grey, border = (as_image(image) @ [0.299, 0.587, 0.114])[None], int(np.ceil(radius))
    bits = naive.values(grey, points, radius, border) - naive.values(grey, 1, 0, border) > -1e-9
    ones, begins = bits.sum(axis=0), bits & ~np.roll(bits, 1, axis=0)
    rest = points * (points - 1)
    cases = [ones == 0, ones == points, begins.sum(axis=0) > 1]
    return np.select(cases, [rest, rest + 1, rest + 2], (ones - 1) * points + begins.argmax(axis=0))


@pytest.mark.parametrize("ring", RINGS)
@pytest.mark.parametrize("image", IMAGES)
def test_codes_equal_the_plain_definition_ties_included(image, ring):
    expected = plain_u2_map(IMAGES[image], *ring)
    assert np.array_equal(u2_map(IMAGES[image], *ring), expected)


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern` to floating-point")
@pytest.mark.parametrize(("points", "radius"), RINGS[:-1])
def test_codes_and_riu2_equal_scikit_images(points, radius):
    border = int(np.ceil(radius))
    theirs = local_binary_pattern(NOISE, points, radius, "uniform")[border:-border, border:-border]
    to_riu2 = np.r_[np.repeat(np.arange(1, points), points), 0, points, points + 1]
    if points % 4 == 0:  # its first point lies a quarter turn from ours
        assert np.array_equal(to_riu2[u2_map(NOISE, points, radius)], theirs)
    counts = np.bincount(theirs.astype(int).ravel(), minlength=points + 2)
    ours = features(f"lbp-riu2:{points}x{radius}", np.rot90(NOISE, -1))
    np.testing.assert_allclose(ours, counts / counts.sum(), atol=1e-7)


@pytest.mark.parametrize(("points", "radius", "length"), [(8, 1, 38), (16, 2, 138), (24, 3, 302)])
@pytest.mark.parametrize("image", ["colour", "few levels"])
def test_hf_is_the_fourier_magnitude_of_each_row(image, points, radius, length):
    codes = plain_u2_map(IMAGES[image], points, radius)
    u2 = np.bincount(codes.ravel(), minlength=points * (points - 1) + 3) / codes.size
    waves = np.exp(-2j * np.pi * np.outer(np.arange(points), np.arange(points // 2 + 1)) / points)
    expected = np.r_[abs(u2[:-3].reshape(-1, points) @ waves).ravel(), u2[-3:]]
    assert len(expected) == length
    np.testing.assert_allclose(
        features(f"lbp-hf:{points}x{radius}", IMAGES[image]), expected, atol=1e-7
    )


@pytest.mark.parametrize("name", ["lbp-riu2:8x1+24x3", "lbp-hf:8x1+24x3"])
@pytest.mark.parametrize("image", IMAGES)
def test_a_quarter_turn_changes_nothing(name, image):
    turned = features(name, np.rot90(IMAGES[image]))
    np.testing.assert_allclose(turned, features(name, IMAGES[image]), atol=1e-7)


def test_a_flat_image_is_all_ones():
    assert features("lbp-riu2", np.full((9, 9), 77, np.uint8)).tolist() == [0] * 8 + [1, 0]


def test_rings_concatenate_and_regions_stand_alone():
    image = IMAGES["colour"]
    regions = np.array([(top, left, 9, 12) for top in range(0, 120, 4) for left in range(20)])
    rows = find_descriptor("lbp-hf:8x1+24x3").features([View(image, regions, "")], {})
    for row, (top, left, height, width) in zip(rows[::59], regions[::59], strict=True):
        crop = image[top : top + height, left : left + width]
        assert np.array_equal(row, np.r_[features("lbp-hf", crop), features("lbp-hf:24x3", crop)])


def test_a_descriptor_is_found_again_by_its_own_name():
    for name in ("lbp-hf", "lbp-riu2:08x1.50+16x2", "lbp-hf-monochrome"):
        assert find_descriptor(find_descriptor(name).name) == find_descriptor(name)


@pytest.mark.parametrize(
    ("rings", "said"),
    [("", "POINTSxRADIUS"), ("8,1", "POINTSxRADIUS"), ("8x1+", "POINTSxRADIUS"),
     ("8x1+8x1.0", "twice"), ("1x1", "2 to 255"), ("8x0", "above 0")],
)  # fmt: skip
def test_bad_rings_are_refused(rings, said):
    with pytest.raises(TunerError, match=said):
        find_descriptor(f"lbp-hf:{rings}")
