"""A descriptor as a step of a scikit-learn pipeline."""

import multiprocessing
import os
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tuner.api.applying import features
from tuner.api.models import find_study
from tuner.arguments import check_type
from tuner.datasets.filesystem import is_folder
from tuner.descriptors.descriptor import Descriptor
from tuner.errors import DataError
from tuner.files import FilePath
from tuner.records import FeatureMatrix, StudyRecord
from tuner.study.store.location import DEFAULT_FILE, MEANT_AS_URL

_FITTED_IMAGES = 8  # one alone, if it were very dark, could look to be on a 0..1 scale


def listed_images(images: Iterable[Any]) -> list[Any] | np.ndarray:
    """A pipeline needs one row for each item, so a folder cannot stand for its images."""
    listed = images if isinstance(images, np.ndarray) else [] if _is_path(images) else list(images)
    if not len(listed) or any(_is_path(image) and is_folder(image) for image in listed):
        raise DataError("X must list images or image files. For a folder, use tuner.features.")
    return listed


def _is_path(image: object) -> bool:
    return isinstance(image, str | PathLike)


class _Caller(NamedTuple):
    """Where a process that handed an estimator to a worker looks for relative paths.

    joblib reuses its worker processes, which keep the folder and the environment that they were
    started with.
    """

    process: int
    folder: Path
    storage: str | None

    @classmethod
    def here(cls) -> Self:
        return cls(os.getpid(), Path.cwd(), os.environ.get("TUNER_STORAGE"))

    def resolve(self, given: Any) -> Any:
        return self.folder / Path(given).expanduser() if _is_path(given) else given

    def resolve_storage(self, given: FilePath | None) -> FilePath | None:
        text = os.fspath(given or self.storage or DEFAULT_FILE).removeprefix("sqlite:///")
        return text if MEANT_AS_URL.search(text) else self.resolve(text)


class DescriptorTransformer(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer from a sequence of images, or of image files, to their features.

    Fitting tunes nothing. It reads the study into `study_`, after which neither the store nor the
    export is needed, and learns the columns from the first few images.

    Args:
        study, export, descriptor, plugin, network, published_for: As for `tuner.features`.
        betas, params, q, storage, jobs: As for `tuner.features`.

    Raises:
        TunerError: From `fit` or `transform`, as for `tuner.features`.

    Example:
        >>> from sklearn.neighbors import KNeighborsClassifier
        >>> from sklearn.pipeline import make_pipeline
        >>> describe = tuner.DescriptorTransformer("bark")
        >>> pipeline = make_pipeline(describe, KNeighborsClassifier(1, p=1))
        >>> pipeline.fit(["a.png", "b.png"], ["oak", "birch"]).predict(["a.png"]).tolist()
        ['oak']
    """

    _caller: _Caller | None = None  # set only in a worker process

    def __init__(
        self,
        study: str | StudyRecord | None = None,
        *,
        export: FilePath | None = None,
        descriptor: str | Descriptor | None = None,
        plugin: FilePath | None = None,
        network: FilePath | None = None,
        published_for: str | None = None,
        betas: Sequence[float] | None = None,
        params: Mapping[str, Any] | None = None,
        q: int | None = None,
        storage: FilePath | None = None,
        jobs: int | None = None,
    ) -> None:
        self.study = study
        self.export = export
        self.descriptor = descriptor
        self.plugin = plugin
        self.network = network
        self.published_for = published_for
        self.betas = betas
        self.params = params
        self.q = q
        self.storage = storage
        self.jobs = jobs

    def fit(self, X: Iterable[Any], y: object = None) -> Self:
        export, storage = self.export, self.storage
        check_type("export", export, FilePath | None)
        if self._caller:
            export, storage = self._caller.resolve(export), self._caller.resolve_storage(storage)
        study = find_study(self.study, storage, export)
        self.layout_ = self._features(listed_images(X)[:_FITTED_IMAGES], study).layout
        self.study_ = study
        return self

    def transform(self, X: Iterable[Any]) -> np.ndarray:
        """(images, length) float64. Compare the rows by L1, as the tuning did."""
        check_is_fitted(self)
        return self._features(listed_images(X), self.study_).values

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.layout_.columns, object)

    def _features(self, images: Iterable[Any], study: StudyRecord | None) -> FeatureMatrix:
        options = self.get_params(deep=False) | {"study": study, "export": None}
        if self._caller:
            images = list(map(self._caller.resolve, images))
            options["plugin"] = self._caller.resolve(self.plugin)
        return features(images, **options)

    def __getstate__(self) -> dict[str, Any]:
        caller = (self._caller or _Caller.here())._replace(process=os.getpid())
        return {**super().__getstate__(), "_caller": tuple(caller)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state, parent = dict(state), multiprocessing.parent_process()
        caller = state.pop("_caller", None)
        super().__setstate__(state)
        if caller and parent and parent.pid == caller[0]:
            self._caller = _Caller(*caller)

    def __sklearn_clone__(self) -> Self:
        clone = super().__sklearn_clone__()
        if self._caller:
            clone._caller = self._caller
        return clone

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags
