"""The command that writes studies' HTML report."""

from typing import Any

import click

from tuner.cli.options import (
    jobs_option,
    json_option,
    moved_data_options,
    network_option,
    plugin_option,
    storage_option,
)
from tuner.cli.output import print_json, print_text, print_written, progress_display
from tuner.cli.sections import sectioned
from tuner.report.table import printable


@sectioned(
    {
        "Result": [
            click.option("--output", metavar="FILE.html", help="Default: NAME.html, here."),
            click.option(
                "--plots", multiple=True, metavar="png|svg|pdf",
                help="Also write each plot beside the page, in this format. May be repeated.",
            ),
            json_option,
        ],
        "For the plots that need the images": [
            *moved_data_options, plugin_option,
            network_option("Where the study's network lies now."),
        ],
        "Store and threads": [storage_option, jobs_option],
    }
)  # fmt: skip
@click.argument("name", nargs=-1, required=True, metavar="NAME...")
def report(as_json: bool, **options: Any) -> None:
    """Write studies as one HTML page, with plots and methods.

    Several studies are set side by side, with their convergence in one plot.

    Example: tuner report NAME --plots pdf
    """
    from tuner.api.reporting import write_report

    with progress_display() as progress:
        page, plots, left_out = write_report(progress=progress, **options)
    for note in left_out:
        print_text(f"{printable(note)}\n", stderr=True)
    for path in (page, *plots):
        print_written(str(path))
    if as_json:
        print_json({"page": str(page), "plots": list(map(str, plots)), "left_out": left_out})
