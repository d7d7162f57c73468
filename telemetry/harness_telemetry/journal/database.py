"""What the journal needs of a database, and the tables that it keeps there."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from harness_telemetry.events import FORMAT
from harness_telemetry.journal.errors import JournalError

# `content` comes last, so that a reader of counts and timings never pages it in.
SCHEMA = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value {bytes} NOT NULL);
CREATE TABLE runs (
    run_id TEXT PRIMARY KEY, agent TEXT NOT NULL, variant TEXT NOT NULL, origin TEXT NOT NULL,
    started BIGINT NOT NULL, fingerprint TEXT NOT NULL, user_id TEXT NOT NULL, tags TEXT NOT NULL,
    conversation TEXT NOT NULL, parent_run TEXT NOT NULL, parent_seq INTEGER NOT NULL, caller_run TEXT NOT NULL,
    task TEXT NOT NULL, queued BIGINT NOT NULL, owner TEXT NOT NULL, epoch INTEGER NOT NULL, heartbeat BIGINT NOT NULL,
    trace_id TEXT NOT NULL, ended BIGINT NOT NULL, outcome TEXT NOT NULL, reason TEXT NOT NULL, blame TEXT NOT NULL,
    cause TEXT NOT NULL, steps INTEGER NOT NULL, tokens BIGINT NOT NULL, cost DOUBLE PRECISION,
    forgotten INTEGER NOT NULL
);
CREATE INDEX runs_by_time ON runs (started);
CREATE INDEX runs_under_way ON runs (heartbeat) WHERE outcome = '';
CREATE INDEX runs_by_parent ON runs (parent_run) WHERE parent_run <> '';
CREATE INDEX runs_by_caller ON runs (caller_run) WHERE caller_run <> '';
CREATE UNIQUE INDEX runs_in_conversation ON runs (conversation, parent_run) WHERE conversation <> '';
CREATE TABLE events (
    position {position}, run_id TEXT NOT NULL, seq INTEGER NOT NULL, format INTEGER NOT NULL, kind TEXT NOT NULL,
    facts TEXT NOT NULL, content {bytes}, UNIQUE (run_id, seq)
);
CREATE TABLE losses (
    agent TEXT NOT NULL, variant TEXT NOT NULL, origin TEXT NOT NULL, sink TEXT NOT NULL, total BIGINT NOT NULL,
    PRIMARY KEY (agent, variant, origin, sink)
)
"""

Row = tuple[Any, ...]


def require_known_format(name: str, found: int) -> None:
    if found > FORMAT:
        raise JournalError(
            f"The journal {name} has format {found}, and this version reads up to format {FORMAT}: "
            "upgrade traced-harness."
        )


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchall(self) -> list[Any]: ...


class Transaction(Protocol):
    def execute(self, sql: str, values: Sequence[Any] = ..., /) -> Cursor: ...
    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Database(Protocol):
    """Statements use `?` for values, and SQLite's `json_extract`. Every failure is a JournalError."""

    name: str
    dialect: str  # sqlite or postgres

    @property
    def generation(self) -> int:
        """Rises when the journal is found to be deleted or replaced."""

    @property
    def is_read_only(self) -> bool: ...

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Row]: ...

    def transaction(self) -> AbstractContextManager[Transaction]:
        """No other is under way meanwhile, so whatever it reads stays true until it commits."""

    def shared_transaction(self, subject: str = "") -> AbstractContextManager[Transaction]:
        """For what is frequent. Other shared ones may be under way, unless they name the same subject.

        It must not change a run's epoch, erase a run or delete one, since the others check those without a row's lock.
        """

    def settled_position(self) -> int:
        """How far a follower may read: no event will appear later at or below it."""

    def scrub(self) -> None:
        """Rewrite the files, so that they keep no trace of what was erased."""
