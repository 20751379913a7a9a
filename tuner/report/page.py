"""A study as one HTML page that needs no other file, no network and no script."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import jinja2
from matplotlib.figure import Figure
from PIL import Image

from tuner.records import StudyRecord
from tuner.report import pictures, plots, summary
from tuner.report.analysis_plots import score_figures
from tuner.report.codings import Coding
from tuner.report.figures import figure_bytes, plot_style
from tuner.report.methods import methods_paragraph
from tuner.report.profiles import Profile, tie_table
from tuner.report.table import Cell, Rounded, Table, printable, shown
from tuner.report.wording import dataset_label, interval_text, tuning_score_text

TITLES = {
    "fitness": "The search",
    "parameters": "How much each parameter matters",
    "tasks": "Held-out accuracy by task or fold",
    "classes": "Held-out accuracy by class",
    "confusions": "The most confused classes",
    "coding-maps": "Coding maps",
    "combinations": "Conversions and normalisations",
}


@dataclass
class Findings:
    """What the data adds to a study's record, and by section why something could not be added."""

    profiles: Sequence[Profile] = ()
    pairs: Sequence[pictures.Pair] = ()
    codings: Sequence[Coding] = ()
    coded: tuple[str, Image.Image] | None = None  # the sample that `codings` describe
    left_out: dict[str, str] = field(default_factory=dict)


class Section(NamedTuple):
    name: str  # a key of TITLES, and the end of its plot's file name
    text: str
    figure: Figure | None = None
    tables: Sequence[Table] = ()
    folded: Table | None = None  # too long to show at first


def _fitness(record: StudyRecord) -> Section:
    if not record.history:
        return Section("fitness", "The study has no finished trial yet.")
    text = "These scores are on the tuning set. The best of them is no estimate of accuracy."
    return Section("fitness", text, plots.history_plot(record))


def _parameters(record: StudyRecord, profiles: Sequence[Profile]) -> Section:
    if not profiles:
        return Section("parameters", "" if record.space.free else "Every parameter is fixed.")
    text = (
        "Each panel moves one parameter and holds the others at their chosen values. Any value in "
        "a shaded range scores the same as the chosen one, so the tuning score cannot tell them "
        "apart. Moving two parameters at once may break the tie."
    )
    figure, table = plots.profile_plot(record, profiles), tie_table(record, profiles)
    if len(profiles) > 12:
        return Section("parameters", text, figure, folded=table)
    return Section("parameters", text, figure, [table])


def _held_out(record: StudyRecord, pairs: Sequence[pictures.Pair]) -> Iterator[Section]:
    evaluation = record.held_out
    if evaluation is None:
        text = "Not measured. Run the study's command to its end, without --no-evaluate."
        yield Section("tasks", text)
        return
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
    yield Section("tasks", text, plots.task_plot(record), folded=table)

    classes: list[list[Cell]] = [
        [name, Rounded(score)] for name, score in evaluation.by_class.items()
    ]
    perfect = sum(score == 100 for score in evaluation.by_class.values())
    text = f"Pooled over the splits. Classes with no error: {perfect:,} of {len(classes):,}."
    table = Table("Every class", ("Class", "Accuracy (%)"), classes)
    yield Section("classes", text, plots.class_plot(record), folded=table)

    if not evaluation.confusions:
        yield Section("confusions", "No test image was misclassified.")
        return
    text = "Errors are counted over all splits."
    if pairs:
        text += " Each pair is a test image and the training image nearest to it."
    columns = ("Class", "Taken for", "Errors", "Example", "Its nearest training image")
    rows: list[list[Cell]] = [
        [c.label, c.predicted, c.count, c.example, c.nearest] for c in evaluation.confusions
    ]
    figure = pictures.confusion_figure(record, pairs) if pairs else None
    yield Section("confusions", text, figure, [Table("", columns, rows)])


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
    return Section("coding-maps", text, pictures.coding_figure(record, image, findings.codings))


def _combinations(record: StudyRecord) -> Section:
    if record.analysis is None:
        return Section("combinations", "They are ranked once the study has finished.")
    *_, figure = score_figures(record).values()
    return Section("combinations", "A colour is a conversion, and a shape a normalisation.", figure)


def make_sections(record: StudyRecord, findings: Findings) -> list[Section]:
    if record.settings.search == "analyze":
        return [_combinations(record)]
    with plot_style():
        return [
            _fitness(record),
            _parameters(record, findings.profiles),
            *_held_out(record, findings.pairs),
            _coding_maps(record, findings),
        ]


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


def render_page(
    record: StudyRecord,
    sections: Sequence[Section],
    left_out: dict[str, str],
    rerun: tuple[str, str],
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tuner.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    # As an image, an SVG shares no ids with its neighbours and can run nothing.
    environment.filters["svg"] = lambda figure: b64encode(figure_bytes(figure, "svg")).decode()
    return environment.get_template("page.html").render(
        record=record,
        dataset=dataset_label(record.data.name, record.data.synthetic),
        headlines=list(_headlines(record)),
        summary=summary.study_summary(record),
        sections=sections,
        titles=TITLES,
        left_out=left_out,
        methods=methods_paragraph(record),
        rerun=rerun,
    )
