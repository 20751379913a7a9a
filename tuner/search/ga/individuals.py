"""DEAP individuals: lists of genes with a `fitness`.

They are plain classes, since those of `deap.creator` are global and do not unpickle in new workers.
"""

from collections.abc import Iterable

from deap import base

from tuner.space import Params


class _Fitness(base.Fitness):
    def __init__(self, values: tuple[float, ...] = ()) -> None:
        # DEAP's own would check the class's weights again for each instance, which is slow.
        if values:
            self.values = values


class FitnessMin(_Fitness):
    weights = (-1.0,)


class FitnessMax(_Fitness):
    weights = (1.0,)


class Individual(list[float]):
    expectation: FitnessMax  # its share of the parents, which follows from its rank
    params: Params | None = None  # in a study, what its genes stand for

    def __init__(self, genes: Iterable[float], fitness: base.Fitness) -> None:
        super().__init__(genes)
        self.fitness = fitness

    def __deepcopy__(self, memo: dict[int, object] | None = None) -> "Individual":
        """The generic copy would visit every gene."""
        clone = Individual(self, type(self.fitness)())
        clone.fitness.wvalues, clone.params = self.fitness.wvalues, self.params
        return clone
