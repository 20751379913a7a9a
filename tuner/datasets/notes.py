"""Phrases that the messages and notes about datasets share."""

from collections.abc import Collection, Mapping

from tuner.errors import some

NAMED_HINT = "A set from `tuner data list` needs its name as --dataset and its path as --data."


def findings(names_by_text: Mapping[str, Collection[str]]) -> list[str]:
    """A note for each text that has any names."""
    return [f"{text}: {some(sorted(names))}." for text, names in names_by_text.items() if names]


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
