import random

import numpy as np
import pytest
from scipy import stats

from harness.evals.report import comparisons_of
from harness.statistics import differences
from harness.statistics.rates import Cluster, Rate, pass_every_time


def simulate(dice, tasks, repeats, first, second):
    """The verdict on one experiment. `first` and `second` give a task's chance from its difficulty."""
    changes = []
    for _ in range(tasks):
        ease = dice.betavariate(0.4, 0.4)  # most tasks are nearly always or nearly never solved
        wins = [sum(dice.random() < chance(ease) for _ in range(repeats)) for chance in (first, second)]
        changes.append((wins[1] - wins[0]) / repeats)
    found = differences.paired(changes)
    return differences.verdict(found.interval, found.p_value)


@pytest.mark.unmeasured
@pytest.mark.parametrize(("tasks", "repeats"), [(10, 1), (50, 1), (20, 3), (50, 5), (10, 10), (50, 10)])
def test_equal_variants_seldom_differ(tasks, repeats):
    dice = random.Random(tasks * repeats)
    verdicts = [simulate(dice, tasks, repeats, float, float) for _ in range(300)]
    assert verdicts.count("inconclusive") >= 0.94 * len(verdicts)


def test_variants_that_are_equal_only_on_average_seldom_differ():
    dice = random.Random(1)
    verdicts = [simulate(dice, 30, 10, float, lambda ease: 1 - ease) for _ in range(300)]
    assert verdicts.count("inconclusive") >= 0.93 * len(verdicts)


def test_40_against_80_percent_on_50_tasks_is_found():
    dice = random.Random(2)
    verdicts = [simulate(dice, 50, 1, lambda _: 0.4, lambda _: 0.8) for _ in range(300)]
    assert verdicts.count("better") >= 0.9 * len(verdicts)


@pytest.mark.parametrize(("won", "lost"), [(7, 1), (0, 6), (3, 3), (40, 22), (300, 240)])
def test_one_repeat_gives_mcnemars_exact_test(won, lost):
    found = differences.paired([1] * won + [-1] * lost + [0] * 13)
    assert found.p_value == pytest.approx(stats.binomtest(won, won + lost).pvalue)


@pytest.mark.parametrize("seed", range(5))
def test_repeats_give_the_exact_permutation_test(seed):
    dice = random.Random(seed)
    wins = [dice.randint(-3, 7) for _ in range(11)]
    theirs = stats.permutation_test([wins], np.sum, permutation_type="samples", n_resamples=np.inf)
    assert differences.paired([each / 7 for each in wins]).p_value == pytest.approx(theirs.pvalue)


def test_the_paired_interval_is_students_with_two_imagined_tasks():
    # 21 values: eight of 1, two of -1. The mean is 6/21, the variance (10 - 36/21) / 20, and t for 20 degrees 2.086.
    reach = 2.086 * ((10 - 36 / 21) / 20 / 21) ** 0.5
    found = differences.paired([1] * 7 + [-1] + [0] * 11)
    assert found.interval == pytest.approx((6 / 21 - reach, 6 / 21 + reach), abs=1e-4)


def test_the_paired_interval_covers_the_truth():
    dice, covered = random.Random(3), 0
    for _ in range(300):
        low, high = differences.paired([(dice.random() < 0.7) - (dice.random() < 0.5) for _ in range(30)]).interval
        covered += low <= 0.2 <= high
    assert 0.93 <= covered / 300 < 1


def test_agreement_on_every_task_is_not_certainty():
    low, high = differences.paired([0] * 10).interval
    assert low < -0.2 < 0.2 < high


@pytest.mark.parametrize(("successes", "runs"), [(0, 20), (1, 29), (81, 263), (15, 15)])
def test_one_repeat_gives_wilsons_interval(successes, runs):
    rate = Rate.of([Cluster(int(each < successes), 1) for each in range(runs)])
    assert rate.interval == pytest.approx(tuple(stats.binomtest(successes, runs).proportion_ci(method="wilson")))


def test_repeats_that_always_agree_add_no_certainty():
    once, tenfold = ([Cluster(k * (each < 7), k) for each in range(12)] for k in (1, 10))
    assert Rate.of(tenfold).interval == pytest.approx(Rate.of(once).interval)


def test_the_unpaired_interval_is_newcombes():
    # Newcombe, Statistics in Medicine 17 (1998), 873-890, example (a): 56/70 against 48/80.
    found = differences.unpaired(*([Cluster(int(each < k), 1) for each in range(n)] for k, n in ((56, 70), (48, 80))))
    assert found.interval == pytest.approx((0.0524, 0.3339), abs=1e-4)
    assert found.p_value == pytest.approx(stats.fisher_exact([[56, 14], [48, 32]]).pvalue)


def test_holms_correction():
    assert differences.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_pass_k_is_the_chance_that_k_runs_all_succeed():
    assert pass_every_time([Cluster(3, 4), Cluster(4, 4), Cluster(1, 4)], 2) == pytest.approx(0.5)


def test_the_tasks_said_to_be_needed_would_settle_it():
    needed, dice = differences.paired([1] * 5 + [-1] * 2 + [0] * 13).size_needed(1), random.Random(4)
    samples = (dice.choices([1, -1, 0], [5, 2, 13], k=needed) for _ in range(100))
    assert 70 <= sum(differences.paired(each).p_value < 0.05 for each in samples) <= 97


@pytest.mark.parametrize(("gains", "is_explained"), [([1, 0.2, 0.2, 0.2, 0.2, 0.2, 0, 0], True), ([1, 0, 0, 0], False)])
def test_a_small_p_value_beside_inconclusive_is_explained(gains, is_explained):
    (found,) = comparisons_of({"new": differences.paired(gains)}, "old")
    assert (found.verdict, found.p_value < 0.05) == ("inconclusive", is_explained)
    assert ("The interval still includes zero" in found.words) == is_explained
