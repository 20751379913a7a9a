"""Measures several descriptors, studies and searches on the same held-out images."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from os import PathLike
from typing import Any

from msgspec.structs import replace

from tuner.api.models import find_study, study_model, with_fold_models
from tuner.api.several_datasets import several_sources
from tuner.api.sources import DatasetLike, DataSource
from tuner.api.tuning import tune
from tuner.arguments import type_checked
from tuner.datasets.checking import check_images
from tuner.datasets.dataset import Dataset
from tuner.datasets.folds import asked_resampling
from tuner.datasets.in_memory import in_memory
from tuner.descriptors.baselines import BASELINES
from tuner.descriptors.catalog import among, find_descriptor
from tuner.descriptors.combining import part_names
from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.networks import with_network
from tuner.descriptors.networks.cache import opened_network
from tuner.descriptors.plugins import load_plugin
from tuner.errors import StoreError, TunerError, some, unknown
from tuner.files import FilePath
from tuner.model.evaluation import evaluate_models
from tuner.model.model import Model
from tuner.model.ranking import ranked_rows
from tuner.model.references import untuned_model
from tuner.model.stored import ResultStore
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import Network, Ranked, Ranking, StudyRecord
from tuner.scoring.classifier_choice import check_classifier
from tuner.space import Params
from tuner.study.plan import RECIPES
from tuner.study.store import open_store

TABLE_2 = ("eclmp", "cilmp", *BASELINES)
SEARCH_OPTIONS = (
    *("search", "descriptor", "objective", "per_class", "across_conditions", "across_groups", "q"),
    *("network", "classifier"),
    *("fixed", "ranges", "continuous", "seed", "search_seed", "generations", "ga", "trials"),
    "start",
)
_SEARCH_NAMES = {"ga": "the GA", "tpe": "TPE", "random": "random search", "grid": "grid search"}


@type_checked
def compare(
    dataset: DatasetLike | Sequence[DatasetLike] | None = None,
    labels: Iterable[object] | None = None,
    *,
    data: FilePath | None = None,
    pattern: str | None = None,
    subfolder_groups: bool | None = None,
    folds: int | str | None = None,
    splits: int | None = None,
    train_fraction: float | None = None,
    protocol: str | None = None,
    descriptors: str | Iterable[str | Descriptor] = (),
    studies: str | StudyRecord | Iterable[str | StudyRecord] = (),
    searches: str | Iterable[str | Mapping[str, Any]] = (),
    plugin: FilePath | Iterable[FilePath] | None = None,
    network: FilePath | None = None,
    classifier: str | None = None,
    split_seed: int | None = None,
    storage: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Ranking:
    """Ranks descriptors, studies and searches by their accuracy on the same held-out images.

    Each finished row is kept in the store, so the same call goes on where it stopped.

    Args:
        dataset, labels, data, pattern, subfolder_groups: The images, as for `tune`; or a list of
            datasets. The default is the first study's own dataset and split.
        folds, splits, train_fraction, protocol: As for `tune`. Among several datasets, `protocol`
            is for KTH-TIPS2-b and the others for the rest.
        descriptors: Names, or functions marked with `tunable`. Each takes the paper's parameters
            for this dataset if there are any, and mid-range ones otherwise. "all" stands for the
            ECLMP paper's Table 2 and the descriptors of `plugin`, and is the default when nothing
            is named.
        studies: Studies, by name or as records. Each is measured on every dataset.
        searches: Searches to run on each dataset: "ga", or "tpe:cilmp" for another descriptor, or
            a dictionary of `tune`'s arguments, such as {"search": "tpe", "trials": 100}.
        plugin: A Python file that defines descriptors of your own, or several.
        network: A pretrained image model, as for `tune`. It gets a row on its own, and an "auto"
            search gets a second row with it. Studies of the same network find it there too.
        classifier: "1nn", "lda" or "svm", for every row. The default is "1nn", except for a study
            that has another, and for "auto".
        split_seed, storage, jobs, scheduler, progress: As for `tune`.

    Returns:
        A row for each method on each dataset, the most accurate first, with its feature length,
        its time for an image, and a paired test against the best.

    Raises:
        TunerError: An argument or an image cannot be used, or the test set holds an image that one
            of the studies was tuned on.

    Example:
        >>> ranking = tuner.compare("demo", descriptors=["eclmp", "lcc"])
        >>> sorted(row.held_out.descriptor for row in ranking.rows)
        ['eclmp', 'lcc']
    """
    own = _plugins(plugin)
    listed = [studies] if isinstance(studies, str | StudyRecord) else studies
    records = [record for study in listed if (record := find_study(study, storage))]
    chosen: Params = {} if classifier is None else {"classifier": classifier}
    check_classifier(classifier)
    asked = [searches] if isinstance(searches, str) else searches
    runs = [chosen | _search(each, own) for each in asked]
    names: list[str | Descriptor]
    names = [descriptors] if isinstance(descriptors, str) else list(descriptors)
    if pretrained := None if network is None else opened_network(network):
        names.append(with_network(None, pretrained))
        automatic = (run for run in runs if run["search"] == "auto" and "network" not in run)
        runs += [run | {"network": network} for run in automatic]
    methods = _Methods(
        [_tuned(record, own, pretrained, storage).with_params(chosen) for record in records],
        _untuned(names if names or records or runs else ["all"], own),
        chosen,
        runs,
        {"storage": storage, "jobs": jobs, "scheduler": scheduler, "progress": progress},
    )
    resampling = asked_resampling(folds, splits, train_fraction, protocol)
    given = DataSource(None, labels, data, split_seed, pattern, subfolder_groups, resampling)
    sources = [_as_studies_had_it(source, records) for source in several_sources(dataset, given)]

    rows: list[Ranked] = []
    notes: dict[str, list[str]] = {}
    with Workers(jobs, scheduler, progress) as workers, ExitStack() as held:
        datasets = [source.open(workers)[0] for source in sources]  # a missing one wastes no work
        store = None
        with suppress(StoreError):  # in a read-only folder, the rows are still worth having
            opened = held.enter_context(open_store(storage, write=True))
            store = held.enter_context(opened.results())
        headings = _distinct(images.name for images in datasets)
        for source, images, label in zip(sources, datasets, headings, strict=True):
            own_rows, own_notes = methods.measure(source, images, workers, store)
            rows += [replace(row, dataset=label) for row in own_rows]
            for note in own_notes:
                notes.setdefault(note, []).append(label)
    said = [n if len(on) == len(sources) else f"{', '.join(on)}: {n}" for n, on in notes.items()]
    if ours := [d.name for d in methods.untuned if d.name in ("cilmp", *BASELINES)]:
        said.append(
            f"The settings of {some(ours)} are this program's, so they do not reproduce published "
            "figures."
        )
    return Ranking(tuple(rows), tuple(said))


@dataclass
class _Methods:
    """The rows that every dataset gets."""

    studies: list[Model]
    untuned: list[Descriptor]
    classifier: Params  # for those, if one is named
    searches: list[dict[str, Any]]  # the arguments of `tune` for each
    run_options: dict[str, Any]  # its arguments that all share

    def measure(
        self, source: DataSource, images: Dataset, workers: Workers, store: ResultStore | None
    ) -> tuple[list[Ranked], tuple[str, ...]]:
        """The ranked rows of one dataset, and its notes."""
        untuned = (untuned_model(d, d.space, images) for d in self.untuned)
        models = self.studies + [model.with_params(self.classifier) for model in untuned]
        names = [f"{m.descriptor.name}, {m.origin}" for m in self.studies]
        names += [descriptor.name for descriptor in self.untuned]
        least_side = max((model.descriptor.min_side for model in models), default=1)
        check = check_images(images, least_side, workers)
        for options in self.searches:
            seed: dict[str, Any] = {"split_seed": source.split_seed or 0}
            record = tune(source, **(seed | self.run_options | options))
            tuned = study_model(record, options["descriptor"])
            models.append(with_fold_models(tuned, self.run_options["storage"]))
            search = _SEARCH_NAMES.get(options["search"], options["search"])
            names.append(f"{tuned.descriptor.name} tuned by {search}")
        # Row by row, so that each is stored as it ends; unless each would decode the images anew.
        kept = in_memory(images)
        batches = [[model] for model in models] if kept else [models]
        results = [
            result
            for batch in batches
            for result in evaluate_models(batch, kept or images, check, workers, store)
        ]
        rows = ranked_rows(_distinct(names), models, results, workers.progress)
        return rows, tuple(dict.fromkeys(images.notes + check.notes + rows[0].held_out.notes))


def _distinct(names: Iterable[str]) -> list[str]:
    """With a number after each name that has come before."""
    listed = list(names)
    return [
        f"{name} ({earlier + 1})" if (earlier := listed[:index].count(name)) else name
        for index, name in enumerate(listed)
    ]


def _plugins(plugin: FilePath | Iterable[FilePath] | None) -> dict[str, Descriptor]:
    """The descriptors of all the files, by name."""
    own: dict[str, Descriptor] = {}
    for file in [plugin] if isinstance(plugin, str | PathLike) else plugin or ():
        if not isinstance(file, str | PathLike):
            raise TunerError(f"A plugin is a file's path, not {type(file).__name__}.")
        for name, descriptor in load_plugin(file).items():
            if own.setdefault(name, descriptor).plugin != descriptor.plugin:
                raise TunerError(f"{own[name].plugin} and {file} both define {name}. Rename one.")
    return own


def _untuned(names: Iterable[str | Descriptor], own: dict[str, Descriptor]) -> list[Descriptor]:
    wanted = [one for name in names for one in ([*TABLE_2, *own] if name == "all" else [name])]
    return [
        among(own, name) if isinstance(name, str) else find_descriptor(name)
        for index, name in enumerate(wanted)
        if name not in wanted[:index]
    ]


def _tuned(
    record: StudyRecord, own: dict[str, Descriptor], given: Network | None, storage: FilePath | None
) -> Model:
    if given and record.network and given.digest == record.network.digest:  # it may have moved
        record = replace(record, network=replace(given, name=record.network.name))
    name = record.settings.descriptor
    file = next((own[part].plugin for part in (name, *part_names(name)) if part in own), None)
    return with_fold_models(study_model(record, plugin=file), storage)


def _search(given: str | Mapping[str, Any], own: dict[str, Descriptor]) -> dict[str, Any]:
    """A search row as arguments of `tune`, with its descriptor found."""
    if not isinstance(given, str | Mapping):
        raise TunerError(f"A search is a name or a dictionary, not {type(given).__name__}.")
    options = {"search": given} if isinstance(given, str) else {"search": "ga", **given}
    search, _, named = str(options["search"]).partition(":")
    if search not in RECIPES:
        raise unknown("search", search, RECIPES)
    if odd := options.keys() - SEARCH_OPTIONS:
        raise unknown("option of a search", str(min(odd)), SEARCH_OPTIONS)
    [descriptor] = _untuned([options.get("descriptor") or named or RECIPES[search].descriptor], own)
    return options | {"search": search, "descriptor": descriptor}


def _as_studies_had_it(source: DataSource, records: Sequence[StudyRecord]) -> DataSource:
    """With the split of a study that was tuned on this dataset, or else of the first study."""
    if not records:
        return source
    return source.or_own(next((r for r in records if source.is_own(r)), records[0]))
