"""The figures that show a dataset's images: confusions, and coding maps with their histograms."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator
from PIL import Image, ImageOps

from tuner.records import Confusion, StudyRecord
from tuner.report.codings import Coding
from tuner.report.figures import BLUE, SMALL, WIDTH, log_ticks
from tuner.report.labels import plot_labels
from tuner.report.plots import titled_figure
from tuner.report.wording import counted

MOST_PAIRS = 8
_MOST_CELLS = 32  # along a joint histogram; finer ones would be specks
_THUMBNAIL = (256, 256)


class Pair(NamedTuple):
    confusion: Confusion
    example: Image.Image
    match: Image.Image  # the nearest training image of the predicted class


def thumbnail(pixels: np.ndarray) -> Image.Image:
    image = Image.fromarray(pixels if pixels.dtype == np.uint8 else pixels.round().astype(np.uint8))
    image.thumbnail(_THUMBNAIL)
    return image


def _show(axes: Axes, image: Any, title: str, **options: Any) -> None:
    axes.imshow(image, **options)
    axes.set_title(title, size=SMALL, pad=4)
    axes.set_axis_off()


def confusion_figure(record: StudyRecord, pairs: Sequence[Pair], width: float = WIDTH) -> Figure:
    columns = 2 if width < WIDTH else 4
    rows = math.ceil(len(pairs) / columns)
    figure = titled_figure(record, "Test images and their wrong matches", 0.45 + 1.7 * rows, width)
    cells = figure.add_gridspec(rows, columns)
    classes = [name for pair in pairs for name in (pair.confusion.label, pair.confusion.predicted)]
    # All the classes, so that a label is unlike those that are not shown too.
    labels = plot_labels([*classes, *(record.held_out.by_class if record.held_out else ())], 22)
    for number, (confusion, *images) in enumerate(pairs):
        axes = figure.add_subplot(cells[number], xlim=(0, 2.15), ylim=(0, 1))
        for left, image in zip((0, 1.03), images, strict=True):
            axes.imshow(
                ImageOps.pad(image, _THUMBNAIL, color="white"), extent=(left, left + 1, 0, 1)
            )
        caption = f"{labels[confusion.label]}\n→ {labels[confusion.predicted]}"
        axes.text(1.015, -0.06, caption, size=SMALL, ha="center", va="top", in_layout=False)
        axes.set(ylim=(-0.45, 1))
        axes.set_title(counted(confusion.count, "error"), size=8.5, x=0.47)
        axes.set_axis_off()
    return figure


def pooled(histogram: np.ndarray) -> tuple[np.ndarray, int, int]:
    """A joint histogram in cells that can be seen, its first code, and the codes to a cell's side.

    A fine one is cut down to the codes that occur, and neighbouring bins are then summed.
    """
    if len(histogram) <= _MOST_CELLS:
        return histogram, 0, 1
    used = np.concatenate(histogram.nonzero())
    first, stop = int(used.min()), int(used.max()) + 1
    step = math.ceil((stop - first) / _MOST_CELLS)
    starts = np.arange(first, stop, step)
    return np.add.reduceat(np.add.reduceat(histogram, starts, 0), starts, 1), first, step


def _draw_joint(figure: Figure, row: Sequence[Axes], coding: Coding) -> None:
    q = len(coding.histogram)
    for axes, codes, letter in zip(row, np.divmod(coding.bins, q), "cr", strict=False):
        _show(axes, codes, f"ECLMP{letter} map", cmap="gray", vmin=0, vmax=q - 1)
    cells, first, step = pooled(coding.histogram)
    axes, shares = row[2], np.ma.masked_equal(100 * cells, 0)
    low, high = min(shares.min(), shares.max() / 100), shares.max()
    edges = first - 0.5, first + step * len(cells) - 0.5
    drawn = axes.imshow(
        shares, norm=LogNorm(low, high), cmap="viridis_r", origin="lower", extent=edges * 2,
        interpolation="none",
    )  # fmt: skip
    axes.set_xlabel("ECLMPr code", size=SMALL)
    axes.set_ylabel("ECLMPc code", size=SMALL)
    summed = f",\nin cells of {step} x {step} bins" if step > 1 else ""
    axes.set_title(f"Joint histogram, Q = {q}{summed}", size=SMALL, pad=4)
    axes.tick_params(labelsize=SMALL)
    axes.grid(False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
    key = figure.colorbar(drawn, cax=axes.inset_axes((1.05, 0, 0.05, 1)))
    key.set_label("Pixels (%)", size=SMALL)
    key.ax.yaxis.set_minor_locator(NullLocator())
    key.ax.set_yticks(*log_ticks(low, high, 4), size=SMALL)


def _draw_single(row: Sequence[Axes], coding: Coding) -> None:
    _show(row[0], coding.bins, "Coding map", cmap="gray", vmin=0, vmax=len(coding.histogram) - 1)
    # With an outline, since one bin of 256 is thinner than a line.
    row[1].stairs(100 * coding.histogram, fill=True, facecolor=BLUE, edgecolor=BLUE, lw=0.8)
    row[1].set(xlabel="Code", ylabel="Pixels (%)")


def coding_figure(
    record: StudyRecord, image: Image.Image, codings: Sequence[Coding], width: float = WIDTH
) -> Figure:
    """A row for each block, like Figures 3 and 5 of the ECLMP paper; if narrow, two rows."""
    narrow = width < WIDTH
    height = 0.45 + (3.7 if narrow else 2.1) * len(codings)
    figure = titled_figure(record, "Coding maps and histograms", height, width)
    rows = figure.add_gridspec(len(codings))
    for number, coding in enumerate(codings):
        joint = coding.histogram.ndim == 2
        pictures = 3 if joint else 2
        if narrow:
            cells = rows[number].subgridspec(2, pictures, height_ratios=(1, 1.1))
            places = [*(cells[0, place] for place in range(pictures)), cells[1, :]]
        else:
            cells = rows[number].subgridspec(1, 4)
            places = [*(cells[place] for place in range(pictures)), cells[pictures:]]
        first, *row = map(figure.add_subplot, places)
        _show(first, image, f"{coding.name}\n{coding.ring}\nβ = {coding.beta:.6g}")
        if joint:
            _draw_joint(figure, row, coding)
        else:
            _draw_single(row, coding)
    return figure
