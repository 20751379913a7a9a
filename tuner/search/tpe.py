"""Optuna's tree-structured Parzen estimator, proposing from a private in-memory study."""

import warnings
from collections.abc import Sequence

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from tuner.search.checks import checked_seed
from tuner.search.counted import CountedSearch
from tuner.space import Choice, Dimension, Params, Space


def _distribution(dimension: Dimension) -> BaseDistribution:
    """Over a position in the dimension's values, or in [0, 1] when they are endless."""
    if dimension.values is None:
        return FloatDistribution(0, 1)
    if isinstance(dimension, Choice) and not dimension.numeric:
        return CategoricalDistribution(range(len(dimension.values)))
    return IntDistribution(0, len(dimension.values) - 1)


def _silent_study(seed: int) -> optuna.Study:
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        # Spelt out because Optuna's defaults differ between releases.
        sampler = optuna.samplers.TPESampler(
            seed=seed,
            n_startup_trials=10,
            n_ei_candidates=24,
            multivariate=True,
            group=False,
            constant_liar=True,  # keeps the points of one batch apart
        )
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)


class TpeSearch(CountedSearch):
    batch_size = 8  # never the number of workers, or the trials would depend on it

    def __init__(self, space: Space, seed: int, trials: int) -> None:
        super().__init__(space, trials)
        self._study = _silent_study(checked_seed(seed))
        self._distributions = {d.name: _distribution(d) for d in space.free}
        self._asked: list[optuna.Trial] = []

    def _propose(self) -> Params:
        trial = self._study.ask(self._distributions)
        self._asked.append(trial)
        drawn = trial.params
        return self._space.decode(
            drawn[d.name] if d.values is None else (drawn[d.name] + 0.5) / len(d.values)
            for d in self._space.free
        )

    def tell(self, scores: Sequence[float]) -> None:
        for trial, score in zip(self._asked, scores, strict=True):
            self._study.tell(trial, score)
        self._asked.clear()
        super().tell(scores)
