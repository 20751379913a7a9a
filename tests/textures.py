"""Small synthetic textures for tests."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter


def texture(seed, shape=(24, 24), grain=1.0, contrast=40):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(*shape, 3)), (grain, grain, 1))
    return np.clip(120 + contrast * noise / noise.std(), 0, 255).astype(np.uint8)


def labelled(classes=4, each=8, shape=(24, 24)):
    """Images and labels. Neighbouring classes are close enough to be confused."""
    pairs = [(label, index) for label in range(classes) for index in range(each)]
    images = [texture(100 * label + i, shape, grain=0.8 + 0.12 * label) for label, i in pairs]
    return images, [f"class {label}" for label, _ in pairs]


def write_folder(folder, **options):
    for index, (image, label) in enumerate(zip(*labelled(**options), strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / label / f"{index:03}.png")
    return folder
