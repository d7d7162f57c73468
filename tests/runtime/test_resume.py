"""A child process runs a task with writes, and is killed at a seeded point."""

import asyncio
import json
import os
import random
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ToolContext, UsageError, tool
from support.cli import harness, on, started, wait_for
from support.exporter import serving
from support.provider import Say, call, refusal
from support.telemetry import events, the_journal

PAYMENTS = 4
VICTIMS = """
import json, os, signal, sys, time, aiohttp, psutil
from harness import Agent, Model, ToolContext, tool

def chance():
    global left
    left -= 1
    if not left:
        time.sleep(delay)
        os.kill(os.getpid(), signal.SIGKILL)

async def pay(number: int, context: ToolContext) -> str:
    "Pay."
    chance()
    with open(f"paid-{context.run_id}", "a") as file:
        print(number, file=file)
    chance()
    return f"paid {number}"

async def look() -> str:
    "Look."
    chance()
    return "seen"

for run_id, (left, delay) in json.loads(sys.argv[2]).items():
    if not os.fork():
        agent = Agent(Model("scripted", base_url=sys.argv[1]), tools=[pay, tool(look, idempotent=True)])
        agent.run_sync("Pay.", run_id=run_id, on_event=lambda event: chance())
        os._exit(0)
    os.wait()
"""


def payer(request):
    """Pays in pairs, never asks for a payment twice, and reports what it was told."""
    asked = sum(each["function"]["name"] == "pay" for m in request["messages"] for each in m.get("tool_calls", ()))
    if asked < PAYMENTS:
        return [call("pay", {"number": asked}), call("look"), call("pay", {"number": asked + 1})]
    return json.dumps([result for result in request.results if result != "seen"])


async def test_a_run_killed_at_any_point_ends_truthfully_and_repeats_no_write(serve, agent_on):
    provider, dice = serve(payer), random.Random(6)
    points = {f"run{n}": (n % 28 + 1, dice.choice([0, 0.002, 0.05])) for n in range(50)}
    subprocess.run([sys.executable, "-c", VICTIMS, provider.url, json.dumps(points)], check=True)

    async def pay(number: int) -> str:
        """Pay."""
        with ledger.open("a") as file:
            print(number, file=file)
        return f"paid {number}"

    agent, unknown = (
        agent_on(provider, tools=[pay, tool(lambda: "seen", name="look", description="Look.", idempotent=True)]),
        0,
    )
    for run_id in points:
        ledger = Path(f"paid-{run_id}")
        ledger.touch()
        assert not the_journal().get(run_id).outcome
        result = await (agent.resume(run_id) if the_journal().has_begun(run_id) else agent.run("Pay.", run_id=run_id))

        paid, told = list(map(int, ledger.read_text().split())), json.loads(result.output)
        assert len(paid) == len(set(paid)), run_id
        for number, words in zip(range(PAYMENTS), told, strict=True):
            assert "interrupted" in words or (number in paid) == (words == f"paid {number}"), run_id
        unknown += any("unknown" in words for words in told)
    assert 5 < unknown < 45
    with serving() as served:
        assert served.total("harness_tasks_total") == served.total("harness_tasks_total", outcome="success") == 50


async def test_an_outage_is_resumed_linked_and_counted_once(serve, agent_on, observed):
    keys = []

    async def order(context: ToolContext) -> str:
        """Order."""
        keys.append(context.idempotency_key)
        return "ordered"

    provider = serve(call("order"), refusal(402, "Insufficient Balance"), "Done.")
    agent = agent_on(provider, tools=[order])
    first = await agent.run("Order.")
    second, third = await agent.resume(first.run_id), await agent.resume(first.run_id)

    assert (first.blame, second.outcome, second.steps, len(keys), len(provider.requests)) == (
        "system",
        "success",
        2,
        1,
        3,
    )
    assert third == second
    old, new = observed.spans("invoke_agent")
    assert [link.context.span_id for link in new.links] == [old.context.span_id]
    assert (observed.total("harness_tasks_total"), observed.total("harness_resumes_total", outcome="success")) == (1, 1)


async def test_only_one_of_two_resumers_gets_the_run(serve, agent_on):
    provider = serve(refusal(402, "Insufficient Balance"), Say("Done.", delay=0.5))
    agent = agent_on(provider)
    run_id = (await agent.run("Go.")).run_id
    both = await asyncio.gather(agent.resume(run_id), agent.resume(run_id), return_exceptions=True)
    assert sorted(isinstance(each, UsageError) for each in both) == [False, True]
    assert len(provider.requests) == 2


def test_the_command_needs_no_flag_again_and_refuses_a_live_run(serve, tmp_path):
    Path("tools.py").write_text(
        'import pathlib, time\ndef send() -> str:\n    "Send."\n    pathlib.Path("sent").touch()\n    time.sleep(99)'
    )
    provider, key = serve(call("send"), lambda request: request.results[-1]), {"HARNESS_API_KEY": "a-secret-of-ours"}
    with started("run", "Send.", *on(provider), "--tools", "tools.py", "--run-id", "r", env=key) as process:
        wait_for(Path("sent").exists)
        assert "still under way" in harness("resume", "r").complaint
        process.kill()
    Path("sent").unlink()

    resumed = harness("resume", "r", "--json", "--debug", cwd=tmp_path.parent, env=key)
    assert (resumed.status, Path("sent").exists()) == (0, False)
    assert "outcome is unknown" in resumed.json["output"]
    assert "[user] #1\nSend." in resumed.err
    assert provider.headers[-1]["authorization"] == "Bearer a-secret-of-ours"
    assert "a-secret-of-ours" not in str(events("r"))
    assert harness("resume", "r", "--json").json == resumed.json


def test_a_full_disk_stops_the_write_and_harms_nothing_stored(serve, home):
    Path("tools.py").write_text(
        'import pathlib\nfrom harness import tool\n@tool(idempotent=True)\ndef read() -> str:\n    "Read."\n'
        '    return "word " * 400_000\n@tool\ndef send() -> None:\n    "Send."\n    pathlib.Path("sent").touch()'
    )
    assert harness("run", "Earlier.", *on(serve("Kept.")), "--run-id", "earlier").status == 0
    provider = serve(call("read"), call("send"), call("send"), "Done.")

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    with started("run", "Send.", *on(provider), "--tools", "tools.py", "--json", preexec_fn=fill_the_disk) as process:
        out, err = process.communicate(timeout=90)
    assert (json.loads(out)["blame"], Path("sent").exists()) == ("system", False)
    assert b"journal" in err
    assert b"Traceback" not in err
    assert harness("show", "earlier", "--json").json["output"] == "Kept."


@pytest.mark.parametrize("offset", [0, 4096])
def test_a_damaged_journal_is_named_and_left_as_it_is(serve, home, offset):
    flags = on(serve("Done."))
    harness("run", "Go.", *flags)
    harness("runs")
    with (home / "journal.db").open("r+b") as file:
        file.seek(offset)
        file.write(random.Random(0).randbytes(os.fstat(file.fileno()).st_size - offset))
    damaged = (home / "journal.db").read_bytes()
    assert "damaged" in harness("resume", "last").complaint
    assert (home / "journal.db").read_bytes() == damaged
