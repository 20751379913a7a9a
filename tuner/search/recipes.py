"""The search of `tuner auto`: the untuned recipe, a few very different ones, then single steps."""

from collections.abc import Sequence

from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.networks import EARLY_WEIGHT, LATE_WEIGHT
from tuner.descriptors.validity import valid_middle
from tuner.scoring.classifier_choice import CLASSIFIER, NEAREST, REGULARISATION
from tuner.search.coordinate import CoordinateSearch, Proposals
from tuner.space import Params, Space

# With no more errors than this, even a faultless rival's gain would be within noise.
_FEW_ERRORS = 9
_NETWORK = (EARLY_WEIGHT, LATE_WEIGHT)
_MOST_FAMILIES = 12  # that are each tried alone


def _weights(descriptor: Descriptor) -> list[str]:
    return list(dict.fromkeys(b.record.weight for b in descriptor.blocks if b.record.weight))


def _keeping(kept: Sequence[str], descriptor: Descriptor, space: Space) -> Params:
    """The middle of the space, without the other families as far as its ranges allow."""
    middle = valid_middle(descriptor, space)
    if not any(middle[name] for name in kept):
        return middle
    dropped = (name for name in _weights(descriptor) if name not in kept)
    return middle | {name: 0.0 for name in dropped if 0 in (space[name].values or ())}


def untuned_recipe(descriptor: Descriptor, space: Space, one_group: bool) -> Params:
    """Where one specimen must stand for a class, a network's late layers do best on their own."""
    if one_group and descriptor.network:
        return _keeping([LATE_WEIGHT], descriptor, space)
    return valid_middle(descriptor, space)


class RecipeSearch(CoordinateSearch):
    """For the cautious accuracy on so many `images`.

    With `one_group` in most classes, no fold can show a new specimen, and nothing is searched.
    """

    def __init__(
        self, descriptor: Descriptor, space: Space, seed: int, images: int, one_group: bool
    ) -> None:
        self._descriptor, self._images, self._one_group = descriptor, images, one_group
        super().__init__(space, seed, [block.record for block in descriptor.blocks])
        self.batches += 1

    def _search(self) -> Proposals:
        start = untuned_recipe(self._descriptor, self._space, self._one_group)
        if self._one_group:
            yield [start]
            return "not tuned: most classes have one group, so no fold can show a new one"
        rivals = [start | {CLASSIFIER.name: name} for name in self._other_classifiers(start)]
        # 1-NN costs next to nothing, so it is shown even where it cannot win.
        first = [start, *(point for point in rivals if point[CLASSIFIER.name] == NEAREST)]
        scores = list((yield first))
        if (100 - scores[0]) * self._images <= 100 * _FEW_ERRORS:
            return "the untuned recipe leaves no room for a gain beyond noise"
        if second := [point for point in (*rivals, *self._parts()) if point not in first]:
            scores += yield second
        best = max(scores)
        return (yield from self._climb([*first, *second][scores.index(best)], best))

    def _other_classifiers(self, start: Params) -> list[str]:
        if CLASSIFIER not in self._space.dimensions:
            return []
        return [str(name) for name in CLASSIFIER.values if name != start[CLASSIFIER.name]]

    def _parts(self) -> list[Params]:
        """Single steps seldom gain beyond noise, so these go far: each part and family alone."""
        weights = _weights(self._descriptor)
        parts = [[name] for name in weights] if len(weights) <= _MOST_FAMILIES else []
        if self._descriptor.network:
            parts += [list(_NETWORK), [name for name in weights if name not in _NETWORK]]
        return [_keeping(kept, self._descriptor, self._space) for kept in parts]

    def _matters(self, point: Params, name: str) -> bool:
        users = [classifier for classifier, own in REGULARISATION.items() if own.name == name]
        if users and CLASSIFIER in self._space.dimensions:
            return point[CLASSIFIER.name] in users
        return super()._matters(point, name)
