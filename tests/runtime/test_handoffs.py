"""Another agent goes on with the same run."""

from pathlib import Path

import pytest

from harness import Agent, Model, UsageError, tool
from support.cli import harness
from support.provider import call
from support.replays import divergence
from support.watched import watch

TRANSFER = call("transfer_to_billing", {"why": "money"})


@tool(approval=True)
def refund(amount: int) -> str:
    """Pay back."""
    return f"Paid {amount}."


@pytest.fixture
def pair(serve, agent_on):
    def build(*script, front=(TRANSFER,), **arguments):
        first, second = serve(*front), serve(*script)
        billing = Agent(Model("other", base_url=second.url), name="billing", **{"instructions": "Bill.", **arguments})
        return agent_on(first, name="desk", instructions="Greet.", handoffs=[billing]), first, second

    return build


async def test_the_other_agent_has_the_same_history_and_the_task_counts_once(pair, observed):
    desk, first, second = pair("7", output_type=int)
    result = await desk.run("Refund me.")
    assert (result.output, result.agent, len(first.requests), len(second.requests)) == (7, "billing", 1, 1)
    assert [each["role"] for each in second.requests[0]["messages"]] == ["system", "user", "assistant", "tool"]
    assert second.requests[0].text.startswith("Bill.") and "Greet." not in second.requests[0].text
    assert (observed.total("harness_tasks_total"), observed.total("harness_handoffs_total", target="billing")) == (1, 1)
    assert {each.context.trace_id for each in observed.spans()} == {observed.spans("handoff")[0].context.trace_id}
    assert (await divergence(result.run_id), (await desk.resume(result.run_id)).output) == (None, 7)


async def test_it_keeps_the_conversations_next_turn(pair):
    desk, first, second = pair("Refunded.", "Welcome.", instructions=lambda run: f"Bill for: {run.task}")
    await desk.run("Refund me.", conversation="c")
    result = await desk.run("Thanks.", conversation="c")
    assert (result.output, result.agent, len(first.requests)) == ("Welcome.", "billing", 1)
    assert second.requests[1].text.startswith("Bill for: Thanks.") and await divergence(result.run_id) is None


async def test_a_run_that_paused_there_is_resumed_there(pair):
    texts = iter(["First.", "Second."])
    desk, _, second = pair(call("refund", {"amount": 5}), "Done.", tools=[refund], instructions=lambda run: next(texts))
    paused = await desk.run("Refund me.")
    desk.approve(paused.run_id)
    result = await desk.resume(paused.run_id)
    assert (result.output, second.requests[-1].results[-1], second.requests[-1].text[:6]) == (
        "Done.",
        "Paid 5.",
        "First.",
    )
    assert await divergence(result.run_id) is None


async def test_a_failure_names_the_agent_that_had_the_task(pair):
    desk, *_ = pair("Wrong.", checks=[lambda answer: False])
    assert (await desk.run("Refund me.")).cause.startswith("After the hand-off to billing, ")


async def test_only_the_first_of_two_hand_offs_is_made(pair):
    desk, *_ = pair("Done.", front=[[call("transfer_to_billing"), call("transfer_to_billing")]])
    run = await watch(desk)
    assert (sorted(run.statuses("execute_tool")), len(run.of("handoff"))) == (["ok", "skipped"], 1)


@pytest.mark.parametrize("variant", ["default", "bare"])
async def test_a_circle_ends_and_is_the_models_fault(serve, agent_on, variant):
    provider = serve(lambda request: call(request["tools"][0]["function"]["name"]) if "tools" in request else "Lost.")
    billing = agent_on(provider, name="billing")
    desk = agent_on(provider, name="desk", handoffs=[billing], variant=variant)
    billing.handoffs = [desk]
    run = await watch(desk)
    assert (run.result.outcome, run.result.blame) == ("partial", "model") and len(run.of("handoff")) <= 10
    assert await divergence(run.result.run_id) is None


def test_agents_need_names_of_their_own(serve, agent_on):
    with pytest.raises(UsageError, match="names of their own"):
        agent_on(serve(), handoffs=[agent_on(serve())])


def test_an_export_leaves_out_whom_the_other_agent_served(pair):
    result = pair("Done.")[0].run_sync("Refund me.", user="ada-77", tags=["gold-77"], conversation="talk-77")
    harness("export", result.run_id, "-o", "run.json")
    text = Path("run.json").read_text()
    assert "billing" in text and not any(each in text for each in ("ada-77", "gold-77", "talk-77"))


async def test_a_hand_off_that_failed_is_made_when_the_run_is_resumed(pair):
    desk, *_ = pair("Done.", instructions=lambda run: run.deps["brief"])
    failed = await desk.run("Refund me.")
    result = await desk.resume(failed.run_id, deps={"brief": "Bill."})
    assert (failed.outcome, result.agent, await divergence(result.run_id)) == ("failure", "billing", None)


async def test_the_first_agent_gets_its_instructions_for_this_run_back(serve, agent_on):
    provider = serve(call("transfer_to_billing"), call("transfer_to_desk"), "Done.")
    billing = agent_on(provider, name="billing")
    billing.handoffs = [desk := agent_on(provider, name="desk", instructions="Own.", handoffs=[billing])]
    result = await desk.run("Hi.", history=[{"role": "system", "content": "Given."}])
    assert provider.requests[-1].text.startswith("Given.") and await divergence(result.run_id) is None


SHOP = """
import os
from harness import Agent, tool
from harness.testing import ScriptedModel, call

@tool
def pay() -> str:
    "Pay."
    return "Paid." if os.environ.get("MENDED") else str(1 / 0)

def script(prompt):
    return prompt.messages[0].text if prompt.messages[-1].tool == "pay" else call("pay")

billing = Agent(ScriptedModel(script), name="billing", instructions=lambda run: "Bill.", tools=[pay])
desk = Agent(ScriptedModel(call("transfer_to_billing")), instructions=lambda run: "Greet.", handoffs=[billing])
"""


def test_a_fork_of_a_later_turn_gives_the_other_agent_its_own_instructions():
    Path("shop.py").write_text(SHOP)
    for run_id in ("first", "second"):
        harness("run", "Pay.", "--agent", "shop.py:desk", "--conversation", "c", "--run-id", run_id)
    assert harness("fork", "second", "--step", 1).out.strip() == "Bill."
    assert "flags change only agent" in harness("fork", "second", "--step", 2, "--instructions", "New.").err


def test_the_other_agents_tool_is_a_suspect():
    Path("shop.py").write_text(SHOP)
    harness("run", "Pay.", "--agent", "shop.py:desk", "--run-id", "r")
    proof = harness("why", "r", "--prove", "--times", 4, "--allow-writes", env={"MENDED": 1})
    assert "the call to pay run again" in proof.out and "That settles it" in proof.out, proof
