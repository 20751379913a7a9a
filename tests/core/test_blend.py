"""The blend's own blocks against their definitions."""

import numpy as np
import pytest
from scipy.linalg import logm
from scipy.ndimage import correlate

from tests.textures import texture
from tuner.datasets.views import View
from tuner.descriptors import gradients
from tuner.descriptors.blend import blend_descriptor

BLEND = blend_descriptor()
TERMS = {term.block.record.name: term for term in BLEND.terms(BLEND.space.middle())}


def blur(plane):
    return correlate(plane, np.outer([1, 2, 1], [1, 2, 1]) / 16, mode="nearest")


def pool(plane):
    height, width = (length // 2 for length in plane.shape)
    return plane[: 2 * height, : 2 * width].reshape(height, 2, width, 2).mean(axis=(1, 3))


def naive_histograms(image, halvings):
    plane = image @ [0.299, 0.587, 0.114]
    plane /= plane.mean() + 2
    for _ in range(halvings):
        plane = pool(blur(plane))
    down, across = np.gradient(plane)
    slopes = [across * np.cos(a) + down * np.sin(a) for a in np.arange(8) * np.pi / 4]
    energies = np.array([blur(pool(slope.clip(0) ** 2)) for slope in slopes])
    return (energies / (blur(blur(blur(energies.mean(axis=0)))) + 1e-5)) ** 0.25


@pytest.mark.parametrize("halvings", range(3))
@pytest.mark.parametrize("deep", [False, True])
def test_gradient_blocks_follow_their_definition(halvings, deep):
    image = texture(halvings, (45, 38)) + (0.25 if deep else np.uint8(0))
    block, cells = TERMS[f"gradients_{2**halvings}"].block.block, naive_histograms(image, halvings)
    padded = np.pad(cells, ((0, 0), (1, 1), (1, 1)), "edge")
    corners = padded[:, 2:, 2:], padded[:, 2:, :-2], padded[:, :-2, :-2], padded[:, :-2, 2:]
    log = logm(np.cov(np.concatenate(corners).reshape(32, -1), bias=True) + 1e-3 * np.eye(32))
    expected = (log - np.trace(log) / 32 * np.eye(32)).ravel() @ gradients._symmetric_means()
    assert np.allclose(block.describe([View.whole(image)], [()])[0].dense(), expected, atol=1e-3)


@pytest.mark.parametrize("name", ["gradients_1", "gradients_4"])
def test_gradient_blocks_ignore_turns_and_mirrors_but_not_shape(name):
    image = texture(0, (32, 48))
    image[::4] //= 2
    others = np.rot90(image), image[:, ::-1], texture(0, (32, 48))
    views = [View.whole(np.ascontiguousarray(each)) for each in (image, *others)]
    first, *rows = TERMS[name].block.block.describe(views, [()])[0].dense()
    assert [np.allclose(first, row, atol=1e-3) for row in rows] == [True, True, False]


@pytest.mark.parametrize("name", TERMS)
def test_each_block_is_the_signed_root_at_a_fixed_norm(name):
    term, views = TERMS[name], [View.whole(texture(seed)) for seed in range(2)]
    plain = term.block.block.describe(views, [term.setting + term.block.preset])[0].dense()
    roots = np.sign(plain) * np.sqrt(np.abs(plain))
    expected = roots / np.linalg.norm(roots, axis=1, keepdims=True) / np.sqrt(roots.shape[1])
    assert np.allclose(term.describe(views).dense(), expected, atol=1e-6)


@pytest.mark.parametrize("value", [0, 255])
@pytest.mark.parametrize("shape", [(7, 7), (7, 40)])
def test_flat_and_smallest_images_give_finite_features(value, shape):
    views = [View.whole(np.full((*shape, 3), value, np.uint8)), View.whole(texture(0, shape))]
    assert np.isfinite(BLEND.features(views, BLEND.space.middle())).all()
