"""The command that measures given parameters."""

from typing import Any

import click

from tuner.cli import parsing
from tuner.cli.options import (
    classifier_option,
    dataset_options,
    descriptor_options,
    fold_options,
    machine_sections,
    network_option,
    output_options,
    parameter_options,
    predictions_option,
)
from tuner.cli.output import emit, progress_display
from tuner.cli.sections import sectioned


@sectioned(
    {
        "Images": dataset_options,
        "Parameters": [
            click.option(
                "--study", metavar="NAME", help="A study's parameters; by default on its own data."
            ),
            click.option("--published", is_flag=True, help="The paper's betas for this dataset."),
            *parameter_options,
        ],
        "Descriptor and classifier": [
            *descriptor_options,
            network_option("A pretrained model: alone, or beside the descriptor or betas named."),
            classifier_option("the study's, or 1nn"),
        ],
        "Held-out test": fold_options,
        "Result": [*output_options, predictions_option],
        **machine_sections,
    }
)
@click.pass_context
def evaluate(
    ctx: click.Context, as_json: bool, format: str | None, output: str | None, **options: Any
) -> None:
    """Measure the held-out accuracy of given parameters.

    Example: tuner evaluate --dataset usptex --published
    """
    from tuner.api import evaluation
    from tuner.report.summary import evaluation_summary

    with progress_display() as progress:
        result = evaluation.evaluate(progress=progress, **parsing.own_split(ctx, options))
    emit(evaluation_summary(result), data=result, as_json=as_json, format=format, output=output)
