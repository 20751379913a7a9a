"""MATLAB's `ga` on any function."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from tuner.arguments import real_number
from tuner.errors import TunerError
from tuner.records import GaOptions
from tuner.search.ga.evolution import Evolution
from tuner.search.ga.stream import Floats

if TYPE_CHECKING:
    from deap.tools import Logbook


@dataclass(frozen=True, eq=False)
class GaResult:
    """A run as it stands. `exit_flag` and `message` are None until it has stopped."""

    x: Floats
    fun: float
    generations: int
    evaluations: int
    population: Floats = field(repr=False)  # (population_size, nvars)
    scores: Floats = field(repr=False)
    logbook: "Logbook" = field(repr=False)  # prints as a table, one row a generation
    exit_flag: int | None = None
    message: str | None = None

    @property
    def best(self) -> Floats:
        """The best score of each generation, from generation 0."""
        return np.array(self.logbook.select("best"))

    @property
    def mean(self) -> Floats:
        """The mean score of each generation, from generation 0."""
        return np.array(self.logbook.select("mean"))


def _cost(fun: Callable[[Floats], float], x: Floats) -> float:
    value = fun(x.copy())
    number = np.asarray(value)
    if number.size != 1 or number.dtype.kind not in "biuf":
        raise TunerError(f"fun must return one real number, but gave {value!r} for {x}.")
    return float(number.item())


def ga(
    fun: Callable[[Floats], float],
    nvars: int,
    seed: int = 0,
    max_generations: int | None = None,
    max_stall_generations: int = 50,
    *,
    population_size: int | None = None,
    elite_count: int | None = None,
    crossover_fraction: float = 0.8,
    function_tolerance: float = 1e-6,
    fitness_limit: float | None = None,
    max_time: float = math.inf,
    initial_range: ArrayLike = (-10, 10),
    callback: Callable[[GaResult], bool | None] | None = None,
) -> GaResult:
    """Minimises `fun`, a function of `nvars` unbounded reals, as `rng(seed); ga(fun, nvars)` does.

    None stands for MATLAB's default. `initial_range` is (low, high), as numbers or with one entry
    per variable; it sets the start and the mutation width, and is no bound. `max_time` is in
    seconds. `callback` sees the run after each generation, and stops it by returning True.
    """
    from deap.tools import Logbook  # slow to import, and a study has no use for it

    if not callable(fun) or not (callback is None or callable(callback)):
        raise TunerError("fun, and callback if it is given, must be functions.")
    deadline = time.monotonic() + real_number("max_time", max_time, 0)
    options = GaOptions(
        population_size=population_size,
        max_generations=max_generations,
        max_stall_generations=max_stall_generations,
        elite_count=elite_count,
        crossover_fraction=crossover_fraction,
        function_tolerance=function_tolerance,
        fitness_limit=fitness_limit,
    )
    run = Evolution(nvars, seed, options, initial_range)
    logbook = Logbook()
    logbook.header = ("generation", "evaluations", "best", "mean")
    while True:
        costs = np.array([_cost(fun, x) for x in run.population])
        run.tell(costs)
        state = GaResult(
            x=run.population[run.ranking[0]].copy(),
            fun=run.best_costs[-1],
            generations=run.generation,
            evaluations=run.size * (run.generation + 1),
            population=run.population.copy(),
            scores=costs,
            logbook=logbook,
        )
        logbook.record(
            generation=state.generations,
            evaluations=state.evaluations,
            best=state.fun,
            mean=sum(costs.tolist()) / run.size,
        )
        asked = bool(callback and callback(state))
        flag = run.exit(out_of_time=time.monotonic() >= deadline, asked=asked)
        if flag is not None:
            return replace(state, exit_flag=int(flag), message=run.describe(flag))
        run.breed()
