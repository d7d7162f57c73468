"""The demo's traffic, through the real exporter and Prometheus, to every query of every dashboard."""

import json
import math
import re
import subprocess
import sys
import time

import httpx
import pytest
from committed import BOARDS, filled, panels

from harness import Agent
from harness.agent import router_of
from harness.fleet.delivery import Delivery
from harness.fleet.workflow import Order
from harness.testing import ScriptedModel
from harness_telemetry.journal import RunRow
from harness_telemetry.journal.takeover import reserve
from support.cli import COMMAND, wait_for
from support.services import binary, free_port, running
from support.shared import ROOT
from support.telemetry import the_journal

BUILT_IN = {"__range": "5m", "__rate_interval": "6s", "__interval": "1s"}


class Prometheus:
    def __init__(self, url):
        self.url, self.began = url, int(time.time())

    def get(self, path, parameters):
        period = {"start": self.began, "end": time.time(), "step": 1}
        reply = httpx.get(f"{self.url}/api/v1/{path}", params=period | parameters, trust_env=False).json()
        assert reply["status"] == "success", (reply, parameters)
        return reply["data"]

    def now(self, query):
        return [(each["metric"], float(each["value"][1])) for each in self.get("query", {"query": query})["result"]]

    def over_time(self, query):
        series = self.get("query_range", {"query": query})["result"]
        return [(each["metric"], float(value)) for each in series for _, value in each["values"]]


@pytest.fixture
def prometheus(tmp_path):
    program, metrics, address = binary("prometheus"), free_port(), f"127.0.0.1:{free_port()}"
    scrape = {
        "job_name": "harness",
        "scrape_interval": "1s",  # also the timeout, which a busy machine must meet
        "static_configs": [{"targets": [f"127.0.0.1:{metrics}"]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [scrape]}))
    serve = *COMMAND, "serve", "--port", free_port(), "--metrics-port", metrics
    flags = "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--enable-feature=exemplar-storage"
    with (
        running(*serve, ready=f"http://127.0.0.1:{metrics}/metrics", log=tmp_path / "serve.log"),
        running(
            program, *flags, f"--web.listen-address={address}", ready=f"http://{address}/-/ready", log=tmp_path / "log"
        ),
    ):
        server = Prometheus(f"http://{address}")
        wait_for(lambda: server.now("up == 1"))
        yield server


def choose_defaults(board, prometheus):
    """The value of each variable when the dashboard opens."""
    values = dict(BUILT_IN)
    for variable in board["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"], values)).groups()
            offered = prometheus.get(f"label/{label}/values", {"match[]": selector})
            assert offered, variable["name"]
            chosen = offered if variable["includeAll"] else offered[:1]
        else:
            chosen = variable["current"]["value"] if variable["multi"] else [variable["current"]["value"]]
            assert set(chosen) <= set(variable["query"].split(","))
        values[variable["name"]] = "|".join(chosen)
    return values


def shortcomings(target, values, prometheus):
    query = filled(target["expr"], values)
    samples = prometheus.now(query) if target["instant"] else prometheus.over_time(query)
    # Known series exist at 0 before any run, so a 0 proves nothing. Two variants may tie, however.
    if not any(value or target["legendFormat"].lower() == "difference" for _, value in samples):
        yield "no data"
    if not all(math.isfinite(value) for _, value in samples):
        yield "not a number"
    if any(set(re.findall(r"{{(\w+)}}", target["legendFormat"])) - set(labels) for labels, _ in samples):
        yield "a label of the legend is missing"
    if target.get("exemplar"):
        found = prometheus.get("query_exemplars", {"query": query})
        if not any(mark["labels"].get("trace_id") for series in found for mark in series["exemplars"]):
            yield "no exemplar"


async def test_every_query_returns_data_under_the_demos_traffic(prometheus):
    traffic = [sys.executable, ROOT / "examples" / "traffic.py", "--seconds=8", "--rate=6", "--fault-after=5"]
    subprocess.run(traffic, check=True, capture_output=True)
    agent = Agent(ScriptedModel("It is here."), name="scripted-shop", instructions="Edited.")  # the same variant
    # The demo has no queue, so this run stands for one that a worker left behind.
    reserve(the_journal(), RunRow("left", "scripted-shop", "default", "live", time.time_ns(), queued=1))
    await Delivery(router_of(agent), the_journal(), Order("left", "Where is it?"), 2, 1.5, False, bool).run()
    wait_for(lambda: prometheus.now("sum(harness_tasks_total offset 2s) == 49"))

    found = []
    for name, board in BOARDS.items():
        values = choose_defaults(board, prometheus)
        for panel in panels(board):
            for target in panel["targets"]:
                place = f"{name}, {panel['title']}, {target['legendFormat']}"
                found += [f"{place}: {each}" for each in shortcomings(target, values, prometheus)]
        (annotation,) = board["annotations"]["list"]
        assert [labels["variant"] for labels, _ in prometheus.over_time(filled(annotation["expr"], values))] == [
            "default"
        ]
    assert found == []
