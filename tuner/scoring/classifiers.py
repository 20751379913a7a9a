"""What a classifier is, and the papers' own: the nearest neighbour by L1 distance."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from tuner.datasets.dataset import Dataset
from tuner.scoring.distances import cross_distances, first_nearest
from tuner.scoring.features import Features

_FEW = 16  # times fewer samples than training samples


class Predicted(NamedTuple):
    """One prediction for each of some samples."""

    classes: np.ndarray
    # If the classifier works by neighbours: the training sample that decided, and how far it is.
    nearest: np.ndarray | None = None
    distances: np.ndarray | None = None


class Classifier(Protocol):
    """Classes are whole numbers. Where the evidence ties, the lowest wins."""

    def fit(self, features: Features, classes: np.ndarray) -> "FittedClassifier": ...


class FittedClassifier(Protocol):
    def predict(self, features: Features) -> Predicted: ...


class Job(NamedTuple):
    """A classifier's work on one split."""

    classifier: Classifier
    train: Features
    classes: np.ndarray  # of the training samples
    test: Features


def fit_and_predict(job: Job) -> Predicted:
    return job.classifier.fit(job.train, job.classes).predict(job.test)


def class_order(training: Dataset) -> list[str]:
    """The classes, in the order in which they win a tie. Their names play no part in it.

    A larger class comes first, being the likelier; classes of one size go by their images' digests.
    """
    contents = defaultdict(list)
    for s in training.samples:
        contents[s.label].append((training.facts[s.source.name].digest, s.region or ()))
    return sorted(contents, key=lambda label: (-len(contents[label]), sorted(contents[label])))


@dataclass(frozen=True)
class NearestNeighbour:
    """1-NN with L1. Fitting it only keeps the training samples' features."""

    training: Features
    classes: np.ndarray

    @classmethod
    def fit(cls, features: Features, classes: np.ndarray) -> "NearestNeighbour":
        return cls(features, classes)

    def distances(self, features: Features) -> np.ndarray:
        """(samples, training samples) float32."""
        # The kernel copies its second operand into dense panels, so that should be the small one.
        swapped = features.rows * _FEW < self.training.rows
        first, second = (self.training, features) if swapped else (features, self.training)
        terms = zip(first.blocks, second.blocks, features.weights, strict=True)
        distances = cross_distances(terms, (first.rows, second.rows))
        return np.ascontiguousarray(distances.T) if swapped else distances

    @property
    def gallery(self) -> "NearestNeighbour":
        return self

    def predict(self, features: Features) -> Predicted:
        return self.decide(features, self.distances(features))

    def decide(self, features: Features, distances: np.ndarray) -> Predicted:
        nearest = first_nearest(distances, self.classes)
        return Predicted(
            self.classes[nearest], nearest, distances[np.arange(len(nearest)), nearest]
        )
