"""The labelled images that new ones are matched against."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from tuner.api.sources import DataSource, layout_changes
from tuner.datasets.arrays import array_entries
from tuner.datasets.catalog import locate, read_entries
from tuner.datasets.labelled import Entry, entry_faults
from tuner.datasets.model import FolderOptions, ImageFacts, Sample
from tuner.datasets.named import NAMED
from tuner.datasets.survey import training_digest
from tuner.datasets.tuning_set import trained_samples
from tuner.datasets.wording import bullets
from tuner.errors import DataError
from tuner.parallel import Workers
from tuner.progress import Progress
from tuner.records import StudyRecord
from tuner.scoring.views import pixel_digests, read_views


class Gallery(NamedTuple):
    name: str
    samples: list[Sample]
    notes: tuple[str, ...] = ()
    synthetic: bool = False  # files may also say so themselves
    changed: bool = False  # whether the study's own data was found to be laid out differently
    named: bool = False  # a named dataset, whose files are digested without being decoded
    rendered: bool = False


def open_gallery(
    record: StudyRecord, given: DataSource, workers: Workers, progress: Progress
) -> Gallery:
    """The training images of `given`, or else the study's. A given split needs no test side."""
    own, source = given.dataset is None, given.or_own(record)
    if isinstance(source.dataset, str | PathLike):
        if source.labels is None and (path := locate(source.dataset, source.data)[0]) not in NAMED:
            options = FolderOptions(source.pattern, subfolder_groups=False)
            name, entries, notes, _ = read_entries(Path(path), options, needs_test=False)
            if not own or any(entry.split for entry in entries):
                return Gallery(name, _training(name, entries), tuple(notes))
    elif source.labels is not None and isinstance(source.dataset, Iterable):
        return Gallery("arrays", _training("arrays", array_entries(source.dataset, source.labels)))
    loaded, _ = source.open(workers, progress)
    return Gallery(
        loaded.name,
        [loaded.samples[index] for index in trained_samples(loaded)],
        synthetic=loaded.synthetic,
        changed=own and bool(layout_changes(record, loaded)),
        named=loaded.facts is None,
        rendered=loaded.rendered,
    )


def change_notes(
    record: StudyRecord, gallery: Gallery, facts: Mapping[str, ImageFacts]
) -> tuple[str, ...]:
    """The note for a study whose own training images are no longer what they were."""
    if gallery.changed or not (gallery.rendered or _is_unchanged(record, gallery, facts)):
        return (
            f"The dataset has changed since '{record.study}' was tuned. These labels come from "
            "its training images as they are now, to which the study's accuracy does not apply.",
        )
    return ()


def _is_unchanged(record: StudyRecord, gallery: Gallery, facts: Mapping[str, ImageFacts]) -> bool:
    if record.data.training_digest is not None:
        return training_digest(gallery.samples, facts) == record.data.training_digest
    # The study knows the pixels of its tuning images alone.
    known = dict(zip(record.data.tuning_set, record.data.tuning_digests, strict=True))
    tuned = [sample for sample in gallery.samples if sample.name in known]
    now = dict(zip((s.name for s in tuned), pixel_digests(read_views(tuned)), strict=True))
    return now == known or record.analysis is not None


def _training(name: str, entries: list[Entry]) -> list[Sample]:
    faults = entry_faults(entries)
    kept = [entry for entry in entries if entry.split.lower() != "test"]
    if faults or not kept:
        faults = faults or ["It has no training images."]
        raise DataError(bullets(f"The gallery '{name}' cannot be used:", faults))
    return [Sample(entry.source, entry.label, entry.source.name) for entry in kept]
