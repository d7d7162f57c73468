"""Which agents' series are in a scrape: the idle are retired, and only so many are there at once.

A member is one agent, variant and origin. Retiring hides its series and keeps their values, so it comes back where it
left off. Starting again from 0 would spoil `increase()` over a week whenever Prometheus missed the fall.
"""

import logging
import os
import time
from collections import Counter
from collections.abc import Callable, Container, Iterator

from msgspec import Struct, field
from prometheus_client import Metric

from harness_telemetry.events import RolledBack
from harness_telemetry.sinks.instruments import IN_FLIGHT, INSTRUMENTS, KNOWN_SERIES, LOST, TASKS
from harness_telemetry.sinks.totals import Key, Series, Totals
from harness_telemetry.vocabulary import JUDGE, Labels, Outcome

LIMIT_VARIABLE = "HARNESS_METRICS_LIMIT"
MOST_MEMBERS = 250
# The latest stay however idle: a few cost little, and HarnessExporterDown takes an empty scrape for no exporter.
LEAST_MEMBERS = 10
MOST_RETIRED = 1000  # one that is forgotten comes back from 0, as after a restart
RETIRE_SECONDS = 2 * 86_400  # so that a daily job stays
GIVE_WAY_SECONDS = 3600  # at the limit; longer than the alerts' recent half hour
NEWS_SECONDS = 1800  # an older rise is history, which must not look like a burst

# No alert reads this origin, since a rate over a shifting mix of agents would mislead.
OVERFLOW = Labels("_other", "_other", "overflow")
OVERFLOW_SINK = "series_limit"

_KNOWN = {(name, *values) for name, label_sets in KNOWN_SERIES.items() for values in label_sets}

logger = logging.getLogger("harness")

Clock = Callable[[], float]
Values = list[tuple[Key, Series]]


def wall_clock() -> float:
    return time.time_ns() / 1e9  # as events read it


class Member(Struct, omit_defaults=True):
    last: float  # its latest event, or when it was declared
    has_run: bool = False
    is_scraped: bool = False  # Prometheus has had its series
    has_changed: bool = False  # since the last scrape
    # From its return until the next scrape: the values that it left with, without which the first rise goes unseen.
    former: Values | None = None
    returned: float = 0


class Retired(Struct):
    values: Values = field(default_factory=list)
    is_scraped: bool = False


class SavedRoster(Struct):
    members: list[tuple[Labels, Member]] = field(default_factory=list)
    retired: list[tuple[Labels, Retired]] = field(default_factory=list)
    overflowing: list[tuple[Labels, int]] = field(default_factory=list)


class Roster(Totals):
    """Whoever calls a method other than `collect` and `scrape` holds the lock."""

    def __init__(self, clock: Clock, on_leaving: Callable[[Labels], None], on_return: Callable[[Labels], None]) -> None:
        super().__init__(INSTRUMENTS)
        self.members: dict[Labels, Member] = {}
        self.retired: dict[Labels, Retired] = {}
        self.overflowing: Counter[Labels] = Counter()  # the runs in flight that are counted under OVERFLOW
        self.clock, self._on_leaving, self._on_return = clock, on_leaving, on_return
        self._limit = _limit()
        self._full_until = 0.0
        self._has_warned = False

    def enter(self, labels: Labels, at: float) -> Labels:
        """Notes an event, and gives the labels to count it under."""
        member = self.members.get(labels)
        if member is None:
            at = min(at, self.clock())  # another machine's clock must not push everyone out
            if not self._make_room(at):
                return self._overflow(labels, at)
            member = self._admit(labels, at)
        if at > member.last:
            member.last = at
        member.has_run = member.has_changed = True
        return labels

    def expect(self, labels: Labels) -> bool:
        """For an agent that has yet to run, which pushes nobody out. False if there is no room."""
        if labels not in self.members:
            if self._is_full():
                self._keep(labels, self.retired.get(labels, Retired()))  # so that its first run is seen rising from 0
                return False
            self._admit(labels, self.clock())
        return True

    def collect(self) -> Iterator[Metric]:
        return self.scrape(True, ())

    def scrape(self, for_prometheus: bool, newborn: Container[Key]) -> Iterator[Metric]:
        with self.lock:
            now = self.clock()
            self.retire_idle()
            held: dict[Key, dict[Key, Series]] = {}
            for labels, member in self.members.items() if for_prometheus else ():
                if member.former is not None and now - member.returned < NEWS_SECONDS:
                    held[labels] = dict(member.former)
                member.former, member.is_scraped, member.has_changed = None, True, labels in held

            def shown(key: Key, series: Series) -> Series:
                if (former := held.get(key[1:4])) is not None and INSTRUMENTS[key[0]].type != "gauge":
                    return former.get(key) or series.zeroed()
                return series.zeroed() if key in newborn else series

            live = ((key, shown(key, series)) for key, series in self.series.items()) if held or newborn else None
            # HarnessVariantRolledBack takes a count that appears from nowhere for a new rollback, so it never leaves.
            kept = (each for retired in self.retired.values() for each in retired.values)
            rollbacks = ((key, series) for key, series in kept if key[0] == RolledBack.COUNTER)
            return self.families(live or self.series.items(), rollbacks)

    def retire_idle(self) -> bool:
        now = self.clock()
        for member in self.members.values():
            member.last = min(member.last, now)
        by_age = sorted(self.members, key=lambda labels: (self._has_tasks(labels), self.members[labels].last))
        idle = [
            labels
            for labels in by_age[:-LEAST_MEMBERS]
            if now - (member := self.members[labels]).last > RETIRE_SECONDS
            and not (member.is_scraped and member.has_changed)  # Prometheus gets the last values first
            and not self._is_busy(labels)
        ]
        for labels in idle:
            self._retire(labels)
        return bool(idle)

    def save(self) -> SavedRoster:
        return SavedRoster(list(self.members.items()), list(self.retired.items()), list(self.overflowing.items()))

    def restore(self, series: dict[Key, Series], saved: SavedRoster) -> None:
        self.replace(series)
        shown = {labels for labels, member in self.members.items() if member.is_scraped and member.former is None}
        self.members, self.retired = dict(saved.members), dict(saved.retired)
        self.overflowing, self._full_until = Counter(dict(saved.overflowing)), 0
        for labels in shown & self.members.keys():  # showing the former values again would look like a reset
            self.members[labels].former = None
        for values, keys in self.keys_by_labels.items():
            if values not in self.members:  # from an older release's checkpoint, where only the exemplars tell the time
                last = max((mark[2] for key in keys for mark in series[key].marks if mark), default=0)
                self.members[Labels(*values)] = Member(last, has_run=True)

    def _is_full(self) -> bool:
        members = len(self.members)
        return members >= self._limit and members - sum(map(_is_overflow, self.members)) >= self._limit

    def _make_room(self, at: float) -> bool:
        if at < self._full_until and len(self.members) >= self._limit:
            return False
        while self._is_full():
            free_at = {
                labels: member.last + GIVE_WAY_SECONDS if member.has_run else 0
                for labels, member in self.members.items()
                if not (_is_overflow(labels) or self._is_busy(labels))
            }
            first = min(free_at, key=free_at.__getitem__, default=None)
            if first is None or free_at[first] > at:
                self._full_until = free_at[first] if first else at + GIVE_WAY_SECONDS
                return False
            self._retire(first)
        return True

    def _overflow(self, labels: Labels, at: float) -> Labels:
        """Each such event also counts as lost, which raises HarnessTelemetryLost."""
        alarm = OVERFLOW._replace(origin=labels.origin)
        for each in (OVERFLOW, alarm):
            if each not in self.members:
                self.retired.setdefault(each, Retired())  # so that the first scrape shows 0
                self._admit(each, at)
            self.enter(each, at)
        self.add((LOST, *alarm, OVERFLOW_SINK), 1)
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "harness: the metrics hold %d agents and variants at once, so %r and any further ones are counted as "
                "%s, and get no alerts of their own. Use fewer names, or raise %s.",
                *(self._limit, labels.agent, OVERFLOW.agent, LIMIT_VARIABLE),
            )
        return OVERFLOW

    def _admit(self, labels: Labels, at: float) -> Member:
        member = self.members[labels] = Member(at)
        self._full_until = 0
        if retired := self.retired.pop(labels, None):
            member.former, member.returned, member.is_scraped = retired.values, at, retired.is_scraped
            self.insert((key, series.copy()) for key, series in retired.values)
            if labels.origin != JUDGE and not _is_overflow(labels):
                self.declare_known(labels)
            self._on_return(labels)
        if runs := self.overflowing.pop(labels, 0):
            self.add((IN_FLIGHT, *OVERFLOW), -runs)
            self.add((IN_FLIGHT, *labels), runs)
        return member

    def declare_known(self, labels: Labels) -> None:
        for name, label_sets in KNOWN_SERIES.items():
            for values in label_sets:
                self.declare((name, *labels, *values))

    def move_in_flight(self, labels: Labels, counted_as: Labels, change: int) -> None:
        self.add((IN_FLIGHT, *counted_as), change)
        if counted_as is not labels:
            self.overflowing[labels] += change
            if not self.overflowing[labels]:
                del self.overflowing[labels]

    def _has_tasks(self, labels: Labels) -> bool:
        return (TASKS, *labels, Outcome.SUCCESS) in self.series

    def _is_busy(self, labels: Labels) -> bool:
        """A run may wait for days, and HarnessRunsStalled must go on seeing it."""
        return (in_flight := self.series.get((IN_FLIGHT, *labels))) is not None and in_flight.value > 0

    def _retire(self, labels: Labels) -> None:
        member = self.members.pop(labels)
        self._full_until = 0
        values = [
            (key, Series(series.value, series.counts, [None] * len(series.marks)))
            for key, series in self.remove(labels)
            if series.value or any(series.counts) or (key[0], *key[4:]) not in _KNOWN
        ]
        self._keep(labels, Retired(values, member.is_scraped))
        self._on_leaving(labels)

    def _keep(self, labels: Labels, retired: Retired) -> None:
        self.retired[labels] = retired
        if len(self.retired) > MOST_RETIRED:
            del self.retired[next(iter(self.retired))]


def _is_overflow(labels: Labels) -> bool:
    return labels[:2] == OVERFLOW[:2]


def _limit() -> int:
    setting = os.environ.get(LIMIT_VARIABLE, "").strip()
    if setting.isdecimal() and int(setting) > 0:
        return int(setting)
    if setting:
        logger.warning("harness: %s must be a whole number above 0, so %d is used.", LIMIT_VARIABLE, MOST_MEMBERS)
    return MOST_MEMBERS
