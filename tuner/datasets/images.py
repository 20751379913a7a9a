"""Images from files and arrays, all in one form: (H, W, 3) on the 0..255 scale."""

import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tuner.arguments import type_checked
from tuner.datasets.decoding import decode, pillow_samples
from tuner.datasets.filesystem import files_under, is_image_name, portable
from tuner.datasets.image_limits import MAX_PIXELS, ImageError, check_pixel_count
from tuner.errors import DataError, some

MAX_FILE_BYTES = 10 * MAX_PIXELS  # uncompressed 16-bit RGBA takes 8 bytes a pixel
_UNIT_SCALE_PEAK = 1.5  # a cubic or Lanczos resize of values in 0..1 overshoots, but by less


@type_checked
def read_image(path: str | PathLike[str]) -> np.ndarray:
    """Reads an image file as every command reads it: upright, in RGB and on the 0..255 scale.

    Args:
        path: A PNG, JPEG, TIFF, BMP, Sun raster, GIF, WebP or PPM file.

    Returns:
        An (H, W, 3) array: uint8, or float64 (each value divided by 257) for a 16-bit file. Grey
        is repeated in the three channels, and alpha is dropped.

    Raises:
        TunerError: The file is missing, damaged or too large, or is not one grey or colour image
            of up to 8 or of 16 bits.

    Example:
        >>> tuner.read_image("bark.png").shape
        (128, 128, 3)
    """
    return FileImage(path, os.fspath(path)).read()


def given_image(array: ArrayLike) -> np.ndarray:
    """`as_image` for an array that comes from the user, who may have scaled it to 0..1."""
    check_scale([ArrayImage(array, "the image")])
    return as_image(array)


def check_scale(images: Iterable["ArrayImage"]) -> None:
    """Refuses floats in 0..1, which would be described as if they were almost black.

    An all-black image passes. So does one of only 0.0 and 1.0 among brighter ones, since it can be
    a dark 8-bit image that was cast to floats.
    """
    fractional: list[str] = []
    whole: list[str] = []
    any_bright = False
    for image in images:
        try:
            samples = given_samples(image.array)
        except ImageError:
            continue  # `check_images` reports it, with any other faults
        peak = samples[..., :3].max() if samples.dtype.kind == "f" else np.inf
        if 0 < peak <= _UNIT_SCALE_PEAK:
            (whole if np.isin(samples, (0, 1)).all() else fractional).append(image.name)
        any_bright |= bool(peak > _UNIT_SCALE_PEAK)
    if refused := fractional + ([] if any_bright else whole):
        raise DataError(
            f"The values of {some(refused, 3)} are floats within about 0..1; multiply them by 255, "
            "the betas' scale, and clip them to 0..255. Give an image that really is so dark as "
            "uint8 or uint16."
        )


def given_samples(array: ArrayLike) -> np.ndarray:
    """An array or a Pillow image as (H, W, channels), with its own type and any alpha."""
    if hasattr(array, "getbands"):  # its own array may hold palette indices or inks
        array = pillow_samples(array)
    try:
        image = np.asarray(array)
    except ValueError as error:
        raise ImageError("its rows differ in length") from error
    if image.dtype.kind not in "uif":
        raise ImageError(f"it must be an array of integers or floats, not of {image.dtype}")
    if image.ndim < 2 or image.size == 0 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ImageError(f"its shape must be (H, W), (H, W, 3) or (H, W, 4), not {image.shape}")
    check_pixel_count(*image.shape[:2])
    return image[..., None] if image.ndim == 2 else image


def as_image(array: ArrayLike) -> np.ndarray:
    """A grey, RGB or RGBA array, or a Pillow image, as `read_image` would give it.

    Alpha is dropped. uint16 is divided by 257; every other type must be on the 0..255 scale.
    """
    image = given_samples(array)
    if image.shape[2] != 3:
        image = image[..., :3] if image.shape[2] == 4 else image[..., :1].repeat(3, axis=2)
    if image.dtype.kind == "u" and image.itemsize == 2:
        return np.divide(image, 257, dtype=np.float64, order="C")
    if image.dtype != np.uint8:
        _check_range(float(image.min()), float(image.max()))
    return np.ascontiguousarray(image, np.float64 if image.dtype.kind == "f" else np.uint8)


def is_grey(image: np.ndarray) -> bool:
    """Whether R = G = B throughout. The middle row settles it for most colour images."""
    return all((part[..., :2] == part[..., 1:]).all() for part in (image[len(image) // 2], image))


def _check_range(low: float, high: float) -> None:
    if not np.isfinite((low, high)).all():
        raise ImageError("it holds NaN or infinite values")
    if low < -1e-3 or high > 255 + 1e-3:  # the slack is for rounding in the caller's arithmetic
        raise ImageError(
            f"its values run from {low:g} to {high:g}; scale or clip them to 0..255, or give uint16"
        )


@dataclass(frozen=True, slots=True)
class EncodedImage:
    """An image file's content."""

    content: bytes
    name: str

    def read(self) -> np.ndarray:
        try:
            return as_image(decode(self.content))
        except ImageError as error:
            raise ImageError(error.cause, self.name) from error


@dataclass(frozen=True, slots=True)
class FileImage:
    """An image file, or the `size` bytes at `offset` in an uncompressed archive."""

    path: str | PathLike[str]
    name: str
    offset: int = 0
    size: int | None = None

    def read(self) -> np.ndarray:
        return EncodedImage(self.read_bytes(), self.name).read()

    def reduce_for_cluster(self) -> tuple[type, tuple[bytes, str]]:
        """Another machine may have no file at this path, or a different one."""
        return EncodedImage, (self.read_bytes(), self.name)

    def read_bytes(self, count: int | None = None) -> bytes:
        """The encoded image, or its first `count` bytes."""
        try:
            status = os.stat(self.path)  # noqa: PTH116
            if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
                raise ImageError("not a file", self.name)
            size = status.st_size if self.size is None else self.size
            if size > MAX_FILE_BYTES:
                raise ImageError(f"over the limit of {MAX_FILE_BYTES // 10**6} MB", self.name)
            with open(self.path, "rb") as file:  # noqa: PTH123
                file.seek(self.offset)
                return file.read(min(size, count or size))
        except FileNotFoundError as error:
            raise ImageError("missing file", self.name) from error
        except UnicodeEncodeError as error:
            raise ImageError(
                "its name needs a UTF-8 locale; set PYTHONUTF8=1", self.name
            ) from error
        except OSError as error:
            raise ImageError(f"unreadable file ({error.strerror})", self.name) from error


@dataclass(frozen=True, slots=True, eq=False)
class ArrayImage:
    """An image in memory. It is converted at each reading, so no second copy is kept."""

    array: ArrayLike
    name: str

    def read(self) -> np.ndarray:
        try:
            return as_image(self.array)
        except ImageError as error:
            raise ImageError(error.cause, self.name) from error


def images_under(folder: Path) -> list[FileImage]:
    """The images at any depth, named and sorted by path."""
    images = [
        FileImage(path, portable((folder / name).as_posix()))
        for name, path in files_under(folder)
        if is_image_name(name)
    ]
    if not images:
        raise DataError(f"There are no images under {folder}.")
    return images
