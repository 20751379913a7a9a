"""A store as optuna-dashboard is to read it. Importing this imports Optuna, which is slow.

What the dashboard needs is added as it reads, so studies of every release look alike.
"""

import json
from collections.abc import Callable
from typing import Any

from optuna.storages import RDBStorage
from optuna.study._frozen import FrozenStudy
from optuna.trial import FrozenTrial
from sqlalchemy import NullPool

from tuner.study.store.study_rows import FORMAT_KEY
from tuner.study.store.trial_rows import EXACT_SCORE

_METRIC_NAMES = "study:metric_names"  # where Optuna's `set_metric_names` keeps them


class OptunaView(RDBStorage):
    """Our studies have a named objective, their exact scores, and their winner as the best trial.

    `score_name` turns an objective, such as "accuracy", into words. No connection is kept open.
    """

    def __init__(self, read_only_url: str, score_name: Callable[[str], str]) -> None:
        super().__init__(
            read_only_url,
            engine_kwargs={"poolclass": NullPool},
            skip_compatibility_check=True,
            skip_table_creation=True,
        )
        self._score_name = score_name

    def _named(self, system: dict[str, Any], user: dict[str, Any]) -> dict[str, Any]:
        if FORMAT_KEY not in system or "objective" not in user:
            return system
        return {_METRIC_NAMES: [self._score_name(user["objective"])]} | system

    def get_study_system_attrs(self, study_id: int) -> dict[str, Any]:
        system = super().get_study_system_attrs(study_id)
        return self._named(system, self.get_study_user_attrs(study_id))

    def get_all_studies(self) -> list[FrozenStudy]:
        studies = super().get_all_studies()
        for study in (study for study in studies if FORMAT_KEY in study.system_attrs):
            user = study.user_attrs
            study.system_attrs = self._named(study.system_attrs, user)
            # The results go on the table's first page, and as text, which is not cut short.
            first = (key for key in ("held_out_accuracy", "best_params") if key in user)
            results = {key: json.dumps(user.pop(key), ensure_ascii=False) for key in first}
            study.user_attrs = results | user
        return studies

    def _build_frozen_trial_from_trial_model(self, trial: Any) -> FrozenTrial:
        """Restores a tied trial's score. The CSV's trials pass through no public method."""
        built = super()._build_frozen_trial_from_trial_model(trial)
        if EXACT_SCORE in built.system_attrs:
            built.value = built.system_attrs[EXACT_SCORE]
        return built

    def get_best_trial(self, study_id: int) -> FrozenTrial:
        """Version 0.1.0 stored ties as they were, and Optuna takes any one of them."""
        best = super().get_best_trial(study_id)
        winner = self.get_study_user_attrs(study_id).get("best_params")
        if best.params == winner or FORMAT_KEY not in super().get_study_system_attrs(study_id):
            return best
        return next((t for t in self.get_all_trials(study_id) if t.params == winner), best)
