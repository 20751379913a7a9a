"""Storing trials on SQLite, side by side with Optuna's `add_trial`.

Both store the same synthetic ECLMP-shaped trials, with two user attributes each, in a new file with
a write-ahead log. Ours also replaces the study's record with every batch, and its time includes
taking the lock and the closing checkpoint. Creating the tables is timed for neither.
"""

import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import optuna
from msgspec.structs import replace
from optuna.distributions import FloatDistribution, IntDistribution
from sqlalchemy import event

from tests.store.examples import example_record
from tuner.records import DataRecord, Generation, Trial
from tuner.search.random import RandomSearch
from tuner.space import Beta, Levels, Space
from tuner.study.store import open_store

BATCHES, BATCH_SIZE = 52, 25  # as in a short GA study
OPTUNA_TRIALS = 200
LARGE_BATCHES = 800
REPEATS = 3

BETAS = ("beta_color_8", "beta_color_16", "beta_luminance_8", "beta_luminance_16")
SPACE = Space((*(Beta(name, 0.1, 1e5) for name in BETAS), Levels("q", (8, 16, 32, 64, 128, 256))))
RECORD = replace(
    example_record("benchmark"),
    space=SPACE,
    data=DataRecord(
        name="synthetic",
        dataset=None,
        data=None,
        synthetic=True,
        classes=191,
        samples=2292,
        tuning_set=tuple(f"c{n // 2:03}_{n % 2:03}.png" for n in range(382)),
    ),
    history=(Generation(200 / 3, 100 / 3),) * BATCHES,
)


def synthetic_batches(count: int) -> list[list[Trial]]:
    return [
        [
            Trial(p, p["q"] / 3, g, {"margin": 1 / 7})
            for p in RandomSearch(SPACE, g, BATCH_SIZE).ask()
        ]
        for g in range(count)
    ]


def time_ours(path: Path, batches: list[list[Trial]]) -> float:
    """Seconds a trial."""
    with open_store(path, write=True) as store:
        start = time.perf_counter()
        with store.writer(RECORD.study) as writer:
            for batch in batches:
                writer.save(replace(RECORD, params=batches[0][0].params), batch)
        return (time.perf_counter() - start) / sum(map(len, batches))


def time_optuna(path: Path, trials: list[Trial]) -> float:
    """Seconds a trial, with the same journal settings as ours."""
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    storage = optuna.storages.RDBStorage(f"sqlite:///{path}")
    storage.engine.dispose()
    event.listen(storage.engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = NORMAL"))
    study = optuna.create_study(storage=storage, direction="maximize")
    distributions = {name: FloatDistribution(0.1, 1e5, log=True) for name in BETAS}
    frozen = [
        optuna.trial.create_trial(
            params=trial.params,
            distributions=distributions | {"q": IntDistribution(8, 256, log=True)},
            value=trial.score,
            user_attrs={"generation": trial.generation, **trial.details},
        )
        for trial in trials
    ]
    start = time.perf_counter()
    for trial in frozen:
        study.add_trial(trial)
    seconds = time.perf_counter() - start
    storage.engine.dispose()
    return seconds / len(trials)


def measure() -> dict:
    """The best of a few alternating runs, and one large study written and read back."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    batches = synthetic_batches(LARGE_BATCHES)
    sample = [trial for batch in batches for trial in batch][:OPTUNA_TRIALS]
    with tempfile.TemporaryDirectory() as folder:
        runs = [
            (
                time_ours(Path(folder, f"ours-{run}.db"), batches[:BATCHES]),
                time_optuna(Path(folder, f"optuna-{run}.db"), sample),
            )
            for run in range(REPEATS)
        ]
        large = time_ours(Path(folder, "large.db"), batches)
        start = time.perf_counter()
        with open_store(Path(folder, "large.db")) as store:
            count = len(store.trials(RECORD.study))
        reading = time.perf_counter() - start
    ours, theirs = map(min, zip(*runs, strict=True))
    return {
        "ms_per_trial": 1e3 * ours,
        "ms_per_batch": 1e3 * ours * BATCH_SIZE,
        "optuna_ms_per_trial": 1e3 * theirs,
        "speedup": theirs / ours,
        "large_study_trials": count,
        "large_study_ms_per_trial": 1e3 * large,
        "large_study_read_s": reading,
    }
