"""Feeds the journal through the metric sink, and keeps the totals with its position, so that a restart loses none."""

import threading
from collections.abc import Iterable

import msgspec
from prometheus_client import Metric

from harness_telemetry.events import Started
from harness_telemetry.journal import Journal, JournalError
from harness_telemetry.journal.database import Row
from harness_telemetry.journal.feed import Feed, save_checkpoint
from harness_telemetry.journal.rows import decode_event
from harness_telemetry.sinks.instruments import INSTRUMENTS, LOST
from harness_telemetry.sinks.metrics import MetricSink
from harness_telemetry.sinks.roster import MOST_RETIRED, NEWS_SECONDS, Clock, SavedRoster, wall_clock
from harness_telemetry.sinks.totals import Key, Series
from harness_telemetry.vocabulary import UNCOUNTED_ORIGINS, Labels

BATCH = 5000


class Checkpoint(msgspec.Struct):
    position: int
    series: list[tuple[Key, Series]]
    newborn: list[tuple[Key, float]]
    roster: SavedRoster = msgspec.field(default_factory=SavedRoster)


class Follower:
    def __init__(self, journal: Journal, clock: Clock = wall_clock) -> None:
        self._clock = clock
        self._feed = Feed(journal.database)
        self._lock = threading.RLock()
        self._begin()

    def _begin(self) -> None:
        """Also for a journal that has taken another's place. Prometheus reads the fall of the counters as a restart."""
        self.position, self._generation = 0, self._feed.database.generation
        self._sink = MetricSink(self._clock)
        self._sink.totals.born = self._born = list[Key]()
        self._newborn: dict[Key, float] = {}  # series that Prometheus has not seen, and when they began
        self._known_agents: set[tuple[Labels, int]] = set()
        self._losses: dict[Key, int] | None = None  # as last read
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
            self._read_losses()

    def families(self, for_prometheus: bool) -> Iterable[Metric]:
        """`increase()` cannot see a series that is born above 0, so Prometheus is shown a new one at 0, once."""
        with self._lock:
            self.catch_up()
            roster, newborn = self._sink.totals, dict(self._recent_newborn()) if for_prometheus else {}
            has_news = roster.retire_idle()
            if for_prometheus:
                has_news |= bool(self._newborn) or any(
                    member.former is not None or not member.is_scraped for member in roster.members.values()
                )
                self._newborn = {}
            families = roster.scrape(for_prometheus, newborn)
            if has_news:
                self._save()  # before they are sent, or a crash would have us show 0 again after the true value
            return families

    def checkpoint(self) -> int:
        """Catches up, and returns the position up to which the saved totals hold every event."""
        with self._lock:
            self.catch_up()
            if self.position > self._saved_position:
                self._save()
            return self.position

    def _record(self, row: Row) -> None:
        position, agent, variant, origin, trace_id, start, *stored = row
        labels = Labels(agent, variant, origin)
        self.position = position
        if origin in UNCOUNTED_ORIGINS:
            return
        try:
            event = decode_event(*stored)
            if start and isinstance(began := decode_event(stored[0], Started.KIND, start), Started) and began.policy:
                labels = labels._replace(variant=began.policy["name"])
            if labels not in self._sink.totals.members:  # it may have left, and its tools' series with it
                self._known_agents.clear()
            if isinstance(event, Started) and (labels, event.tool_tokens) not in self._known_agents:
                self._known_agents.add((labels, event.tool_tokens))
                event = self._feed.event_at(position) or event  # its content names the tools
        except JournalError:  # one unreadable event must not stop every metric for good
            self._sink.lose(labels, "exporter", 1)
            self._note_births(self._clock())
            return
        self._sink.record(labels, trace_id, event)
        if self._born:
            self._note_births(event.ended / 1e9)

    def _note_births(self, at: float) -> None:
        if self._clock() - at < NEWS_SECONDS:
            self._newborn.update((key, at) for key in self._born if INSTRUMENTS[key[0]].type != "gauge")
        self._born.clear()

    def _recent_newborn(self) -> list[tuple[Key, float]]:
        now = self._clock()
        return [(key, born) for key, born in self._newborn.items() if now - born < NEWS_SECONDS]

    def _read_losses(self) -> None:
        """The journal has their totals and no times, so only a total that moves while we watch is news."""
        roster, earlier = self._sink.totals, self._losses
        self._losses = {(LOST, *labels): total for *labels, total in self._feed.losses()}
        for key, total in self._losses.items():
            labels = Labels(*key[1:4])
            is_news = earlier is not None and earlier.get(key) != total
            if is_news:
                roster.enter(labels, self._clock())
            elif earlier is None and labels not in roster.retired and len(roster.retired) < MOST_RETIRED:
                roster.expect(labels)  # all its events may have been lost; with more retired, it may be forgotten
            if labels in roster.members:
                series = roster.declare(key)
                if series.value != total and earlier is not None and not is_news:  # it was forgotten, and is back
                    self._newborn.pop(key, None)
                series.value = total
                self._note_births(self._clock() if is_news else 0)
            elif retired := roster.retired.get(labels):
                retired.values = [
                    *(each for each in retired.values if each[0] != key),
                    (key, Series(total, [], [None])),
                ]
        self._note_births(self._clock())

    def totals(self) -> bytes:
        roster = self._sink.totals
        saved = Checkpoint(self.position, list(roster.series.items()), self._recent_newborn(), roster.save())
        return msgspec.json.encode(saved)

    def _save(self) -> None:
        if self._feed.database.is_read_only:
            return
        with self._feed.database.shared_transaction("exporter") as transaction:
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
        self._sink.restore(dict(saved.series), saved.roster)
        self.position = self._saved_position = saved.position
