"""Turns each event of a run into a journal row, a span, metrics and a log line."""

import os
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from types import TracebackType
from typing import Any, Generic, TypeVar

from opentelemetry import context as otel_context
from opentelemetry import trace

from harness_telemetry.events import Ended, Event, Started
from harness_telemetry.journal import Journal, RunLog, RunRow, RunTaken
from harness_telemetry.journal.canaries import Withdrawal, withdraw
from harness_telemetry.journal.takeover import append_to_ended
from harness_telemetry.sinks import Sinks
from harness_telemetry.sinks.logs import LogSink
from harness_telemetry.sinks.spans import SpanSink, context_under
from harness_telemetry.vocabulary import UNCOUNTED_ORIGINS, Labels

E = TypeVar("E", bound=Event)
Listener = Callable[[Event], None]

_open_scope: ContextVar["Scope[Any] | None"] = ContextVar("harness_scope", default=None)


def enclosing_run() -> str:
    """The id of the run whose tool, check or listener the current code is in, if any."""
    return scope._recorder.run_id if (scope := _open_scope.get()) else ""


def enclosing_recorder() -> "Recorder":
    """For a grader that has operations of its own to record."""
    if not (scope := _open_scope.get()):
        raise LookupError("No operation is being recorded.")
    return scope._recorder


class Recorder:
    """Records one segment of a run. `fold` sees every event first; `listener` is a guest, like the sinks."""

    def __init__(
        self,
        sinks: Sinks,
        run_id: str,
        labels: Labels,
        log: RunLog | None,
        fold: Listener,
        listener: Listener | None = None,
        follows: Started | None = None,
    ) -> None:
        self.run_id, self.labels, self.log = run_id, labels, log
        self.trace_id = ""
        self.step = 0
        self._seq = log.seq if log else 0
        self._sinks, self._fold, self._listener = sinks, fold, listener
        self._spans = SpanSink(sinks.tracer(labels), run_id, labels, follows)
        self._logs = LogSink(run_id, labels)
        if log:
            log.on_loss = lambda error, count: sinks.failed(labels, "journal", error, count)

    def scope(self, event: E) -> "Scope[E]":
        """An operation that takes time: fill the event in, and it is recorded on every way out of the block."""
        return Scope(self, event)

    def record(self, event: Event) -> None:
        with Scope(self, event):
            pass

    async def committed(self) -> None:
        """Wait until all events so far are durable. Raises JournalError if they never will be."""
        if self.log:
            await self.log.committed()

    def require_ownership(self) -> None:
        """Raises RunTaken once another process has taken the run over, so that this one spends no more on it."""
        if self.log and isinstance(self.log.failure, RunTaken):
            raise self.log.failure

    def _open(self, event: Event, parent: "Scope[Any] | None") -> trace.Span | None:
        event.started = time.time_ns()
        event.step = self.step
        is_root = isinstance(event, Ended)
        if is_root:
            caller = trace.get_current_span().get_span_context()
            event.parent_id = f"{caller.span_id:016x}" if caller.is_valid else ""
            self.trace_id = f"{caller.trace_id:032x}" if caller.is_valid else os.urandom(16).hex()
        elif parent:
            event.parent_id = parent.event.span_id
        if not event.HAS_SPAN:
            return None
        span = self._guarded("spans", self._spans.open, event, None)
        ids = span.get_span_context() if span else trace.INVALID_SPAN_CONTEXT
        event.span_id = f"{ids.span_id:016x}"
        if not ids.is_valid or event.span_id == event.parent_id:
            # No tracer is installed. The journal still needs ids, so that the trace can be exported later.
            event.span_id = os.urandom(8).hex()
            return None
        if is_root:
            self.trace_id = f"{ids.trace_id:032x}"
        return span  # type: ignore[no-any-return]

    def _close(self, event: Event, span: trace.Span | None) -> None:
        event.ended = time.time_ns()
        self._seq = event.seq = self._seq + 1
        self._fold(event)
        self._publish(event, span)

    def _publish(self, event: Event, span: trace.Span | None) -> None:
        facts, content = event.split()
        if self.log:
            self.log.append(event, facts, content)
        self._guarded("spans", self._spans.close, span, event, facts)
        self._guarded("metrics", self._sinks.metrics.record, self.labels, self.trace_id, event)
        self._guarded("logs", self._logs.record, self.trace_id, event, facts)
        if self._listener:
            self._guarded("listener", self._listener, event)

    def _guarded(self, sink: str, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except Exception as error:
            self._sinks.failed(self.labels, sink, error)
            return None


class Scope(Generic[E]):
    __slots__ = ("_context_token", "_recorder", "_span", "_token", "event")

    def __init__(self, recorder: Recorder, event: E) -> None:
        self._recorder, self.event = recorder, event

    def __enter__(self) -> E:
        self._span = self._recorder._open(self.event, _open_scope.get())
        self._token = _open_scope.set(self)
        self._context_token = self._span and otel_context.attach(trace.set_span_in_context(self._span))
        return self.event

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if self._context_token:
            otel_context.detach(self._context_token)
        _open_scope.reset(self._token)
        event = self.event
        if isinstance(error, Exception) and not event.error:
            event.error = getattr(error, "error_type", type(error).__name__)
        if error and getattr(event, "status", None) == "":
            setattr(event, "status", "error" if event.error else "cancelled")  # noqa: B010
        self._recorder._close(event, self._span)


class Postscript(Recorder):
    """Records under an ended run's root span. No sink sees any of it until `commit`."""

    def __init__(self, sinks: Sinks, journal: Journal, run: RunRow) -> None:
        root = next((each for each in reversed(journal.events(run.run_id, False)) if isinstance(each, Ended)), None)
        if not (root and run.outcome):
            raise RunTaken(f"Run {run.run_id} has not ended.")
        sinks = Sinks.silent() if run.origin in UNCOUNTED_ORIGINS else sinks
        super().__init__(sinks, run.run_id, run.labels, None, lambda _: None)
        self.trace_id, self.step = run.trace_id, root.steps
        self.events: list[Event] = []
        self._journal, self._run, self._root = journal, run, root.span_id
        self._unended: list[trace.Span | None] = []

    def commit(self, after: int | None = None) -> None:
        """All or none. Raises RunTaken if the run has moved, or gone past `after`."""
        append_to_ended(self._journal, self._run, self.events, after)
        self._publish_all()

    def commit_withdrawal(self, withdrawal: Withdrawal) -> bool:
        """Unless another process has recorded it. Raises RunTaken if the run has moved."""
        if is_first := withdraw(self._journal, self._run, withdrawal):
            self._publish_all()
        return is_first

    def _publish_all(self) -> None:
        for event, span in zip(self.events, self._unended, strict=True):
            self._publish(event, span)

    def _open(self, event: Event, parent: "Scope[Any] | None") -> trace.Span | None:
        if parent and parent._recorder is self:
            return super()._open(event, parent)
        event.parent_id = self._root
        token = otel_context.attach(context_under(self.trace_id, self._root))  # not the span that the caller is in
        try:
            return super()._open(event, None)
        finally:
            otel_context.detach(token)

    def _close(self, event: Event, span: trace.Span | None) -> None:
        event.ended = time.time_ns()
        self.events.append(event)
        self._unended.append(span)


def record_after_end(
    sinks: Sinks, journal: Journal, run: RunRow, events: Sequence[Event], after: int | None = None
) -> None:
    postscript = Postscript(sinks, journal, run)
    for event in events:
        postscript.record(event)
    postscript.commit(after)
