"""SciPy is the independent check. Each tolerance is relative, so it holds far out in the tails too."""

import random

import numpy as np
import pytest
from scipy import stats

from harness.statistics.distributions import chance_of_at_most, fisher_p_value, hypergeometric, student_reach


def close_to(value):
    return pytest.approx(value, rel=1e-7, abs=1e-250)


@pytest.mark.parametrize("coverage", [0.5, 0.95, 0.9999])
def test_students_quantiles(coverage):
    for degrees in (*range(1, 40), 101, 10_001, 100_000):
        assert student_reach(coverage, degrees) == close_to(stats.t.ppf((1 + coverage) / 2, degrees))


@pytest.mark.parametrize(("most", "tables"), [(3, 60), (40, 60), (2000, 20), (100_000, 6)])
def test_fishers_test(most, tables):
    dice = np.random.default_rng(most)
    for _ in range(tables):
        rate, sizes = dice.random(), dice.integers(0, most + 1, 2)
        rates = rate, min(rate + dice.choice([0, 1, 10]) / most**0.5, 1)
        table = [(won := int(dice.binomial(n, p)), int(n) - won) for n, p in zip(sizes, rates, strict=True)]
        assert fisher_p_value(*table) == close_to(stats.fisher_exact(table).pvalue)
        for sides in (table, table[::-1]):
            assert fisher_p_value(*sides, one_sided=True) == close_to(stats.fisher_exact(sides, "greater").pvalue)


def test_a_chance_of_one_in_twenty_is_exactly_the_level():
    assert (
        fisher_p_value((3, 0), (0, 3), one_sided=True) == chance_of_at_most(0, [(hypergeometric(6, 3, 3), 1)]) == 0.05
    )


@pytest.mark.parametrize("coins", [1, 2, 9, 500, 10_000, 100_000])
def test_a_sum_of_coins_is_binomial(coins):
    for sigmas in (-30, -8, -2, 0, 1, 12):
        limit = round(coins / 2 + sigmas * coins**0.5 / 2)
        assert chance_of_at_most(limit, [({0: 0.5, 1: 0.5}, coins)]) == close_to(stats.binom.cdf(limit, coins, 0.5))


@pytest.mark.parametrize("seed", range(30))
def test_a_sum_of_unlike_terms_is_their_convolution(seed):
    dice, terms, whole = random.Random(seed), [], np.ones(1)
    for _ in range(dice.randint(1, 6)):
        runs, stride, count = dice.randint(1, 20), dice.choice([1, 1, 3, 28]), dice.choice([1, 2, 7, 40])
        successes, drawn = dice.randint(0, runs), dice.randint(0, runs)
        terms.append(({k * stride: chance for k, chance in hypergeometric(runs, successes, drawn).items()}, count))
        one = np.zeros(drawn * stride + 1)
        one[::stride] = stats.hypergeom.pmf(range(drawn + 1), runs, successes, drawn)
        for _ in range(count):
            whole = np.convolve(whole, one)
    possible = np.flatnonzero(whole).tolist()
    usual = np.searchsorted(whole.cumsum(), [1e-12, 0.025, 0.5, 0.99]).tolist()
    for limit in (possible[0] - 1, possible[0], dice.choice(possible), possible[-1], *usual):
        assert chance_of_at_most(limit, terms) == close_to(whole[: limit + 1].sum())
