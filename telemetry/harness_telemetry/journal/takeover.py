"""Changes to a run by someone who is not its owner. Each raises the epoch or needs the run to have ended."""

import os
import time

from msgspec.structs import replace

from harness_telemetry.events import Ended, Event, ModelCalled, Started, Terminated, ToolCalled
from harness_telemetry.journal.database import Transaction
from harness_telemetry.journal.errors import RunTaken
from harness_telemetry.journal.rows import RunRow, decode_event, encode_event, insert_events, this_process
from harness_telemetry.journal.store import Journal
from harness_telemetry.journal.writer import RunLog, run_update
from harness_telemetry.vocabulary import Blame, Outcome, Reason

DIED = "The run's process stopped before the run ended."


def declare_dead(journal: Journal, run: RunRow) -> None:
    """End a run whose heartbeat has stopped, as a failure of the system. Raises RunTaken if it has moved meanwhile."""
    with journal.database.transaction() as transaction:
        fence = "UPDATE runs SET epoch = epoch + 1 WHERE run_id = ? AND epoch = ? AND heartbeat = ? AND outcome = ''"
        if not transaction.execute(fence, (run.run_id, run.epoch, run.heartbeat)).rowcount:
            raise RunTaken(f"Run {run.run_id} is alive.")
        _end_segment(transaction, run, is_final=True)


def give_up(journal: Journal, run: RunRow, is_cancelled: bool) -> None:
    """End for good a queued run that no worker will go on with."""
    with journal.database.transaction() as transaction:
        _fence(transaction, run)
        _end_segment(transaction, run, is_final=True, is_cancelled=is_cancelled)


def take_over(journal: Journal, run: RunRow, ticket: int = 0) -> RunLog:
    """Become the owner. The former one, should it wake, can append nothing more. A queue gives its `ticket`."""
    mine = replace(run, epoch=run.epoch + 1, owner=this_process(), heartbeat=time.time_ns(), outcome="")
    with journal.database.transaction() as transaction:
        _fence(transaction, run)
        if not run.outcome:
            _end_segment(transaction, run, is_final=False)
        transaction.execute(
            "UPDATE runs SET owner = ?, heartbeat = ?, queued = ?, outcome = '', reason = '', blame = '', cause = '' "
            "WHERE run_id = ?",
            (mine.owner, mine.heartbeat, ticket, run.run_id),
        )
        return RunLog(journal.writer, mine, _last_seq(transaction, run), stored=True)


def append_to_ended(journal: Journal, run: RunRow, event: Event) -> None:
    with journal.database.transaction() as transaction:
        unmoved = "SELECT 1 FROM runs WHERE run_id = ? AND epoch = ? AND outcome <> ''"
        if not transaction.execute(unmoved, (run.run_id, run.epoch)).fetchall():
            raise RunTaken(f"Run {run.run_id} has not ended.")
        _append(transaction, run, event)


def _fence(transaction: Transaction, run: RunRow) -> None:
    sql = "UPDATE runs SET epoch = epoch + 1 WHERE run_id = ? AND epoch = ? AND outcome = ?"
    if not transaction.execute(sql, (run.run_id, run.epoch, run.outcome)).rowcount:
        raise RunTaken(f"Another process got to run {run.run_id} first.")


def _end_segment(transaction: Transaction, run: RunRow, is_final: bool, is_cancelled: bool = False) -> None:
    sql = "SELECT format, kind, facts FROM events WHERE run_id = ? ORDER BY seq"
    events = [decode_event(*row) for row in transaction.execute(sql, (run.run_id,)).fetchall()]
    start = next((each for each in reversed(events) if isinstance(each, Started | Ended)), None)
    if not isinstance(start, Started):  # it died before its segment was recorded
        start = Started(
            started=run.heartbeat, ended=run.heartbeat, parent_id=os.urandom(8).hex(), trace_id=os.urandom(16).hex()
        )
        _append(transaction, run, start)
        events.append(start)
    at, chats = max(run.heartbeat, events[-1].ended), [each for each in events if isinstance(each, ModelCalled)]
    verdict = Terminated(reason=Reason.SYSTEM_ERROR.value, blame=Blame.SYSTEM.value, rule="process_died", note=DIED)
    if is_cancelled:
        verdict = Terminated(reason=Reason.CANCELLED.value, blame=Blame.NONE.value, note="The run was cancelled.")
    verdict.evidence, verdict.started, verdict.ended = events[-1].seq, at, at
    verdict.span_id, verdict.parent_id = os.urandom(8).hex(), start.parent_id
    _append(transaction, run, verdict)
    costs = [each.cost for each in chats if each.cost is not None]
    root = Ended(
        started=start.started,
        ended=at,
        span_id=start.parent_id,
        parent_id=start.caller_id,
        error="" if is_cancelled else verdict.reason,
        note=verdict.note,
        agent=run.agent,
        outcome=(Outcome.CANCELLED if is_cancelled else Outcome.FAILURE).value,
        reason=verdict.reason,
        blame=verdict.blame,
        evidence=verdict.evidence,
        counted=is_final and not any(isinstance(each, Ended) and each.counted for each in events),
        resumed=start.resumed,
        steps=max(each.step for each in events),
        model_calls=len(chats),
        tool_calls=sum(isinstance(each, ToolCalled) for each in events),
        input_tokens=sum(each.input_tokens for each in chats),
        output_tokens=sum(each.output_tokens for each in chats),
        cached_tokens=sum(each.cached_tokens for each in chats),
        cost=sum(costs) if costs else None,
    )
    _append(transaction, run, root)


def _append(transaction: Transaction, run: RunRow, event: Event) -> None:
    event.seq = _last_seq(transaction, run) + 1
    insert_events(transaction, [encode_event(run.run_id, event.KIND, *event.split())])
    if update := run_update(run.run_id, event):
        transaction.execute(*update)


def _last_seq(transaction: Transaction, run: RunRow) -> int:
    sql = "SELECT coalesce(max(seq), 0) FROM events WHERE run_id = ?"
    return int(transaction.execute(sql, (run.run_id,)).fetchall()[0][0])
