"""A whole study as a scikit-learn classifier, which tunes on whatever it is fitted to."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tuner.api.sources import DataSource
from tuner.api.transformer import listed_images
from tuner.api.tuning import tune
from tuner.arguments import check_type
from tuner.datasets.arrays import array_entries, name_of
from tuner.datasets.labels import value_text
from tuner.datasets.user_data import training_images
from tuner.descriptors.catalog import study_descriptor
from tuner.descriptors.descriptor import Descriptor
from tuner.errors import DataError
from tuner.files import FilePath
from tuner.model.model import Model
from tuner.parallel import Workers
from tuner.records import GaOptions


class TextureClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of images, or of image files, whose `fit` runs a search.

    The search sees only the images given to `fit`, so `cross_val_score` and `GridSearchCV` give
    honest scores.

    Args:
        search, descriptor, plugin, network, classifier, objective, per_class: As for `tuner.tune`.
        q, fixed, ranges, continuous, seed, generations, ga, trials, jobs: As for `tuner.tune`.
        storage: A store in which to keep each fit's study. The default is to keep none.

    Attributes:
        classes_: The labels that `fit` saw, sorted.
        study_: The record of its study, with the tuned `params`.
        model_: The fitted `Model`, which can be saved.

    Raises:
        TunerError: From `fit` or `predict`, as for `tuner.tune` and `Model.predict`.

    Example:
        >>> from sklearn.model_selection import GroupKFold, cross_val_score
        >>> classifier = tuner.TextureClassifier(search="auto")
        >>> cross_val_score(
        ...     classifier, paths, labels, cv=GroupKFold(3), groups=specimens,
        ...     params={"groups": specimens},
        ... ).shape
        (3,)
    """

    def __init__(
        self,
        search: str = "auto",
        *,
        descriptor: str | Descriptor | None = None,
        plugin: FilePath | None = None,
        network: FilePath | None = None,
        classifier: str | None = None,
        objective: str | None = None,
        per_class: int | None = None,
        q: int | None = None,
        fixed: Mapping[str, Any] | None = None,
        ranges: Mapping[str, Sequence[float]] | None = None,
        continuous: bool = False,
        seed: int = 0,
        generations: int | None = None,
        ga: GaOptions | None = None,
        trials: int | None = None,
        storage: FilePath | None = None,
        jobs: int | None = None,
    ) -> None:
        self.search = search
        self.descriptor = descriptor
        self.plugin = plugin
        self.network = network
        self.classifier = classifier
        self.objective = objective
        self.per_class = per_class
        self.q = q
        self.fixed = fixed
        self.ranges = ranges
        self.continuous = continuous
        self.seed = seed
        self.generations = generations
        self.ga = ga
        self.trials = trials
        self.storage = storage
        self.jobs = jobs

    def fit(
        self, X: Iterable[Any], y: Iterable[Any], groups: Iterable[object] | None = None
    ) -> Self:
        """Tunes on these images and fits the model to them. `groups` names each one's specimen."""
        check_type("y", y, Iterable)
        labels = np.asarray(y if hasattr(y, "__array__") else list(y))
        if labels.ndim != 1:
            raise DataError("y must hold one label for each image.")
        with Workers(self.jobs) as workers, TemporaryDirectory() as folder:
            entries = array_entries(listed_images(X), labels.tolist(), groups=groups)
            images = training_images(name_of(entries), entries, (), workers)
            storage = Path(folder, "tuner.db") if self.storage is None else self.storage
            options = self.get_params(deep=False) | {"storage": storage, "evaluate": False}
            self.study_ = tune(DataSource.of(images, reused=self.storage is not None), **options)
            descriptor = study_descriptor(self.study_, self.descriptor, self.plugin)
            self.model_ = Model.from_study(self.study_, descriptor).fit(images, workers)
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        self._numbers = dict(zip(map(value_text, labels.tolist()), numbers.tolist(), strict=True))
        return self

    def predict(self, X: Iterable[Any]) -> np.ndarray:
        """Each image's class, as one of `classes_`."""
        check_is_fitted(self)
        found = self.model_.predict(listed_images(X), jobs=self.jobs).predictions
        return self.classes_[[self._numbers[prediction.label] for prediction in found]]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags
