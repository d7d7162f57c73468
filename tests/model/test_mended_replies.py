"""Replies that never end, and calls that are written as text."""

import itertools
import json
import time

import pytest
from pydantic import BaseModel

from harness import tool
from support.provider import Raw, Say, call, delta
from support.replays import divergence
from support.telemetry import lookup
from support.watched import watch

AS_TEXT = '{"name": "lookup", "arguments": {"key": "a"}}'


def endless(chunks):
    return Raw(
        (time.sleep(0.002) or f"data: {json.dumps(each)}\n\n" for each in chunks),
        headers={"content-type": "text/event-stream"},
    )


def endless_calls(_):
    return endless(delta(tool_calls=[{"index": n, **call("lookup", {"key": "ab"[n % 2]})}]) for n in itertools.count())


def endless_text(_):
    return endless(itertools.repeat(delta(content="I will look that up for you. ")))


async def test_a_stream_of_calls_without_end_is_broken_off_and_its_sound_calls_run(serve, agent_on, observed):
    provider = serve(endless_calls, "Found.")
    run = await watch(agent_on(provider, {"stream": True}, tools=[lookup]))
    assert (run.result.output, provider.requests[-1].results) == ("Found.", ["value of a", "value of b"])
    assert observed.total("harness_reply_repairs_total", fault="runaway") == len(observed.spans("repair")) == 1
    assert await divergence(run.result.run_id) is None


async def test_text_without_end_is_the_models_fault(serve, agent_on):
    provider = serve(endless_text)
    run = await watch(agent_on(provider, {"stream": True}, {"model_retries": 1}, tools=[lookup]))
    assert (run.ending, run.statuses("chat")) == (("failure", "model_error", "model"), ["runaway"] * 2)
    assert "repeated itself" in provider.requests[-1].text


async def test_a_request_that_timed_out_is_streamed_to_see_why(serve, agent_on):
    provider = serve(Say("Late.", delay=3), endless_calls, "Found.")
    run = await watch(agent_on(provider, {"timeout": 1}, tools=[lookup]))
    assert (run.result.output, [bool(each.get("stream")) for each in provider.requests[:2]]) == (
        "Found.",
        [False, True],
    )


async def test_a_small_local_model_gets_a_first_limit_which_a_long_answer_is_not_cut_by(serve, agent_on):
    essay = " ".join(f"word{n}" for n in range(300))
    provider = serve(Say(essay[:900], finish="length", usage={"completion_tokens": 256}), essay)
    run = await watch(agent_on(provider, {"context_window": 2048}, tools=[lookup]))
    assert (run.result.output, [each.get("max_tokens") for each in provider.requests]) == (essay, [256, None])
    assert await divergence(run.result.run_id) is None


async def test_only_the_first_write_of_a_runaway_is_made(serve, agent_on):
    paid = []
    pay = tool(lambda amount: paid.append(amount), name="pay", description="Pay.")
    calls = [call("pay", {"amount": n % 3}) for n in range(12)]
    await watch(agent_on(serve(Say(calls=calls, finish="length"), "Paid."), tools=[pay]))
    assert paid == [0]


async def test_many_calls_that_end_by_themselves_all_run(serve, agent_on):
    run = await watch(
        agent_on(serve([call("lookup", {"key": "a"}) for _ in range(10)], "Done."), {"stream": True}, tools=[lookup])
    )
    assert (len(run.of("execute_tool")), run.of("repair")) == (10, [])


@pytest.mark.parametrize("text", [AS_TEXT, f"[{AS_TEXT}]", f"Let me see.\n```json\n{AS_TEXT}\n```"])
async def test_a_call_in_the_text_is_run(serve, agent_on, text):
    provider = serve(text, "Found.")
    run = await watch(agent_on(provider, tools=[lookup]))
    assert (run.result.output, provider.requests[-1].results) == ("Found.", ["value of a"])
    assert [each.fault for each in run.of("repair")] == ["text_calls"]
    assert await divergence(run.result.run_id) is None


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Ada", "arguments": {}}',
        f"It is 7. You can check it:\n{AS_TEXT}",
        f"{AS_TEXT}\nis how you would call it.",
        f"Shall I look it up? It would be:\n{AS_TEXT}",
        '{"name": "lookup", "rows": 3}',
    ],
)
async def test_other_json_is_an_answer(serve, agent_on, text):
    provider = serve(text)
    assert ((await agent_on(provider, tools=[lookup]).run("Go.")).output, len(provider.requests)) == (text, 1)


async def test_a_write_in_the_text_is_neither_run_nor_an_answer(serve, agent_on):
    paid = []
    pay = tool(lambda: paid.append(1), name="pay", description="Pay.")
    run = await watch(agent_on(serve('{"name": "pay", "arguments": {}}'), tools=[pay]))
    assert (run.ending, paid) == (("failure", "model_error", "model"), [])


@pytest.mark.parametrize("variant", ["bare", "classic"])
async def test_the_baselines_mend_nothing(serve, agent_on, variant):
    provider = serve(AS_TEXT)
    result = await agent_on(provider, {"context_window": 2048}, tools=[lookup], variant=variant).run("Go.")
    assert (result.output, "max_tokens" in provider.requests[0]) == (AS_TEXT, False)


class Plan(BaseModel):
    name: str
    arguments: dict[str, str]


@pytest.mark.parametrize(("kind", "repairs"), [(Plan, 0), (dict, 0), (int, 1)])
async def test_a_typed_answer_may_have_the_form_of_a_call(serve, agent_on, kind, repairs):
    run = await watch(agent_on(serve(AS_TEXT, "7"), tools=[lookup], output_type=kind))
    assert (run.result.outcome, len(run.of("repair"))) == ("success", repairs)


async def test_an_answer_that_ends_by_citing_its_call_is_an_answer(serve, agent_on):
    answer = f"It is the value of a, as this shows:\n{AS_TEXT}"
    assert (await agent_on(serve(call("lookup", {"key": "a"}), answer), tools=[lookup]).run("Go.")).output == answer
