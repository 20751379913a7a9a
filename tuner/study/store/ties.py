"""Makes Optuna's best trial the study's winner.

Among trials with the top score, Optuna takes whichever the database returns first. So those that
tie with the winner are stored with the next lower float, and their exact score goes into a system
attribute, from which `read_trials` restores it.
"""

import json
import math

from sqlalchemy import Connection, bindparam, select

from tuner.records import StudyRecord, Trial
from tuner.study.store.schema import trial_system_attributes, trial_values, trials
from tuner.study.store.trial_rows import EXACT_SCORE, read_trials, value_columns

_system = trial_system_attributes.c
_SET_VALUE = trial_values.update().where(trial_values.c.trial_id == bindparam("trial"))


def mark_winner(
    connection: Connection,
    study: int,
    record: StudyRecord,
    added: dict[int, Trial],
    previous: dict[int, Trial],
) -> dict[int, Trial]:
    """Lowers the trials that tie with the winner. Trials are given and returned by their ids.

    Returns the winner, or nothing if there is none. Give that as `previous` with the next batch,
    and only it and the `added` trials are looked at. Otherwise the whole study is read.
    """
    if record.params is None:
        return {}
    candidates = previous | added
    lowered: set[int] = set()
    if not previous or all(trial.params != record.params for trial in candidates.values()):
        candidates = read_trials(connection, study, record.space)
        query = select(_system.trial_id).join(trials)
        query = query.where(trials.c.study_id == study, _system.key == EXACT_SCORE)
        lowered = set(connection.scalars(query))
    winner = next((key for key, t in candidates.items() if t.params == record.params), None)
    if winner is None:
        return {}
    score = float(candidates[winner].score)
    if winner in lowered:
        _set_value(connection, [winner], score)
        its_own = (_system.trial_id == winner, _system.key == EXACT_SCORE)
        connection.execute(trial_system_attributes.delete().where(*its_own))
    tied = {key for key, trial in candidates.items() if trial.score == score}
    if to_lower := sorted(tied - lowered - {winner}):
        _set_value(connection, to_lower, math.nextafter(score, -math.inf))
        exact = {"key": EXACT_SCORE, "value_json": json.dumps(score)}
        rows = [{"trial_id": key, **exact} for key in to_lower]
        connection.execute(trial_system_attributes.insert(), rows)
    return {winner: candidates[winner]}


def _set_value(connection: Connection, ids: list[int], score: float) -> None:
    value, kind = value_columns(score)
    rows = [{"trial": key, "value": value, "value_type": kind} for key in ids]
    connection.execute(_SET_VALUE, rows)
