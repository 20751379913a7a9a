"""What no image may be, whatever its format, and the error that says so."""

from tuner.errors import DataError

MAX_PIXELS = 80_000_000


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


def stack_error(content: str) -> ImageError:
    return ImageError(
        f"a stack of {content}, not one image; save each grey or RGB image in a file of its own"
    )
