"""How Optuna's tables describe a dimension, and hold each of its values as a float."""

import json
from typing import Any

from tuner.space import Choice, Dimension, Integer, Value


class Distribution:
    """Numbers are stored as themselves, so that plots and importances see their order."""

    def __init__(self, dimension: Dimension) -> None:
        is_choice = isinstance(dimension, Choice)
        self._values = dimension.values if isinstance(dimension, Choice) else ()
        self._categorical = any(isinstance(value, str) for value in self._values)
        whole_choice = is_choice and all(isinstance(value, int) for value in self._values)
        self._whole = whole_choice or isinstance(dimension, Integer)
        self._dimension = dimension

    @property
    def json(self) -> str:
        dimension = self._dimension
        attributes: dict[str, Any]
        if self._categorical:
            kind, attributes = "Categorical", {"choices": self._values}
        else:
            ends = (
                self._values if isinstance(dimension, Choice) else (dimension.low, dimension.high)
            )
            low, high = min(map(float, ends)), max(map(float, ends))
            log = dimension.log and low > 0
            if self._whole:
                kind, attributes = (
                    "Int",
                    {"log": log, "step": 1, "low": int(low), "high": int(high)},
                )
            else:
                kind, attributes = "Float", {"step": None, "low": low, "high": high, "log": log}
        return json.dumps({"name": f"{kind}Distribution", "attributes": attributes})

    def encode(self, value: Value) -> float:
        return float(self._values.index(value) if self._categorical else value)

    def decode(self, stored: float) -> Value:
        if self._categorical:
            return self._values[int(stored)]
        if stored in self._values:  # a choice may mix whole numbers and fractions
            return self._values[self._values.index(stored)]
        return int(stored) if self._whole else stored
