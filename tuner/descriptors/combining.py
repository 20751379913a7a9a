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


def _recorded(block: Any, **changes: str) -> Any:
    """The block with those changes to its record."""
    if hasattr(block, "block"):  # a wrapper, whose record follows that of its block
        return dataclasses.replace(block, block=_recorded(block.block, **changes))
    return dataclasses.replace(block, record=replace(block.record, **changes))


def _as_a_part(part: Descriptor, uses: Counter[str]) -> tuple[tuple[Block, ...], Space]:
    """Its blocks, with a weight, and with its name before theirs where another part `uses` that."""
    word = re.sub(r"\W+", "_", part.name)
    blocks = tuple(
        _recorded(block, name=f"{word}_{name}") if uses[name := block.record.name] > 1 else block
        for block in part.blocks
    )
    if any(block.record.weight for block in blocks):
        return blocks, part.space
    weight = family_weight(word)
    blocks = tuple(_recorded(block, weight=weight.name) for block in blocks)
    return blocks, Space((weight, *part.space.dimensions))


def combined(parts: Sequence[Descriptor]) -> Descriptor:
    """All their blocks and parameters, under their names joined by plus signs."""
    if len(parts) == 1:
        return parts[0]
    name = "+".join(part.name for part in parts)
    uses = Counter(block.record.name for part in parts for block in part.blocks)
    by_part, spaces = zip(*(_as_a_part(part, uses) for part in parts), strict=True)
    blocks = tuple(block for own in by_part for block in own)
    parameters = Counter(parameter for space in spaces for parameter in space.names)
    if twice := [parameter for parameter, count in parameters.items() if count > 1]:
        raise TunerError(f"The parts of {name} have parameters of the same name: {some(twice)}.")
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
