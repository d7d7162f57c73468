"""Metric values as plain data behind one Prometheus collector.

The client library's own instruments cannot be saved and restored, which the exporter needs to survive a restart.
"""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Literal
from weakref import WeakSet

from msgspec import Struct
from prometheus_client import Metric
from prometheus_client.registry import Collector
from prometheus_client.samples import Exemplar
from prometheus_client.utils import floatToGoString

from harness_telemetry.forking import in_forked_child
from harness_telemetry.vocabulary import Labels

Mark = tuple[str, float, float]  # an exemplar: trace id, value, time
Key = tuple[str, ...]  # a metric's name, then its label values


@dataclass(frozen=True)
class Instrument:
    name: str
    type: Literal["counter", "gauge", "histogram"]
    help: str
    labels: tuple[str, ...] = ()
    buckets: tuple[float, ...] = ()


class Series(Struct, array_like=True):
    value: float  # a histogram's sum
    counts: list[int]
    marks: list[Mark | None]

    def copy(self) -> "Series":
        return Series(self.value, self.counts.copy(), self.marks.copy())

    def zeroed(self) -> "Series":
        return Series(0, [0] * len(self.counts), [None] * len(self.marks))


class Totals(Collector):
    def __init__(self, instruments: dict[str, Instrument]) -> None:
        self.instruments = instruments
        self.series: dict[Key, Series] = {}
        self.keys_by_labels: defaultdict[Key, set[Key]] = defaultdict(set)
        self.born: list[Key] | None = None  # for an owner that wants to hear of each new series
        self.lock = threading.RLock()
        _all.add(self)

    def declare(self, key: Key) -> Series:
        series = self.series.get(key)
        if series is None:
            buckets = self.instruments[key[0]].buckets
            slots = len(buckets) + 1
            series = self.series[key] = Series(0, [0] * slots if buckets else [], [None] * slots)
            self.keys_by_labels[key[1:4]].add(key)
            if self.born is not None:
                self.born.append(key)
        return series

    def insert(self, values: Iterable[tuple[Key, Series]]) -> None:
        for key, series in values:
            if key[0] in self.instruments:  # another release may have saved it
                self.series[key] = series
                self.keys_by_labels[key[1:4]].add(key)

    def replace(self, series: dict[Key, Series]) -> None:
        self.series = {}
        self.keys_by_labels.clear()
        self.insert(series.items())

    def discard(self, key: Key) -> None:
        del self.series[key]
        self.keys_by_labels[key[1:4]].remove(key)

    def remove(self, labels: Labels) -> list[tuple[Key, Series]]:
        return [(key, self.series.pop(key)) for key in sorted(self.keys_by_labels.pop(labels, ()))]

    def add(self, key: Key, amount: float, trace_id: str = "", at: float = 0) -> None:
        """Raise a counter, move a gauge, or observe a value in a histogram. The caller holds the lock."""
        series = self.series.get(key) or self.declare(key)
        series.value += amount
        slot = 0
        if series.counts:
            slot = bisect_left(self.instruments[key[0]].buckets, amount)
            series.counts[slot] += 1
        if trace_id:
            series.marks[slot] = (trace_id, amount, at)

    def describe(self) -> list[Metric]:
        return [_family(instrument) for instrument in self.instruments.values()]

    def families(self, *values: Iterable[tuple[Key, Series]]) -> Iterator[Metric]:
        """The caller holds the lock."""
        families = {name: _family(instrument) for name, instrument in self.instruments.items()}
        for key, series in chain(*values):
            _add_samples(families[key[0]], self.instruments[key[0]], key[1:], series)
        return iter(families.values())


_all: WeakSet[Totals] = WeakSet()


@in_forked_child
def _renew_locks() -> None:
    for totals in _all:
        totals.lock = threading.RLock()


def _family(instrument: Instrument) -> Metric:
    return Metric(instrument.name.removesuffix("_total"), instrument.help, instrument.type)


def _add_samples(family: Metric, instrument: Instrument, values: Key, series: Series) -> None:
    labels = dict(zip(Labels._fields + instrument.labels, values, strict=True))
    exemplars = [mark and Exemplar({"trace_id": mark[0]}, mark[1], mark[2]) for mark in series.marks]
    if not instrument.buckets:
        family.add_sample(instrument.name, labels, series.value, exemplar=exemplars[0])
        return
    bounds = (*map(floatToGoString, instrument.buckets), "+Inf")
    for bound, count, exemplar in zip(bounds, accumulate(series.counts), exemplars, strict=True):
        family.add_sample(f"{instrument.name}_bucket", {**labels, "le": bound}, count, exemplar=exemplar)
    family.add_sample(f"{instrument.name}_count", labels, sum(series.counts))
    family.add_sample(f"{instrument.name}_sum", labels, series.value)
