"""Tables as pieces of HTML, for pages that are not ours: a notebook, or the dashboard."""

from collections.abc import Iterable
from html import escape

from tuner.report.table import Table, printable


def html_text(text: str) -> str:
    return escape(printable(text))


def _row(tag: str, texts: Iterable[str], numeric: list[bool]) -> str:
    # Styles are inline, since a notebook drops a style sheet that it does not trust.
    cells = (
        f'<{tag} style="text-align: {"right" if numeric and numeric[column] else "left"}">'
        f"{html_text(text)}</{tag}>"
        for column, text in enumerate(texts)
    )
    return f"<tr>{''.join(cells)}</tr>"


def html_table(table: Table) -> str:
    """The title, the rows and the notes."""
    numeric = table.numeric()
    parts = [f"<h4>{html_text(table.title)}</h4>"] if table.title else []
    head = _row("th", table.columns, numeric) if table.columns else ""
    if table.groups:
        groups = (
            f'<th colspan="{len(span)}" style="text-align: center">{html_text(name)}</th>'
            for name, span in table.spans()
        )
        head = f"<tr>{''.join(groups)}</tr>{head}"
    if head or table.rows:
        body = "".join(_row("td", row, numeric) for row in table.texts())
        grid = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
        parts.append(f'<div style="overflow-x: auto">{grid}</div>')
    parts += [f"<p>{html_text(note)}</p>" for note in table.notes]
    return "".join(parts)


def html_tables(tables: Iterable[Table]) -> str:
    # These classes stop MathJax from reading a formula between two dollar signs in a name.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(html_table, tables))}</div>'
