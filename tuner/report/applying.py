"""What comes of using a descriptor on new images: feature files, and predicted labels."""

import csv
from collections.abc import Callable, Iterable
from io import TextIOWrapper
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np
from msgspec import Struct

from tuner.errors import TunerError
from tuner.records import PIXEL_SCALE
from tuner.report.formats import csv_cell
from tuner.report.table import Rounded, Table
from tuner.report.wording import dataset_label
from tuner.space import Params


class Layout(Struct, frozen=True, kw_only=True):
    """What the rows and columns of a feature matrix are."""

    descriptor: str
    params: Params
    origin: str
    images: tuple[str, ...]  # by row
    blocks: tuple[tuple[str, int], ...]  # from left to right, each with its number of columns
    pixel_scale: str = PIXEL_SCALE
    notes: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.images), sum(width for _, width in self.blocks)

    @property
    def columns(self) -> list[str]:
        return [f"{name}_{index}" for name, width in self.blocks for index in range(width)]


class Prediction(Struct, frozen=True):
    image: str
    label: str
    nearest: str  # the gallery image that gave the label
    distance: float


class Predictions(Struct, frozen=True, kw_only=True):
    descriptor: str
    params: Params
    origin: str
    dataset: str
    synthetic: bool
    gallery_images: int
    predictions: tuple[Prediction, ...]
    notes: tuple[str, ...]


def _write_npy(file: BinaryIO, layout: Layout, rows: Iterable[np.ndarray]) -> None:
    header = {"descr": np.dtype(float).str, "fortran_order": False, "shape": layout.shape}
    np.lib.format.write_array_header_1_0(file, header)
    file.writelines(row.tobytes() for row in rows)


def _write_csv(file: BinaryIO, layout: Layout, rows: Iterable[np.ndarray]) -> None:
    with TextIOWrapper(file, "utf-8", newline="") as text:
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(map(csv_cell, ["image", *layout.columns]))
        for name, row in zip(layout.images, rows, strict=True):
            writer.writerow([csv_cell(name), *row.tolist()])


def feature_writer(
    path: str | PathLike[str],
) -> Callable[[BinaryIO, Layout, Iterable[np.ndarray]], None]:
    """The writer that the extension names. It holds one row at a time."""
    writer = {".npy": _write_npy, ".csv": _write_csv}.get(Path(path).suffix.lower())
    if writer is None:
        raise TunerError(f"Cannot tell a format from the name {path}. End it in .npy or .csv.")
    return writer


def features_summary(layout: Layout) -> list[Table]:
    images, columns = layout.shape
    order = "as the paths were given, and a folder's images by path; --json lists them"
    rows = [
        ("Rows", f"{images:,}, {order}"),
        ("Columns", f"{columns:,}: {', '.join(f'{n} ({width})' for n, width in layout.blocks)}"),
    ]
    return [
        Table(f"Features of {layout.descriptor}: {layout.origin}", (), rows, notes=layout.notes)
    ]


def predictions_table(result: Predictions) -> Table:
    gallery = dataset_label(result.dataset, result.synthetic)
    return Table(
        f"Nearest of {result.gallery_images:,} images of {gallery} "
        f"({result.descriptor}, {result.origin})",
        ("Image", "Label", "Nearest", "Distance"),
        [(p.image, p.label, p.nearest, Rounded(p.distance, 4)) for p in result.predictions],
        notes=result.notes,
    )
