"""The command that ranks descriptors."""

from typing import Any

import click

from tuner.cli import parsing
from tuner.cli.options import (
    dataset_options,
    json_option,
    plugin_option,
    storage_option,
    table_options,
    worker_options,
)
from tuner.cli.output import emit, progress_display


@click.command()
@dataset_options
@click.option(
    "--descriptor", "descriptors", multiple=True, metavar="NAME,...",
    callback=parsing.all_listed,
    help="Untuned descriptors, or `all` for the paper's Table 2. May be repeated.",
)  # fmt: skip
@click.option(
    "--study", "studies", multiple=True, metavar="NAME",
    help="A study's parameters; by default on the first one's data. May be repeated.",
)  # fmt: skip
@plugin_option
@storage_option
@worker_options
@json_option
@table_options
@click.pass_context
def compare(
    ctx: click.Context, as_json: bool, format: str | None, output: str | None, **options: Any
) -> None:
    """Rank descriptors and studies on one dataset.

    With no --descriptor or --study, it runs every row of the ECLMP paper's Table 2.

    Example: tuner compare --dataset usptex --descriptor eclmp,lcc,lbp-rgb
    """
    from tuner.api import comparison
    from tuner.report.comparison import comparison_tables

    with progress_display() as progress:
        ranking = comparison.compare(progress=progress, **parsing.own_split(ctx, options))
    emit(comparison_tables(ranking), data=ranking, as_json=as_json, format=format, output=output)
