"""The journal of a fleet: a schema of its own in a PostgreSQL database."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from harness_telemetry.events import FORMAT
from harness_telemetry.journal.database import SCHEMA, Row, require_known_format
from harness_telemetry.journal.errors import JournalBusy, JournalError
from harness_telemetry.lazy import lazy
from harness_telemetry.redaction import guard, sentence

MOST_CONNECTIONS = 8
CONNECT_SECONDS = 5
PATIENCE_SECONDS = 60  # for a database that is restarting
STALLED_SECONDS = 5
WRITERS_LOCK = 0x6861726E  # any number that other programs are unlikely to choose

_SESSION = f"SET search_path TO harness; SET lock_timeout TO '{STALLED_SECONDS}s'"
# A frozen process must not keep the others from writing. It wakes to a closed connection, and tries again.
_EVICT = f"""
SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND objid = {WRITERS_LOCK} AND granted AND datname = current_database()
AND wait_event_type = 'Client' AND state_change < now() - interval '{STALLED_SECONDS} s'"""


class Postgres:
    generation = 0  # a journal that takes this one's place is refused

    @lazy
    def is_read_only(self) -> bool:
        sql = "SELECT current_setting('transaction_read_only') = 'on' OR NOT has_table_privilege('events', 'INSERT')"
        return bool(self.query(sql)[0][0])

    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:  # its words would quote the password
            raise JournalError("The journal's URL is not like postgresql://user:password@host:5432/database.") from None
        guard(str(given.get("password") or ""))
        self.name = f"postgresql://{given.get('host', '')}:{given.get('port', 5432)}/{given.get('dbname', '')}"
        options: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, "keepalives_idle": 10, "keepalives_interval": 5}
        options |= given | {"client_encoding": "utf8", "autocommit": True}
        with self._explained(), psycopg.connect(**options) as connection:
            self._prepare(connection)
        logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # it warns of each connection that a restart broke
        self._pool: ConnectionPool[Any] = ConnectionPool(
            kwargs=options,
            min_size=1,
            max_size=MOST_CONNECTIONS,
            configure=_configure,
            timeout=1,
            reconnect_timeout=2,  # short, because its waits double and would outlast the restart
            open=True,
        )

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with _unless_past(deadline), self._explained(), self._pool.connection() as connection:
                return _Statements(connection).execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator["_Statements"]:
        with self._explained(), ExitStack() as stack:
            yield _Statements(self._begin(stack))

    def scrub(self) -> None:
        with self._explained(), self._pool.connection() as connection:
            connection.execute("VACUUM runs, events")

    def close(self) -> None:
        self._pool.close(timeout=0.5)

    def _begin(self, stack: ExitStack) -> psycopg.Connection[Any]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with _unless_past(deadline), self._explained():
                try:
                    with ExitStack() as attempt:
                        connection: psycopg.Connection[Any] = attempt.enter_context(self._pool.connection())
                        attempt.enter_context(connection.transaction())
                        connection.execute(f"SELECT pg_advisory_xact_lock({WRITERS_LOCK})")
                        stack.push(attempt.pop_all())
                        return connection
                except psycopg.errors.LockNotAvailable:
                    with suppress(psycopg.errors.InsufficientPrivilege), self._pool.connection() as connection:
                        connection.execute(_EVICT)
                    raise

    def _prepare(self, connection: psycopg.Connection[Any]) -> None:
        exists = "SELECT 1 FROM pg_tables WHERE schemaname = 'harness' AND tablename = 'meta'"
        connection.execute("SET search_path TO harness")
        if not connection.execute(exists).fetchall():
            with connection.transaction():
                connection.execute(f"SELECT pg_advisory_xact_lock({WRITERS_LOCK})")
                if not connection.execute(exists).fetchall():
                    if not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'harness'").fetchall():
                        connection.execute("CREATE SCHEMA harness")
                    position = "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
                    connection.execute(SCHEMA.format(position=position, bytes="BYTEA"))
                    connection.execute(f"INSERT INTO meta VALUES ('format', '{FORMAT}')")
        ((found,),) = connection.execute("SELECT value FROM meta WHERE name = 'format'").fetchall()
        require_known_format(self.name, int(found))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            is_passing = isinstance(error, psycopg.OperationalError) and not isinstance(error, psycopg.errors.DiskFull)
            words = sentence(f"The journal {self.name} cannot be used: {str(error).splitlines()[0]}")
            raise (JournalBusy if is_passing else JournalError)(words) from error


class _Statements:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def execute(self, sql: str, values: Sequence[Any] = (), /) -> psycopg.Cursor[Row]:
        return self._connection.execute(_in_our_dialect(sql), _storable(values))

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        if listed := list(map(_storable, rows)):
            self._connection.cursor().executemany(_in_our_dialect(sql), listed)


def _configure(connection: psycopg.Connection[Any]) -> None:
    connection.execute(_SESSION)


def _in_our_dialect(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s")


def _storable(values: Sequence[Any]) -> list[Any]:
    """A text column cannot hold NUL. Only summaries and searches are affected: events are JSON, which escapes it."""
    return [str(each).replace("\0", " ") if isinstance(each, str) else each for each in values]


@contextmanager
def _unless_past(deadline: float) -> Iterator[None]:
    try:
        yield
    except JournalBusy:
        if time.monotonic() > deadline:
            raise
        time.sleep(0.1)
