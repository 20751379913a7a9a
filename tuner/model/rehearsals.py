"""Lets each training image act as a new one, although a whitening was learned from it.

A whitening shrinks the very differences within classes that it was fitted to, so those images lie
far closer to each other than new ones will. It is therefore learned again without each fold.
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tuner.datasets.dataset import Sample
from tuner.datasets.folds import stratified_folds
from tuner.descriptors.descriptor import Term
from tuner.descriptors.vectors import Vectors
from tuner.descriptors.whitening import learn_whitening
from tuner.model.novelty import Rehearsal
from tuner.scoring.classifiers import NearestNeighbour
from tuner.scoring.features import Features

_FOLDS = 10


def _whitened_by(rows: np.ndarray, term: Term, raw: Vectors, samples: Sequence[Sample]) -> Vectors:
    labels, groups = [samples[i].label for i in rows], [samples[i].group for i in rows]
    whitening = learn_whitening(raw.take(rows).dense(), labels, groups)
    return term._replace(whitening=whitening).finish(raw)


def rehearsals(
    gallery: NearestNeighbour,
    terms: Sequence[Term],
    unwhitened: Features,
    samples: Sequence[Sample],
    groups: Sequence[Hashable],
    tuning_set: Collection[str],
) -> Iterator[Rehearsal]:
    """Each sample is unseen in one of them. `tuning_set` names those that were learned from."""
    seen = np.array([sample.name in tuning_set for sample in samples])
    if not (seen.any() and any(term.whitening for term in terms)):
        yield Rehearsal(np.ones(len(samples), bool), gallery)
        return
    folds = np.array(stratified_folds(groups, [sample.label for sample in samples], _FOLDS, 0))
    for fold in np.unique(folds):
        rows, features = np.flatnonzero(seen & (folds != fold)), gallery.training
        if len(rows):
            blocks = tuple(
                _whitened_by(rows, term, raw, samples) if term.whitening else raw
                for term, raw in zip(terms, unwhitened.blocks, strict=True)
            )
            features = replace(features, blocks=blocks)
        yield Rehearsal(folds == fold, NearestNeighbour(features, gallery.classes))
