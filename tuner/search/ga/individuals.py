"""DEAP individuals: lists of genes with a `fitness`.

They are plain classes, since those of `deap.creator` are global and do not unpickle in new workers.
"""

from collections.abc import Iterable
from copy import deepcopy

from deap import base

from tuner.space import Params


class FitnessMin(base.Fitness):
    weights = (-1.0,)


class FitnessMax(base.Fitness):
    weights = (1.0,)


class Individual(list[float]):
    expectation: FitnessMax  # its share of the parents, which follows from its rank
    params: Params | None = None  # in a study, what its genes stand for

    def __init__(self, genes: Iterable[float], fitness: base.Fitness) -> None:
        super().__init__(genes)
        self.fitness = fitness

    def __deepcopy__(self, memo: dict[int, object]) -> "Individual":
        """What the toolbox's `clone` calls. The generic copy would visit every gene."""
        clone = Individual(self, deepcopy(self.fitness))
        clone.params = self.params
        return clone
