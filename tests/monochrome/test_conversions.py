import math
from fractions import Fraction

import numpy as np
import pytest

import tuner
from tests.textures import labelled, texture
from tuner.datasets.views import View
from tuner.descriptors.catalog import find_descriptor
from tuner.descriptors.conversions import CONVERSIONS, NORMALIZATIONS, convert, normalize

IMAGE = texture(3, (40, 50), contrast=30)
REGIONS = np.array([(0, 0, 20, 20), (15, 25, 20, 20)])


def lightness(r, g, b):
    y, delta = (0.228 * r + 0.737 * g + 0.03 * b) / 255, 6 / 29
    return 116 * (y / (3 * delta**2) + 4 / 29 if y < delta**3 else y ** (1 / 3)) - 16


EQUATIONS = {
    "xyz": lambda r, g, b: Fraction(228 * r + 737 * g + 30 * b, 1000),
    "lab": lambda r, g, b: 2.55 * lightness(r, g, b),
    "hsv": max,
    "hsl": lambda *rgb: Fraction(min(rgb) + max(rgb), 2),
    "hsi": lambda *rgb: Fraction(sum(rgb), 3),
    "yuv601": lambda r, g, b: Fraction(299 * r + 587 * g + 114 * b, 1000),
}


def regions_of(grey, normalization, regions=REGIONS):
    views = normalize(grey, View(IMAGE, regions, ""), normalization)
    return [crop[..., 0] for view in views for crop in view.crops()]


@pytest.mark.parametrize("conversion", CONVERSIONS)
@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_conversions_follow_the_equations_and_round_halves_up(conversion, dtype):
    colours = np.random.default_rng(0).integers(0, 256, (5000, 3))
    colours = np.vstack([colours, colours[:200] // 64, [(255, 255, 255), (0, 0, 250)]])
    expected = [math.floor(EQUATIONS[conversion](*c) + Fraction(1, 2)) for c in colours.tolist()]
    assert convert(colours[None].astype(dtype), conversion)[0].tolist() == expected


@pytest.mark.parametrize("regions", [REGIONS, np.array([(0, 0, 20, 20), (3, 4, 30, 11)])])
@pytest.mark.parametrize("normalization", NORMALIZATIONS)
def test_global_sees_the_image_and_local_the_region(normalization, regions):
    grey = convert(IMAGE, "hsi")
    found = regions_of(grey, normalization, regions)
    for ours, (top, left, height, width) in zip(found, regions, strict=True):
        values = grey[top : top + height, left : left + width].astype(float)
        seen = values if normalization.startswith("local") else grey
        if normalization.endswith("average"):
            values = 128 + 20 * (values - seen.mean()) / seen.std()
        elif normalization.endswith("stretch"):
            values = 255 * (values - seen.min()) / np.ptp(seen)
        assert ours.dtype == np.uint8
        assert np.array_equal(ours, np.floor(values + 0.5))


def test_an_outlier_is_clipped_not_wrapped():
    grey = np.zeros((40, 50), np.uint8)
    grey[0, 0] = 9
    assert regions_of(grey, "local-average")[0][0, 0] == 255
    assert regions_of(9 - grey, "global-average")[0][0, 0] == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("normalization", NORMALIZATIONS[1:])
def test_a_flat_patch_becomes_mid_grey(normalization):
    assert np.unique(regions_of(np.full((40, 50), 7, np.uint8), normalization)).tolist() == [128]


@pytest.mark.parametrize("normalization", NORMALIZATIONS)
def test_eclmp_takes_only_its_luminance_from_the_prepared_image(normalization):
    descriptor, betas = find_descriptor("eclmp-monochrome"), (50.0, 30.0, 5.0, 2.0)
    params = dict(zip(descriptor.space.names, (*betas, 8, "hsv", normalization), strict=True))
    view = View(IMAGE, REGIONS, "")
    greys = regions_of(IMAGE.max(axis=2), normalization)
    for row, crop, grey in zip(
        descriptor.features([view], params), view.crops(), greys, strict=True
    ):
        assert np.array_equal(row[:128], tuner.eclmp(crop, betas, 8)[:128])
        assert np.array_equal(row[128:], tuner.eclmp(grey, betas, 8)[128:])


def test_settings_described_together_equal_those_described_alone():
    block, views = find_descriptor("eclmp-monochrome").blocks[2], [View(IMAGE, REGIONS, "")]
    settings = [
        (1.0, 8, "lab", "none"),
        (3.0, 16, "hsl", "local-average"),
        (5.0, 8, "lab", "none"),
        (1.0, 8, "lab", "global-stretch"),
    ]
    for setting, together in zip(settings, block.describe(views, settings), strict=True):
        assert np.array_equal(together.dense(), block.describe(views, [setting])[0].dense())


def test_the_tuner_searches_them_and_compares_with_plain_eclmp():
    record = tuner.tune(*labelled(), descriptor="eclmp-monochrome", search="random", trials=12)
    assert {"conversion", "normalization"} <= {dimension.name for dimension in record.space.free}
    assert record.comparison.reference.descriptor == record.settings.descriptor
    assert record.baseline.reference.descriptor == "eclmp"
    assert tuner.evaluate(*labelled(), study=record).accuracy == record.held_out.accuracy
