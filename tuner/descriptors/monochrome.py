"""Makes the conversion to monochrome and the normalisation into parameters of luminance blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from tuner.datasets.views import View
from tuner.descriptors.conversions import CONVERSIONS, NORMALIZATIONS, convert, normalize
from tuner.descriptors.descriptor import Block, Descriptor, Setting
from tuner.descriptors.mapped import eclmp_descriptor
from tuner.descriptors.neighbourhoods import LUMINANCE, Plane
from tuner.descriptors.patterns import PatternBlock
from tuner.descriptors.vectors import Vectors
from tuner.records import BlockRecord
from tuner.space import Choice, Space

CONVERSION = Choice("conversion", tuple(CONVERSIONS))
NORMALIZATION = Choice("normalization", NORMALIZATIONS)


@dataclass(frozen=True)
class MonochromeBlock:
    """Applies `inner` to the image converted to one 8-bit channel and normalised.

    Its setting is that of `inner`, followed by a conversion and a normalisation.
    """

    block: Block

    @property
    def record(self) -> BlockRecord:
        own = self.block.record
        return structs.replace(
            own, parameters=(*own.parameters, CONVERSION.name, NORMALIZATION.name)
        )

    @property
    def min_side(self) -> int:
        return self.block.min_side

    def most_values(self, setting: Setting, pixels: int) -> int:
        return self.block.most_values(setting[:-2], pixels)

    def describe(self, views: Sequence[View], settings: Sequence[Setting]) -> list[Vectors]:
        """Each conversion is made once, and each normalisation of it once."""
        wanted: dict[str, dict[str, list[Setting]]] = {}
        for setting in settings:
            conversion, normalization = map(str, setting[-2:])
            wanted.setdefault(conversion, {}).setdefault(normalization, []).append(setting)
        described: dict[Setting, Vectors] = {}
        for conversion, normalizations in wanted.items():
            greys = [(convert(view.image, conversion), view) for view in views]
            for normalization, matching in normalizations.items():
                prepared = [part for pair in greys for part in normalize(*pair, normalization)]
                found = self.block.describe(prepared, [setting[:-2] for setting in matching])
                described.update(zip(matching, found, strict=True))
        return [described[setting] for setting in settings]


def with_monochrome(descriptor: Descriptor, name: str) -> Descriptor:
    """The descriptor with two more parameters, which all its luminance blocks share."""
    blocks = tuple(
        MonochromeBlock(replace(block, plane=Plane("monochrome")))
        if isinstance(block, PatternBlock) and block.plane == LUMINANCE
        else block
        for block in descriptor.blocks
    )
    space = Space((*descriptor.space.dimensions, CONVERSION, NORMALIZATION))
    return Descriptor(name, blocks, space, whole_images=True, baseline=descriptor.name)


def eclmp_monochrome_descriptor() -> Descriptor:
    return with_monochrome(eclmp_descriptor(), "eclmp-monochrome")
