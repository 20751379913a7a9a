"""An experiment's figures beside the published ones."""

from msgspec.structs import replace

from tuner.records import ExperimentResult, Figure
from tuner.report.analysis import analysis_tables
from tuner.report.comparison import comparison_tables
from tuner.report.table import Cell, Rounded, Table
from tuner.report.wording import dataset_label


def _row(figure: Figure) -> list[Cell]:
    ours, published = figure.ours, figure.published
    if figure.parameter:
        return [figure.step, figure.name, ours, published, None]
    numbers = [ours] if published is None else [ours, published, float(ours) - float(published)]
    cells: list[Cell] = [Rounded(float(number)) for number in numbers]
    return [figure.step, figure.name, *cells, None, None][:5]


def experiment_tables(result: ExperimentResult, paper: bool = False) -> list[Table]:
    tables = _own_tables(result) if result.dataset else []
    for ranking in result.comparisons:
        first, *rest = comparison_tables(ranking, paper)
        if not tables:  # the file has only comparisons, so its title and notes go here
            first = replace(
                first, title=f"{result.title}. {first.title}", notes=[*first.notes, *result.notes]
            )
        tables += [first, *rest]
    return tables


def _own_tables(result: ExperimentResult) -> list[Table]:
    figures = result.figures
    width = 5 if any(figure.published is not None for figure in figures) else 3
    columns = ("Descriptor", "Figure", "Ours", "Published", "Difference")[: width if figures else 0]
    starts = [i for i in range(1, len(figures)) if figures[i].step != figures[i - 1].step]
    table = Table(
        f"{result.title}, on {dataset_label(result.dataset, result.synthetic)}",
        columns,
        [_row(figure)[:width] for figure in figures],
        notes=result.notes,
        rules=starts if len(starts) + 1 < len(figures) else (),
    )
    return [
        *(t for study in result.studies if study.analysis for t in analysis_tables(study)),
        table,
    ]
