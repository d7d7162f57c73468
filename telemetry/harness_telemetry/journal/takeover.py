"""Changes to a run by someone who is not its owner. Each raises the epoch or needs the run to have ended."""

import time

from msgspec.structs import replace

from harness_telemetry.events import Event
from harness_telemetry.journal.database import Transaction
from harness_telemetry.journal.endings import append, end_unowned, last_seq
from harness_telemetry.journal.errors import RunTaken
from harness_telemetry.journal.rows import RunRow, this_process
from harness_telemetry.journal.store import Journal
from harness_telemetry.journal.writer import RunLog


def declare_dead(journal: Journal, run: RunRow) -> None:
    """End a run whose heartbeat has stopped, as a failure of the system. Raises RunTaken if it has moved meanwhile."""
    with journal.database.transaction() as transaction:
        fence = "UPDATE runs SET epoch = epoch + 1 WHERE run_id = ? AND epoch = ? AND heartbeat = ? AND outcome = ''"
        if not transaction.execute(fence, (run.run_id, run.epoch, run.heartbeat)).rowcount:
            raise RunTaken(f"Run {run.run_id} is alive.")
        end_unowned(transaction, run)


def give_up(journal: Journal, run: RunRow, is_cancelled: bool) -> None:
    """End for good a queued run that no worker will go on with."""
    with journal.database.transaction() as transaction:
        _fence(transaction, run)
        end_unowned(transaction, run, is_cancelled)


def take_over(journal: Journal, run: RunRow, ticket: int = 0) -> RunLog:
    """Become the owner. The former one, should it wake, can append nothing more. A queue gives its `ticket`."""
    mine = replace(run, epoch=run.epoch + 1, owner=this_process(), heartbeat=time.time_ns(), outcome="")
    with journal.database.transaction() as transaction:
        _fence(transaction, run)
        if not run.outcome:
            end_unowned(transaction, run, is_final=False)
        transaction.execute(
            "UPDATE runs SET owner = ?, heartbeat = ?, queued = ?, outcome = '', reason = '', blame = '', cause = '' "
            "WHERE run_id = ?",
            (mine.owner, mine.heartbeat, ticket, run.run_id),
        )
        return RunLog(journal.writer, mine, last_seq(transaction, run), stored=True)


def append_to_ended(journal: Journal, run: RunRow, event: Event) -> None:
    with journal.database.transaction() as transaction:
        unmoved = "SELECT 1 FROM runs WHERE run_id = ? AND epoch = ? AND outcome <> ''"
        if not transaction.execute(unmoved, (run.run_id, run.epoch)).fetchall():
            raise RunTaken(f"Run {run.run_id} has not ended.")
        append(transaction, run, [event])


def _fence(transaction: Transaction, run: RunRow) -> None:
    sql = "UPDATE runs SET epoch = epoch + 1 WHERE run_id = ? AND epoch = ? AND outcome = ?"
    if not transaction.execute(sql, (run.run_id, run.epoch, run.outcome)).rowcount:
        raise RunTaken(f"Another process got to run {run.run_id} first.")
