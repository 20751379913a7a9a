"""Optuna's best trial is the winner, and our own reads give exact scores."""

import math
import random
import shutil
from pathlib import Path

import optuna
import pytest
from msgspec.structs import replace

import tuner
from tests.store.examples import example_record, example_trials, execute, optuna_url
from tuner.errors import StoreError
from tuner.records import Trial
from tuner.study.loop import TrialLog
from tuner.study.store import open_store, ties


def optunas_best(storage, name="study"):
    best = optuna.load_study(study_name=name, storage=optuna_url(storage)).best_trial
    return best.params, best.value


def scored(scores, generation=0):
    trials = example_trials(len(scores), generation)
    return [replace(trial, score=score) for trial, score in zip(trials, scores, strict=True)]


def test_after_every_batch_of_a_study_that_is_stopped_and_resumed(storage):
    draw, log, saved = random.Random(0), TrialLog(example_record()), []
    winners = []
    with open_store(storage, write=True) as store:
        for generations in (range(5), range(5, 12)):
            with store.writer("study") as writer:
                for generation in generations:
                    top = 100 / 3 + generation // 4
                    batch = scored(draw.choices([top, top, 10.0], k=4), generation)
                    for trial in batch:
                        log.add(trial)
                    record = log.record(None)
                    writer.save(record, batch)
                    saved += batch
                    assert optunas_best(storage) == (record.params, record.tuning_score)
                    assert repr(store.trials("study")) == repr(saved)
                    winners.append((record.tuning_score, str(record.params)))
    assert len(set(winners)) > len(dict(winners)), "no later trial won a tie"


@pytest.mark.parametrize("score", [0.0, -2.5, 100.0, math.inf])
def test_any_of_the_tied_trials_can_become_the_winner(storage, score):
    trials = scored([score] * 3)
    with open_store(storage, write=True) as store, store.writer("study") as writer:
        writer.save(example_record(), trials)
        for index in (1, 2, 0, 1):
            writer.save(example_record(params=trials[index].params))
            assert optunas_best(storage) == (trials[index].params, score)
            assert repr(store.trials("study")) == repr(trials)
            assert len(execute(storage, "SELECT * FROM trial_system_attributes")) == 2


def test_only_a_writers_first_save_reads_the_whole_study(storage, monkeypatch):
    with open_store(storage, write=True) as store, store.writer("study") as writer:
        for generation in range(4):
            batch = scored([50.0] * 3, generation)
            record = example_record(params=batch[1].params)
            writer.save(record, batch)
            monkeypatch.setattr(ties, "read_trials", None)
            writer.save(record)
    assert optunas_best(storage) == (record.params, 50)


def test_a_failed_save_keeps_the_earlier_winner(storage):
    first, second = scored([50.0] * 2), scored([50.0] * 2, 1)
    with open_store(storage, write=True) as store, store.writer("study") as writer:
        writer.save(example_record(params=first[1].params), first)
        record = example_record(params=second[1].params)
        with pytest.raises(StoreError, match="NaN"):
            writer.save(record, [*second, Trial(first[0].params, math.nan, 1)])
        assert optunas_best(storage) == (first[1].params, 50)
        writer.save(record, second)
    assert optunas_best(storage) == (second[1].params, 50)


def test_any_save_repairs_a_study_of_the_first_release(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "fixtures" / "store-1.db", tmp_path)
    storage = f"sqlite:///{path}"
    with open_store(storage, write=True) as store:
        records = store.records()
        assert any(optunas_best(storage, r.study)[0] != r.params for r in records)
        for record in records:
            before = store.trials(record.study)
            with store.writer(record.study) as writer:
                writer.save(record)
            assert optunas_best(storage, record.study) == (record.params, record.tuning_score)
            assert (store.record(record.study), store.trials(record.study)) == (record, before)


def test_a_whole_study(storage):
    study = tuner.tune("demo", q=8, generations=8, evaluate=False, storage=storage)
    assert study.tied > 1
    assert optunas_best(storage, study.study) == (study.params, study.tuning_score)
