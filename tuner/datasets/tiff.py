"""Reads a TIFF file that holds one grey or colour image, and refuses stacks and other bands."""

import logging
from io import BytesIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, SAMPLEFORMAT

from tuner.datasets.image_limits import ImageError, check_pixel_count, stack_error

_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)

# Without a handler, tifffile's remarks on unusual tags would reach stderr.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_tiff(data: bytes) -> tuple[np.ndarray | None, int]:
    """The samples as (H, W) or (H, W, channels), and the orientation tag.

    tifffile does not convert colours. So for a palette, inks and the like the samples are None,
    and the caller has Pillow read them.
    """
    # For these three kinds of file, tifffile would open the other files that their metadata names.
    with tifffile.TiffFile(BytesIO(data), is_ome=False, is_mmstack=False, is_ndtiff=False) as file:
        series = _only_image(file)
        page = series.keyframe
        check_pixel_count(page.imagelength, page.imagewidth)
        orientation = page.tags.valueof("Orientation", 1)
        if page.sampleformat != SAMPLEFORMAT.UINT or page.bitspersample not in (1, 2, 4, 8, 16):
            raise ImageError("its samples have no known scale; save it with 8 or 16 unsigned bits")
        if _planes(series) == 3:
            return np.stack(tuple(series.asarray(maxworkers=1).squeeze()), axis=-1), orientation
        _check_bands(page)
        if _needs_conversion(page):
            return None, orientation
        samples = page.asarray(maxworkers=1)
    if page.axes == "SYX":
        samples = np.moveaxis(samples, 0, -1)
    if page.samplesperpixel == 4 and EXTRASAMPLE.UNSPECIFIED in page.extrasamples:
        samples = samples[..., :3]  # padding, or an editor's saved selection; not transparency
    return ~samples if page.photometric == PHOTOMETRIC.MINISWHITE else samples, orientation


def _planes(series: tifffile.TiffPageSeries) -> int:
    page = series.keyframe
    return series.size // (page.imagelength * page.imagewidth * page.samplesperpixel)


def _only_image(file: tifffile.TiffFile) -> tifffile.TiffPageSeries:
    """One page, or three pages that are its channels. Thumbnails and masks are passed over."""
    if not file.series:
        raise ValueError("no image in it")
    first, *others = file.series
    pages = 1 + sum(_planes(other) for other in others if not _accompanies(other, first))
    if pages > 1:
        raise stack_error(f"{pages - 1 + _planes(first)} pages")
    planes, channels = _planes(first), dict(zip(first.axes, first.shape, strict=True)).get("C")
    is_composite = planes == channels == 3 and first.keyframe.samplesperpixel == 1
    if planes > 1 and not (is_composite and first.keyframe.bitspersample >= 8):
        raise stack_error(f"{' x '.join(map(str, first.shape))} values in pages or bands")
    if planes < (file.imagej_metadata or {}).get("images", 1):
        raise ValueError("some of its pages are missing")
    return first


def _accompanies(other: tifffile.TiffPageSeries, image: tifffile.TiffPageSeries) -> bool:
    """Not every writer marks a thumbnail as one, so half of the image's size counts as that."""
    page, main = other.keyframe, image.keyframe
    is_small = 2 * page.imagewidth <= main.imagewidth and 2 * page.imagelength <= main.imagelength
    return page.is_reduced or page.is_mask or is_small


def _check_bands(page: tifffile.TiffPage) -> None:
    bands = page.samplesperpixel
    if page.photometric == PHOTOMETRIC.MINISBLACK:
        # Three bands are RGB whatever the tag says, since many writers leave it at grey.
        has_alpha = any(extra in _ALPHA for extra in page.extrasamples)
        usable = bands in (1, 3) or (bands == 2 and has_alpha)
    elif page.photometric == PHOTOMETRIC.MINISWHITE:
        usable = bands == 1
    else:
        usable = bands <= 4 or page.photometric == PHOTOMETRIC.SEPARATED
    if not usable:
        raise ImageError(f"its {bands} bands are neither grey nor RGB; save one or three of them")


def _needs_conversion(page: tifffile.TiffPage) -> bool:
    is_plain = page.photometric in (*_GREY, PHOTOMETRIC.RGB)
    if page.bitspersample == 16 and not is_plain:  # Pillow would cut it to 8 bits
        raise ImageError("its channels are neither grey nor RGB; save it as one of those")
    if page.bitspersample == 16 or (page.photometric in _GREY and page.samplesperpixel > 1):
        return False
    return (
        not is_plain
        or page.bitspersample < 8
        or EXTRASAMPLE.ASSOCALPHA in page.extrasamples  # colours multiplied by their alpha
        or page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    )
