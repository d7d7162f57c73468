import random
from itertools import product

import pytest

from harness.statistics.onset import find_fall


def days(number, *parts):
    """Each part is a number of runs and their success rate."""
    dice = random.Random(0)
    return [find_fall([dice.random() > rate for runs, rate in parts for _ in range(runs)]) for _ in range(number)]


@pytest.mark.parametrize(("runs", "rate"), list(product((12, 40, 300), (0.1, 0.5, 0.9, 0.99))))
def test_steady_days_seldom_claim_a_fall(runs, rate):
    assert sum(map(bool, days(200, (runs, rate)))) <= 10


def test_a_fall_is_found_where_it_began():
    falls = [fall for fall in days(100, (200, 0.9), (100, 0.6)) if fall]
    assert len(falls) >= 97
    assert sum(abs(fall.onset - 200) <= 20 and fall.end == 300 for fall in falls) >= 85


def test_a_fall_that_recovered_is_found_with_its_end():
    assert sum(bool(fall and abs(fall.end - 300) <= 30) for fall in days(100, (200, 0.9), (100, 0.6), (300, 0.9))) >= 85


def test_a_rise_is_no_fall():
    assert sum(map(bool, days(200, (150, 0.6), (150, 0.9)))) <= 10


def test_of_two_incidents_the_later_is_found():
    assert find_fall([False] * 50 + [True] * 40 + [False] * 200 + [True] * 10)[:3] == (90, 290, 300)


@pytest.mark.parametrize("failed", [[], [False] * 5 + [True] * 4, [True] * 50, [False] * 50])
def test_too_few_runs_or_one_outcome_show_no_fall(failed):
    assert find_fall(failed) is None
