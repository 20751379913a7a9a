"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from tuner.classifier_names import CLASSIFIERS
from tuner.cli import parsing
from tuner.cli.sections import Sections
from tuner.files import guarding_inputs, note_output
from tuner.report.formats import FORMATS, choose_format, is_model_file

Command = TypeVar("Command", bound=Callable[..., Any])


def _check_output(ctx: click.Context, option: click.Parameter, output: str | None) -> str | None:
    """Refuses an unusable pair of options before the work that they would waste."""
    if not (ctx.command.name == "export" and is_model_file(ctx.params.get("format"), output)):
        choose_format(ctx.params.get("format"), output)
    ctx.with_resource(guarding_inputs())
    note_output(output)
    return output


storage_option = click.option(
    "--storage",
    metavar="PATH_OR_URL",
    help="The store of studies. Default: $TUNER_STORAGE, else tuner.db in this folder.",
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object and nothing else."
)
jobs_option = click.option(
    "--jobs", type=int, metavar="N", help="Threads to use. Default: one per core."
)
machine_sections: Sections = {
    "Store and threads": [storage_option, jobs_option],
    "Cluster": [
        click.option(
            "--scheduler", metavar="ADDRESS", help="Work on this Dask scheduler's cluster."
        )
    ],
}
plugin_option = click.option(
    "--plugin", metavar="FILE.py", help="A Python file that defines a descriptor of your own."
)


def network_option(text: str) -> Callable[[Command], Command]:
    return click.option("--network", metavar="NAME_OR_FOLDER", help=text)


def classifier_option(default: str) -> Callable[[Command], Command]:
    return click.option(
        "--classifier", metavar="|".join(CLASSIFIERS), help=f"The classifier. Default: {default}."
    )


descriptor_options = (
    click.option(
        "--descriptor", metavar="NAME",
        help="Such as cilmp or blend, or several joined by +. Default: eclmp, or the plugin's.",
    ),
    plugin_option,
)  # fmt: skip
parameter_options = (
    click.option("--published-for", metavar="NAME", help="The paper's betas for that dataset."),
    click.option(
        "--beta", "betas", metavar="A,B,C,D", callback=parsing.listed,
        help="The betas, colour before luminance and small rings before large.",
    ),
    click.option("--q", type=int, metavar="N", help="Q. Default: the study's, or 16."),
    click.option(
        "--param", "params", multiple=True, metavar="NAME=VALUE", callback=parsing.assignments,
        help="Set any parameter by name. May be repeated.",
    ),
)  # fmt: skip
table_options = (
    click.option(
        "--format",
        type=click.Choice(FORMATS),
        is_eager=True,  # so that the check of --output sees it
        help="The tables' format. Default: the one that the extension of --output names.",
    ),
    click.option(
        "--output",
        type=click.Path(dir_okay=False, readable=False),
        metavar="PATH",
        callback=_check_output,
        help="Write the tables to this file.",
    ),
)
output_options = (*table_options, json_option)
data_option = click.option(
    "--data",
    metavar="PATH",
    help="Where a named dataset lies. Default: under $TUNER_DATA or the user's data folder.",
)
moved_data_options = (
    click.option(
        "--dataset", metavar="PATH", help="Where the study's folder or manifest lies now."
    ),
    click.option("--data", metavar="PATH", help="Where the study's named dataset lies now."),
)

predictions_option = click.option(
    "--predictions", metavar="FILE.csv", help="Write a row for each test of an image to this file."
)

subfolder_groups_option = click.option(
    "--subfolder-groups/--no-subfolder-groups",
    default=None,
    help="Whether each CLASS/NAME/ folder is a group, such as a specimen. Default: yes.",
)
pattern_option = click.option(
    "--pattern",
    metavar="TEXT",
    help="Read {label}, {group}, {condition}, {split} or {fold} from a folder's file names, as "
    "in '{label}_{group}_*'.",
)

reading_options = (
    data_option,
    pattern_option,
    subfolder_groups_option,
    click.option(
        "--split-seed",
        type=click.IntRange(min=0),
        default=0,
        show_default=True,
        metavar="N",
        help="Seeds the split of data that comes without one.",
    ),
)
DATASET_HELP = "A name from `tuner data list`, a folder of class folders, or a manifest."
dataset_options = (
    click.option("--dataset", metavar="NAME_OR_PATH", help=DATASET_HELP),
    *reading_options,
)
fold_options = (
    click.option(
        "--folds", metavar="N|groups",
        help="Test on N stratified folds that keep groups whole, or on one fold for each group.",
    ),
    click.option("--splits", type=int, metavar="N", help="Test on N random splits."),
    click.option(
        "--train-fraction", type=float, metavar="F",
        help="The share of each class that trains in those splits. Default: 0.5.",
    ),
    click.option(
        "--protocol", metavar="NAME",
        help="For kth-tips2b: paper (the default), or by specimen train-three or train-one.",
    ),
)  # fmt: skip
