"""A pretrained network's pooled layers as blocks.

PyTorch and the Hugging Face libraries are an extra, and are imported only when they are needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from tuner.datasets.views import View
from tuner.descriptors.combining import combined, family_weight
from tuner.descriptors.descriptor import Descriptor, Setting
from tuner.descriptors.networks.cache import pooled_layers
from tuner.descriptors.networks.layers import EARLY, LATE, LAYERS
from tuner.descriptors.rooted import Rooted
from tuner.descriptors.vectors import Vectors
from tuner.records import BlockRecord, Network
from tuner.space import Space

# Late layers carry over to new specimens best. Early ones help to tell fine textures apart.
_WEIGHTS = {LATE: family_weight(LATE, 3), EARLY: family_weight(EARLY, 1)}
EARLY_WEIGHT, LATE_WEIGHT = _WEIGHTS[EARLY].name, _WEIGHTS[LATE].name
_WIDEST_LAYER = 2048  # ResNet-50's


@dataclass(frozen=True)
class LayerBlock:
    record: BlockRecord
    network: Network
    place: int  # in LAYERS
    min_side = 1

    def most_values(self, setting: Setting, pixels: int) -> int:
        return _WIDEST_LAYER

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        return [Vectors.from_dense(pooled_layers(self.network, views)[self.place])] * len(settings)


def with_network(descriptor: Descriptor | None, network: Network) -> Descriptor:
    """The descriptor with the network's blocks after its own; or with None, those alone."""
    records = (
        BlockRecord(f"network_{layer.name}", "Network", layer.text, (), _WEIGHTS[layer.family].name)
        for layer in LAYERS
    )
    blocks = tuple(Rooted(LayerBlock(record, network, n)) for n, record in enumerate(records))
    alone = Descriptor(network.name, blocks, Space(tuple(_WEIGHTS.values())), network=network)
    return combined([descriptor, alone]) if descriptor else alone
