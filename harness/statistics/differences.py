"""Whether two success rates differ, and by how much."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

import numpy as np
from scipy import signal, stats

from harness.statistics.rates import LEVEL, Cluster, Interval, Rate, Z

POWER = 0.8
SMALLEST_OF_INTEREST = 0.05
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
        z = stats.norm.ppf(1 - LEVEL / 2 / comparisons) + stats.norm.ppf(POWER)
        needed = max((z * self.deviation / max(abs(self.value), SMALLEST_OF_INTEREST)) ** 2, 1.2 * self.size, 10)
        unit = 10 ** max(int(math.log10(needed)) - 1, 0)
        return int(math.ceil(needed / unit) * unit)


def paired(differences: Sequence[float]) -> Difference:
    """From each task's difference in success rate."""
    # Two imagined tasks, one each way, keep a handful of agreeing tasks from looking certain.
    largest = max(map(abs, differences)) or 1
    padded, value = [*differences, largest, -largest], fmean(differences)
    low, high = stats.ttest_1samp(padded, 0).confidence_interval(1 - LEVEL)
    interval = max(min(float(low), value), -1), min(max(float(high), value), 1)
    return Difference(value, interval, sign_flip_p_value(differences), len(differences), stdev(padded))


def sign_flip_p_value(differences: Sequence[float]) -> float:
    """Exact at any size, where SciPy's permutation test has to sample. With one repeat it is McNemar's exact test."""
    steps = [step for each in differences if (step := round(each * GRID))]
    unit, odds = math.gcd(*steps) or 1, np.ones(1)
    for size, count in Counter(abs(step) // unit for step in steps).items():
        of_this_size = np.zeros(size * count + 1)
        of_this_size[::size] = stats.binom.pmf(range(count + 1), count, 0.5)
        odds = signal.convolve(odds, of_this_size)
    smaller_side = (sum(map(abs, steps)) - abs(sum(steps))) // 2 // unit
    return float(np.clip(2 * odds[: smaller_side + 1].sum(), 1e-15, 1))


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
    odds, seen = np.ones(1), 0
    for (new, old), count in Counter(pairs).items():
        successes, runs = new.successes + old.successes, new.runs + old.runs
        if 0 < successes < runs:
            power = stats.hypergeom.pmf(range(new.runs + 1), runs, successes, new.runs)
            seen += new.successes * count
            for bit in reversed(f"{count:b}"):  # by squaring, since a large suite has thousands of tasks alike
                odds = signal.convolve(odds, power) if bit == "1" else odds
                power = signal.convolve(power, power)
    return float(np.clip(odds[: seen + 1].sum(), 1e-15, 1))


def unpaired(variant: Sequence[Cluster], baseline: Sequence[Cluster]) -> Difference:
    """Newcombe's interval and Fisher's exact test."""
    new, old = Rate.of(variant), Rate.of(baseline)
    value = new.share - old.share
    below = math.hypot(new.share - new.interval[0], old.interval[1] - old.share)
    above = math.hypot(new.interval[1] - new.share, old.share - old.interval[0])
    table = [[round(each.weight * each.share), round(each.weight * (1 - each.share))] for each in (new, old)]
    size = min(sum(each.runs for each in side) for side in (variant, baseline))
    deviation = (above + below) / (2 * Z) * math.sqrt(size)
    return Difference(value, (value - below, value + above), float(stats.fisher_exact(table).pvalue), size, deviation)


def holm(p_values: Sequence[float]) -> list[float]:
    corrected, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        corrected[index] = floor = max(floor, min(p_values[index] * (len(p_values) - rank), 1))
    return corrected


def verdict(interval: Interval, corrected_p_value: float) -> str:
    if corrected_p_value >= LEVEL or interval[0] <= 0 <= interval[1]:
        return "inconclusive"
    return "better" if interval[0] > 0 else "worse"
