"""Measures several descriptors and studies on the same held-out images."""

import math
import sys
import time
from collections.abc import Iterable, Sequence
from statistics import fmean, median

from tuner.api.models import find_study, study_model
from tuner.api.sources import DatasetLike, DataSource
from tuner.arguments import type_checked
from tuner.datasets.checking import check_images
from tuner.datasets.dataset import Sample
from tuner.datasets.views import View, read_views
from tuner.descriptors.baselines import BASELINES
from tuner.descriptors.catalog import find_descriptor
from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.plugins import load_plugin
from tuner.files import FilePath
from tuner.model.evaluation import evaluate_models
from tuner.model.model import Model
from tuner.model.references import untuned_model
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import Ranked, Ranking, StudyRecord

TABLE_2 = ("eclmp", "cilmp", *BASELINES)
TIMED_SAMPLES = 9
# CPU time ignores a machine's other work, but Windows counts it only in steps of 16 ms.
_clock = time.perf_counter if sys.platform == "win32" else time.process_time
_OUR_SETTINGS = (
    "CILMP, LCC and the other baselines have this program's settings, "
    "so their rows do not reproduce published figures."
)


@type_checked
def compare(
    dataset: DatasetLike | None = None,
    labels: Iterable[object] | None = None,
    *,
    data: FilePath | None = None,
    pattern: str | None = None,
    subfolder_groups: bool | None = None,
    descriptors: str | Iterable[str | Descriptor] = (),
    studies: str | StudyRecord | Iterable[str | StudyRecord] = (),
    plugin: FilePath | None = None,
    split_seed: int | None = None,
    storage: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Ranking:
    """Ranks untuned descriptors and tuned studies by their accuracy on the same held-out images.

    Args:
        dataset, labels, data, pattern, subfolder_groups: The images, as for `tune`.
            The default is the first study's own dataset and split.
        descriptors: Names, or functions marked with `tunable`. Each takes the paper's parameters
            for this dataset if there are any, and mid-range ones otherwise. "all" stands for the
            ECLMP paper's Table 2 and the descriptors of `plugin`, and is the default when nothing
            is named.
        studies: Studies, by name or as records.
        plugin: A Python file that defines descriptors of your own.
        split_seed, storage, jobs, scheduler, progress: As for `tune`.

    Returns:
        A row for each, the most accurate first, with its feature length and its time for an image.

    Raises:
        TunerError: An argument or an image cannot be used, or the test set holds an image that one
            of the studies was tuned on.

    Example:
        >>> ranking = tuner.compare("demo", descriptors=["eclmp", "lcc"])
        >>> sorted(row.held_out.descriptor for row in ranking.rows)
        ['eclmp', 'lcc']
    """
    listed = [studies] if isinstance(studies, str | StudyRecord) else studies
    records = [record for study in listed if (record := find_study(study, storage))]
    tuned = [study_model(record, plugin=plugin) for record in records]
    names = [descriptors] if isinstance(descriptors, str) else list(descriptors)
    untuned = _find(names if names or records else ["all"], plugin)
    source = DataSource(dataset, labels, data, split_seed, pattern, subfolder_groups)
    with Workers(jobs, scheduler, progress) as workers:
        images, _ = (source.or_own(records[0]) if records else source).open(workers)
        models = tuned + [untuned_model(d, d.space, images) for d in untuned]
        check = check_images(images, max(model.descriptor.min_side for model in models), workers)
        results = evaluate_models(models, images, check, workers)
        costs = _costs(models, images.samples, progress)
    rows = [Ranked(result.evaluation, *cost) for result, cost in zip(results, costs, strict=True)]
    rows.sort(key=lambda row: -fmean(task.mean for task in row.held_out.tasks))
    notes = images.notes + check.notes + rows[0].held_out.notes
    if any(row.held_out.descriptor in ("cilmp", *BASELINES) for row in rows):
        notes += (_OUR_SETTINGS,)
    return Ranking(tuple(rows), notes)


def _find(names: Iterable[str | Descriptor], plugin: FilePath | None) -> list[Descriptor]:
    own = {} if plugin is None else load_plugin(plugin)
    wanted = [one for name in names for one in ([*TABLE_2, *own] if name == "all" else [name])]
    return [
        find_descriptor(own.get(name, name) if isinstance(name, str) else name)
        for index, name in enumerate(wanted)
        if name not in wanted[:index]
    ]


def _costs(
    models: Sequence[Model], samples: Sequence[Sample], progress: Progress
) -> list[tuple[int, float]]:
    """Each one's length, and its median time over samples from all through the dataset."""
    timed = samples[:: math.ceil(len(samples) / TIMED_SAMPLES)]
    runs = []
    for done, sample in enumerate(timed, 1):
        [view] = read_views([sample])
        runs.append([_cost(model, view) for model in models])
        progress("Timing the descriptors", done, len(timed))
    return [(own[0][0], median(seconds for _, seconds in own)) for own in zip(*runs, strict=True)]


def _cost(model: Model, view: View) -> tuple[int, float]:
    descriptor, terms = model.descriptor, model.terms
    views = [view if descriptor.whole_images else View.whole(next(view.crops()), view.name)]
    start = _clock()
    length = sum(term.describe(views).width for term in terms)
    return length, _clock() - start
