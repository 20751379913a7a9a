"""Small images and datasets on disk."""

import zlib
from pathlib import Path

import numpy as np
from PIL import Image


def noise(seed, height=12, width=16):
    number = zlib.crc32(str(seed).encode())
    return np.random.default_rng(number).integers(0, 256, (height, width, 3), dtype=np.uint8)


def save(path, pixels=None):
    """By default the pixels depend on the file's name and folder, so no two are alike."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(noise(path.parts[-3:]) if pixels is None else pixels).save(path)
    return path


def class_folders(root, labels=("bark", "sand", "wool"), count=6):
    for label in labels:
        for number in range(count):
            save(root / label / f"{number}.png", noise((label, number)))
    return root


def only_split(dataset):
    (task,) = dataset.tasks
    (split,) = task.splits
    return split


def names(dataset, indices):
    return {dataset.samples[index].name for index in indices}
