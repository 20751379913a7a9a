"""One or several studies as an HTML page that needs no other file, no network and no script."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import jinja2
from matplotlib.figure import Figure
from PIL import Image

from tuner.records import Evaluation, PredictionTable, StudyRecord, Trial
from tuner.report import confusion_matrix, convergence, pictures, plots, summary
from tuner.report.analysis_plots import score_figures
from tuner.report.codings import Coding
from tuner.report.figures import NARROW, WIDTH, figure_bytes, plot_style
from tuner.report.methods import methods_paragraph
from tuner.report.parameters import parameter_table
from tuner.report.profiles import Profile, missed_optimum, tie_table
from tuner.report.repeats import repeats_summary
from tuner.report.table import Cell, Rounded, Table, printable, shown, text_width
from tuner.report.trade_offs import TradeOffs, find_trade_offs, length_verdict
from tuner.report.wording import dataset_label, interval_text, tuning_score_text

TITLES = {
    "convergence": "Convergence",
    "side-by-side": "Parameters side by side",
    "fitness": "The search",
    "lengths": "Tuning score against length",
    "parameters": "How much each parameter matters",
    "tasks": "Held-out accuracy by task or fold",
    "classes": "Held-out accuracy by class",
    "confusion-matrix": "Confusion matrix",
    "confusions": "The most confused classes",
    "coding-maps": "Coding maps",
    "combinations": "Conversions and normalisations",
}
_PRINTED_LINE = 100  # characters
_GROUPED_LINE = 122  # in the smaller type of a table with groups of columns
_LONG_CELL = 20  # characters, beyond which a cell's text may be broken anywhere


@dataclass
class Findings:
    """What the trials and the data add to a record, and by section why something is missing."""

    profiles: Sequence[Profile] = ()
    pairs: Sequence[pictures.Pair] = ()
    codings: Sequence[Coding] = ()
    coded: tuple[str, Image.Image] | None = None  # the sample that `codings` describe
    left_out: dict[str, str] = field(default_factory=dict)
    trials: Sequence[Trial] = ()
    predictions: PredictionTable | None = None


class Section(NamedTuple):
    name: str  # a key of TITLES, and the end of its plot's file name
    text: str
    draw: Callable[[float], Figure] | None = None  # its plot, at a width in inches
    tables: Sequence[Table] = ()
    folded: Table | None = None  # too long to show at first; its notes are always shown
    warnings: Sequence[str] = ()

    def figure(self, width: float = WIDTH) -> Figure:
        assert self.draw is not None
        with plot_style():
            return self.draw(width)


class Chapter(NamedTuple):
    """One study's part of a page."""

    record: StudyRecord
    findings: Findings
    rerun: tuple[str, str]  # the words that lead up to the command, and the command
    prefix: str = ""  # of its sections' ids and its plots' names, where a page has several

    @property
    def sections(self) -> list[Section]:
        return make_sections(self.record, self.findings)


def _fitness(record: StudyRecord) -> Section:
    if not record.history:
        return Section("fitness", "The study has no finished trial yet.")
    text = "These scores are on the tuning set. The best of them is no estimate of accuracy."
    return Section("fitness", text, partial(plots.history_plot, record))


def _lengths(record: StudyRecord, trade_offs: TradeOffs) -> Iterator[Section]:
    if len(lengths := trade_offs.lengths) > 1:
        text = (
            f"{length_verdict(record, lengths)} The search did not try every length equally "
            "often, so one with few trials may be able to do better. The summary lists the trials."
        )
        yield Section("lengths", text, partial(plots.length_plot, record, lengths))


def _parameters(record: StudyRecord, profiles: Sequence[Profile]) -> Section:
    if not profiles:
        return Section("parameters", "" if record.space.free else "Every parameter is fixed.")
    text = (
        "Each panel moves one parameter and holds the others at their chosen values. Any value in "
        "a shaded range scores the same as the chosen one, so the tuning score cannot tell them "
        "apart. Moving two parameters at once may break the tie."
    )
    if record.settings.objective == "cautious":
        text += (
            " The cautious score marks down every recipe but an untuned one, by the noise in their "
            "difference. So a small peak there does not show that its neighbours are less accurate."
        )
    draw, table = partial(plots.profile_plot, record, profiles), tie_table(record, profiles)
    if len(profiles) > 12:
        return Section("parameters", text, draw, folded=table)
    return Section("parameters", text, draw, [table])


def _tasks(record: StudyRecord, evaluation: Evaluation) -> Section:
    splits: list[list[Cell]] = [
        [task.name, name, Rounded(score)]
        for task in evaluation.tasks
        for name, score in task.splits.items()
    ]
    text = "No test image took part in the search."
    if record.folds:
        text = "Each fold had a search of its own, in which none of its test images took part."
    if 1 < len(evaluation.tasks) < len(splits):
        text += " A dot is a row's mean, and a tick one split."
    table = Table("Every split", ("Task", "Split", "Accuracy (%)"), splits)
    return Section("tasks", text, partial(plots.task_plot, record), folded=table)


def _classes(record: StudyRecord, evaluation: Evaluation) -> Section:
    classes: list[list[Cell]] = [
        [name, Rounded(score)] for name, score in evaluation.by_class.items()
    ]
    perfect = sum(score == 100 for score in evaluation.by_class.values())
    text = f"Pooled over the splits. Classes with no error: {perfect:,} of {len(classes):,}."
    table = Table("Every class", ("Class", "Accuracy (%)"), classes)
    return Section("classes", text, partial(plots.class_plot, record), folded=table)


def _matrix(record: StudyRecord, predictions: PredictionTable | None) -> Section:
    if predictions is None:
        return Section("confusion-matrix", "")
    matrix = confusion_matrix.Confusions.of(predictions)
    text = (
        "A row holds the tests of one class, by the class that was predicted, so every cell off "
        "the diagonal is an error. A number is a count, and a colour its share of all that class's "
        "tests, including any that went to classes which are not shown."
    )
    if record.folds:
        text += " The folds are pooled, and each was predicted with its own parameters."
    if len(predictions.tested) > len(predictions.images):
        text += " An image counts once for each split that tests it."
    table = confusion_matrix.error_table(matrix)
    draw = partial(confusion_matrix.matrix_plot, record, matrix)
    return Section("confusion-matrix", text, draw, folded=table if table.rows else None)


def _confusions(
    record: StudyRecord, evaluation: Evaluation, pairs: Sequence[pictures.Pair]
) -> Section:
    if not evaluation.confusions:
        return Section("confusions", "No test image was misclassified.")
    text = "Errors are counted over all splits."
    if pairs:
        text += (
            " Each pair is a test image, on the left, and the nearest training image of the class "
            "that it was taken for."
        )
    columns = ["Class", "Taken for", "Errors", "Example", "Its nearest training image"]
    rows: list[Sequence[Cell]] = [
        (c.label, c.predicted, c.count, c.example, c.nearest) for c in evaluation.confusions
    ]
    draw = partial(pictures.confusion_figure, record, pairs) if pairs else None
    return Section("confusions", text, draw, [Table("", columns, rows)])


def _held_out(record: StudyRecord, findings: Findings) -> list[Section]:
    if (evaluation := record.held_out) is None:
        text = "Not measured. Run the study's command to its end, without --no-evaluate."
        return [Section("tasks", text)]
    return [
        _tasks(record, evaluation),
        _classes(record, evaluation),
        _matrix(record, findings.predictions),
        _confusions(record, evaluation, findings.pairs),
    ]


def _coding_maps(record: StudyRecord, findings: Findings) -> Section:
    if findings.coded is None:
        known = "coding-maps" not in findings.left_out
        return Section("coding-maps", "These blocks have no coding maps to show." if known else "")
    name, image = findings.coded
    text = (
        f"What the chosen parameters make of {image.width} x {image.height} pixels at the centre "
        f"of the tuning image {name}, as in Figures 3 and 5 of the ECLMP paper. Codes run from "
        "black to white, and the features come from the maps' histograms."
    )
    draw = partial(pictures.coding_figure, record, image, findings.codings)
    return Section("coding-maps", text, draw)


def _combinations(record: StudyRecord) -> Section:
    if record.analysis is None:
        return Section("combinations", "They are ranked once the study has finished.")
    text = "A colour is a conversion, and a shape a normalisation."
    return Section("combinations", text, lambda width: score_figures(record, width).popitem()[1])


def make_sections(record: StudyRecord, findings: Findings) -> list[Section]:
    if record.settings.search == "analyze":
        return [_combinations(record)]
    return [
        _fitness(record),
        *_lengths(record, find_trade_offs(record, findings.trials)),
        _parameters(record, findings.profiles),
        *_held_out(record, findings),
        _coding_maps(record, findings),
    ]


def shared_sections(chapters: Sequence[Chapter]) -> list[Section]:
    """What sets the studies beside each other, if there are several."""
    if len(chapters) == 1:
        return []
    records = [chapter.record for chapter in chapters]
    curves = [convergence.Curve.of(chapter.record, chapter.findings.trials) for chapter in chapters]
    text = (
        "A point that a search asks for again is not evaluated again, so only distinct ones are "
        "counted. A dot marks where a search first reached its best score."
    )
    draw = partial(convergence.convergence_plot, curves) if any(c.rises for c in curves) else None
    table, warnings = (
        convergence.convergence_table(curves),
        convergence.convergence_warnings(curves),
    )
    return [
        Section("convergence", text, draw, [table], warnings=warnings),
        Section("side-by-side", "", tables=[parameter_table(records), *repeats_summary(records)]),
    ]


def _warnings(chapter: Chapter) -> Iterator[str]:
    if chapter.record.data.synthetic:
        yield "The data is synthetic. These figures say nothing about real textures."
    if not chapter.record.finished:
        yield "The study is unfinished. This page shows its best parameters so far."
    yield from missed_optimum(chapter.record, chapter.findings.profiles)


def _summary(chapter: Chapter) -> list[Table]:
    trade_offs = find_trade_offs(chapter.record, chapter.findings.trials)
    return summary.study_summary(chapter.record, trade_offs)


def _headlines(record: StudyRecord) -> Iterator[tuple[str, str, str]]:
    """Label, figure and small print."""
    held_out, comparison = record.held_out, record.comparison
    if held_out and held_out.accuracy is not None:
        interval = held_out.interval and f"95 % interval {interval_text(held_out.interval)}"
        accuracy = shown(Rounded(held_out.accuracy, sd=held_out.sd))
        yield "Held-out accuracy", f"{accuracy} %", interval or ""
    if held_out and comparison and comparison.difference is not None:
        points = f"{comparison.difference:+z.2f} points"
        yield "Against the reference", points, summary.verdict(comparison, held_out.descriptor)
    if record.analysis:
        first = record.analysis.combinations[0]
        winner = f"{first.conversion}, {first.normalization}"
        yield "Highest Laplacian ratio", winner, f"on {record.analysis.patches:,} patches"
    elif record.tuning_score is not None:
        score = tuning_score_text(record)
        note = f"{record.settings.objective} on {len(record.data.tuning_set):,} tuning images"
        yield "Tuning score", score, note


def _panels(table: Table) -> list[list[int]]:
    """The columns of each of the tables into which one is split, so that it fits on paper."""
    rows = table.texts()
    if not table.columns:
        return [list(range(len(rows[0])))]
    widths = [
        min(max(map(text_width, [*heading.split(), *cells])), _LONG_CELL)
        for heading, *cells in zip(table.columns, *rows, strict=True)
    ]
    return table.panels(_GROUPED_LINE if table.groups else _PRINTED_LINE, widths)


def _address(section: Section, width: float) -> str:
    # As an image, an SVG shares no ids with its neighbours and can run nothing.
    content = b64encode(figure_bytes(section.figure(width), "svg")).decode()
    return f"data:image/svg+xml;base64,{content}"


def render_page(chapters: Sequence[Chapter]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tuner.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    environment.tests["long"] = lambda text: text_width(text) > _LONG_CELL
    return environment.get_template("page.html").render(
        chapters=chapters,
        title=", ".join(chapter.record.study for chapter in chapters),
        synthetic=any(chapter.record.data.synthetic for chapter in chapters),
        shared=shared_sections(chapters),
        titles=TITLES,
        panels=_panels,
        dataset_label=dataset_label,
        warnings=_warnings,
        headlines=_headlines,
        summary=_summary,
        methods=methods_paragraph,
        wide_plot=partial(_address, width=WIDTH),
        narrow_plot=partial(_address, width=NARROW),
    )
