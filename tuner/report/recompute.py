"""Goes back to a study's images for what its record does not hold, if they are still the same."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tuner.datasets.checking import check_images
from tuner.datasets.dataset import Dataset, Sample
from tuner.datasets.fingerprint import layout_changes
from tuner.datasets.views import load_views, pixel_digests, read_views
from tuner.descriptors.descriptor import Descriptor
from tuner.errors import DataError, TunerError, some
from tuner.parallel import Workers
from tuner.records import StudyRecord
from tuner.report.codings import centre, code_image
from tuner.report.page import Findings
from tuner.report.pictures import MOST_PAIRS, Pair, thumbnail
from tuner.report.profiles import Profile, trace_profiles
from tuner.study.fitness import TuningFitness
from tuner.study.tuning_set import TuningSet

_RECOMPUTED = {
    "parameters": "The score along each parameter is",
    "confusions": "The images are",
    "coding-maps": "The coding maps are",
}


@contextmanager
def _attempt(findings: Findings, *sections: str) -> Iterator[None]:
    """What stops the block is noted in those sections, and the rest of the page goes on."""
    try:
        yield
    except TunerError as error:
        for section in sections:
            findings.left_out[section] = f"{_RECOMPUTED[section]} left out. {error}"


def check_layout(record: StudyRecord, dataset: Dataset) -> None:
    if parts := layout_changes(record, dataset):
        raise DataError(f"The data is not the study's: it differs in its {', '.join(parts)}.")


def _tuning_set(
    record: StudyRecord, dataset: Dataset, whole_images: bool, workers: Workers
) -> TuningSet:
    by_name = {sample.name: sample for sample in dataset.samples}
    samples = [by_name[name] for name in record.data.tuning_set]
    views = load_views(samples, whole_images, workers)
    digests = zip(samples, pixel_digests(views), record.data.tuning_digests, strict=True)
    changed = [sample.name for sample, now, then in digests if now != then]
    if changed and not dataset.rendered:
        raise DataError(f"These tuning images have changed since the study: {some(changed)}.")
    return TuningSet(samples, views, record.settings)


def _profiles(
    record: StudyRecord,
    descriptor: Descriptor,
    tuning: TuningSet,
    workers: Workers,
    rendered: bool,
) -> list[Profile]:
    """`rendered` images, and so their scores, vary a little with the processor."""
    fitness = TuningFitness(record, descriptor, tuning, workers)
    profiles = trace_profiles(record, lambda points: [score.value for score in fitness(points)])
    stored = record.tuning_score or 0
    if not (math.isclose(profiles[0].best, stored, rel_tol=1e-5, abs_tol=1e-7) or rendered):
        raise TunerError(
            f"The chosen parameters now score {profiles[0].best:g}, and the study stored "
            f"{stored:g}: the descriptor is not the same, or its results vary from run to run."
        )
    return profiles


def _pairs(record: StudyRecord, dataset: Dataset, workers: Workers) -> list[Pair]:
    assert record.held_out is not None
    digest = check_images(dataset, 1, workers).digest
    if digest != record.test_digest and not dataset.rendered:
        raise DataError("The dataset's pixels have changed since the study was evaluated.")
    by_name = {sample.name: sample for sample in dataset.samples}
    pairs = []
    for confusion in record.held_out.confusions[:MOST_PAIRS]:
        images = (thumbnail(_pixels(by_name[n])) for n in (confusion.example, confusion.nearest))
        pairs.append(Pair(confusion, *images))
    return pairs


def _pixels(sample: Sample) -> np.ndarray:
    return next(next(read_views([sample])).crops())


def recompute(
    record: StudyRecord,
    dataset: Dataset | TunerError,
    descriptor: Descriptor | TunerError,
    workers: Workers,
) -> Findings:
    """An error in place of the dataset or the descriptor says why that cannot be had."""
    findings = Findings()
    if record.params is None or record.settings.search == "analyze":
        return findings
    sections = ["parameters"] if record.space.free else []
    if "descriptor's code" not in record.data.fingerprint:  # a user's own has no coding maps
        sections.append("coding-maps")
    with _attempt(findings, *sections):
        if isinstance(dataset, TunerError):
            raise dataset
        if isinstance(descriptor, TunerError):
            raise descriptor
        tuning = _tuning_set(record, dataset, descriptor.whole_images, workers)
        if record.space.free:
            findings.profiles = _profiles(record, descriptor, tuning, workers, dataset.rendered)
        crops = (centre(crop) for view in tuning.views for crop in view.crops())
        # The image with the most contrast shows best what the codes respond to.
        image, sample = max(
            zip(crops, tuning.samples, strict=True), key=lambda pair: pair[0][..., 1].std()
        )
        if codings := code_image(record, descriptor, image):
            findings.codings, findings.coded = codings, (sample.name, thumbnail(image))
    if record.held_out and record.held_out.confusions:
        with _attempt(findings, "confusions"):
            if isinstance(dataset, TunerError):
                raise dataset
            findings.pairs = _pairs(record, dataset, workers)
    return findings
