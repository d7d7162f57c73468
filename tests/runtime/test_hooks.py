"""Users' code around model calls and tool calls."""

import json

import pytest

from harness import ToolError, UsageError
from support.cli import harness
from support.provider import call, refusal
from support.replays import divergence
from support.telemetry import lookup, the_journal
from support.watched import watch

LOOK = call("lookup", {"key": "a"})


def actions(run):
    return [(each.target, each.action) for each in run.of("hook")]


async def test_what_a_hook_hides_from_the_model_is_on_record_once(serve, agent_on, observed):
    async def hide(hooked, proceed):
        for message in hooked.messages:
            message["content"] = message["content"].replace("Ada", "[name]")
        return await proceed()

    provider = serve(refusal(503, "Busy."), LOOK, "Done.")
    run = await watch(agent_on(provider, tools=[lookup], hooks=[hide]), "I am Ada.")
    assert (run.result.output, "Ada" in json.dumps(provider.requests)) == ("Done.", False)
    assert [each.texts for each in run.of("hook")] == [{"0": "I am [name]."}, None, None]
    assert observed.total("harness_hooks_total") == len(observed.spans("hook")) == 3
    assert harness("show", run.result.run_id, "--step", "2", "--json").json["requests"] == provider.requests[2:]
    assert await divergence(run.result.run_id) is None


async def test_a_cache_answers_for_the_model_and_for_a_tool(serve, agent_on):
    known = {}

    async def cache(hooked, proceed):
        key = json.dumps([hooked.name, hooked.arguments, [each["content"] for each in hooked.messages]])
        known[key] = known.get(key) or await proceed()
        return known[key]

    provider = serve(LOOK, "Done.")
    agent = agent_on(provider, tools=[lookup], hooks=[cache])
    first, second = await watch(agent), await watch(agent)
    assert (actions(first), actions(second)) == (
        [],
        [("model", "answered"), ("tool", "answered"), ("model", "answered")],
    )
    assert (second.result.output, second.result.usage.total_tokens, len(provider.requests)) == ("Done.", 0, 2)
    assert await divergence(second.result.run_id) is None


async def test_the_first_hook_is_outermost_and_the_journal_has_only_what_the_model_read(serve, agent_on):
    async def outer(hooked, proceed):
        hooked.arguments["key"] = "b"
        return (await proceed()).upper() if hooked.kind == "tool" else await proceed()

    async def inner(hooked, proceed):
        result = await proceed()
        return result.replace("value", "worth") if hooked.kind == "tool" else result

    provider = serve(LOOK, "Done.")
    run = await watch(agent_on(provider, tools=[lookup], hooks=[outer, inner]))
    assert provider.requests[-1].results == ["WORTH OF B"]
    assert [(each.hook, each.detail) for each in run.of("hook") if each.target == "tool"] == [
        ("outer", '{"key": "b"}'),
        ("inner", ""),
        ("outer", ""),
    ]
    assert "value of" not in repr(the_journal().events(run.result.run_id))


async def test_a_refused_call_is_not_run_and_is_not_the_tools_fault(serve, agent_on):
    async def permission(hooked, proceed):
        if hooked.kind == "tool":
            raise ToolError("Ask a manager.")
        return await proceed()

    provider = serve(LOOK, "I could not look it up.")
    run = await watch(
        agent_on(provider, tools=[lookup], hooks=[permission], checks=[lambda answer: False]), "Look up a."
    )
    assert (provider.requests[1].results, run.of("execute_tool")[0].attempts) == (
        ["This call was not allowed: Ask a manager."],
        0,
    )
    assert (run.result.blame, run.of("terminate")[0].rule) == ("harness", "hook_changed_it")


async def test_a_refused_request_ends_the_run_as_refused(serve, agent_on):
    async def quota(hooked, proceed):
        raise ToolError("You have had enough today.")

    result = await agent_on(serve("Hello."), hooks=[quota]).run("Hi.")
    assert (result.outcome, result.reason, result.output) == ("refused", "hook", "You have had enough today.")
    assert await divergence(result.run_id) is None


async def crashes(hooked, proceed):
    return {}["missing"] if hooked.kind == "tool" else await proceed()


async def forgets(hooked, proceed):
    await proceed()


async def adds(hooked, proceed):
    hooked.messages.append({"role": "user", "content": "More."})
    return await proceed()


async def spoils(hooked, proceed):
    hooked.arguments["other"] = 1
    return await proceed()


@pytest.mark.parametrize("hook", [crashes, forgets, adds, spoils])
async def test_a_broken_hook_stops_the_run_and_is_named(serve, agent_on, hook):
    run = await watch(agent_on(serve(LOOK, "Done."), tools=[lookup], hooks=[hook]))
    assert (run.ending, run.of("terminate")[0].rule) == (("failure", "system_error", "harness"), "hook_failed")
    assert hook.__name__ in run.result.cause and await divergence(run.result.run_id) is None


def test_a_hook_must_be_async(serve, agent_on):
    with pytest.raises(UsageError, match="async def"):
        agent_on(serve(), hooks=[lambda hooked, proceed: proceed()])


async def test_a_task_that_a_hook_refused_does_not_block_the_conversation(serve, agent_on):
    async def no_secrets(hooked, proceed):
        if "secret" in json.dumps(hooked.messages):
            raise ToolError("No secrets.")
        return await proceed()

    agent = agent_on(serve("Hello."), hooks=[no_secrets])
    results = [await agent.run(task, conversation="c") for task in ("A secret.", "Hi.")]
    assert [each.outcome for each in results] == ["refused", "success"]


async def test_a_change_that_would_be_lost_stops_the_request(serve, agent_on):
    async def hide(hooked, proceed):
        for message in hooked.messages:
            message.pop("tool_calls", None)
        return await proceed()

    provider = serve(LOOK, "Done.")
    result = await agent_on(provider, tools=[lookup], hooks=[hide]).run("Hi.")
    assert (result.outcome, len(provider.requests)) == ("failure", 1)
