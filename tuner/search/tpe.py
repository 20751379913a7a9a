"""Optuna's tree-structured Parzen estimator, proposing from a private in-memory study."""

import warnings
from collections.abc import Sequence

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from tuner.arguments import checked_seed
from tuner.records import Trial
from tuner.search.base import CountedSearch
from tuner.space import Choice, Dimension, Params, Space, coordinate


def _distribution(dimension: Dimension) -> BaseDistribution:
    """Optuna's distribution of a dimension's coordinate in [0, 1].

    Even a grid gets a continuous one. With grid positions, observations would often be equal, and
    Optuna assigns kernel widths to equal observations by an unstable sort, whose order depends on
    the processor.
    """
    if isinstance(dimension, Choice) and not dimension.numeric:
        return CategoricalDistribution([coordinate(dimension, v) for v in dimension.values])
    return FloatDistribution(0, 1)


def _sampler(seed: int, given_trials: int) -> optuna.samplers.TPESampler:
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        # Spelt out because Optuna's defaults differ between releases.
        return optuna.samplers.TPESampler(
            seed=seed,
            n_startup_trials=10 + given_trials,  # ten are random, whatever it starts from
            n_ei_candidates=24,
            multivariate=True,
            group=False,
            constant_liar=True,  # keeps the points of one batch apart
        )


def _silent_study(sampler: optuna.samplers.BaseSampler) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)


class TpeSearch(CountedSearch):
    batch_size = 8  # never the number of workers, or the trials would depend on it

    def __init__(self, space: Space, seed: int, trials: int, start: Sequence[Params] = ()) -> None:
        """The `start` points are its first trials."""
        super().__init__(space, trials)
        self._study = _silent_study(_sampler(checked_seed(seed), len(start)))
        self._start, self._proposed = start, 0
        self._distributions = {d.name: _distribution(d) for d in space.free}
        self._asked: list[optuna.Trial] = []

    def _propose(self) -> Params:
        given = self._start[self._proposed] if self._proposed < len(self._start) else None
        self._proposed += 1
        if given is not None:
            self._study.enqueue_trial(self._coordinates(given))
        trial = self._study.ask(self._distributions)
        self._asked.append(trial)
        drawn = trial.params
        return given or self._space.decode(drawn[name] for name in self._distributions)

    def _coordinates(self, point: Params) -> dict[str, float]:
        return {d.name: coordinate(d, point[d.name]) for d in self._space.free}

    def tell(self, scores: Sequence[float]) -> None:
        for trial, score in zip(self._asked, scores, strict=True):
            self._study.tell(trial, score)
        self._asked.clear()
        super().tell(scores)

    def adopt(self, trials: Sequence[Trial], evaluations: int) -> bool:
        try:
            finished = [
                optuna.trial.create_trial(
                    params=self._coordinates(trial.params),
                    distributions=self._distributions,
                    value=trial.score,
                )
                for trial in trials
            ]
        except ValueError:  # outside the space
            return False
        self._study = _silent_study(self._study.sampler)
        self._study.add_trials(finished)
        self._asked.clear()
        self._proposed, self._remaining = evaluations, self.expected_points - evaluations
        return True
