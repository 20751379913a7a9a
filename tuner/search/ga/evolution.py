"""The state of one run of MATLAB's unbounded genetic algorithm, `ga`. It minimises."""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from tuner.arguments import real_number, whole_number
from tuner.errors import TunerError
from tuner.records import GaOptions
from tuner.search.ga.operators import matlab_toolbox
from tuner.search.ga.stream import Floats

MAX_GENES = 10_000_000  # in one population


class Exit(IntEnum):
    """MATLAB's exit flags."""

    GENERATIONS = 0
    STALL = 1
    FITNESS_LIMIT = 5
    CALLBACK = -1
    TIME = -5


def _range_ends(initial_range: ArrayLike, nvars: int) -> Floats:
    """The (2, nvars) lower and upper ends."""
    try:
        given = np.asarray(initial_range, dtype=float)
        ends = np.broadcast_to(given.T, (nvars, 2)).T
        if len(given) == 2 and np.isfinite(ends).all() and (ends[0] <= ends[1]).all():
            return ends
    except (TypeError, ValueError):
        pass
    raise TunerError(
        f"initial_range must be (low, high) with finite low <= high, both numbers or both lists "
        f"of {nvars}, not {initial_range!r}."
    )


def _given_or(value: float | None, default: float) -> float:
    return default if value is None else value


class Evolution:
    """A run that its caller drives.

    For each generation: compute the costs of `population`, `tell` them, and call `breed` unless
    `exit` gives a reason to stop.
    """

    def __init__(self, nvars: int, seed: int, options: GaOptions, initial_range: ArrayLike) -> None:
        nvars = whole_number("nvars", nvars, 1, MAX_GENES // 200)
        size = _given_or(options.population_size, 50 if nvars <= 5 else 200)
        self.size = whole_number("population_size", size, 2, MAX_GENES // nvars)
        elites = _given_or(options.elite_count, math.ceil(0.05 * self.size))
        self.elites = whole_number("elite_count", elites, 0, self.size - 1)
        fraction = real_number("crossover_fraction", options.crossover_fraction, 0, 1)
        # MATLAB rounds halves up, and Python's `round` does not.
        self.crossovers = math.floor(fraction * (self.size - self.elites) + 0.5)
        self.mutants = self.size - self.elites - self.crossovers
        generations = _given_or(options.max_generations, 100 * nvars)
        self.max_generations = whole_number("max_generations", generations, 1)
        self.max_stall = whole_number("max_stall_generations", options.max_stall_generations, 1)
        self._tolerance = real_number("function_tolerance", options.function_tolerance, 0)
        self._limit = real_number("fitness_limit", _given_or(options.fitness_limit, -math.inf))

        self._toolbox = matlab_toolbox(seed, *_range_ends(initial_range, nvars))
        self.population: Floats = self._toolbox.population(self.size)
        self.generation = 0
        self.best_costs: list[float] = []  # by generation
        self.ranking = np.arange(self.size)  # of the population last told, best first

    def tell(self, costs: Floats) -> None:
        # Stable, since ties are the rule when the cost is an accuracy. NaN comes last.
        self.ranking = np.argsort(costs, kind="stable")
        self.best_costs.append(float(costs[self.ranking[0]]))

    def exit(self, *, out_of_time: bool = False, asked: bool = False) -> Exit | None:
        """Why the run ends with the generation last told, if it does."""
        bred = self.generation > 0  # MATLAB tests its own rules only after a step
        rules = {
            Exit.GENERATIONS: self.generation >= self.max_generations,
            Exit.TIME: out_of_time,
            Exit.FITNESS_LIMIT: bred and self.best_costs[-1] <= self._limit,
            Exit.CALLBACK: asked,
            Exit.STALL: self._stalled(),
        }
        return next((flag for flag, holds in rules.items() if holds), None)

    def describe(self, flag: Exit) -> str:
        return {
            Exit.GENERATIONS: f"reached the limit of {self.max_generations} generations",
            Exit.TIME: "reached the time limit",
            Exit.FITNESS_LIMIT: "reached the fitness limit",
            Exit.CALLBACK: "the callback asked to stop",
            Exit.STALL: f"the best score stalled for {self.max_stall} generations",
        }[flag]

    def breed(self) -> None:
        toolbox, paired = self._toolbox, 2 * self.crossovers
        self.generation += 1
        chosen = toolbox.select(toolbox.scale(self.ranking), paired + self.mutants)
        parents = self.population[chosen]
        self.population = np.concatenate(
            [
                self.population[self.ranking[: self.elites]],
                toolbox.mate(parents[:paired]),
                toolbox.mutate(parents[paired:], self.generation / self.max_generations),
            ]
        )

    def _stalled(self) -> bool:
        if self.generation <= self.max_stall:
            return False
        then, now = self.best_costs[-1 - self.max_stall], self.best_costs[-1]
        change = abs(then - now) / (self.max_stall * max(1, abs(now)))
        return then == now or change <= self._tolerance  # equal infinities have no difference
