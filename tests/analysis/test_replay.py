import asyncio
import json
import shutil
from pathlib import Path

import pytest

from harness import Model, Variant, tool
from harness.analysis.requests import request_of
from harness.state import State
from support import troubles
from support.cli import harness
from support.exporter import serving
from support.provider import Say, call, refusal
from support.replays import divergence
from support.telemetry import the_journal

FIXTURE = Path(__file__).with_name("journal-format-1.db")


@pytest.mark.parametrize("name", ["bare", "classic", "default"])
@pytest.mark.parametrize("window", [{}, {"context_window": 1800}])
async def test_requests_are_rebuilt_exactly_and_a_replay_is_identical(serve, agent_on, observed, name, window):
    provider = serve(*troubles.script()[name == "bare" :], window=2000)
    provider.script = [each for each in provider.script if each or name != "bare"]
    agent = agent_on(
        provider,
        model={"name": "deepseek-flash", "temperature": 0, "extra_body": {"seed": 7}, **window},
        variant=Variant.load(name).replace(retry_seconds=0),
        instructions="Be brief.",
        constraints=["No jokes."],
        tools=troubles.TOOLS,
        checks=[lambda answer: answer == "Right." or "Try harder."],
    )
    result = await agent.run("Book a seat.")
    recorded = len(observed.spans()), observed.total("harness_steps_total"), len(provider.requests)

    assert await divergence(result.run_id) is None
    assert recorded == (len(observed.spans()), observed.total("harness_steps_total"), len(provider.requests))
    assert rebuilt_requests(result.run_id) == provider.requests


def rebuilt_requests(run_id):
    state, bodies = State(), []
    for event in the_journal().events(run_id):
        if event.KIND == "chat":
            bodies.append(request_of(event, state).body())
        state.fold(event)
    return bodies


@tool(idempotent=True)
async def hang() -> str:
    """Never return."""
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("script", "policy", "reason"),
    [
        ([call("hang")], {"deadline_seconds": 0.5}, "timeout"),
        ([Say("Late.", delay=2)], {"deadline_seconds": 0.5}, "timeout"),
        ([refusal(429, "Wait.", headers={"retry-after": "3600"})], {}, "model_error"),
        ([call("page", {"number": 1})], {}, "stuck"),
        ([call("page", {"number": 1})], {"max_steps": 2}, "max_steps"),
        ([call("page", {"number": 1})], {"token_budget": 400}, "budget"),
    ],
)
async def test_every_way_of_ending_replays(serve, agent_on, script, policy, reason):
    result = await agent_on(serve(*script), tools=[hang, troubles.page], policy=policy).run("Go.")
    assert result.reason == reason
    assert await divergence(result.run_id) is None


async def test_a_cancelled_resumed_and_continued_run_replays(serve, agent_on):
    provider = serve(call("hang"), refusal(402, "Insufficient Balance"))
    agent = agent_on(provider, tools=[hang], fallback_model=Model("other", base_url=serve("Done.").url))
    task = asyncio.create_task(agent.run("Go.", run_id="first", conversation="c"))
    while not provider.requests:
        await asyncio.sleep(0.01)
    await asyncio.sleep(0.2)
    task.cancel()
    await asyncio.wait([task])
    assert (await agent.resume("first")).outcome == "success"
    second = await agent.run("And now?", conversation="c")
    assert (await divergence("first"), await divergence(second.run_id)) == (None, None)


async def test_a_change_shows_as_a_diff_at_its_first_step(serve, agent_on):
    provider = serve(call("page", {"number": 1}), call("page", {"number": 2}), "Done.")
    await agent_on(provider, tools=[troubles.page]).run("Read.")
    Path("tight.toml").write_text('result_cap = "fixed"')

    assert (harness("replay", "last").out, len(provider.requests)) == ("identical\n", 3)
    changed = harness("replay", "last", "--variant", "tight.toml")
    assert changed.status == 1
    assert "differs at step 3" in changed.out
    assert "\n+[Truncated" in changed.out
    assert harness("show", "last", "--step", 2, "--json").json["requests"] == [provider.requests[1]]


async def test_an_exported_run_replays_elsewhere_and_counts_nowhere(serve, agent_on, monkeypatch):
    agent = agent_on(serve(call("page", {"number": 1}), "Done."), tools=[troubles.page])
    await agent.run("The key is sk-abcdefgh12345678ABCDEFGH.", conversation="c", user="user-7731")
    result = await agent.run("And now?", conversation="c", user="user-7731")
    assert harness("export", "last", "-o", "run.json").status == 0
    assert not any(text in Path("run.json").read_text() for text in ("sk-abcdefgh", "user-7731"))

    monkeypatch.setenv("HARNESS_HOME", "elsewhere")
    assert harness("import", "run.json").out.strip() == result.run_id
    assert await divergence(result.run_id) is None
    with serving() as served:
        assert served.total("harness_tasks_total") == 0
    Path("newer.json").write_text(json.dumps({**json.loads(Path("run.json").read_text()), "traced_harness": 99}))
    assert "format 99" in harness("import", "newer.json").complaint
    Path("cut.json").write_text(Path("run.json").read_text()[:900])
    assert "damaged" in harness("import", "cut.json").complaint


async def test_a_journal_of_format_1_opens_whole(home, serve, agent_on):
    home.mkdir()
    shutil.copy(FIXTURE, home / "journal.db")

    runs = {run.run_id: run for run in the_journal().runs()}
    assert {name: run.outcome for name, run in runs.items()} == {
        "bare": "failure",
        "classic": "success",
        "default": "success",
        "fork": "success",
        "paused": "paused",
    }
    assert rebuilt_requests("default")[-1]["messages"][1] == {"role": "user", "content": "Book a seat."}
    assert [each.value for each in the_journal().events("default") if each.KIND == "check"][-1] == 5
    agent = agent_on(serve("Booked."), tools=[tool(troubles.book, approval=True)])
    agent.approve("paused")
    assert (await agent.resume("paused")).usage.tool_calls == 1
