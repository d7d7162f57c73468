import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import Agent, Model, Variant, tool
from harness.agent import router_of
from harness.evals.experiment import Arm, Experiment
from harness.evals.report import build_report
from harness.evals.suite import read_suite
from harness.testing import ScriptedModel
from harness_telemetry.events import Started
from harness_telemetry.metrics_server.follower import Follower
from harness_telemetry.sinks.metrics import MetricSink
from harness_telemetry.vocabulary import Labels
from support.telemetry import the_journal

FROM_SETS = """
from typing import Literal
from harness import Agent, Model, tool
from harness.agent import router_of
names = {"apple", "pear", "plum", "quince", "fig"}
def pick(one: Literal[tuple(names)], some: set[str] = names): ...
tools = [tool(pick, name=each, description="Pick.") for each in names]
print(router_of(Agent(Model("m", base_url="http://localhost:1"), tools=tools)).first.fingerprint)
"""


def model(name="m", base_url="http://localhost:1", **settings):
    return Model(name, base_url=base_url, **settings)


def fingerprint(**parts):
    return router_of(Agent(**{"model": model()} | parts)).first.fingerprint


def labels_in(families):
    (family,) = (each for each in families if each.name == "harness_variant_last_start_seconds")
    return {each.labels["fingerprint"] for each in family.samples}


def test_each_part_changes_it():
    changes = [
        {},
        {"instructions": "Be brief."},
        {"constraints": ["Be brief."]},
        {"output_type": int},
        {"variant": Variant(max_steps=3)},
        {"model": model("other")},
        {"model": model(temperature=1)},
        {"model": model(extra_body={"top_p": 0.5})},
        {"fallback_model": model()},
        {"tools": [tool(lambda a: a, name="look", description="Look.")]},
        {"tools": [tool(lambda a: a, name="look", description="Look well.")]},
        {"tools": [tool(lambda b: b, name="look", description="Look.")]},
    ]
    assert len({fingerprint(**each) for each in changes}) == len(changes)
    assert fingerprint(instructions="Be brief.").startswith(Variant().fingerprint)


def test_it_is_the_same_at_another_address_and_in_another_process():
    here, there = model(temperature=0), model(base_url="http://127.0.0.1:2", temperature=0.0)
    assert fingerprint(model=here) == fingerprint(model=there)
    command = [sys.executable, "-c", FROM_SETS]
    first, second = (subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12")
    assert first == second != b""


async def test_a_prompt_for_each_user_adds_no_series_past_the_limit(each_database, observed):
    async def serve_users(users):
        for user in users:
            agent = Agent(ScriptedModel("Hi."), instructions=f"You serve {user}.", registry=observed.registry)
            await agent.run("Go.", run_id=f"r{user}")

    await serve_users(range(22))
    Follower(the_journal()).checkpoint()
    await serve_users(range(22, 25))

    stored = [the_journal().get(f"r{user}").fingerprint for user in range(25)]
    assert len(set(stored)) == 25
    restarted = Follower(the_journal()).families(False)
    assert labels_in(observed.registry.collect()) == labels_in(restarted) == {*stored[:20], "other"}


def test_an_idle_fingerprint_gives_way_to_a_new_one():
    sink = MetricSink()
    for edit in range(50):
        sink.record(Labels("a", "v", "live"), "", Started(fingerprint=str(edit), ended=edit * 600 * 10**9))
    assert labels_in(sink.totals.collect()) == set(map(str, range(30, 50)))


@pytest.mark.parametrize(("older", "is_change"), [(Variant().fingerprint, False), ("", False), ("0" * 12, True)])
async def test_a_report_takes_an_older_releases_fingerprint_for_no_change(older, is_change):
    Path("suite.csv").write_text("id,task\n1,One.\n2,Two.\n")
    experiment = Experiment(
        [Arm(Agent(ScriptedModel(lambda _: "Hi.")), Variant())], read_suite(Path("suite.csv")).cases
    )
    trials = await experiment.run(1, lambda: None)
    trials[0].run.fingerprint = older
    assert bool(build_report("", [Variant().name], trials, 1, str).notes) == is_change
