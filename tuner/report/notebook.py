"""How results look in Python: the tables that their commands print, as text and as HTML."""

from collections.abc import Sequence
from functools import partial, singledispatch
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tuner.arguments import check_type
from tuner.datasets.dataset import Dataset
from tuner.datasets.notes import class_notes
from tuner.errors import StoreError, TunerError, some, unknown
from tuner.model.model import Model
from tuner.records import (
    Comparison,
    Evaluation,
    ExperimentResult,
    FeatureMatrix,
    Predictions,
    Ranking,
    StudyList,
    StudyRecord,
)
from tuner.report import summary
from tuner.report.applying import features_summary, predictions_table
from tuner.report.comparison import comparison_tables
from tuner.report.experiment import experiment_tables
from tuner.report.fragments import html_tables
from tuner.report.frames import frame as frame
from tuner.report.repeats import repeats_summary
from tuner.report.table import Cell, Rounded, Table, printable, shown
from tuner.report.text import text_lines
from tuner.report.trade_offs import find_trade_offs
from tuner.report.wording import dataset_label, evaluation_label, interval_text, with_spread
from tuner.search.ga import GaResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PREDICTIONS = 20  # in a display
_MOST_VARIABLES = 20


def text(result: object) -> str:
    blocks = ([printable(table.title), *text_lines(table)] for table in tables(result))
    return "\n\n".join("\n".join(lines).strip("\n") for lines in blocks)


def html(result: object) -> str:
    return html_tables(tables(result))


@singledispatch
def tables(result: object) -> Sequence[Table]:
    raise TypeError(f"No tables are registered for {type(result).__name__}.")


tables.register(Evaluation, summary.evaluation_summary)
tables.register(Ranking, comparison_tables)
tables.register(ExperimentResult, experiment_tables)


@tables.register
def _study(record: StudyRecord) -> list[Table]:
    try:
        trade_offs = find_trade_offs(record, record.stored_trials())
    except StoreError:  # such as a record from an export
        trade_offs = None
    return summary.study_summary(record, trade_offs)


@tables.register
def _studies(records: StudyList) -> list[Table]:
    if not records:
        return [Table("No studies", (), ())]
    return [*summary.study_list(records), *repeats_summary(records)]


@tables.register
def _comparison(comparison: Comparison) -> list[Table]:
    reference = comparison.reference
    paired = Rounded(comparison.difference), interval_text(comparison.interval)
    rows: list[list[Cell]] = [
        [evaluation_label(reference), with_spread(reference), interval_text(reference.interval)],
        ["tuned minus that, paired", *paired],
    ]
    title = f"The reference on {dataset_label(reference.dataset, reference.synthetic)}"
    return [Table(title, summary.ACCURACY_COLUMNS[:3], rows)]


@tables.register
def _predictions(result: Predictions) -> list[Table]:
    table = predictions_table(result)
    if len(table.rows) <= MOST_PREDICTIONS:
        return [table]
    note = f"The first {MOST_PREDICTIONS} of {len(table.rows):,}. to_frame() has them all."
    return [replace(table, rows=table.rows[:MOST_PREDICTIONS], notes=[note, *table.notes])]


@tables.register
def _features(matrix: FeatureMatrix) -> list[Table]:
    [table], images = features_summary(matrix.layout), matrix.layout.images
    # The command's own first row points to an option that Python does not have.
    return [replace(table, rows=[("Rows", f"{len(images):,}: {some(images, 3)}"), *table.rows[1:]])]


@tables.register
def _ga(result: GaResult) -> list[Table]:
    rows = [
        ("x", some((f"{value:.6g}" for value in result.x), _MOST_VARIABLES)),
        ("fun", f"{result.fun:.6g}"),
        ("generations", f"{result.generations:,}"),
        ("evaluations", f"{result.evaluations:,}"),
    ]
    if result.message is not None:
        rows += [("exit_flag", shown(result.exit_flag)), ("message", result.message)]
    return [Table("Genetic algorithm", (), rows)]


@tables.register
def _model(model: Model) -> list[Table]:
    fitted = f"Classes: {some(model.classes)}." if model.training else "Not fitted."
    title = f"Model of {model.descriptor.name}: {model.origin}"
    return [Table(title, (), list(model.params.items()), notes=[fitted])]


@tables.register
def _dataset(dataset: Dataset) -> list[Table]:
    rows = [
        ("Classes", len(dataset.class_counts)),
        ("Samples", len(dataset.samples)),
        ("Groups", len({sample.group for sample in dataset.samples})),
        ("Splits", len(dataset.splits)),
    ]
    title = f"Dataset {dataset_label(dataset.name, dataset.synthetic)}"
    return [Table(title, (), rows, notes=[*class_notes(dataset.class_counts), *dataset.notes])]


def plot(record: StudyRecord, kind: str | None) -> "Figure":
    from tuner.report import analysis_plots, plots  # Matplotlib is slow to import
    from tuner.report.figures import figure_bytes, plot_style

    check_type("kind", kind, str | None)
    if record.settings.search == "analyze":
        kinds = {"combinations": lambda own: analysis_plots.score_figures(own).popitem()[1]}
    else:
        kinds = {
            "fitness": plots.history_plot,
            "tasks": plots.task_plot,
            "classes": plots.class_plot,
        }
    kind = next(iter(kinds)) if kind is None else kind
    if kind not in kinds:
        raise unknown("plot", kind, kinds)
    if not {"fitness": record.history, "combinations": record.analysis}.get(kind, record.held_out):
        raise TunerError(
            f"The study {record.study!r} has nothing yet for the plot '{kind}'. Run it to its end, "
            "without --no-evaluate."
        )
    with plot_style():
        figure = kinds[kind](record)
    # A notebook draws a bare Figure only once pyplot has been used there.
    vars(figure)["_repr_png_"] = partial(figure_bytes, figure, "png")
    return figure
