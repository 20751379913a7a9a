"""MATLAB's genetic algorithm as a `Search`, which tunes the parameters of a space."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import asdict, replace

from tuner.arguments import int_if_whole
from tuner.errors import TunerError
from tuner.records import GaOptions
from tuner.records.settings import OWN_OPERATOR
from tuner.search.base import ONE_POINT
from tuner.search.ga.evolution import Evolution, population_size
from tuner.search.ga.individuals import Individual
from tuner.search.ga.ranges import Range
from tuner.search.ga.result import GaResult
from tuner.space import Params, Space, coordinate

_TRIAL_GENERATIONS = 5


def _evolution(
    space: Space, seed: int, options: GaOptions, first: Sequence[Sequence[float]] = ()
) -> Evolution:
    """MATLAB's operators leave the genes unbounded. Some of DEAP's need them within bounds."""
    genes = max(len(space.free), 1)
    bounds = Range(np.zeros(genes), np.ones(genes)) if options.operators else None
    return Evolution(
        genes, seed, options, (0, 1), bounds=bounds, initial_population=first, maximise=True
    )


class GaSearch:
    """One gene per free dimension. It maximises, so `fitness_limit` is a score to reach.

    The `start` points take up to half of the first population, so that the rest still explores.
    """

    def __init__(
        self, space: Space, seed: int, options: GaOptions, start: Sequence[Params] = ()
    ) -> None:
        self._space = space
        start = start[: population_size(options, max(len(space.free), 1)) // 2]
        # Kept as they are, since the way to genes and back can change a real number's last digit.
        self._given = {tuple(coordinate(d, p[d.name]) for d in space.free): p for p in start}
        self._run = run = _evolution(space, seed, options, list(self._given))
        run.toolbox.register("evaluate", self._told_score)
        run.hall_of_fame.similar = lambda first, second: first.params == second.params
        self._told: dict[tuple[float, ...], float] = {}
        shortest = min(run.max_generations, run.max_stall + 1)
        self.batches = run.max_generations + 1 if space.free else 1
        self.expected_points = run.size + run.mutants * shortest if space.free else 1
        self.stop_reason: str | None = None

    def ask(self) -> list[Params]:
        if self.stop_reason:
            return []
        if not self._space.free:
            return [self._space.middle()]
        if self._run.population[0].fitness.valid:
            self._run.breed()
        population, points = self._run.population, []
        # Folding the genes into [0, 1] only here leaves MATLAB's unbounded algorithm untouched.
        units = 1 - np.abs(np.array(population) % 2 - 1)
        for individual, unit in zip(population, units.tolist(), strict=True):
            individual.params = self._given.get(tuple(individual)) or self._space.decode(unit)
            points.append(individual.params)
        return points

    def tell(self, scores: Sequence[float]) -> None:
        if not self._space.free:
            self.stop_reason = ONE_POINT
            return
        self._told = dict(zip(map(tuple, self._run.population), scores, strict=True))
        self._run.evaluate()
        if (flag := self._run.exit()) is not None:
            self.stop_reason = self._run.describe(flag)

    def state(self) -> GaResult:
        """After the last `tell`."""
        return self._run.state(self._run.exit())

    def _told_score(self, individual: Individual) -> tuple[float]:
        """The study scores a generation's new points together, since they share the image work."""
        return (self._told[tuple(individual)],)


def stored_options(options: GaOptions, space: Space) -> GaOptions:
    """The options as a study stores them: Python's own numbers, and the operators as text."""
    numbers = {n: _plain(v) for n, v in asdict(options).items() if n not in options.operators}
    for name in ("population_size", "max_generations", "max_stall_generations", "elite_count"):
        numbers[name] = int_if_whole(numbers[name])
    if numbers["max_generations"] == math.inf:
        raise TunerError("A study needs a finite max_generations.")
    stored = GaOptions(**numbers)
    if stored.max_stall_generations == math.inf:  # no run can stall for longer than it lasts
        limit = stored.generation_limit(max(len(space.free), 1))
        stored = replace(stored, max_stall_generations=limit)
    _evolution(space, 0, stored)  # which refuses a bad number before it is converted
    reals = ("crossover_fraction", "function_tolerance", "fitness_limit")
    stored = replace(stored, **{n: float(numbers[n]) for n in reals if numbers[n] is not None})
    texts = {role: _operator_text(role, own, space) for role, own in options.operators.items()}
    return replace(stored, **texts)


def _plain(number: Any) -> Any:
    return number.item() if isinstance(number, np.generic) else number


def _operator_text(role: str, operator: Any, space: Space) -> str:
    """Tries the operator in a short run, which finds its faults before any image is read.

    A user's own function is known by what it breeds there. Its source would not show what it
    imports or closes over.
    """
    given: dict[str, Any] = {role: operator}
    run = _evolution(space, 0, GaOptions(population_size=50, crossover_fraction=0.5, **given))
    run.toolbox.register(
        "evaluate", lambda genes: (1 / (1 + math.dist(genes, [0.3] * len(genes))),)
    )
    digest = hashlib.sha256()
    for _ in range(_TRIAL_GENERATIONS):
        run.evaluate()
        run.breed()
        digest.update(np.round(run.population, 6).astype("<f8").tobytes())
    swapped = run.swapped[role]
    return swapped.text or f"{OWN_OPERATOR}{swapped.name} ({digest.hexdigest()[:8]})"
