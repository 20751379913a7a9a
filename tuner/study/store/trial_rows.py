"""Reads and writes trials, as the same rows that Optuna's `add_trial` would write.

A whole batch takes a few statements.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Table, bindparam, select

from tuner.errors import StoreError
from tuner.records import Trial
from tuner.space import Params, Space
from tuner.study.store.distributions import Distribution
from tuner.study.store.schema import (
    trial_params,
    trial_system_attributes,
    trial_user_attributes,
    trial_values,
    trials,
)

GENERATION = "generation"
EXACT_SCORE = "tuner:score"  # of a trial whose value was lowered because it tied with the winner
INFINITE_TYPES = {math.inf: "INF_POS", -math.inf: "INF_NEG"}
INFINITE_SCORES = {kind: score for score, kind in INFINITE_TYPES.items()}

_NEWEST = (
    select(trials.c.trial_id, trials.c.number)
    .where(trials.c.study_id == bindparam("study"))
    .order_by(trials.c.trial_id.desc())
    .limit(bindparam("count"))
)


def _insert(
    connection: Connection, table: Table, columns: str, rows: list[tuple[Any, ...]]
) -> None:
    """Hands the rows straight to the driver: SQLAlchemy's work per row would double the cost."""
    mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    marks = ", ".join([mark] * len(columns.split(",")))
    if rows:
        connection.exec_driver_sql(f"INSERT INTO {table.name} ({columns}) VALUES ({marks})", rows)


def value_columns(score: float) -> tuple[float | None, str]:
    """A score as Optuna's `value` and `value_type`."""
    return (None, INFINITE_TYPES[score]) if math.isinf(score) else (float(score), "FINITE")


def append_trials(
    connection: Connection, study: int, space: Space, batch: Sequence[Trial]
) -> dict[int, Trial]:
    """Stores the batch after the study's other trials, and returns it by the new trial ids."""
    if not batch:
        return {}
    last = connection.execute(_NEWEST, {"study": study, "count": 1}).first()
    first = last.number + 1 if last else 0
    now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S.%f")  # Optuna keeps UTC, with no zone
    _insert(
        connection,
        trials,
        "number, study_id, state, datetime_start, datetime_complete",
        [(first + offset, study, "COMPLETE", now, now) for offset in range(len(batch))],
    )
    ids = connection.scalars(_NEWEST, {"study": study, "count": len(batch)}).all()
    added = dict(zip(reversed(ids), batch, strict=True))

    distributions = {d.name: Distribution(d) for d in space.dimensions}
    described = {name: distribution.json for name, distribution in distributions.items()}
    values, params, attributes = [], [], []
    for key, trial in added.items():
        if math.isnan(trial.score):
            raise StoreError(f"The score for {trial.params} is NaN, which cannot be stored.")
        values.append((key, 0, *value_columns(trial.score)))
        for name, value in trial.params.items():
            params.append((key, name, distributions[name].encode(value), described[name]))
        attributes.append((key, GENERATION, str(trial.generation)))
        for name, detail in trial.details.items():
            attributes.append((key, name, json.dumps(float(detail))))
    _insert(connection, trial_values, "trial_id, objective, value, value_type", values)
    _insert(
        connection, trial_params, "trial_id, param_name, param_value, distribution_json", params
    )
    _insert(connection, trial_user_attributes, "trial_id, key, value_json", attributes)
    return added


def read_trials(connection: Connection, study: int, space: Space) -> dict[int, Trial]:
    """The study's trials by id and in order, without any that someone added through Optuna."""

    def rows(table: Table, first: str, second: str) -> Iterable[Any]:
        query = select(table.c.trial_id, table.c[first], table.c[second]).join(trials)
        query = query.where(trials.c.study_id == study).order_by(*table.primary_key)
        return connection.execute(query).all()

    details: dict[int, dict[str, Any]] = defaultdict(dict)
    for key, name, text in rows(trial_user_attributes, "key", "value_json"):
        details[key][name] = json.loads(text)
    params: dict[int, Params] = {key: {} for key in details if GENERATION in details[key]}
    distributions = {d.name: Distribution(d) for d in space.dimensions}
    for key, name, stored in rows(trial_params, "param_name", "param_value"):
        if key in params:
            params[key][name] = distributions[name].decode(stored)
    exact = {
        key: json.loads(text)
        for key, name, text in rows(trial_system_attributes, "key", "value_json")
        if name == EXACT_SCORE
    }
    return {
        key: Trial(
            params[key],
            exact.get(key, INFINITE_SCORES.get(kind, score)),
            details[key].pop(GENERATION),
            details[key],
        )
        for key, score, kind in rows(trial_values, "value", "value_type")
        if key in params
    }
