"""The committed queries on series whose answers are known, evaluated by promtool."""

import json
import math
import subprocess
from pathlib import Path
from statistics import NormalDist

import pytest
from committed import BOARDS, filled, queries

from support.services import binary

CHOSEN = {"agent": "a", "variant": ".*", "baseline": "old", "origin": "live"}
PERIODS = {"window": "10m", "__range": "10m", "__interval": "1m"}
COUNTS = [(8, 10), (0, 10), (10, 10), (1, 1), (0, 1), (56, 70), (4321, 5000)]


def expect(series, *expectations):
    """Each expectation is a query, a minute, and its samples as {labels: value}."""
    checks = [
        {
            "expr": filled(query, CHOSEN | PERIODS),
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": labels, "value": value} for labels, value in samples.items()],
        }
        for query, minute, samples in expectations
    ]
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    Path("test.json").write_text(json.dumps({"tests": [test]}))
    done = subprocess.run([binary("promtool"), "test", "rules", "test.json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def tasks(variant, successes, trials, agent="a", origin="live"):
    """Flat at both ends of the window, so that `increase` is exact. Cancelled tasks must not count."""
    partial = (trials - successes) // 2
    counts = {"success": successes, "partial": partial, "failure": trials - successes - partial, "cancelled": 3}
    labels = f'agent="{agent}",variant="{variant}",origin="{origin}"'
    return {f'harness_tasks_total{{{labels},outcome="{name}"}}': f"0+0x4 {n}+0x5" for name, n in counts.items()}


def near(expressions, values, labels):
    return [
        (f"abs({each} - {value:.12f}) < bool 1e-6", 10, {labels: 1})
        for each, value in zip(expressions, values, strict=True)
    ]


def score_interval(successes, trials):
    """Wilson's interval from its definition: the rates that a score test does not reject, found by bisection."""
    seen, z = successes / trials, NormalDist().inv_cdf(0.975)

    def edge(inside, outside):
        for _ in range(60):
            rate = (inside + outside) / 2
            accepted = abs(seen - rate) <= z * math.sqrt(rate * (1 - rate) / trials)
            inside, outside = (rate, outside) if accepted else (inside, rate)
        return inside

    return seen, edge(seen, 0), edge(seen, 1)


@pytest.mark.parametrize("counts", COUNTS)
def test_success_has_wilsons_interval(counts):
    expected = score_interval(*counts)
    expect(
        tasks("new", *counts) | tasks("new", 0, 9, origin="experiment"),
        *near(queries("health", "What share of tasks succeeded?").values(), expected, "{}"),
        *near(queries("health", "Is the success rate holding?").values(), expected, "{}"),
        *near(queries("variants", "How often does $variant succeed?").values(), expected, '{variant="new"}'),
    )


@pytest.mark.parametrize("baseline", [(48, 80), (0, 5), (5, 5)])
@pytest.mark.parametrize("counts", COUNTS[:4] + COUNTS[5:])
def test_a_difference_has_newcombes_interval(counts, baseline):
    new, new_low, new_high = score_interval(*counts)
    old, old_low, old_high = score_interval(*baseline)
    lead = new - old
    expected = lead, lead - math.hypot(new - new_low, old_high - old), lead + math.hypot(new_high - new, old - old_low)
    (sizes,) = queries("variants", "How many tasks did each variant get?").values()
    table = queries("variants", "Does any variant beat the baseline?")
    expect(
        tasks("new", *counts) | tasks("old", *baseline) | tasks("old", 1, 9, agent="other"),
        *near([query for heading, query in table.items() if "Difference" in heading], expected, '{variant="new"}'),
        *near(queries("variants", "Is $variant ahead of $baseline?").values(), expected, '{variant="new"}'),
        (sizes, 10, {'{variant="new"}': counts[1], '{variant="old"}': baseline[1]}),
    )


def test_without_tasks_there_is_no_rate_and_no_difference():
    rates = queries("health", "Is the success rate holding?").values()
    expect(tasks("old", 0, 0), *((query, 10, {}) for query in rates))
    leads = queries("variants", "Is $variant ahead of $baseline?").values()
    expect(tasks("old", 0, 0) | tasks("new", 8, 10), *((query, 10, {}) for query in leads))


def test_a_change_of_fingerprint_is_marked_once_and_so_is_a_change_back():
    (annotation,) = BOARDS["variants"]["annotations"]["list"]
    starts = {"first": "_ 0 100 150 150 150 150 400 450", "second": "_ _ _ 0 200 250 250 250 250"}
    marked = {4: "second", 7: "first"}
    labels = 'agent="a",variant="v",fingerprint="{}"'.format
    expect(
        {f'harness_variant_last_start_seconds{{{labels(name)},origin="live"}}': at for name, at in starts.items()},
        *(
            (annotation["expr"], minute, {f"{{{labels(marked[minute])}}}": 1} if minute in marked else {})
            for minute in range(9)
        ),
    )


@pytest.mark.parametrize(("users", "marks"), [(10, {'{agent="a",variant="v",fingerprint="9"}': 1}), (11, {})])
def test_instructions_that_differ_for_every_user_are_not_marked(users, marks):
    (annotation,) = BOARDS["variants"]["annotations"]["list"]
    name = 'harness_variant_last_start_seconds{{agent="a",variant="v",fingerprint="{}",origin="live"}}'.format
    starts = {name(user): f"{'_ ' * user}{user * 60 + 1}+0x12" for user in range(users)}
    expect(starts, (annotation["expr"], users - 1, marks))
