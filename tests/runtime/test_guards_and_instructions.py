"""What is decided about a task before the model sees it: its instructions, its deps, and whether it may run."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import ToolContext, UsageError, Variant, tool
from support.cli import harness, on
from support.provider import call, refusal
from support.replays import divergence
from support.telemetry import the_journal
from support.watched import watch


@dataclass
class Guest:
    name: str


@tool(idempotent=True)
def guest(context: ToolContext[Guest]) -> str:
    """Say who the guest is."""
    return context.deps.name


async def later(run):
    return f"Serve {run.deps.name}."


@pytest.mark.parametrize("instructions", [lambda run: f"Serve {run.deps.name}.", later])
async def test_each_run_has_its_own_instructions_under_one_fingerprint(serve, agent_on, observed, instructions):
    provider = serve("Hello.")
    agent = agent_on(provider, instructions=instructions, constraints=["Be kind."])
    results = [await agent.run("Hi.", deps=Guest(name)) for name in ("Ada", "Bo")]
    assert [each["messages"][0]["content"] for each in provider.requests] == [
        f"Serve {name}.\n\nConstraints:\n- Be kind." for name in ("Ada", "Bo")
    ]
    assert len({the_journal().get(each.run_id).fingerprint for each in results}) == 1
    assert observed.total("harness_instructions_total") == len(observed.spans("instructions")) == 2
    assert await divergence(results[1].run_id) is None


async def test_a_resumed_run_keeps_its_text_and_a_variant_replaces_the_function(serve, agent_on):
    provider, texts = serve(refusal(402, "Pay."), "Hello."), iter(["First.", "Second."])
    agent = agent_on(provider, instructions=lambda run: next(texts))
    await agent.resume((await agent.run("Hi.")).run_id)
    await agent.replace(variant=Variant(name="plain", instructions="Plain.")).run("Hi.")
    assert [each["messages"][0]["content"] for each in provider.requests] == ["First.", "First.", "Plain."]


@pytest.mark.parametrize("instructions", [later, lambda run: None])
async def test_instructions_that_fail_are_no_fault_of_the_models(serve, agent_on, instructions):
    provider = serve("Hello.")
    run = await watch(agent_on(provider, instructions=instructions))
    assert (run.ending, run.of("terminate")[0].rule, provider.requests) == (
        ("failure", "system_error", "harness"),
        "instructions_failed",
        [],
    )


async def test_deps_as_json_get_their_type_and_missing_ones_are_not_blamed_on_the_tool(serve, agent_on):
    agent = agent_on(serve(lambda request: request.results[0] if request.results else call("guest")), tools=[guest])
    assert (await agent.run("Who?", deps={"name": "Ada"})).output == "Ada"
    with pytest.raises(UsageError, match="no Guest: name"):
        await agent.run("Who?", deps={"nom": "Ada"})
    result = await agent.run("Who?")
    assert (result.blame, "given no deps" in result.cause) == ("harness", True)


def test_a_fork_and_a_proof_are_given_deps(serve):
    Path("tools.py").write_text(
        "from harness import ToolContext\n"
        'def guest(context: ToolContext):\n    "Who."\n    return context.deps["name"]\n'
    )
    provider = serve(lambda request: request.results[0] if request.results else call("guest"))
    first = harness(
        "run",
        "Who?",
        "--tools",
        "tools.py",
        "--deps",
        '{"name": "Ada"}',
        "--run-id",
        "r1",
        "--max-steps",
        "1",
        *on(provider),
    )
    assert first.status == 1
    assert (
        harness(
            "fork", "r1", "--step", "1", "--max-steps", "3", "--allow-writes", "--deps", '{"name": "Bo"}'
        ).out.strip()
        == "Bo"
    )
    assert "--deps" in harness("why", "r1", "--prove", "--yes").err
    assert harness("why", "r1", "--prove", "--yes", "--json", "--allow-writes", "--deps", '{"name": "Bo"}').json[
        "proof"
    ]


def polite(task, run):
    return "Please be polite." if "idiot" in task and run.user != "boss" else True


async def test_a_refused_task_reaches_no_model_now_or_in_a_later_turn(serve, agent_on, observed):
    provider = serve("Hello.")
    agent = agent_on(provider, guards=[lambda task: True, polite])
    refused = await agent.run("You idiot.", conversation="c")
    assert (refused.outcome, refused.reason, refused.blame, refused.output) == (
        "refused",
        "guard",
        "none",
        "Please be polite.",
    )
    assert ((await agent.resume(refused.run_id)).outcome, provider.requests) == ("refused", [])
    passed = await agent.run("Hi.", conversation="c")
    assert (passed.output, provider.requests[0].text) == ("Hello.", "Hi.")
    assert observed.total("harness_tasks_total", outcome="refused") == 1
    assert observed.total("harness_checks_total", source="guard") == 4
    assert all(each.status.is_ok and "polite." not in str(each.attributes) for each in observed.spans())
    assert [await divergence(each.run_id) for each in (refused, passed)] == [None, None]


@pytest.mark.parametrize("guard", [lambda task: int(task), lambda task: {}[task]])
async def test_a_guard_that_crashes_refuses_and_says_so(serve, agent_on, guard):
    result = await agent_on(serve("Hello."), guards=[guard]).run("Hi.")
    assert (result.outcome, result.reason, result.output, "crashed" in result.cause) == (
        "refused",
        "guard_error",
        "",
        True,
    )


async def test_a_resumed_run_is_not_guarded_again(serve, agent_on):
    asked = []
    agent = agent_on(serve(refusal(402, "Pay."), "Hello."), guards=[asked.append])
    result = await agent.resume((await agent.run("Hi.")).run_id)
    assert (result.output, asked, await divergence(result.run_id)) == ("Hello.", ["Hi."], None)


def test_a_refusal_is_outside_a_comparisons_rate(serve):
    provider = serve("Hello.")
    Path("desk.py").write_text(
        "from harness import *\n"
        f"agent = Agent(Model('m', base_url='{provider.url}'), guards=[lambda task: task != 'No.'])"
    )
    Path("suite.csv").write_text("task,contains\nHi.,Hello\nNo.,Hello\n")
    (report,) = harness("compare", "suite.csv", "--agent", "desk.py:agent", "--json").json["variants"]
    assert (report["runs"], report["successes"], report["refused"]) == (1, 1, 1)


async def test_a_guard_that_outlasts_the_deadline_refuses(serve, agent_on):
    async def slow(task):
        await asyncio.sleep(60)

    provider = serve("Hello.")
    result = await agent_on(provider, guards=[slow], variant=Variant(deadline_seconds=0.05)).run("Hi.")
    assert (result.outcome, result.reason, len(provider.requests)) == ("refused", "guard_error", 0)
    assert await divergence(result.run_id) is None


async def test_a_task_that_never_reached_its_guards_is_not_shown_to_a_later_turn(serve, agent_on):
    provider = serve("Hello.")
    agent = agent_on(provider, instructions=later, guards=[lambda task: "password" not in task])
    failed = await agent.run("My password is 1234.", conversation="c")  # for lack of deps
    result = await agent.run("Hi.", conversation="c", deps=Guest("Ada"))
    assert (failed.outcome, failed.messages, "password" in provider.requests[0].text) == ("failure", [], False)
    assert await divergence(result.run_id) is None


def test_an_approval_is_not_spent_without_the_deps():
    Path("inn.py").write_text("""
from dataclasses import dataclass
from harness import Agent, ToolContext, tool
from harness.testing import ScriptedModel, call

@dataclass
class Guest:
    name: str

@tool(approval=True)
def book(context: ToolContext[Guest | None]) -> str:
    "Book."
    return context.deps.name

agent = Agent(ScriptedModel(lambda prompt: "".join(prompt.results) or call("book")), tools=[book])
""")
    harness("run", "Book.", "--agent", "inn.py:agent", "--deps", '{"name": "Ada"}', "--run-id", "r")
    assert "--deps" in harness("approve", "r").complaint
    assert "no Guest" in harness("approve", "r", "--deps", "{}").complaint
    assert harness("approve", "r", "--deps", '{"name": "Ada"}').out.strip() == "Ada"
