"""The searches and fitnesses that settings name."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tuner.datasets.model import Sample
from tuner.descriptors.model import Descriptor, Term, View
from tuner.descriptors.whitening import learn_whitening
from tuner.errors import unknown
from tuner.parallel import Workers
from tuner.progress import Progress
from tuner.records import BlockRecord, GaOptions, Settings, StudyRecord, Whitening
from tuner.scoring.cache import BlockCache
from tuner.scoring.fitness import NEIGHBOUR_OBJECTIVES, Fitness, NeighbourFitness
from tuner.scoring.shelf import Shelf
from tuner.search.protocol import Search
from tuner.space import Space
from tuner.study.store import Store

SEARCHES = ("ga", "tpe", "random", "grid", "auto")
OBJECTIVES = (*NEIGHBOUR_OBJECTIVES, "laplacian")
DEFAULT_TRIALS = {"tpe": 400, "random": 2000}


class Defaults(NamedTuple):
    descriptor: str
    objective: str
    per_class: int | None


PAPER_DEFAULTS = Defaults("eclmp", "accuracy", 2)
AUTO_DEFAULTS = Defaults("wide", "separation", None)


def make_search(
    settings: Settings, space: Space, trials: int | None, blocks: Sequence[BlockRecord]
) -> Search:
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
        case "auto":
            from tuner.search.coordinate import CoordinateSearch

            return CoordinateSearch(space, seed, blocks)
    raise unknown("search", settings.search, SEARCHES)


def make_fitness(
    record: StudyRecord,
    descriptor: Descriptor,
    samples: Sequence[Sample],
    views: Sequence[View],
    expected_points: int,
    workers: Workers,
    progress: Progress,
    store: Store | None = None,
) -> Fitness:
    """The image work is shared with the other studies of the `store`, if one is given."""
    settings = record.settings
    if settings.objective == "laplacian":
        from tuner.scoring.laplacian import LaplacianFitness

        return LaplacianFitness(descriptor, record.space, samples, views, workers, progress)
    shelf = None
    # Continuous values never recur, and a user's function may change in ways that we cannot see.
    if store and not descriptor.function and all(d.values for d in record.space.dimensions):
        shelf = Shelf(f"{store.display} {descriptor.name}", views, fresh=not store.names())
    cache = BlockCache(views, workers, progress, shelf=shelf)
    cache.expect(descriptor.blocks, record.space, expected_points)
    return NeighbourFitness(
        descriptor,
        cache,
        samples,
        settings.objective,
        settings.across_conditions,
        settings.across_groups,
    )


def contributions(record: StudyRecord, fitness: Callable[[], Fitness]) -> dict[str, float]:
    """Per kept block that has a weight, the score that is lost when it alone is dropped."""
    params, score = record.params or {}, record.tuning_score or 0
    without = {
        b.name: params | {b.weight: 0} for b in record.blocks if b.weight and params[b.weight]
    }
    if not without or record.settings.objective not in NEIGHBOUR_OBJECTIVES:
        return {}
    scores = fitness()(list(without.values()))
    return {name: score - left.value for name, left in zip(without, scores, strict=True)}


def whitenings(
    record: StudyRecord,
    descriptor: Descriptor,
    samples: Sequence[Sample],
    views: Sequence[View],
    workers: Workers,
    progress: Progress,
) -> dict[str, Whitening]:
    """For the covariance blocks that `auto` kept.

    They are learned after the search, whose fitness would be flattered on the images that they fit.
    """
    if record.settings.search != "auto":
        return {}
    from tuner.descriptors.covariances import CovarianceBlock

    terms = descriptor.terms(record.params or {})
    terms = [term for term in terms if isinstance(term.block, CovarianceBlock)]
    labels, groups = [s.label for s in samples], [s.group for s in samples]

    def learn(term: Term) -> tuple[str, Whitening]:
        [vectors] = term.block.describe(views, [term.setting])
        return term.block.record.name, learn_whitening(vectors.dense(), labels, groups)

    learned = {}
    for name, whitening in workers.local.map(learn, terms):
        learned[name] = whitening
        progress("Whitening", len(learned), len(terms))
    return learned
