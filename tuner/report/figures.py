"""The look that every plot shares, and plots as PNG, SVG and PDF files."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import NullLocator

from tuner.errors import TunerError
from tuner.files import replacing
from tuner.report.table import text_width

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
BLUE, RED, GREEN, GREY = *COLOURS[:3], "#8a8f98"
WIDTH = 9.0  # inches
NARROW = 4.0  # of the drawing that a page shows on a phone
SMALL = 8  # points; the least size of any text, which is 10 pixels on a phone

# Each format, with what would make two files of the same plot differ.
_UNDATED: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_CJK_FONTS = (
    "Noto Sans CJK JP",
    "Droid Sans Fallback",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
)
_STYLE: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9.5,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.use": True,
    "figure.labelsize": 9,
    "figure.titlesize": 12,
    "font.size": 9,
    "grid.color": "#e8eaed",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "savefig.dpi": 150,
    "svg.fonttype": "none",
    "svg.hashsalt": "tuner",
}


@contextmanager
def plot_style() -> Iterator[None]:
    """Figures made inside have the shared look, whatever the user's matplotlibrc says."""
    installed = fontManager.get_font_names()
    fonts = ["DejaVu Sans", *(font for font in _CJK_FONTS if font in installed), "sans-serif"]
    with matplotlib.style.context(["default", {**_STYLE, "font.family": fonts}]):
        yield


def legend_label(text: str) -> str:
    """Matplotlib hides one that starts with an underscore, so a space of no width goes first."""
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text


def add_legend(figure: Figure) -> None:
    """Below the axes, in as many rows as the labels need. The figure grows to hold them."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    inches = 0.6 + 0.075 * max(map(text_width, entries))
    columns = max(1, min(len(entries), int(figure.get_figwidth() / inches)))
    figure.set_figheight(figure.get_figheight() + 0.2 * (math.ceil(len(entries) / columns) - 1))
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def log_ticks(low: float, high: float, most: int) -> tuple[list[float], list[str]]:
    """Round values and their labels. Matplotlib's own have exponents that are too small to read."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1,), (1, 2, 5)):
        values = (float(f"{step}e{power}") for power in powers for step in steps)
        if len(ticks := [value for value in values if low <= value <= high]) > 2:
            break
    if len(ticks) < 2:
        ticks = sorted({float(f"{end:.3g}") for end in (low, high)})
    ticks = ticks[:: math.ceil(len(ticks) / most)]
    return ticks, [f"{tick:g}" for tick in ticks]


def plain_log_axis(axes: Axes, low: float, high: float, most_ticks: int) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xticks(*log_ticks(low, high, most_ticks))


def check_plot_format(format: str) -> str:
    if format not in _UNDATED:
        raise TunerError(f"A plot is written as one of {', '.join(_UNDATED)}, not as '{format}'.")
    return format


def figure_bytes(figure: Figure, format: str) -> bytes:
    buffer = io.BytesIO()
    with plot_style(), warnings.catch_warnings():
        if format == "svg":  # its text is drawn by the viewer, with the viewer's fonts
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(buffer, format=format, metadata=_UNDATED[check_plot_format(format)])
    return buffer.getvalue()


def save_figure(figure: Figure, path: str | PathLike[str]) -> None:
    """Writes the file whole or not at all, in the format that its extension names."""
    content = figure_bytes(figure, Path(path).suffix.lower().removeprefix("."))
    with replacing(path) as file:
        file.write(content)
