"""The commands that look at stored studies."""

import click

from tuner.cli.options import json_option, storage_option, table_options
from tuner.cli.output import emit, print_export, print_json, print_text, print_written


@click.command("list")
@storage_option
@json_option
@table_options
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


@click.command()
@click.argument("name")
@storage_option
@json_option
@table_options
def show(
    name: str, storage: str | None, as_json: bool, format: str | None, output: str | None
) -> None:
    """Show a study's parameters and held-out accuracy."""
    from tuner.api.studies import load_study
    from tuner.report.summary import study_summary

    record = load_study(name, storage)
    emit(study_summary(record), data=record, as_json=as_json, format=format, output=output)


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@storage_option
@json_option
@table_options
def export(
    names: tuple[str, ...],
    storage: str | None,
    as_json: bool,
    format: str | None,
    output: str | None,
) -> None:
    """Export the tuned parameters of studies, side by side.

    With no NAME, every study is exported. With no --format or --output, CSV is printed.

    Example: tuner export --output parameters.tex
    """
    from tuner.api import studies

    if output is not None:
        studies.export(names, storage=storage, format=format, output=output)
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
