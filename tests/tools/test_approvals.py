import os
import pty
from pathlib import Path

import pytest
from inline_snapshot import snapshot

from harness import UsageError, tool
from harness.analysis.replay import replay
from support.cli import finish, harness, on, started
from support.provider import call
from support.spans import span_tree
from support.telemetry import the_journal

TOOLS = '''
from harness import tool

@tool(approval=True)
def refund(amount: int) -> str:
    """Refund."""
    with open("refunded", "a") as file:
        print(amount, file=file)
    return "refunded"
'''


def echo(request):
    return " | ".join(request.results)


@pytest.fixture
def refunds():
    made = []

    async def refund(amount: int, note: str = "") -> str:
        """Refund."""
        made.append(amount)
        return "refunded"

    return made, tool(refund, approval=lambda amount: amount > 100)


async def test_a_rule_pauses_the_reply_until_each_call_is_decided(serve, agent_on, observed, refunds):
    made, refund = refunds
    provider = serve([call("refund", {"amount": amount}) for amount in (500, 5, 900)], echo)
    agent = agent_on(provider, tools=[refund])

    paused = await agent.run("Refund.", run_id="r")
    assert (paused.outcome, paused.reason, paused.blame, made) == ("paused", "approval", "none", [])
    assert [each.arguments for each in paused.pending] == ['{"amount": 500}', '{"amount": 900}']
    agent.approve("r", call=paused.pending[0].call)
    assert ((await agent.resume("r")).pending, made) == (paused.pending[1:], [])
    assert observed.total("harness_tasks_total") == 0
    agent.deny("r", "Too much.")
    done = await agent.resume("r")

    assert (done.outcome, made, len(provider.requests)) == ("success", [500, 5], 2)
    assert done.output.endswith("the user denied it. The reason: Too much.")
    assert observed.total("harness_tasks_total") == 1
    assert observed.total("harness_approvals_total") == 4
    assert span_tree(observed.spans()) == snapshot("""\
invoke_agent agent outcome=paused reason=approval
  step
    chat scripted
    approval status=requested tool=refund (x2)
  terminate reason=approval
  approval status=approved tool=refund
invoke_agent agent resumed=True outcome=paused reason=approval
  step
  terminate reason=approval
  approval status=denied tool=refund
invoke_agent agent resumed=True outcome=success reason=answered
  step
    execute_tool refund status=denied
    execute_tool refund (x2)
  step
    chat scripted
  terminate reason=answered
""")
    assert await replay(the_journal().get("r"), [], the_journal().events("r")) is None
    with pytest.raises(UsageError, match="not waiting"):
        agent.approve("r")


async def test_a_call_whose_secret_was_redacted_does_not_run_without_it(serve, agent_on, refunds):
    made, refund = refunds
    provider = serve(call("refund", {"amount": 500, "note": "sk-abcdefgh12345678ABCDEFGH"}), echo)
    agent = agent_on(provider, tools=[refund])
    agent.approve((await agent.run("Refund.", run_id="r")).run_id)
    assert ("held a secret" in (await agent.resume("r")).output, made) == (True, [])


def test_another_process_approves(serve):
    Path("tools.py").write_text(TOOLS)
    paused = harness("run", "Go.", *on(serve(call("refund", {"amount": 7}), echo)), "--tools", "tools.py")
    assert (paused.status, "harness approve" in paused.err, Path("refunded").exists()) == (1, True, False)
    assert (harness("approve", "last").out, Path("refunded").read_text()) == ("refunded\n", "7\n")
    assert "not waiting" in harness("approve", "last").complaint


@pytest.mark.parametrize(("typed", "told"), [(b"y\n", "refunded"), (b"\n", "denied")])
def test_a_terminal_asks(serve, typed, told):
    Path("tools.py").write_text(TOOLS)
    screen, terminal = pty.openpty()
    flags = *on(serve(call("refund", {"amount": 7}), echo)), "--tools", "tools.py"
    with started("run", "Go.", *flags, stdin=terminal, stderr=terminal) as process:
        shown = b""
        while b"[y/N]" not in shown:
            shown += os.read(screen, 65536)
        os.write(screen, typed)
        done = finish(process, None)
    assert b'Allow refund {"amount": 7}?' in shown
    assert (done.status, told in done.out) == (0, True)
