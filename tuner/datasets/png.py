"""PNG's container: checked without decoding, and written with the mark of synthetic images."""

import struct
import zlib
from typing import NamedTuple

import numpy as np

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_END = len(SIGNATURE) + 25
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"IDAT", b"IEND")


def _chunk(kind: bytes, body: bytes) -> bytes:
    checksum = zlib.crc32(body, zlib.crc32(kind))
    return b"".join((len(body).to_bytes(4), kind, body, checksum.to_bytes(4)))


# It lies inside the file, straight after the header, so that no copy or archive sheds it.
_MARK = _chunk(b"tEXt", b"Comment\0Synthetic image rendered by tuner")
HEAD_BYTES = _HEADER_END + len(_MARK)


class Png(NamedTuple):
    height: int
    width: int
    pixel_chunks: bytes  # a PNG without the metadata, about which libpng would print warnings
    exif: bytes


def is_marked_synthetic(head: bytes) -> bool:
    return head.startswith(_MARK, _HEADER_END)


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
    kept, exif, kind, start = [view[: len(SIGNATURE)]], b"", b"", len(SIGNATURE)
    while kind != b"IEND":
        end = start + 12 + int.from_bytes(view[start : start + 4])
        if end > len(data):
            raise ValueError("truncated")
        kind = data[start + 4 : start + 8]
        if kind in _PIXEL_CHUNKS:
            if zlib.crc32(view[start + 4 : end - 4]) != int.from_bytes(view[end - 4 : end]):
                raise ValueError("wrong checksum")
            kept.append(view[start:end])
        elif kind == b"eXIf":
            exif = data[start + 8 : end - 4]
        start = end
    return Png(*size, b"".join(kept), exif)


def encode_synthetic(pixels: np.ndarray) -> bytes:
    """A marked PNG of (H, W, 3) uint8. One filter and libdeflate are far quicker than libpng."""
    import imagecodecs

    height, width, _ = pixels.shape
    rows = pixels.reshape(height, -1)
    filtered = np.empty((height, 1 + 3 * width), np.uint8)
    filtered[:, 0] = 1  # the Sub filter: each byte less that of the pixel on its left
    filtered[:, 1:4] = rows[:, :3]
    np.subtract(rows[:, 3:], rows[:, :-3], out=filtered[:, 4:])
    header = _chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    body = _chunk(b"IDAT", bytes(imagecodecs.deflate_encode(filtered.tobytes(), level=1)))
    return b"".join((SIGNATURE, header, _MARK, body, _chunk(b"IEND", b"")))
