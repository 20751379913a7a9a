"""The GA, TPE and random search at equal distinct evaluations, and the grid against no grid.

Each seed draws its own tuning set. Each search's winner is taken among its first BUDGET distinct
trials, at Q = 16, and then measured on the held-out images.
"""

import tempfile
from functools import partial
from pathlib import Path
from statistics import fmean, stdev

from scipy.stats import t

import tuner
from benchmarks.timing import real_data
from tuner.study.store import open_store

BUDGET, SEEDS = 500, range(10)
SEARCHES = {
    "ga": {"search": "ga"},
    "tpe": {"search": "tpe", "trials": BUDGET + 200},
    "random": {"search": "random", "trials": BUDGET + 200},
    "ga_continuous": {"search": "ga", "continuous": True},
}


def winner(dataset: str, seed: int, options: dict, storage: Path) -> tuple[float, float]:
    """The tuning score and the held-out accuracy."""
    where = {"data": real_data(), "storage": storage}
    study = partial(tuner.tune, dataset, seed=seed, q=16, evaluate=False, time_limit=4)
    record = study(**options, **where)
    while record.distinct < BUDGET and not record.finished:  # Later trials would go unused.
        record = study(**options, **where)
    with open_store(storage) as store:
        trials = store.trials(record.study)[:BUDGET]
    assert len(trials) == BUDGET, f"{record.study} has only {len(trials)} distinct trials"
    best = max(trials, key=lambda trial: (trial.score, trial.details["margin"]))
    return best.score, tuner.evaluate(dataset, params=best.params, **where).accuracy


def summary(values: list[float], reference: list[float]) -> dict[str, float]:
    gaps = [value - other for value, other in zip(values, reference, strict=True)]
    half_width = float(t.ppf(0.975, len(gaps) - 1)) * stdev(gaps) / len(gaps) ** 0.5
    return {"mean": fmean(values), "sd": stdev(values), "minus_ga": fmean(gaps), "+-": half_width}


def measure() -> dict[str, object]:
    figures = {}
    for dataset in ("kth-tips2b", "usptex"):
        with tempfile.TemporaryDirectory() as folder:
            storage = Path(folder, "searches.db")
            runs = [
                {
                    name: winner(dataset, seed, options, storage)
                    for name, options in SEARCHES.items()
                }
                for seed in SEEDS
            ]
        figures[dataset] = {
            f"{name} {what}": summary(
                [run[name][i] for run in runs], [run["ga"][i] for run in runs]
            )
            for i, what in enumerate(("tuning", "held out"))
            for name in SEARCHES
        }
    return figures
