"""Commits the events of all runs in groups, on a thread of its own, and keeps their heartbeats."""

import asyncio
import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import astuple

from harness_telemetry.events import Ended, Event, Started, Terminated, ToolCalled
from harness_telemetry.journal.database import Database, Row, Transaction
from harness_telemetry.journal.endings import end_after_loss, run_update, undo_claim
from harness_telemetry.journal.errors import JournalBusy, JournalError, RunTaken
from harness_telemetry.journal.rows import HEARTBEAT_SECONDS, INSERT_RUN, RunRow, encode_event, insert_events, places
from harness_telemetry.redaction import clean_all
from harness_telemetry.vocabulary import Labels

GATHER_SECONDS = 0.02
RETRY_SECONDS = 0.5
PATIENCE_SECONDS = 60
IDS_AT_ONCE = 500


Entry = tuple[Event, dict[str, Any], dict[str, Any]]  # an event, its facts and its content

# Where set, it collects the logs that are made, so that whoever gives up on claiming a run can release them.
claims: ContextVar["list[RunLog] | None"] = ContextVar("harness_claims", default=None)


class RunLog:
    """One owner's right to append to one run. After a failure it stores only the ending, so a run never has a gap."""

    def __init__(self, writer: "Writer", row: RunRow, seq: int, stored: bool) -> None:
        self.row, self.seq, self.stored = row, seq, stored
        self.failure: JournalError | None = None
        self.on_loss: Callable[[JournalError, int], None] = lambda error, count: None
        self.verdict: Entry | None = None
        self.root: Ended | None = None
        self._writer = writer
        if (made := claims.get()) is not None:
            made.append(self)

    def append(self, event: Event, facts: dict[str, Any], content: dict[str, Any]) -> None:
        entry = event, facts, content
        if isinstance(event, Terminated):  # it is stored with the root, so that no run has half an ending
            self.verdict = entry
        elif isinstance(event, Ended):
            self.root = event
            self._writer.submit(self, [*filter(None, [self.verdict]), entry], urgent=False)
        else:
            # A write's result does not hold up the run, but each moment that it is not durable risks an "unknown".
            # And a run that others can already see cannot be resumed until its start is.
            urgent = (isinstance(event, ToolCalled) and event.writes) or (isinstance(event, Started) and self.stored)
            self._writer.submit(self, [entry], urgent)

    async def committed(self) -> None:
        await asyncio.wrap_future(self._writer.barrier(self))

    def release(self) -> Future[None]:
        """Give up a run to which nothing was appended."""
        return self._writer.close_later(self)


@dataclass
class _Group:
    events: dict[RunLog, list[Entry]] = field(default_factory=dict)
    waiters: list[tuple[RunLog | None, Future[None]]] = field(default_factory=list)
    losses: Counter[tuple[str, ...]] = field(default_factory=Counter)
    beats: bool = False


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._group = _Group()
        self._lock = threading.Lock()
        self._has_work, self._urgent = threading.Event(), threading.Event()
        self._under_way: set[RunLog] = set()
        self._unclosed: set[RunLog] = set()  # they are over, and the journal still has them as under way
        self._last_heartbeat = time.monotonic()
        self.busy_since: float | None = None  # when the commit under way began
        threading.Thread(target=self._work, name="harness-journal", daemon=True).start()

    def submit(self, log: RunLog, entries: list[Entry], urgent: bool) -> None:
        with self._lock:
            self._group.events.setdefault(log, []).extend(entries)
        self._wake(urgent)

    def barrier(self, log: RunLog | None = None) -> Future[None]:
        """A future that ends once everything submitted so far is committed, or has failed."""
        future: Future[None] = Future()
        future.set_running_or_notify_cancel()  # so that a cancelled waiter cannot cancel it under the writer
        with self._lock:
            self._group.waiters.append((log, future))
            if log:
                self._group.events.setdefault(log, [])
        self._wake(urgent=True)
        return future

    def close_later(self, log: RunLog) -> Future[None]:
        """It is tried until the journal takes it, since the run's conversation is busy until then."""
        with self._lock:
            self._unclosed.add(log)
        return self.barrier()

    def note_loss(self, labels: Labels, sink: str, count: int) -> None:
        with self._lock:
            self._group.losses[*labels, sink] += count
        self._wake(urgent=False)

    def _wake(self, urgent: bool) -> None:
        if urgent:
            self._urgent.set()
        if not self._has_work.is_set():
            self._has_work.set()

    def _longest_sleep(self) -> float | None:
        """Without end if nothing is due. Idle writers that woke would crowd the GIL of a process with many journals."""
        if self._unclosed:
            return RETRY_SECONDS
        return HEARTBEAT_SECONDS if self._under_way or self._group.losses else None

    def _work(self) -> None:
        while True:
            self._has_work.wait(self._longest_sleep())
            self._urgent.wait(GATHER_SECONDS)
            self._has_work.clear()
            self._urgent.clear()
            with self._lock:
                group, self._group = self._group, _Group()
            self.busy_since = now = time.monotonic()
            if now - self._last_heartbeat >= HEARTBEAT_SECONDS:
                self._last_heartbeat, group.beats = now, True
                group.events = {log: [] for log in self._under_way} | group.events
            if group.events or group.losses:
                self._commit(group)
            self._take_stock(group)
            if self._unclosed:
                self._close()
            self.busy_since = None
            for waiting, future in group.waiters:
                future.set_exception(waiting.failure) if waiting and waiting.failure else future.set_result(None)

    def _commit(self, group: _Group) -> None:
        if not (failure := self._attempt(group)):
            return
        with self._lock:
            self._group.losses += group.losses
        for log, entries in group.events.items():
            if entries and not log.failure:
                # Once more and alone, so that neither a passing fault nor what one run holds costs the others.
                again = failure if isinstance(failure, JournalBusy) else self._attempt(_Group({log: entries}))
                log.failure = log.failure or again

    def _attempt(self, group: _Group) -> JournalError | None:
        while True:
            try:
                with self._database.shared_transaction() as transaction:
                    _store(transaction, group)
                return None
            except Exception as error:
                if not isinstance(error, JournalBusy) or time.monotonic() > (self.busy_since or 0) + PATIENCE_SECONDS:
                    return error if isinstance(error, JournalError) else JournalError(f"The journal failed: {error!r}.")
            time.sleep(0.2)

    def _take_stock(self, group: _Group) -> None:
        for log, entries in group.events.items():
            is_taken = isinstance(log.failure, RunTaken)
            log.stored |= bool(entries) and not log.failure
            if is_taken or (entries and isinstance(entries[-1][0], Ended)):
                self._under_way.discard(log)
                if log.failure and log.stored and not is_taken:
                    self.close_later(log)
            elif entries and log.stored:
                self._under_way.add(log)
            if log.failure and entries:
                with suppress(Exception):  # whatever a caller's hook does, the other runs need this thread
                    log.on_loss(log.failure, len(entries))

    def _close(self) -> None:
        with self._lock:
            logs = list(self._unclosed)
        for log in logs:
            try:
                with self._database.transaction() as transaction:
                    _close(transaction, log)
            except JournalError:
                return
            except Exception:  # an ending that cannot be stored must not keep the others waiting
                logging.getLogger("harness").exception("harness: run %s could not be closed", log.row.run_id)
            with self._lock:
                self._unclosed.discard(log)


def _close(transaction: Transaction, log: RunLog) -> None:
    row = log.row
    sql = "SELECT heartbeat FROM runs WHERE run_id = ? AND epoch = ? AND owner = ? AND outcome = ''"
    found = transaction.execute(sql, (row.run_id, row.epoch, row.owner)).fetchall()
    if found and log.root and log.verdict and isinstance(verdict := log.verdict[0], Terminated):
        end_after_loss(transaction, row, verdict, log.root)
    elif found and found[0][0] == row.heartbeat:  # the claim is this one, and not another of the same process
        undo_claim(transaction, row)


def _store(transaction: Transaction, group: _Group) -> None:
    """A few statements for any number of runs. Only its owner writes to a run, and no epoch changes meanwhile."""
    logs, now = [log for log in group.events if not isinstance(log.failure, RunTaken)], time.time_ns()
    transaction.executemany(INSERT_RUN, [astuple(log.row) for log in logs if not (log.stored or log.failure)])
    epochs: dict[str, int] = {}
    for start in range(0, len(logs), IDS_AT_ONCE):
        ids = [log.row.run_id for log in logs[start : start + IDS_AT_ONCE]]
        sql = f"SELECT run_id, epoch FROM runs WHERE run_id IN ({places(ids)})"
        epochs.update(transaction.execute(sql, ids).fetchall())
    rows: list[Row] = []
    updates: defaultdict[str, list[Row]] = defaultdict(list)
    for log in logs:
        run_id = log.row.run_id
        if run_id not in epochs:
            log.failure = log.failure or JournalError(
                f"Run {run_id} is gone from the journal, which was deleted or replaced."
            )
            continue
        if epochs[run_id] != log.row.epoch:
            log.failure = RunTaken(f"Run {run_id} was taken over by another process.")
            continue
        if group.beats:
            updates["UPDATE runs SET heartbeat = ? WHERE run_id = ?"].append((now, run_id))
        for event, facts, content in () if log.failure else group.events[log]:
            try:
                rows.append(encode_event(run_id, event.KIND, facts, content))
            except UnicodeEncodeError:
                rows.append(encode_event(run_id, event.KIND, clean_all(facts), clean_all(content)))
            if update := run_update(run_id, event):
                updates[update[0]].append(update[1])
    insert_events(transaction, rows)
    for sql, values in updates.items():
        transaction.executemany(sql, values)
    for key, count in sorted(group.losses.items()):  # writers share these rows, and lock them in one order
        transaction.execute(
            "INSERT INTO losses VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (agent, variant, origin, sink) DO UPDATE SET total = losses.total + excluded.total",
            (*key, count),
        )
