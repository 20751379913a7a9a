"""Phrases that the messages and notes about datasets share."""

from collections.abc import Collection, Iterable, Mapping

NAMED_HINT = "A set from `tuner data list` needs its name as --dataset and its path as --data."


def some(names: Iterable[str], shown: int = 10) -> str:
    """The first few names, and how many more there are."""
    listed = list(names)
    rest = f" and {len(listed) - shown} more" if len(listed) > shown else ""
    return ", ".join(listed[:shown]) + rest


def findings(names_by_text: Mapping[str, Collection[str]]) -> list[str]:
    """A note for each text that has any names."""
    return [f"{text}: {some(sorted(names))}." for text, names in names_by_text.items() if names]


def bullets(heading: str, lines: Iterable[str]) -> str:
    return "\n  - ".join((heading, *lines))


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
