"""Which classes were taken for which, from a study's stored predictions."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tuner.records import PredictionTable, StudyRecord
from tuner.report.figures import SMALL, WIDTH
from tuner.report.labels import plot_labels
from tuner.report.plots import MOST_ROWS, titled_figure
from tuner.report.table import Cell, Rounded, Table, text_width

MOST_LISTED = 200  # pairs of classes in the table
# Of a class's tests, in percent. The scale starts well above white, so that one error shows.
_SHARES = PowerNorm(0.5, 0, 100)
_COLOURS = ListedColormap(colormaps["YlGnBu"](np.linspace(0.3, 1, 256)))
_LETTER = 0.072  # inches, at the small size
_LEAST_CELL, _MOST_CELL = 0.165, 0.5  # inches


@dataclass(frozen=True)
class Confusions:
    """Only the pairs that occur are kept, since a thousand classes have a million."""

    classes: tuple[str, ...]
    counts: Counter[tuple[int, int]]  # by true and predicted class
    tests: Counter[int]  # by true class

    @classmethod
    def of(cls, table: PredictionTable) -> Self:
        truth = [table.labels[image] for image in table.tested]
        return cls(table.classes, Counter(zip(truth, table.predicted, strict=True)), Counter(truth))

    def share(self, pair: tuple[int, int]) -> float:
        return 100 * self.counts[pair] / self.tests[pair[0]]

    def errors(self) -> list[tuple[int, int]]:
        """The pairs of different classes, the commonest first."""
        wrong = (pair for pair in self.counts if pair[0] != pair[1])
        return sorted(wrong, key=lambda pair: (-self.counts[pair], pair))

    def most_confused(self, most: int) -> list[int]:
        """The classes of the commonest errors, whole pairs only, in the order of their names."""
        chosen: set[int] = set()
        for pair in self.errors():
            if len(chosen.union(pair)) <= most:
                chosen.update(pair)
        return sorted(chosen)


def _draw_named(axes: Axes, matrix: Confusions, labels: dict[int, str], cell: float) -> None:
    """The rows and columns of the classes in `labels`, in cells of about `cell` inches."""
    places = {number: place for place, number in enumerate(labels)}
    pairs = [pair for pair in matrix.counts if pair[0] in places and pair[1] in places]
    counts_fit = len(str(max(matrix.counts[pair] for pair in pairs))) * _LETTER < cell
    shares = np.full((len(places), len(places)), np.nan)
    for pair in pairs:
        row, column = places[pair[0]], places[pair[1]]
        shares[row, column] = matrix.share(pair)
        if counts_fit:
            colour = "white" if shares[row, column] > 15 else "black"
            text = str(matrix.counts[pair])
            axes.text(column, row, text, size=SMALL, color=colour, ha="center", va="center")
    axes.imshow(shares, cmap=_COLOURS, norm=_SHARES, interpolation="none")
    upright = max(map(text_width, labels.values())) * _LETTER < cell
    axes.set_xticks(range(len(places)), labels.values(), rotation=0 if upright else 90, size=SMALL)
    axes.set_yticks(range(len(places)), labels.values(), size=SMALL)
    axes.set(xlabel="Predicted class", ylabel="True class")
    axes.grid(False)
    for rule in (axes.hlines, axes.vlines):
        rule(np.arange(len(places)) + 0.5, -0.5, len(places) - 0.5, color="#e8eaed", lw=0.6)
    axes.set(xlim=(-0.5, len(places) - 0.5), ylim=(len(places) - 0.5, -0.5))


def _draw_all(axes: Axes, matrix: Confusions, side: float) -> None:
    """A dot for each pair, which stays large enough to see however many classes there are."""
    count, pairs = len(matrix.classes), sorted(matrix.counts, key=matrix.share)
    true, predicted = np.array(pairs).T + 1
    axes.scatter(
        predicted, true, max(72 * side / count, 2) ** 2, [matrix.share(pair) for pair in pairs],
        marker="s", cmap=_COLOURS, norm=_SHARES, linewidths=0, rasterized=True,
    )  # fmt: skip
    axes.set(xlim=(0.5, count + 0.5), ylim=(count + 0.5, 0.5), aspect="equal")
    axes.set(xlabel="Predicted class, numbered by name", ylabel="True class")
    axes.set_title(f"All {count:,} classes")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))


def matrix_plot(record: StudyRecord, matrix: Confusions, width: float = WIDTH) -> Figure:
    """Every class by name if there is room. Otherwise the most confused, and all by number."""
    labels = plot_labels(matrix.classes, 16 if width < WIDTH else 30)
    margin = _LETTER * max(map(text_width, labels.values()))
    room = min(width - margin - 0.6, 5.5)
    named = list(range(len(matrix.classes)))
    whole = len(named) <= min(room / _LEAST_CELL, MOST_ROWS)
    if not whole:
        cell = max(_LETTER * len(str(max(matrix.counts.values()))) + 0.03, 0.22)
        named = matrix.most_confused(int(room / cell))
    named_side, all_side = min(room, _MOST_CELL * len(named)), min(width - 0.8, 3.8)
    heights = [named_side + margin + 0.6] if named else []
    heights += [] if whole else [all_side + 0.8]

    figure = titled_figure(record, "Confusion matrix", sum(heights) + 1.1, width)
    # Sub-figures, so that the names' margin is not taken from the panel that has none.
    *panels, key = figure.subfigures(
        len(heights) + 1, squeeze=False, height_ratios=[*heights, 0.7]
    ).flat
    if named:
        axes = panels[0].subplots()
        own = {number: labels[matrix.classes[number]] for number in named}
        _draw_named(axes, matrix, own, named_side / len(named))
        if not whole:
            axes.set_title(f"{len(named)} most confused classes")
    if not whole:
        _draw_all(panels[-1].subplots(), matrix, all_side)
    key.colorbar(
        ScalarMappable(_SHARES, _COLOURS), key.add_axes((0.5 - 1.5 / width, 0.72, 3 / width, 0.18)),
        orientation="horizontal", ticks=[0, 5, 20, 50, 100], label="Share of the class's tests (%)",
    )  # fmt: skip
    return figure


def error_table(matrix: Confusions) -> Table:
    errors, names = matrix.errors(), matrix.classes
    rows: list[list[Cell]] = [
        [names[pair[0]], names[pair[1]], matrix.counts[pair], Rounded(matrix.share(pair), 1)]
        for pair in errors[:MOST_LISTED]
    ]
    columns = ("Class", "Taken for", "Errors", "Of its tests (%)")
    if len(rows) == len(errors):
        return Table("Every confused pair", columns, rows)
    note = "`tuner show NAME --predictions FILE.csv` writes every prediction."
    title = f"The {len(rows)} commonest of {len(errors):,} confused pairs"
    return Table(title, columns, rows, notes=[note])
