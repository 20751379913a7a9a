"""Writes a synthetic stand-in for RawFooT: its layout, and imitations of its 46 lights."""

from os import PathLike
from pathlib import Path

from tuner.datasets import png
from tuner.datasets.filesystem import absolute
from tuner.datasets.named.file_names import loose_files, match_files
from tuner.datasets.named.rawfoot import CLASSES, FILE_PATTERN, SIDE
from tuner.datasets.named.render import Colour, Light, black_body, make_surface
from tuner.errors import DataError, TunerError, some
from tuner.files import replacing
from tuner.parallel import Workers

_SMALLEST_SIDE = 64


def _led(kelvin: float) -> Colour:
    """White LEDs are a little greener than daylight of the same temperature."""
    red, green, blue = black_body(kelvin)
    return 0.94 * red, green, 0.9 * blue


_D65, _D95, _L27 = black_body(6500), black_body(9500), _led(2700)
LIGHTS = (
    *(Light(_D65, strength=strength) for strength in (1, 0.75, 0.5, 0.25)),
    *(Light(_D65, elevation) for elevation in (24, 30, 36, 42, 48, 54, 60, 66, 90)),
    *(Light(black_body(kelvin)) for kelvin in range(4000, 9501, 500)),
    *(Light(_led(kelvin)) for kelvin in (2700, 3000, 4000, 5000, 5700, 6500)),
    *(Light(colour, elevation) for elevation in (24, 60, 90) for colour in (_D65, _D95, _L27)),
    *(
        Light(left, right_colour=right)
        for left, right in ((_D65, _D95), (_D65, _L27), (_D95, _L27))
    ),
    *(Light(colour) for colour in ((1, 0.02, 0.02), (0.02, 1, 0.02), (0.02, 0.02, 1))),
)


def write_stand_in(
    folder: str | PathLike[str],
    classes: int,
    *,
    side: int = SIDE,
    seed: int = 0,
    workers: Workers | None = None,
) -> int:
    """Writes `classes` x 46 marked images of `side` x `side`, and returns their number."""
    if not 2 <= classes <= CLASSES:
        raise TunerError(f"classes must be from 2 to {CLASSES}, not {classes}.")
    if not _SMALLEST_SIDE <= side <= SIDE or side % 4:
        raise TunerError(
            f"side must be a multiple of 4 from {_SMALLEST_SIDE} to {SIDE}, not {side}."
        )
    if seed < 0:
        raise TunerError(f"seed must be 0 or more, not {seed}.")
    target = absolute(folder)
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TunerError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    _refuse_other_images(target, classes)
    workers = workers or Workers()
    tasks = [(target, material, side, seed) for material in range(classes)]
    workers.progress("Rendering synthetic classes", 0, classes)
    for done, _ in enumerate(workers.map(_write_class, tasks), 1):
        workers.progress("Rendering synthetic classes", done, classes)
    return classes * len(LIGHTS)


def _refuse_other_images(folder: Path, classes: int) -> None:
    """Only an earlier stand-in may be there, and only one that the new one wholly replaces."""
    others = [
        image.name
        for (label, _), image in match_files(loose_files(folder), FILE_PATTERN).items()
        if int(label) > classes
        or Path(image.path).parent != folder
        or not png.is_marked_synthetic(image.read_bytes(png.HEAD_BYTES))
    ]
    if others:
        raise DataError(f"{folder} holds other images ({some(others, 3)}). Choose an empty folder.")


def _write_class(task: tuple[Path, int, int, int]) -> None:
    folder, material, side, seed = task
    surface = make_surface(seed, material, side)
    for number, light in enumerate(LIGHTS, 1):
        with replacing(folder / f"{material + 1:04}-{number:02}.png") as file:
            file.write(png.encode_synthetic(surface.photograph(light, number)))
