"""The mean and spread of parameters and scores over several studies."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence

from tuner.records import Spread
from tuner.report.table import Cell
from tuner.space import Params, Space, Value

SPREAD_COLUMNS = ("Mean", "SD", "Minimum", "Maximum", "Averaging")
SPREAD_NOTE = "SD: the sample standard deviation; a geometric one is a factor."


def spread(values: Sequence[Value | None], log: bool = False) -> Spread | None:
    """Of two or more values. None unless they are all numbers."""
    numbers = [float(value) for value in values if isinstance(value, int | float)]
    if len(numbers) < len(values):
        return None
    low, high = min(numbers), max(numbers)
    if not (log and low > 0):
        return Spread(statistics.fmean(numbers), statistics.stdev(numbers), low, high)
    logs = [math.log(number) for number in numbers]
    mean = min(max(math.exp(statistics.fmean(logs)), low), high)
    return Spread(mean, math.exp(statistics.stdev(logs)), low, high, geometric=True)


def parameter_spreads(
    space: Space, winners: Sequence[Params]
) -> tuple[dict[str, Spread], dict[str, dict[str, int]]]:
    """The spread of each free numeric parameter; and how often each text value was chosen."""
    numeric, choices = {}, {}
    for dimension in space.free:
        values = [params[dimension.name] for params in winners]
        if own := spread(values, dimension.log):
            numeric[dimension.name] = own
        else:
            choices[dimension.name] = dict(Counter(map(str, values)).most_common())
    return numeric, choices


def parameter_row(name: str, spread: Spread) -> list[Cell]:
    numbers = spread.mean, spread.deviation, spread.minimum, spread.maximum
    scale = "geometric" if spread.geometric else None
    return [name, *(float(f"{number:.3g}") for number in numbers), scale]


def choice_notes(choices: dict[str, dict[str, int]]) -> list[str]:
    return [
        f"{name}: {', '.join(f'{value} in {n}' for value, n in counts.items())}."
        for name, counts in choices.items()
    ]
