"""The command that runs an experiment file."""

from typing import Any

import click

from tuner.cli.options import data_option, machine_sections, output_options
from tuner.cli.output import emit, progress_display
from tuner.cli.sections import sectioned


@sectioned({"Images": [data_option], "Result": output_options, **machine_sections})
@click.argument("file", metavar="FILE.toml")
def run(as_json: bool, format: str | None, output: str | None, **options: Any) -> None:
    """Run an experiment file, such as a table of the papers.

    Example: tuner run studies/table-8.toml --data ~/USPtex
    """
    from tuner.api import experiments
    from tuner.report.experiment import experiment_tables
    from tuner.report.formats import is_for_a_paper

    with progress_display() as progress:
        result = experiments.run(progress=progress, **options)
    tables = experiment_tables(result, paper=is_for_a_paper(format, output))
    emit(tables, data=result, as_json=as_json, format=format, output=output)
