"""The labelled images that new ones are matched against."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from tuner.api.evaluation import open_for_studies
from tuner.api.sources import DatasetLike, Location, layout_changes
from tuner.datasets.arrays import array_entries
from tuner.datasets.catalog import locate, read_entries
from tuner.datasets.labelled import Entry, entry_faults
from tuner.datasets.model import Sample
from tuner.datasets.named import NAMED
from tuner.datasets.wording import bullets
from tuner.errors import DataError
from tuner.parallel import Workers
from tuner.progress import Progress
from tuner.records import StudyRecord


class Gallery(NamedTuple):
    name: str
    samples: list[Sample]
    notes: tuple[str, ...] = ()
    synthetic: bool = False  # files may also say so themselves


def open_gallery(
    record: StudyRecord,
    dataset: DatasetLike | None,
    labels: Iterable[object] | None,
    data: Location,
    workers: Workers,
    progress: Progress,
) -> Gallery:
    """The training images of `dataset`, or else the study's. A given split needs no test side."""
    own = dataset is None
    source = record.data.dataset if own else dataset
    if isinstance(source, str | PathLike):
        if labels is None and (path := locate(source, data)[0]) not in NAMED:
            name, entries, notes = read_entries(Path(path), needs_test=False)
            if not own or any(entry.split for entry in entries):
                return Gallery(name, _training(name, entries), tuple(notes))
    elif source is not None and labels is not None and isinstance(source, Iterable):
        return Gallery("arrays", _training("arrays", array_entries(source, labels)))

    loaded = open_for_studies([record], dataset, labels, data, None, workers, progress)
    trained = sorted({index for split in loaded.splits for index in split.train})
    changed = own and bool(layout_changes(record, loaded))
    note = f"The dataset has changed since '{record.study}' was tuned, so its split may differ."
    samples = [loaded.samples[index] for index in trained]
    return Gallery(loaded.name, samples, (note,) * changed, loaded.synthetic)


def _training(name: str, entries: list[Entry]) -> list[Sample]:
    faults = entry_faults(entries)
    kept = [entry for entry in entries if entry.split.lower() != "test"]
    if faults or not kept:
        faults = faults or ["It has no training images."]
        raise DataError(bullets(f"The gallery '{name}' cannot be used:", faults))
    return [Sample(entry.source, entry.label, entry.source.name) for entry in kept]
