"""Phrases that the messages and notes about datasets share."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from tuner.errors import some

if TYPE_CHECKING:
    from tuner.datasets.dataset import ImageFacts

SUBFOLDER_HINT = (
    "The groups are the class folders' sub-folders; if those are not specimens, add "
    "--no-subfolder-groups."
)
NAMED_HINT = "A set from `tuner data list` needs its name as --dataset and its path as --data."


def findings(names_by_text: Mapping[str, Collection[str]]) -> list[str]:
    """A note for each text that has any names."""
    return [f"{text}: {some(sorted(names))}." for text, names in names_by_text.items() if names]


def class_list(counts: Mapping[str, int], shown: int) -> str:
    """Such as "bark (12), sand (9) and 3 more"."""
    return some((f"{label} ({count:,})" for label, count in sorted(counts.items())), shown)


def class_notes(counts: Mapping[str, int], shown: int = 6) -> list[str]:
    """The line that lets a reader see whether the classes are the ones meant, if they are known."""
    return [f"Classes: {class_list(counts, shown)}."] if counts else []


def pixel_notes(facts: Mapping[str, "ImageFacts"], labelled: bool = True) -> list[str]:
    """Notes on the images, by name, whose pixels are probably not what the user takes them for."""
    shallow, deep = ([name for name in facts if facts[name].bits == bits] for bits in (8, 16))
    rarer = min(deep, shallow, key=len)
    mixed = (
        f"The images mix depths ({len(shallow):,} of 8 bits and {len(deep):,} of 16 bits), which "
        f"can tell classes apart by itself. Those of {16 if rarer is deep else 8} bits"
    )
    darker = (
        "16-bit images that use only {} bits are read {} times darker than if they used all 16. "
        "Unless they really are so dark, multiply their values by that"
    )
    transparent = (
        "Mostly transparent images are described whole, with the colours that their alpha hides. "
        "Crop them to what is visible"
    )
    return findings(
        {
            mixed: rarer if labelled else [],
            darker.format(8, 257): [name for name in deep if 0 < facts[name].peak < 2**8],
            darker.format(12, 16): [name for name in deep if 2**8 <= facts[name].peak < 2**12],
            transparent: [name for name in facts if facts[name].transparent],
        }
    )


def same_specimens(how: str) -> str:
    """The note for a protocol whose training and test images are not independent."""
    return (
        f"Training and test images show the same specimens ({how}), so this accuracy is no "
        "estimate for new ones."
    )


def partial_copy(title: str, held: int, whole: int, things: str) -> tuple[str, ...]:
    """The note for a copy of a named dataset that is not the whole of it."""
    if held == whole:
        return ()
    return (
        f"This copy has {held} {things} and {title} has {whole}, "
        "so its figures cannot be compared with published ones.",
    )
