"""An image file's bytes to upright samples, at the file's own depth."""

import logging
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from io import BytesIO
from typing import Any

import numpy as np

from tuner.datasets import png
from tuner.datasets.image_limits import ImageError, check_pixel_count, stack_error

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# By first bytes. Naming the plugin spares loading the others, one of which runs Ghostscript.
_PILLOW_PLUGINS = {
    (b"\xff\xd8\xff",): "Jpeg",
    (b"BM",): "Bmp",
    (b"\x59\xa6\x6a\x95",): "Sun",
    (b"GIF8",): "Gif",
    (b"RIFF",): "WebP",
    (b"P1", b"P2", b"P3", b"P4", b"P5", b"P6"): "Ppm",
}
_ORIENTATION = 274  # the EXIF tag

# Without a handler, libpng's remark on every interlaced file would reach stderr.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def decode(data: bytes) -> np.ndarray:
    """Grey (H, W), RGB or RGBA samples, as uint8 or uint16."""
    with _reporting_damage():
        samples = _decode_by_signature(data)
    is_grey_with_alpha = samples.shape[2:] == (2,)
    return samples[..., [0, 0, 0, 1]] if is_grey_with_alpha else samples


def _decode_by_signature(data: bytes) -> np.ndarray:
    if data.startswith(png.SIGNATURE):
        return _decode_png(data)
    if data.startswith(_TIFF_SIGNATURES):
        return _decode_tiff(data)
    for signatures, plugin in _PILLOW_PLUGINS.items():
        if data.startswith(signatures):
            if plugin == "Jpeg" and _is_zero_filled(data):
                raise ValueError("truncated")
            return _decode_with_pillow(data, plugin)
    raise ImageError("not a PNG, JPEG, TIFF, BMP, Sun raster, GIF, WebP or PPM file")


def checked_png(data: bytes) -> png.Png:
    with _reporting_damage():
        parsed = png.parse(data)
    check_pixel_count(parsed.height, parsed.width)
    if parsed.frames > 1:
        raise stack_error(f"{parsed.frames} frames")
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
    samples = imagecodecs.png_decode(parsed.with_transparency or parsed.pixel_chunks)
    if parsed.exif:
        from PIL.Image import Exif

        with suppress(SyntaxError, ValueError, struct.error):  # unreadable EXIF turns nothing
            tags = Exif()
            tags.load(parsed.exif)
            return _upright(samples, tags.get(_ORIENTATION))
    return samples


def _is_zero_filled(jpeg: bytes) -> bool:
    """A broken copy can leave zeros in place of the last scan's end, which decode as a pattern."""
    return jpeg.endswith(bytes(64)) and jpeg.rfind(b"\xff\xd9") < jpeg.rfind(b"\xff\xda")


def _decode_tiff(data: bytes) -> np.ndarray:
    from tuner.datasets.tiff import read_tiff  # tifffile is slow to import

    samples, orientation = read_tiff(data)
    return _decode_with_pillow(data, "Tiff") if samples is None else _upright(samples, orientation)


def _decode_with_pillow(data: bytes, plugin: str) -> np.ndarray:
    reader = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")
    with reader(BytesIO(data)) as image:
        check_pixel_count(image.height, image.width)
        if plugin == "Ppm" and _is_deep_ppm(image):
            raise ImageError("a 16-bit PPM would lose its depth; save it as PNG or TIFF")
        if plugin in ("Gif", "WebP") and image.is_animated:
            raise stack_error("animation frames")
        image.load()  # turns a TIFF upright and drops its tag, so nothing is turned twice
        return _upright(pillow_samples(image), image.getexif().get(_ORIENTATION))


def pillow_samples(image: Any) -> np.ndarray:
    """Grey at its own depth, or else RGB or RGBA."""
    if image.mode == "F" or image.mode.startswith("I"):
        return np.asarray(image)
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))


def _is_deep_ppm(image: Any) -> bool:
    settings = image.tile[0].args  # the raw mode, with the largest value where that is unusual
    return image.mode == "I" or (isinstance(settings, tuple) and settings[-1] > 255)


def _upright(samples: np.ndarray, orientation: int | None) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        samples = samples[:, ::-1]
    if orientation in (3, 4, 7, 8):
        samples = samples[::-1]
    return samples
