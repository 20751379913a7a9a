"""Runs an experiment file, and sets our figures beside the published ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from tuner.api.comparison import compare
from tuner.api.evaluation import evaluate
from tuner.api.sources import DataSource
from tuner.api.tuning import tune
from tuner.arguments import type_checked
from tuner.datasets.dataset import Dataset
from tuner.datasets.folds import asked_resampling
from tuner.datasets.named.registry import NAMED
from tuner.datasets.notes import class_notes
from tuner.descriptors.catalog import find_descriptor
from tuner.descriptors.descriptor import Descriptor
from tuner.errors import unknown
from tuner.files import FilePath, guarding_inputs
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import Evaluation, ExperimentResult, Figure, Ranking, Resampling, StudyRecord
from tuner.report.wording import resampling_text
from tuner.scoring.classifier_choice import check_classifier
from tuner.space import Params
from tuner.study.experiment import (
    Analyze,
    Compare,
    Evaluate,
    Experiment,
    Folding,
    Step,
    Tune,
    read_experiment,
)
from tuner.study.plan import RECIPES
from tuner.study.study import request_lock

_MOST_FOLDS = 10  # that get a row each


@type_checked
@guarding_inputs()
def run(
    file: str | PathLike[str],
    *,
    data: FilePath | None = None,
    storage: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> ExperimentResult:
    """Runs an experiment file: evaluations, searches, analyses and comparisons.

    Args:
        file: The TOML file; docs/experiments.md lists its keys.
        data, storage, jobs, scheduler, progress: As for `tune`.

    Returns:
        Our figures beside the published ones, the studies' records and any rankings. Published
        figures are left out when the data is synthetic or a partial copy.

    Raises:
        TunerError: The file cannot be read or has an unknown key, or one of its steps fails.

    Example:
        >>> result = tuner.run("studies/table-8.toml", data="~/USPtex")
        >>> result.figures[0].published
        87.52
    """
    path = Path(file).expanduser()
    experiment = read_experiment(path)
    common = {"storage": storage, "jobs": jobs, "scheduler": scheduler, "progress": progress}
    running = _Run(experiment, path.parent, data, common)
    searches = experiment.dataset and (experiment.tune or experiment.analyze)
    with request_lock(
        None, running.source(experiment).place if searches else None, experiment, storage
    ):
        return running.result()


@dataclass
class _Run:
    """An experiment while its steps are carried out."""

    experiment: Experiment
    folder: Path  # from which its paths start
    data: FilePath | None
    common: dict[str, Any]  # arguments for every step
    figures: list[Figure] = field(default_factory=list)
    studies: list[StudyRecord] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)  # each once, in order
    _labels: list[tuple[str, Resampling | None]] = field(default_factory=list)
    _sources: dict[Resampling | None, DataSource] = field(default_factory=dict)

    def result(self) -> ExperimentResult:
        experiment = self.experiment
        for step in (*experiment.evaluate, *experiment.tune):
            _check(step, images if _is_comparable(images := self._images(step)) else None)
        name, synthetic = "", False
        if experiment.evaluate or experiment.tune or experiment.analyze:
            images = self._images(experiment)
            name, synthetic = images.name, images.synthetic
            self._own_steps(images)
        else:
            self.notes = dict.fromkeys(experiment.notes)
        rankings = tuple(map(self._compare, experiment.compare))
        figures, studies, notes = tuple(self.figures), tuple(self.studies), tuple(self.notes)
        return ExperimentResult(
            experiment.title, name, synthetic, figures, studies, notes, rankings
        )

    def source(self, step: Folding) -> DataSource:
        """The file's dataset, with the step's folds or else the file's. Each is loaded once."""
        experiment, own = self.experiment, step if step.folding else self.experiment
        resampling = asked_resampling(own.folds, own.splits, own.train_fraction, own.protocol)
        source = DataSource(
            self._place(experiment.dataset or ""), None, self.data, None,
            experiment.pattern, experiment.subfolder_groups, resampling,
        )  # fmt: skip
        return self._sources.setdefault(resampling, source)

    def _place(self, dataset: str) -> str | Path:
        return dataset if dataset in NAMED else self._path(dataset)

    def _path(self, text: str) -> Path:
        return self.folder / text.replace("\\", "/")

    def _images(self, step: Folding) -> Dataset:
        with Workers(self.common["jobs"], progress=self.common["progress"]) as workers:
            return self.source(step).open(workers)[0]

    def _options(self, step: Step | Analyze) -> dict[str, Any]:
        """A step as keyword arguments, but for those that say which images."""
        unwanted = ("published", *Folding.__struct_fields__)
        options = {k: v for k, v in asdict(step).items() if v is not None and k not in unwanted}
        if "predictions" in options:
            options["predictions"] = self._path(options["predictions"])
        if "network" in options:
            options["network"] = self._network(options["network"])
        return options

    def _network(self, name: str | None) -> str | Path | None:
        return self._path(name) if name and self._path(name).is_dir() else name

    def _own_steps(self, images: Dataset) -> None:
        experiment = self.experiment
        for evaluation in experiment.evaluate:
            self._evaluate(evaluation)
        for search in experiment.tune:
            self._tune(search)
        for step in experiment.analyze:
            from tuner.api.analysis import analyze  # slow to import

            self.studies.append(
                analyze(self.source(experiment), **self._options(step), **self.common)
            )
        withheld = ("The data is synthetic or a partial copy, so no published figure is shown.",)
        notes = list(experiment.notes if _is_comparable(images) else withheld)
        if images.missing_tasks:
            notes.append(f"These tasks could not be run: {', '.join(images.missing_tasks)}.")
        self.notes = dict.fromkeys(
            (*class_notes(images.class_counts), *images.notes, *self.notes, *notes)
        )

    def _evaluate(self, step: Evaluate) -> None:
        options, descriptor = self._options(step), _descriptor(step)
        alone = step.network and not step.descriptor
        if not (step.betas or step.published_for or alone) and descriptor.published:
            options["published_for"] = self.experiment.dataset
        result = evaluate(self.source(step), **options, **self.common)
        label = result.descriptor + (f", Q = {step.q}" if step.q else "")
        self._add(step, self._label(step, label), result)

    def _tune(self, step: Tune) -> None:
        record = tune(self.source(step), **self._options(step), **self.common)
        self.studies.append(record)
        descriptor = _descriptor(step)
        label = self._label(step, f"{record.settings.descriptor} tuned by {step.search}")
        papers: Params = {}
        if _is_comparable(self._images(step)):
            papers = descriptor.published.get(self.experiment.dataset or "", {})
        for name, value in (record.params or {}).items():
            self.figures.append(Figure(label, name, value, papers.get(name), parameter=True))
        if record.held_out:
            self._add(step, label, record.held_out)

    def _label(self, step: Evaluate | Tune, method: str) -> str:
        """With a number, if an earlier step on the same split has the same."""
        label = method + (f", {step.classifier}" if step.classifier else "")
        self._labels.append(key := (label, self.source(step).resampling))
        return f"{label} ({count})" if (count := self._labels.count(key)) > 1 else label

    def _add(self, step: Step, label: str, evaluation: Evaluation) -> None:
        self.notes |= dict.fromkeys(evaluation.notes)
        published = step.published if _is_comparable(self._images(step)) else {}
        if evaluation.resampling:
            label += f", in {resampling_text(evaluation.resampling, len(evaluation.folds))}"
        for what, ours in _shown(evaluation, self.experiment.minimum, step.published).items():
            self.figures.append(Figure(label, what, ours, published.get(what)))

    def _compare(self, step: Compare) -> Ranking:
        experiment = self.experiment
        return compare(
            [self._place(name) for name in step.datasets or [experiment.dataset or ""]],
            data=self.data,
            pattern=experiment.pattern,
            subfolder_groups=experiment.subfolder_groups,
            descriptors=step.descriptors,
            studies=step.studies,
            searches=[s if isinstance(s, str) else self._options(s) for s in step.searches],
            plugin=list(map(self._path, step.plugins)),
            network=self._network(step.network),
            classifier=step.classifier,
            **(step.folding or experiment.folding),
            **self.common,
        )


def _is_comparable(images: Dataset) -> bool:
    """Whether figures on them can be set beside published ones."""
    return images.complete and not images.synthetic


def _descriptor(step: Step) -> Descriptor:
    search = step.search if isinstance(step, Tune) else "ga"
    return find_descriptor(step.descriptor or RECIPES[search].descriptor)


def _check(step: Step, dataset: Dataset | None) -> None:
    """Finds misspelt names before any step has taken time."""
    check_classifier(step.classifier)
    space = _descriptor(step).space
    space.adjusted(fixed={} if step.q is None else {"q": step.q})
    if dataset is None:
        return
    known = ["accuracy", "sd"] if dataset.resampling else ["accuracy"]
    known += [f"{task.name}{end}" for task in dataset.tasks for end in ("", " minimum")]
    splits = {split.name for split in dataset.splits}
    for name in step.published:
        if name not in known and name not in splits:
            raise unknown("published figure", name, known + sorted(splits)[:12])


def _shown(evaluation: Evaluation, minimum: bool, asked: Mapping[str, float]) -> dict[str, float]:
    shown: dict[str, float] = {}
    listed = len(evaluation.tasks) + len(evaluation.missing_tasks) > 1
    listed &= len(evaluation.folds) <= _MOST_FOLDS
    for task in evaluation.tasks:
        shown |= {name: score for name, score in task.splits.items() if name in asked}
        if listed or task.name in asked:
            shown[task.name] = task.mean
        if minimum or f"{task.name} minimum" in asked:
            shown[f"{task.name} minimum"] = task.minimum
    overall = {"accuracy": evaluation.accuracy, "sd": evaluation.sd}
    return shown | {name: value for name, value in overall.items() if value is not None}
