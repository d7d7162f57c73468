"""A history goes to any provider, whichever wrote it."""

import itertools
import json
import re

import pytest

from harness import Model
from support.cli import harness
from support.pages import pager, reading
from support.provider import Say, call, refusal
from support.telemetry import lookup
from support.watched import watch
from support.wires import APIS, without_breakpoints

SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
ODD_ID = "functions.lookup:0" + "x" * 60


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(APIS, 2)))
def test_a_run_is_forked_onto_another_wire(serve_any, tmp_path, first, second):
    (tmp_path / "tools.py").write_text('def lookup(key: str) -> str:\n    "Look up."\n    return key\n')
    provider = serve_any(call("lookup", {"key": "a"}, id="functions.lookup:0"), "First.", "Second.")
    flags = "--model", "one", "--base-url", provider.url, "--tools", "tools.py", "--extra-body", '{"metadata": {}}'
    assert harness("run", "Go.", *flags, "--api", first, "--run-id", "r1").out.strip() == "First."
    forked = harness("fork", "r1", "--step", "2", "--api", second, "--model", "two")
    assert "Second." in forked.out, forked.err
    assert [(each.api, each.results) for each in provider.requests[1:]] == [(first, ["a"]), (second, ["a"])]
    assert provider.requests[-1].body["metadata"] == {}


@pytest.mark.parametrize("api", APIS)
async def test_a_fallback_gets_none_of_another_models_sealed_reasoning(serve_any, agent_on, api):
    details = {"reasoning_details": [{"type": "reasoning.encrypted", "data": "sealed-by-first"}]}
    first = serve_any(Say(calls=[call("lookup", {"key": "a"})], extra=details), refusal(402, "Pay."))
    second = serve_any("Done.")
    second.respond, seen = (lambda body, respond=second.respond: seen.append(body) or respond(body)), []
    other = Model("other", base_url=second.url, api=api)
    model = {"api": api, "provider": "groq" if api == "chat" else None}
    assert (await agent_on(first, model, tools=[lookup], fallback_model=other).run("Go.")).output == "Done."
    assert not re.search("sealed-by|Let me see", json.dumps(seen))


async def fall_back(serve, agent_on, made, *script, **model):
    provider = serve(*script, "Done.")
    other = Model(**{"name": "other", "base_url": provider.url, **model})
    result = await agent_on(serve(made, refusal(402, "Pay.")), tools=[lookup], fallback_model=other).run("Go.")
    assert result.output == "Done."
    return provider.requests[-1]["messages"][1]["tool_calls"]


@pytest.mark.parametrize(
    ("script", "model"),
    [([], {"name": "gemini-3-pro"}), ([refusal(400, "Function call is missing a thought_signature.")], {})],
)
async def test_gemini_gets_a_stand_in_signature_on_the_first_call(serve, agent_on, script, model):
    calls = await fall_back(serve, agent_on, [call("lookup", {"key": each}) for each in "ab"], *script, **model)
    assert calls[0]["extra_content"] == {"google": {"thought_signature": "skip_thought_signature_validator"}}
    assert "extra_content" not in calls[1]


@pytest.mark.parametrize(
    ("script", "model"),
    [
        ([], {"provider": "mistral"}),
        ([refusal(422, "extra_content: Extra inputs"), refusal(400, "Tool call id must have a length of 9.")], {}),
    ],
)
async def test_mistral_gets_ids_of_nine_characters_and_no_signature(serve, agent_on, script, model):
    (sent,) = await fall_back(serve, agent_on, call("lookup", {"key": "a"}, id=ODD_ID) | SIGNED, *script, **model)
    assert re.fullmatch("[A-Za-z0-9]{9}", sent["id"]) and "extra_content" not in sent


async def test_a_server_that_demands_alternating_roles_gets_them(serve, agent_on):
    def strict(request):
        roles = " ".join(each["role"] for each in request["messages"])
        if "user user" in roles or "tool user" in roles:
            return refusal(500, "Conversation roles must alternate user/assistant/user/assistant/...")
        return "Done." if request.results else call("lookup", {"key": "a"})

    provider = serve(strict)
    run = await watch(agent_on(provider, tools=[lookup], variant="classic", constraints=["Be kind."]))
    assert (run.statuses("chat"), "Be kind." in provider.requests[-1].results[0]) == (["ok", "dialect", "ok"], True)


async def test_claudes_signature_through_a_gateway_goes_back_only_while_its_past_is_unchanged(serve, agent_on):
    pages, pasts = reading(9), {}

    def claude(request):
        bare = [
            {name: each for name, each in one.items() if name != "reasoning_details"} for one in request["messages"]
        ]
        for place, message in enumerate(request["messages"]):
            for detail in message.get("reasoning_details", ()):
                assert pasts[detail["signature"]] == (bare[:place], request.get("tools"))
        reply, signature = pages(request), f"sig{len(pasts)}"
        pasts[signature] = bare, request.get("tools")
        details = {"reasoning_details": [{"type": "reasoning.text", "text": "Hm.", "signature": signature}]}
        return Say(calls=[reply], extra=details) if isinstance(reply, dict) else reply

    provider = serve(claude)
    run = await watch(agent_on(provider, {"context_window": 1500}, tools=[pager()]))
    assert set(run.statuses("chat")) == {"ok"} and run.of("context.trim")
    assert "reasoning_details" in provider.requests[1]["messages"][1]


async def test_each_request_of_the_messages_api_begins_with_all_that_the_last_one_cached(serve_any, agent_on):
    many = [call("lookup", {"key": str(each)}) for each in range(25)]
    provider = serve_any(call("lookup", {"key": "a"}), many, "Done.")
    await agent_on(provider, {"api": "messages"}, tools=[lookup], instructions="Be brief.").run("Go.")
    for earlier, later in itertools.pairwise(each.body for each in provider.requests):
        count = len(earlier["messages"])
        assert without_breakpoints(later["messages"][:count]) == without_breakpoints(earlier["messages"])
        marked = later["system"][-1], later["messages"][count - 1]["content"][-1], later["messages"][-1]["content"][-1]
        assert [each.get("cache_control") for each in marked] == [{"type": "ephemeral"}] * 3


async def test_a_call_that_the_limit_cut_off_is_not_run_on_what_the_server_could_parse(serve_any, agent_on):
    provider = serve_any(Say(calls=[call("lookup", {"key": "hal"})], finish="length"), "Done.")
    run = await watch(agent_on(provider, {"api": "messages"}, tools=[lookup]))
    assert run.statuses("execute_tool") == ["invalid_arguments"]


def test_a_fork_on_another_server_leaves_the_first_ones_api_and_body_behind(serve_any):
    first, second = serve_any("First."), serve_any("Second.")
    harness(
        "run", "Go.", "--model", "one", "--base-url", first.url, "--api", "messages", "--extra-body", '{"metadata": {}}'
    )
    assert harness("fork", "last", "--step", "1", "--base-url", second.url).out.strip() == "Second."
    assert (second.requests[0].api, "metadata" in second.requests[0].body) == ("chat", False)


async def test_a_response_that_is_called_complete_at_exactly_the_limit_was_cut_off(serve_any, agent_on):
    run = await watch(agent_on(serve_any("It is"), {"api": "responses", "max_tokens": 7}))
    assert run.ending == ("partial", "answered", "harness")
