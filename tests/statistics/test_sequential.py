import random
import runpy
import statistics

import pytest

from harness.statistics.sequential import Draw, SequentialTest
from support.shared import ROOT

canary = runpy.run_path(str(ROOT / "benchmarks" / "canary.py"))


@pytest.mark.unmeasured
@pytest.mark.parametrize("name", canary["EQUAL"])
def test_equal_variants_are_seldom_called_different(name):
    """The benchmark measures the 5%. This catches a test that ignores drift or clusters, and so nearly always errs."""
    assert canary["false_alarms"](canary["EQUAL"][name], 2)[0] <= 0.5


def test_a_collapse_on_a_tenth_of_the_traffic_is_found_within_40_runs():
    traffic = canary["WORSE"]["90% against 50%"]
    assert statistics.median(canary["runs_until_withdrawn"](traffic, seed) for seed in range(100)) <= 40


def test_the_interval_holds_the_truth_at_every_look_and_narrows():
    traffic, test, widths = canary["Traffic"](canary["drifting"], canary["raised"], harm=0.2), SequentialTest(), []
    for number, run in enumerate(traffic.runs(random.Random(1))):
        test.add(*run)
        if number % 200 == 0:
            low, high = test.interval(0.025)
            assert low <= -0.2 <= high
            widths.append(high - low)
    assert widths[-1] < 0.1 < widths[1]
    assert test.difference == pytest.approx(-0.2, abs=0.03)


def test_failing_sooner_in_an_outage_is_not_being_worse():
    test, dice = SequentialTest(), random.Random(1)
    draws = [Draw(dice.random() < 0.1, 0.1) for _ in range(600)]
    for draw in draws[:300]:
        test.add(draw, True)
    for draw in draws[300:]:
        if draw.is_variant:
            test.add(draw, False)
    assert test.is_worse(0.025)
    assert not test.is_worse(0.025, [(draw, "") for draw in draws[300:] if not draw.is_variant])
