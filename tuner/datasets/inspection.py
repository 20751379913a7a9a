"""One look at each image: its size and digest, or its fault. No pixels are kept."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tuner.datasets import png
from tuner.datasets.decoding import ImageError, checked_png, decode
from tuner.datasets.images import FileImage, as_image
from tuner.datasets.model import ImageFacts, Source
from tuner.parallel import Workers
from tuner.progress import Progress

_LARGEST_BATCH = 64


def inspect_images(
    sources: Iterable[Source], workers: Workers | None, progress: Progress, *, by_pixels: bool
) -> dict[str, ImageFacts]:
    """Facts by source name. Unless `by_pixels`, a PNG is checked and digested undecoded."""
    distinct = list({source.name: source for source in sources}.values())
    workers = (workers or Workers()).local  # other machines may not see the files
    step = max(1, min(_LARGEST_BATCH, len(distinct) // (4 * workers.count)))
    batches = [(distinct[i : i + step], by_pixels) for i in range(0, len(distinct), step)]
    facts: dict[str, ImageFacts] = {}
    for found in workers.map(_inspect_batch, batches):
        facts |= found
        progress("Checking images", len(facts), len(distinct))
    return facts


def identical_images(facts: Mapping[str, ImageFacts]) -> list[list[str]]:
    """The names in each set of two or more identical images."""
    by_digest = defaultdict(list)
    for name, fact in facts.items():
        if fact.fault is None:
            by_digest[fact.digest].append(name)
    return [names for names in by_digest.values() if len(names) > 1]


def _inspect_batch(batch: tuple[Sequence[Source], bool]) -> dict[str, ImageFacts]:
    sources, by_pixels = batch
    return {source.name: _inspect(source, by_pixels) for source in sources}


def _inspect(source: Source, by_pixels: bool) -> ImageFacts:
    try:
        if not isinstance(source, FileImage):
            return _pixel_facts(source.read(), synthetic=False)
        data = source.read_bytes()
        synthetic = png.is_marked_synthetic(data)
        if by_pixels or not data.startswith(png.SIGNATURE) or (parsed := checked_png(data)).exif:
            return _pixel_facts(as_image(decode(data)), synthetic)
        digest = hashlib.sha256(parsed.pixel_chunks).digest()
        return ImageFacts(parsed.height, parsed.width, digest, synthetic)
    except ImageError as error:
        return ImageFacts(fault=error.cause)


def _pixel_facts(image: np.ndarray, synthetic: bool) -> ImageFacts:
    if image.dtype != np.uint8 and np.array_equal(rounded := image.astype(np.uint8), image):
        image = rounded  # 8-bit pixels saved with 16 bits are still the same pixels
    height, width, _ = image.shape
    digest = hashlib.sha256(f"{height} {width}".encode())
    digest.update(image.data)
    return ImageFacts(height, width, digest.digest(), synthetic)
