"""Servers that do not start, die or hang, and what is left when a run ends."""

import asyncio

import pytest
from plain import noted, plain, survivors, until

from harness import McpServer
from support.provider import call
from support.services import free_port
from support.telemetry import the_journal


async def test_row49_two_servers_and_their_children_are_gone_after_a_run_is_cancelled_twice(serve, agent_on, caplog):
    servers = [plain(name="one", tools=["spawn"]), plain("stubborn", name="two", tools=["hang"])]
    agent = agent_on(serve(call("spawn"), call("hang")), mcp_servers=servers)
    running = asyncio.create_task(agent.run("Go.", run_id="r"))
    await until(lambda: "hang" in noted("calls"))
    assert len(survivors()) == 5
    running.cancel()
    await until(lambda: the_journal().get("r").outcome == "cancelled")
    assert running.cancel()  # during the clean-up
    with pytest.raises(asyncio.CancelledError):
        await running
    assert (survivors(), caplog.text) == ([], "")


async def test_row49_runs_at_once_have_servers_of_their_own_and_the_first_may_close_first(serve, agent_on):
    first_has_ended = asyncio.Event()

    async def wait() -> None:
        """Wait."""
        await first_has_ended.wait()

    late = serve(call("wait"), call("echo", {"text": "still here"}), "done")
    first = asyncio.create_task(agent_on(serve(call("spawn"), "done"), mcp_servers=plain()).run("Go."))
    second = asyncio.create_task(agent_on(late, tools=[wait], mcp_servers=plain()).run("Go."))
    assert (await first).outcome == "success"
    first_has_ended.set()
    assert (await second).outcome == "success"
    assert late.requests[2].results[-1] == "still here"
    assert (len(noted("pids")), survivors()) == (5, [])


async def test_cancelling_while_a_server_starts_is_recorded(serve, agent_on):
    running = asyncio.create_task(agent_on(serve(), mcp_servers=plain("mute")).run("Go.", run_id="r"))
    await until(lambda: noted("pids"))
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert (the_journal().get("r").outcome, survivors()) == ("cancelled", [])


@pytest.mark.parametrize(
    ("server", "words"),
    [
        (lambda: McpServer("plain", command="no-such-program -y"), "was not found (its arguments belong in args)"),
        (lambda: plain(cwd="nowhere"), "there is no folder nowhere"),
        (lambda: plain("broken", env={"LOGIN": "hunter2-hunter2"}), "exited. Its last output: cannot log in with [red"),
        (lambda: plain("mute", start_timeout=0.2), "no answer in 0.2 s"),
        (lambda: plain("endless"), "more than 200 pages"),
        (lambda: plain(tools=["ecko"]), "no tool 'ecko'. Did you mean 'echo'?"),
        (lambda: McpServer("plain", url=f"http://127.0.0.1:{free_port()}/mcp"), "cannot be reached"),
    ],
)
async def test_a_server_that_does_not_start_ends_the_run_with_the_cause(serve, agent_on, observed, server, words):
    provider = serve()
    result = await agent_on(provider, mcp_servers=[plain(name="sound"), server()]).run("Go.")
    assert (result.outcome, result.reason, result.blame, provider.requests) == ("failure", "system_error", "tool", [])
    cause = observed.spans("invoke_agent")[0].status.description
    assert "The MCP server plain did not start: " in cause
    assert words in cause
    assert not the_journal().get(result.run_id).alive
    assert not (noted("pids") and survivors())


async def test_a_run_whose_server_fails_on_resume_can_be_resumed_again(serve, agent_on):
    provider = serve(call("send"), "done")
    agent = agent_on(provider, mcp_servers=plain(approval=True))
    run_id = (await agent.run("Go.")).run_id
    agent.approve(run_id)
    assert (await agent.replace(mcp_servers=plain("broken")).resume(run_id)).reason == "system_error"
    assert (await agent.resume(run_id)).outcome == "success"
    assert provider.requests[1].results == ["ran send"]


async def test_a_server_that_dies_is_a_tool_failure(serve, agent_on):
    provider = serve(call("die"), call("get"), "done")
    result = await agent_on(provider, mcp_servers=plain()).run("Go.")
    died, after = provider.requests[2].results
    assert died.endswith("is lost. The call may have taken effect. Its last output: out of memory")
    assert "The connection to the MCP server plain is lost." in after
    assert (result.outcome, result.blame) == ("partial", "tool")


async def test_a_server_that_hangs_is_a_tool_failure_and_still_takes_other_calls(serve, agent_on):
    provider = serve(call("hang"), call("get"), "done")
    result = await agent_on(provider, mcp_servers=plain(timeout=1)).run("Go.")
    hung, after = provider.requests[2].results
    assert (hung.split(".")[0], after) == ("Error: hang timed out after 1 s", "old")
    assert (result.outcome, result.blame, survivors()) == ("partial", "tool", [])
