"""Whether two success rates differ, and by how much."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, fmean, stdev

from harness.statistics.distributions import chance_of_at_most, fisher_p_value, hypergeometric, student_reach
from harness.statistics.rates import LEVEL, Cluster, Interval, Rate, Z

POWER = 0.8
SMALLEST_OF_INTEREST = 0.05
LEAST_P_VALUE = 1e-15
GRID = 2520  # every difference of rates over up to ten repeats is a whole multiple of 1/GRID


@dataclass(frozen=True)
class Difference:
    value: float
    interval: Interval
    p_value: float
    size: int  # tasks; if unpaired, runs of the smaller variant
    deviation: float  # of one task's difference

    def size_needed(self, comparisons: int) -> int:
        """To find a true difference as large as this one four times in five."""
        z = NormalDist().inv_cdf(1 - LEVEL / 2 / comparisons) + NormalDist().inv_cdf(POWER)
        needed = max((z * self.deviation / max(abs(self.value), SMALLEST_OF_INTEREST)) ** 2, 1.2 * self.size, 10)
        unit = 10 ** max(int(math.log10(needed)) - 1, 0)
        return int(math.ceil(needed / unit) * unit)


def paired(differences: Sequence[float]) -> Difference:
    """From each task's difference in success rate."""
    # Two imagined tasks, one each way, keep a handful of agreeing tasks from looking certain.
    largest = max(map(abs, differences)) or 1
    padded, value = [*differences, largest, -largest], fmean(differences)
    centre, deviation = fmean(padded), stdev(padded)
    reach = student_reach(1 - LEVEL, len(padded) - 1) * deviation / math.sqrt(len(padded))
    interval = max(min(centre - reach, value), -1), min(max(centre + reach, value), 1)
    return Difference(value, interval, sign_flip_p_value(differences), len(differences), deviation)


def sign_flip_p_value(differences: Sequence[float]) -> float:
    """The permutation test, exact at any size. With one repeat it is McNemar's exact test."""
    steps = [step for each in differences if (step := round(each * GRID))]
    unit = math.gcd(*steps) or 1
    coins = [({0: 0.5, size: 0.5}, count) for size, count in Counter(abs(step) // unit for step in steps).items()]
    smaller_side = (sum(map(abs, steps)) - abs(sum(steps))) // 2 // unit
    return min(max(2 * chance_of_at_most(smaller_side, coins), LEAST_P_VALUE), 1)


def paired_runs(pairs: Sequence[tuple[Cluster, Cluster]]) -> Difference:
    """From each task's runs, the new side first."""
    found = paired([new.successes / new.runs - old.successes / old.runs for new, old in pairs])
    if all(new.runs == old.runs for new, old in pairs):
        return found
    # With more runs on one side, chance gives many small losses and a few large wins, which fools a test of signs.
    falling = pairs if found.value < 0 else [(old, new) for new, old in pairs]
    return replace(found, p_value=min(max(found.p_value, 2 * fall_p_value(falling)), 1))


def fall_p_value(pairs: Sequence[tuple[Cluster, Cluster]]) -> float:
    """The chance of so few new successes, were each task's runs dealt to the sides at random.

    This is the exact, one-sided Cochran-Mantel-Haenszel test. It speaks of these tasks, and not of others like them.
    """
    alike = Counter((new.runs + old.runs, new.successes + old.successes, new.runs) for new, old in pairs)
    deals = [(hypergeometric(*margins), count) for margins, count in alike.items()]
    return max(chance_of_at_most(sum(new.successes for new, _ in pairs), deals), LEAST_P_VALUE)


def unpaired(variant: Sequence[Cluster], baseline: Sequence[Cluster]) -> Difference:
    """Newcombe's interval and Fisher's exact test."""
    new, old = Rate.of(variant), Rate.of(baseline)
    value = new.share - old.share
    below = math.hypot(new.share - new.interval[0], old.interval[1] - old.share)
    above = math.hypot(new.interval[1] - new.share, old.share - old.interval[0])
    table = [(round(each.weight * each.share), round(each.weight * (1 - each.share))) for each in (new, old)]
    size = min(sum(each.runs for each in side) for side in (variant, baseline))
    deviation = (above + below) / (2 * Z) * math.sqrt(size)
    return Difference(value, (value - below, value + above), fisher_p_value(table[0], table[1]), size, deviation)


def holm(p_values: Sequence[float]) -> list[float]:
    corrected, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        corrected[index] = floor = max(floor, min(p_values[index] * (len(p_values) - rank), 1))
    return corrected


def verdict(interval: Interval, corrected_p_value: float) -> str:
    if corrected_p_value >= LEVEL or interval[0] <= 0 <= interval[1]:
        return "inconclusive"
    return "better" if interval[0] > 0 else "worse"
