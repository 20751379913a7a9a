"""The command that runs the monochrome study."""

from typing import Any

import click

from tuner.cli.options import (
    dataset_options,
    json_option,
    storage_option,
    table_options,
    worker_options,
)
from tuner.cli.output import emit, print_written, progress_display


@click.command()
@dataset_options
@click.option(
    "--descriptor", multiple=True, default=["lbp-hf"], metavar="NAME",
    help="lbp-hf or lbp-riu2, with rings as in lbp-hf:8x1+24x3. Default: lbp-hf:8x1.",
)  # fmt: skip
@click.option(
    "--per-class", type=int, metavar="N",
    help="The most patches of each class under each condition. Default: all.",
)  # fmt: skip
@click.option("--seed", type=int, default=0, metavar="N", help="Draws those patches. Default: 0.")
@click.option("--no-svm", is_flag=True, help="Give the Laplacian scores alone.")
@click.option("--plots", metavar="FOLDER", help="Write the paper's figures into this folder.")
@click.option("--plot-format", default="png", metavar="NAME", help="png (the default), svg or pdf.")
@click.option(
    "--study", metavar="NAME", help="Default: made from the data and settings, so it resumes."
)
@storage_option
@worker_options
@json_option
@table_options
def analyze(
    descriptor: tuple[str, ...],
    no_svm: bool,
    as_json: bool,
    format: str | None,
    output: str | None,
    **options: Any,
) -> None:
    """Rank monochrome conversions and normalisations for LBP.

    Example: tuner analyze --dataset kth-tips2b --plots figures
    """
    from tuner.api import analysis
    from tuner.report.analysis import analysis_tables

    with progress_display() as progress:
        record = analysis.analyze(
            descriptor=",".join(descriptor), svm=not no_svm, progress=progress, **options
        )
    emit(analysis_tables(record), data=record, as_json=as_json, format=format, output=output)
    if options["plots"] is not None:
        print_written(options["plots"])
