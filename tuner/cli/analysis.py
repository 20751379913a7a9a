"""The command that runs the monochrome study."""

from typing import Any

import click

from tuner.cli.options import dataset_options, machine_sections, output_options
from tuner.cli.output import emit, print_written, progress_display
from tuner.cli.sections import sectioned


@sectioned(
    {
        "Images": dataset_options,
        "Ranking": [
            click.option(
                "--descriptor", multiple=True, default=["lbp-hf"], metavar="NAME",
                help="lbp-hf or lbp-riu2, with rings as in lbp-hf:8x1+24x3. Default: lbp-hf:8x1.",
            ),
            click.option(
                "--per-class", type=int, metavar="N",
                help="The most patches of each class under each condition. Default: all.",
            ),
            click.option(
                "--seed", type=int, default=0, metavar="N", help="Draws those patches. Default: 0."
            ),
            click.option("--no-svm", is_flag=True, help="Give the Laplacian scores alone."),
        ],
        "Result": [
            click.option(
                "--study", metavar="NAME",
                help="The study's name. Default: made from the data and settings, so it resumes.",
            ),
            click.option("--plots", metavar="FOLDER", help="Write the paper's figures there."),
            click.option(
                "--plot-format", default="png", metavar="NAME",
                help="png (the default), svg or pdf.",
            ),
            *output_options,
        ],
        **machine_sections,
    }
)  # fmt: skip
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
