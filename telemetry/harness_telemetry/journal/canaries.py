"""What rolling back reads and keeps. It is kept in `meta`, which neither pruning nor forgetting touches."""

from typing import NamedTuple

import msgspec

from harness_telemetry.events import Event, RolledBack
from harness_telemetry.journal.endings import append
from harness_telemetry.journal.errors import JournalError, RunTaken
from harness_telemetry.journal.rows import RunRow, decode_event
from harness_telemetry.journal.store import Journal

_WITHDRAWN = "withdrawn|"
# CROSS JOIN keeps SQLite from starting with the runs, of which it would read all.
_NEWS = """
SELECT r.run_id, r.variant, r.conversation, r.parent_run,
(SELECT s.facts FROM events s WHERE s.run_id = e.run_id AND s.kind = 'start' ORDER BY s.seq LIMIT 1),
e.format, e.kind, e.facts
FROM events e CROSS JOIN runs r
WHERE e.position > ? AND e.position <= ? AND e.kind IN ('start', 'invoke_agent', 'check')
AND r.run_id = e.run_id AND r.agent = ? AND r.origin IN ('live', 'nested') AND r.forgotten = 0 ORDER BY e.position"""


class Withdrawal(msgspec.Struct):
    agent: str
    variant: str
    run_id: str  # the run that has the event, unless it was pruned
    event: RolledBack


class News(NamedTuple):
    """A start, an ending or a check of a run that a split routed."""

    run_id: str
    variant: str
    conversation: str
    parent_run: str
    shares: dict[str, float]
    event: Event


class _Start(msgspec.Struct):
    shares: dict[str, float] | None = None


def news(journal: Journal, agent: str, after: int, until: int) -> list[News]:
    found, rows = [], journal.database.query(_NEWS, (after, until, agent))
    for run_id, variant, conversation, parent, start, *stored in rows:
        try:
            if shares := msgspec.json.decode(start or "{}", type=_Start).shares:
                found.append(News(run_id, variant, conversation, parent, shares, decode_event(*stored)))
        except (JournalError, msgspec.DecodeError):  # one unreadable event must not end every trial for good
            continue
    return found


def withdrawals(journal: Journal, agent: str | None = None) -> list[Withdrawal]:
    """Oldest first."""
    prefix = f"{_WITHDRAWN}{agent}|" if agent else _WITHDRAWN
    rows = journal.database.query("SELECT value FROM meta WHERE substr(name, 1, ?) = ?", (len(prefix), prefix))
    try:
        found = [msgspec.json.decode(value, type=Withdrawal) for (value,) in rows]
    except msgspec.DecodeError as error:
        raise JournalError(f"The journal holds a damaged withdrawal: {error}.") from error
    return sorted(found, key=lambda each: each.event.ended)


def withdraw(journal: Journal, run: RunRow, withdrawal: Withdrawal) -> bool:
    """Also adds its event to `run`. False if another process was first."""
    name = f"{_WITHDRAWN}{withdrawal.agent}|{withdrawal.variant}|{withdrawal.event.fingerprint}"
    sql = "INSERT INTO meta VALUES (?, ?) ON CONFLICT DO NOTHING"
    with journal.database.transaction() as transaction:
        if not transaction.execute(sql, (name, msgspec.json.encode(withdrawal))).rowcount:
            return False
        unmoved = "SELECT 1 FROM runs WHERE run_id = ? AND epoch = ? AND outcome <> ''"
        if not transaction.execute(unmoved, (run.run_id, run.epoch)).fetchall():
            raise RunTaken(f"Run {run.run_id} has changed meanwhile.")
        append(transaction, run, [withdrawal.event])
    return True


def saved_evidence(journal: Journal, trial: str) -> bytes:
    rows = journal.database.query("SELECT value FROM meta WHERE name = ?", (f"evidence|{trial}",))
    return bytes(rows[0][0]) if rows else b""


def save_evidence(journal: Journal, trial: str, evidence: bytes) -> None:
    """Evidence holds its own position, so a slow process that replaces a newer one costs only some reading."""
    sql = "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    with journal.database.shared_transaction(trial) as transaction:
        transaction.execute(sql, (f"evidence|{trial}", evidence))
