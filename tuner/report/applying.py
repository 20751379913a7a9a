"""What comes of using a descriptor on new images: feature files, and predicted labels."""

import csv
from collections.abc import Callable, Iterable
from io import TextIOWrapper
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tuner.errors import TunerError
from tuner.records import Layout, Predictions
from tuner.report.formats import csv_cell
from tuner.report.table import Cell, Rounded, Table
from tuner.report.wording import classifier_name, dataset_label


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


def predictions_table(result: Predictions, hint_at_map: bool = False) -> Table:
    columns = ["Image", "Label", "Nearest", "Distance", "Unknown"]
    rows: list[list[Cell]] = [
        [p.image, p.label, p.nearest, Rounded(p.distance, 4), "yes" if p.unknown else "no"]
        for p in result.predictions
    ]
    notes = list(result.notes)
    if any(prediction.unknown for prediction in result.predictions):
        notes.append(
            "Unknown: it looks like none of the classes, and its label is only the best guess. "
            "About one in twenty images of a known class is called so."
        )
    if result.tile:
        columns += ["Top", "Left"]
        rows = [[*row, p.top, p.left] for row, p in zip(rows, result.predictions, strict=True)]
        notes += ["To draw the tiles' labels, add --map FILE.png."] if hint_at_map else []
    gallery = dataset_label(result.dataset, result.synthetic)
    classifier = classifier_name(result.params)
    how = "Nearest of" if classifier == "1-NN" else f"{classifier} trained on"
    title = f"{how} {result.gallery_images:,} images of {gallery}"
    return Table(f"{title} ({result.descriptor}, {result.origin})", columns, rows, notes=notes)
