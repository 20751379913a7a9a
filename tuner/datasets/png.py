"""PNG's container: checked without decoding, and written with the mark of synthetic images."""

import struct
import zlib
from io import BytesIO
from typing import NamedTuple

import numpy as np

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_END = len(SIGNATURE) + 25
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
_COLOUR_TYPE_AT, _ALPHA_BIT = 25, 4

# A text chunk straight after the header. It lies inside the file, so no copy or archive sheds it.
_MARK_KEY, _MARK_TEXT = "Comment", "Synthetic image rendered by tuner"
_MARK = f"tEXt{_MARK_KEY}\0{_MARK_TEXT}".encode()
_MARK_START = _HEADER_END + 4  # after the chunk's length
HEAD_BYTES = _MARK_START + len(_MARK)


class Png(NamedTuple):
    height: int
    width: int
    pixel_chunks: bytes  # a PNG without the metadata, about which libpng would print warnings
    with_transparency: bytes  # the same with any tRNS chunk; empty if no pixel can be transparent
    exif: bytes
    frames: int


def is_marked_synthetic(head: bytes) -> bool:
    return head.startswith(_MARK, _MARK_START)


def declared_size(head: bytes) -> tuple[int, int] | None:
    """(height, width) from a file's first bytes; None if they are not a PNG's."""
    if len(head) < _HEADER_END or not head.startswith(SIGNATURE + b"\0\0\0\rIHDR"):
        return None
    width, height = struct.unpack_from(">II", head, 16)
    return height, width


def parse(data: bytes) -> Png:
    """Raises ValueError if the file is cut short or its pixels fail their checksum."""
    size = declared_size(data)
    if size is None:
        raise ValueError("no PNG header")
    view = memoryview(data)
    chunks: list[tuple[bytes, memoryview]] = []
    exif, frames, kind, start = b"", 1, b"", len(SIGNATURE)
    while kind != b"IEND":
        end = start + 12 + int.from_bytes(view[start : start + 4])
        if end > len(data):
            raise ValueError("truncated")
        kind, body = data[start + 4 : start + 8], view[start + 8 : end - 4]
        if kind in _PIXEL_CHUNKS:
            if zlib.crc32(view[start + 4 : end - 4]) != int.from_bytes(view[end - 4 : end]):
                raise ValueError("wrong checksum")
            chunks.append((kind, view[start:end]))
        elif kind == b"tRNS":
            chunks.append((kind, view[start:end]))
        elif kind == b"eXIf":
            exif = bytes(body)
        elif kind == b"acTL":  # an animation
            frames = int.from_bytes(body[:4])
        start = end
    pixels = b"".join([SIGNATURE, *(chunk for kind, chunk in chunks if kind != b"tRNS")])
    if any(kind == b"tRNS" for kind, _ in chunks):
        transparent = b"".join([SIGNATURE, *(chunk for _, chunk in chunks)])
    else:
        transparent = pixels if data[_COLOUR_TYPE_AT] & _ALPHA_BIT else b""
    return Png(*size, pixels, transparent, exif, frames)


def encode_synthetic(pixels: np.ndarray) -> bytes:
    """A marked PNG of (H, W, 3) uint8."""
    from PIL import Image, PngImagePlugin

    mark, file = PngImagePlugin.PngInfo(), BytesIO()
    mark.add_text(_MARK_KEY, _MARK_TEXT)
    # Run-length coding is zlib's quickest, and packs these noisy images no worse than its others.
    Image.fromarray(pixels).save(file, "PNG", pnginfo=mark, compress_type=zlib.Z_RLE)
    return file.getvalue()
