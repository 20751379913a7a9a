"""Keeps finished evaluations, so that none is made twice. The table is our own, not Optuna's."""

from sqlalchemy import Column, Connection, LargeBinary, MetaData, String, Table, select

from tuner.study.store.database import Database
from tuner.study.store.schema import MAX_NAME

_results = Table(
    "tuner_results",
    MetaData(),
    Column("key", String(64), primary_key=True),
    Column("study", String(MAX_NAME)),  # whose model was evaluated; none for an untuned one
    Column("data", LargeBinary, nullable=False),
)


class Results:
    """Bytes by key, on a connection that can write. The table is made when it is first needed."""

    def __init__(self, database: Database, connection: Connection) -> None:
        self._database, self._connection = database, connection

    def get(self, key: str) -> bytes | None:
        with self._database.transaction(self._connection):
            if _results.name not in self._database.tables(self._connection):
                return None
            return self._connection.scalar(select(_results.c.data).where(_results.c.key == key))

    def put(self, key: str, data: bytes, study: str | None) -> None:
        # Writers take turns here, since several may make the table or store the same result.
        with self._database.creating(self._connection):
            _results.create(self._connection, checkfirst=True)
            self._connection.execute(_results.delete().where(_results.c.key == key))
            self._connection.execute(_results.insert(), {"key": key, "study": study, "data": data})


def delete_results(database: Database, connection: Connection, study: str) -> None:
    if _results.name in database.tables(connection):
        connection.execute(_results.delete().where(_results.c.study == study))
