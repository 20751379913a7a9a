"""The monochrome paper's Figures 1, 3, 4 and 6, drawn for any dataset."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tuner.descriptors.conversions import CONVERSIONS, NORMALIZATIONS
from tuner.records import Analysis, Combination, StudyRecord
from tuner.report.figures import COLOURS, GREY, WIDTH, plot_style
from tuner.report.labels import plot_text
from tuner.report.wording import dataset_label

_COLOURS = dict(zip(CONVERSIONS, COLOURS, strict=False))
_MARKERS = dict(zip(NORMALIZATIONS, "Do^s*", strict=True))


def _look(each: Combination) -> dict[str, Any]:
    marker = _MARKERS[each.normalization]
    size = 9 if marker == "*" else 6
    return {"color": _COLOURS[each.conversion], "marker": marker, "ms": size, "alpha": 0.8}


def _scatter(axes: Axes, analysis: Analysis, xs: Sequence[float], ys: Sequence[float]) -> None:
    for each, x, y in zip(analysis.combinations, xs, ys, strict=True):
        axes.plot(x, y, **_look(each))


def _rescaled(values: Sequence[float]) -> list[float]:
    return [(value - min(values)) / (max(values) - min(values) or 1) for value in values]


def _means(analysis: Analysis, measure: str) -> list[float]:
    return [each.svm[measure].mean for each in analysis.combinations]


def _scores(axes: Axes, analysis: Analysis) -> None:
    intra, inter = zip(*((c.intra, c.inter) for c in analysis.combinations), strict=True)
    _scatter(axes, analysis, _rescaled(intra), _rescaled(inter))
    axes.set(
        title="Laplacian scores: the top left is best",
        xlabel="Intra-class score, rescaled to 0..1",
        ylabel="Inter-class score, rescaled to 0..1",
    )


def _f1(axes: Axes, analysis: Analysis) -> None:
    for each in analysis.combinations:
        place = NORMALIZATIONS.index(each.normalization) - (len(NORMALIZATIONS) - 1) / 2
        x, f1 = list(CONVERSIONS).index(each.conversion) + 0.15 * place, each.svm["f1"]
        axes.vlines(x, f1.worst, f1.best, _COLOURS[each.conversion], linewidth=1)
        axes.plot(x, f1.mean, **_look(each))
    axes.set_xticks(range(len(CONVERSIONS)), CONVERSIONS)
    axes.grid(False, axis="x")
    axes.set(title="Linear SVM: mean, best and worst round", xlabel="Conversion", ylabel="F1 (%)")


def _precision_recall(axes: Axes, analysis: Analysis) -> None:
    _scatter(axes, analysis, _means(analysis, "recall"), _means(analysis, "precision"))
    axes.set(title="Linear SVM: mean of the rounds", xlabel="Recall (%)", ylabel="Precision (%)")


def _claim(axes: Axes, analysis: Analysis) -> None:
    ratios = _rescaled([each.ratio for each in analysis.combinations])
    _scatter(axes, analysis, ratios, _means(analysis, "f1"))
    correlation = analysis.correlations["ratio"]
    axes.set(
        title=f"Rank correlation: {'undefined' if correlation is None else f'{correlation:.2f}'}",
        xlabel="Inter over intra, rescaled to 0..1",
        ylabel="Mean F1 (%)",
    )


def _panels(
    title: str, analysis: Analysis, width: float, *draws: Callable[[Axes, Analysis], None]
) -> Figure:
    narrow = width < WIDTH
    columns = 1 if narrow else min(2, len(draws))
    rows = len(draws) // columns
    figure = Figure((width, 1.6 + 2.8 * rows if narrow else 3 + 2 * rows))
    for axes, draw in zip(figure.subplots(rows, columns, squeeze=False).flat, draws, strict=True):
        draw(axes, analysis)
    keys = [Line2D([], [], color=colour, lw=6, label=name) for name, colour in _COLOURS.items()]
    keys += [Line2D([], [], color=GREY, ls="", marker=m, label=n) for n, m in _MARKERS.items()]
    if narrow:
        figure.legend(handles=keys, loc="outside lower center", ncols=2)
    else:
        figure.legend(handles=keys, loc="outside right center")
    figure.suptitle(title)
    return figure


def _patch_sizes(
    where: str, image: np.ndarray, name: str, histograms: Mapping[int, np.ndarray]
) -> Figure:
    figure = Figure((WIDTH, 4))
    picture, boxes = figure.subplots(1, 2, width_ratios=(1, 3))
    picture.imshow(image / 255, interpolation="antialiased")
    picture.set_title(plot_text(name, 30))
    picture.set_axis_off()
    width, keys = 0.8 / len(histograms), []
    for place, ((side, rows), colour) in enumerate(zip(histograms.items(), COLOURS, strict=False)):
        bins, line = np.arange(rows.shape[1]), {"color": colour}
        boxes.boxplot(
            rows, positions=bins + (place + 0.5) * width - 0.4, widths=0.8 * width,
            manage_ticks=False, showfliers=False, showcaps=False,
            boxprops=line, whiskerprops=line, medianprops=line | {"linewidth": 2},
        )  # fmt: skip
        keys.append(Line2D([], [], color=colour, lw=6, label=f"{side} x {side} ({len(rows):,})"))
    boxes.legend(handles=keys, title="Size (patches)", loc="upper left", bbox_to_anchor=(1, 1))
    boxes.set(xticks=bins, xlabel="Bin of LBP riu2 (8, 1)", ylabel="Share of a patch's pixels")
    boxes.grid(False, axis="x")
    figure.suptitle(f"Histograms by patch size in one image of {where}")
    return figure


def _where(record: StudyRecord) -> str:
    return dataset_label(plot_text(record.data.name, 30), record.data.synthetic)


def score_figures(record: StudyRecord, width: float = WIDTH) -> dict[str, Figure]:
    """By file name, the figures that need no image. The last is the fullest."""
    analysis = record.analysis
    assert analysis is not None
    space = "\n" if width < WIDTH else " "
    title = f"{plot_text(record.settings.descriptor, 40)}{space}on {_where(record)}"
    with plot_style():
        figures = {"figure-3-laplacian": _panels(title, analysis, width, _scores)}
        if analysis.rounds:
            panels = _scores, _precision_recall, _f1, _claim
            figures["figure-4-f1"] = _panels(title, analysis, width, _f1)
            figures["figure-6-summary"] = _panels(title, analysis, width, *panels)
    return figures


def analysis_figures(
    record: StudyRecord, image: np.ndarray, name: str, histograms: Mapping[int, np.ndarray]
) -> dict[str, Figure]:
    """By file name. `histograms` has, by patch size, a row for each patch of the named image."""
    with plot_style():
        sizes = _patch_sizes(_where(record), image, name, histograms)
    return {"figure-1-patch-size": sizes, **score_figures(record)}
