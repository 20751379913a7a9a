"""Writes a study's HTML report and its plots. Nothing here creates or changes a store."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tuner.api.sources import DatasetLike, DataSource
from tuner.api.studies import load_study, study_name
from tuner.arguments import type_checked
from tuner.datasets.dataset import Dataset
from tuner.descriptors.catalog import study_descriptor
from tuner.descriptors.descriptor import Descriptor
from tuner.errors import DataError, TunerError
from tuner.files import FilePath, guarding_inputs, replacing
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import StudyRecord
from tuner.report.figures import check_plot_format, save_figure
from tuner.report.page import make_sections, render_page
from tuner.report.recompute import check_layout, recompute
from tuner.report.rerun import rerun


class Report(NamedTuple):
    page: Path
    plots: list[Path]
    left_out: list[str]  # what the page lacks, and why


def _page_path(name: str, output: FilePath | None) -> Path:
    if output is None:
        stem = "-".join(re.findall(r"\w+", name))[:50]
        if stem != name:  # or two studies could share a file
            stem = f"{stem or 'study'}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
        return Path(f"{stem}.html")
    path = Path(output).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise TunerError(f"A report's name ends in .html, unlike {output}. For plots, add --plots.")
    if not path.parent.is_dir():
        raise TunerError(f"Cannot write {output}: there is no folder {path.parent}.")
    return path


def _find_descriptor(
    record: StudyRecord, given: Descriptor | None, plugin: FilePath | None
) -> Descriptor | TunerError:
    try:
        descriptor = study_descriptor(record, given, plugin)
        if tuple(block.record for block in descriptor.blocks) != record.blocks:
            raise TunerError(f"The study's blocks are not those of {descriptor.name}.")
    except TunerError as error:
        if given or plugin:
            raise
        if record.plugin:
            return error
        return TunerError(f"{error} If it was made in Python, give it to tuner.write_report.")
    return descriptor


def _find_data(
    record: StudyRecord,
    dataset: DatasetLike | None,
    labels: Iterable[object] | None,
    data: FilePath | None,
    workers: Workers,
) -> tuple[StudyRecord, Dataset | TunerError]:
    """The record with the data's present place. A place that the user gives has to open."""
    told = not (dataset is labels is data is None)
    if not told and record.data.dataset is None:
        return record, DataError(
            "The study's images were in memory; give them to tuner.write_report."
        )
    try:
        source = DataSource(dataset, labels, data).or_own(record, moved=True)
        loaded, found = source.open(workers)
    except TunerError as error:
        if told:
            raise
        option = "--data" if record.data.data else "--dataset"
        return record, DataError(f"{error} If the data has moved, say where with {option}.")
    try:
        check_layout(record, loaded)
    except DataError as error:
        return record, error
    if found.dataset:
        record = replace(record, data=replace(record.data, dataset=found.dataset, data=found.data))
    return record, loaded


@type_checked
@guarding_inputs()
def write_report(
    name: str | StudyRecord,
    *,
    storage: FilePath | None = None,
    output: FilePath | None = None,
    plots: str | Iterable[str] = (),
    dataset: DatasetLike | None = None,
    labels: Iterable[object] | None = None,
    data: FilePath | None = None,
    descriptor: Descriptor | None = None,
    plugin: FilePath | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Report:
    """Writes a stored study as one HTML page that needs no other file.

    Args:
        name: The study's name or record.
        output: The page's path. The default is NAME.html, in the working folder.
        plots: Also writes the page's plots beside it, in each of these: "png", "svg", "pdf".
        dataset, labels, data: The study's images, if they have moved or are arrays.
        descriptor, plugin: Your own descriptor, if that is what was tuned.
        storage, jobs, progress: As for `tune`.

    Returns:
        The page's path, the plots' paths, and what was left out for want of the images.

    Raises:
        TunerError: There is no such study, a place that was given cannot be opened, or the page
            cannot be written.

    Example:
        >>> tuner.write_report("bark", plots="pdf").page.name
        'bark.html'
    """
    formats = dict.fromkeys(map(check_plot_format, [plots] if isinstance(plots, str) else plots))
    record = load_study(study_name(name), storage)
    page = _page_path(record.study, output)
    chosen = _find_descriptor(record, descriptor, plugin)
    with Workers(jobs, progress=progress) as workers:
        record, loaded = _find_data(record, dataset, labels, data, workers)
        findings = recompute(record, loaded, chosen, workers)

    default = None
    if isinstance(chosen, Descriptor):
        record, default = replace(record, plugin=chosen.plugin), chosen.space
    named = bool(record.plugin) or (descriptor is None and default is not None)
    sections = make_sections(record, findings)
    html = render_page(record, sections, findings.left_out, rerun(record, default, named))
    with replacing(page) as file:
        file.write(html.encode(errors="backslashreplace"))
    figures = {
        page.with_name(f"{page.stem}-{section.name}.{format}"): section.figure
        for section in sections
        for format in formats
        if section.figure
    }
    for path, figure in figures.items():
        save_figure(figure, path)
    return Report(page, list(figures), list(findings.left_out.values()))
