"""Words for a search's start, its swapped operators and its invalid points, where it has any."""

from collections.abc import Iterator

from tuner.records import Settings
from tuner.records.settings import Start


def _start_text(start: Start) -> str:
    count = len(start.points)
    if not start.ancestors:
        sets = "one set" if count == 1 else f"{count} sets"
        return f"{sets} of published parameters"
    return f"the best {'trial' if count == 1 else f'{count} trials'} of the study {start.source}"


def option_rows(settings: Settings) -> Iterator[tuple[str, str]]:
    """For a summary."""
    for role, text in (settings.ga.operators if settings.ga else {}).items():
        yield role.capitalize(), text
    if settings.start:
        yield "Start", _start_text(settings.start)


def option_sentences(settings: Settings) -> Iterator[str]:
    """For a methods paragraph."""
    if operators := settings.ga.operators if settings.ga else {}:
        listed = "; ".join(f"{role} by {text}" for role, text in operators.items())
        yield f"These operators, run with DEAP, took the place of MATLAB's: {listed}."
    if start := settings.start:
        most = ", in at most half of the first population" if settings.ga else ""
        yield (
            f"It started from {_start_text(start)}, each moved to the nearest point of the search "
            f"space{most}."
        )
    if settings.valid_region:
        yield "Points that the descriptor marks as invalid were not scored, and ranked last."
