"""The journal's default home: one SQLite file, private to the user and shared between processes."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from harness_telemetry.events import FORMAT
from harness_telemetry.journal.connections import Connections
from harness_telemetry.journal.database import SCHEMA, Row, require_known_format
from harness_telemetry.journal.errors import JournalBusy, JournalError

LOCK_WAIT_SECONDS = 20


class SQLite:
    dialect = "sqlite"

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._prepared: int | None = None  # the generation whose tables and format were checked
        with self._explained():
            self._connections = Connections(path)
        self.query("SELECT 1")

    @property
    def generation(self) -> int:
        return self._connections.generation

    @property
    def is_read_only(self) -> bool:
        return self._connections.is_read_only

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        with self._begun(sql, values) as cursor:
            return cursor.fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._begun("BEGIN IMMEDIATE") as cursor:
            generation = self._prepared
            with cursor.connection:
                yield cursor.connection
            if self._connections.has_moved() or generation != self.generation:
                raise JournalError(f"The journal {self.name} was deleted or replaced during a commit.")

    def shared_transaction(self, subject: str = "") -> AbstractContextManager[sqlite3.Connection]:
        return self.transaction()  # a file has one writer at a time

    def settled_position(self) -> int:
        return int(self.query("SELECT coalesce(max(position), 0) FROM events")[0][0])

    def scrub(self) -> None:
        self.query("VACUUM")
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while self.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                raise JournalBusy(
                    f"A reader holds the log of {self.name}, so old text is still in it. Repeat the command."
                )

    @contextmanager
    def _begun(self, sql: str, values: Sequence[Any] = ()) -> Iterator[sqlite3.Cursor]:
        """Between attempts no connection is held, so that Ctrl-C and a fork get their turn."""
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            with self._explained(), self._connections.borrowed() as connection:
                try:
                    with self._explained():
                        if self._prepared != (generation := self.generation):
                            self._prepare(connection)
                            self._prepared = generation
                        cursor = connection.execute(sql, values)
                except JournalBusy:
                    if time.monotonic() > deadline:
                        raise
                else:
                    yield cursor
                    return
            time.sleep(0.005)

    def _prepare(self, connection: sqlite3.Connection) -> None:
        # One statement sees one state of the file, even while another process creates the journal.
        sql = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
        ((version, tables),) = connection.execute(sql).fetchall()
        if tables and not version:
            raise JournalError(f"The journal {self.name} is a database of another program: choose another path.")
        require_known_format(self.name, version)
        if version:
            return
        connection.execute("PRAGMA journal_mode = WAL").fetchall()
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            if not connection.execute("PRAGMA user_version").fetchall()[0][0]:
                for statement in SCHEMA.format(position="INTEGER PRIMARY KEY AUTOINCREMENT", bytes="BLOB").split(";"):
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {FORMAT}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
                raise JournalBusy(f"The journal {self.name} is locked by another process.") from error
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise JournalError(
                    f"The journal {self.name} is damaged ({error}): move it aside to start a new one, "
                    "and salvage it with sqlite3's .recover."
                ) from error
            raise JournalError(f"The journal {self.name} cannot be used: {error}.") from error
        except OSError as error:
            raise JournalError(f"The journal {self.name} cannot be opened: {error.strerror}.") from error
