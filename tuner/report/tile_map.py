"""A photograph beside its tiles' labels, as a coloured map with a legend."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tuner.records import Prediction, Predictions
from tuner.report.figures import COLOURS, WIDTH, legend_label, plot_style
from tuner.report.labels import plot_text
from tuner.report.wording import dataset_label

_SHOWN_SIDE = 1200  # the most pixels of a photograph that are drawn along a side
_PALETTE = (*COLOURS[:6], *colormaps["tab20b"](range(0, 20, 2)).tolist())
_RARE, _UNKNOWN = "#b0b0b0", "#000000"


def _legend_entries(
    result: Predictions, tiles: Sequence[Prediction]
) -> dict[str | None, tuple[Any, str]]:
    """By label, its colour and its entry. The unknown tiles come under None."""
    counts = Counter(tile.label for tile in tiles if not tile.unknown)
    # Ranked over all the images, so that a class has one colour in all their maps.
    ranked = Counter(p.label for p in result.predictions if not p.unknown).most_common()
    colours = {label: colour for (label, _), colour in zip(ranked, _PALETTE, strict=False)}
    rare = [label for label in counts if label not in colours]
    entries: dict[str | None, tuple[Any, str]] = {
        label: (colours[label], f"{plot_text(label, 28)} ({count:,})")
        for label, count in counts.most_common()
        if label in colours
    }
    others = f"{len(rare):,} other classes ({sum(counts[label] for label in rare):,})"
    entries |= dict.fromkeys(rare, (_RARE, others))
    if unknown := len(tiles) - counts.total():
        entries[None] = _UNKNOWN, f"none of the classes ({unknown:,})"
    return entries


def tile_map(
    result: Predictions, tiles: Sequence[Prediction], image: np.ndarray, name: str
) -> Figure:
    """`tiles` are those of the `result` that were cut from this image."""
    side, (height, width, _) = result.tile or 1, image.shape
    entries = _legend_entries(result, tiles)
    grid = np.zeros((height // side, width // side, 4))
    for tile in tiles:
        colour, _ = entries[None if tile.unknown else tile.label]
        grid[(tile.top or 0) // side, (tile.left or 0) // side] = to_rgba(colour, 0.75)
    step = max(1, max(height, width) // _SHOWN_SIDE)
    shown, extent = image[::step, ::step] / 255, (0, width, height, 0)
    with plot_style():
        wide = width > 2 * height
        figure = Figure(
            (WIDTH, float(np.clip(1.1 + (14 if wide else 3.4) * height / width, 3.6, 9)))
        )
        photograph, labels = figure.subplots(1 + wide, 2 - wide, sharex=True, sharey=True)
        photograph.imshow(shown, extent=extent)
        labels.imshow(shown.mean(axis=2), cmap="gray", vmin=0, vmax=1, extent=extent)
        covered = (0, grid.shape[1] * side, grid.shape[0] * side, 0)
        labels.imshow(grid, extent=covered, interpolation="nearest")
        labels.set(xlim=(0, width), ylim=(height, 0), title=f"Tiles of {side} x {side} pixels")
        photograph.set_title(plot_text(name, 44))
        for axes in (photograph, labels):
            axes.grid(False)
        shown_once = {legend_label(text): colour for colour, text in entries.values()}
        keys = [Patch(color=colour, alpha=0.75) for colour in shown_once.values()]
        figure.legend(keys, shown_once, loc="outside right center", title="Class (tiles)")
        dataset = dataset_label(plot_text(result.dataset, 30), result.synthetic)
        figure.suptitle(f"Labels by a model of {dataset}", x=0.005, ha="left")
    return figure
