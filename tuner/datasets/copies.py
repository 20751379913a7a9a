"""Finds copies of an image: identical, or saved again with loss, mirrored, turned or resized.

Each image gets a small sketch: its mean colour and the lowest frequencies of its luminance.
Sorting the sketches brings likely copies together in near-linear time, and those few pairs are
then compared pixel by pixel.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from tuner.datasets.dataset import Source
from tuner.datasets.splits import connected
from tuner.parallel import Workers

_FREQUENCIES = 8  # along each axis
_SKETCH = np.dtype(
    [("spectrum", "<f2", (_FREQUENCIES, _FREQUENCIES)), ("colour", "<f2", 3), ("side", "<f2")]
)
_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)
_ROWS_AT_ONCE = 256

# Amplitudes are those of the orthonormal cosine transform, in which rounding to 8 bits leaves a
# noise of 0.3 and JPEG at quality 50 one of about 6.
_LEAST_AMPLITUDE = 0.8  # the median; flat images, ramps and drawn stripes have less
_MOST_NOISE, _MOST_RELATIVE_NOISE = 12, 0.02
_MOST_COLOUR_SHIFT = 3  # grey levels
_LEAST_CORRELATION = 0.85
# Pixel by pixel, copies differ by hardly anything, or else share their fine detail.
_UNSEEN_DIFFERENCE, _LEAST_DETAIL_CORRELATION = 3, 0.3
# They also share their faint detail, at one of these reductions: compression erases the finest.
_LEAST_FAINT_CORRELATIONS = {1: 0.15, 2: 0.25, 4: 0.55}
_FLAT = 0.05  # grey levels

_SORTS = 16  # each by other bits of the sketch, since a few bits differ between any two copies
_COLOUR_CELL = 8  # grey levels
_MOST_DIFFERING_SIGNS = 18
_PAIRS_AT_ONCE = 2**15
_CONFIRMATION_ROUNDS = 3
_TURNS = 8  # four quarter turns, each with and without a mirror


@lru_cache(64)
def _cosines(length: int) -> np.ndarray:
    angles = np.pi * np.outer(np.arange(_FREQUENCIES), np.arange(length) + 0.5) / length
    return (np.cos(angles) / length).astype(np.float32)


def sketch(image: np.ndarray) -> bytes:
    """The sketch of an (H, W, 3) image; empty if it is too small or plain to be recognised."""
    height, width, _ = image.shape
    if min(height, width) < _FREQUENCIES:
        return b""
    rows, vertical = image.reshape(height, -1), _cosines(height)
    columns = np.zeros((_FREQUENCIES, 3 * width), np.float32)
    for top in range(0, height, _ROWS_AT_ONCE):
        band = slice(top, top + _ROWS_AT_ONCE)
        columns += vertical[:, band] @ rows[band].astype(np.float32)
    by_channel = _cosines(width) @ columns.reshape(_FREQUENCIES, width, 3)
    spectrum = 2 * by_channel @ _LUMINANCE
    spectrum[0, 0] = 0
    side = (height * width) ** 0.5
    if 2 * np.count_nonzero(side * np.abs(spectrum) > _LEAST_AMPLITUDE) < spectrum.size:
        return b""
    return np.array((spectrum, by_channel[0, 0], side), _SKETCH).tobytes()


def _turned_spectra(spectra: np.ndarray) -> np.ndarray:
    """(turns, n, frequencies squared). A mirror negates the odd frequencies along its axis."""
    signs = np.ones(_FREQUENCIES, np.float16), np.resize([1, -1], _FREQUENCIES).astype(np.float16)
    turns = [
        spectrum * np.outer(vertical, horizontal)
        for spectrum in (spectra, spectra.mT)
        for vertical in signs
        for horizontal in signs
    ]
    return np.reshape(turns, (_TURNS, len(spectra), -1))


def _turned_image(image: np.ndarray, turn: int) -> np.ndarray:
    """In the order of `_turned_spectra`."""
    image = image.T if turn & 4 else image
    return image[:: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]


def _words(bits: np.ndarray) -> np.ndarray:
    """Each run of 64 booleans as one number."""
    return np.packbits(bits, axis=-1).view(">u8")[..., 0].astype(np.uint64)


def _sort_keys(signs: np.ndarray, colours: np.ndarray, sort: int) -> np.ndarray:
    """A coarse colour, and then the signs of the spectrum in this sort's own order."""
    stream = np.random.RandomState(sort)
    cells = (colours / _COLOUR_CELL + stream.random_sample(3)).astype(np.uint64)
    cell = cells @ np.array([2**58, 2**52, 2**46], np.uint64)
    return cell | _words(signs.take(stream.permutation(64), axis=-1)) >> np.uint64(18)


def _neighbours(queries: np.ndarray, turned: np.ndarray, gallery: np.ndarray) -> np.ndarray:
    """Rows of turn, query and gallery index, for the sketches that some sort puts side by side."""
    signs, known_signs = turned > 0, gallery["spectrum"].reshape(len(gallery), -1) > 0
    words, known_words = _words(signs), _words(known_signs)
    shape, found = (_TURNS, len(queries), len(gallery)), []
    for sort in range(_SORTS):
        keys = _sort_keys(known_signs, gallery["colour"], sort)
        order = np.argsort(keys, kind="stable")
        places = np.searchsorted(keys[order], _sort_keys(signs, queries["colour"], sort))
        for step in (-1, 0, 1):  # in a search of one set, step 0 finds the query itself
            others = order.take(places + step, mode="clip")
            close = np.bitwise_count(words ^ known_words[others]) <= _MOST_DIFFERING_SIGNS
            found.append(np.ravel_multi_index((*close.nonzero(), others[close]), shape))
    return np.array(np.unravel_index(np.unique(np.concatenate(found)), shape))


def _whitened(spectra: np.ndarray) -> np.ndarray:
    """Unit vectors in which no few strong frequencies, such as a shadow's, decide a correlation."""
    frequencies = np.hypot(*np.indices((_FREQUENCIES, _FREQUENCIES), np.float32)).ravel()
    rooted = np.sign(spectra) * np.sqrt(np.abs(spectra) * frequencies)
    return rooted / np.linalg.norm(rooted, axis=1, keepdims=True)


def _agree(ours: np.ndarray, turned: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Which pairs of sketches differ by no more than compression explains."""
    first = turned.astype(np.float32)
    second = theirs["spectrum"].reshape(first.shape).astype(np.float32)
    noise, signal = (np.sqrt(np.mean(part**2, axis=1)) for part in (first - second, second))
    side = np.minimum(ours["side"], theirs["side"])
    return (
        (np.abs(ours["colour"] - theirs["colour"]).max(axis=1) <= _MOST_COLOUR_SHIFT)
        & (noise <= _MOST_NOISE / side + _MOST_RELATIVE_NOISE * signal)
        & (np.sum(_whitened(first) * _whitened(second), axis=1) >= _LEAST_CORRELATION)
    )


def likely_copies(queries: Sequence[bytes], known: bytes) -> list[tuple[int, int, int]]:
    """(query, known, turn) for sketches that agree. `known` is sketches joined end to end.

    Among many copies of one image, each is paired with a few of the others and not with all.
    """
    sketched = [index for index, query in enumerate(queries) if query]
    if not sketched or not known:
        return []
    ours, gallery = np.frombuffer(b"".join(queries), _SKETCH), np.frombuffer(known, _SKETCH)
    turned = _turned_spectra(ours["spectrum"])
    candidates = _neighbours(ours, turned, gallery)
    pairs = []
    for start in range(0, candidates.shape[1], _PAIRS_AT_ONCE):
        turns, rows, others = some = candidates[:, start : start + _PAIRS_AT_ONCE]
        agreeing = some[:, _agree(ours[rows], turned[turns, rows], gallery[others])]
        pairs += [(sketched[row], other, turn) for turn, row, other in agreeing.T.tolist()]
    return pairs


def _gradients(grey: np.ndarray) -> np.ndarray:
    return np.append(np.diff(grey, axis=0), np.diff(grey, axis=1))


def _correlate(ours: np.ndarray, theirs: np.ndarray, least: float) -> bool:
    return bool(ours @ theirs >= least * np.linalg.norm(ours) * np.linalg.norm(theirs))


def _share_faint_detail(first: np.ndarray, second: np.ndarray, least: float) -> bool:
    """Strong edges are left out: a mask or a scale bar gives distinct images the same ones."""
    ours, theirs = _gradients(first), _gradients(second)
    sizes = np.maximum(np.abs(ours), np.abs(theirs))
    uneven = sizes[sizes > _FLAT]
    faint = sizes <= 2 * np.median(uneven) if len(uneven) else sizes < 0
    return _correlate(ours[faint], theirs[faint], least)


def _same_pixels(pair: tuple[Source, Source, int]) -> bool:
    from PIL import Image

    greys = [source.read().astype(np.float32) @ _LUMINANCE for source in pair[:2]]
    greys[0] = _turned_image(greys[0], pair[2])
    height, width = np.minimum(greys[0].shape, greys[1].shape)
    images = [Image.fromarray(grey).resize((width, height)) for grey in greys]
    first, second = map(np.asarray, images)
    alike = np.std(first - second) <= _UNSEEN_DIFFERENCE or _correlate(
        _gradients(first), _gradients(second), _LEAST_DETAIL_CORRELATION
    )
    return bool(alike) and any(
        _share_faint_detail(np.asarray(images[0].reduce(n)), np.asarray(images[1].reduce(n)), least)
        for n, least in _LEAST_FAINT_CORRELATIONS.items()
    )


def _spanning(
    pairs: Iterable[tuple[int, int, int]], confirmed: Iterable[Sequence[int]]
) -> list[tuple[int, int, int]]:
    """As few of the pairs as link the same images, given the links that are already confirmed."""
    leaders = {member: members[0] for members in connected(confirmed) for member in members}

    def leader(index: int) -> int:
        while (above := leaders.get(index, index)) != index:
            leaders[index] = index = leaders.get(above, above)
        return index

    needed = []
    for pair in pairs:
        first, second = leader(pair[0]), leader(pair[1])
        if first != second:
            leaders[first] = second
            needed.append(pair)
    return needed


def find_copies(sketches: dict[Source, bytes], workers: Workers) -> list[list[Source]]:
    """Each set of two or more images that are copies of one another."""
    sources = [source for source, own in sketches.items() if own]
    own = [sketches[source] for source in sources]
    pairs = dict.fromkeys(pair for pair in likely_copies(own, b"".join(own)) if pair[0] != pair[1])
    confirmed: list[tuple[int, int]] = []
    # Only enough pairs to link each set are read. A later round replaces those that failed.
    for _ in range(_CONFIRMATION_ROUNDS):
        tried = _spanning(pairs, confirmed)
        tasks = [(sources[first], sources[second], turn) for first, second, turn in tried]
        for pair, same in zip(tried, workers.map(_same_pixels, tasks), strict=True):
            del pairs[pair]
            if same:
                confirmed.append(pair[:2])
    return [[sources[index] for index in sorted(found)] for found in connected(confirmed)]
