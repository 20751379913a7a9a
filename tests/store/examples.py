"""A small study to store, and ways to reach a store from outside."""

import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from sqlalchemy import NullPool, create_engine, text

from tuner.records import DataRecord, GaOptions, Generation, Settings, StudyRecord, Trial
from tuner.search.random import RandomSearch
from tuner.space import Beta, Choice, Interval, Levels, Space
from tuner.study.store import open_store

SPACE = Space(
    (
        Beta("beta", 0.1, 1e5),
        Beta("free_beta", 1e-4, 10.0, grid=False),
        Levels("q", (8, 16, 32)),
        Levels("fixed", (16,)),
        Choice("weight", (0, 0.125, 1, 2.0), log=True),
        Choice("kind", ("plain", "2", 3)),
        Interval("shift", -1.0, 1.0),
    )
)


def example_record(name="study", **fields):
    return StudyRecord(
        study=name,
        settings=Settings(
            search="ga",
            descriptor="eclmp",
            objective="accuracy",
            per_class=2,
            seed=0,
            search_seed=0,
            split_seed=0,
            ga=GaOptions(),
        ),
        space=SPACE,
        blocks=(),
        data=DataRecord(
            name="demo",
            dataset="demo",
            data=None,
            synthetic=True,
            classes=2,
            samples=8,
            tuning_set=("é/1.png", "not-utf-8-\udcff.png"),
        ),
        history=(Generation(50.0, 100 / 3),),
        **fields,
    )


def example_trials(count=25, generation=0):
    points = RandomSearch(SPACE, generation, count).ask()
    return [Trial(p, 100 * p["shift"] / 3, generation, {"margin": p["shift"] / 7}) for p in points]


def save_study(storage, name="study", generations=1):
    with open_store(storage, write=True) as store, store.writer(name) as writer:
        for generation in range(generations):
            writer.save(example_record(name), example_trials(generation=generation))


def stored_trials(storage, name="study"):
    with open_store(storage) as store:
        return store.trials(name)


def optuna_url(storage):
    return storage.replace("postgresql:", "postgresql+psycopg:")


def execute(storage, statement):
    engine = create_engine(optuna_url(storage), poolclass=NullPool)
    with engine.begin() as connection:
        result = connection.execute(text(statement))
        return [row._asdict() for row in result] if result.returns_rows else None


def start_python(code, *arguments):
    """A process that runs `code` with this module's names, talking through pipes."""
    return subprocess.Popen(
        [
            sys.executable,
            "-c",
            f"from tests.store.examples import *\n{dedent(code)}",
            *map(str, arguments),
        ],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
