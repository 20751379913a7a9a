"""A whole study: draw the tuning set, search, and measure the winner on held-out images."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tuner.api.sources import DatasetLike, DataSource
from tuner.arguments import checked_seed, real_number, type_checked, whole_number
from tuner.datasets.folds import asked_resampling
from tuner.descriptors.descriptor import Descriptor
from tuner.errors import TunerError
from tuner.files import FilePath, guarding_inputs, note_output
from tuner.progress import Progress, silent
from tuner.records import GaOptions, StudyList, StudyRecord
from tuner.report.formats import check_predictions_path, write_predictions
from tuner.study.held_out import HeldOutStage
from tuner.study.plan import make_plan
from tuner.study.start import StartFinder, check_start
from tuner.study.study import Study
from tuner.study.tuning_set import check_for_tuning, draw_tuning_set, new_record


@type_checked
@guarding_inputs()
def tune(
    dataset: DatasetLike | None,
    labels: Iterable[object] | None = None,
    *,
    data: FilePath | None = None,
    pattern: str | None = None,
    subfolder_groups: bool | None = None,
    folds: int | str | None = None,
    splits: int | None = None,
    train_fraction: float | None = None,
    protocol: str | None = None,
    search: str = "ga",
    descriptor: str | Descriptor | None = None,
    plugin: FilePath | None = None,
    network: FilePath | None = None,
    classifier: str | None = None,
    objective: str | None = None,
    per_class: int | None = None,
    across_conditions: bool | None = None,
    across_groups: bool | None = None,
    q: int | None = None,
    fixed: Mapping[str, Any] | None = None,
    ranges: Mapping[str, Sequence[float]] | None = None,
    continuous: bool = False,
    seed: int = 0,
    search_seed: int | None = None,
    split_seed: int = 0,
    generations: int | None = None,
    ga: GaOptions | None = None,
    trials: int | None = None,
    start: str | StudyRecord | None = None,
    time_limit: float | None = None,
    evaluate: bool = True,
    predictions: FilePath | None = None,
    study: str | None = None,
    storage: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    on_tuned: Callable[[StudyRecord], object] | None = None,
) -> StudyRecord:
    """Tunes a descriptor on a dataset, or resumes the stored study that did.

    The defaults are the ECLMP paper's: MATLAB's genetic algorithm maximises ECLMP's accuracy on two
    training images of each class.

    Args:
        dataset: A name such as "usptex"; the path of a folder or a manifest; a dataset from
            `from_arrays` or `load_dataset`; or arrays of images, with `labels`.
        labels: The class of each of those arrays.
        data: Where a named dataset lies. The default is $TUNER_DATA, or the user's data folder.
        pattern: Reads labels, groups, conditions, splits or folds from a folder's file names, as
            in "{label}_{group}_*".
        subfolder_groups: False says that the sub-folders of a class folder are not groups.
        folds: Tests on this many stratified folds, or with "groups" on one fold for each group.
            The search is run inside each fold for the accuracy, and on all images for the model.
        splits: The same with this many random splits.
        train_fraction: The share of each class that trains in those. The default is a half.
        protocol: For "kth-tips2b": "paper", or the folds by specimen "train-three" or "train-one".
        search: "ga", "tpe", "random", "grid", or "auto", which has defaults of its own.
        descriptor: A name such as "cilmp", a function marked with `tunable`, or several of them
            from `combine`.
        plugin: A Python file that defines such a function.
        network: A pretrained image model, by its name on the Hugging Face Hub or as a folder. Its
            layers are weighted beside the descriptor's blocks.
        classifier: "1nn", "lda" or "svm". The default is "1nn", except that "auto" chooses.
        objective: What to maximise: "accuracy", "margin", "separation", "cautious" or "laplacian".
        per_class: How many tuning images to draw from each class.
        across_conditions: Lets a tuning image match only those under another condition.
        across_groups: Lets it match only outside its group. On by default for your own data.
        q: Fixes Q, which is otherwise searched.
        fixed: Fixes parameters, as in {"beta_color_8": 1.5}.
        ranges: Gives parameters other ranges, as in {"q": (8, 32)}.
        continuous: Searches any beta, and not twelve a decade.
        seed: Draws the tuning set.
        search_seed: Seeds the search. The default is `seed`.
        split_seed: Seeds the split of data that comes without one.
        generations: The most generations of the genetic algorithm.
        ga: Its other options.
        trials: How many trials "tpe" or "random" makes in all. Raising it continues a study.
        start: Begins "ga" or "tpe" with the paper's parameters ("published"), or with the best
            trials of a study in the store. No test image may be one that that study was tuned on.
        time_limit: Pauses the search after this many seconds. The same call resumes it.
        evaluate: False skips the held-out evaluation.
        predictions: A CSV file to write, with a row for each test of an image.
        study: The study's name. The default is made from the data and the settings.
        storage: The store's path or URL. The default is $TUNER_STORAGE, or else tuner.db.
        jobs: How many threads to use. The default is one for each core.
        scheduler: The address of a Dask scheduler whose workers are to do the image work.
        progress: Called with (stage, done, total, note) as the work goes on.
        on_tuned: Called with the record after the search, before the held-out evaluation.

    Returns:
        The study's record. `params` are the tuned parameters, `held_out` is their accuracy on the
        test images, and `comparison` sets that beside the same descriptor untuned.

    Raises:
        TunerError: An argument, an image or the store cannot be used, or a study of that name
            exists with other settings or data.

    Example:
        >>> study = tuner.tune("demo", q=16, generations=20)
        >>> study.params["q"], study.held_out.accuracy > 50
        (16, True)
    """
    plan = make_plan(
        search, descriptor=descriptor, plugin=plugin, network=network, classifier=classifier,
        objective=objective, per_class=per_class,
        across_conditions=across_conditions, across_groups=across_groups, q=q, fixed=fixed,
        ranges=ranges, continuous=continuous, seed=seed, search_seed=search_seed,
        split_seed=split_seed, generations=generations, ga=ga, trials=trials,
    )  # fmt: skip
    _check_run_options(time_limit, evaluate, predictions)
    resampling = asked_resampling(folds, splits, train_fraction, protocol)
    source = DataSource(dataset, labels, data, split_seed, pattern, subfolder_groups, resampling)
    starts = StartFinder(start, plan, study, storage)
    request = plan.key, starts.source

    with Study(study, storage, source.place, request, jobs, scheduler, progress) as running:
        workers = running.workers
        images, described = source.open(workers)
        check = check_for_tuning(images, plan, evaluate, workers)
        plan = starts.plan_for(images)
        tuning_set = draw_tuning_set(images, plan, workers)

        record = new_record(plan, images, described, check, tuning_set, evaluate)
        if evaluate and check:
            check_start(plan, record, images, check, workers)
        running.open(record)
        held_out = HeldOutStage(plan, images, check, time_limit) if evaluate and check else None
        if held_out and not running.is_evaluated:
            tuning_set = held_out.share_work(tuning_set, workers)
        running.tune(plan, tuning_set, time_limit, disk_cache=source.reused)
        if on_tuned:
            on_tuned(running.record)

        if held_out and not running.is_evaluated:
            held_out.run(running)
        if predictions is not None and running.is_evaluated:
            write_predictions(predictions, running.predictions())
        return running.record


def _check_run_options(
    time_limit: float | None, evaluate: bool, predictions: FilePath | None
) -> None:
    if time_limit is not None:
        real_number("time_limit", time_limit, 0)
    if predictions is not None and not evaluate:
        raise TunerError("--predictions needs the held-out evaluation. Leave out --no-evaluate.")
    check_predictions_path(predictions)
    note_output(predictions)


@type_checked
def auto(
    dataset: DatasetLike, labels: Iterable[object] | None = None, **options: Any
) -> StudyRecord:
    """Chooses a descriptor and a classifier, with no settings.

    It is `tune` with search="auto": cross-validation inside the training images chooses the
    classifier, its regularisation and the weights of the families of blocks. It leaves the untuned
    recipe only for a gain beyond noise.

    Args:
        dataset, labels, **options: As for `tune`.

    Returns:
        The study's record, as for `tune`. Its `baseline` sets the accuracy beside ECLMP's.

    Raises:
        TunerError: As for `tune`.

    Example:
        >>> tuner.auto("demo").held_out.accuracy > 90
        True
    """
    return tune(dataset, labels, search="auto", **options)


@type_checked
def repeat(
    repeats: int,
    dataset: DatasetLike | None,
    labels: Iterable[object] | None = None,
    **options: Any,
) -> StudyList:
    """Runs `tune` from several seeds, to show how much a result owes to the draw of the tuning set.

    The split stays the same.

    Args:
        repeats: How many studies to run, with the seeds `seed`, `seed + 1` and so on.
        dataset, labels, **options: As for `tune`. A `study` or `predictions` name gets the ending
            -seed0, -seed1 and so on.

    Returns:
        The studies' records, in the order of their seeds.

    Raises:
        TunerError: As for `tune`.

    Example:
        >>> [study.settings.seed for study in tuner.repeat(3, "demo", q=8, generations=5)]
        [0, 1, 2]
    """
    first = checked_seed(options.pop("seed", 0))
    reading: dict[str, Any] = {
        key: options.get(key) for key in ("data", "split_seed", "pattern", "subfolder_groups")
    }
    folding = (options.pop(key, None) for key in ("folds", "splits", "train_fraction", "protocol"))
    source = DataSource(dataset, labels, **reading, resampling=asked_resampling(*folding))
    records = []
    for seed in range(first, first + whole_number("repeats", repeats, 1)):
        own: dict[str, Any] = options | {"seed": seed}
        if isinstance(name := options.get("study"), str):
            own["study"] = name and f"{name}-seed{seed}"
        if isinstance(file := options.get("predictions"), str | Path):
            own["predictions"] = Path(file).with_stem(f"{Path(file).stem}-seed{seed}")
        records.append(tune(source, **own))
    return StudyList(records)
