"""Replies, refusals and settings of the Responses and Messages APIs that are rare, and valid."""

import json
from pathlib import Path

import pytest
from pydantic import BaseModel

from harness import Model, tool
from support.cli import harness, on
from support.provider import Raw, Say, call, refusal
from support.telemetry import lookup
from support.watched import watch
from support.wires import events


def said(text, **more):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}], **more}


def response(*output, **more):
    return Raw(json.dumps({"status": "completed", "output": output, **more}))


async def test_a_keep_alive_does_not_end_a_stream(serve_any, agent_on):
    item = {"type": "response.output_item.done", "item": said("Hello.")}
    stream = events({"type": "keepalive"}, item, {"type": "response.completed", "response": {"status": "completed"}})
    assert (await agent_on(serve_any(stream), {"api": "responses", "stream": True}).run("Hi.")).output == "Hello."


async def test_commentary_goes_back_but_is_no_part_of_the_answer(serve_any, agent_on):
    provider = serve_any(response(said("Let me add.", phase="commentary"), said("42", phase="final_answer")))
    agent = agent_on(provider, {"api": "responses"})
    assert [(await agent.run("Add.", conversation="c")).output for _ in "12"] == ["42"] * 2
    sent = [(each["content"], each["phase"]) for each in provider.requests[1].body["input"][1:3]]
    assert sent == [("Let me add.", "commentary"), ("42", "final_answer")]


CUT = {"type": "function_call", "call_id": "c", "name": "wipe", "arguments": "", "status": "incomplete"}


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("responses", response(CUT, status="incomplete", incomplete_details={"reason": "max_output_tokens"})),
        ("messages", Say(calls=[call("wipe")], finish="content_filter")),
    ],
)
async def test_a_call_that_was_broken_off_is_not_run(serve_any, agent_on, api, reply):
    ran = []
    wipe = tool(lambda only="": ran.append(only), name="wipe", description="Wipe.")
    await agent_on(serve_any(reply, "Done."), {"api": api}, tools=[wipe]).run("Go.")
    assert not ran


@pytest.mark.parametrize(
    ("code", "status"),
    [("invalid_image", "bad_request"), ("bio_policy", "content_filter"), ("permission_error", "auth")],
)
async def test_a_lasting_error_in_a_stream_is_not_retried(serve_any, agent_on, code, status):
    failed = events({"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}})
    assert (await watch(agent_on(serve_any(failed), {"api": "responses", "stream": True}))).statuses("chat") == [status]


async def test_an_extra_body_adds_to_what_the_wire_needs(serve_any, agent_on):
    provider, logprobs = serve_any("Done."), "message.output_text.logprobs"
    await agent_on(provider, {"api": "responses", "extra_body": {"include": [logprobs]}}).run("Go.")
    await agent_on(provider, {"api": "messages", "extra_body": {"system": "Be kind."}}, instructions=" ").run("Go.")
    assert provider.requests[0].body["include"] == ["reasoning.encrypted_content", logprobs]
    assert [each["text"] for each in provider.requests[1].body["system"]] == ["Be kind."]


class Parcel(BaseModel):
    city: str


@pytest.mark.parametrize("fault", [refusal(400, "Invalid parameter"), refusal(500, "JSON schema conversion failed")])
async def test_a_typed_answer_survives_any_refusal_of_its_schema(serve, agent_on, fault):
    provider = serve(lambda request: fault if "response_format" in request else '{"city": "Ghent"}')
    assert (await agent_on(provider, output_type=Parcel).run("Go.")).output == Parcel(city="Ghent")


async def test_one_refused_signature_leaves_later_runs_their_thinking(serve_any, agent_on):
    look, invalid = call("lookup", {"key": "a"}), refusal(400, "Invalid `signature` in `thinking` block")
    provider = serve_any(look, invalid, "One.", look, "Two.")
    agent = agent_on(provider, {"api": "messages"}, tools=[lookup])
    assert [(await agent.run("Go.")).output for _ in "12"] == ["One.", "Two."]
    assert ["Let me see" in json.dumps(provider.requests[each].body) for each in (2, 4)] == [False, True]


@pytest.mark.parametrize(
    ("api", "complaint", "mark"),
    [
        ("chat", "`tool_use` ids must be unique", '"call_0"'),
        ("messages", "A final `assistant` message must start with a thinking block", "budget_tokens"),
    ],
)
async def test_claude_takes_over_calls_that_another_model_made(serve, serve_any, agent_on, api, complaint, mark):
    first = serve(*(call("lookup", {"key": each}, id="call_0") for each in "ab"), refusal(402, "Pay."))
    second = serve_any(refusal(400, complaint), "Done.")
    claude = Model("claude-sonnet-4-5", base_url=second.url, api=api, reasoning_effort="low")
    assert (await agent_on(first, tools=[lookup], fallback_model=claude).run("Go.")).output == "Done."
    before, after = (json.dumps(each.body).count(mark) for each in second.requests)
    assert after < before


def test_a_fork_gets_the_key_in_its_extra_body_again(serve, home):
    provider, key = serve("Done."), "hunter2hunter2x9"
    flag = "--extra-body", json.dumps({"api_key": key, "seed": 1})
    harness("run", "Go.", *on(provider), *flag, "--run-id", "r1")
    assert "Give it again" in harness("fork", "r1", "--step", "1").err
    harness("fork", "r1", "--step", "1", *flag)
    Path("harness.toml").write_text(f'extra_body = {{ api_key = "{key}", seed = 2 }}')
    harness("fork", "r1", "--step", "1")
    assert [(each["api_key"], each["seed"]) for each in provider.requests[2:]] == [(key, 1)] * 2
    assert not any(key.encode() in each.read_bytes() for each in home.rglob("*") if each.is_file())


def test_a_judge_at_the_agents_endpoint_speaks_its_api(serve_any):
    provider = serve_any("Lyon.", "PASS")
    Path("suite.jsonl").write_text(json.dumps({"id": 1, "task": "Where?", "judge": "Names a city."}))
    harness("compare", "suite.jsonl", *on(provider), "--api", "messages", "--judge-model", "judge")
    assert {(each.body["model"], each.api) for each in provider.requests} == {
        ("scripted", "messages"),
        ("judge", "messages"),
    }
