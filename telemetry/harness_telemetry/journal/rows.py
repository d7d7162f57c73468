"""Runs and events as database rows."""

import os
import socket
import time
from collections.abc import Sequence, Sized
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from harness_telemetry.events import EVENTS, FORMAT, Event
from harness_telemetry.journal.database import Row, Transaction
from harness_telemetry.journal.errors import JournalError
from harness_telemetry.redaction import redacted_json
from harness_telemetry.vocabulary import Labels

HEARTBEAT_SECONDS = 5
DEAD_AFTER_SECONDS = 60


class RunRow(Struct):
    """A run's summary, for lists and filters. Its events remain the truth."""

    run_id: str
    agent: str
    variant: str
    origin: str
    started: int
    fingerprint: str = ""
    user_id: str = ""
    tags: str = ""  # each between line breaks, so that one can be matched whole
    conversation: str = ""
    parent_run: str = ""  # the run whose context this one starts from
    parent_seq: int = 0  # up to this event of it
    caller_run: str = ""  # the run whose tool started this one
    task: str = ""  # its beginning
    queued: int = 0  # if a queue has the run: the number of its latest delivery
    owner: str = ""
    epoch: int = 1
    heartbeat: int = 0
    trace_id: str = ""
    ended: int = 0
    outcome: str = ""  # empty while the run is under way
    reason: str = ""
    blame: str = ""
    cause: str = ""
    steps: int = 0
    tokens: int = 0
    cost: float | None = None
    forgotten: int = 0

    @property
    def labels(self) -> Labels:
        return Labels(self.agent, self.variant, self.origin)

    @property
    def tag_list(self) -> list[str]:
        return [tag for tag in self.tags.split("\n") if tag]

    @property
    def alive(self) -> bool:
        """Whether its owner may still be at work. On this machine the process decides; elsewhere, the heartbeat."""
        if self.outcome:
            return False
        machine, _, process = self.owner.rpartition("|")
        if machine == _machine():
            return process == _process(int(process.partition("@")[0]))
        return not self.silent

    @property
    def silent(self) -> bool:
        return time.time_ns() - self.heartbeat > DEAD_AFTER_SECONDS * 1e9


def places(values: Sized) -> str:
    return ", ".join("?" * len(values))


RUN_COLUMNS = ", ".join(RunRow.__struct_fields__)
INSERT_RUN = f"INSERT INTO runs ({RUN_COLUMNS}) VALUES ({places(RunRow.__struct_fields__)}) ON CONFLICT DO NOTHING"
EVENTS_AT_ONCE = 64


def insert_events(transaction: Transaction, rows: Sequence[Row]) -> None:
    """Many to a statement, because `executemany` gives the interpreter's lock up for each row."""
    for start in range(0, len(rows), EVENTS_AT_ONCE):
        batch = rows[start : start + EVENTS_AT_ONCE]
        tuples = ", ".join(["(?, ?, ?, ?, ?, ?)"] * len(batch))
        sql = f"INSERT INTO events (run_id, seq, format, kind, facts, content) VALUES {tuples} ON CONFLICT DO NOTHING"
        transaction.execute(sql, list(chain.from_iterable(batch)))


def tag_column(tags: tuple[str, ...]) -> str:
    return "".join(f"\n{tag}" for tag in tags) + "\n" if tags else ""


def this_process() -> str:
    return _owner(os.getpid())


@cache
def _owner(pid: int) -> str:
    return f"{_machine()}|{_process(pid)}"


@cache
def _machine() -> str:
    # Containers can share a host name and still not see each other's processes.
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}/{namespace.readlink() if namespace.is_symlink() else ''}"


def _process(pid: int) -> str:
    """A pid alone is reused; with its start time it names one process."""
    import psutil

    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return ""
        # Measured from boot on Linux, where the absolute time shifts whenever the clock is set.
        return f"{pid}@{process.create_time() - (psutil.boot_time() if psutil.LINUX else 0):.1f}"
    except psutil.Error:
        return ""


def encode_event(run_id: str, kind: str, facts: dict[str, Any], content: dict[str, Any]) -> tuple[Any, ...]:
    stored = redacted_json(content) if content else None
    return run_id, facts["seq"], FORMAT, kind, msgspec.json.encode(facts).decode(), stored


def decode_event(version: int, kind: str, facts: str, content: bytes | None = None) -> Event:
    if version > FORMAT or kind not in EVENTS:
        raise JournalError(f"The journal holds an event ({kind}, format {version}) from a newer traced-harness.")
    try:
        if not content:
            return msgspec.json.decode(facts, type=EVENTS[kind])
        return msgspec.convert(msgspec.json.decode(facts) | msgspec.json.decode(content), EVENTS[kind])
    except (msgspec.DecodeError, TypeError, UnicodeDecodeError) as error:
        raise JournalError(f"The journal holds a damaged {kind} event: {error}.") from error
