"""What a run of the genetic algorithm shows of itself."""

from dataclasses import dataclass, field

import numpy as np
from deap.tools import HallOfFame, Logbook

from tuner.records import Displayed
from tuner.search.ga.stream import Floats


@dataclass(frozen=True, eq=False, repr=False)
class GaResult(Displayed):
    """The state of a run of the genetic algorithm: its result, or what a callback sees on the way.

    Attributes:
        x: The best individual of the last generation, with shape (nvars,).
        fun: The function's value at `x`.
        generations: How many generations were bred after the initial one.
        evaluations: How many times the function was called.
        population: The last generation, with shape (population_size, nvars).
        scores: The function's value for each of its rows.
        logbook: DEAP's log of the run. It prints as a table with a row for each generation.
        hall_of_fame: DEAP's `HallOfFame` of the ten best distinct individuals so far, the best
            first. Each is a list of genes with a `fitness`, and in a study with its `params`.
        exit_flag: Why the run stopped, in MATLAB's numbers: 0 for `max_generations`, 1 for a stall,
            5 for `fitness_limit`, -1 for the callback and -5 for `max_time`. None until it stops.
        message: The same in words.

    Example:
        >>> result = tuner.ga(lambda x: x @ x, 2, max_generations=10)
        >>> result.exit_flag, result.message, len(result.best)
        (0, 'reached the limit of 10 generations', 11)
        >>> result.hall_of_fame[0].fitness.values == (result.fun,)
        True
    """

    x: Floats
    fun: float
    generations: int
    evaluations: int
    population: Floats = field(repr=False)
    scores: Floats = field(repr=False)
    logbook: Logbook = field(repr=False)
    hall_of_fame: HallOfFame = field(repr=False)
    exit_flag: int | None = None
    message: str | None = None

    @property
    def best(self) -> Floats:
        """The best score of each generation, from generation 0."""
        return np.array(self.logbook.select("best"))

    @property
    def mean(self) -> Floats:
        """The mean of the finite scores of each generation, from generation 0."""
        return np.array(self.logbook.select("mean"))
