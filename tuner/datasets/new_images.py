"""Images to describe or to label: files, folders and arrays, whole or cut into tiles."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tuner.datasets.dataset import Dataset, Region, Sample, Source
from tuner.datasets.filesystem import is_folder, portable
from tuner.datasets.images import ArrayImage, FileImage, check_scale, images_under
from tuner.datasets.patches import tiles
from tuner.datasets.tables import DataFrame, frame_table
from tuner.errors import DataError

Images = str | PathLike[str] | Iterable[str | PathLike[str] | ArrayLike] | ArrayLike | Dataset
MAX_TILES = 1_000_000


def new_images(images: Images) -> Dataset:
    """The images in the order given, with no labels. A folder stands for those under it."""
    if isinstance(images, Dataset):
        return images
    if isinstance(images, DataFrame):
        images = [row["path"] for row in frame_table(images, ["path"]).rows.values()]
    if isinstance(images, np.ndarray) and images.ndim in (2, 3) and images.shape[2:] <= (4,):
        raise DataError(f"An array of shape {images.shape} is one image. Put it in a list.")
    sources: list[Source] = []
    single = isinstance(images, str) or not isinstance(images, Iterable)  # a path, or from Pillow
    listed: Any = [images] if single else images
    for index, image in enumerate(listed):
        if not isinstance(image, str | PathLike):
            sources.append(ArrayImage(image, f"image {index}"))
        elif is_folder(path := Path(image).expanduser()) and fspath(image):
            sources += images_under(path)
        else:  # a missing file is reported later, with any other faults
            sources.append(FileImage(path, portable(path.as_posix())))
    if not sources:
        raise DataError("There are no images to describe.")
    check_scale(source for source in sources if isinstance(source, ArrayImage))
    return Dataset("new images", tuple(Sample(source, "", source.name) for source in sources), ())


def tiled(images: Dataset, side: int, least_tiles: int = 1) -> Dataset:
    """The checked images cut into squares. One with room for under `least_tiles` stays whole."""
    sizes = [images.facts[image.source.name] for image in images.samples]
    if (count := sum((size.height // side) * (size.width // side) for size in sizes)) > MAX_TILES:
        raise DataError(
            f"That makes {count:,} tiles, and the limit is {MAX_TILES:,}. Raise --tile."
        )
    samples = []
    for image, size in zip(images.samples, sizes, strict=True):
        regions = tiles(Region(0, 0, size.height, size.width), side)
        cut = len(regions) >= least_tiles
        samples += [replace(image, region=region) for region in regions] if cut else [image]
    return replace(images, samples=tuple(samples))


def batches(images: Dataset, size: int, whole_images: bool) -> Iterator[list[Sample]]:
    """The samples, `size` at a time. A tiled image is decoded once, however many batches it fills.

    Tiles become images of their own, so that threads can share them out, unless the descriptor
    looks at `whole_images`.
    """
    decoded: Callable[..., ArrayImage] = lru_cache(1)(lambda s: ArrayImage(s.read(), s.name))

    def in_memory(sample: Sample) -> Sample:
        if sample.region is None:
            return sample
        image = decoded(sample.source)
        if whole_images:
            return replace(sample, source=image)
        top, left, height, width = sample.region
        pixels = np.array(np.asarray(image.array)[top : top + height, left : left + width])
        return replace(sample, source=ArrayImage(pixels, sample.name), region=None)

    for start in range(0, len(images.samples), size):
        yield [in_memory(sample) for sample in images.samples[start : start + size]]
