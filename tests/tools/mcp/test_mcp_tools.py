"""A server's tools as the model meets them."""

import json
import re

import pytest
from plain import entry, noted, plain
from plain_server import SLOPPY, TOOLS

from support.provider import call
from support.telemetry import events, journal_bytes, span_text, the_journal


def offered(provider):
    return [each["function"]["name"] for each in provider.requests[0]["tools"]]


async def test_every_page_is_listed_under_names_that_providers_accept_and_each_reaches_its_tool(serve, agent_on):
    first = serve("done")
    await agent_on(first, mcp_servers=plain()).run("Go.")
    names = offered(first)
    assert len(set(names)) == len(TOOLS)
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in names)
    second = serve([call(name) for name in names[-3:]], "done")
    await agent_on(second, mcp_servers=plain()).run("Go.")
    assert second.requests[1].results == [f"ran {name}" for name in list(TOOLS)[-3:]]


async def test_names_that_clash_get_their_servers_name_and_the_users_own_tool_keeps_its_own(serve, agent_on):
    def echo(text: str) -> str:
        """Repeat."""
        return f"own {text}"

    servers = [plain(name=name, env={"WHO": f"{name} "}, tools=["echo"]) for name in ("one", "two")]
    provider = serve([call(name, {"text": "hi"}) for name in ("echo", "one_echo", "two_echo")], "done")
    await agent_on(provider, tools=[echo], mcp_servers=servers).run("Go.")
    assert provider.requests[1].results == ["own hi", "one hi", "two hi"]


async def test_results_of_every_kind_become_text(serve_any, agent_on):
    provider = serve_any([call("media"), call("structured"), call("refuse"), call("echo")], "done")
    result = await agent_on(provider, mcp_servers=plain()).run("Go.")
    assert provider.requests[1].results == [
        "[image of type image/png, not shown]\na note\n[binary resource note://2, not shown]\n[link to third: note://3]"
        "\n[file file.gif]",
        '{"total": 3}',
        "Refused: No such order.",
        'Error: echo was not run. It needs "text". Call it again.',
    ]
    assert "data:image/gif;base64,R0lG" in str(provider.requests[1].body)
    assert sorted(noted("calls")) == ["media", "refuse", "structured"]
    assert result.outcome == "success"


@pytest.mark.parametrize(("name", "attempts"), [("fail_read", 3), ("fail_repeatable", 3), ("fail_write", 1)])
async def test_hints_decide_what_is_retried(serve, agent_on, name, attempts):
    result = await agent_on(serve(call(name), "done"), mcp_servers=plain()).run("Go.")
    assert noted("calls") == [name] * attempts
    assert (result.outcome, result.blame) == ("partial", "tool")


async def test_a_read_sees_the_idempotent_write_before_it(serve, agent_on):
    provider = serve([call("set"), call("get")], "done")
    await agent_on(provider, mcp_servers=plain()).run("Go.")
    assert provider.requests[1].results == ["ran set", "new"]


async def test_approval_holds_back_all_but_the_tools_that_only_read(serve, agent_on):
    provider = serve(call("get"), [call("set"), call("send")], "done")
    agent = agent_on(provider, mcp_servers=plain(approval=True))
    paused = await agent.run("Go.")
    assert (paused.outcome, len(paused.pending), noted("calls")) == ("paused", 2, ["get"])
    agent.approve(paused.run_id)
    assert (await agent.resume(paused.run_id)).outcome == "success"
    assert noted("calls") == ["get", "set", "send"]


async def test_the_trace_goes_on_in_the_server(serve, agent_on, observed):
    provider = serve(call("meta"), "done")
    result = await agent_on(provider, mcp_servers=plain()).run("Go.")
    _, trace, parent, _ = json.loads(provider.requests[1].results[0])["traceparent"].split("-")
    assert (trace, int(parent, 16)) == (result.trace_id, observed.spans("execute_tool")[0].context.span_id)
    assert observed.total("harness_tool_calls_total", tool="meta", status="ok") == 1


async def test_secrets_stay_out_of_the_record_and_ours_stay_away_from_the_server(
    serve, agent_on, observed, home, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-servers")
    server = plain(env={"LOGIN": "opensesame-4711", "TZ": "Europe/Lisbon"})
    asked = [call("variable", {"name": name}) for name in ("LOGIN", "TZ", "OPENAI_API_KEY")]
    provider = serve([*asked, call("fail_write")], "done")
    result = await agent_on(provider, mcp_servers=server).run("Go.")
    assert provider.requests[1].results[1:] == [
        "Europe/Lisbon",
        "unset",
        "Error: fail_write failed with MCPError: the store is down [redacted]",
    ]
    assert events(result.run_id)
    assert b"Europe/Lisbon" in journal_bytes(home)
    assert "opensesame" not in f"{journal_bytes(home)} {span_text(observed.spans())} {server}"


async def test_a_tool_with_a_bad_schema_works_and_so_do_the_others(serve, agent_on):
    odd = [f"odd{index}" for index in range(len(SLOPPY))]
    provider = serve([*map(call, odd), call("echo", {"text": 5}), call("echo", {"text": {}})], "done")
    await agent_on(provider, mcp_servers=plain("sloppy")).run("Go.")
    assert provider.requests[1].results == [
        *(f"ran {name}" for name in odd),
        "5",
        "Error: echo was not run. text: {} is not of type 'string'. Call it again.",
    ]


async def test_a_server_can_declare_which_of_its_errors_are_failures(serve, agent_on):
    provider = serve([call("refuse"), call("echo", {"text": "hi"})], "done")
    result = await agent_on(provider, mcp_servers={"mcpServers": {"plain": entry(fails="^No such")}}).run("Go.")
    assert provider.requests[1].results == ["Error: refuse failed: No such order.", "hi"]
    assert {each.error for each in events(result.run_id, "execute_tool")} == {"", "declared_failure"}


async def test_the_fingerprint_covers_a_servers_tools_and_there_is_none_without_them(serve, agent_on, observed):
    found = []
    for tools in (["echo"], ["echo", "get"], ["absent"]):
        result = await agent_on(serve("done"), mcp_servers=plain(tools=tools)).run("Go.")
        found.append(the_journal().get(result.run_id).fingerprint)
        assert found[-1] == events(result.run_id, "start")[0].fingerprint
    assert (len(set(found)), found[-1]) == (3, "")
    assert observed.total("harness_variant_last_start_seconds", fingerprint="") == 0
