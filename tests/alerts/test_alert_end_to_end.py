"""Runs on a scripted model, through the real journal, exporter, Prometheus and Alertmanager, to a webhook."""

import asyncio
import itertools
import json
import re
import time
from contextlib import ExitStack
from urllib.parse import parse_qs, urlsplit

import httpx
from quickened import Webhook, alertmanager, listening, prometheus

from foreign.captured import playing, receiver
from harness import tool
from support.cli import PATIENCE_SECONDS, harness, wait_for
from support.exporter import serving
from support.provider import call

LOW, TOOL, DOWN = "HarnessSuccessRateLow", "HarnessToolFailing", "HarnessExporterDown"


async def test_healthy_traffic_is_silent_a_fault_fires_and_recovery_resolves(serve, agent_on, observed, tmp_path):
    calls, broken = itertools.count(1), False

    @tool
    async def price() -> str:
        """Look up the price."""
        if broken or next(calls) % 10 == 0:  # healthy is 90%, not flawless
            raise RuntimeError("the database is down")
        return "3 euros"

    agent = agent_on(serve(lambda request: "Done." if request.results else call("price")), tools=[price], name="a+b c")

    async def run_until(condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, (query("ALERTS"), webhook.bodies)
            await asyncio.gather(agent.run("How much is it?"), asyncio.sleep(0.1))

    def query(expr):
        return httpx.get(f"{url}/api/v1/query", params={"query": expr}, timeout=30).json()["data"]["result"]

    with ExitStack() as stack, ExitStack() as exporter:
        webhook = stack.enter_context(listening(Webhook()))
        router = stack.enter_context(alertmanager(tmp_path, webhook.url))
        target = urlsplit(exporter.enter_context(serving()).metrics).netloc
        links = "HARNESS_JAEGER_URL=https://jaeger.example", "HARNESS_VIEWER_URL=https://viewer.example"
        url = stack.enter_context(prometheus(tmp_path, target, router, *links))
        wait_for(lambda: query("up == 1"))

        # Until there have been bounds to judge by for five evaluations, which is longer than LOW waits.
        await run_until(lambda: query('count_over_time(harness:rate:upper{window="recent"}[5m]) >= 5'))
        # At this speed, two slow scrapes on a busy machine are a dead exporter.
        assert webhook.alerts("firing").keys() <= {DOWN}
        assert query(f'count_over_time(ALERTS{{alertname!="{DOWN}", alertstate="firing"}}[5m])') == []

        broken = True
        await run_until(lambda: {LOW, TOOL} <= webhook.alerts("firing").keys())
        assert LOW not in webhook.alerts("resolved")

        broken = False
        await run_until(lambda: {LOW, TOOL} <= webhook.alerts("resolved").keys() and not query("ALERTS"))
        fired = webhook.alerts("firing")

        webhook.bodies.clear()
        exporter.close()
        wait_for(lambda: DOWN in webhook.alerts("firing"))

    assert fired[LOW]["labels"] == {"alertname": LOW, "agent": "a+b c", "variant": "default", "severity": "critical"}
    assert re.match(r"a\+b c \(default\) succeeded in [\d.]+% of \d+ tasks", fired[LOW]["annotations"]["summary"])
    dashboard = "http://localhost:3000/d/harness-failures?var-agent=a%2Bb+c&var-variant=default"
    assert fired[LOW]["annotations"]["dashboard_url"] == dashboard
    assert fired[LOW]["annotations"]["changes_url"] == "https://viewer.example/changes?agent=a%2Bb+c"
    for name, kind in {LOW: "invoke_agent", TOOL: "execute_tool"}.items():
        link = urlsplit(fired[name]["annotations"]["traces_url"])
        tags = json.loads(parse_qs(link.query)["tags"][0])
        assert (link.netloc, tags.pop("error")) == ("jaeger.example", "true")
        failed = [span for span in observed.spans(kind) if not span.status.is_ok]
        assert failed
        assert all(tags.items() <= dict(span.attributes).items() for span in failed)


def test_a_pydantic_ai_agent_whose_tool_starts_to_fail_raises_the_alert(tmp_path):
    """With FRAMEWORKS_PYTHON the agent itself runs. Otherwise its captured spans are sent, with new ids and times."""

    def query(expr):
        return httpx.get(f"{url}/api/v1/query", params={"query": expr}, timeout=30).json()["data"]["result"]

    def run_until(case, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, (query("ALERTS"), webhook.bodies)
            play(case)
            time.sleep(0.1)

    with ExitStack() as stack:
        webhook, served = stack.enter_context(listening(Webhook())), stack.enter_context(receiver())
        router, play = (
            stack.enter_context(alertmanager(tmp_path, webhook.url)),
            stack.enter_context(playing(served.url)),
        )
        url = stack.enter_context(
            prometheus(tmp_path, urlsplit(served.metrics).netloc, router, "HARNESS_JAEGER_URL=https://jaeger.example")
        )
        run_until("success", lambda: query('count_over_time(harness:rate:upper{window="recent"}[5m]) >= 5'))
        assert webhook.alerts("firing").keys() <= {DOWN}
        run_until("crash", lambda: {LOW, TOOL} <= webhook.alerts("firing").keys())
        assert webhook.alerts("firing")[LOW]["labels"]["agent"] == "stockroom"
    first = harness("changes", "--name", "stockroom", "--json").json["suspects"][0]
    assert (first["kind"], first["subject"]) == ("tool_faults", "stock")
