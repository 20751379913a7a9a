"""Makes a model from the options that choose its parameters, and fits a study's to its images."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec import structs

from tuner.api.sources import DataSource
from tuner.arguments import type_checked
from tuner.datasets.arrays import array_entries, name_of
from tuner.datasets.catalog import locate, read_entries
from tuner.datasets.checking import find_faults
from tuner.datasets.dataset import Dataset, FolderOptions
from tuner.datasets.fingerprint import layout_changes, pixels_digest, training_digest
from tuner.datasets.folders import Listing
from tuner.datasets.manifest import read_frame
from tuner.datasets.named.registry import NAMED
from tuner.datasets.tables import DataFrame
from tuner.datasets.user_data import training_images
from tuner.datasets.views import pixel_digests, read_views
from tuner.descriptors.catalog import find_descriptor, study_descriptor
from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.mapped import PAPER_Q, beta_params
from tuner.descriptors.networks import with_network
from tuner.descriptors.networks.cache import opened_network
from tuner.descriptors.networks.fetching import network_folder
from tuner.errors import DataError, TunerError, unknown
from tuner.files import FilePath
from tuner.model.model import Model
from tuner.model.references import published_model, untuned_origin
from tuner.parallel import Workers
from tuner.records import StudyRecord
from tuner.report.parameters import read_export
from tuner.scoring.classifier_choice import (
    check_classifier,
    check_overrides,
    check_params,
    check_some_params,
)
from tuner.space import with_q


@type_checked
def load_model(
    path: FilePath,
    *,
    descriptor: str | Descriptor | None = None,
    plugin: FilePath | None = None,
    network: FilePath | None = None,
) -> Model:
    """Reads a model file. It needs no store and no training images, and runs no code of the file's.

    Args:
        path: The file that `tuner export NAME --output FILE.tuner` or `Model.save` wrote.
        descriptor, plugin: For a model of your own descriptor: its function, or its Python file.
        network: For a model with a network: its folder, if that is not where the study found it.

    Returns:
        The fitted model, with `predict`, `transform` and `save`.

    Raises:
        TunerError: The file is missing, damaged, too large, of another kind or from a newer
            version; or your descriptor no longer computes what it did.

    Example:
        >>> tuner.load_model("bark.tuner").predict(["a.png"])[0]
        'oak'
    """
    return Model.load(path, descriptor, plugin, network)


def find_study(
    study: str | StudyRecord | None, storage: FilePath | None, export: FilePath | None = None
) -> StudyRecord | None:
    """The study in the store or, given an `export`, the only one or the named one there."""
    if export is not None:
        records = {record.study: record for record in read_export(export)}
        if study is None and len(records) != 1:
            held = ", ".join(records) or "none"
            raise TunerError(f"Choose a study of {export} with --study. It holds: {held}.")
        name = study.study if isinstance(study, StudyRecord) else study or next(iter(records), "")
        if name not in records:
            raise unknown("study", name, records)
        study = records[name]
    if study is None:
        return None
    from tuner.api.studies import (
        load_study,
        protect_inputs,
        study_name,
    )  # SQLAlchemy is slow to import

    record = (
        protect_inputs([study])[0]
        if isinstance(study, StudyRecord)
        else load_study(study_name(study), storage)
    )
    return record


def study_model(
    record: StudyRecord,
    descriptor: str | Descriptor | None = None,
    plugin: FilePath | None = None,
    network: FilePath | None = None,
) -> Model:
    if record.params is None:
        raise TunerError(f"The study '{record.study}' has no finished trial yet.")
    return Model.from_study(record, study_descriptor(record, descriptor, plugin, network))


def with_fold_models(model: Model, storage: FilePath | None) -> Model:
    """The model of a study with folds, together with those that were tuned inside them."""
    if model.study is None or not model.study.folds:
        return model
    from tuner.study.store import open_store  # SQLAlchemy is slow to import

    with open_store(storage) as store:
        store.record(model.study)  # refuses another study of that name
        records = [store.record(fold.study) for fold in model.study.folds]
    return replace(model, by_fold=tuple(Model.from_study(r, model.descriptor) for r in records))


@dataclass
class ModelChoice:
    """Parameters as the user chose them: a study's, the paper's, or given ones.

    The choice is checked at once, before any slow work. Only the paper's parameters for "this
    dataset" have to wait for the dataset.
    """

    study: StudyRecord | None
    descriptor: str | Descriptor | None
    plugin: FilePath | None
    published_for: str | None
    betas: Iterable[float] | None
    params: Mapping[str, Any] | None
    q: int | None
    published: bool | None = None  # None where the command has no such option
    network: FilePath | None = None
    classifier: str | None = None

    def __post_init__(self) -> None:
        paper = bool(self.published) or self.published_for is not None
        option = "--published-for NAME" if self.published is None else "--published"
        if paper + (self.study is not None) + (self.betas is not None) > 1:
            raise TunerError(f"Give only one of {option}, --study and --beta.")
        check_classifier(self.classifier)
        self._tuned = self.study and study_model(
            self.study, self.descriptor, self.plugin, self.network
        )
        named = self.descriptor is not None or self.plugin is not None
        if self._tuned:
            self._chosen = self._tuned.descriptor
        elif self.network is not None and not (named or paper or self.betas is not None):
            self._chosen = with_network(None, opened_network(self.network))
        else:
            self._chosen = find_descriptor(self.descriptor, self.plugin)
        space, given = self._chosen.space, with_q(self.params, self.q)
        self._betas = {} if self.betas is None else beta_params(space, self.betas)
        # Weights have untuned values that are meant to be used. Betas have none.
        needed = {d.name for d in space.free} - {
            block.record.weight for block in self._chosen.blocks
        }
        if needed and not (paper or self.study or self._betas or self.params):
            raise TunerError(f"Say which parameters: {option}, --study NAME or --beta A,B,C,D.")
        self._added = None
        if self.network is not None and not self._chosen.network:
            self._added = opened_network(self.network)
            space = with_network(self._chosen, self._added).space
        if self.classifier is not None:
            given["classifier"] = self.classifier
        self._overrides = check_some_params(space, given)

    def model(self, dataset: Dataset | None = None, storage: FilePath | None = None) -> Model:
        model = self._model(dataset, storage)
        check_overrides(model.params, self._overrides, model.descriptor.space)
        return model

    def _model(self, dataset: Dataset | None, storage: FilePath | None) -> Model:
        if self._tuned:
            folded = dataset is not None and dataset.resampling is not None
            tuned = with_fold_models(self._tuned, storage) if folded else self._tuned
            return tuned.with_params(self._overrides)
        descriptor = with_network(self._chosen, self._added) if self._added else self._chosen
        space = descriptor.space
        weights = {b.record.weight for b in descriptor.blocks}
        usual = {name: value for name, value in space.middle().items() if name in weights}
        if self.published or self.published_for is not None:
            paper = published_model(self._chosen, self.published_for, dataset)
            model = Model(descriptor, space.check(usual | paper.params), paper.origin)
            return model.with_params(self._overrides)
        usual |= {"q": PAPER_Q} if any(d.name == "q" for d in space.free) else {}
        given = self._betas or self.params or self.q
        origin = "the given parameters" if given else untuned_origin(descriptor)
        return Model(descriptor, check_params(space, usual | self._betas | self._overrides), origin)


def given_training_images(source: DataSource, workers: Workers) -> Dataset:
    """The training side of a dataset that the user names; all of it, if it comes with no split."""
    if (listed := _listed_images(source, workers, needs_split=False)) is not None:
        return listed
    dataset, _ = source.open(workers)
    return _trained(dataset)


def own_training_images(
    record: StudyRecord, source: DataSource, workers: Workers
) -> tuple[Dataset, bool]:
    """A study's training images as they are now, and whether they are still what it had."""
    source = source.or_own(record, moved=True)
    # With a digest of its own, the training side can be checked without the test images.
    if record.data.training_digest is not None:
        given = not (record.data.resampling or record.data.drawn_split)
        listed = _listed_images(source, workers, needs_split=True) if given else None
        images = listed or _trained(source.open(workers)[0])
        unreadable = find_faults(images, 1, workers)
        for own in _training_sides(images):
            if own.rendered or training_digest(own) == record.data.training_digest:
                return own, not unreadable
        return images, False
    with suppress(DataError):
        whole, _ = source.open(workers)
        return _trained(whole), _same_dataset(record, whole, workers)
    images = _listed_images(source, workers, needs_split=True) or _trained(source.open(workers)[0])
    return images, _same_tuning_images(record, images)


def _training_sides(images: Dataset) -> Iterator[Dataset]:
    """All of them, then all but each condition's: one that has all the tests is never trained."""
    yield images
    for condition in dict.fromkeys(s.condition for s in images.samples if s.condition):
        yield images.subset([i for i, s in enumerate(images.samples) if s.condition != condition])


def _trained(dataset: Dataset) -> Dataset:
    """Without the dataset's notes, which are about its held-out figures."""
    return replace(dataset.subset(dataset.trained), notes=())


def _listed_images(source: DataSource, workers: Workers, needs_split: bool) -> Dataset | None:
    """The user's own images that are not marked for testing. None for any other kind of dataset."""
    dataset = source.dataset
    if source.labels is not None:
        if needs_split or isinstance(dataset, str) or not isinstance(dataset, Iterable):
            return None
        entries = array_entries(dataset, source.labels)
        listing = Listing(name_of(entries), entries, [])
    elif isinstance(dataset, DataFrame):
        listing = Listing("files", *read_frame(dataset))
    elif isinstance(dataset, str | PathLike):
        if (path := locate(dataset, source.data)[0]) in NAMED:
            return None
        options = FolderOptions(source.pattern, source.subfolder_groups is not False)
        listing = read_entries(Path(path), options, needs_test=False)
    else:
        return None
    if needs_split and not any(entry.split for entry in listing.entries):
        return None
    return training_images(listing.name, listing.entries, listing.notes, workers)


def _same_dataset(record: StudyRecord, dataset: Dataset, workers: Workers) -> bool:
    """By whatever the study knows of the pixels: all of them, or those of its tuning images."""
    if layout_changes(record, dataset):
        return False
    if dataset.rendered:
        return True
    if known := record.test_digest or record.data.fingerprint.get("pixels"):
        return not find_faults(dataset, 1, workers) and pixels_digest(dataset) == known
    return _same_tuning_images(record, dataset)


def _same_tuning_images(record: StudyRecord, images: Dataset) -> bool:
    known = dict(zip(record.data.tuning_set, record.data.tuning_digests, strict=True))
    tuned = [sample for sample in images.samples if sample.name in known]
    return known == dict(
        zip((s.name for s in tuned), pixel_digests(read_views(tuned)), strict=True)
    )


def fit_study(
    record: StudyRecord,
    source: DataSource,
    descriptor: Descriptor | None,
    plugin: FilePath | None,
    network: FilePath | None,
    workers: Workers,
) -> Model:
    """A study's model, fitted to the very training images that its accuracy was measured with."""
    model = study_model(record, descriptor, plugin, network)
    if found := model.descriptor.network:
        network_folder(found)  # the model file must not name one that is gone
        model = replace(model, study=structs.replace(record, network=found))
    images, unchanged = own_training_images(record, source, workers)
    model.check_images(workers, images)
    if not unchanged:
        raise DataError(
            f"The training images have changed since '{record.study}' was tuned, so a model of "
            "them would not be the study's. Restore them, or tune again."
        )
    return model.fit(images, workers)
