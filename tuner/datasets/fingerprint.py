"""Digests by which a study recognises its dataset, wherever that lies."""

import hashlib
import json
from functools import cache

import numpy as np

from tuner.datasets.dataset import Dataset
from tuner.records import StudyRecord

_DIGEST_LENGTH = 16


def layout_digests(dataset: Dataset) -> dict[str, str]:
    """Digests of everything but the pixels. They do not depend on where the dataset lies."""
    samples = dataset.samples
    side_digest = cache(lambda side: _digest(np.array(side, "<i8").tobytes()))
    parts = {
        "images": [(sample.source.name, sample.region) for sample in samples],
        "labels": [sample.label for sample in samples],
        "split": [(side_digest(split.train), side_digest(split.test)) for split in dataset.splits],
        "conditions": [sample.condition for sample in samples],
        "groups": [sample.group for sample in samples],
    }
    return {key: _digest(json.dumps(part).encode()) for key, part in parts.items()}


def pixels_digest(dataset: Dataset) -> str:
    """Of the content of its images, which must have been checked."""
    names = dict.fromkeys(sample.source.name for sample in dataset.samples)
    return _digest(b"".join(dataset.facts[name].digest for name in names))


def training_digest(training: Dataset) -> str | None:
    """Of the samples' names, labels and pixels. None if some of their images are unchecked."""
    samples, facts = training.samples, training.facts
    if not all(sample.source.name in facts for sample in samples):
        return None
    parts = [(s.name, s.label, facts[s.source.name].digest.hex()) for s in samples]
    return _digest(json.dumps(parts).encode())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGEST_LENGTH]


def layout_changes(record: StudyRecord, dataset: Dataset) -> list[str]:
    """What differs from the study's data, pixels apart: its images, labels, split and so on."""
    known = {part.removeprefix("dataset's "): d for part, d in record.data.fingerprint.items()}
    return [part for part, digest in layout_digests(dataset).items() if known.get(part) != digest]
