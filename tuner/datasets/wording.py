"""Phrases that the messages and notes about datasets share."""

from collections.abc import Iterable


def some(names: Iterable[str], shown: int = 10) -> str:
    """The first few names, and how many more there are."""
    listed = list(names)
    rest = f" and {len(listed) - shown} more" if len(listed) > shown else ""
    return ", ".join(listed[:shown]) + rest


def bullets(heading: str, lines: Iterable[str]) -> str:
    return "\n  - ".join((heading, *lines))


def partial_copy(title: str, held: int, whole: int, things: str) -> tuple[str, ...]:
    """The note for a copy of a named dataset that is not the whole of it."""
    if held == whole:
        return ()
    return (
        f"This copy has {held} {things} and {title} has {whole}, "
        "so its figures cannot be compared with published ones.",
    )
