"""Where a failure rate rose, in a sequence of runs.

The p-values allow for the search, by Siegmund's approximations to the largest of many overlapping likelihood ratios.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from operator import sub
from statistics import NormalDist
from typing import NamedTuple

LEVEL = 0.025
LASTING_SHARE = 0.75  # of the level, for falls that last. The rest is for those that recovered.
FEWEST = 5  # runs on each side
RECOVERY = 5  # the evidence by which a fall that ended must beat one that lasts
CONTINUITY = 0.25  # of a run. Without it, a dozen runs at 50% would claim a fall three times too often.

_NORMAL = NormalDist()


class Count(NamedTuple):
    hits: int
    runs: int

    @classmethod
    def of(cls, hits: Sequence[bool]) -> "Count":
        return cls(sum(hits), len(hits))

    @property
    def share(self) -> float:
        return self.hits / self.runs if self.runs else 0

    def without(self, part: "Count") -> "Count":
        return Count(self.hits - part.hits, self.runs - part.runs)


class Fall(NamedTuple):
    """The good runs are `[start:onset]`, and the bad ones `[onset:end]`."""

    start: int
    onset: int
    end: int
    p_value: float


def evidence(low: Count, high: Count) -> float:
    """The log-likelihood ratio of two rates against one. It is 0 unless the second rate is the higher."""
    if high.hits * low.runs <= low.hits * high.runs:
        return 0
    return max(_fit(*low) + _fit(*high) - _fit(low.hits + high.hits, low.runs + high.runs), 0)


def sigmas(low: Count, high: Count) -> float:
    """That evidence in standard deviations."""
    return math.sqrt(2 * evidence(low, high))


def best_step(hits: Sequence[bool], fewest: int = 1) -> tuple[float, int]:
    """The most evidence that the rate rose at one place, and that place."""
    totals, size = [0, *accumulate(hits)], len(hits)
    # The evidence is convex in the running total, so it is greatest at a corner of that total's lower hull.
    places: list[int] = []
    for at in range(fewest, size - fewest + 1):
        if hits[at] > hits[at - 1] or at in (fewest, size - fewest):
            while len(places) > 1 and _slope(totals, places[-2], places[-1]) >= _slope(totals, places[-1], at):
                places.pop()
            places.append(at)
    steps = ((evidence(Count(totals[at], at), Count(totals[-1] - totals[at], size - at)), at) for at in places)
    return max(steps, default=(0, 0))


def find_fall(failed: Sequence[bool]) -> Fall | None:
    """The clearest fall; or, if success recovered from that one and fell again, the later one."""
    start, found = 0, None
    while bad := _bad_stretch(failed[start:]):
        onset, end, p_value = bad
        # Runs that began badly and then got better show no fall.
        if start + end == len(failed) or _step(failed[start : start + end])[0] < LEVEL * LASTING_SHARE:
            found = Fall(start, start + onset, start + end, p_value)
        start += end
    return found


def _bad_stretch(failed: Sequence[bool]) -> tuple[int, int, float] | None:
    size = len(failed)
    if size < 2 * FEWEST:
        return None
    p_of_step, onset = _step(failed)
    first, end = _best_stretch(failed)
    whole, inside, since = Count.of(failed), Count.of(failed[first:end]), Count.of(failed[onset:])
    p_value = min(p_of_step / LASTING_SHARE, _p_of_stretch(whole, inside) / (1 - LASTING_SHARE))
    if p_value >= LEVEL:
        return None
    margin = evidence(whole.without(inside), inside) - evidence(whole.without(since), since)
    if margin < RECOVERY and p_of_step / LASTING_SHARE < LEVEL:
        return onset, size, p_value
    return first, end if size - end >= FEWEST else size, p_value


def _step(hits: Sequence[bool]) -> tuple[float, int]:
    _, at = best_step(hits, FEWEST)
    if (z := _corrected_sigmas(Count.of(hits[:at]), Count.of(hits[at:]))) < 2:  # the approximation is of the tail
        return 1, at
    size = len(hits)
    tries = sum(width * _overshoot(z, share, size) / (share * (1 - share)) for share, width in _shares(size))
    return _NORMAL.cdf(-z) + z * _NORMAL.pdf(z) * tries, at


def _p_of_stretch(whole: Count, inside: Count) -> float:
    if (z := _corrected_sigmas(whole.without(inside), inside)) < 2:
        return 1
    size = whole.runs
    tries = sum(width * (_overshoot(z, share, size) / (share * (1 - share))) ** 2 for share, width in _shares(size))
    return _NORMAL.cdf(-z) + z**3 * _NORMAL.pdf(z) * tries / 4


def _corrected_sigmas(low: Count, high: Count) -> float:
    if not low.runs or high.share <= low.share:
        return 0
    apart = _fit(low.hits + CONTINUITY, low.runs) + _fit(high.hits - CONTINUITY, high.runs)
    return math.sqrt(2 * max(apart - _fit(low.hits + high.hits, low.runs + high.runs), 0))


def _best_stretch(hits: Sequence[bool]) -> tuple[int, int]:
    """The stretch that stands out most from the rest: found on a grid, and then moved by one end at a time."""
    totals, size = [0, *accumulate(hits)], len(hits)
    whole = Count(totals[-1], size)

    def best(stretches: Iterable[tuple[int, int]]) -> tuple[float, int, int]:
        counts = ((Count(totals[end] - totals[first], end - first), first, end) for first, end in stretches)
        return max((evidence(whole.without(inside), inside), first, end) for inside, first, end in counts)

    def worst_of_each_length() -> Iterator[tuple[int, int]]:
        length = FEWEST
        while length <= size - FEWEST:
            stride = length // 8 or 1
            sums = list(map(sub, totals[length::stride], totals[::stride]))
            first = sums.index(max(sums)) * stride
            yield first, first + length
            length += length // 6 or 1

    _, first, end = best(worst_of_each_length())
    for _ in range(2):
        reach = min((end - first) // 4 + FEWEST, 4000)
        _, first, _ = best((at, end) for at in range(max(first - reach, 0), min(first + reach, end - FEWEST) + 1))
        _, _, end = best((first, at) for at in range(max(end - reach, first + FEWEST), min(end + reach, size) + 1))
    return first, end


def _slope(totals: list[int], first: int, end: int) -> float:
    return (totals[end] - totals[first]) / (end - first)


def _shares(size: int, parts: int = 50) -> Iterator[tuple[float, float]]:
    """Points and widths for an integral over the smaller side's share of the runs."""
    least = FEWEST / size
    step = math.log(0.5 / least) / parts
    for part in range(parts):
        share = least * math.exp(step * (part + 0.5))
        yield share, share * step


def _overshoot(z: float, share: float, size: int) -> float:
    """Siegmund's correction for time that passes in whole runs."""
    half = z / math.sqrt(size * share * (1 - share)) / 2
    return (_NORMAL.cdf(half) - 0.5) / half / (half * _NORMAL.cdf(half) + _NORMAL.pdf(half))


def _fit(hits: float, runs: int) -> float:
    return hits * math.log(hits / runs) + (runs - hits) * math.log1p(-hits / runs) if 0 < hits < runs else 0
