"""Claims a run, or changes one for its owner. Each checks and writes in one transaction."""

import time
from collections.abc import Sequence

from msgspec.structs import astuple, replace

from harness_telemetry.events import Event
from harness_telemetry.journal.database import Transaction
from harness_telemetry.journal.endings import append, end_unowned, last_seq
from harness_telemetry.journal.errors import RunTaken
from harness_telemetry.journal.rows import INSERT_RUN, RunRow, this_process
from harness_telemetry.journal.store import Journal
from harness_telemetry.journal.writer import RunLog
from harness_telemetry.vocabulary import Outcome


def reserve(journal: Journal, row: RunRow, parent: RunRow | None = None) -> RunLog:
    """Own a run whose id, or place in a conversation, somebody else might want too. `parent` is as it was read."""
    log, database = journal.begin(row), journal.database
    # The turn before cannot go on once this one has begun, so it ends here if it has not.
    unended = parent if parent and row.conversation and parent.outcome in ("", Outcome.PAUSED) else None
    subject = row.conversation or row.run_id
    with database.transaction() if unended else database.shared_transaction(subject) as transaction:
        if parent:
            _require_unchanged(transaction, row, parent)
        if unended:
            _fence(transaction, unended)
            end_unowned(transaction, unended, is_cancelled=bool(unended.outcome))
        if not transaction.execute(INSERT_RUN, astuple(row)).rowcount:
            raise RunTaken(f"The journal already has a run {row.run_id}: resume it, or choose another id.")
    log.stored = True
    return log


def _require_unchanged(transaction: Transaction, row: RunRow, parent: RunRow) -> None:
    found = transaction.execute(
        "SELECT epoch FROM runs WHERE run_id = ? AND forgotten = 0", (parent.run_id,)
    ).fetchall()
    if not found:
        raise RunTaken(f"The content of run {parent.run_id} was erased.")
    if row.conversation and found[0][0] != parent.epoch:
        raise RunTaken(f"Another process has just changed run {parent.run_id}.")


def declare_dead(journal: Journal, run: RunRow) -> None:
    """End a run whose heartbeat has stopped, as a failure of the system. Raises RunTaken if it has moved meanwhile."""
    with journal.database.transaction() as transaction:
        _fence(transaction, run)
        end_unowned(transaction, run)


def give_up(journal: Journal, run: RunRow, is_cancelled: bool) -> None:
    """End for good a queued run that no worker will go on with."""
    with journal.database.transaction() as transaction:
        _fence(transaction, run, even_if_alive=True)
        end_unowned(transaction, run, is_cancelled)


def take_over(journal: Journal, run: RunRow, ticket: int = 0) -> RunLog:
    """Become the owner. The former one, should it wake, can append nothing more. A queue gives its `ticket`."""
    mine = replace(run, epoch=run.epoch + 1, owner=this_process(), heartbeat=time.time_ns(), outcome="")
    with journal.database.transaction() as transaction:
        later = "SELECT 1 FROM runs WHERE conversation = ? AND conversation <> '' AND parent_run = ?"
        if transaction.execute(later, (run.conversation, run.run_id)).fetchall():
            raise RunTaken(f"The conversation {run.conversation} has gone on since run {run.run_id}. Fork it instead.")
        _fence(transaction, run, even_if_alive=bool(ticket))
        if not run.outcome:
            end_unowned(transaction, run, is_final=False)
        transaction.execute(
            "UPDATE runs SET owner = ?, heartbeat = ?, queued = ?, outcome = '', reason = '', blame = '', cause = '', "
            "variant = ?, fingerprint = ? WHERE run_id = ?",
            (mine.owner, mine.heartbeat, ticket, run.variant, run.fingerprint, run.run_id),
        )
        return RunLog(journal.writer, mine, last_seq(transaction, run), stored=True)


def append_to_ended(journal: Journal, run: RunRow, events: Sequence[Event], after: int | None = None) -> None:
    """`after` is the last event that the caller saw, if what it appends depends on that."""
    with journal.database.shared_transaction(run.run_id) as transaction:
        sql = "SELECT 1 FROM runs WHERE run_id = ? AND epoch = ? AND outcome <> ''"
        is_unmoved = transaction.execute(sql, (run.run_id, run.epoch)).fetchall()
        if not is_unmoved or after not in (None, last_seq(transaction, run)):
            raise RunTaken(f"Another process has just changed run {run.run_id}.")
        append(transaction, run, events)


def _fence(transaction: Transaction, run: RunRow, even_if_alive: bool = False) -> None:
    """An owner whose heart has beaten since the row was read is alive, and only its queue may overrule that."""
    sql = "UPDATE runs SET epoch = epoch + 1 WHERE run_id = ? AND epoch = ? AND outcome = ? AND (heartbeat = ? OR ?)"
    if not transaction.execute(sql, (run.run_id, run.epoch, run.outcome, run.heartbeat, even_if_alive)).rowcount:
        raise RunTaken(f"Another process got to run {run.run_id} first.")
