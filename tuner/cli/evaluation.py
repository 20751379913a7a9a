"""The command that measures given parameters."""

from typing import Any

import click

from tuner.cli import parsing
from tuner.cli.options import (
    classifier_option,
    dataset_options,
    descriptor_options,
    fold_options,
    json_option,
    network_option,
    parameter_options,
    predictions_option,
    storage_option,
    table_options,
    worker_options,
)
from tuner.cli.output import emit, progress_display


@click.command()
@dataset_options
@fold_options
@descriptor_options
@network_option("A pretrained model: alone, or beside the descriptor or parameters named.")
@classifier_option("the study's, or 1nn")
@click.option("--published", is_flag=True, help="The paper's betas for this dataset.")
@click.option("--study", metavar="NAME", help="A study's parameters; by default on its own data.")
@parameter_options
@predictions_option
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

    with progress_display() as progress:
        result = evaluation.evaluate(progress=progress, **parsing.own_split(ctx, options))
    emit(evaluation_summary(result), data=result, as_json=as_json, format=format, output=output)
