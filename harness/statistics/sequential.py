"""Whether a variant differs from its baseline on live traffic, however often one looks.

If the two are equal, the side that a result falls on is a coin whose odds are the traffic shares, whatever the common
rate is at the time (Lindon and Malek, arXiv 2011.03567). So a gambler who bets that failures fall on one side, and
successes on the other, expects no gain, and by Ville's inequality ever multiplies the stake by 1/a with a chance of at
most a. If they differ, each bet has a known expected gain for each difference, which gives the confidence sequence.
"""

import math
from collections.abc import Iterable

from msgspec import Struct, field

LEVEL = 0.05
STAKES = (8, 4, 2, 1, 0.5, 0.25, 0.1, 0.04)  # one gambler for each: high ones find a collapse, low ones a few points
MOST_AT_RISK = 0.75  # of a gambler's wealth, in one bet
MEMORY = 50  # about how many of the latest clusters the common rate is taken from
MOST_RUNS = 200  # of one cluster


class Draw(Struct, frozen=True, array_like=True):
    """Where the split sent a run."""

    is_variant: bool
    share: float  # the chance of the variant, given that it was the variant or the baseline


class Cluster(Struct, array_like=True):
    """A conversation is one draw, and so one bet, which is settled anew as its runs come in."""

    draw: Draw
    expected: float  # the common rate before it
    results: dict[str, bool] = {}

    @property
    def rate(self) -> float:
        return sum(self.results.values()) / len(self.results)


class Gamblers(Struct, array_like=True):
    """Those who bet that the variant is better (`side` 1) or worse (-1)."""

    side: int
    log_wealth: list[float] = field(default_factory=lambda: [0.0] * len(STAKES))
    exposure: list[float] = field(default_factory=lambda: [0.0] * len(STAKES))  # expected gain, if the difference is 1

    def settle(self, draw: Draw, expected: float, rate: float, times: int = 1) -> None:
        """With `times` of -1, takes the bet back."""
        share, usual = draw.share, expected if self.side > 0 else 1 - expected
        highest = MOST_AT_RISK / max((1 - share) * usual, share * (1 - usual))
        gain, variance = self.side * (draw.is_variant - share) * (rate - expected), share * (1 - share)
        for index, stake in enumerate(STAKES):
            held = stake if stake < highest else highest
            self.log_wealth[index] += times * math.log1p(held * gain)
            self.exposure[index] += times * held * variance

    def evidence(self, lead: float = 0) -> float:
        """The log of the mean wealth, less what a true lead of this size would explain."""
        logs = [wealth - lead * exposure for wealth, exposure in zip(self.log_wealth, self.exposure, strict=True)]
        most = max(logs)
        return most + math.log(sum(math.exp(each - most) for each in logs) / len(logs))

    def have_won(self, level: float) -> bool:
        needed = -math.log(level)
        return max(self.log_wealth) > needed and self.evidence() > needed

    def least_lead(self, level: float) -> float:
        low, high = -1.0, 1.0
        for _ in range(30):
            middle = (low + high) / 2
            low, high = (middle, high) if self.evidence(middle) > -math.log(level) else (low, middle)
        return low


class SequentialTest(Struct):
    """Each `level` is the chance of ever erring on one side. It can be stored as JSON."""

    better: Gamblers = field(default_factory=lambda: Gamblers(1))
    worse: Gamblers = field(default_factory=lambda: Gamblers(-1))
    clusters: dict[str, Cluster] = {}  # the one that was heard of last comes last
    common_rate: float = 0.5
    size: int = 0  # clusters
    # For each share: the baseline's clusters and the sum of their rates, then the variant's.
    periods: dict[float, list[float]] = {}

    def add(self, draw: Draw, passed: bool, cluster: str = "", run: str = "") -> None:
        """A run that is given again replaces its result. One without a cluster stands alone, and is not remembered."""
        if not 0 < draw.share < 1:
            return
        if known := self.clusters.get(cluster):
            # New weights move conversations one way only. To go on with those that stayed would favour that side.
            if known.draw != draw or (len(known.results) >= MOST_RUNS and run not in known.results):
                return
            self._settle(self.clusters.pop(cluster), -1)
        else:
            known = Cluster(draw, self.common_rate)
            self.size += 1
            self.common_rate += (passed - self.common_rate) / min(self.size + 2, MEMORY)
        known.results[run] = passed
        self._settle(known, 1)
        if cluster:
            self.clusters[cluster] = known

    def is_worse(self, level: float, unfinished: Iterable[tuple[Draw, str]] = ()) -> bool:
        """It must also hold if all `unfinished` runs fail: in an outage, the side that gives up sooner ends first."""
        if not self.worse.have_won(level):
            return False
        # The failures that came first have lowered the common rate, which must not make light of those to come.
        gamblers, expected = Gamblers(-1, self.worse.log_wealth.copy()), max(self.common_rate, min(self.rates[0], 0.99))
        for draw, cluster in unfinished:
            if not (known := self.clusters.get(cluster)):
                gamblers.settle(draw, expected, 0)
            elif known.draw == draw:
                gamblers.settle(draw, known.expected, known.rate, -1)
                gamblers.settle(draw, known.expected, sum(known.results.values()) / (len(known.results) + 1))
        return gamblers.have_won(level)

    def interval(self, level: float) -> tuple[float, float]:
        """For the variant's rate less the baseline's."""
        value = self.difference
        return min(self.better.least_lead(level), value), max(-self.worse.least_lead(level), value)

    @property
    def p_value(self) -> float:
        """Two-sided."""
        return min(2 * math.exp(-max(self.better.evidence(), self.worse.evidence())), 1)

    @property
    def difference(self) -> float:
        baseline, variant = self.rates
        return variant - baseline

    @property
    def rates(self) -> tuple[float, float]:
        """The baseline's and the variant's. Both weigh the periods of different shares alike, so drift cancels."""
        both = [(n * m / (n + m), old / n, new / m) for n, old, m, new in self.periods.values() if n and m]
        total = sum(weight for weight, _, _ in both)
        return sum(w / total * old for w, old, _ in both), sum(w / total * new for w, _, new in both)

    @property
    def sizes(self) -> tuple[int, int]:
        """The baseline's clusters and the variant's."""
        of_variant = round(sum(each[2] for each in self.periods.values()))
        return self.size - of_variant, of_variant

    def _settle(self, cluster: Cluster, times: int) -> None:
        draw, rate = cluster.draw, cluster.rate
        self.better.settle(draw, cluster.expected, rate, times)
        self.worse.settle(draw, cluster.expected, rate, times)
        period = self.periods.setdefault(draw.share, [0, 0, 0, 0])
        period[2 * draw.is_variant] += times
        period[2 * draw.is_variant + 1] += times * rate
