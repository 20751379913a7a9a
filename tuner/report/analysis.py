"""What the monochrome study found, as tables."""

import math
from collections.abc import Sequence
from statistics import fmean

from tuner.datasets.notes import class_notes
from tuner.records import Analysis, Combination, StudyRecord
from tuner.report.table import Cell, Rounded, Table
from tuner.report.wording import dataset_label

_MEASURES = {"f1": "F1 (%)", "precision": "Precision (%)", "recall": "Recall (%)"}
_SCORES = {"intra": "Intra", "inter": "Inter", "ratio": "Ratio"}
_CLAIMS = {"intra": "negative", "inter": "positive", "ratio": "positive"}


def _decimals(analysis: Analysis) -> dict[str, int]:
    """Five figures of each score: their size depends on the numbers of patches and classes."""
    return {
        heading: max(0, 4 - math.floor(math.log10(getattr(analysis.combinations[0], name) or 1)))
        for name, heading in _SCORES.items()
    }


def _overview(record: StudyRecord, analysis: Analysis) -> Table:
    data = record.data
    label = dataset_label(data.name, data.synthetic)
    rows = [
        ("Dataset", f"{label}, {data.classes:,} classes, {analysis.patches:,} patches"),
        ("Descriptor", f"{record.settings.descriptor}, {analysis.features:,} features"),
        ("SVM rounds", "; ".join(analysis.rounds) or "none"),
    ]
    return Table(
        f"Study {record.study}", (), rows, notes=[*class_notes(data.class_counts), *data.notes]
    )


def _ranking(analysis: Analysis, where: str) -> Table:
    measures = _MEASURES if analysis.rounds else {}
    rows: list[list[Cell]] = []
    for rank, each in enumerate(analysis.combinations, 1):
        rows.append([rank, each.conversion, each.normalization, each.intra, each.inter, each.ratio])
        for found in (each.svm[name] for name in measures):
            rows[-1] += [found.mean, found.best, found.worst]
    extremes = ("Mean", "Best", "Worst")
    return Table(
        f"Combinations on {where}, ranked by inter over intra",
        ["Rank", "Conversion", "Normalisation", *_SCORES.values(), *extremes * len(measures)],
        rows,
        decimals=_decimals(analysis) | dict.fromkeys(extremes, 2),
        notes=["Low intra and high inter are good. Scores compare only within this table."],
        groups=["", "", "", *["Laplacian"] * 3, *(m for m in measures.values() for _ in extremes)],
    )


def _means(analysis: Analysis, where: str) -> Table:
    def row(choice: str, some: Sequence[Combination]) -> list[Cell]:
        f1 = [Rounded(fmean(each.svm["f1"].mean for each in some))] if analysis.rounds else []
        return [choice, *(fmean(getattr(each, name) for each in some) for name in _SCORES), *f1]

    sections = []
    for kind in ("conversion", "normalization"):
        alike: dict[str, list[Combination]] = {}
        for each in analysis.combinations:
            alike.setdefault(getattr(each, kind), []).append(each)
        ranked = sorted(alike.items(), key=lambda item: -fmean(each.ratio for each in item[1]))
        sections.append([row(*item) for item in ranked])
    return Table(
        f"Means by conversion and by normalisation on {where}",
        ["Choice", *_SCORES.values(), *(["F1 (%)"] if analysis.rounds else [])],
        sections[0] + sections[1],
        decimals=_decimals(analysis),
        rules=[len(sections[0])],
    )


def _claim(analysis: Analysis, where: str) -> Table:
    rows: list[list[Cell]] = [
        [_SCORES[name], Rounded(value) if value is not None else "undefined", _CLAIMS[name]]
        for name, value in analysis.correlations.items()
    ]
    first = analysis.combinations[0]
    best = max(analysis.combinations, key=lambda each: each.svm["f1"].mean)
    notes = [
        f"The highest {what}: {c.conversion}, {c.normalization} (F1 {c.svm['f1'].mean:.2f})."
        for what, c in (("ratio", first), ("F1", best))
    ]
    notes.append("The combinations share their images and conversions, so no p-value is given.")
    title = f"Rank correlation with mean F1 on {where}"
    return Table(title, ["Score", "Spearman", "The paper expects"], rows, notes=notes)


def analysis_tables(record: StudyRecord) -> list[Table]:
    """The tables of a finished `tuner analyze`. Any other study has none."""
    if (analysis := record.analysis) is None:
        return []
    where = dataset_label(record.data.name, record.data.synthetic)
    tables = [_overview(record, analysis), _ranking(analysis, where), _means(analysis, where)]
    return [*tables, _claim(analysis, where)] if analysis.rounds else tables
