"""Gives a stored study of the genetic algorithm as DEAP's objects."""

import math

from msgspec.structs import replace

from tuner.arguments import type_checked
from tuner.errors import StoreError, TunerError
from tuner.files import FilePath
from tuner.records import GaOptions, StudyRecord
from tuner.search.ga import GaResult, GaSearch
from tuner.study.store import open_store


@type_checked
def replay_ga(
    study: str | StudyRecord, storage: FilePath | None = None, *, ga: GaOptions | None = None
) -> GaResult:
    """Breeds a stored study's generations again from its seed and its scores. It reads no image.

    Args:
        study: A study of the genetic algorithm, finished or not: its name or its record.
        storage: The store's path or URL. The default is $TUNER_STORAGE, or else tuner.db.
        ga: The study's options, if any of its operators was a function of your own.

    Returns:
        A `GaResult` with DEAP's `logbook` and `hall_of_fame`, whose individuals have `params`.
        Its scores are maximised, and its `x` and `population` are genes.

    Raises:
        TunerError: There is no such study, it is of another search, or its trials are not those
            that the genetic algorithm proposes now.

    Example:
        >>> study = tuner.tune("demo", q=16, generations=5)
        >>> run = tuner.replay_ga(study)
        >>> run.hall_of_fame[0].fitness.values == (study.tuning_score,)
        True
    """
    with open_store(storage) as store:
        record = store.record(study)
        trials = store.trials(record.study)
    settings, space = record.settings, record.space
    if settings.ga is None or not space.free or not trials:
        raise TunerError(f"The genetic algorithm bred no generation in '{record.study}'.")
    options = replace(settings.ga, **(ga.operators if ga else {}))
    start = settings.start.points if settings.start else ()
    search = GaSearch(space, settings.search_seed, options, start)
    scores = {tuple(trial.params.values()): trial.score for trial in trials}
    asked: list[tuple[object, ...]] = []
    while len(asked) < record.evaluations and (points := search.ask()):
        keys = [tuple((space.rounded(p) if record.rounded else p).values()) for p in points]
        search.tell([scores.get(key, -math.inf) for key in keys])  # an invalid point has no trial
        asked += keys
    if not scores.keys() <= set(asked):
        raise StoreError(
            f"The trials of '{record.study}' are not those that its search proposes now."
        )
    result = search.state()
    for individual in result.hall_of_fame if record.rounded else ():
        individual.params = space.rounded(individual.params)
    return result
