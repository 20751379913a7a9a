"""MATLAB's genetic algorithm as a `Search`, which tunes the parameters of a space."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from tuner.arguments import real_number
from tuner.records import GaOptions
from tuner.search.base import ONE_POINT
from tuner.search.ga.evolution import Evolution
from tuner.space import Params, Space


class GaSearch:
    """One gene per free dimension. It maximises, so `fitness_limit` is a score to reach."""

    def __init__(self, space: Space, seed: int, options: GaOptions) -> None:
        if options.fitness_limit is not None:
            limit = real_number("fitness_limit", options.fitness_limit)
            options = replace(options, fitness_limit=-limit)
        self._space = space
        self._run = run = Evolution(max(len(space.free), 1), seed, options, initial_range=(0, 1))
        shortest = min(run.max_generations, run.max_stall + 1)
        self.batches = run.max_generations + 1 if space.free else 1
        self.expected_points = run.size + run.mutants * shortest if space.free else 1
        self.stop_reason: str | None = None

    def ask(self) -> list[Params]:
        if self.stop_reason:
            return []
        if not self._space.free:
            return [self._space.middle()]
        # Genes are unbounded. Folding them into [0, 1] leaves MATLAB's algorithm untouched.
        units = 1 - np.abs(self._run.population % 2 - 1)
        return [self._space.decode(point) for point in units.tolist()]

    def tell(self, scores: Sequence[float]) -> None:
        if not self._space.free:
            self.stop_reason = ONE_POINT
            return
        self._run.tell(-np.array(scores, dtype=float))
        flag = self._run.exit()
        if flag is None:
            self._run.breed()
        else:
            self.stop_reason = self._run.describe(flag)
