"""A study's result, as the panel that heads its page in the dashboard."""

from collections.abc import Mapping

from tuner.records import StudyRecord
from tuner.report.fragments import html_table, html_tables, html_text
from tuner.report.summary import held_out_summary, study_summary
from tuner.report.table import Table, shown
from tuner.report.wording import with_spread


def _outcome(record: StudyRecord, summary: list[Table]) -> str:
    """The held-out accuracy beside its references; for a study without one, its overview."""
    held_out = record.held_out
    if record.settings.search == "analyze" or record.params is None:
        return html_table(summary[0])
    # The tasks' and the folds' own tables come before the overall one.
    *_, overall = (t for t in held_out_summary(record) if t.title.startswith("Held-out accuracy"))
    headline = ""
    if held_out and held_out.accuracy is not None:
        headline = f'<p class="headline"><b>{shown(with_spread(held_out))} %</b> held out</p>'
    notes = "".join(f"<p>{html_text(note)}</p>" for note in record.data.notes)
    return headline + html_table(overall) + notes


def _parameters(record: StudyRecord) -> str:
    """As a list and not a table, so that many of them flow into columns."""
    if record.params is None:
        return ""
    title = "Tuned parameters" if record.finished else "Best parameters so far"
    items = "".join(
        f"<li><span>{html_text(name)}</span> <b>{html_text(shown(value))}</b></li>"
        for name, value in record.params.items()
    )
    return f"<h4>{title}</h4><ul>{items}</ul>"


def _relatives(record: StudyRecord, pages: Mapping[str, str]) -> str:
    """Links to its folds, or to the study of which it is one."""
    if record.parent:
        label, names = "A fold of", [record.parent]
    else:
        label, names = "Its folds:", [fold.study for fold in record.folds]
    links = [f'<a href="{pages[name]}">{html_text(name)}</a>' for name in names if name in pages]
    return f'<p class="relatives">{label} {", ".join(links)}</p>' if links else ""


def result_panel(record: StudyRecord, pages: Mapping[str, str]) -> str:
    """`pages` has the address of each study's page, by the study's name."""
    summary = study_summary(record)
    return (
        f'<div class="outcome">{_outcome(record, summary)}</div>'
        f'<div class="parameters">{_parameters(record)}</div>'
        f"{_relatives(record, pages)}"
        f"<details><summary>More about this study</summary>{html_tables(summary)}</details>"
    )
