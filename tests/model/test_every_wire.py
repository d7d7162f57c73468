"""One suite of behaviour and faults, over all three APIs, streamed and not."""

import json

import pytest
from pydantic import BaseModel

from harness.analysis.requests import request_of
from harness.state import State
from support.pages import pager, reading
from support.provider import HANG_UP, Raw, Say, call, refusal
from support.replays import divergence
from support.telemetry import lookup
from support.watched import watch
from support.wires import APIS, events


@pytest.fixture(params=[(api, stream) for api in APIS for stream in (False, True)], ids=str)
def on_wire(request, serve_any, agent_on):
    api, stream = request.param

    async def run(*script, model=None, window=None, **arguments):
        provider = serve_any(*script, window=window)
        arguments.setdefault("tools", [lookup])
        watched = await watch(agent_on(provider, {"api": api, "stream": stream, **(model or {})}, **arguments))
        assert {each.api for each in provider.requests} == {each.api for each in watched.of("chat")} == {api}
        assert await divergence(watched.result.run_id) is None
        state, rebuilt = State(), []
        for event in watched.events:
            rebuilt += [request_of(event, state).body()] if event.KIND == "chat" else []
            state.fold(event)
        assert rebuilt == [each.body for each in provider.requests]
        watched.requests = provider.requests
        return watched

    run.api, run.stream = api, stream
    return run


async def test_parallel_calls_get_their_results_and_reasoning_goes_back(on_wire):
    calls = Say("Looking.", [call("lookup", {"key": "a"}), call("lookup", {"key": "é"})])
    run = await on_wire(calls, "Both found.", instructions="Be brief.", model={"reasoning_effort": "low"})
    assert (run.result.output, run.requests[-1].results) == ("Both found.", ["value of a", "value of é"])
    assert [each["content"] for each in run.requests[-1]["messages"][:3]] == ["Be brief.", "Do the job.", "Looking."]
    sent = json.dumps(run.requests[-1].body)
    assert {"chat": '"reasoning_effort": "low"', "responses": "sealed-by", "messages": "Let me see."}[
        on_wire.api
    ] in sent
    first = run.of("chat")[0]
    assert (first.input_tokens, first.output_tokens) == (run.requests[0].tokens, 7)
    assert (first.cached_tokens, first.cache_write_tokens) == ((0, 0) if on_wire.api == "chat" else (3, 2))


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (refusal(429, "Slow down."), "rate_limit"),
        (refusal(529, "Overloaded"), "server"),
        (HANG_UP, "connection"),
        (Raw("<html>Gateway</html>"), "incomplete"),
        (Raw("{}"), "incomplete"),
        (events({"type": "ping"}), "incomplete"),
        (events({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}), "server"),
        (events({"type": "error", "error": {"type": "rate_limit_error", "message": "Wait."}}), "rate_limit"),
        (Say(), "empty"),
    ],
)
async def test_a_passing_fault_is_retried(on_wire, fault, status):
    run = await on_wire(fault, "Done.")
    assert (run.result.output, run.statuses("chat")) == ("Done.", [status, "ok"])


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        (refusal(401, "invalid x-api-key"), "bad_key"),
        (refusal(400, "API key not valid. Please pass a valid API key."), "bad_key"),
        (refusal(400, "You have reached your specified API usage limits."), "no_balance"),
        (
            Raw('{"error": {"code": 403, "message": "Flagged.", "metadata": {"flagged_input": "my quota"}}}', 403),
            "filtered",
        ),
        (Say(finish="content_filter"), "filtered"),
        (refusal(503, "Down."), "outage"),
    ],
)
async def test_a_lasting_fault_is_blamed_alike(on_wire, fault, rule):
    assert (await on_wire(fault)).of("terminate")[0].rule == rule


async def test_our_limit_on_a_reply_is_blamed_on_us(on_wire):
    cut = Say("It is", finish="length", usage={"completion_tokens": 7})
    run = await on_wire(cut, model={"max_tokens": 7}, checks=[lambda answer: False], policy={"check_retries": 0})
    assert run.ending == ("failure", "check_failed", "harness")


@pytest.mark.parametrize("variant", ["default", "classic"])
async def test_a_long_task_is_reduced_without_a_refused_request(on_wire, variant):
    run = await on_wire(reading(9), window=1400, tools=[pager()], variant=variant, constraints=["Be kind."])
    assert run.result.output == "Done." and "overflow" in run.statuses("chat")


async def test_a_run_at_its_limit_is_wrapped_up(on_wire):
    run = await on_wire(call("lookup", {"key": "a"}, id="call_0"), policy={"max_steps": 2})
    assert (run.result.outcome, run.result.output) == ("partial", "Notes so far.")


class Parcel(BaseModel):
    city: str
    weight: float | None = None


@pytest.mark.parametrize(
    ("provider", "tools", "is_enforced"),
    [("openai", 1, True), ("local", 1, False), ("local", 0, True), ("deepseek", 0, False)],
)
async def test_a_typed_answer_is_enforced_where_that_leaves_the_tools_usable(on_wire, provider, tools, is_enforced):
    run = await on_wire('{"city": "Ghent"}', model={"provider": provider}, tools=[lookup] * tools, output_type=Parcel)
    assert run.result.output == Parcel(city="Ghent")
    assert ('"required": ["city", "weight"]' in json.dumps(run.requests[0].body)) == is_enforced


async def test_a_server_that_refuses_the_schema_gets_the_prompt_alone(on_wire):
    run = await on_wire(refusal(400, "json_schema is not supported"), '{"city": "Ghent"}', tools=[], output_type=Parcel)
    assert (run.statuses("chat"), "json_schema" in json.dumps(run.requests[1].body)) == (["dialect", "ok"], False)
