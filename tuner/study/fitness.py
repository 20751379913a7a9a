"""The fitness that a study's settings name, with the caches that it needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import compress

from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.networks.cache import BATCH, pooled_layers
from tuner.descriptors.validity import is_valid
from tuner.parallel import Workers
from tuner.progress import counter
from tuner.records import StudyRecord
from tuner.scoring.cache import BlockCache, Metric
from tuner.scoring.cross_validation import CAUTIOUS, CrossValidation
from tuner.scoring.distances import pair_distances
from tuner.scoring.fitness import Fitness, NeighbourFitness, Score
from tuner.scoring.kept import KeptTriangles
from tuner.search.recipes import untuned_recipes
from tuner.space import Params
from tuner.study.store import Store
from tuner.study.tuning_set import TuningSet


@dataclass
class TuningFitness:
    """The `Fitness` that a study's settings name. Nothing is prepared until it scores a point."""

    record: StudyRecord
    descriptor: Descriptor
    tuning: TuningSet
    workers: Workers
    expected_points: int = 0  # of the search; see `BlockCache.expect`
    store: Store | None = None  # whose other studies may share the image work

    def __call__(self, points: Sequence[Params]) -> list[Score]:
        """An invalid point gets the worst score."""
        valid = [is_valid(self.descriptor, point) for point in points]
        scores = iter(self._fitness(list(compress(points, valid))) if any(valid) else ())
        return [next(scores) if own else Score(-math.inf, {}) for own in valid]

    @cached_property
    def _fitness(self) -> Fitness:
        settings, space, descriptor = self.record.settings, self.record.space, self.descriptor
        samples, views = self.tuning.samples, self.tuning.views
        self._run_network()
        if settings.objective == "laplacian":
            from tuner.scoring.laplacian import LaplacianFitness  # SciPy's arrays load slowly

            return LaplacianFitness(descriptor, space, samples, views, self.workers)
        rules = settings.across_conditions, settings.across_groups
        if settings.objective != CAUTIOUS and space.names == descriptor.space.names:
            distances = self._cache(pair_distances)
            return NeighbourFitness(descriptor, distances, samples, settings.objective, *rules)
        untuned = untuned_recipes(descriptor, space, settings.one_group)
        return CrossValidation(
            descriptor, cache(self._cache), samples, rules, settings.seed, settings.objective,
            [*map(space.rounded, untuned)], self.workers,
        )  # fmt: skip

    def _cache(self, metric: Metric) -> BlockCache:
        space, descriptor, views = self.record.space, self.descriptor, self.tuning.views
        disk = None
        if self.store and all(d.values for d in space.dimensions):  # continuous ones never recur
            owner = f"{self.store.display} {descriptor.name} {descriptor.network} {metric.__name__}"
            disk = KeptTriangles(owner, views, fresh=not self.store.names())
        source = self.tuning if self.tuning.shared else None
        distances = BlockCache(views, self.workers, disk=disk, source=source, metric=metric)
        distances.expect(descriptor.blocks, space, self.expected_points)
        return distances

    def _run_network(self) -> None:
        """Its blocks would do so themselves, but for minutes and with no sign of progress."""
        if (network := self.descriptor.network) and self.workers.local is self.workers:
            views = self.tuning.shared.views if self.tuning.shared else self.tuning.views
            advance = counter(self.workers.progress, "Running the network", len(views))
            for start in range(0, len(views), BATCH):
                pooled_layers(network, batch := views[start : start + BATCH])
                advance(len(batch))
