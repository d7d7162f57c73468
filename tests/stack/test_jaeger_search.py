"""A failed task, found and explained in a real Jaeger."""

import os
import subprocess
import sys

from support.jaeger import jaeger_with, search
from support.otlp import Receiver
from support.shared import ROOT


def jaeger_after(example, folder):
    """The URL of a Jaeger that holds what an example exported."""
    with Receiver() as receiver:
        subprocess.run(
            [sys.executable, ROOT / "examples" / example],
            env=os.environ | receiver.env,
            capture_output=True,
            check=True,
        )
    return jaeger_with(receiver, folder)


def test_a_search_by_blame_finds_the_failed_task_and_its_trace_shows_the_cause(tmp_path):
    with jaeger_after("demo.py", tmp_path) as jaeger:
        assert len(search(jaeger)) == 4
        assert search(jaeger, {"harness.blame": "model"}) == []
        (trace,) = search(jaeger, {"harness.blame": "tool"})
        together = {"harness.agent": "shop", "harness.variant": "default", "error": "true"}
        assert [each["traceID"] for each in search(jaeger, together)] == [trace["traceID"]]

    spans = [{"name": each["operationName"]} | {t["key"]: t["value"] for t in each["tags"]} for each in trace["spans"]]
    (root,) = (each for each in spans if each["name"] == "invoke_agent shop")
    (evidence,) = (each for each in spans if each["harness.seq"] == root["harness.evidence"])
    assert "average_rating" in root["harness.cause"]
    assert "mean requires at least one data point" in root["harness.cause"]
    assert (evidence["name"], evidence["error.type"]) == ("execute_tool average_rating", "StatisticsError")
    assert [sorted(each.keys() - {"name"})[:2] for each in (root, evidence)] == [["error", "error.message"]] * 2
    assert root["error.message"] == root["harness.cause"]
    assert root["error"] is evidence["error"] is True
