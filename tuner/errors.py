"""The errors that a user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches

from tuner.passwords import HIDDEN, holds_password


class TunerError(ValueError):
    """A mistake in the input or the set-up, which the user can put right.

    It is a ValueError, and the base of `DataError` and `StoreError`. The command line prints its
    message and exits with status 2.

    Args:
        message: What is wrong and, where that is known, what to try.

    Example:
        >>> try:
        ...     tuner.Interval("gamma", 3, 1)
        ... except tuner.TunerError as error:
        ...     print(error)
        The range of gamma is empty: 3 to 1.
    """


class DataError(TunerError):
    """An image, table or dataset that cannot be used."""


class StoreError(TunerError):
    """A store or study that cannot be opened, continued or written."""


def unknown(kind: str, name: str, known: Iterable[str]) -> TunerError:
    """The error for a name that is not among the known ones."""
    names = list(known)
    listed = f"Known: {', '.join(names) or 'none'}."
    if holds_password(name):
        return TunerError(f"Unknown {kind}. The name {HIDDEN}. {listed}")
    lowered = {each.lower(): each for each in names}
    close = get_close_matches(name.lower(), lowered, n=1)
    guess = f" Did you mean '{lowered[close[0]]}'?" if close else ""
    return TunerError(f"Unknown {kind} '{name}'.{guess} {listed}")


def some(names: Iterable[str], shown: int = 10) -> str:
    """The first few names, and how many more there are."""
    listed = list(names)
    rest = f" and {len(listed) - shown} more" if len(listed) > shown else ""
    return ", ".join(listed[:shown]) + rest


def bullets(heading: str, lines: Iterable[str]) -> str:
    return "\n  - ".join((heading, *lines))
