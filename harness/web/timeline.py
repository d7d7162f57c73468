"""A rate over time, placed in percent of a plot."""

from dataclasses import dataclass
from itertools import groupby

from harness.analysis.overview import SECOND, Series, Span, Tally
from harness.display.runs import local_time
from harness.statistics.rates import Rate

MOST_TICKS = 5
DAY = 86_400 * SECOND


@dataclass(frozen=True)
class Point:
    stretch: int
    since: int
    until: int
    tally: Tally
    left: float
    width: float
    y: float
    top: float  # of its 95% interval
    bottom: float

    @property
    def x(self) -> float:
        return round(self.left + self.width / 2, 2)


def place(span: Span, moment: int) -> float:
    return round(100 * (moment - span.since) / (span.until - span.since), 2)


def points(span: Span, series: Series) -> list[Point]:
    found = []
    for stretch, tally in sorted(series.stretches.items()):
        since, until = span.bounds(stretch)
        low, high = Rate(tally.rate, tally.runs).interval
        left, heights = place(span, since), (round(100 * (1 - each), 1) for each in (tally.rate, high, low))
        found.append(Point(stretch, since, until, tally, left, round(place(span, until) - left, 2), *heights))
    return found


def unbroken(found: list[Point]) -> list[list[Point]]:
    """No line is drawn through a time without runs."""
    groups = groupby(enumerate(found), lambda each: each[1].stretch - each[0])
    return [[point for _, point in group] for _, group in groups]


def ticks(span: Span) -> list[tuple[float, str]]:
    """None so near an edge that its label would be cut."""
    form = "%H:%M" if span.until - span.since < 2 * DAY else "%b %d" if span.length < 7 * DAY else "%Y-%m-%d"
    stretches = (span.until - span.start) // span.length + 1
    moments = range(span.start, span.until, span.length * -(-stretches // MOST_TICKS))
    return [(x, f"{local_time(each):{form}}") for each in moments if 5 < (x := place(span, each)) < 95]
