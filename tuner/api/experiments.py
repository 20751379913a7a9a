"""Runs an experiment file, and sets our figures beside the published ones."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from tuner.api.evaluation import evaluate
from tuner.api.sources import DataSource
from tuner.api.tuning import tune
from tuner.arguments import type_checked
from tuner.datasets.dataset import Dataset
from tuner.datasets.named.registry import NAMED
from tuner.descriptors.catalog import find_descriptor
from tuner.errors import unknown
from tuner.files import FilePath, guarding_inputs
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import Evaluation, ExperimentResult, Figure, StudyRecord
from tuner.study.experiment import Experiment, Step, read_experiment
from tuner.study.study import request_lock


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
    """Runs an experiment file: evaluations, searches and analyses of one dataset.

    Args:
        file: The TOML file; docs/experiments.md lists its keys.
        data, storage, jobs, scheduler, progress: As for `tune`.

    Returns:
        Our figures beside the published ones, and the studies' records. Published figures are left
        out when the data is synthetic or a partial copy.

    Raises:
        TunerError: The file cannot be read or has an unknown key, or one of its steps fails.

    Example:
        >>> result = tuner.run("studies/table-8.toml", data="~/USPtex")
        >>> result.figures[0].published
        87.52
    """
    path = Path(file).expanduser()
    experiment = read_experiment(path)
    name = experiment.dataset
    dataset = DataSource(
        name if name in NAMED else path.parent / name.replace("\\", "/"),
        data=data,
        pattern=experiment.pattern,
        subfolder_groups=experiment.subfolder_groups,
    )
    place = dataset.place if experiment.tune or experiment.analyze else None
    with request_lock(None, place, experiment, storage):
        return _carry_out(experiment, path.parent, dataset, storage, jobs, scheduler, progress)


def _carry_out(
    experiment: Experiment,
    folder: Path,
    dataset: DataSource,
    storage: FilePath | None,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress,
) -> ExperimentResult:
    name = experiment.dataset
    with Workers(jobs, progress=progress) as workers:
        loaded, _ = dataset.open(workers)
    comparable = loaded.complete and not loaded.synthetic
    for step in (*experiment.evaluate, *experiment.tune):
        _check(step, loaded if comparable else None)

    common: dict[str, Any] = {"storage": storage, "progress": progress}
    common |= {"jobs": jobs, "scheduler": scheduler}
    figures: list[Figure] = []
    studies: list[StudyRecord] = []

    findings: dict[str, None] = {}

    def add(step: Step, label: str, evaluation: Evaluation) -> None:
        findings.update(dict.fromkeys(evaluation.notes))
        published = step.published if comparable else {}
        for what, ours in _shown(evaluation, experiment.minimum, step.published).items():
            figures.append(Figure(label, what, ours, published.get(what)))

    for step in experiment.evaluate:
        options = _options(step, folder)
        if not (step.betas or step.published_for) and find_descriptor(step.descriptor).space.free:
            options["published_for"] = name
        result = evaluate(dataset, **options, **common)
        add(step, step.descriptor + (f", Q = {step.q}" if step.q else ""), result)
    for step in experiment.tune:
        record = tune(dataset, **_options(step, folder), **common)
        studies.append(record)
        label = f"{step.descriptor} tuned by {step.search}"
        papers = find_descriptor(step.descriptor).published.get(name, {}) if comparable else {}
        for parameter, value in (record.params or {}).items():
            figures.append(Figure(label, parameter, value, papers.get(parameter), parameter=True))
        if record.held_out:
            add(step, label, record.held_out)
    if experiment.analyze:
        from tuner.api.analysis import analyze

        studies += [
            analyze(dataset, **_options(each, folder), **common) for each in experiment.analyze
        ]

    withheld = ("The data is synthetic or a partial copy, so no published figure is shown.",)
    notes = tuple(dict.fromkeys(loaded.notes) | findings)
    notes += experiment.notes if comparable else withheld
    if loaded.missing_tasks:
        notes += (f"These tasks could not be run: {', '.join(loaded.missing_tasks)}.",)
    return ExperimentResult(
        experiment.title, loaded.name, loaded.synthetic, tuple(figures), tuple(studies), notes
    )


def _options(step: Any, folder: Path) -> dict[str, Any]:
    """A step as keyword arguments. Its paths start from the experiment file's `folder`."""
    options = {k: v for k, v in asdict(step).items() if v is not None and k != "published"}
    if "predictions" in options:
        options["predictions"] = folder / options["predictions"].replace("\\", "/")
    return options


def _check(step: Step, dataset: Dataset | None) -> None:
    """Finds misspelt names before any step has taken time."""
    space = find_descriptor(step.descriptor).space
    space.adjusted(fixed={} if step.q is None else {"q": step.q})
    if dataset is None:
        return
    known = ["accuracy"]
    known += [f"{task.name}{end}" for task in dataset.tasks for end in ("", " minimum")]
    splits = {split.name for split in dataset.splits}
    for name in step.published:
        if name not in known and name not in splits:
            raise unknown("published figure", name, known + sorted(splits)[:12])


def _shown(evaluation: Evaluation, minimum: bool, asked: Mapping[str, float]) -> dict[str, float]:
    shown: dict[str, float] = {}
    for task in evaluation.tasks:
        shown |= {name: score for name, score in task.splits.items() if name in asked}
        if len(evaluation.tasks) + len(evaluation.missing_tasks) > 1 or task.name in asked:
            shown[task.name] = task.mean
        if minimum or f"{task.name} minimum" in asked:
            shown[f"{task.name} minimum"] = task.minimum
    return shown if evaluation.accuracy is None else shown | {"accuracy": evaluation.accuracy}
