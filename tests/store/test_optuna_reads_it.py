import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages import RDBStorage
from optuna_dashboard._storage_url import get_storage
from sqlalchemy import MetaData, NullPool, create_engine
from sqlalchemy.schema import CreateIndex, CreateTable

from tests.postgres import run_sql
from tests.store.examples import (
    SPACE,
    example_record,
    example_trials,
    execute,
    optuna_url,
    save_study,
)
from tuner.study.store import open_store

DISTRIBUTIONS = {
    "beta": FloatDistribution(0.1, 1e5, log=True),
    "free_beta": FloatDistribution(1e-4, 10, log=True),
    "q": IntDistribution(8, 32, log=True),
    "fixed": IntDistribution(16, 16, log=True),
    "weight": FloatDistribution(0, 2),
    "kind": CategoricalDistribution(("plain", "2", 3)),
    "shift": FloatDistribution(-1, 1),
}


@pytest.fixture
def twin(storage):
    """A second, empty store of the same kind."""
    if storage.startswith("postgresql"):
        run_sql(storage, f"CREATE DATABASE {storage.rpartition('/')[2]}_twin")
    return f"{storage}_twin"


def schema_of(storage):
    engine = create_engine(optuna_url(storage), poolclass=NullPool)
    metadata = MetaData()
    metadata.reflect(engine)
    return {
        name: (
            sorted(
                line.strip(", \t") for line in str(CreateTable(table).compile(engine)).split("\n")
            ),
            sorted(str(CreateIndex(index).compile(engine)) for index in table.indexes),
            [getattr(column.type, "enums", None) for column in table.columns],
        )
        for name, table in metadata.tables.items()
    }


def rows_of(storage, table):
    """Without the clock's readings, Optuna's release, and ids that nothing refers to."""
    rows = execute(storage, f"SELECT * FROM {table}")
    ignored = ("datetime_", "library_version", "param_id", "trial_user_attribute_id")
    return sorted(
        repr({key: type(v) if key.startswith(ignored) else v for key, v in row.items()})
        for row in rows
    )


def test_the_schema_and_the_rows_are_those_that_optuna_writes(storage, twin):
    batches = example_trials(4), example_trials(4, generation=1)
    with open_store(storage, write=True) as store, store.writer("study") as writer:
        for batch in batches:
            writer.save(example_record(), batch)
    study = optuna.create_study(study_name="study", storage=optuna_url(twin), direction="maximize")
    for trial in batches[0] + batches[1]:
        study.add_trial(
            optuna.trial.create_trial(
                params=trial.params,
                distributions=DISTRIBUTIONS,
                value=trial.score,
                user_attrs={"generation": trial.generation, **trial.details},
            )
        )
    schema = schema_of(twin)
    assert len(schema) == 13
    assert schema_of(storage) == schema
    for table in set(schema) - {"study_user_attributes", "study_system_attributes"}:
        assert rows_of(storage, table) == rows_of(twin, table), table


def test_optuna_loads_the_study_and_its_summary(storage):
    save_study(storage)
    with open_store(storage, write=True) as store, store.writer("study") as writer:
        writer.save(example_record(params=SPACE.middle()))
    study = optuna.load_study(study_name="study", storage=RDBStorage(optuna_url(storage)))
    assert [(t.params, t.value) for t in study.trials] == [
        (t.params, t.score) for t in example_trials()
    ]
    assert study.user_attrs["best_params"] == SPACE.middle()
    assert (study.user_attrs["dataset"], study.user_attrs["synthetic"]) == ("demo", True)
    importances = optuna.importance.get_param_importances(
        study, evaluator=optuna.importance.FanovaImportanceEvaluator(n_trees=8, seed=0)
    )
    assert next(iter(importances)) == "shift"  # the only parameter that the scores depend on


def test_the_dashboard_follows_a_run_and_cannot_change_it(storage):
    save_study(storage)
    with open_store(storage) as store:
        dashboard = get_storage(store.read_only_url)
    study = dashboard.get_study_id_from_name("study")
    assert len(dashboard.get_all_trials(study)) == 25
    with open_store(storage, write=True) as store, store.writer("study") as writer:
        writer.save(example_record(), example_trials(generation=1))
        assert len(dashboard.get_all_trials(study)) == 50
        for change in (
            lambda: dashboard.delete_study(study),
            lambda: dashboard.set_study_user_attr(study, "note", "x"),
        ):
            with pytest.raises(optuna.exceptions.StorageInternalError) as refusal:
                change()
            assert "readonly" in str(refusal.value.__cause__).replace("-", "")
        assert len(store.trials("study")) == 50
