"""`tuner.ga`: MATLAB's genetic algorithm, to minimise any Python function."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tuner.arguments import check_type, real_number
from tuner.errors import TunerError
from tuner.records import GaOptions
from tuner.search.ga.evolution import Evolution, checked_nvars
from tuner.search.ga.individuals import Individual
from tuner.search.ga.ranges import checked_bounds
from tuner.search.ga.result import GaResult
from tuner.search.ga.stream import Floats

BOUNDED = "; with bounds, a run does not follow MATLAB's random stream"


def _cost(fun: Callable[[Floats], float], individual: Individual) -> tuple[float]:
    value = fun(np.array(individual))
    if isinstance(value, float):
        return (float(value),)
    number = np.asarray(value)
    if number.size != 1 or number.dtype.kind not in "biuf":
        raise TunerError(f"fun must return one real number, but gave {value!r} for {individual}.")
    return (float(number.item()),)


def _asks_to_stop(callback: Callable[[GaResult], object], state: GaResult) -> bool:
    """Only True stops a run. MATLAB's `OutputFcn` returns its state in order to go on."""
    answer = callback(state)
    if isinstance(answer, bool | np.bool_):
        return bool(answer)
    if answer is None or answer is state:
        return False
    raise TunerError(
        "callback must return True to stop the run, or else None, False or the state that it was "
        f"given, not {type(answer).__name__}. It cannot change the state or the options."
    )


def ga(
    fun: Callable[[Floats], float],
    nvars: int,
    *,
    lb: ArrayLike | None = None,
    ub: ArrayLike | None = None,
    seed: int = 0,
    max_generations: float | None = None,
    max_stall_generations: float = 50,
    population_size: float | None = None,
    elite_count: float | None = None,
    crossover_fraction: float = 0.8,
    function_tolerance: float = 1e-6,
    fitness_limit: float | None = None,
    max_time: float = math.inf,
    initial_range: ArrayLike | None = None,
    initial_population: ArrayLike | None = None,
    selection: str | Callable[..., Any] | None = None,
    crossover: str | Callable[..., Any] | None = None,
    mutation: str | Callable[..., Any] | None = None,
    map: Callable[..., Iterable[Any]] = map,
    callback: Callable[[GaResult], object] | None = None,
) -> GaResult:
    """Minimises a function of real numbers, as MATLAB's `rng(seed); ga(fun, nvars)` does.

    Every option is a keyword, since MATLAB's third and fourth arguments are linear constraints.
    A count may be written as 50.0 or 1e3.

    Args:
        fun: Takes an array of `nvars` numbers and returns one number. NaN counts as the worst.
        nvars: The number of variables.
        lb, ub: The lower and upper bounds: a number, or one for each variable, with infinity for
            none. A bounded run does not follow MATLAB's random stream, since MATLAB then mutates by
            an unpublished rule. Here a child that falls outside is brought back.
        seed: Seeds the random numbers, from 0 to 2**32 - 1.
        max_generations: The most generations after the initial one. None means 100 * `nvars`.
            With infinity, mutations never narrow.
        max_stall_generations: Stops once the best value has stalled for this many generations,
            which may be infinity.
        population_size: The individuals in a generation. None means 50, or 200 if `nvars` > 5.
        elite_count: How many of the best survive unchanged. None means 5 %, rounded up.
        crossover_fraction: The share of the other children that come from crossover, from 0 to 1.
            The rest come from mutation.
        function_tolerance: The best value has stalled if its mean relative change in a generation
            is no more than this.
        fitness_limit: Stops once the best value is this or less. None means no limit.
        max_time: Stops after the generation in which this many seconds have passed.
        initial_range: (low, high), each a number or one number for each variable. It sets the
            initial population and the size of mutations, and is not a bound. None means the
            bounds, or else -10 to 10.
        initial_population: Rows with which the initial population begins. The rest are drawn.
        selection, crossover, mutation: Operators in place of MATLAB's, as for `GaOptions`.
        map: The DEAP toolbox's `map`, which evaluates a generation. Give a pool's for parallel
            evaluation.
        callback: Called with a `GaResult` after each generation. Returning True stops the run, and
            None, False or that state lets it go on.

    Returns:
        A `GaResult`. `x` is the best individual of the last generation, `fun` is its value, and
        `message` says why the run stopped.

    Raises:
        TunerError: An argument has the wrong type or is out of range, nothing would stop the run,
            or `fun`, `callback` or an operator returns something else than it should.

    Example:
        >>> result = tuner.ga(lambda x: (x[0] - 3) ** 2 + (x[1] + 1) ** 2, nvars=2)
        >>> result.x.round().tolist()
        [3.0, -1.0]
        >>> tuner.ga(lambda x: x @ x, 2, lb=[1, 2]).x.tolist()
        [1.0, 2.0]
    """
    check_type("fun", fun, Callable)
    check_type("map", map, Callable)
    check_type("callback", callback, Callable | None)
    deadline = time.monotonic() + real_number("max_time", max_time, 0)
    counts: dict[str, Any] = {
        "population_size": population_size,
        "max_generations": max_generations,
        "max_stall_generations": max_stall_generations,
        "elite_count": elite_count,
    }
    options = GaOptions(
        **counts, crossover_fraction=crossover_fraction, function_tolerance=function_tolerance,
        fitness_limit=fitness_limit, selection=selection, crossover=crossover, mutation=mutation,
    )  # fmt: skip
    nvars = checked_nvars(nvars)
    bounds = checked_bounds(lb, ub, nvars)
    run = Evolution(
        nvars, seed, options, initial_range, bounds=bounds, initial_population=initial_population
    )
    endless = min(run.max_generations, run.max_stall, deadline) == math.inf
    if endless and callback is None and fitness_limit in (None, -math.inf):
        raise TunerError(
            "With max_generations and max_stall_generations infinite, nothing would stop the run. "
            "Give max_time, fitness_limit or a callback."
        )
    run.toolbox.register("evaluate", _cost, fun)
    run.toolbox.register("map", map)
    while True:
        run.evaluate()
        asked = callback is not None and _asks_to_stop(callback, run.state())
        flag = run.exit(out_of_time=time.monotonic() >= deadline, asked=asked)
        if flag is not None:
            result = run.state(flag)
            return replace(result, message=f"{result.message}{BOUNDED}") if bounds else result
        run.breed()
