"""`tuner.ga`: MATLAB's genetic algorithm, to minimise any Python function."""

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
    """The state of a run of `tuner.ga`: its result, or what its callback sees on the way.

    Attributes:
        x: The best individual of the last generation, with shape (nvars,).
        fun: The function's value at `x`.
        generations: How many generations were bred after the initial one.
        evaluations: How many times the function was called.
        population: The last generation, with shape (population_size, nvars).
        scores: The function's value for each of its rows.
        logbook: DEAP's log of the run. It prints as a table with a row for each generation.
        exit_flag: Why the run stopped, in MATLAB's numbers: 0 for `max_generations`, 1 for a stall,
            5 for `fitness_limit`, -1 for the callback and -5 for `max_time`. None until it stops.
        message: The same in words.

    Example:
        >>> result = tuner.ga(lambda x: x @ x, 2, max_generations=10)
        >>> result.exit_flag, result.message, len(result.best)
        (0, 'reached the limit of 10 generations', 11)
    """

    x: Floats
    fun: float
    generations: int
    evaluations: int
    population: Floats = field(repr=False)
    scores: Floats = field(repr=False)
    logbook: "Logbook" = field(repr=False)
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
    """Minimises a function of unbounded reals, as MATLAB's `rng(seed); ga(fun, nvars)` does.

    Args:
        fun: Takes an array of `nvars` numbers and returns one number. NaN counts as the worst.
        nvars: The number of variables.
        seed: Seeds the random numbers, from 0 to 2**32 - 1.
        max_generations: The most generations after the initial one. None means 100 * `nvars`.
        max_stall_generations: Stops once the best value has stalled for this many generations.
        population_size: The individuals in a generation. None means 50, or 200 if `nvars` > 5.
        elite_count: How many of the best survive unchanged. None means 5 %, rounded up.
        crossover_fraction: The share of the other children that come from crossover, from 0 to 1.
            The rest come from mutation.
        function_tolerance: The best value has stalled if its mean relative change in a generation
            is no more than this.
        fitness_limit: Stops once the best value is this or less. None means no limit.
        max_time: Stops after the generation in which this many seconds have passed.
        initial_range: (low, high), each a number or one number for each variable. It sets the
            initial population and the size of mutations, and is not a bound.
        callback: Called with a `GaResult` after each generation. Returning True stops the run.

    Returns:
        A `GaResult`. `x` is the best individual of the last generation, `fun` is its value, and
        `message` says why the run stopped.

    Raises:
        TunerError: An argument has the wrong type or is out of range, or `fun` returns anything but
            one real number.

    Example:
        >>> result = tuner.ga(lambda x: (x[0] - 3) ** 2 + (x[1] + 1) ** 2, nvars=2)
        >>> result.x.round().tolist()
        [3.0, -1.0]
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
