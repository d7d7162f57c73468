import importlib.util
import json
import re
import shlex
import subprocess

import numpy as np
import pytest
import yaml

from harness_telemetry.sinks.instruments import INSTRUMENTS
from support.services import binary
from support.shared import ROOT

PROMETHEUS = ROOT / "telemetry" / "prometheus"
UNIT_TESTS = sorted((PROMETHEUS / "tests").glob("*.yml"))
RULE_FILES = sorted((PROMETHEUS / "rules").glob("*.yml"))
RULES = [rule for file in RULE_FILES for group in yaml.safe_load(file.read_text())["groups"] for rule in group["rules"]]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}

spec = importlib.util.spec_from_file_location("alert_odds", ROOT / "benchmarks" / "alert_odds.py")
odds = importlib.util.module_from_spec(spec)
spec.loader.exec_module(odds)


def promtool(*arguments):
    done = subprocess.run([binary("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("file", UNIT_TESTS, ids=lambda file: file.stem)
def test_the_promtool_unit_tests_pass(file):
    assert "SUCCESS" in promtool("test", "rules", file)


def test_every_alert_fires_in_a_unit_test():
    cases = [case for file in UNIT_TESTS for case in yaml.safe_load(file.read_text())["tests"]]
    checks = [check for case in cases for check in case.get("alert_rule_test", [])]
    assert {check["alertname"] for check in checks if check["exp_alerts"]} == ALERTS.keys()


def test_the_rules_read_only_live_series_of_metrics_that_exist():
    selectors = [found for rule in RULES for found in re.findall(r"\b(harness_\w+)\{(.*?)\}", rule["expr"])]
    assert selectors
    for metric, matchers in selectors:
        assert 'origin="live"' in matchers
        assert set(re.findall(r"(\w+)=", matchers)) <= {
            "origin",
            *INSTRUMENTS[re.sub("_(sum|count)$", "", metric)].labels,
        }


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_links_to_a_dashboard_and_a_runbook_that_exist(name):
    links = ALERTS[name]["annotations"]
    dashboards = {json.loads(file.read_text())["uid"] for file in (ROOT / "dashboards" / "json").glob("*.json")}
    assert re.search(r"/d/([\w-]+)", links["dashboard_url"])[1] in dashboards
    assert links["runbook_url"].endswith(f"#{name.lower()}")
    assert f"\n### {name}\n" in (ROOT / "docs" / "alerts.md").read_text()


@pytest.mark.unmeasured
@pytest.mark.parametrize("per_minute", [0.5, 5])  # false alarms peak near 0.5
def test_at_most_two_percent_of_steady_days_fire(per_minute):
    assert odds.false_alarms(per_minute, rate=0.85, days=1000) <= 0.02


@pytest.mark.parametrize(("before", "after"), [(0.9, 0.5), (None, 0)])
def test_a_collapse_fires_within_half_an_hour(before, after):
    assert odds.delays(5, before, after, watch=30, trials=200).max() <= 30


def test_the_simulation_agrees_with_the_rules_minute_by_minute(tmp_path):
    """The rates hover where the alerts come and go, so a small difference between the two shows."""
    if "version 2." not in promtool("--version"):
        pytest.skip("Prometheus 3 leaves out a range's first sample and extrapolates, so its counts are not exact")
    random, minutes = np.random.default_rng(1), 480
    agents = {
        "hovering": odds.traffic(random, 5, [(minutes, 0.68)]),
        "dipping": odds.traffic(random, 5, [(100, 0.97), (60, 0.8)] * 3),
        "thin": odds.traffic(random, 0.3, [(240, 0.2), (240, 0.7)]),
        "busy": odds.traffic(random, 300, [(100, 0.95), (60, 0.9)] * 3),
    }
    series, expected = [], [[] for _ in range(minutes + 1)]
    for agent, counters in agents.items():
        for outcome, counter in zip(("success", "failure"), counters, strict=True):
            labels = f'agent="{agent}", variant="v", origin="live", outcome="{outcome}"'
            series.append({"series": f"harness_tasks_total{{{labels}}}", "values": " ".join(map(str, counter))})
        for name, firing in odds.firing(counters).items():
            for minute in np.flatnonzero(firing):
                expected[minute].append({"labels": f'{{alertname="{name}", agent="{agent}"}}', "value": 1})
    assert all(f'"{name}"' in str(expected) for name in odds.ALERTS)

    # The simulation asks when an alert begins, and leaves out how long it lingers.
    (tmp_path / "rules.yml").write_text(re.sub(r" *keep_firing_for: .*\n", "", odds.RULES_FILE.read_text()))
    expr = 'count by (alertname, agent) (ALERTS{alertstate="firing"})'
    checks = [{"expr": expr, "eval_time": f"{at}m", "exp_samples": samples} for at, samples in enumerate(expected)]
    case = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [case]}))
    assert "SUCCESS" in promtool("test", "rules", tmp_path / "test.yml")


def test_success_rate_alerts_end_with_a_command_that_a_shell_reads_as_meant(tmp_path):
    (template,) = {rule["annotations"]["description"] for name, rule in ALERTS.items() if "SuccessRate" in name}
    names = {"shop": "shop", "my shop": "'my shop'", "it's $(a) `b`": r"'it'\''s $(a) `b`'"}
    assert all(shlex.split(quoted) == [name] for name, quoted in names.items())
    rule = {"alert": "A", "expr": "up", "annotations": {"description": template}}
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "g", "rules": [rule]}]}))
    words = template.partition("{{")[0]
    assert words.endswith("harness changes --name ")
    expected = [{"exp_labels": {"agent": n}, "exp_annotations": {"description": words + q}} for n, q in names.items()]
    case = {
        "interval": "1m",
        "input_series": [{"series": f'up{{agent="{name}"}}', "values": "1"} for name in names],
        "alert_rule_test": [{"eval_time": "0m", "alertname": "A", "exp_alerts": expected}],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [case]}))
    assert "SUCCESS" in promtool("test", "rules", tmp_path / "test.yml")
