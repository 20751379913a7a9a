"""From a dataset's samples to the views that blocks describe. Each file is decoded once."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tuner.datasets.dataset import Sample
from tuner.errors import DataError
from tuner.parallel import Workers

MAX_VIEW_BYTES = 8 * 2**30
_SAMPLES_PER_TASK = 32
_PATCH_PIXELS = 2**19  # in a task of small patches
_JOINED_BYTES = 2**20


class View(NamedTuple):
    """An image, and the regions of it to describe."""

    image: np.ndarray  # (H, W, 3), as `read_image` gives it
    regions: np.ndarray  # (n, 4) intp: top, left, height, width
    name: str

    @classmethod
    def whole(cls, image: np.ndarray, name: str = "the image") -> "View":
        return cls(image, np.array([(0, 0, *image.shape[:2])], np.intp), name)

    def crops(self) -> Iterator[np.ndarray]:
        for top, left, height, width in self.regions.tolist():
            yield np.ascontiguousarray(self.image[top : top + height, left : left + width])


def _alike(views: Iterable[View], axis: int) -> Iterator[list[View]]:
    """Short runs whose images have one type, and one shape from that axis on."""
    for _, run in groupby(views, lambda view: (view.image.shape[axis:], view.image.dtype)):
        some: list[View] = []
        size = 0
        for view in run:
            if some and size + view.image.nbytes > _JOINED_BYTES:
                yield some
                some, size = [], 0
            some.append(view)
            size += view.image.nbytes
        yield some


def crop_stacks(views: Iterable[View]) -> Iterator[np.ndarray]:
    """The regions in order, as (n, H, W, 3) arrays. One call for many spares Python's lock."""
    crops = (
        View(image[top : top + height, left : left + width], regions, name)
        for image, regions, name in views
        for top, left, height, width in regions.tolist()
    )
    for run in _alike(crops, 0):
        images = [crop.image for crop in run]
        yield np.array(images) if len(images) > 1 else np.ascontiguousarray(images[0])[None]


def joined_views(views: Iterable[View]) -> Iterator[View]:
    """The same regions in fewer views, with small images of one width set below each other."""
    for run in _alike(views, 1):
        if len(run) == 1:
            yield run[0]
            continue
        images, own, names = zip(*run, strict=True)
        regions, tops = np.concatenate(own), np.cumsum([0, *map(len, images[:-1])])
        regions[:, 0] += np.repeat(tops, list(map(len, own)))
        yield View(np.concatenate(images), regions, names[0])


def read_views(samples: Iterable[Sample]) -> Iterator[View]:
    """One view for each run of samples from the same image."""
    for source, run in groupby(samples, lambda sample: sample.source):
        image = source.read()
        regions = [sample.region or (0, 0, *image.shape[:2]) for sample in run]
        view = View(image, np.array(regions, np.intp), source.name)
        # The kernels check no index, and a file can change after it was checked.
        if (view.regions[:, :2] + view.regions[:, 2:] > image.shape[:2]).any():
            raise DataError(f"{source.name} is too small for its regions.")
        yield view


def pixel_digests(views: Iterable[View]) -> list[str]:
    """One for each region; the same for the same pixels at 8 and at 16 bits."""
    digests = []
    for crop in (crop for view in views for crop in view.crops()):
        narrow = crop.astype(np.uint8, copy=False)
        digest = hashlib.sha256((narrow if narrow is crop or (narrow == crop).all() else crop).data)
        digest.update(str(crop.shape).encode())
        digests.append(digest.hexdigest()[:16])
    return digests


def in_runs(samples: Sequence[Sample], workers: Workers) -> list[list[Sample]]:
    """The samples in order, as tasks that keep an image's neighbouring samples together."""
    patch = samples[0].region if samples else None
    most = max(_SAMPLES_PER_TASK, _PATCH_PIXELS // (patch.height * patch.width) if patch else 0)
    size = min(most, math.ceil(len(samples) / workers.count))
    runs: list[list[Sample]] = []
    for sample in samples:
        if not runs or (len(runs[-1]) >= size and sample.source != runs[-1][-1].source):
            runs.append([])
        runs[-1].append(sample)
    return runs


def _load(samples: list[Sample], whole_images: bool) -> list[View]:
    views = read_views(samples)
    if whole_images:
        return list(views)
    return [View.whole(crop, view.name) for view in views for crop in view.crops()]


def load_views(samples: Sequence[Sample], whole_images: bool, workers: Workers) -> list[View]:
    """The samples' pixels, in order, to keep in memory. Regions are cut out unless asked."""
    views: list[View] = []
    size = 0
    runs = in_runs(samples, workers)
    for done, loaded in enumerate(workers.local.map(_load, runs, whole_images), 1):
        views += loaded
        size += sum(view.image.nbytes for view in loaded)
        if size > MAX_VIEW_BYTES:
            raise DataError(
                f"The tuning images take over {MAX_VIEW_BYTES // 2**30} GB. "
                "Lower --per-class, or crop the images."
            )
        workers.progress("Reading the tuning set", done, len(runs))
    return views
