"""Appends to a run inside a transaction, and ends one whose owner cannot."""

import os
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from harness_telemetry.events import Ended, Event, ModelCalled, Proved, Started, Terminated, ToolCalled
from harness_telemetry.journal import RunRow
from harness_telemetry.journal.database import Row, Transaction
from harness_telemetry.journal.rows import decode_event, encode_event, insert_events
from harness_telemetry.redaction import clean, redact
from harness_telemetry.vocabulary import Blame, Outcome, Reason

DIED = "The run's process stopped before the run ended."

_CHATS_OF_SUBAGENTS = """
WITH RECURSIVE called(run_id) AS (
    SELECT run_id FROM runs WHERE caller_run = ? AND caller_run <> ''
    UNION SELECT r.run_id FROM runs r JOIN called c ON r.caller_run = c.run_id WHERE r.caller_run <> ''
)
SELECT format, kind, facts FROM events WHERE kind = 'chat' AND run_id IN (SELECT run_id FROM called)"""


def end_unowned(transaction: Transaction, run: RunRow, is_cancelled: bool = False, is_final: bool = True) -> None:
    """As cancelled, or as a run whose process died. The caller has fenced the owner off."""
    events, start = _events_and_start(transaction, run)
    at = max(run.heartbeat, events[-1].ended)
    verdict = Terminated(reason=Reason.SYSTEM_ERROR.value, blame=Blame.SYSTEM.value, rule="process_died", note=DIED)
    if is_cancelled:
        verdict = Terminated(reason=Reason.CANCELLED.value, blame=Blame.NONE.value, note="The run was cancelled.")
    verdict.evidence, verdict.started, verdict.ended = events[-1].seq, at, at
    verdict.span_id, verdict.parent_id = os.urandom(8).hex(), start.parent_id
    chats = [each for each in events if isinstance(each, ModelCalled) and not each.is_judging]
    calls = [each for each in events if isinstance(each, ToolCalled)]
    # A call's event has what its agents spent, but the call that was under way has none. Their own runs do.
    nested = [decode_event(*row) for row in transaction.execute(_CHATS_OF_SUBAGENTS, (run.run_id,)).fetchall()]
    spending: list[Any] = [*chats, *(nested if _tokens(nested) > _tokens(calls) else calls)]
    costs = [each.cost for each in spending if each.cost is not None]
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
        tool_calls=len(calls),
        input_tokens=sum(each.input_tokens for each in spending),
        output_tokens=sum(each.output_tokens for each in spending),
        cached_tokens=sum(each.cached_tokens for each in spending),
        cost=sum(costs) if costs else None,
    )
    append(transaction, run, [verdict, root])


def end_after_loss(transaction: Transaction, run: RunRow, verdict: Terminated, root: Ended) -> None:
    """With the ending that the run really had. Its evidence was among the events that were lost."""
    _, start = _events_and_start(transaction, run)
    verdict = replace(verdict, evidence=0, parent_id=start.parent_id)
    append(transaction, run, [verdict, replace(root, evidence=0, span_id=start.parent_id)])


def undo_claim(transaction: Transaction, run: RunRow) -> None:
    """For an owner that recorded nothing: a new run is gone, and an older one has its last ending again."""
    sql = "SELECT format, kind, facts, content FROM events WHERE run_id = ? AND kind = ? ORDER BY seq DESC LIMIT 1"
    rows = transaction.execute(sql, (run.run_id, Ended.KIND)).fetchall()
    restore = rows and run_update(run.run_id, decode_event(*rows[0]))
    transaction.execute(*restore or ("DELETE FROM runs WHERE run_id = ?", (run.run_id,)))


def append(transaction: Transaction, run: RunRow, events: Sequence[Event]) -> None:
    for seq, event in enumerate(events, last_seq(transaction, run) + 1):
        event.seq = seq
        insert_events(transaction, [encode_event(run.run_id, event.KIND, *event.split())])
        if update := run_update(run.run_id, event):
            transaction.execute(*update)


def last_seq(transaction: Transaction, run: RunRow) -> int:
    sql = "SELECT coalesce(max(seq), 0) FROM events WHERE run_id = ?"
    return int(transaction.execute(sql, (run.run_id,)).fetchall()[0][0])


def run_update(run_id: str, event: Event) -> tuple[str, Row] | None:
    """The statement that keeps a run's row in step with this event."""
    if isinstance(event, Started):
        # The fingerprint too: the row is older than the list of MCP tools, and a queued run's is not its worker's.
        sql = "UPDATE runs SET trace_id = ?, fingerprint = coalesce(nullif(?, ''), fingerprint) WHERE run_id = ?"
        return sql, (event.trace_id, event.fingerprint, run_id)
    if isinstance(event, Proved) and event.status == "proved":
        sql = "UPDATE runs SET blame = ?, cause = ? WHERE run_id = ?"
        return sql, (event.blame, redact(clean(event.note)), run_id)
    if not isinstance(event, Ended):
        return None
    verdict = (event.outcome, event.reason, event.blame, redact(clean(event.cause)))
    return (
        "UPDATE runs SET ended = ?, outcome = ?, reason = ?, blame = ?, cause = ?, steps = ?, tokens = ?, cost = ? "
        "WHERE run_id = ?",
        (event.ended, *verdict, event.steps, event.input_tokens + event.output_tokens, event.cost, run_id),
    )


def _events_and_start(transaction: Transaction, run: RunRow) -> tuple[list[Event], Started]:
    """If the segment's start was never recorded, one without a policy stands in for it."""
    sql = "SELECT format, kind, facts FROM events WHERE run_id = ? ORDER BY seq"
    events = [decode_event(*row) for row in transaction.execute(sql, (run.run_id,)).fetchall()]
    start = next((each for each in reversed(events) if isinstance(each, Started | Ended)), None)
    if isinstance(start, Started):
        return events, start
    at, trace_id = max(run.heartbeat, run.ended), run.trace_id or os.urandom(16).hex()
    start = Started(started=at, ended=at, parent_id=os.urandom(8).hex(), trace_id=trace_id)
    append(transaction, run, [start])
    return [*events, start], start


def _tokens(events: Sequence[Any]) -> int:
    return sum(each.input_tokens + each.output_tokens for each in events)
