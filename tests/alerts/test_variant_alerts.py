"""Split traffic on a scripted model, through the real journal and exporter, to a real Prometheus."""

import asyncio
import time
from urllib.parse import urlsplit

import httpx
from quickened import prometheus

from harness import Agent, Variant, score
from harness.testing import ScriptedModel
from support.cli import PATIENCE_SECONDS, wait_for
from support.exporter import serving
from support.services import free_port


async def test_a_worse_variant_fires_and_equal_variants_stay_silent(observed, tmp_path):
    model = ScriptedModel(lambda prompt: prompt.messages[0].text)
    split = {"default": 1, Variant(name="new", instructions="Rude."): 1}
    equal, worse = (Agent(model, name=name, variant=split, registry=observed.registry) for name in ("equal", "worse"))
    guarded = worse.replace(name="guarded", rollback=True)

    def query(expr):
        found = httpx.get(f"{url}/api/v1/query", params={"query": expr}, timeout=30).json()["data"]["result"]
        return {tuple(each["metric"].get(name) for name in ("agent", "variant", "name")) for each in found}

    def ever(alert):
        return query(f'count_over_time(ALERTS{{alertname="HarnessVariant{alert}", alertstate="firing"}}[5m])')

    with serving() as served, prometheus(tmp_path, urlsplit(served.metrics).netloc, f"127.0.0.1:{free_port()}") as url:
        wait_for(lambda: query("up == 1"))
        deadline, number = time.monotonic() + PATIENCE_SECONDS, 0
        while not (("worse", "new", "thumbs") in ever("Worse") and ever("RolledBack")):
            assert time.monotonic() < deadline, query("ALERTS")
            for agent in (equal, worse, guarded) * 3:
                number += 1
                result = await agent.run("Hello.", run_id=f"r{number}")
                is_liked = number % 10 > 0 and (agent is equal or result.output != "Rude.")
                score(result.run_id, is_liked, name="thumbs", registry=observed.registry)
            await asyncio.sleep(0.05)

        assert ("equal", "new", "thumbs") in query("count_over_time(harness:split:excess[5m])")
        assert ever("Worse") - {("guarded", "new", "thumbs")} == {("worse", "new", "thumbs")}
        assert ever("RolledBack") == {("guarded", "new", None)}
