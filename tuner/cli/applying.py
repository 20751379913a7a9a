"""The commands that use tuned parameters on new images."""

from pathlib import Path
from typing import Any

import click

from tuner.cli.options import (
    descriptor_options,
    jobs_option,
    json_option,
    network_option,
    output_options,
    parameter_options,
    pattern_option,
    plugin_option,
    storage_option,
    subfolder_groups_option,
)
from tuner.cli.output import emit, print_written, progress_display
from tuner.cli.sections import sectioned

images_argument = click.argument("images", nargs=-1, required=True, metavar="IMAGE_OR_FOLDER...")
tile_option = click.option(
    "--tile", type=int, metavar="N", help="Take each N x N square on its own."
)
tuned_options = (
    click.option("--model", metavar="FILE.tuner", help="A model file, which needs nothing else."),
    click.option("--study", metavar="NAME", help="The study whose parameters to use."),
    click.option(
        "--export", metavar="FILE.json", help="Read the study from `tuner export`'s JSON file."
    ),
    network_option("Where the study's network lies now."),
)


@sectioned(
    {
        "Model or study": tuned_options,
        "Result": [
            click.option(
                "--output", required=True, metavar="PATH", help="The .npy or .csv file to write."
            ),
            tile_option,
            json_option,
        ],
        "Other descriptors and parameters": [*descriptor_options, *parameter_options],
        "Store and threads": [storage_option, jobs_option],
    }
)
@images_argument
def features(as_json: bool, output: str, **options: Any) -> None:
    """Write the feature vectors of images to a file.

    There is one row an image, in the order given; a folder's images come sorted by path.

    Example: tuner features photos/ --study NAME --output features.npy
    """
    from tuner.api import applying
    from tuner.report.applying import features_summary

    with progress_display() as progress:
        layout = applying.features(output=output, progress=progress, **options).layout
    emit(features_summary(layout), data=layout, as_json=as_json)
    print_written(output)


@sectioned(
    {
        "Model or study": [*tuned_options, plugin_option],
        "Result": [
            tile_option,
            click.option("--map", metavar="FILE.png", help="Draw the tiles' labels as a map."),
            *output_options,
        ],
        "Training images, for a study": [
            click.option(
                "--dataset", metavar="NAME_OR_PATH",
                help="The labelled images to learn from. Default: the study's training images.",
            ),
            click.option("--data", metavar="PATH", help="Where a named dataset lies."),
            pattern_option,
            subfolder_groups_option,
        ],
        "Store and threads": [storage_option, jobs_option],
    }
)  # fmt: skip
@images_argument
def predict(as_json: bool, format: str | None, output: str | None, **options: Any) -> None:
    """Label images with a model or a study.

    Example: tuner predict photos/ --model bark.tuner
    """
    from tuner.api import applying
    from tuner.report.applying import predictions_table

    with progress_display() as progress:
        result = applying.predict(progress=progress, **options)
    table = predictions_table(result, hint_at_map=not (options["map"] or format or output))
    emit([table], data=result, as_json=as_json, format=format, output=output)
    for file in applying.map_files(result, Path(options["map"])) if options["map"] else ():
        print_written(str(file))
