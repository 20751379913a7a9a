"""The command that ranks descriptors."""

from typing import Any

import click

from tuner.cli import parsing
from tuner.cli.options import (
    DATASET_HELP,
    classifier_option,
    fold_options,
    machine_sections,
    network_option,
    output_options,
    reading_options,
)
from tuner.cli.output import emit, progress_display
from tuner.cli.sections import sectioned

datasets_option = click.option(
    "--dataset", "datasets", multiple=True, metavar="NAME_OR_PATH",
    help=f"{DATASET_HELP} May be repeated.",
)  # fmt: skip
row_options = (
    click.option(
        "--descriptor", "descriptors", multiple=True, metavar="NAME,...",
        callback=parsing.all_listed,
        help="Untuned descriptors, or `all` for the paper's Table 2. May be repeated.",
    ),
    click.option(
        "--study", "studies", multiple=True, metavar="NAME",
        help="A study's parameters; by default on the first one's data. May be repeated.",
    ),
    click.option(
        "--search", "searches", multiple=True, metavar="NAME[:DESCRIPTOR],...",
        callback=parsing.all_listed,
        help="A search to run on each dataset, such as ga, tpe:cilmp or auto. May be repeated.",
    ),
    click.option("--generations", type=int, metavar="N", help="For the ga rows."),
    click.option("--trials", type=int, metavar="N", help="For the tpe and random rows."),
    click.option(
        "--plugin", multiple=True, metavar="FILE.py",
        help="A Python file that defines descriptors of your own. May be repeated.",
    ),
    network_option("A pretrained model, for a row alone and one with any auto search."),
    classifier_option("1nn, except for auto and for a study that has another"),
)  # fmt: skip


@sectioned(
    {
        "Images": [datasets_option, *reading_options],
        "Rows": row_options,
        "Held-out test": fold_options,
        "Result": output_options,
        **machine_sections,
    }
)
@click.pass_context
def compare(
    ctx: click.Context,
    datasets: tuple[str, ...],
    searches: list[str],
    generations: int | None,
    trials: int | None,
    as_json: bool,
    format: str | None,
    output: str | None,
    **options: Any,
) -> None:
    """Rank descriptors, studies and searches on one dataset or more.

    With no row named, it runs every row of the ECLMP paper's Table 2.

    Example: tuner compare --dataset usptex --descriptor eclmp,lcc,lbp-rgb
    """
    from tuner.api import comparison
    from tuner.report.comparison import comparison_tables
    from tuner.report.formats import is_for_a_paper

    limits = {"ga": {"generations": generations}, "tpe": {"trials": trials}}
    limits["random"] = limits["tpe"]
    rows = [{"search": name, **limits.get(name.partition(":")[0], {})} for name in searches]
    for name, value in (("generations", generations), ("trials", trials)):
        if value is not None and not any(name in row for row in rows):
            raise click.UsageError(f"No --search was given that takes --{name}.")
    with progress_display() as progress:
        options = parsing.own_split(ctx, options) | {"searches": rows, "progress": progress}
        ranking = comparison.compare(datasets or None, **options)
    tables = comparison_tables(ranking, paper=is_for_a_paper(format, output))
    emit(tables, data=ranking, as_json=as_json, format=format, output=output)
