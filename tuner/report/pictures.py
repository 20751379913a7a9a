"""The figures that show a dataset's images: confusions, and coding maps with their histograms."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image, ImageOps

from tuner.records import Confusion, StudyRecord
from tuner.report.codings import Coding
from tuner.report.figures import BLUE, plot_text
from tuner.report.plots import titled_figure

MOST_PAIRS = 8
_PAIRS_IN_A_ROW = 4
_THUMBNAIL = (256, 256)


class Pair(NamedTuple):
    confusion: Confusion
    example: Image.Image
    nearest: Image.Image


def thumbnail(pixels: np.ndarray) -> Image.Image:
    image = Image.fromarray(pixels if pixels.dtype == np.uint8 else pixels.round().astype(np.uint8))
    image.thumbnail(_THUMBNAIL)
    return image


def _show(axes: Axes, image: Any, title: str, **options: Any) -> None:
    axes.imshow(image, **options)
    axes.set_title(title, size=8, pad=4)
    axes.set_axis_off()


def confusion_figure(record: StudyRecord, pairs: Sequence[Pair]) -> Figure:
    rows = math.ceil(len(pairs) / _PAIRS_IN_A_ROW)
    figure = titled_figure(record, "Test images (left) and their wrong matches", 0.45 + 1.65 * rows)
    cells = figure.add_gridspec(rows, _PAIRS_IN_A_ROW)
    for number, (confusion, example, nearest) in enumerate(pairs):
        axes = figure.add_subplot(cells[number], xlim=(0, 2.15), ylim=(0, 1), anchor="SW")
        for left, image, label in (
            (0, example, confusion.label),
            (1.03, nearest, confusion.predicted),
        ):
            axes.imshow(
                ImageOps.pad(image, _THUMBNAIL, color="white"), extent=(left, left + 1, 0, 1)
            )
            axes.text(left + 0.5, -0.06, plot_text(label, 16), size=7.5, ha="center", va="top")
        axes.set_title(f"{confusion.count:,} error{'s' * (confusion.count > 1)}", size=8.5, x=0.47)
        axes.set_axis_off()
    return figure


def _draw_joint(figure: Figure, row: Sequence[Axes], coding: Coding) -> None:
    q = len(coding.histogram)
    for axes, codes, letter in zip(row, np.divmod(coding.bins, q), "cr", strict=False):
        _show(axes, codes, f"ECLMP$_{letter}$ coding map", cmap="gray", vmin=0, vmax=q - 1)
    axes, shares = row[2], np.ma.masked_equal(coding.histogram, 0)
    scale = LogNorm(min(shares.min(), shares.max() / 100), shares.max())
    drawn = axes.imshow(shares, norm=scale, cmap="viridis_r", origin="lower", interpolation="none")
    axes.set(xlabel="ECLMP$_r$ code", ylabel="ECLMP$_c$ code")
    axes.set_title("Joint histogram", size=8, pad=4)
    axes.grid(False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(4, integer=True))
    figure.colorbar(drawn, cax=axes.inset_axes((1.05, 0, 0.05, 1)), label="Share of pixels")


def _draw_single(row: Sequence[Axes], coding: Coding) -> None:
    _show(row[0], coding.bins, "Coding map", cmap="gray", vmin=0, vmax=len(coding.histogram) - 1)
    row[1].stairs(coding.histogram, fill=True, color=BLUE)
    row[1].set(xlabel="Code", ylabel="Share of pixels")


def coding_figure(record: StudyRecord, image: Image.Image, codings: Sequence[Coding]) -> Figure:
    """A row for each block, laid out like Figures 3 and 5 of the ECLMP paper."""
    figure = titled_figure(record, "Coding maps and histograms", 0.45 + 2.3 * len(codings))
    cells = figure.add_gridspec(len(codings), 4)
    for number, coding in enumerate(codings):
        joint = coding.histogram.ndim == 2
        places = (0, 1, 2, 3) if joint else (0, 1, slice(2, 4))
        first, *row = (figure.add_subplot(cells[number, place]) for place in places)
        title = f"{coding.name} {coding.ring}"
        title += f"\nβ = {coding.beta:.6g}"
        if joint:
            title += f", Q = {len(coding.histogram)}"
        _show(first, image, title)
        if joint:
            _draw_joint(figure, row, coding)
        else:
            _draw_single(row, coding)
    return figure
