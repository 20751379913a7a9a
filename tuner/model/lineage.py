"""The studies whose tuning images have shaped a study's parameters, through a chain of starts."""

from msgspec.structs import replace

from tuner.records import StudyRecord
from tuner.records.settings import Ancestor, Start


def lineage(record: StudyRecord) -> tuple[Ancestor, ...]:
    """What a search that starts from this study inherits. Each tuning set is listed once."""
    data, start = record.data, record.settings.start
    own = Ancestor(
        study=record.study,
        tuning_set=data.tuning_set,
        tuning_digests=data.tuning_digests,
        tuning_sketches=data.tuning_sketches,
        fingerprint={} if record.is_nested else data.fingerprint,
        test_digest=record.test_digest,
    )
    earlier = start.ancestors if start else ()
    return own, *(each for each in earlier if each.tuning_digests != own.tuning_digests)


def ancestor_records(record: StudyRecord, start: Start | None = None) -> list[StudyRecord]:
    """The ancestors of the study, or of `start`, as records to check a test set against.

    Only their names and what they say of images are theirs; the rest is the study's.
    """
    start = start or record.settings.start
    return [_as_record(ancestor, record) for ancestor in (start.ancestors if start else ())]


def _as_record(ancestor: Ancestor, template: StudyRecord) -> StudyRecord:
    data = replace(
        template.data,
        tuning_set=ancestor.tuning_set,
        tuning_digests=ancestor.tuning_digests,
        tuning_sketches=ancestor.tuning_sketches,
        fingerprint=ancestor.fingerprint,
        resampling=None,
    )
    return replace(template, study=ancestor.study, data=data, test_digest=ancestor.test_digest)


def without_inherited_sketches(record: StudyRecord) -> StudyRecord:
    """For handing over. A sketch is a coarse picture, and the images may be private."""
    if (start := record.settings.start) is None:
        return record
    ancestors = tuple(replace(each, tuning_sketches=b"") for each in start.ancestors)
    settings = replace(record.settings, start=replace(start, ancestors=ancestors))
    return replace(record, settings=settings)
