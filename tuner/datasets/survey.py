"""Finds what would stop a study before it starts, and fingerprints what it will use."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tuner.datasets.inspection import copy_sets, copy_wording, inspect_images
from tuner.datasets.model import Dataset, ImageFacts, Sample
from tuner.datasets.tuning_set import class_faults
from tuner.datasets.wording import bullets, some
from tuner.errors import DataError
from tuner.parallel import Workers
from tuner.progress import Progress, silent

_DIGEST_LENGTH = 16
_SCREENFUL = 50  # of names, after which their fault is said again


@dataclass(frozen=True)
class Survey:
    digest: str  # of the content of the images covered
    notes: tuple[str, ...]
    whole: bool  # whether every sample of the dataset was covered


def survey(
    dataset: Dataset,
    indices: Sequence[int],
    min_side: int,
    workers: Workers | None,
    progress: Progress = silent,
    *,
    per_class: int = 0,
) -> Survey:
    """Checks those samples, or all of them where loading has looked at every image.

    One DataError lists every unusable image, with any class that has fewer than `per_class`
    training samples.
    """
    if dataset.facts is not None:
        samples, facts = dataset.samples, dataset.facts
    else:
        samples = tuple(dataset.samples[index] for index in sorted(set(indices)))
        new = (s.source for s in samples if s.source.name not in dataset.surveyed)
        dataset.surveyed.update(inspect_images(new, workers, progress, by_pixels=False))
        facts = {s.source.name: dataset.surveyed[s.source.name] for s in samples}
    if faults := image_faults(samples, facts, min_side) + class_faults(dataset, per_class):
        raise DataError(bullets(f"The dataset '{dataset.name}' cannot be used:", faults))
    return Survey(
        digest=_digest(b"".join(fact.digest for fact in facts.values())),
        notes=_leaks(dataset, facts),
        whole=len(samples) == len(dataset.samples),
    )


def image_faults(
    samples: Iterable[Sample], facts: Mapping[str, ImageFacts], min_side: int
) -> list[str]:
    """A line for each kind of fault, naming every image that has it."""
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for sample in samples:
        if fault := _fault(sample, facts[sample.source.name], min_side):
            names[fault][sample.source.name] = None
    return [
        f"{fault[0].upper()}{fault[1:]}: {', '.join(found)}"
        + f" ({len(found):,} images: {fault})" * (len(found) > _SCREENFUL)
        for fault, found in names.items()
    ]


def _fault(sample: Sample, fact: ImageFacts, min_side: int) -> str | None:
    if fact.fault:
        return fact.fault
    top, left, height, width = sample.region or (0, 0, fact.height, fact.width)
    if top + height > fact.height or left + width > fact.width:
        return f"too small for its regions ({fact.width} x {fact.height})"
    if min(height, width) < min_side:
        return f"too small ({width} x {height}, and the descriptor needs {min_side} x {min_side})"
    return None


def _leaks(dataset: Dataset, facts: Mapping[str, ImageFacts]) -> tuple[str, ...]:
    """The note on test samples that have a copy among their split's training samples."""
    repeated = {name for names in copy_sets(facts) for name in names}
    if not repeated:
        return ()

    @cache
    def by_content(side: tuple[int, ...]) -> dict[object, list[str]]:
        names = defaultdict(list)
        for sample in (dataset.samples[index] for index in side):
            if sample.source.name in repeated:
                names[facts[sample.source.name].content, sample.region].append(sample.name)
        return dict[object, list[str]](names.items())

    twins: dict[str, str] = {}
    for split in dataset.splits:
        train, test = by_content(split.train), by_content(split.test)
        twins |= {name: train[key][0] for key in test if key in train for name in test[key]}
    if not twins:
        return ()
    pairs = some(f"{twin} = {name}" for name, twin in twins.items())
    copies = copy_wording(facts)
    return (f"{copies} lie on both sides of the split, which flatters accuracy: {pairs}.",)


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


def training_digest(samples: Sequence[Sample], facts: Mapping[str, ImageFacts]) -> str | None:
    """Of the samples' names, labels and pixels. None if some of their images are unread."""
    if not all(sample.source.name in facts for sample in samples):
        return None
    parts = [(s.name, s.label, facts[s.source.name].digest.hex()) for s in samples]
    return _digest(json.dumps(parts).encode())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGEST_LENGTH]
