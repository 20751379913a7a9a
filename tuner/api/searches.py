"""The searches and fitnesses that settings name."""

from collections.abc import Sequence

from tuner.datasets.model import Sample
from tuner.descriptors.model import Descriptor, View
from tuner.errors import unknown
from tuner.parallel import Workers
from tuner.progress import Progress
from tuner.records import GaOptions, Settings, StudyRecord
from tuner.scoring.cache import BlockCache
from tuner.scoring.fitness import NEIGHBOUR_OBJECTIVES, Fitness, NeighbourFitness
from tuner.search.protocol import Search
from tuner.space import Space

SEARCHES = ("ga", "tpe", "random", "grid")
OBJECTIVES = (*NEIGHBOUR_OBJECTIVES, "laplacian")
DEFAULT_TRIALS = {"tpe": 400, "random": 2000}


def make_search(settings: Settings, space: Space, trials: int | None) -> Search:
    seed = settings.search_seed
    match settings.search:
        case "ga":
            from tuner.search.ga import GaSearch

            return GaSearch(space, seed, settings.ga or GaOptions())
        case "tpe":
            from tuner.search.tpe import TpeSearch

            return TpeSearch(space, seed, trials or 0)
        case "random":
            from tuner.search.random import RandomSearch

            return RandomSearch(space, seed, trials or 0)
        case "grid":
            from tuner.search.grid import GridSearch

            return GridSearch(space)
    raise unknown("search", settings.search, SEARCHES)


def make_fitness(
    record: StudyRecord,
    descriptor: Descriptor,
    samples: Sequence[Sample],
    views: Sequence[View],
    expected_points: int,
    workers: Workers,
    progress: Progress,
) -> Fitness:
    settings = record.settings
    if settings.objective == "laplacian":
        from tuner.scoring.laplacian import LaplacianFitness

        return LaplacianFitness(descriptor, record.space, samples, views, workers, progress)
    cache = BlockCache(views, workers, progress)
    cache.expect(descriptor.blocks, record.space, expected_points)
    return NeighbourFitness(
        descriptor, cache, samples, settings.objective, settings.across_conditions
    )
