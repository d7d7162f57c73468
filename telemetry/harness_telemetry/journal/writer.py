"""Commits the events of all runs in groups, on a thread of its own, and keeps their heartbeats."""

import asyncio
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import astuple

from harness_telemetry.events import Ended, Event, Started, ToolCalled
from harness_telemetry.journal.database import Database, Row, Transaction
from harness_telemetry.journal.endings import run_update
from harness_telemetry.journal.errors import JournalBusy, JournalError, RunTaken
from harness_telemetry.journal.rows import HEARTBEAT_SECONDS, INSERT_RUN, RunRow, encode_event, insert_events, places
from harness_telemetry.vocabulary import Labels

GATHER_SECONDS = 0.02
PATIENCE_SECONDS = 60
IDS_AT_ONCE = 500


class RunLog:
    """One owner's right to append to one run. After a failure it stores nothing more, so a run never has a gap."""

    def __init__(self, writer: "Writer", row: RunRow, seq: int, stored: bool) -> None:
        self.row, self.seq, self.stored = row, seq, stored
        self.failure: JournalError | None = None
        self.on_loss: Callable[[JournalError, int], None] = lambda error, count: None
        self._writer = writer

    def append(self, event: Event, facts: dict[str, Any], content: dict[str, Any]) -> None:
        # A write's result does not hold up the run, but each moment that it is not durable risks an "unknown".
        # And a run that others can already see cannot be resumed until its start is.
        urgent = (isinstance(event, ToolCalled) and event.writes) or (isinstance(event, Started) and self.stored)
        self._writer.submit(self, (event, facts, content), urgent)

    async def committed(self) -> None:
        await asyncio.wrap_future(self._writer.barrier(self))


@dataclass
class _Group:
    events: dict[RunLog, list[tuple[Event, dict[str, Any], dict[str, Any]]]] = field(default_factory=dict)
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
        self._last_heartbeat = time.monotonic()
        threading.Thread(target=self._work, name="harness-journal", daemon=True).start()

    def submit(self, log: RunLog, entry: tuple[Event, dict[str, Any], dict[str, Any]], urgent: bool) -> None:
        with self._lock:
            self._group.events.setdefault(log, []).append(entry)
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

    def note_loss(self, labels: Labels, sink: str, count: int) -> None:
        with self._lock:
            self._group.losses[*labels, sink] += count

    def _wake(self, urgent: bool) -> None:
        if urgent:
            self._urgent.set()
        if not self._has_work.is_set():
            self._has_work.set()

    def _work(self) -> None:
        while True:
            self._has_work.wait(HEARTBEAT_SECONDS)
            self._urgent.wait(GATHER_SECONDS)
            self._has_work.clear()
            self._urgent.clear()
            with self._lock:
                group, self._group = self._group, _Group()
            if time.monotonic() - self._last_heartbeat >= HEARTBEAT_SECONDS:
                self._last_heartbeat, group.beats = time.monotonic(), True
                group.events = {log: [] for log in self._under_way} | group.events
            if group.events or group.losses:
                self._commit(group)
            self._report(group)

    def _commit(self, group: _Group) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                with self._database.transaction() as transaction:
                    _store(transaction, group)
            except Exception as error:
                if isinstance(error, JournalBusy) and time.monotonic() < deadline:
                    time.sleep(0.2)
                    continue
                failure = error if isinstance(error, JournalError) else JournalError(f"The journal failed: {error!r}.")
                for log, entries in group.events.items():
                    if entries:
                        log.failure = log.failure or failure
                with self._lock:
                    self._group.losses += group.losses
            return

    def _report(self, group: _Group) -> None:
        for log, entries in group.events.items():
            if log.failure or (entries and isinstance(entries[-1][0], Ended)):
                self._under_way.discard(log)
            elif entries:
                log.stored = True
                self._under_way.add(log)
            if log.failure and entries:
                with suppress(Exception):  # whatever a caller's hook does, the other runs need this thread
                    log.on_loss(log.failure, len(entries))
        for waiting, future in group.waiters:
            if waiting and waiting.failure:
                future.set_exception(waiting.failure)
            else:
                future.set_result(None)


def _store(transaction: Transaction, group: _Group) -> None:
    """A few statements for any number of runs, since each is a round trip during which other writers wait."""
    logs, now = [log for log in group.events if not log.failure], time.time_ns()
    transaction.executemany(INSERT_RUN, [astuple(log.row) for log in logs if not log.stored])
    epochs: dict[str, int] = {}
    for start in range(0, len(logs), IDS_AT_ONCE):
        ids = [log.row.run_id for log in logs[start : start + IDS_AT_ONCE]]
        sql = f"SELECT run_id, epoch FROM runs WHERE run_id IN ({places(ids)})"
        epochs.update(transaction.execute(sql, ids).fetchall())
    rows: list[Row] = []
    updates: defaultdict[str, list[Row]] = defaultdict(list)
    for log in logs:
        run_id = log.row.run_id
        if epochs.get(run_id) != log.row.epoch:
            log.failure = RunTaken(f"Run {run_id} was taken over by another process.")
            continue
        if group.beats:
            updates["UPDATE runs SET heartbeat = ? WHERE run_id = ?"].append((now, run_id))
        for event, facts, content in group.events[log]:
            rows.append(encode_event(run_id, event.KIND, facts, content))
            if update := run_update(run_id, event):
                updates[update[0]].append(update[1])
    insert_events(transaction, rows)
    for sql, values in updates.items():
        transaction.executemany(sql, values)
    for key, count in group.losses.items():
        transaction.execute(
            "INSERT INTO losses VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (agent, variant, origin, sink) DO UPDATE SET total = losses.total + excluded.total",
            (*key, count),
        )
