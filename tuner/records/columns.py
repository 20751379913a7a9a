"""The columns that several results' DataFrames share."""

import math
from typing import TYPE_CHECKING

from tuner.space import Params, Value

if TYPE_CHECKING:
    from tuner.records.evaluation import Evaluation


def number(value: float | None) -> float:
    """NaN for a missing one, so that its column is numeric even if all are missing."""
    return math.nan if value is None else value


def interval_columns(
    name: str, value: float | None, interval: tuple[float, float] | None
) -> dict[str, float]:
    low, high = interval or (math.nan, math.nan)
    return {name: number(value), f"{name}_low": low, f"{name}_high": high}


def accuracy_columns(held_out: "Evaluation | None") -> dict[str, float]:
    accuracy, interval, sd = (
        (held_out.accuracy, held_out.interval, held_out.sd) if held_out else (None, None, None)
    )
    return interval_columns("accuracy", accuracy, interval) | {"accuracy_sd": number(sd)}


def parameter_columns(params: Params | None) -> dict[str, Value]:
    """With Optuna's prefix, which keeps a user's parameter from taking another column's name."""
    return {f"params_{name}": value for name, value in (params or {}).items()}
