"""The command that measures given parameters."""

from typing import Any

import click

from tuner.cli import parsing
from tuner.cli.options import (
    dataset_options,
    descriptor_options,
    json_option,
    storage_option,
    table_options,
    worker_options,
)
from tuner.cli.output import emit, progress_display


@click.command()
@dataset_options
@descriptor_options
@click.option("--published", is_flag=True, help="The paper's betas for this dataset.")
@click.option("--published-for", metavar="NAME", help="The paper's betas for another dataset.")
@click.option("--study", metavar="NAME", help="A study's parameters; by default on its own data.")
@click.option(
    "--beta", "betas", metavar="A,B,C,D", callback=parsing.listed,
    help="The betas, colour before luminance and small rings before large.",
)  # fmt: skip
@click.option("--q", type=int, metavar="N", help="Q. Default: the study's, or 16.")
@click.option(
    "--param", "params", multiple=True, metavar="NAME=VALUE", callback=parsing.assignments,
    help="Set any parameter by name. May be repeated.",
)  # fmt: skip
@storage_option
@worker_options
@json_option
@table_options
@click.pass_context
def evaluate(
    ctx: click.Context, as_json: bool, format: str | None, output: str | None, **options: Any
) -> None:
    """Measure parameters on a dataset's whole protocol.

    Example: tuner evaluate --dataset usptex --published
    """
    from tuner.api import evaluation
    from tuner.report.summary import evaluation_summary

    if ctx.get_parameter_source("split_seed") is click.core.ParameterSource.DEFAULT:
        del options["split_seed"]  # a study keeps its own
    with progress_display() as progress:
        result = evaluation.evaluate(progress=progress, **options)
    emit(evaluation_summary(result), data=result, as_json=as_json, format=format, output=output)
