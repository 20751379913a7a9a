"""An image file's bytes to upright samples, at the file's own depth."""

import logging
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from io import BytesIO
from typing import Any

import numpy as np

from tuner.datasets import png
from tuner.errors import DataError

MAX_PIXELS = 80_000_000

# By first bytes. Naming the plugin spares loading the others, one of which runs Ghostscript.
_PILLOW_PLUGINS = {
    (b"\xff\xd8\xff",): "Jpeg",
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): "Tiff",
    (b"BM",): "Bmp",
    (b"\x59\xa6\x6a\x95",): "Sun",
    (b"GIF8",): "Gif",
    (b"RIFF",): "WebP",
    (b"P1", b"P2", b"P3", b"P4", b"P5", b"P6"): "Ppm",
}
_WIDTH, _HEIGHT, _BITS, _PHOTOMETRIC, _ORIENTATION = 256, 257, 258, 262, 274
_CHANNELS, _PLANAR, _SAMPLE_FORMAT = 277, 284, 339

# Without a handler, libpng's remark on every interlaced file would reach stderr.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


class ImageError(DataError):
    """Keeps the cause apart from the image's name, so that like faults can be listed together."""

    def __init__(self, cause: str, name: str = "the image") -> None:
        super().__init__(cause, name)
        self.cause, self.name = cause, name

    def __str__(self) -> str:
        return f"Cannot use {self.name}: {self.cause}."


def check_pixel_count(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise ImageError(
            f"{width} x {height} is over the limit of {MAX_PIXELS // 10**6} megapixels; "
            "crop it or scale it down"
        )


def decode(data: bytes) -> np.ndarray:
    """(H, W) or (H, W, 1 to 4), uint8 or uint16."""
    with _reporting_damage():
        if data.startswith(png.SIGNATURE):
            return _decode_png(data)
        for signatures, plugin in _PILLOW_PLUGINS.items():
            if data.startswith(signatures):
                if plugin == "Tiff" and _pillow_misreads(data, tags := _tags(data)):
                    return _decode_tiff(data, tags)
                if plugin == "Jpeg" and _is_zero_filled(data):
                    raise ValueError("truncated")
                return _decode_with_pillow(data, plugin)
    raise ImageError("not a PNG, JPEG, TIFF, BMP, Sun raster, GIF, WebP or PPM file")


def checked_png(data: bytes) -> png.Png:
    with _reporting_damage():
        parsed = png.parse(data)
    check_pixel_count(parsed.height, parsed.width)
    return parsed


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except (ImageError, MemoryError):
        raise
    except Exception as error:  # the decoders raise a dozen unrelated types
        raise ImageError(f"damaged or incomplete file ({error})") from error


def _decode_png(data: bytes) -> np.ndarray:
    import imagecodecs

    parsed = checked_png(data)
    samples = imagecodecs.png_decode(parsed.pixel_chunks)
    if parsed.exif:
        with suppress(SyntaxError, ValueError, struct.error):  # unreadable, it turns nothing
            return _upright(samples, _tags(parsed.exif.removeprefix(b"Exif\0\0")))
    return samples


def _is_zero_filled(jpeg: bytes) -> bool:
    """A broken copy can leave zeros in place of the last scan's end, which decode as a pattern."""
    return jpeg.endswith(bytes(64)) and jpeg.rfind(b"\xff\xd9") < jpeg.rfind(b"\xff\xda")


def _pillow_misreads(data: bytes, tags: Mapping[int, Any]) -> bool:
    """It cuts or clips to 8 bits and drops signs without a word, and fails on some valid files."""
    return (
        data.startswith(b"MM\0+")  # a big-endian BigTIFF
        or max(tags.get(_BITS, (1,))) > 8
        or set(tags.get(_SAMPLE_FORMAT, (1,))) != {1}
        or (tags.get(_PHOTOMETRIC) == 1 and tags.get(_CHANNELS, 1) > 2)
    )


def _decode_tiff(data: bytes, tags: Mapping[int, Any]) -> np.ndarray:
    import imagecodecs

    check_pixel_count(tags[_HEIGHT], tags[_WIDTH])
    if set(tags[_BITS]) not in ({8}, {16}) or set(tags.get(_SAMPLE_FORMAT, (1,))) != {1}:
        raise ImageError("its samples have no known scale; save it with 8 or 16 unsigned bits")
    channels = tags.get(_CHANNELS, 1)
    if (tags.get(_PHOTOMETRIC), channels) not in ((0, 1), (1, 1), (1, 2), (1, 3), (2, 3), (2, 4)):
        raise ImageError("its channels are neither grey nor RGB; save it as one of those")
    samples = imagecodecs.tiff_decode(data)
    if tags.get(_PLANAR) == 2 and channels > 1:
        samples = np.moveaxis(samples, 0, -1)
    white_is_zero = tags[_PHOTOMETRIC] == 0
    return _upright(~samples if white_is_zero else samples, tags)


def _decode_with_pillow(data: bytes, plugin: str) -> np.ndarray:
    reader = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")
    with reader(BytesIO(data)) as image:
        check_pixel_count(image.height, image.width)
        if plugin == "Ppm" and _is_deep_ppm(image):
            raise ImageError("a 16-bit PPM would lose its depth; save it as PNG or TIFF")
        image.load()  # turns a TIFF upright and drops its tag, so nothing is turned twice
        image.info.pop("transparency", None)
        return _upright(pillow_samples(image), image.getexif())


def pillow_samples(image: Any) -> np.ndarray:
    """Grey at its own depth, or else RGB."""
    is_plain = image.mode in ("L", "RGB", "F") or image.mode.startswith("I")
    return np.asarray(image if is_plain else image.convert("RGB"))


def _is_deep_ppm(image: Any) -> bool:
    settings = image.tile[0].args  # the raw mode, with the largest value where that is unusual
    return image.mode == "I" or (isinstance(settings, tuple) and settings[-1] > 255)


def _tags(data: bytes) -> Mapping[int, Any]:
    """The first directory of a TIFF, which is also the form of EXIF data."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    # + marks a BigTIFF, which Pillow sees only in the little-endian place.
    header = b"II+\0" + data[4:16] if b"+" in data[2:4] else data[:8]
    tags = ImageFileDirectory_v2(header, prefix=data[:2])
    if tags.next >= len(data):
        raise ValueError("truncated")
    file = BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    return tags


def _upright(samples: np.ndarray, tags: Mapping[int, Any]) -> np.ndarray:
    orientation = tags.get(_ORIENTATION)
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        samples = samples[:, ::-1]
    if orientation in (3, 4, 7, 8):
        samples = samples[::-1]
    return samples
