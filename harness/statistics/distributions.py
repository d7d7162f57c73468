"""The few distributions that the tests of significance need, exact but for rounding, from the standard library."""

import cmath
import math
from collections.abc import Sequence
from statistics import NormalDist

Odds = dict[int, float]  # the chance of each whole value
Terms = Sequence[tuple[Odds, int]]  # each kind of term in a sum, and how many independent ones it has

NEGLIGIBLE = 1e-16


def student_reach(coverage: float, degrees: int) -> float:
    """The t for which Student's distribution has this share between -t and t."""
    peak = math.exp(math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2)) / math.sqrt(degrees * math.pi)
    t, step = NormalDist().inv_cdf((1 + coverage) / 2), math.inf
    while step > 1e-9 * t:  # Newton's method, which from below never overshoots a concave curve
        density = peak * (1 + t * t / degrees) ** (-(degrees + 1) / 2)
        step = (coverage - _student_coverage(t, degrees)) / (2 * density)
        t += step
    return t


def _student_coverage(t: float, degrees: int) -> float:
    """Abramowitz and Stegun, 26.7.3 and 26.7.4."""
    angle, is_odd = math.atan(t / math.sqrt(degrees)), degrees % 2
    total, term, squared = 0.0, math.cos(angle) ** is_odd, math.cos(angle) ** 2
    for power in range(is_odd, degrees - 1, 2):
        total += term
        term *= squared * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if is_odd else math.sin(angle) * total


def hypergeometric(runs: int, successes: int, drawn: int) -> Odds:
    """How many successes are among `drawn` of the runs. Values with a chance under 1e-280 are left out."""
    mode, spare = (drawn + 1) * (successes + 1) // (runs + 2), runs - successes - drawn
    # Outward from the likeliest value by ratios, since the factorials themselves overflow.
    weights, k = {mode: 1.0}, mode
    while (weight := weights[k] * (successes - k) * (drawn - k) / ((k + 1) * (spare + k + 1))) > 1e-280:
        weights[k := k + 1] = weight
    k = mode
    while (weight := weights[k] * k * (spare + k) / ((successes - k + 1) * (drawn - k + 1))) > 1e-280:
        weights[k := k - 1] = weight
    total = math.fsum(weights.values())
    return {k: weight / total for k, weight in weights.items()}


def fisher_p_value(first: tuple[int, int], second: tuple[int, int], one_sided: bool = False) -> float:
    """Fisher's exact test, from each side's successes and failures. One-sided: does the first do better?"""
    odds, seen = hypergeometric(sum(first) + sum(second), first[0] + second[0], sum(first)), first[0]
    if one_sided:
        return _rounded(math.fsum(chance for k, chance in odds.items() if k >= seen))
    as_rare = odds.get(seen, 0) * (1 + 1e-10)  # rounding must not part tables that are equally likely
    return _rounded(math.fsum(chance for chance in odds.values() if chance <= as_rare))


def chance_of_at_most(limit: int, terms: Terms) -> float:
    """For a sum of independent terms.

    Convolving thousands of terms is too slow in Python. The sum's Fourier transform is a product with one power for
    each kind of term, and is negligible at most frequencies, so that is inverted instead. The terms are first tilted
    until the limit is the sum's mean, where rounding costs least, which keeps the digits of a chance far in the tail.
    """
    limit -= sum(count * min(odds) for odds, count in terms)
    terms = [(_from_zero(odds), count) for odds, count in sorted(terms, key=lambda each: -each[1])]
    most = sum(count * max(odds) for odds, count in terms)
    if not 0 <= limit < most:
        return float(limit >= most)
    tilt = _tilt_towards(limit + 0.5, terms)
    tilted, log_scale = _tilted(terms, tilt)
    mean = _mean(tilted)
    variance = sum(count * _variance(odds) for odds, count in tilted)
    reach = 8.6 * math.sqrt(variance) + 25 * max(max(odds) for odds, _ in terms)  # Bernstein: 1e-16 lies beyond
    low, high = max(math.floor(mean - reach), 0), min(math.ceil(mean + reach), most)
    if limit >= high:
        return 1
    period, width = (high - low + 1) | 1, limit - low + 1
    # Each value from the limit down to `low` is weighed to undo the tilt: at each frequency, a geometric series.
    total = math.expm1(tilt * width) / math.expm1(tilt)
    for angle, value in _transform(tilted, period):
        turn = complex(tilt, angle)
        total += (
            2 * (value * cmath.rect(1, -angle * limit) * (cmath.exp(turn * width) - 1) / (cmath.exp(turn) - 1)).real
        )
    return _rounded(math.exp(log_scale - tilt * limit) * total / period)


def _transform(terms: Terms, period: int) -> list[tuple[float, complex]]:
    """The sum's characteristic function, at those angles of the upper half circle where it is not negligible."""
    found = [(math.tau * step / period, 1 + 0j) for step in range(1, period // 2 + 1)]
    for odds, count in terms:
        values: list[complex] = [0] * len(found)
        for k, chance in odds.items():
            values = [value + cmath.rect(chance, angle * k) for value, (angle, _) in zip(values, found, strict=True)]
        found = [
            (angle, product * value**count)
            for value, (angle, product) in zip(values, found, strict=True)
            if abs(product) * abs(value) ** count > NEGLIGIBLE
        ]
    return found


def _tilt_towards(mean: float, terms: Terms) -> float:
    """Always under 0. It need only be near, since whatever tilt is used is undone exactly."""
    low, high = -40.0, 7.0  # of its logarithm
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if _mean(_tilted(terms, -math.exp(middle))[0]) > mean else (low, middle)
    return -math.exp(low)


def _tilted(terms: Terms, tilt: float) -> tuple[Terms, float]:
    """With each value k's chance multiplied by e^(tilt k); and the logarithm of what made them add up to 1 again."""
    tilted, log_scale = [], 0.0
    for odds, count in terms:
        weights = {k: chance * math.exp(tilt * k) for k, chance in odds.items()}
        total = sum(weights.values())
        tilted.append(({k: weight / total for k, weight in weights.items()}, count))
        log_scale += count * math.log(total)
    return tilted, log_scale


def _from_zero(odds: Odds) -> Odds:
    least = min(odds)
    return {k - least: chance for k, chance in odds.items()}


def _mean(terms: Terms) -> float:
    return sum(count * k * chance for odds, count in terms for k, chance in odds.items())


def _variance(odds: Odds) -> float:
    mean = _mean([(odds, 1)])
    return sum((k - mean) ** 2 * chance for k, chance in odds.items())


def _rounded(chance: float) -> float:
    """To the digits that can be trusted, so that a chance of exactly 1 in 20 falls on neither side of 0.05."""
    return min(float(f"{chance:.10g}"), 1)
