"""Optuna's tables, unchanged since its 3.2. Declared here because importing Optuna is slow."""

from typing import Any

from sqlalchemy import (
    CheckConstraint,
    Column,
    Connection,
    DateTime,
    Enum,
    Float,
    ForeignKey,
    Integer,
    MetaData,
    PrimaryKeyConstraint,
    String,
    Table,
    Text,
    UniqueConstraint,
    select,
)

REVISION = "v3.2.0.a"
MAX_NAME = 512

metadata = MetaData()


def _id(name: str) -> Column[int]:
    return Column(name, Integer, primary_key=True)


def _study_id(**options: Any) -> Column[int]:
    return Column("study_id", Integer, ForeignKey("studies.study_id"), **options)


def _trial_id(**options: Any) -> Column[int]:
    return Column("trial_id", Integer, ForeignKey("trials.trial_id"), **options)


def _one_of(name: str, type_name: str, values: str) -> Column[str]:
    return Column(name, Enum(*values.split(), name=type_name), nullable=False)


def _attributes(name: str, owner: Column[int]) -> Table:
    return Table(
        f"{name}s",
        metadata,
        _id(f"{name}_id"),
        owner,
        Column("key", String(MAX_NAME)),
        Column("value_json", Text),
        UniqueConstraint(owner.name, "key"),
    )


studies = Table(
    "studies",
    metadata,
    _id("study_id"),
    Column("study_name", String(MAX_NAME), index=True, unique=True, nullable=False),
)
study_directions = Table(
    "study_directions",
    metadata,
    _id("study_direction_id"),
    _one_of("direction", "studydirection", "NOT_SET MINIMIZE MAXIMIZE"),
    _study_id(nullable=False),
    Column("objective", Integer, nullable=False),
    UniqueConstraint("study_id", "objective"),
)
study_user_attributes = _attributes("study_user_attribute", _study_id())
study_system_attributes = _attributes("study_system_attribute", _study_id())
trials = Table(
    "trials",
    metadata,
    _id("trial_id"),
    Column("number", Integer),
    _study_id(index=True),
    _one_of("state", "trialstate", "RUNNING COMPLETE PRUNED FAIL WAITING"),
    Column("datetime_start", DateTime),
    Column("datetime_complete", DateTime),
)
trial_user_attributes = _attributes("trial_user_attribute", _trial_id())
trial_system_attributes = _attributes("trial_system_attribute", _trial_id())
trial_params = Table(
    "trial_params",
    metadata,
    _id("param_id"),
    _trial_id(),
    Column("param_name", String(MAX_NAME)),
    Column("param_value", Float(53)),
    Column("distribution_json", Text),
    UniqueConstraint("trial_id", "param_name"),
)
trial_values = Table(
    "trial_values",
    metadata,
    _id("trial_value_id"),
    _trial_id(nullable=False),
    Column("objective", Integer, nullable=False),
    Column("value", Float(53)),
    _one_of("value_type", "trialvaluetype", "FINITE INF_POS INF_NEG"),
    UniqueConstraint("trial_id", "objective"),
)
version_info = Table(
    "version_info",
    metadata,
    Column("version_info_id", Integer, primary_key=True, autoincrement=False),
    Column("schema_version", Integer),
    Column("library_version", String(256)),
    CheckConstraint("version_info_id=1"),
)
alembic_version = Table(
    "alembic_version",
    metadata,
    Column("version_num", String(32), nullable=False),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)

# These two stay empty, but Optuna reads them.
Table(
    "trial_intermediate_values",
    metadata,
    _id("trial_intermediate_value_id"),
    _trial_id(nullable=False),
    Column("step", Integer, nullable=False),
    Column("intermediate_value", Float(53)),
    _one_of("intermediate_value_type", "trialintermediatevaluetype", "FINITE INF_POS INF_NEG NAN"),
    UniqueConstraint("trial_id", "step"),
)
Table(
    "trial_heartbeats",
    metadata,
    _id("trial_heartbeat_id"),
    _trial_id(nullable=False),
    Column("heartbeat", DateTime, nullable=False),
    UniqueConstraint("trial_id"),
)


def create(connection: Connection) -> None:
    metadata.create_all(connection, checkfirst=False)
    connection.execute(alembic_version.insert(), {"version_num": REVISION})
    connection.execute(
        version_info.insert(),
        {"version_info_id": 1, "schema_version": 12, "library_version": "3.2.0"},
    )


def revision(connection: Connection) -> str | None:
    return connection.scalar(select(alembic_version.c.version_num))
