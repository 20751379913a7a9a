"""Several studies side by side: how fast each search rose, and what each study reached."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tuner.errors import some
from tuner.records import StudyRecord, Trial
from tuner.report.figures import COLOURS, WIDTH, add_legend, legend_label, plain_log_axis
from tuner.report.labels import plot_labels
from tuner.report.plots import dataset_title, score_label
from tuner.report.table import Cell, Table
from tuner.report.wording import dataset_label, interval_text, tuning_score, with_spread


class Curve(NamedTuple):
    record: StudyRecord
    # Each rise of the best score: after how many distinct evaluations, and to what.
    rises: list[tuple[int, float]]

    @classmethod
    def of(cls, record: StudyRecord, trials: Sequence[Trial]) -> "Curve":
        """A store holds each distinct point once, in the order in which it was evaluated."""
        rises: list[tuple[int, float]] = []
        for number, trial in enumerate(trials, 1):
            if math.isfinite(trial.score) and (not rises or trial.score > rises[-1][1]):
                rises.append((number, trial.score))
        return cls(record, rises)


def _panels(curves: Sequence[Curve]) -> list[list[Curve]]:
    """Scores share an axis only if they are of one dataset and one objective."""
    panels = defaultdict(list)
    for curve in curves:
        if curve.rises:
            panels[curve.record.data.name, curve.record.settings.objective].append(curve)
    return list(panels.values())


def _draw(axes: Axes, curve: Curve, label: str, colour: str, dashes: str) -> None:
    counts, scores = zip(*curve.rises, (curve.record.distinct, curve.rises[-1][1]), strict=True)
    label = legend_label(label)
    axes.plot(counts, scores, dashes, color=colour, drawstyle="steps-post", lw=1.6, label=label)
    axes.plot(*curve.rises[-1], "o", color=colour, mec="white", ms=7, zorder=3)


def convergence_plot(curves: Sequence[Curve], width: float = WIDTH) -> Figure:
    """At least one of the studies must have a trial."""
    panels = _panels(curves)
    labels = plot_labels((curve.record.study for curve in curves), 32 if width < WIDTH else 44)
    figure = Figure(figsize=(width, 0.7 + (3.6 if len(panels) == 1 else 2.6) * len(panels)))
    figure.suptitle("Best tuning score so far", x=0.005, ha="left")
    # Dashes show a curve that lies under another, and tell the curves apart on paper.
    looks = zip(cycle(("-", "--", "-.", ":")), cycle(COLOURS))
    for axes, panel in zip(figure.subplots(len(panels), squeeze=False).flat, panels, strict=True):
        for curve, (dashes, colour) in zip(panel, looks, strict=False):
            record = curve.record
            label, search = labels[record.study], record.settings.search
            _draw(axes, curve, label if label == search else f"{label} ({search})", colour, dashes)
        axes.set(title=dataset_title(record), ylabel=score_label(record))
        axes.set_xlabel("Distinct evaluations")
        # Searches differ tenfold in length, and most of the rise comes early.
        plain_log_axis(axes, 1, max(curve.record.distinct for curve in panel), 5)
    add_legend(figure)
    return figure


def _scoring(record: StudyRecord) -> object:
    """What, besides the objective, decides a point's score."""
    settings, data = record.settings, record.data
    return data.tuning_set, data.tuning_digests, settings.across_conditions, settings.across_groups


def convergence_warnings(curves: Sequence[Curve]) -> list[str]:
    panels, warnings = _panels(curves), []
    if len(panels) > 1:
        warnings.append(
            "The studies differ in their dataset or objective, so their scores are in separate "
            "panels."
        )
    for panel in panels:
        if len({_scoring(curve.record) for curve in panel}) > 1:
            warnings.append(
                "These were not all scored on the same tuning images under the same rules, so a "
                f"higher curve need not be a better search: {some(c.record.study for c in panel)}."
            )
    if empty := [curve.record.study for curve in curves if not curve.rises]:
        warnings.append(f"No finished trial yet: {some(empty)}.")
    return warnings


def _row(curve: Curve) -> list[Cell]:
    record, held_out = curve.record, curve.record.held_out
    return [
        record.study if record.finished else f"{record.study} (unfinished)",
        record.settings.search,
        dataset_label(record.data.name, record.data.synthetic),
        record.distinct,
        curve.rises[-1][0] if curve.rises else None,
        tuning_score(record),
        with_spread(held_out) if held_out else None,
        interval_text(held_out.interval if held_out else None),
    ]


def convergence_table(curves: Sequence[Curve]) -> Table:
    columns = (
        *("Study", "Search", "Dataset", "Distinct evaluations", "Best reached after"),
        *("Tuning score", "Held-out accuracy (%)", "95 % interval"),
    )
    note = (
        "A higher tuning score need not give a higher held-out accuracy. For a paired test between "
        "studies, run `tuner compare --study NAME --study OTHER`."
    )
    return Table("The studies", columns, [_row(curve) for curve in curves], notes=[note])
