"""The look that every plot shares, and plots as PNG, SVG and PDF files."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from tuner.errors import TunerError
from tuner.files import replacing
from tuner.report.table import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
BLUE, RED, GREEN, GREY = *COLOURS[:3], "#8a8f98"
WIDTH = 9.0  # inches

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


def plot_text(name: str, most: int = 60) -> str:
    """A user's text as Matplotlib must be given it: short, on one line and never a formula."""
    text = printable(name)
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"
    return text.replace("$", r"\$")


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
