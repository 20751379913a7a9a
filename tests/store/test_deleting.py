import optuna
import pytest

import tuner
from tests.commands import run, run_json
from tests.store.examples import (
    example_record,
    example_trials,
    execute,
    optuna_url,
    save_study,
    stored_trials,
)
from tuner.errors import StoreError
from tuner.records import Trial
from tuner.study.store import MissingStore, open_store, schema, study_rows


def all_rows(storage):
    return {name: execute(storage, f"SELECT * FROM {name}") for name in schema.metadata.tables}


def test_every_row_of_the_studies_goes_and_no_other(storage):
    save_study(storage, "kept")
    before = all_rows(storage)
    save_study(storage, "plain")
    with open_store(storage, write=True) as store, store.writer("tied") as writer:
        tied = [Trial(trial.params, 50.0, 0) for trial in example_trials(3)]
        writer.save(example_record(params=tied[1].params), tied)
    optuna.load_study(study_name="tied", storage=optuna_url(storage)).ask().report(1.0, step=0)
    result = run_json("delete", "tied", "plain", "tied", "--storage", storage)
    assert result == {"deleted": ["tied", "plain"]}
    assert all_rows(storage) == before


def test_a_deleted_name_starts_afresh(storage):
    save_study(storage, generations=2)
    assert tuner.delete_study(tuner.load_study("study", storage), storage) == ["study"]
    save_study(storage)
    assert stored_trials(storage) == example_trials()
    assert run("delete", "study", "--storage", storage).stdout == "Deleted 'study'\n"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("studdy", "Did you mean 'study'"),
        ("\udcff", "Unknown study"),
        ("theirs", "someone else's"),
        ("newer", "newer version"),
        ("running", "'running' is being run"),
    ],
)
def test_one_refused_name_keeps_every_study(storage, name, message):
    save_study(storage, "newer")
    execute(storage, "UPDATE study_system_attributes SET value_json = '2' WHERE key LIKE '%format'")
    save_study(storage)
    optuna.create_study(study_name="theirs", storage=optuna_url(storage))
    with open_store(storage, write=True) as store, store.writer("running") as writer:
        writer.save(example_record(), example_trials())
        before = all_rows(storage)
        assert message in run("delete", "study", name, "--storage", storage, status=2).stderr
        assert all_rows(storage) == before
        tuner.delete_study("study", storage)  # its lock was given back


def test_a_failure_half_way_deletes_nothing(storage, monkeypatch):
    def failing(connection, study):
        study_rows.delete_study(connection, study)
        raise KeyboardInterrupt

    save_study(storage)
    monkeypatch.setattr("tuner.study.store.store.delete_study", failing)
    with pytest.raises(KeyboardInterrupt):
        tuner.delete_study("study", storage)
    assert stored_trials(storage) == example_trials()


def test_a_damaged_study_can_be_deleted(storage):
    save_study(storage)
    execute(storage, "UPDATE study_system_attributes SET value_json = '{' WHERE key LIKE '%record'")
    with pytest.raises(StoreError, match="damaged"):
        tuner.list_studies(storage)
    tuner.delete_study("study", storage)
    assert tuner.list_studies(storage) == []


def test_no_store_is_created(storage, tmp_path):
    for _ in range(2):
        with pytest.raises(MissingStore):
            tuner.delete_study("study", storage)
    assert not list(tmp_path.iterdir())
