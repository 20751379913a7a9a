"""A whole study: draw the tuning set, search, store, and measure the winner on held-out images."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from tuner.api.drawing import draw, least_per_class, matching_notes
from tuner.api.evaluation import untuned_candidate, with_q
from tuner.api.leaks import refuse_tuning_images
from tuner.api.searches import (
    AUTO_DEFAULTS,
    DEFAULT_TRIALS,
    OBJECTIVES,
    PAPER_DEFAULTS,
    contributions,
    make_fitness,
    make_search,
    whitenings,
)
from tuner.api.sources import DatasetLike, DataSource, Location
from tuner.datasets.copies import sketch
from tuner.datasets.model import Dataset
from tuner.datasets.survey import Survey, layout_digests, survey, training_digest
from tuner.datasets.tuning_set import trained_samples
from tuner.descriptors.catalog import find_descriptor
from tuner.descriptors.model import Descriptor
from tuner.descriptors.probes import probe, probe_space
from tuner.descriptors.whitening import whitened
from tuner.errors import TunerError, unknown
from tuner.kernels.compiling import announcing
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import GaOptions, Settings, StudyRecord
from tuner.scoring.cache import check_size
from tuner.scoring.fitness import count_unmatched
from tuner.scoring.held_out import Candidate, evaluate_candidates, paired
from tuner.scoring.views import load_views, pixel_digests
from tuner.search.checks import checked_seed, real_number, whole_number
from tuner.study.identity import current_versions
from tuner.study.running import OpenStudy, claim, open_study


def tune(
    dataset: DatasetLike,
    labels: Iterable[object] | None = None,
    *,
    data: Location = None,
    pattern: str | None = None,
    subfolder_groups: bool | None = None,
    search: str = "ga",
    descriptor: str | Descriptor | None = None,
    plugin: Location = None,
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
    time_limit: float | None = None,
    evaluate: bool = True,
    study: str | None = None,
    storage: Location = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    on_tuned: Callable[[StudyRecord], object] | None = None,
) -> StudyRecord:
    """Tunes a descriptor on a dataset, or goes on with the stored study that did.

    `dataset` is a name, the path of a folder or manifest, or arrays of images with their `labels`.
    The other arguments are the command line's options. `on_tuned` is given the record once the
    search has ended, before the held-out evaluation.

    The defaults are the paper's: ECLMP's accuracy on two images per class, whatever their
    conditions. Those of search="auto" are the wide descriptor's separation on every training image
    that fits in memory, across conditions if there are any.
    """
    usual = AUTO_DEFAULTS if search == "auto" else PAPER_DEFAULTS
    chosen = find_descriptor(descriptor or (None if plugin else usual.descriptor), plugin)
    objective = usual.objective if objective is None else objective
    per_class = usual.per_class if per_class is None else whole_number("per_class", per_class, 2)
    space = chosen.space.adjusted(fixed=with_q(fixed, q), ranges=ranges, continuous=continuous)
    if objective not in OBJECTIVES:
        raise unknown("objective", objective, OBJECTIVES)
    if search != "ga" and not (generations is ga is None):
        raise TunerError(f"generations and ga are options of the ga search, not of {search}.")
    if search not in DEFAULT_TRIALS and trials is not None:
        raise TunerError(f"trials is an option of the tpe and random searches, not of {search}.")
    ga = _plain(ga or GaOptions())
    if generations is not None:
        ga = replace(ga, max_generations=whole_number("generations", generations, 1))
    trials = DEFAULT_TRIALS.get(search) if trials is None else whole_number("trials", trials, 1)
    if time_limit is not None:
        real_number("time_limit", time_limit, 0)
    settings = Settings(
        search=search,
        descriptor=chosen.name,
        objective=objective,
        per_class=per_class,
        seed=checked_seed(seed),
        search_seed=checked_seed(seed if search_seed is None else search_seed),
        split_seed=whole_number("split_seed", split_seed, 0),
        across_conditions=bool(across_conditions),
        ga=ga if search == "ga" else None,
    )
    blocks = tuple(block.record for block in chosen.blocks)
    searcher = make_search(settings, space, trials, blocks)

    source = DataSource(dataset, labels, data, split_seed, pattern, subfolder_groups)
    request = (settings, across_conditions, across_groups, space, chosen.code_digest)
    claimed = claim(study, source.place, request, storage)
    with claimed, Workers(jobs, scheduler) as workers, announcing(progress):
        loaded, described = source.open(workers, progress)
        # Whatever is wrong with the images or the classes is listed now, together.
        everything = range(len(loaded.samples)) if evaluate else ()
        least = least_per_class(settings)
        found = survey(loaded, everything, chosen.min_side, workers, progress, per_class=least)
        drawn, settings = draw(loaded, settings, len(blocks), across_conditions, across_groups)
        check_size(len(drawn), len(blocks))
        if not found.whole:
            survey(loaded, drawn, chosen.min_side, workers, progress)
        samples = [loaded.samples[index] for index in drawn]
        views = load_views(samples, chosen.whole_images, workers, progress)
        digests = tuple(pixel_digests(views))
        trained = [loaded.samples[index] for index in trained_samples(loaded)]
        draft = StudyRecord(
            study="",
            settings=settings,
            space=space,
            blocks=blocks,
            data=replace(
                described,
                tuning_set=tuple(sample.name for sample in samples),
                tuning_digests=digests,
                fingerprint=_fingerprint(loaded, found.digest, digests, chosen),
                training_digest=training_digest(trained, loaded.facts or loaded.surveyed),
                tuning_sketches=b"".join(sketch(crop) for view in views for crop in view.crops()),
                notes=described.notes + found.notes + matching_notes(loaded, samples),
            ),
            unmatched=count_unmatched(samples, settings.across_conditions, settings.across_groups),
            trials=trials,
            test_digest=found.digest if evaluate else None,
            plugin=chosen.plugin,
            versions=current_versions(),
            probes=probe_space(chosen, space, views[0].regions[0, 2:].tolist()),
        )
        with open_study(draft, study, storage) as running:
            what = (draft, chosen, samples, views, searcher.expected_points)
            fitness = cache(lambda: make_fitness(*what, workers, progress, running.store))
            running.search(searcher, fitness, time_limit, progress)
            _probe_winner(running, chosen)
            unexplained = running.record.finished and not running.record.contributions
            if unexplained and (lost := contributions(running.record, fitness)):
                learned = whitenings(running.record, chosen, samples, views, workers, progress)
                running.update(contributions=lost, whitening=learned)
            fitness.cache_clear()
            views.clear()
            if on_tuned:
                on_tuned(running.record)
            held_out = running.record.held_out
            if evaluate and (held_out is None or held_out.test_groups is None):
                _measure(running, loaded, chosen, found, workers, progress)
            return running.record


def repeat(
    repeats: int, dataset: DatasetLike, labels: Iterable[object] | None = None, **options: Any
) -> list[StudyRecord]:
    """`tune` with that many draws of the tuning set: seeds `seed`, `seed + 1` and so on."""
    first, name = checked_seed(options.pop("seed", 0)), options.pop("study", None)
    seeds = range(first, first + whole_number("repeats", repeats, 1))
    reading = {
        key: options.get(key) for key in ("data", "split_seed", "pattern", "subfolder_groups")
    }
    dataset = DataSource(dataset, labels, **reading)
    return [
        tune(dataset, labels, seed=seed, study=name and f"{name}-seed{seed}", **options)
        for seed in seeds
    ]


def _plain(options: GaOptions) -> GaOptions:
    """With Python's own numbers, since NumPy's cannot be stored."""
    try:
        return msgspec.convert(msgspec.to_builtins(options, enc_hook=np.generic.item), GaOptions)
    except (TypeError, msgspec.ValidationError) as error:
        raise TunerError(f"ga must be a tuner.GaOptions of numbers: {error}.") from error


def _fingerprint(
    dataset: Dataset, survey_digest: str, tuning_digests: Sequence[str], descriptor: Descriptor
) -> dict[str, str]:
    parts = layout_digests(dataset)
    parts["tuning pixels"] = hashlib.sha256("".join(tuning_digests).encode()).hexdigest()[:16]
    if dataset.facts is not None:  # Other datasets are read in full only to be evaluated.
        parts["pixels"] = survey_digest
    if descriptor.code_digest:
        parts["descriptor's code"] = descriptor.code_digest
    return parts


def _probe_winner(running: OpenStudy, descriptor: Descriptor) -> None:
    """Records what a user's descriptor computes with the parameters that will be applied."""
    probes, params = running.record.probes, running.record.params
    if probes and params is not None and all(each.params != params for each in probes):
        running.update(probes=(*probes, probe(descriptor, params, probes[0].side)))


def _measure(
    running: OpenStudy,
    dataset: Dataset,
    descriptor: Descriptor,
    found: Survey,
    workers: Workers,
    progress: Progress,
) -> None:
    record = replace(running.record, test_digest=found.digest)
    refuse_tuning_images(dataset, found, [record], workers)
    tuned = Candidate(whitened(descriptor, record.whitening), record.params or {}, "tuned")
    candidates = [tuned, untuned_candidate(descriptor, record.space, dataset)]
    if descriptor.baseline:
        extended = find_descriptor(descriptor.baseline)
        candidates.append(untuned_candidate(extended, extended.space, dataset))
    ours, untuned, *baseline = evaluate_candidates(dataset, candidates, workers, progress)
    running.update(
        held_out=replace(ours.evaluation, notes=record.data.notes + ours.evaluation.notes),
        comparison=paired(ours, untuned),
        baseline=paired(ours, baseline[0]) if baseline else None,
        test_digest=found.digest,
    )
