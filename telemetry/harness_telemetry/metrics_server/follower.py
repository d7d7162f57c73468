"""Feeds the journal through the metric sink, and keeps the totals with its position, so that a restart loses none."""

import threading
import time
from collections.abc import Iterable
from itertools import islice

import msgspec
from prometheus_client import Metric

from harness_telemetry.events import Started
from harness_telemetry.journal import Journal, JournalError
from harness_telemetry.journal.database import Row
from harness_telemetry.journal.feed import Feed, save_checkpoint
from harness_telemetry.journal.rows import decode_event
from harness_telemetry.sinks.instruments import INSTRUMENTS, LOST
from harness_telemetry.sinks.metrics import MetricSink
from harness_telemetry.sinks.totals import Key, Series
from harness_telemetry.vocabulary import UNCOUNTED_ORIGINS, Labels

BATCH = 5000
NEWBORN_SECONDS = 1800  # an older series is history, which must not look like a burst


class Checkpoint(msgspec.Struct):
    position: int
    series: list[tuple[Key, Series]]
    newborn: list[tuple[Key, float]]


class Follower:
    def __init__(self, journal: Journal) -> None:
        self._feed = Feed(journal.database)
        self._lock = threading.RLock()
        self._begin()

    def _begin(self) -> None:
        """Also for a journal that has taken another's place. Prometheus reads the fall of the counters as a restart."""
        self.position, self._generation = 0, self._feed.database.generation
        self._sink = MetricSink()
        self._newborn: dict[Key, float] = {}  # series that Prometheus has not seen, and when they began
        self._known_agents: set[tuple[Labels, int]] = set()
        self._saved_position = 0

    def catch_up(self) -> None:
        with self._lock:
            while True:
                rows = self._feed.after(self.position, BATCH)
                if self._generation != self._feed.database.generation:
                    self._begin()
                    continue
                # Asked after the read: whoever prunes saves a checkpoint first, so a gap in `rows` shows here.
                if self._feed.saved_position() > self.position:
                    self._restore()
                    continue
                for row in rows:
                    self._record(row)
                if len(rows) < BATCH:
                    break
            for *labels, total in self._feed.losses():
                self._sink.totals.declare((LOST, *labels)).value = total

    def families(self, for_prometheus: bool) -> Iterable[Metric]:
        """`increase()` cannot see a series that is born above 0, so Prometheus is shown a new one at 0, once."""
        with self._lock:
            self.catch_up()
            held: set[Key] = set()
            if for_prometheus and self._newborn:
                held = {key for key, born in self._newborn.items() if time.time() - born < NEWBORN_SECONDS}
                self._newborn = {}
                self._save()  # first, or a crash would have us show 0 again after the true value
            return self._sink.totals.families(held.__contains__)

    def checkpoint(self) -> int:
        """Catches up, and returns the position up to which the saved totals hold every event."""
        with self._lock:
            self.catch_up()
            if self.position > self._saved_position:
                self._save()
            return self.position

    def _record(self, row: Row) -> None:
        position, agent, variant, origin, trace_id, start, *stored = row
        labels, series = Labels(agent, variant, origin), self._sink.totals.series
        self.position = position
        if origin in UNCOUNTED_ORIGINS:
            return
        before = len(series)
        try:
            event = decode_event(*stored)
            if start and isinstance(began := decode_event(stored[0], Started.KIND, start), Started) and began.policy:
                labels = labels._replace(variant=began.policy["name"])
            if isinstance(event, Started) and (labels, event.tool_tokens) not in self._known_agents:
                self._known_agents.add((labels, event.tool_tokens))
                event = self._feed.event_at(position) or event  # its content names the tools
        except JournalError:  # one unreadable event must not stop every metric for good
            self._sink.lose(labels, "exporter", 1)
            return
        self._sink.record(labels, trace_id, event)
        for key in islice(reversed(series), len(series) - before):
            if INSTRUMENTS[key[0]].type != "gauge":
                self._newborn[key] = event.ended / 1e9

    def totals(self) -> bytes:
        recent = [(key, born) for key, born in self._newborn.items() if time.time() - born < NEWBORN_SECONDS]
        return msgspec.json.encode(Checkpoint(self.position, list(self._sink.totals.series.items()), recent))

    def _save(self) -> None:
        if self._feed.database.is_read_only:
            return
        with self._feed.database.transaction() as transaction:
            if self._generation == self._feed.database.generation:
                save_checkpoint(transaction, self.position, self.totals())
        self._saved_position = self.position

    def _restore(self) -> None:
        try:
            saved = msgspec.json.decode(self._feed.saved_totals(), type=Checkpoint)
        except msgspec.DecodeError as error:
            raise JournalError(
                f"The exporter's checkpoint in {self._feed.database.name} is damaged: {error}."
            ) from error
        totals = self._sink.totals
        shown = totals.series.keys() - self._newborn.keys()
        self._newborn = {key: born for key, born in saved.newborn if key not in shown}
        self._sink.restore({key: series for key, series in saved.series if key[0] in INSTRUMENTS})
        self.position = self._saved_position = saved.position
