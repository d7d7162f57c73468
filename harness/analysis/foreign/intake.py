"""Takes spans as they come, in any order, and makes each run of them once."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from harness.analysis.foreign.dialects import is_valid, operation_of
from harness.analysis.foreign.events import known_tools
from harness.analysis.foreign.operation import Operation
from harness.analysis.foreign.runs import run_of
from harness.analysis.foreign.traces import Group, agent_name, groups_in, is_unnamed, prefix_of
from harness_telemetry.journal import Journal, inbox
from harness_telemetry.journal.database import Transaction
from harness_telemetry.otlp.decode import Span
from harness_telemetry.redaction import redacted_json

# The seconds for which a trace must be quiet: if it looks whole, if it may lack spans, and if it lacks its root.
QUIET, DOUBT, PATIENCE = 2, 20, 600
MOST_TRACES = 10_000  # that are not yet runs
MOST_SPANS = 10_000  # of one trace
LARGEST_TRACE = 200_000_000  # characters
MOST_NAMES = {"agent": 100, "tool": 1000, "model": 200}  # each is a label, for as long as the exporter lives
BATCH_CHARACTERS = 2_000_000

logger = logging.getLogger("harness")


class Full(Exception):
    """The sender should try again later."""


@dataclass(slots=True)
class _Trace:
    heard: float
    spans: int = 0
    size: int = 0
    wait: float = QUIET
    refusal: str = ""


class Intake:
    def __init__(self, journal: Journal) -> None:
        self._inbox, self._lock = inbox.Inbox(journal), threading.Lock()
        self._traces = {each: _Trace(time.monotonic(), count, int(size)) for each, count, size in self._inbox.sizes()}
        self._names: dict[str, set[str]] = {"agent": self._inbox.agents(), "tool": set(), "model": set()}

    def take(self, spans: Iterable[Span]) -> tuple[int, str]:
        """Returns once they are durable, with the number that were rejected, and why. Raises Full or JournalError."""
        by_trace: defaultdict[str, list[Operation]] = defaultdict(list)
        rejected, why = 0, ""
        for span in spans:
            if is_valid(span):
                by_trace[span.trace_id].append(operation_of(span))
            else:
                rejected, why = rejected + 1, "A span has no valid id or time."
        with self._lock:
            wanted = [e for e in by_trace if e in self._traces or any(each.kind != "link" for each in by_trace[e])]
            new = len(set(wanted) - self._traces.keys())
            if new > MOST_TRACES:
                return rejected + sum(
                    len(by_trace[each]) for each in wanted
                ), f"A request may begin at most {MOST_TRACES:,} traces."
            if new and len(self._traces) + new > MOST_TRACES:
                raise Full(f"{MOST_TRACES:,} traces are unfinished, which is the limit.")
            rows = []
            for trace_id in wanted:
                operations, trace = by_trace[trace_id], self._traces.setdefault(trace_id, _Trace(0))
                own = [
                    (trace_id, each.id, each.user, each.conversation, redacted_json(msgspec.to_builtins(each)).decode())
                    for each in operations
                ]
                trace.heard, trace.wait = time.monotonic(), PATIENCE if trace.refusal else QUIET
                trace.spans, trace.size = trace.spans + len(own), trace.size + sum(len(each[-1]) for each in own)
                trace.refusal = trace.refusal or self._objection(trace, operations)
                rows += [] if trace.refusal else own
                rejected, why = (rejected + len(own), trace.refusal) if trace.refusal else (rejected, why)
            if rows:
                self._inbox.add(rows)
        return rejected, why

    def _objection(self, trace: _Trace, operations: list[Operation]) -> str:
        """The whole trace is refused, since a part of it would give a wrong outcome."""
        if trace.spans > MOST_SPANS or trace.size > LARGEST_TRACE:
            return f"A trace may have at most {MOST_SPANS:,} spans, and {LARGEST_TRACE // 10**6} MB."
        agents = (each for each in operations if each.kind == "run" or (each.kind == "part" and each.name))
        names = {
            "agent": {agent_name("" if is_unnamed(each.name) else each.name, each.service) for each in agents},
            "tool": {name for each in operations if each.kind in ("model", "tool") for name in known_tools(each)},
            "model": {f"{each.provider} {each.name}"[:200] for each in operations if each.kind == "model"},
        }
        for kind, most in MOST_NAMES.items():
            if (new := names[kind] - self._names[kind]) and len(self._names[kind]) + len(new) > most:
                return f"At most {most:,} different names of {kind}s are taken."
        for kind, known in self._names.items():
            known |= names[kind]
        return ""

    def settle(self, now: float | None = None) -> bool:
        """Makes runs of some of the traces that have been quiet for long enough. Returns whether there were any."""
        with self._lock:
            now, due, size = now or time.monotonic(), list[str](), 0
            for trace_id, trace in self._traces.items():
                if now - trace.heard >= trace.wait and len(due) < 200 and size < BATCH_CHARACTERS:
                    due.append(trace_id)
                    size += trace.size
            if not due:
                return False
            # The spans are read in the transaction that stores their run, so that `forget` cannot come between.
            with self._inbox.database.transaction() as transaction:
                operations: defaultdict[str, list[Operation]] = defaultdict(list)
                for trace_id, span in inbox.spans_of(transaction, due):
                    operations[trace_id].append(msgspec.json.decode(span, type=Operation))
                done = [each for each in due if self._settle(transaction, each, operations[each], now)]
                inbox.clear(transaction, done)
            for trace_id in done:
                del self._traces[trace_id]
        return True

    def _settle(self, transaction: Transaction, trace_id: str, operations: list[Operation], now: float) -> bool:
        trace = self._traces[trace_id]
        groups = [] if trace.refusal else groups_in(trace_id, operations)
        stored = inbox.runs_from(transaction, prefix_of(trace_id))
        groups = [each for each in groups if not any(_is_same_run(each, *run) for run in stored)]
        if trace.refusal or (not groups and not stored) or not all(each.root for each in groups):
            trace.wait = (
                PATIENCE if trace.refusal or any(e.kind != "link" and e.parent_id for e in operations) else DOUBT
            )
        else:
            trace.wait = QUIET if all(each.looks_whole for each in groups) else DOUBT
        if now - trace.heard < trace.wait:
            return False
        for group in groups:
            try:
                run = run_of(group)
            except Exception:  # one trace that cannot be read must not hold up the others for ever
                logger.exception("harness: the spans of trace %s could not be read as a run", trace_id)
            else:
                self._names["agent"].add(run[0].agent)
                inbox.add_run(transaction, *run)
        return True


def _is_same_run(group: Group, run_id: str, started: int, ended: int) -> bool:
    """Spans that come twice or late belong to the run that was made without them."""
    if group.root and run_id != prefix_of(group.trace_id):
        return run_id == group.run_id or (
            bool(group.root.parent_id) and group.has_gaps and started < group.root.started < group.root.ended < ended
        )
    return run_id == group.run_id or any(each.started <= ended and each.ended >= started for each in group.all)
