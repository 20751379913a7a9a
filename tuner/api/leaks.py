"""Keeps a study's tuning images, and copies of them, out of any test set that measures it."""

from collections.abc import Sequence

from tuner.datasets.copies import likely_copies, sketch
from tuner.datasets.model import Dataset, Sample
from tuner.datasets.survey import Survey, layout_digests
from tuner.datasets.tuning_set import drawing_order, tested_samples
from tuner.datasets.wording import some
from tuner.errors import TunerError
from tuner.parallel import Workers
from tuner.records import StudyRecord
from tuner.scoring.views import in_runs, pixel_digests, read_views


def refuse_tuning_images(
    dataset: Dataset, found: Survey, studies: Sequence[StudyRecord], workers: Workers
) -> None:
    """Decodes the test images to look for the studies' tuning images, unless that is needless."""
    doubted = [record for record in studies if not _known_to_be_clean(record, dataset, found)]
    if not doubted:
        return
    samples = [dataset.samples[index] for index in tested_samples(dataset)]
    runs = workers.local.map(digests_and_sketches, in_runs(samples, workers))
    digests, sketches = zip(*(pair for run in runs for pair in run), strict=True)
    for record in doubted:
        tuned = set(record.data.tuning_digests)
        seen = {index for index, digest in enumerate(digests) if digest in tuned}
        seen.update(pair[0] for pair in likely_copies(sketches, record.data.tuning_sketches))
        if seen:
            names = some(samples[index].name for index in sorted(seen))
            raise TunerError(
                f"This test set holds images that '{record.study}' was tuned on, or copies of "
                f"them, so it gives no held-out figure: {names}."
            )


def _known_to_be_clean(record: StudyRecord, dataset: Dataset, found: Survey) -> bool:
    """Whether this is the study's own split of the same pixels, with no tuning image copied."""
    stored = record.data.fingerprint
    same_pixels = dataset.rendered or found.digest in (record.test_digest, stored.get("pixels"))
    if not (same_pixels and layout_digests(dataset).items() <= stored.items()):
        return False
    if dataset.facts is None:  # only identical files were looked for
        return not found.notes
    return {dataset.samples[i].name for i in drawing_order(dataset, 0)} >= {*record.data.tuning_set}


def digests_and_sketches(samples: list[Sample]) -> list[tuple[str, bytes]]:
    """What recognises each sample's pixels, and what recognises their copies."""
    return [
        (digest, sketch(crop))
        for view in read_views(samples)
        for digest, crop in zip(pixel_digests([view]), view.crops(), strict=True)
    ]
