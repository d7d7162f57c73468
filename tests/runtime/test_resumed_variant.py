"""Whatever became of its variant, a run's label names the values that it goes on under."""

from pathlib import Path

import pytest

from harness import Agent, Variant, tool
from harness.agent import router_of
from harness.cli.agents import build_agent
from harness.cli.settings import Settings
from harness.fleet.delivery import Delivery
from harness.fleet.workflow import Order
from harness.testing import ScriptedModel, call
from harness_telemetry.metrics_server.follower import Follower
from support.telemetry import events, the_journal

CAREFUL = Variant(name="careful", max_steps=5, tool_timeout=3)


@tool(approval=True)
def refund() -> str:
    """Refund."""
    return "refunded"


def look() -> str:
    """Look."""
    return "seen"


def agent_under(variant, using=refund):
    model = ScriptedModel(lambda prompt: "Done." if prompt.results else call(getattr(using, "name", "look")))
    return Agent(model, tools=[using], variant=variant)


def went_on_under():
    variant, row = Variant(**events("r", "start")[-1].policy), the_journal().get("r")
    assert (row.variant, row.fingerprint[:12]) == (variant.name, variant.fingerprint)
    return variant


async def by_a_worker(agent):
    return await Delivery(router_of(agent), the_journal(), Order("r"), 1, 0, False, lambda: False).run()


@pytest.mark.parametrize("resume", [lambda agent: agent.resume("r"), by_a_worker], ids=["agent", "worker"])
@pytest.mark.parametrize(
    ("today", "expected"),
    [
        (Variant(), CAREFUL),
        (CAREFUL.replace(tool_timeout=9, max_steps=2), CAREFUL),
        (CAREFUL.replace(tool_timeout=9, max_steps=50), CAREFUL.replace(max_steps=50)),
    ],
    ids=["removed", "edited", "raised"],
)
async def test_a_paused_run_keeps_its_values_but_for_raised_limits(resume, today, expected):
    await agent_under(CAREFUL).run("Go.", run_id="r")
    agent_under(today).approve("r")
    assert (await resume(agent_under(today))).outcome == "success"
    assert went_on_under() == expected


@pytest.mark.parametrize("today", [CAREFUL, Variant(name="roomy")], ids=["same name", "another"])
async def test_a_run_at_its_limit_goes_on_under_todays_variant_and_says_so(each_database, today):
    assert (await agent_under(CAREFUL.replace(max_steps=1), look).run("Go.", run_id="r")).reason == "max_steps"
    assert (await agent_under(today, look).resume("r")).outcome == "success"
    assert went_on_under() == today
    samples = [each for family in Follower(the_journal()).families(False) for each in family.samples]
    assert [s.labels["variant"] for s in samples if s.name == "harness_tasks_total" and s.value] == ["careful"]
    assert {s.value for s in samples if "in_flight" in s.name} == {0}


def test_max_steps_keeps_the_weights_of_variants():
    Path("split.py").write_text(
        "from harness import Agent\nfrom harness.testing import ScriptedModel\n"
        "agent = Agent(ScriptedModel('Done.'), variant={'bare': 1, 'default': 3})"
    )
    weights = router_of(build_agent(Settings(agent="split.py:agent", max_steps=2))).weights
    assert [(each.name, each.max_steps, weight) for each, weight in weights.items()] == [
        ("bare", 2, 1),
        ("default", 2, 3),
    ]
