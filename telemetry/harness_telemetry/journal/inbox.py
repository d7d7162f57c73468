"""Keeps other frameworks' spans from when they are acknowledged until they are a run."""

from collections.abc import Sequence

from msgspec.structs import astuple

from harness_telemetry.events import Event
from harness_telemetry.journal.database import Row, Transaction
from harness_telemetry.journal.rows import INSERT_RUN, RunRow, encode_event, insert_events, places
from harness_telemetry.journal.store import Journal
from harness_telemetry.vocabulary import RECEIVED

_EXISTS = "SELECT 1 FROM meta WHERE name = 'inbox'"
_CREATE = """CREATE TABLE inbox (
    trace_id TEXT NOT NULL, span_id TEXT NOT NULL, user_id TEXT NOT NULL, conversation TEXT NOT NULL,
    span TEXT NOT NULL, PRIMARY KEY (trace_id, span_id)
)"""
_LAST_TURN = """
SELECT run_id, variant FROM runs turn WHERE conversation = ? AND conversation <> ''
AND NOT EXISTS (SELECT 1 FROM runs WHERE parent_run = turn.run_id AND parent_run <> '' AND conversation <> '')
LIMIT 1"""


class Inbox:
    def __init__(self, journal: Journal) -> None:
        self.database = journal.database
        with self.database.transaction() as transaction:
            if not transaction.execute(_EXISTS).fetchall():
                transaction.execute(_CREATE)
                transaction.execute("INSERT INTO meta VALUES ('inbox', ?)", (b"",))

    def add(self, rows: Sequence[Row]) -> None:
        with self.database.transaction() as transaction:
            transaction.executemany("INSERT INTO inbox VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)

    def sizes(self) -> list[Row]:
        """Each trace, with the number and the length of its spans."""
        return self.database.query("SELECT trace_id, count(*), sum(length(span)) FROM inbox GROUP BY trace_id")

    def agents(self) -> set[str]:
        return {
            name for (name,) in self.database.query("SELECT DISTINCT agent FROM runs WHERE variant = ?", (RECEIVED,))
        }


def spans_of(transaction: Transaction, trace_ids: Sequence[str]) -> list[Row]:
    return transaction.execute(
        f"SELECT trace_id, span FROM inbox WHERE trace_id IN ({places(trace_ids)})", trace_ids
    ).fetchall()


def clear(transaction: Transaction, trace_ids: Sequence[str]) -> None:
    transaction.executemany("DELETE FROM inbox WHERE trace_id = ?", [(each,) for each in trace_ids])


def runs_from(transaction: Transaction, prefix: str) -> list[Row]:
    """The id, start and end of each run whose id begins so."""
    sql = "SELECT run_id, started, ended FROM runs WHERE run_id >= ? AND run_id < ?"
    return transaction.execute(sql, (prefix, f"{prefix}z")).fetchall()


def add_run(transaction: Transaction, row: RunRow, events: Sequence[Event]) -> None:
    """It follows its conversation's last run and inherits nothing, since it brings its own history."""
    if row.conversation and (last := transaction.execute(_LAST_TURN, (row.conversation,)).fetchall()):
        if last[0][1] == RECEIVED:
            row.parent_run = last[0][0]
        else:  # spans from outside must never enter the context of one of our own agents
            row.conversation = ""
    transaction.execute(INSERT_RUN, astuple(row))
    insert_events(transaction, [encode_event(row.run_id, each.KIND, *each.split()) for each in events])


def erase_waiting(transaction: Transaction, column: str, values: Sequence[str]) -> None:
    if column != "run_id" and transaction.execute(_EXISTS).fetchall():
        sql = f"DELETE FROM inbox WHERE trace_id IN (SELECT trace_id FROM inbox WHERE {column} IN ({places(values)}))"
        transaction.execute(sql, values)
