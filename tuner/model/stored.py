"""A model's matches on a dataset in the form that a store keeps, and the key that finds them."""

import hashlib
import math
import zlib
from typing import Protocol

import msgspec
import numpy as np

from tuner.datasets.checking import ImageCheck
from tuner.datasets.dataset import Dataset
from tuner.datasets.fingerprint import layout_digests
from tuner.datasets.views import read_views
from tuner.descriptors.probes import probe
from tuner.model.model import Model
from tuner.scoring.kept import source_digest

_PROBED_IMAGES = 3
_PROBE_SIDE = 64


class ResultStore(Protocol):
    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, data: bytes, study: str | None) -> None: ...


def _behaviour(model: Model, dataset: Dataset) -> object:
    """What a user's descriptor computes. Its code alone would miss an edit to a file it imports."""
    descriptor, samples = model.descriptor, dataset.samples
    if descriptor.function is None:
        return None
    side = max(_PROBE_SIDE, descriptor.min_side)
    views = list(read_views(samples[:: math.ceil(len(samples) / _PROBED_IMAGES)]))
    real = descriptor.features(views, model.params).tobytes()
    return descriptor.code_digest, probe(descriptor, model.params, (side, side)), real


class StoredMatches:
    """Each test's nearest training sample, for any model on one dataset."""

    def __init__(self, store: ResultStore, dataset: Dataset, check: ImageCheck) -> None:
        self._store, self._dataset = store, dataset
        self._data = source_digest(), layout_digests(dataset), check.digest
        self._keys: dict[Model, str] = {}

    def _key(self, model: Model) -> str:
        if model not in self._keys:
            descriptor = model.descriptor
            behaviour = descriptor.network, _behaviour(model, self._dataset)
            own = descriptor.name, model.params, descriptor.fitted, behaviour
            packed = msgspec.msgpack.encode((self._data, own), order="sorted", enc_hook=float)
            self._keys[model] = hashlib.sha256(packed).hexdigest()
        return self._keys[model]

    def get(self, model: Model) -> np.ndarray | None:
        data = self._store.get(self._key(model))
        try:
            return None if data is None else np.frombuffer(zlib.decompress(data), "<i4")
        except zlib.error:  # damaged, so it is computed again
            return None

    def put(self, model: Model, nearest: np.ndarray) -> None:
        data = zlib.compress(nearest.astype("<i4").tobytes(), 1)
        self._store.put(self._key(model), data, model.study.study if model.study else None)
