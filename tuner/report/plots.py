"""A study's scores and accuracies as plots."""

import math
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tuner.records import Evaluation, StudyRecord
from tuner.report.figures import (
    BLUE,
    GREEN,
    GREY,
    RED,
    SMALL,
    WIDTH,
    add_legend,
    legend_label,
    plain_log_axis,
)
from tuner.report.labels import plot_labels, plot_text
from tuner.report.profiles import Profile, brief
from tuner.report.trade_offs import Length
from tuner.report.wording import dataset_label, evaluation_label, references, score_name
from tuner.space import Choice, Integer

MOST_ROWS = 30  # of named classes or splits
_ROW = 0.22  # inches
_ACCURACY = "Held-out accuracy (%)"


def dataset_title(record: StudyRecord) -> str:
    # The name is cut first, so that the word "synthetic" is never cut out.
    return dataset_label(plot_text(record.data.name, 26), record.data.synthetic)


def titled_figure(record: StudyRecord, title: str, height: float, width: float = WIDTH) -> Figure:
    """Every figure names its data, because it may be shown without the page."""
    narrow = width < WIDTH
    figure = Figure(figsize=(width, height + (0.15 if narrow else 0)))
    text = ("\n" if narrow else " ").join((f"{title}:", dataset_title(record)))
    figure.suptitle(text, x=0.005, ha="left", size=10 if narrow else 12)
    return figure


def score_label(record: StudyRecord) -> str:
    return score_name(record.settings.objective)


def history_plot(record: StudyRecord, width: float = WIDTH) -> Figure:
    step = "generation" if record.settings.search == "ga" else "batch"
    figure = titled_figure(record, f"Fitness by {step}", 3.3, width)
    axes = figure.subplots()
    best = [generation.best for generation in record.history]
    marker = "o" if len(best) < 30 else ""
    axes.plot(best, color=BLUE, marker=marker, ms=4, label=f"best of the {step}")
    means = [generation.mean for generation in record.history]
    axes.plot(means, color=GREY, marker=marker, ms=3, lw=1.2, label=f"mean of the {step}")
    if (so_far := list(accumulate(best, max))) != best:
        axes.plot(so_far, color=RED, drawstyle="steps-post", lw=1.2, label="best so far")
    axes.set(xlabel=step.capitalize(), ylabel=score_label(record))
    axes.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    add_legend(figure)
    return figure


def length_plot(record: StudyRecord, lengths: Sequence[Length], width: float = WIDTH) -> Figure:
    figure = titled_figure(record, "Best tuning score at each length", 3.3, width)
    axes = figure.subplots()
    scores = [length.tuning_score for length in lengths]
    axes.axhline(max(scores), color=GREY, lw=0.8, ls=":")
    axes.plot(scores, "-o", color=BLUE, ms=4, lw=1.3)
    for place, length in enumerate(lengths):
        point = place, length.tuning_score, "o"
        if length.params == record.params:
            axes.plot(*point, color=RED, mec="white", ms=8, label="winner")
        if length.shortest_tie:
            axes.plot(*point, color=GREEN, mfc="none", mew=1.6, ms=13, label="shortest that ties")
    labels = [f"{length.length:,}\n{length.q}" for length in lengths]
    axes.set_xticks(range(len(lengths)), labels, size=SMALL)
    axes.set(xlabel="Features, and below them Q", ylabel=score_label(record))
    axes.margins(0.08, 0.12)
    add_legend(figure)
    return figure


def _draw_profile(axes: Axes, profile: Profile, name: str, letters: int) -> None:
    """About that many `letters` fit along the axis."""
    dimension, count = profile.dimension, len(profile.values)
    # A short list is spaced evenly, which also serves text, and weights that start at zero.
    listed = isinstance(dimension, Choice | Integer) and (count <= 10 or not profile.ordered)
    x = np.arange(count) if listed else np.array(profile.values, float)
    log = dimension.log and not listed and x[0] > 0
    texts = [brief(value) for value in profile.values]
    if log:
        plain_log_axis(axes, x[0], x[-1], letters // 7)
    elif listed:
        labels = list(map(plot_labels(texts, 14).get, texts, texts))
        crowded = max(map(len, labels)) * count > letters
        axes.set_xticks(x, labels, rotation=90 if crowded else 0)
        axes.set_xlim(-0.5, count - 0.5)
    else:
        axes.locator_params("x", nbins=letters // 7)
    middles = np.sqrt(x[1:] * x[:-1]) if log else (x[1:] + x[:-1]) / 2
    edges = [x[0] - listed / 2, *middles, x[-1] + listed / 2]
    for run in profile.ties():
        span = edges[run[0]], edges[run[-1] + 1]
        axes.axvspan(*span, color=GREEN, alpha=0.2, lw=0, label="ties with the best")
    axes.axhline(profile.best, color=GREY, lw=0.8, ls=":")
    line = "-" if profile.ordered else ""
    axes.plot(x, profile.scores, f"{line}o" if listed else line, color=BLUE, ms=4, lw=1.3)
    axes.plot(x[profile.chosen], profile.best, "o", color=RED, mec="white", ms=7, label="chosen")
    chosen = plot_text(texts[profile.chosen], 12)
    space = " " if len(name) + len(chosen) + 3 <= letters else "\n"
    axes.set_title(f"{name}{space}= {chosen}", size=9 if letters > 30 else SMALL)


def profile_plot(record: StudyRecord, profiles: Sequence[Profile], width: float = WIDTH) -> Figure:
    count = len(profiles)
    if width < WIDTH:
        columns = 1 if count <= 6 else 2
    else:
        columns = 2 if count == 4 else min(count, 3 if count <= 12 else 4)
    rows = math.ceil(count / columns)
    height = 0.9 + rows * (2.2 if rows < 3 else 1.5 if width < WIDTH else 1.3)
    figure = titled_figure(record, "Score along each parameter", height, width)
    letters = int(14 * (width - 0.7) / columns)
    names = plot_labels((profile.dimension.name for profile in profiles), min(letters, 36))
    for number, profile in enumerate(profiles, 1):
        # A common scale shows which parameters matter.
        axes = figure.add_subplot(rows, columns, number, sharey=next(iter(figure.axes), None))
        _draw_profile(axes, profile, names[profile.dimension.name], letters)
        axes.tick_params(labelleft=(number - 1) % columns == 0, labelsize=SMALL)
    figure.supylabel(score_label(record))
    add_legend(figure)
    return figure


def _evaluations(record: StudyRecord) -> list[tuple[Evaluation, str, str]]:
    """The tuned parameters' evaluation and then the references', with a colour and a label."""
    assert record.held_out is not None
    others = zip(references(record), (RED, GREEN), strict=False)
    return [
        (record.held_out, BLUE, "tuned"),
        *(
            (c.reference, colour, plot_text(evaluation_label(c.reference), 48))
            for c, colour in others
        ),
    ]


def _task_rows(evaluation: Evaluation) -> dict[str, list[float]]:
    """The splits' accuracies by task; a lone task's few splits each get a row of their own."""
    tasks = evaluation.tasks
    if len(evaluation.folds) > MOST_ROWS:
        return {f"{len(tasks):,} folds": [task.mean for task in tasks]}
    if len(tasks) == 1 and evaluation.accuracy is not None and len(tasks[0].splits) <= MOST_ROWS:
        splits = tasks[0].splits
        return {name: [score] for name, score in splits.items() if len(splits) > 1}
    return {task.name: list(task.splits.values()) for task in tasks}


def task_plot(record: StudyRecord, width: float = WIDTH) -> Figure:
    evaluations = _evaluations(record)
    tuned = evaluations[0][0]
    labels = plot_labels(_task_rows(tuned), 22 if width < WIDTH else 44)
    names = [labels[name] for name in _task_rows(tuned)]
    if tuned.accuracy is not None:
        names.append("overall, with its\n95 % interval" if tuned.interval else "overall")
    title = f"Held-out accuracy by {'fold' if tuned.folds else 'task'}"
    figure = titled_figure(record, title, 1.6 + 1.4 * _ROW * len(names), width)
    axes = figure.subplots()
    shifts = np.linspace(-0.07, 0.07, len(evaluations)) * len(evaluations)
    for (evaluation, colour, label), shift in zip(evaluations, shifts, strict=True):
        rows = list(_task_rows(evaluation).values())
        for row, scores in enumerate(rows):
            axes.plot(scores, [row + shift] * len(scores), "|", color=colour, alpha=0.6, ms=6)
        means = [fmean(scores) for scores in rows]
        if evaluation.accuracy is not None:
            means.append(evaluation.accuracy)
        axes.plot(
            means, np.arange(len(means)) + shift, "o", color=colour, ms=5, label=legend_label(label)
        )
        if evaluation.interval:
            axes.plot(evaluation.interval, [len(rows) + shift] * 2, color=colour, lw=1.6)
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=_ACCURACY)
    add_legend(figure)
    return figure


def class_plot(record: StudyRecord, width: float = WIDTH) -> Figure:
    """The weakest classes by name and, when there are more, all of them by rank."""
    evaluations = _evaluations(record)
    by_class = evaluations[0][0].by_class
    named = sorted(by_class, key=by_class.__getitem__)[:MOST_ROWS]
    title, height = "Held-out accuracy by class", 1.8 + 0.75 * _ROW * len(named)
    panels = 1 if len(named) == len(by_class) else 2
    if panels == 2 and width < WIDTH:
        figure = titled_figure(record, title, height + 2.4, width)
        axes, *rest = figure.subplots(2, height_ratios=(height - 1.5, 1.8))
    else:
        figure = titled_figure(record, title, height, width)
        axes, *rest = figure.subplots(1, panels, squeeze=False)[0]
    labels = plot_labels(by_class, 22 if width < WIDTH else 32)
    rows = range(len(named))
    axes.barh(rows, [by_class[name] for name in named], 0.7, color=BLUE, alpha=0.75, label="tuned")
    for reference, colour, label in evaluations[1:]:
        scores = [reference.by_class.get(name, math.nan) for name in named]
        label = legend_label(label)
        axes.plot(scores, rows, "o", color=colour, mec="white", ms=6, label=label, clip_on=False)
    axes.set_yticks(rows, [labels[name] for name in named])
    axes.set(xlim=(0, 100), ylim=(len(named) - 0.4, -0.6), xlabel=_ACCURACY)
    axes.grid(False, axis="y")
    for ranked in rest:
        axes.set_title(f"The {len(named)} weakest")
        for evaluation, colour, _ in reversed(evaluations):
            ranked.stairs(sorted(evaluation.by_class.values()), baseline=None, color=colour, lw=1.5)
        ranked.set(title=f"All {len(by_class):,} classes", ylim=(-1, 101), ylabel=_ACCURACY)
        ranked.set_xlabel("Classes, weakest first")
    add_legend(figure)
    return figure
