"""The commands that find, verify, download and render datasets."""

from dataclasses import replace

import click

from tuner.cli.options import dataset_options, jobs_option, json_option
from tuner.cli.output import emit, print_json, print_text, progress_display
from tuner.cli.sections import sectioned
from tuner.errors import DataError
from tuner.parallel import Workers
from tuner.report.table import Table, printable

_ECLMP_MIN_SIDE = 7  # its widest ring has radius 3
_CLASSES_SHOWN = 20

folder_option = click.option(
    "--data",
    metavar="PATH",
    help="The folder that holds the datasets. Default: $TUNER_DATA or the user's data folder.",
)


@click.group()
def data() -> None:
    """Find, verify, download or render datasets."""


@data.command("list")
@folder_option
@json_option
def list_(data: str | None, as_json: bool) -> None:
    """List the named datasets, and whether each is here."""
    from tuner.datasets.catalog import MissingDatasetError, load_dataset
    from tuner.datasets.named.registry import NAMED, data_folder, how_to_obtain

    listing = []
    with progress_display() as progress:
        for name, named in NAMED.items():
            try:
                dataset = load_dataset(name, data, workers=Workers(progress=progress))
                status = "found" if dataset.complete else "partial"
                status, detail = "synthetic" if dataset.synthetic else status, dataset.notes
            except MissingDatasetError:
                status, detail = "missing", (how_to_obtain(name),)
            except DataError as error:
                status, detail = "unusable", (" ".join(str(error).split())[:300],)
            about = f"{named.title}: {named.content}"
            listing.append({"name": name, "status": status, "about": about, "notes": detail})
    table = Table(
        f"Datasets in {data_folder(data)}",
        ("Name", "Status", "About"),
        [[str(row[key]) for key in ("name", "status", "about")] for row in listing],
        notes=[f"{row['name']}: {note}" for row in listing for note in row["notes"]],
    )
    emit([table], data={"folder": str(data_folder(data)), "datasets": listing}, as_json=as_json)


@sectioned(
    {
        "Images": dataset_options,
        "Check": [
            click.option(
                "--per-class", type=click.IntRange(min=0), default=2, show_default=True,
                metavar="N", help="The training images that each class must have.",
            ),
            jobs_option,
            json_option,
        ],
    }
)  # fmt: skip
@click.argument("name", required=False, metavar="[NAME_OR_PATH]")
def check(
    name: str | None,
    dataset: str | None,
    data: str | None,
    pattern: str | None,
    subfolder_groups: bool | None,
    split_seed: int,
    per_class: int,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Decode every image of a dataset, and list its faults or describe it.

    Example: tuner data check usptex
    """
    from tuner.datasets.catalog import load_dataset
    from tuner.datasets.checking import check_images, inspect_images
    from tuner.datasets.fingerprint import layout_digests
    from tuner.datasets.folders import NAMES_IN_A_NOTE
    from tuner.datasets.notes import class_notes
    from tuner.datasets.sampling import training_samples

    wanted = name or dataset
    if not wanted or (name and dataset):
        raise click.UsageError("Name one dataset, folder or manifest.")
    with progress_display() as progress:
        workers = Workers(jobs, progress=progress)
        found = load_dataset(
            wanted,
            data,
            split_seed=split_seed,
            pattern=pattern,
            subfolder_groups=subfolder_groups is not False,
            workers=workers,
        )
        if not found.decoded:
            sources = (sample.source for sample in found.samples)
            found = replace(
                found, decoded=True, facts=inspect_images(sources, workers, by_pixels=True)
            )
        checked = check_images(found, _ECLMP_MIN_SIDE, workers, per_class=per_class)
    classes = found.class_counts
    counts = {
        "classes": len(classes),
        "images": len({sample.source.name for sample in found.samples}),
        "samples": len(found.samples),
        "training_samples": len(training_samples(found.unsplit() if found.resampling else found)),
        "groups": len({sample.group for sample in found.samples}),
        "conditions": len({sample.condition for sample in found.samples} - {None}),
    }
    splits = {task.name: len(task.splits) for task in found.tasks}
    notes = (*found.notes, *checked.notes)
    title = f"{found.name}{' (synthetic)' if found.synthetic else ''}: every image is usable"
    rows = [(key.replace("_", " ").capitalize(), count) for key, count in counts.items()]
    tables = [
        Table(title, (), rows, notes=class_notes(classes, _CLASSES_SHOWN)),
        Table("", ("Task", "Splits"), [*splits.items()], notes=notes),
        *(
            Table(reason, (), [[name] for name in names])
            for reason, names in found.left_out.items()
            if len(names) > NAMES_IN_A_NOTE
        ),
    ]
    summary = {"name": found.name, "synthetic": found.synthetic, **counts}
    details = {
        "samples_by_class": classes,
        "splits_by_task": splits,
        "missing_tasks": found.missing_tasks,
        "digests": {"pixels": checked.digest, **layout_digests(found)},
        "left_out": found.left_out,
        "notes": notes,
    }
    emit(tables, data=summary | details, as_json=as_json)


data.add_command(check)


@data.command()
@click.argument("name")
@folder_option
@click.option("--url", help="Download the zip or tar archive from this address instead.")
@click.option(
    "--checksum", metavar="KIND:HEX", help="Expect this checksum instead, such as sha256:9f86..."
)
@json_option
def fetch(
    name: str, data: str | None, url: str | None, checksum: str | None, as_json: bool
) -> None:
    """Download, unpack and check a named dataset.

    Example: tuner data fetch kth-tips2b
    """
    from tuner.datasets.fetching import fetch_dataset

    with progress_display() as progress:
        folder, downloaded = fetch_dataset(
            name, data, url=url, checksum=checksum, progress=progress
        )
    if as_json:
        print_json({"name": name, "folder": str(folder), "downloaded": downloaded})
    else:
        print_text(f"{name} is {'now' if downloaded else 'already'} in {printable(str(folder))}\n")


@data.command()
@click.argument("folder")
@click.option("--classes", default=4, show_default=True, metavar="N", help="From 2 to 68.")
@click.option("--side", default=800, show_default=True, metavar="N", help="Pixels along an image.")
@click.option("--seed", default=0, show_default=True, metavar="N", help="Seeds the materials.")
@jobs_option
@json_option
def synth(folder: str, classes: int, side: int, seed: int, jobs: int | None, as_json: bool) -> None:
    """Render a synthetic stand-in for RawFooT, with its layout and 46 lights.

    Example: tuner data synth stand-in --classes 4
    """
    from tuner.datasets.named.stand_in import write_stand_in

    with progress_display() as progress:
        images = write_stand_in(
            folder, classes, side=side, seed=seed, workers=Workers(jobs, progress=progress)
        )
    if as_json:
        print_json({"folder": folder, "classes": classes, "images": images, "synthetic": True})
    else:
        print_text(
            f"Wrote {images} synthetic images to {printable(folder)}. "
            "Give that folder as --data with --dataset rawfoot.\n"
        )
