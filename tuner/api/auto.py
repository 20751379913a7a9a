"""The search that needs no settings."""

from collections.abc import Iterable
from typing import Any

from tuner.api.sources import DatasetLike
from tuner.api.tuning import tune
from tuner.records import StudyRecord


def auto(
    dataset: DatasetLike, labels: Iterable[object] | None = None, **options: Any
) -> StudyRecord:
    """Chooses and weights the wide descriptor's blocks on the training images.

    It is `tune` with search="auto", and takes its options.
    """
    return tune(dataset, labels, search="auto", **options)
