"""Sets descriptors side by side as one, in which each has a weight."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from tuner.descriptors.descriptor import Block, Descriptor
from tuner.errors import TunerError, some
from tuner.space import Choice, Space

_STEPS = (0, 0.3, 1, 3, 10)


def family_weight(family: str, untuned: float = 1) -> Choice:
    """The weight of some blocks. Its middle value is the untuned one, and zero leaves them out."""
    return Choice(f"weight_{family}", tuple(round(float(untuned * step), 6) for step in _STEPS))


def part_names(name: str) -> list[str]:
    """Of a name such as blend+mine. A plus before a digit joins rings, as in lbp-hf:8x1+24x3."""
    return re.split(r"\+(?=\D)", name)


def _weighted(block: Any, weight: str) -> Any:
    if hasattr(block, "inner"):  # a wrapper, whose record follows that of its block
        return dataclasses.replace(block, inner=_weighted(block.inner, weight))
    return dataclasses.replace(block, record=replace(block.record, weight=weight))


def _with_a_weight(part: Descriptor) -> tuple[tuple[Block, ...], Space]:
    if any(block.record.weight for block in part.blocks):
        return part.blocks, part.space
    weight = family_weight(re.sub(r"\W+", "_", part.name))
    blocks = tuple(_weighted(block, weight.name) for block in part.blocks)
    return blocks, Space((weight, *part.space.dimensions))


def combined(parts: Sequence[Descriptor]) -> Descriptor:
    """All their blocks and parameters, under their names joined by plus signs."""
    if len(parts) == 1:
        return parts[0]
    name = "+".join(part.name for part in parts)
    by_part, spaces = zip(*map(_with_a_weight, parts), strict=True)
    blocks = tuple(block for own in by_part for block in own)
    for kind, names in (
        ("parameters", [name for space in spaces for name in space.names]),
        ("blocks", [block.record.name for block in blocks]),
    ):
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise TunerError(f"The parts of {name} have {kind} of the same name: {some(twice)}.")
    users = next((part for part in parts if part.function), parts[0])
    return Descriptor(
        name,
        blocks,
        Space(tuple(dimension for space in spaces for dimension in space.dimensions)),
        whole_images=any(part.whole_images for part in parts),
        baseline=parts[0].baseline,
        function=users.function,
        code_digest=users.code_digest,
        plugin=users.plugin,
        network=next((part.network for part in parts if part.network), None),
    )
