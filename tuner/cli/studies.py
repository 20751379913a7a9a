"""The commands that look at stored studies."""

from typing import Any

import click

from tuner.cli.options import (
    jobs_option,
    json_option,
    moved_data_options,
    network_option,
    output_options,
    plugin_option,
    predictions_option,
    storage_option,
)
from tuner.cli.output import (
    emit,
    print_export,
    print_json,
    print_text,
    print_written,
    progress_display,
)
from tuner.cli.sections import sectioned


@sectioned({"Result": output_options, "Store": [storage_option]}, name="list")
def list_(storage: str | None, as_json: bool, format: str | None, output: str | None) -> None:
    """List the studies in the store."""
    from tuner.api.studies import list_studies
    from tuner.report.summary import study_list

    records = list_studies(storage)
    if records or as_json or format or output:
        data = {"studies": records}
        emit(study_list(records), data=data, as_json=as_json, format=format, output=output)
    else:
        print_text("No studies yet. Start one with: tuner ga --dataset demo\n")


@sectioned({"Result": [*output_options, predictions_option], "Store": [storage_option]})
@click.argument("name")
def show(
    name: str,
    predictions: str | None,
    storage: str | None,
    as_json: bool,
    format: str | None,
    output: str | None,
) -> None:
    """Show a study's parameters and held-out accuracy."""
    from tuner.api.studies import load_study
    from tuner.api.summaries import load_trade_offs
    from tuner.report.summary import study_summary
    from tuner.report.trade_offs import summary_data

    record = load_study(name, storage, predictions=predictions)
    trade_offs = load_trade_offs(record, storage)
    tables, data = study_summary(record, trade_offs), summary_data(record, trade_offs)
    emit(tables, data=data, as_json=as_json, format=format, output=output)


@sectioned(
    {
        "Result": output_options,
        "For a model": [
            *moved_data_options,
            plugin_option,
            network_option("Where the study's network lies now."),
        ],
        "Store and threads": [storage_option, jobs_option],
    }
)
@click.argument("names", nargs=-1, metavar="[NAME]...")
def export(
    names: tuple[str, ...],
    storage: str | None,
    as_json: bool,
    format: str | None,
    output: str | None,
    **model_options: Any,
) -> None:
    """Write studies' parameters as a table, or a study as a model.

    With no NAME, every study is exported. With no --format or --output, CSV is printed.

    An --output that ends in .tuner gets the fitted model, for `tuner predict --model`.

    Example: tuner export --output parameters.tex
    """
    from tuner.api import studies

    if output is not None:
        with progress_display() as progress:
            options = {"format": format, "output": output, "progress": progress, **model_options}
            studies.export(names, storage=storage, **options)
        print_written(output)
    if as_json or output is None:
        print_export(
            studies.export(names, storage=storage, format="json" if as_json else format) or ""
        )


@click.command()
@storage_option
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="The address to listen on. There is no login: whoever reaches it can read the studies.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8080,
    show_default=True,
    metavar="N",
    help="0 takes any free port.",
)
def dashboard(storage: str | None, host: str, port: int) -> None:
    """Serve the Optuna dashboard on the store, read-only."""
    from tuner.api.dashboard import dashboard_server

    with dashboard_server(storage, host=host, port=port) as server:
        print_text(f"The dashboard is at {server.url} (read-only). Ctrl-C stops it.\n")
        server.serve_forever()


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@storage_option
@json_option
def delete(names: tuple[str, ...], storage: str | None, as_json: bool) -> None:
    """Delete studies and their trials, for good.

    If any NAME is unknown or is running, nothing is deleted.
    """
    from tuner.api.studies import delete_study

    deleted = delete_study(names, storage)
    if as_json:
        print_json({"deleted": deleted})
    else:
        print_text("".join(f"Deleted {name!r}\n" for name in deleted))
