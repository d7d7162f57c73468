"""Brings in runs that were recorded elsewhere: a whole journal with its totals, or single ones."""

from collections.abc import Iterable, Sequence

from msgspec import json
from msgspec.structs import astuple

from harness_telemetry.events import Event
from harness_telemetry.journal import RunRow
from harness_telemetry.journal.errors import JournalError
from harness_telemetry.journal.feed import Feed, save_checkpoint
from harness_telemetry.journal.rows import INSERT_RUN, encode_event, insert_events
from harness_telemetry.journal.store import Journal

_EVENTS = "SELECT run_id, seq, format, kind, facts, content FROM events WHERE run_id = ? ORDER BY seq"
_ANY_USE = "SELECT 1 FROM runs UNION ALL SELECT 1 FROM meta WHERE name = 'exporter.totals' LIMIT 1"
_SAME_RUN = "SELECT 1 FROM runs WHERE run_id = ? AND started = ?"


def copy_journal(source: Journal, target: Journal, totals: bytes) -> int:
    """All or nothing. Returns how many runs were new to the target."""
    runs, feed, copied = source.runs()[::-1], Feed(source.database), 0
    if busy := next((run for run in runs if run.alive), None):
        raise JournalError(f"Run {busy.run_id} is under way in {source.database.name}. Let it end first.")
    with target.database.transaction() as transaction:
        was_unused = not transaction.execute(_ANY_USE).fetchall()
        for run in runs:
            if transaction.execute(INSERT_RUN, astuple(run)).rowcount:
                insert_events(transaction, source.database.query(_EVENTS, (run.run_id,)))
                copied += 1
            elif not transaction.execute(_SAME_RUN, (run.run_id, run.started)).fetchall():
                raise JournalError(
                    f"Another run has the id or the conversation of {run.run_id}, so nothing was copied."
                )
        # The totals include runs that were pruned. Counted anew, they would fall.
        if was_unused:
            ((position,),) = transaction.execute("SELECT coalesce(max(position), 0) FROM events").fetchall()
            save_checkpoint(transaction, position, json.encode(json.decode(totals) | {"position": position}))
            transaction.executemany("INSERT INTO losses VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", feed.losses())
    return copied


def add_runs(journal: Journal, runs: Iterable[tuple[RunRow, Sequence[Event]]]) -> None:
    with journal.database.transaction() as transaction:
        for row, events in runs:
            transaction.execute(INSERT_RUN, astuple(row))
            insert_events(transaction, [encode_event(row.run_id, each.KIND, *each.split()) for each in events])
