"""Passes each image through a network once, for all its layers, every fold and later runs.

The pooled layers are kept under a digest of the pixels, in memory and on disk.
"""

import hashlib
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from tuner.datasets.views import View, pixel_digests
from tuner.descriptors.networks.fetching import find_network, network_folder
from tuner.disk_cache import DiskCache
from tuner.files import FilePath
from tuner.records import Network

if TYPE_CHECKING:
    from tuner.descriptors.networks.inference import Backbone

BATCH = 16
MAX_DISK_BYTES = 2**30
_MAX_MEMORY_BYTES = 2**28

_lock = threading.Lock()  # PyTorch has threads of its own, so one pass runs at a time
_memory: dict[bytes, bytes] = {}  # the oldest first


@lru_cache(maxsize=2)
def backbone(network: Network) -> "Backbone":
    folder = network_folder(network)
    from tuner.descriptors.networks.inference import Backbone  # PyTorch takes seconds to import

    return Backbone(folder, network.source)


def opened_network(name: FilePath) -> Network:
    """The network that a user names, loaded so that any fault shows before the images are read."""
    network = find_network(name)
    backbone(network)
    return network


@cache
def _code() -> bytes:
    """What other code has computed is never reused."""
    files = (Path(__file__).with_name(name) for name in ("inference.py", "layers.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _keys(network: Network, views: Sequence[View]) -> list[bytes]:
    texts = (f"{network.digest} {pixels}".encode() for pixels in pixel_digests(views))
    return [hashlib.sha256(_code() + text).digest()[:16] for text in texts]


def _disk() -> DiskCache:
    return DiskCache("networks", MAX_DISK_BYTES)


def _compute(network: Network, images: dict[bytes, np.ndarray]) -> dict[bytes, bytes]:
    layers = backbone(network).pool(list(images.values()))
    return {
        key: msgspec.msgpack.encode([layer[row].astype("<f4").tobytes() for layer in layers])
        for row, key in enumerate(images)
    }


def forget(network: Network, views: Sequence[View]) -> None:
    """Makes the next use of these images run the network, so that it can be timed."""
    keys = _keys(network, views)
    backbone(network)
    with _lock:
        for key in keys:
            _memory.pop(key, None)
            _disk().discard(key)


def pooled_layers(network: Network, views: Sequence[View]) -> list[np.ndarray]:
    """For each layer, float32 (regions, channels)."""
    keys = _keys(network, views)
    with _lock:
        found = {key: _memory[key] for key in keys if key in _memory}
        found |= dict(_disk().get([key for key in keys if key not in found]))
        crops = (crop for view in views for crop in view.crops())
        missing = ((key, crop) for key, crop in zip(keys, crops, strict=True) if key not in found)
        while batch := dict(islice(missing, BATCH)):
            computed = _compute(network, batch)
            _disk().put(computed)
            found |= computed
        _memory.update(found)
        excess = len(_memory) - _MAX_MEMORY_BYTES // len(found[keys[0]])
        for key in list(islice(_memory, max(excess, 0))):
            del _memory[key]
    by_layer = zip(*(msgspec.msgpack.decode(found[key]) for key in keys), strict=True)
    return [np.frombuffer(b"".join(rows), "<f4").reshape(len(keys), -1) for rows in by_layer]
