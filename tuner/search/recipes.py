"""The search of `tuner auto`: the untuned recipe, a few very different ones, then single steps."""

from collections.abc import Sequence

from tuner.classifier_names import NEAREST
from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.networks import EARLY_WEIGHT, LATE_WEIGHT
from tuner.descriptors.validity import valid_middle
from tuner.scoring.classifier_choice import CLASSIFIER, REGULARISATION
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


def _parts(descriptor: Descriptor, space: Space) -> list[Params]:
    """Any network alone, and the rest without it."""
    if not descriptor.network:
        return []
    rest = [name for name in _weights(descriptor) if name not in _NETWORK]
    return [_keeping(kept, descriptor, space) for kept in (_NETWORK, rest)]


def untuned_recipes(descriptor: Descriptor, space: Space, one_group: bool) -> list[Params]:
    """The most accurate of these, or the first of equals, is what a trial has to beat beyond noise.

    Where one specimen must stand for a class, a network's late layers do best on their own.
    """
    if one_group and descriptor.network:
        return [_keeping([LATE_WEIGHT], descriptor, space)]
    return [valid_middle(descriptor, space), *_parts(descriptor, space)]


class RecipeSearch(CoordinateSearch):
    """For the cautious accuracy on so many `images`.

    With `one_group` in most classes, no fold can show a new specimen, so nothing is searched. The
    folds can still show that a network does not suit the images at all.
    """

    def __init__(
        self, descriptor: Descriptor, space: Space, seed: int, images: int, one_group: bool
    ) -> None:
        self._descriptor, self._images, self._one_group = descriptor, images, one_group
        super().__init__(space, seed, [block.record for block in descriptor.blocks])
        self.batches += 1

    def _search(self) -> Proposals:
        descriptor, space = self._descriptor, self._space
        tried = untuned_recipes(descriptor, space, self._one_group)
        if self._one_group:
            yield (
                [*tried, *untuned_recipes(descriptor, space, False)]
                if descriptor.network
                else tried
            )
            return "not tuned: most classes have one group, so no fold can show a new one"
        untuned = len(tried)
        # 1-NN costs next to nothing, so it is shown even where it cannot win.
        tried += [
            tried[0] | {CLASSIFIER.name: n} for n in self._other_classifiers() if n == NEAREST
        ]
        scores = list((yield tried))
        score = max(scores[:untuned])
        if (100 - score) * self._images <= 100 * _FEW_ERRORS:
            return "the untuned recipe leaves no room for a gain beyond noise"
        start = tried[scores.index(score)]
        rivals = [start | {CLASSIFIER.name: name} for name in self._other_classifiers()]
        if rivals := [point for point in (*rivals, *self._families()) if point not in tried]:
            scores += yield rivals
        score = max(scores)
        return (yield from self._climb([*tried, *rivals][scores.index(score)], score))

    def _other_classifiers(self) -> list[str]:
        if CLASSIFIER not in self._space.dimensions:
            return []
        return [str(name) for name in CLASSIFIER.values if name != CLASSIFIER.decode(0.5)]

    def _families(self) -> list[Params]:
        """Single steps seldom gain beyond noise, so these go far: each family alone."""
        weights = _weights(self._descriptor)
        if len(weights) > _MOST_FAMILIES:
            return []
        return [_keeping([name], self._descriptor, self._space) for name in weights]

    def _matters(self, point: Params, name: str) -> bool:
        if name not in self._descriptor.space.names and name != CLASSIFIER.name:
            return REGULARISATION.get(str(point[CLASSIFIER.name]), CLASSIFIER).name == name
        return super()._matters(point, name)
