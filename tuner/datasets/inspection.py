"""One look at each image: its size and digest, or its fault. No pixels are kept."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tuner.datasets import png
from tuner.datasets.copies import find_copies, sketch
from tuner.datasets.decoding import ImageError, checked_png, decode
from tuner.datasets.images import FileImage, as_image
from tuner.datasets.model import ImageFacts, Source
from tuner.files import note_inputs
from tuner.parallel import Workers
from tuner.progress import Progress

_LARGEST_BATCH = 64


def inspect_images(
    sources: Iterable[Source], workers: Workers | None, progress: Progress, *, by_pixels: bool
) -> dict[str, ImageFacts]:
    """Facts by source name. Unless `by_pixels`, a PNG is checked and digested undecoded."""
    distinct = list({source.name: source for source in sources}.values())
    note_inputs(source.path for source in distinct if isinstance(source, FileImage))
    workers = (workers or Workers()).local  # other machines may not see the files
    step = max(1, min(_LARGEST_BATCH, len(distinct) // (4 * workers.count)))
    batches = [(distinct[i : i + step], by_pixels) for i in range(0, len(distinct), step)]
    facts: dict[str, ImageFacts] = {}
    for found in workers.map(_inspect_batch, batches):
        facts |= found
        progress("Checking images", len(facts), len(distinct))
    return facts


def inspect_with_copies(
    sources: Sequence[Source], workers: Workers | None, progress: Progress
) -> dict[str, ImageFacts]:
    """Facts from the decoded pixels, in which inexact copies share their `content` too."""
    facts = inspect_images(sources, workers, progress, by_pixels=True)
    distinct = {facts[source.name].digest: source for source in sources}
    sketches = {source: facts[source.name].sketch for source in distinct.values()}
    originals = {
        facts[source.name].digest: facts[copies[0].name].digest
        for copies in find_copies(sketches, (workers or Workers()).local)
        for source in copies
    }
    return {name: f._replace(original=originals.get(f.digest)) for name, f in facts.items()}


def copy_sets(facts: Mapping[str, ImageFacts]) -> list[list[str]]:
    """The names in each set of two or more images that are identical, or known to be copies."""
    by_content = defaultdict(list)
    for name, fact in facts.items():
        if fact.fault is None:
            by_content[fact.content].append(name)
    return [names for names in by_content.values() if len(names) > 1]


def copy_wording(facts: Mapping[str, ImageFacts]) -> str:
    """What a note calls the images of `copy_sets`."""
    if any(fact.original for fact in facts.values()):
        return "Copies (identical, re-encoded, mirrored or turned images)"
    return "Identical images"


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
    return ImageFacts(height, width, digest.digest(), synthetic, sketch=sketch(image))
