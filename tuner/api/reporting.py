"""Writes studies' HTML report and its plots. Nothing here creates or changes a store."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from tuner.api.sources import DatasetLike, DataSource
from tuner.api.studies import listed_studies, protect_inputs
from tuner.api.summaries import load_trials
from tuner.arguments import type_checked
from tuner.datasets.dataset import Dataset
from tuner.descriptors.catalog import study_descriptor
from tuner.descriptors.descriptor import Descriptor
from tuner.errors import DataError, StoreError, TunerError
from tuner.files import FilePath, guarding_inputs, replacing
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import DataRecord, StudyRecord
from tuner.report.figures import check_plot_format, save_figure
from tuner.report.page import Chapter, render_page, shared_sections
from tuner.report.recompute import check_layout, recompute
from tuner.report.rerun import rerun
from tuner.study.store import open_store

T = TypeVar("T")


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
    record: StudyRecord,
    given: Descriptor | None = None,
    plugin: FilePath | None = None,
    network: FilePath | None = None,
) -> Descriptor | TunerError:
    try:
        descriptor = study_descriptor(record, given, plugin, network)
        if tuple(block.record for block in descriptor.blocks) != record.blocks:
            raise TunerError(f"The study's blocks are not those of {descriptor.name}.")
    except TunerError as error:
        if given or plugin or network:
            raise
        if record.plugin:
            return error
        return TunerError(f"{error} If it was made in Python, give it to tuner.write_report.")
    return descriptor


def _find_data(
    record: StudyRecord, workers: Workers, given: DataSource | None = None
) -> tuple[Dataset, DataRecord] | TunerError:
    """The study's dataset and its present place. A place that the user gives has to open."""
    if given is None and record.data.dataset is None:
        return DataError("The study's images were in memory; give them to tuner.write_report.")
    try:
        loaded, found = (given or DataSource(None)).or_own(record, moved=True).open(workers)
    except TunerError as error:
        if given:
            raise
        option = "--data" if record.data.data else "--dataset"
        return DataError(f"{error} If the data has moved, say where with {option}.")
    try:
        check_layout(record, loaded)
    except DataError as error:
        return error
    return loaded, found


def _where_it_fits(
    records: Sequence[StudyRecord],
    given: Callable[[StudyRecord], T | TunerError],
    own: Callable[[StudyRecord], T | TunerError],
) -> list[T | TunerError]:
    """What the user gave, for each study. If that fits some studies, the others use their own."""
    found: list[T | TunerError] = []
    refusals = []
    for record in records:
        try:
            found.append(given(record))
        except TunerError as error:
            found.append(error)
            refusals.append(error)
    if all(isinstance(each, TunerError) for each in found):
        if refusals:
            raise refusals[0]
        return found
    for place, record in enumerate(records):
        if isinstance(found[place], TunerError) and not isinstance(kept := own(record), TunerError):
            found[place] = kept
    return found


def _chapter(
    record: StudyRecord,
    storage: FilePath | None,
    data: tuple[Dataset, DataRecord] | TunerError,
    descriptor: Descriptor | TunerError,
    given: Descriptor | None,
    workers: Workers,
) -> Chapter:
    if not isinstance(data, TunerError) and (place := data[1]).dataset:
        record = replace(record, data=replace(record.data, dataset=place.dataset, data=place.data))
    loaded = data if isinstance(data, TunerError) else data[0]
    findings = recompute(record, loaded, descriptor, workers)
    findings.trials = load_trials(record, storage)
    if record.held_out:
        with open_store(storage) as store:
            try:
                findings.predictions = store.predictions(record.study)
            except StoreError as error:  # as for a study from version 0.1.0
                findings.left_out["confusion-matrix"] = f"The matrix is left out. {error}"

    default = None
    if isinstance(descriptor, Descriptor):
        record = replace(record, plugin=descriptor.plugin, network=descriptor.network)
        default = descriptor.space
    from_python = given is not None and given.name in record.settings.descriptor
    named = bool(record.plugin) or (not from_python and default is not None)
    return Chapter(record, findings, rerun(record, default, named))


def _write_plots(page: Path, chapters: Sequence[Chapter], formats: Iterable[str]) -> list[Path]:
    sections = {section.name: section for section in shared_sections(chapters)}
    sections |= {c.prefix + section.name: section for c in chapters for section in c.sections}
    paths = []
    for (name, section), format in product(sections.items(), formats):
        if section.draw:
            paths.append(page.with_name(f"{page.stem}-{name}.{format}"))
            save_figure(section.figure(), paths[-1])
    return paths


@type_checked
@guarding_inputs()
def write_report(
    name: str | StudyRecord | Iterable[str | StudyRecord],
    *,
    storage: FilePath | None = None,
    output: FilePath | None = None,
    plots: str | Iterable[str] = (),
    dataset: DatasetLike | None = None,
    labels: Iterable[object] | None = None,
    data: FilePath | None = None,
    descriptor: Descriptor | None = None,
    plugin: FilePath | None = None,
    network: FilePath | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Report:
    """Writes one or several stored studies as one HTML page that needs no other file.

    Args:
        name: A study's name or record. A list of them gives a page that overlays their convergence
            and sets their results side by side, before it shows each in full.
        output: The page's path. The default is NAME.html, in the working folder.
        plots: Also writes the page's plots beside it, in each of these: "png", "svg", "pdf".
        dataset, labels, data: The study's images, if they have moved or are arrays. Among several
            studies, they serve those that they fit, and so does a descriptor.
        descriptor, plugin: Your own descriptor, if that is what was tuned.
        network: The folder of the study's network, if that is not where the study found it.
        storage, jobs, progress: As for `tune`.

    Returns:
        The page's path, the plots' paths, and what was left out and why.

    Raises:
        TunerError: There is no such study, a place that was given cannot be opened, or the page
            cannot be written.

    Example:
        >>> tuner.write_report("bark", plots="pdf").page.name
        'bark.html'
        >>> tuner.write_report(["bark", "bark-tpe"], output="both.html").page.name
        'both.html'
    """
    formats = dict.fromkeys(map(check_plot_format, [plots] if isinstance(plots, str) else plots))
    if not (wanted := listed_studies(name)):
        raise TunerError("A report needs at least one study.")
    with open_store(storage) as store:
        records = protect_inputs([*map(store.record, wanted)])
    page = _page_path(" vs ".join(record.study for record in records), output)
    with_given = partial(_find_descriptor, given=descriptor, plugin=plugin, network=network)
    descriptors = _where_it_fits(records, with_given, _find_descriptor)
    source = None if dataset is labels is data is None else DataSource(dataset, labels, data)
    with Workers(jobs, progress=progress) as workers:
        find_data = partial(_find_data, workers=workers)
        datasets = _where_it_fits(records, partial(find_data, given=source), find_data)
        chapters = [
            _chapter(record, storage, own_data, own_descriptor, descriptor, workers)
            for record, own_data, own_descriptor in zip(records, datasets, descriptors, strict=True)
        ]
    if several := len(chapters) > 1:
        chapters = [each._replace(prefix=f"{n}-") for n, each in enumerate(chapters, 1)]

    html = render_page(chapters)
    with replacing(page) as file:
        file.write(html.encode(errors="backslashreplace"))
    left_out = [
        f"{chapter.record.study}: {note}" if several else note
        for chapter in chapters
        for note in chapter.findings.left_out.values()
    ]
    return Report(page, _write_plots(page, chapters, formats), left_out)
