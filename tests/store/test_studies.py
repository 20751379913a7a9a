import math

import numpy as np
import optuna
import pytest

from tests.store.examples import (
    SPACE,
    example_record,
    example_trials,
    execute,
    optuna_url,
    save_study,
    start_python,
    stored_trials,
)
from tuner.errors import StoreError
from tuner.records import Trial
from tuner.study.store import MissingStore, open_store


def test_records_and_trials_come_back_exactly(storage):
    first, second = example_trials(), example_trials(generation=1)
    second += [Trial(SPACE.middle(), score, 2, {"d": score}) for score in (math.inf, -math.inf)]
    final = example_record(params=SPACE.middle(), tuning_score=math.inf, finished=True)
    with open_store(storage, write=True) as store:
        with store.writer("study") as writer:
            assert writer.record is None
            assert store.names() == []
            writer.save(example_record(), first)
        with store.writer("study") as writer:
            assert writer.record == example_record()
            writer.save(example_record(), second)
            writer.save(final)
            assert writer.record == final
        # `repr` also tells 1 from 1.0.
        assert repr(store.trials("study")) == repr(first + second)
        assert repr(store.records()) == repr([store.record("study")]) == repr([final])


def test_numpy_floats_are_stored_as_plain_ones(storage):
    trial = Trial(SPACE.middle(), np.float32(0.5), 0, {"margin": np.float32(0.25)})
    with open_store(storage, write=True) as store, store.writer("study") as writer:
        writer.save(example_record(tuning_score=np.float64(0.5)), [trial])
        assert store.record("study").tuning_score == 0.5
        assert store.trials("study") == [trial]


def test_a_failed_save_stores_nothing(storage):
    bad = [*example_trials(), Trial(SPACE.middle(), math.nan, 0)]
    with open_store(storage, write=True) as store, store.writer("study") as writer:
        for stored in ([], [example_record()]):
            with pytest.raises(StoreError, match="NaN"):
                writer.save(example_record(finished=True), bad)
            assert store.records() == stored
            writer.save(example_record(), example_trials())
        assert store.trials("study") == example_trials() * 2


def test_names_stay_text_and_in_order(storage):
    names = ["z", "'); DROP TABLE studies; --", "../é/%s {0} ?", "Z", "x" * 512]
    for name in names:
        save_study(storage, name)
    with open_store(storage) as store:
        assert store.names() == [record.study for record in store.records()] == names
        assert all(store.trials(name) == example_trials() for name in names)


@pytest.mark.parametrize("name", ["", " ", "a\0b", "\x1b[2J", "\udcff", "x" * 513])
def test_unusable_names_are_refused(name):
    with pytest.raises(StoreError, match="printable"):
        save_study(None, name)


def test_an_unknown_name_gets_a_suggestion(storage):
    save_study(storage, "usptex-ga")
    with pytest.raises(StoreError, match="Did you mean 'usptex-ga'"):
        stored_trials(storage, "usptex-gaa")


def test_a_missing_store_is_not_created_by_reading(storage, tmp_path):
    for _ in range(2):
        with pytest.raises(MissingStore, match="no store"):
            stored_trials(storage)
    assert not list(tmp_path.iterdir())


def test_a_store_opened_for_reading_has_no_writer(storage):
    save_study(storage)
    with open_store(storage) as store, pytest.raises(StoreError, match="reading only"):
        store.writer("study").__enter__()


def test_other_peoples_studies_are_left_alone(storage):
    theirs = optuna.create_study(study_name="theirs", storage=optuna_url(storage))
    theirs.optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=2)
    before = theirs.trials
    for attempt in (save_study, stored_trials):
        with pytest.raises(StoreError, match="someone else's Optuna study"):
            attempt(storage, "theirs")
    save_study(storage, "ours")
    with open_store(storage) as store:
        assert store.names() == [record.study for record in store.records()] == ["ours"]
    assert optuna.load_study(study_name="theirs", storage=optuna_url(storage)).trials == before


def test_trials_added_through_optuna_are_not_taken_for_ours(storage):
    save_study(storage)
    study = optuna.load_study(study_name="study", storage=optuna_url(storage))
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=1)
    save_study(storage)
    assert stored_trials(storage) == example_trials() * 2
    assert [trial.number for trial in study.trials] == list(range(51))


def test_a_study_deleted_while_it_runs_does_not_write_into_its_successor(storage):
    with open_store(storage, write=True) as store, store.writer("study") as writer:
        writer.save(example_record(), example_trials())
        optuna.delete_study(study_name="study", storage=optuna_url(storage))
        save_study(storage, "successor")  # SQLite gives it the same id
        with pytest.raises(StoreError, match="deleted"):
            writer.save(example_record(), example_trials())
        assert store.trials("successor") == example_trials()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("study_system_attributes SET value_json = '2' WHERE key LIKE '%format'", "newer version"),
        ("study_system_attributes SET value_json = '{}' WHERE key LIKE '%record'", "damaged"),
        ("alembic_version SET version_num = 'v9.0.0.a'", "schema is version 'v9.0.0.a'"),
    ],
)
def test_what_cannot_be_understood_is_refused(storage, change, message):
    save_study(storage)
    execute(storage, f"UPDATE {change}")
    for attempt in (save_study, stored_trials):
        with pytest.raises(StoreError, match=message):
            attempt(storage)
    assert len(execute(storage, "SELECT * FROM trials")) == 25


def test_the_store_imports_neither_optuna_nor_alembic():
    code = "save_study(None); stored_trials(None); print({'optuna', 'alembic'} & set(sys.modules))"
    assert start_python(code).communicate()[0] == "set()\n"
