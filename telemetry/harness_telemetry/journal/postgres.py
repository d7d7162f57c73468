"""The journal of a fleet: a schema of its own in a PostgreSQL database."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import PoolTimeout

from harness_telemetry.events import FORMAT
from harness_telemetry.journal.database import SCHEMA, Row, require_known_format
from harness_telemetry.journal.errors import JournalBusy, JournalError
from harness_telemetry.journal.postgres_locks import ALONE, EVICT, LAST_AND_FLOOR, STALLED_SECONDS, shared
from harness_telemetry.journal.postgres_pool import Connection, Pool
from harness_telemetry.lazy import lazy
from harness_telemetry.redaction import guard, sentence

PATIENCE_SECONDS = 60  # for a database that is restarting
SETTLE_SECONDS = 0.2  # a follower's wait for the commits that are under way
VACUUM_SECONDS = 3600

_JSON_FIELD = re.compile(r"json_extract\(([\w.]+), '\$\.(\w+)'\)")
# Behind a pooler each transaction may get another session, so nothing is set for longer than one.
_SETTINGS = f"SET LOCAL search_path TO harness; SET LOCAL lock_timeout TO '{STALLED_SECONDS}s'"
# The table's number tells a journal from a restored copy, and the random value from one on another server.
_IDENTITY = "SELECT tableoid, (SELECT value FROM meta WHERE name = 'identity') FROM meta WHERE name = 'format'"


class Postgres:
    dialect = "postgres"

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
        self._pool = Pool(given)
        self._last_eviction = float("-inf")
        self._hold_up = -1, 0.0  # the floor that last held a follower back, and since when
        with self._explained(), self._pool.connect() as connection:
            self._identity = self._prepare(connection)

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with _unless_past(deadline), self._explained(), self._connection() as connection:
                statements = f"{_SETTINGS}; {_IDENTITY}; {_in_our_dialect(sql)}"
                identity, rows = self._send(connection, statements, _storable(values))[-2:]
                self._require_same(identity)
                return rows

    @contextmanager
    def transaction(self) -> Iterator["_Statements"]:
        with self._explained(), ExitStack() as stack:
            yield _Statements(self._begin(stack, ALONE))

    @contextmanager
    def shared_transaction(self, subject: str = "") -> Iterator["_Statements"]:
        self._evict_now_and_then()  # no writer waits for a frozen one, and a follower may lack the right
        with self._explained(), ExitStack() as stack:
            yield _Statements(self._begin(stack, shared(subject)))

    def settled_position(self) -> int:
        ((last, floor, is_standby),) = self.query(LAST_AND_FLOOR)
        if is_standby:
            raise JournalError(
                f"The journal {self.name} is a standby, which cannot tell what is still being committed, "
                "so events would be missed: use the primary server."
            )
        deadline = time.monotonic() + SETTLE_SECONDS
        while floor is not None and floor < last:
            if time.monotonic() > deadline:
                self._held_back_at(floor)
                return int(floor)
            time.sleep(0.01)
            floor = self.query(LAST_AND_FLOOR)[0][1]
        return int(last)

    def scrub(self) -> None:
        with self._explained(), self._connection() as connection, connection.waiting(VACUUM_SECONDS):
            sql = "SELECT name FROM unnest(%s::text[]) name WHERE to_regclass(name) IS NOT NULL"
            wanted = [f"harness.{each}" for each in ("runs", "events", "words", "checkpoints")]
            connection.execute(f"VACUUM {', '.join(name for (name,) in connection.execute(sql, [wanted]).fetchall())}")

    def close(self) -> None:
        self._pool.close()

    def _begin(self, stack: ExitStack, lock: str) -> Connection:
        """The stack commits, or rolls back, as it gives the connection back."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with _unless_past(deadline), self._explained():
                try:
                    with ExitStack() as attempt:
                        connection = attempt.enter_context(self._connection())
                        with connection.waiting(3 * STALLED_SECONDS):
                            begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; {lock}; {_IDENTITY}"
                            self._require_same(self._send(connection, begin)[-1])
                        stack.push(attempt.pop_all())
                        return connection
                except psycopg.errors.LockNotAvailable:
                    self._evict()
                    raise

    def _held_back_at(self, floor: int) -> None:
        """The other writers go on meanwhile, so nothing else would show that a follower's figures are stale."""
        self._evict_now_and_then()
        known, since = self._hold_up
        if floor != known:
            self._hold_up = floor, time.monotonic()
        elif time.monotonic() - since > PATIENCE_SECONDS:
            raise JournalError(
                f"A writer has left a transaction open in the journal {self.name} for over {PATIENCE_SECONDS} s, "
                "so later events cannot be followed: end its session, and let all writers share one role."
            )

    def _evict(self) -> None:
        self._last_eviction = time.monotonic()
        with (
            suppress(psycopg.errors.InsufficientPrivilege),
            self._connection() as connection,
            connection.waiting(STALLED_SECONDS),
        ):
            connection.execute(EVICT)

    def _evict_now_and_then(self) -> None:
        if time.monotonic() - self._last_eviction > STALLED_SECONDS:
            with suppress(psycopg.Error):  # the next statement meets the same fault, and knows what to do about it
                self._evict()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self._pool.connection() as connection:
                yield connection
        except PoolTimeout:
            try:
                self._pool.connect().close()  # the pool does not say why it has no connection
            except psycopg.OperationalError as error:
                if "database" in str(error) and "does not exist" in str(error):  # such a refusal has no error code
                    raise self._gone("dropped") from error
                raise
            raise

    def _send(self, connection: Connection, statements: str, values: Sequence[Any] = ()) -> list[list[Row]]:
        """The rows of each. They make one round trip and one transaction, for which the client must bind the values."""
        try:
            cursor = psycopg.ClientCursor(connection).execute(statements, values)
        except psycopg.errors.UndefinedTable as error:
            raise self._gone("dropped") from error
        results = []
        while True:
            results.append(cursor.fetchall() if cursor.description else [])
            if not cursor.nextset():
                return results

    def _require_same(self, identity: list[Row]) -> None:
        if identity != self._identity:
            raise self._gone("replaced")

    def _gone(self, how: str) -> JournalError:
        return JournalError(f"The journal {self.name} was {how} while this process had it open: restart the process.")

    def _prepare(self, connection: Connection) -> list[Row]:
        """Writes only if there is no journal yet, so that one can be read without the right to write."""
        exists = "SELECT 1 FROM pg_tables WHERE schemaname = 'harness' AND tablename = 'meta'"
        if not connection.execute(exists).fetchall():
            connection.execute(f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL search_path TO harness; {ALONE}")
            if not connection.execute(exists).fetchall():
                if not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'harness'").fetchall():
                    connection.execute("CREATE SCHEMA harness")
                position = "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
                connection.execute(SCHEMA.format(position=position, bytes="BYTEA"))
                connection.execute(f"INSERT INTO meta VALUES ('format', '{FORMAT}')")
                connection.execute(f"INSERT INTO meta VALUES ('identity', '{os.urandom(16).hex()}')")
            connection.commit()
        statements = f"{_SETTINGS}; {_IDENTITY}; SELECT value FROM meta WHERE name = 'format'"
        identity, ((found,),) = self._send(connection, statements)[-2:]
        require_known_format(self.name, int(found))
        return identity

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            is_passing = isinstance(error, psycopg.OperationalError) and not isinstance(error, psycopg.errors.DiskFull)
            words = sentence(f"The journal {self.name} cannot be used: {str(error).splitlines()[0]}")
            raise (JournalBusy if is_passing else JournalError)(words) from error


class _Statements:
    """One pipeline would save round trips. But psycopg may flush after its COMMIT, which pins a PgBouncer session."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def execute(self, sql: str, values: Sequence[Any] = (), /) -> psycopg.Cursor[Row]:
        return self._connection.execute(_in_our_dialect(sql), _storable(values))

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        if listed := list(map(_storable, rows)):
            self._connection.cursor().executemany(_in_our_dialect(sql), listed)


@lru_cache(256)
def _in_our_dialect(sql: str) -> str:
    # PostgreSQL reads no field of a JSON text that has an escaped NUL anywhere.
    sql = _JSON_FIELD.sub(r"(replace(\1, '\\u0000', '\\u0020')::json ->> '\2')", sql)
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
