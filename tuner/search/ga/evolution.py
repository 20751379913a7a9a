"""One run of MATLAB's genetic algorithm, `ga`, made of DEAP's parts."""

import math
import random
from collections.abc import Sequence
from contextlib import nullcontext
from enum import IntEnum
from typing import Any

import numpy as np
from deap import base, tools
from numpy.typing import ArrayLike

from tuner.arguments import checked_seed, int_if_whole, real_number, whole_number
from tuner.errors import TunerError
from tuner.records import GaOptions
from tuner.search.ga import operators
from tuner.search.ga.individuals import FitnessMax, FitnessMin, Individual
from tuner.search.ga.ranges import Range, starting_range
from tuner.search.ga.result import GaResult
from tuner.search.ga.stream import Floats, MatlabStream
from tuner.search.ga.swapped import Swapped, seeded_globals

MAX_GENES = 10_000_000  # in one population
HALL_OF_FAME_SIZE = 10
BOUND_MARGIN = 0.05  # of the initial range


class Exit(IntEnum):
    """MATLAB's exit flags."""

    GENERATIONS = 0
    STALL = 1
    FITNESS_LIMIT = 5
    CALLBACK = -1
    TIME = -5


def _count(name: str, value: object, least: int, most: float = math.inf) -> int:
    """In MATLAB every number is a double, so 50.0 and 1e3 are counts too."""
    return whole_number(name, int_if_whole(value), least, most)


def _limit(name: str, value: object) -> Any:
    """A count, or infinity for no limit."""
    return math.inf if value == math.inf else _count(name, value, 1)


def checked_nvars(nvars: object) -> int:
    return _count("nvars", nvars, 1, MAX_GENES // 200)


def _given_or(value: float | None, default: float) -> float:
    return default if value is None else value


def _finite_mean(values: Sequence[float]) -> float:
    counted = [value for value in values if math.isfinite(value)] or values
    return sum(counted) / len(counted)


def _first_rows(given: ArrayLike | None, nvars: int, size: int) -> Floats:
    try:
        rows = np.array(() if given is None else given, dtype=float, ndmin=2)
        if rows.size == 0:
            return np.empty((0, nvars))
        if rows.shape[1:] == (nvars,) and len(rows) <= size and np.isfinite(rows).all():
            return rows
    except (TypeError, ValueError):
        pass
    raise TunerError(f"initial_population must be at most {size} rows of {nvars} finite numbers.")


def population_size(options: GaOptions, nvars: int) -> int:
    size = _given_or(options.population_size, 50 if nvars <= 5 else 200)
    return _count("population_size", size, 2, MAX_GENES // nvars)


class Evolution:
    """A run that its caller drives.

    Register "evaluate" in `toolbox`, and any other "map". Then for each generation call `evaluate`,
    and `breed` unless `exit` gives a reason to stop.
    """

    def __init__(
        self,
        nvars: int,
        seed: int,
        options: GaOptions,
        initial_range: ArrayLike | None,
        *,
        bounds: Range | None = None,
        initial_population: ArrayLike | None = None,
        maximise: bool = False,
    ) -> None:
        self._fitness_type = FitnessMax if maximise else FitnessMin
        self._sign = -1 if maximise else 1  # makes a cost of a score
        self._read_options(options, nvars)
        self._start, self._bounds = starting_range(initial_range, bounds, nvars), bounds
        seed = checked_seed(int_if_whole(seed))
        self._stream, self._global_seeds = MatlabStream(seed), random.Random(seed)
        self.swapped = {
            role: Swapped(role, given, self._start, bounds)
            for role, given in options.operators.items()
        }
        self.toolbox = self._make_toolbox()

        self.statistics = tools.Statistics(lambda individual: individual.fitness.values[0])
        self.statistics.register("best", max if maximise else min)
        self.statistics.register("mean", _finite_mean)
        self.logbook = tools.Logbook()
        self.logbook.header = ("generation", "evaluations", *self.statistics.fields)
        self.hall_of_fame = tools.HallOfFame(HALL_OF_FAME_SIZE)

        self.generation = 0
        self.population = self._first_population(_first_rows(initial_population, nvars, self.size))
        self._scores = np.empty(0)  # of the population last evaluated
        self._ranking = np.arange(self.size)  # of the same, best first

    def _read_options(self, options: GaOptions, nvars: int) -> None:
        self.size = population_size(options, nvars)
        elites = _given_or(options.elite_count, math.ceil(0.05 * self.size))
        self.elites = _count("elite_count", elites, 0, self.size - 1)
        fraction = real_number("crossover_fraction", options.crossover_fraction, 0, 1)
        # MATLAB rounds halves up, and Python's `round` does not.
        self.crossovers = math.floor(fraction * (self.size - self.elites) + 0.5)
        self.mutants = self.size - self.elites - self.crossovers
        self.max_generations = _limit("max_generations", options.generation_limit(nvars))
        self.max_stall = _limit("max_stall_generations", options.max_stall_generations)
        self._tolerance = real_number("function_tolerance", options.function_tolerance, 0)
        limit = _given_or(options.fitness_limit, -self._sign * math.inf)
        self._cost_limit = self._sign * real_number("fitness_limit", limit)

    def _make_toolbox(self) -> base.Toolbox:
        toolbox, stream = base.Toolbox(), self._stream
        toolbox.register("clone", Individual.__deepcopy__)
        toolbox.register("select", operators.select_stochastic_uniform, stream)
        toolbox.register("mate", operators.cross_scattered, stream)
        toolbox.register("mutate", self._mutate_less_as_the_run_goes_on)
        for role, alias in (("selection", "select"), ("crossover", "mate"), ("mutation", "mutate")):
            if own := self.swapped.get(role):
                toolbox.register(alias, own.select if role == "selection" else own.vary)
        return toolbox

    def _mutate_less_as_the_run_goes_on(self, individual: Individual) -> tuple[Individual]:
        left, (low, high) = 1 - self.generation / self.max_generations, self._start
        return operators.mutate_gaussian(self._stream, individual, left * (high - low))

    def _first_population(self, given: Floats) -> list[Individual]:
        if self._bounds and not np.array_equal(given, given.clip(*self._bounds)):
            raise TunerError("initial_population lies outside lb and ub.")
        low, high = self._start
        drawn = operators.create_uniform(self._stream, low, high - low, self.size - len(given))
        return self._individuals(np.concatenate([given, drawn]))

    def _individuals(self, genes: Floats) -> list[Individual]:
        margin = BOUND_MARGIN * (self._start.high - self._start.low)
        rows = self._bounds.confine(genes, margin) if self._bounds else genes
        return [Individual(row, self._fitness_type()) for row in rows.tolist()]

    def evaluate(self) -> None:
        """Scores the whole population, the elites too, as MATLAB did at the time of the paper."""
        toolbox, population = self.toolbox, self.population
        scores = [score for (score,) in toolbox.map(toolbox.evaluate, population)]
        if len(scores) != self.size:
            raise TunerError(f"map gave {len(scores)} results for {self.size} individuals.")
        self._scores = np.array(scores, dtype=float)
        # Stable, since ties are the rule when the score is an accuracy. NaN comes last.
        self._ranking = np.argsort(self._sign * self._scores, kind="stable")
        shares = operators.scale_by_rank(self._ranking).tolist()
        for individual, score, share in zip(population, scores, shares, strict=True):
            # DEAP compares fitnesses, and NaN is neither better nor worse than anything.
            individual.fitness.values = (self._sign * math.inf if math.isnan(score) else score,)
            individual.expectation = FitnessMax((share,))
        self.hall_of_fame.update(population)
        self.logbook.record(
            generation=self.generation,
            evaluations=self.size * (self.generation + 1),
            **self.statistics.compile(population),
        )

    def breed(self) -> None:
        """The next population is the elites, one child from each pair, and the mutants."""
        toolbox, paired = self.toolbox, 2 * self.crossovers
        self.generation += 1
        elites = [list(self.population[index]) for index in self._ranking[: self.elites]]
        with seeded_globals(self._global_seeds.getrandbits(32)) if self.swapped else nullcontext():
            chosen = toolbox.select(self.population, paired + self.mutants)
            parents = [toolbox.clone(chosen[i]) for i in self._stream.permutation(len(chosen))]
            crossed = [toolbox.mate(*parents[i : i + 2])[0] for i in range(0, paired, 2)]
            mutants = [toolbox.mutate(parent)[0] for parent in parents[paired:]]
        self.population = self._individuals(np.array(elites + crossed + mutants, dtype=float))

    def exit(self, *, out_of_time: bool = False, asked: bool = False) -> Exit | None:
        """Why the run ends with the generation last evaluated, if it does."""
        bred = self.generation > 0  # MATLAB tests its own rules only after a step
        rules = {
            Exit.GENERATIONS: self.generation >= self.max_generations,
            Exit.TIME: out_of_time,
            Exit.FITNESS_LIMIT: bred and self._sign * self.logbook[-1]["best"] <= self._cost_limit,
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

    def state(self, flag: Exit | None = None) -> GaResult:
        """Of the population last evaluated, before the next is bred."""
        population, best = np.array(self.population), self._ranking[0]
        return GaResult(
            x=population[best].copy(),
            fun=float(self._scores[best]),
            generations=self.generation,
            evaluations=self.size * (self.generation + 1),
            population=population,
            scores=self._scores.copy(),
            logbook=self.logbook,
            hall_of_fame=self.hall_of_fame,
            exit_flag=None if flag is None else int(flag),
            message=None if flag is None else self.describe(flag),
        )

    def _stalled(self) -> bool:
        if self.generation <= self.max_stall:
            return False
        then, now = self.logbook[-1 - self.max_stall]["best"], self.logbook[-1]["best"]
        change = abs(then - now) / (self.max_stall * max(1, abs(now)))
        return then == now or change <= self._tolerance  # equal infinities have no difference
