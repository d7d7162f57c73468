"""The metric sink. Live runs and the exporter both feed events through it, so they cannot disagree."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from weakref import WeakKeyDictionary

from prometheus_client import REGISTRY, CollectorRegistry

from harness_telemetry.events import Checked, Dequeued, Ended, Event, ModelCalled, Reduction, Started, ToolCalled
from harness_telemetry.forking import in_forked_child
from harness_telemetry.sinks import instruments as names
from harness_telemetry.sinks.roster import OVERFLOW, Clock, Roster, SavedRoster, wall_clock
from harness_telemetry.sinks.totals import Key, Series
from harness_telemetry.vocabulary import JUDGE, Labels, Reason

Add = Callable[..., None]  # (metric, amount, *further label values)

# Instructions may differ for every user. So one agent, variant and origin has this many fingerprints as labels, and
# one gives way only once it is idle, which also bounds how fast Prometheus meets new series.
MOST_FINGERPRINTS = 20
IDLE_SECONDS = 3600
OTHER_FINGERPRINTS = "other"
# A name may come from a user's code, which could make up a new one for every run.
MOST_SCORE_NAMES = 20
OTHER_SCORES = "_other"


class MetricSink:
    def __init__(self, clock: Clock = wall_clock) -> None:
        self.totals = Roster(clock, self._drop_notes, self._take_notes)
        self._declared: defaultdict[Key, set[tuple[str, ...]]] = defaultdict(set)  # lists of tools, by the three labels
        self._fingerprints: defaultdict[Key, set[Key]] = defaultdict(set)  # their series
        self._score_names: defaultdict[Key, set[str]] = defaultdict(set)

    def restore(self, series: dict[Key, Series], roster: SavedRoster) -> None:
        for labels in self.totals.members:
            self._drop_notes(labels)
        self.totals.restore(series, roster)
        for labels in self.totals.members:
            self._take_notes(labels)

    def _drop_notes(self, labels: Labels) -> None:
        for notes in (self._declared, self._fingerprints, self._score_names):
            notes.pop(labels, None)

    def _take_notes(self, labels: Labels) -> None:
        for key in self.totals.keys_by_labels.get(labels, ()):
            if key[0] == names.VARIANT_SEEN and key[-1] != OTHER_FINGERPRINTS:
                self._fingerprints[labels].add(key)
            elif key[0] == names.SCORES:
                self._score_names[labels].add(key[-2])

    def declare(self, labels: Labels, tools: Iterable[str]) -> None:
        with self.totals.lock:
            if self.totals.expect(labels):
                self._declare(labels, tuple(tools))

    def _declare(self, labels: Labels, tools: tuple[str, ...]) -> None:
        if tools in self._declared[labels]:
            return
        self._declared[labels].add(tools)
        self.totals.declare_known(labels)
        for tool in tools:
            for status in names.TOOL_STATUSES:
                self.totals.declare((ToolCalled.COUNTER, *labels, tool, status))

    def lose(self, labels: Labels, sink: str, count: int) -> None:
        with self.totals.lock:
            self.totals.add((names.LOST, *self.totals.enter(labels, self.totals.clock()), sink), count)

    def record(self, own: Labels, trace_id: str, event: Event) -> None:
        totals, at = self.totals, event.ended / 1e9
        own = own._replace(origin=JUDGE) if event.is_judging else own  # so that no figure of the run's moves

        def add(name: str, amount: float, *values: str) -> None:
            totals.add((name, *labels, *values), amount, trace_id, at)

        with totals.lock:
            labels = totals.enter(own, at)
            if event.COUNTER:
                add(event.COUNTER, 1, *[getattr(event, label) for label in event.LABELS])
            match event:
                case ModelCalled():
                    _measure_model_call(event, add)
                case ToolCalled():
                    add(names.TOOL_SECONDS, event.seconds, event.tool)
                    if event.repairs:
                        add(names.REPAIRS, event.repairs)
                case Reduction():
                    add(names.SAVED, max(event.tokens_before - event.tokens_after, 0), event.KIND.partition(".")[2])
                case Checked(source="score"):
                    add(names.SCORES, 1, self._label_of(labels, event.check), event.status)
                case Dequeued():
                    _measure_dequeue(event, add)
                case Started():
                    self._note_setup(labels, event, at)
                    totals.move_in_flight(own, labels, 1)
                case Ended():
                    totals.move_in_flight(own, labels, -1)
                    _measure_ending(event, add)

    def _note_setup(self, labels: Labels, event: Started, at: float) -> None:
        if labels is not OVERFLOW:
            if event.fingerprint:
                self._series_of(labels, event.fingerprint, at).value = at
            self._declare(labels, tuple([tool.name for tool in event.tools]))

    def _label_of(self, labels: Labels, score: str) -> str:
        known = self._score_names[labels]
        label = score if score in known or len(known) < MOST_SCORE_NAMES else OTHER_SCORES
        known.add(label)
        for status in names.CHECK_STATUSES:
            self.totals.declare((names.SCORES, *labels, label, status))
        return label

    def _series_of(self, labels: Labels, fingerprint: str, at: float) -> Series:
        key, known, series = (names.VARIANT_SEEN, *labels, fingerprint), self._fingerprints[labels], self.totals.series
        if key not in known and len(known) >= MOST_FINGERPRINTS:
            oldest = min(known, key=lambda each: series[each].value)
            if at - series[oldest].value < IDLE_SECONDS:
                return self.totals.declare((names.VARIANT_SEEN, *labels, OTHER_FINGERPRINTS))
            known.remove(oldest)
            self.totals.discard(oldest)
        known.add(key)
        return self.totals.declare(key)


def _measure_model_call(event: ModelCalled, add: Add) -> None:
    inference = ("chat", event.provider, event.model)
    add(names.MODEL_SECONDS, event.seconds, *inference, event.error)
    if event.first_chunk_seconds:
        add(names.FIRST_CHUNK_SECONDS, event.first_chunk_seconds, *inference)
    for field, name in names.TOKENS.items():
        add(name, getattr(event, field), *inference, event.purpose)
    if event.cost is not None:
        add(names.COST, event.cost, event.purpose)
    if event.fill:
        add(names.FILL, event.fill)
    if event.estimate_error is not None:
        add(names.ESTIMATE_ERROR, abs(event.estimate_error))
    if event.repairs:
        add(names.REPAIRS, event.repairs)


def _measure_dequeue(event: Dequeued, add: Add) -> None:
    add(names.QUEUE_SECONDS, event.wait_seconds)
    if event.cause == "takeover":
        add(names.TAKEOVERS, 1)


def _measure_ending(event: Ended, add: Add) -> None:
    if event.resumed:
        add(names.RESUMES, 1, event.outcome)
    if not event.counted:
        return
    add(names.TASKS, 1, event.outcome)
    add(names.TASK_SECONDS, event.seconds)
    add(names.TASK_MODEL_CALLS, event.model_calls)
    add(names.TASK_TOOL_CALLS, event.tool_calls)
    if event.reason == Reason.ANSWERED and not event.tool_calls:
        add(names.UNAIDED, 1)


_sinks: WeakKeyDictionary[CollectorRegistry, MetricSink] = WeakKeyDictionary()
_sinks_lock = threading.Lock()


@in_forked_child
def _renew_lock() -> None:
    global _sinks_lock
    _sinks_lock = threading.Lock()


def sink_for(registry: CollectorRegistry | None) -> MetricSink:
    """A registry refuses a metric twice, so all agents on one registry share a sink."""
    registry = REGISTRY if registry is None else registry
    with _sinks_lock:
        if registry not in _sinks:
            sink = MetricSink()
            registry.register(sink.totals)
            _sinks[registry] = sink
        return _sinks[registry]
