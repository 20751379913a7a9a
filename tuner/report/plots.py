"""A study's scores and accuracies as plots."""

import math
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from tuner.records import Evaluation, StudyRecord
from tuner.report.figures import BLUE, GREEN, GREY, RED, WIDTH, plot_text
from tuner.report.profiles import Profile, brief
from tuner.report.wording import dataset_label, evaluation_label, references
from tuner.space import Choice, Integer

MOST_ROWS = 30  # of named classes or splits
_ROW = 0.22  # inches
_ACCURACY = "Held-out accuracy (%)"


def titled_figure(record: StudyRecord, title: str, height: float) -> Figure:
    """Every figure names its data, because it may be shown without the page."""
    figure = Figure(figsize=(WIDTH, height))
    dataset = dataset_label(record.data.name, record.data.synthetic)
    if len(dataset) > 40:  # cutting it short must not cut out the word "synthetic"
        dataset = dataset_label(f"{dataset[:24]}…", record.data.synthetic)
    figure.suptitle(f"{title}: {plot_text(dataset)}", x=0.005, ha="left")
    return figure


def _legend(figure: Figure) -> None:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=len(entries))


def _score_label(record: StudyRecord) -> str:
    objective = record.settings.objective
    return "Tuning accuracy (%)" if objective == "accuracy" else f"Tuning score ({objective})"


def history_plot(record: StudyRecord) -> Figure:
    step = "generation" if record.settings.search == "ga" else "batch"
    figure = titled_figure(record, f"Fitness by {step}", 3.3)
    axes = figure.subplots()
    best = [generation.best for generation in record.history]
    marker = "o" if len(best) < 30 else ""
    axes.plot(best, color=BLUE, marker=marker, ms=4, label=f"best of the {step}")
    means = [generation.mean for generation in record.history]
    axes.plot(means, color=GREY, marker=marker, ms=3, lw=1.2, label=f"mean of the {step}")
    if (so_far := list(accumulate(best, max))) != best:
        axes.plot(so_far, color=RED, drawstyle="steps-post", lw=1.2, label="best so far")
    axes.set(xlabel=step.capitalize(), ylabel=_score_label(record))
    axes.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    _legend(figure)
    return figure


def _draw_profile(axes: Axes, profile: Profile) -> None:
    dimension, count = profile.dimension, len(profile.values)
    # A short list is spaced evenly, which also serves text, and weights that start at zero.
    listed = isinstance(dimension, Choice | Integer) and (count <= 10 or not profile.ordered)
    x = np.arange(count) if listed else np.array(profile.values, float)
    log = dimension.log and not listed and x[0] > 0
    if log:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        if x[-1] < 100 * x[0]:  # too few powers of ten to label it
            ticks = [float(f"{tick:.3g}") for tick in np.geomspace(x[0], x[-1], 4)]
            axes.set_xticks(ticks, map(brief, ticks))
    elif listed:
        labels = [plot_text(brief(value), 14) for value in profile.values]
        slanted = len("".join(labels)) > 20
        axes.set_xticks(
            x, labels, rotation=35 if slanted else 0, ha="right" if slanted else "center"
        )
        axes.set_xlim(-0.5, count - 0.5)
    middles = np.sqrt(x[1:] * x[:-1]) if log else (x[1:] + x[:-1]) / 2
    edges = [x[0] - listed / 2, *middles, x[-1] + listed / 2]
    for run in profile.ties():
        span = edges[run[0]], edges[run[-1] + 1]
        axes.axvspan(*span, color=GREEN, alpha=0.2, lw=0, label="ties with the best")
    axes.axhline(profile.best, color=GREY, lw=0.8, ls=":")
    line = "-" if profile.ordered else ""
    axes.plot(x, profile.scores, f"{line}o" if listed else line, color=BLUE, ms=4, lw=1.3)
    axes.plot(x[profile.chosen], profile.best, "o", color=RED, mec="white", ms=7, label="chosen")
    chosen = plot_text(brief(profile.values[profile.chosen]), 12)
    axes.set_title(f"{plot_text(dimension.name, 30)} = {chosen}", size=9)


def profile_plot(record: StudyRecord, profiles: Sequence[Profile]) -> Figure:
    columns = 2 if len(profiles) == 4 else min(len(profiles), 3 if len(profiles) <= 12 else 4)
    rows = math.ceil(len(profiles) / columns)
    height = 0.9 + rows * (2.2 if rows < 3 else 1.35)
    figure = titled_figure(record, "Score along each parameter", height)
    for number, profile in enumerate(profiles, 1):
        # A common scale shows which parameters matter.
        axes = figure.add_subplot(rows, columns, number, sharey=next(iter(figure.axes), None))
        _draw_profile(axes, profile)
        axes.tick_params(labelleft=(number - 1) % columns == 0)
        if columns == 4:
            axes.title.set_fontsize(7)
            axes.tick_params(labelsize=7)
    figure.supylabel(_score_label(record))
    _legend(figure)
    return figure


def _evaluations(record: StudyRecord) -> list[tuple[Evaluation, str, str]]:
    """The tuned parameters' evaluation and then the references', with a colour and a label."""
    assert record.held_out is not None
    others = zip(references(record), (RED, GREEN), strict=False)
    return [
        (record.held_out, BLUE, "tuned"),
        *((c.reference, colour, plot_text(evaluation_label(c.reference))) for c, colour in others),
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


def task_plot(record: StudyRecord) -> Figure:
    evaluations = _evaluations(record)
    tuned = evaluations[0][0]
    names = [plot_text(name, 44) for name in _task_rows(tuned)]
    if tuned.accuracy is not None:
        names.append("overall, with its 95 % interval" if tuned.interval else "overall")
    title = f"Held-out accuracy by {'fold' if tuned.folds else 'task'}"
    figure = titled_figure(record, title, 1.6 + 1.4 * _ROW * len(names))
    axes = figure.subplots()
    shifts = np.linspace(-0.07, 0.07, len(evaluations)) * len(evaluations)
    for (evaluation, colour, label), shift in zip(evaluations, shifts, strict=True):
        rows = list(_task_rows(evaluation).values())
        for row, scores in enumerate(rows):
            axes.plot(scores, [row + shift] * len(scores), "|", color=colour, alpha=0.6, ms=6)
        means = [fmean(scores) for scores in rows]
        if evaluation.accuracy is not None:
            means.append(evaluation.accuracy)
        axes.plot(means, np.arange(len(means)) + shift, "o", color=colour, ms=5, label=label)
        if evaluation.interval:
            axes.plot(evaluation.interval, [len(rows) + shift] * 2, color=colour, lw=1.6)
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=_ACCURACY)
    _legend(figure)
    return figure


def class_plot(record: StudyRecord) -> Figure:
    """The weakest classes by name and, when there are more, all of them by rank."""
    evaluations = _evaluations(record)
    by_class = evaluations[0][0].by_class
    named = sorted(by_class, key=by_class.__getitem__)[:MOST_ROWS]
    figure = titled_figure(record, "Held-out accuracy by class", 1.8 + 0.75 * _ROW * len(named))
    axes, *rest = figure.subplots(1, 1 + (len(named) < len(by_class)), squeeze=False)[0]
    rows = range(len(named))
    axes.barh(rows, [by_class[name] for name in named], 0.7, color=BLUE, alpha=0.75, label="tuned")
    for reference, colour, label in evaluations[1:]:
        scores = [reference.by_class.get(name, math.nan) for name in named]
        axes.plot(scores, rows, "o", color=colour, mec="white", ms=6, label=label, clip_on=False)
    axes.set_yticks(rows, [plot_text(name, 32) for name in named])
    axes.set(xlim=(0, 100), ylim=(len(named) - 0.4, -0.6), xlabel=_ACCURACY)
    axes.grid(False, axis="y")
    for ranked in rest:
        axes.set_title(f"The {len(named)} weakest")
        for evaluation, colour, _ in reversed(evaluations):
            ranked.stairs(sorted(evaluation.by_class.values()), baseline=None, color=colour, lw=1.5)
        ranked.set(title=f"All {len(by_class):,} classes", ylim=(-1, 101), ylabel=_ACCURACY)
        ranked.set_xlabel("Classes, each curve from its weakest to its strongest")
    _legend(figure)
    return figure
