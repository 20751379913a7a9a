"""A store in a PostgreSQL database."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from sqlalchemy import URL, BigInteger, Connection, NullPool, create_engine, func, literal, select
from sqlalchemy.exc import ArgumentError, OperationalError

from tuner.errors import StoreError
from tuner.passwords import holds_password
from tuner.study.store import schema
from tuner.study.store.database import Database, lock_key

LOCK_NOT_AVAILABLE = "55P03"
CREATION_LOCK = (0x74756E65, 0)  # a two-part key cannot collide with the studies' one-part keys
# Without these, a server that vanishes is waited for during a quarter of an hour or more.
TIMEOUTS = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "60000"}
ADVICE = "Check the server and the URL, then run the command again. Saved trials are kept."


def _check_parts(url: URL) -> None:
    """Refuses options that the driver cannot take, and a password where messages would show it."""
    from psycopg.pq import Conninfo

    # psycopg would take some other names for its own arguments, which are not text.
    known = {option.keyword.decode() for option in Conninfo.get_defaults()}
    if not known.issuperset(url.query):
        raise StoreError(
            "The storage URL has an option after '?' that PostgreSQL does not know. "
            "Known ones include host, port, sslmode and connect_timeout."
        )
    options = url.normalized_query
    if any(len(values) > 1 for key, values in options.items() if key != "host"):
        raise StoreError("The storage URL gives an option twice.")
    shown = [value for key in options if "password" not in key for value in options[key]]
    if any(holds_password(part or "") for part in (url.username, url.host, url.database, *shown)):
        raise StoreError(
            "The storage URL seems to have a password in the wrong place. "
            "Write postgresql://USER:PASSWORD@HOST/DATABASE."
        )


class PostgresServer(Database):
    def __init__(self, url: URL) -> None:
        query = {key: value for key, value in url.query.items() if "password" not in key.lower()}
        shown = URL.create(
            "postgresql", url.username, None, url.host, url.port, url.database, query
        )
        self.display = shown.render_as_string()
        self._url = url.set(drivername="postgresql+psycopg", query=TIMEOUTS | dict(url.query))
        try:
            _check_parts(url)
            self._engine = create_engine(self._url, poolclass=NullPool)
        except ImportError as error:
            raise self.unusable(
                "PostgreSQL needs psycopg 3", "Install it with: pip install 'psycopg[binary]'"
            ) from error
        except ArgumentError:  # its message repeats the value
            raise StoreError(
                "The storage URL's host or port cannot be read. A port is a number, as in "
                "postgresql://USER@HOST:5432/DATABASE."
            ) from None

    @property
    def read_only_url(self) -> str:
        given = self._url.normalized_query.get("options", ())
        options = " ".join([*given, "-c default_transaction_read_only=on"])
        url = self._url.update_query_dict({"options": options})
        return url.render_as_string(hide_password=False)

    def _connect(self, write: bool) -> Connection:
        try:
            return self._engine.connect()
        except ValueError:  # for a host such as "a..b"; early psycopg releases also for a time-out
            reason = "its connect_timeout or its host's name is not valid"
            raise self.unusable(reason, ADVICE) from None

    @contextmanager
    def transaction(self, connection: Connection, *, write: bool = False) -> Iterator[None]:
        # SQLAlchemy would connect again in silence, and the new session would have no lock.
        if connection.invalidated:
            raise self.unusable("the connection was lost, and the study's lock with it", ADVICE)
        with super().transaction(connection, write=write):
            yield

    def _begin(self, connection: Connection, write: bool) -> None:
        if not write:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def _advice(self, error: BaseException) -> str:
        return ADVICE

    def tables(self, connection: Connection) -> set[str]:
        """Leaves out other applications' tables, since a server's database is often shared."""
        return super().tables(connection) & set(schema.metadata.tables)

    @contextmanager
    def creating(self, connection: Connection) -> Iterator[None]:
        with self.transaction(connection, write=True):
            connection.execute(select(func.pg_advisory_xact_lock(*CREATION_LOCK)))
            yield

    @contextmanager
    def locked(self, connection: Connection, name: str) -> Iterator[None]:
        """The lock lasts as long as the connection that writes, so no write can outlive it."""
        key = literal(int.from_bytes(lock_key(name), signed=True), BigInteger)
        with self.transaction(connection):
            # The time-out gives the server a moment to notice that the last holder's process has
            # ended. The keepalives let it notice when a holder's whole machine has gone.
            connection.exec_driver_sql(
                "SET LOCAL lock_timeout = '500ms'; "
                "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 5"
            )
            try:
                connection.execute(select(func.pg_advisory_lock(key)))
            except OperationalError as error:
                if getattr(error.orig, "sqlstate", None) == LOCK_NOT_AVAILABLE:
                    raise self.in_use() from None
                raise
        yield

    def saving(self, connection: Connection) -> AbstractContextManager[None]:
        return nullcontext()
