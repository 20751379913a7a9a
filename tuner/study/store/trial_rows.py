"""Trials as the rows that Optuna's `add_trial` would write, a whole batch in a few statements."""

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
from tuner.study.store.schema import trial_params, trial_user_attributes, trial_values, trials

GENERATION = "generation"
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
    """Hands the rows straight to the driver: Core's work per row would double a batch's cost."""
    mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    marks = ", ".join([mark] * len(columns.split(",")))
    if rows:
        connection.exec_driver_sql(f"INSERT INTO {table.name} ({columns}) VALUES ({marks})", rows)


def append_trials(connection: Connection, study: int, space: Space, batch: Sequence[Trial]) -> None:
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

    distributions = {d.name: Distribution(d) for d in space.dimensions}
    described = {name: distribution.json for name, distribution in distributions.items()}
    values, params, attributes = [], [], []
    for key, trial in zip(reversed(ids), batch, strict=True):
        if math.isnan(trial.score):
            raise StoreError(f"The score for {trial.params} is NaN, which cannot be stored.")
        kind = INFINITE_TYPES.get(trial.score, "FINITE")
        values.append((key, 0, float(trial.score) if kind == "FINITE" else None, kind))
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


def read_trials(connection: Connection, study: int, space: Space) -> list[Trial]:
    """The study's trials in order, without any that someone added through Optuna."""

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
    return [
        Trial(
            params[key],
            INFINITE_SCORES.get(kind, score),
            details[key].pop(GENERATION),
            details[key],
        )
        for key, score, kind in rows(trial_values, "value", "value_type")
        if key in params
    ]
