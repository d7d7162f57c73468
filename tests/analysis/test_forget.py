import pytest

from harness import UsageError, score
from harness.agent import router_of
from harness.analysis.find import find_run
from harness.analysis.fork import Point, fork
from support.cli import harness
from support.exporter import serving
from support.pages import pager, reading
from support.provider import call
from support.telemetry import journal_bytes

PRIVATE = "quixotic-marmalade"


@pytest.mark.parametrize("what", [["first"], ["--conversation", f"{PRIVATE}-talk"], ["--user", f"{PRIVATE}-user"]])
async def test_no_byte_is_left_and_no_counter_falls(serve, agent_on, home, what):
    helper = agent_on(serve(f"About {PRIVATE}."), name="helper")

    async def ask() -> str:
        """Ask the helper."""
        raise RuntimeError((await helper.run(PRIVATE)).output)

    pages = reading(8, aside=f"The user spoke of {PRIVATE} at length.")
    provider = serve(lambda request: call("ask") if len(provider.requests) == 1 else pages(request))
    agent = agent_on(provider, tools=[pager(), ask], model={"context_window": 1500}, policy={"mask": False})
    who = {"user": f"{PRIVATE}-user", "conversation": f"{PRIVATE}-talk", "tags": [PRIVATE]}
    await agent.run(f"{PRIVATE} " * 20, run_id="first", **who)
    score("first", False, comment=PRIVATE)
    await agent.run("Go on.", **who)
    await fork(router_of(agent).first, Point.before_step(find_run("first"), 7), "fork", {})
    await agent_on(serve("Another's answer.")).run("Another's task.", run_id="other")

    with serving() as served:
        counters = served.total("harness_tasks_total"), served.total("harness_context_compressions_total")
        assert min(counters) > 0
        assert PRIVATE.encode() in journal_bytes(home)
        done = harness("forget", *what)
        assert "Erased the content of 4 runs" in done.out
        assert "cannot reach" in done.out
        assert PRIVATE.encode() not in journal_bytes(home) + b"".join(p.read_bytes() for p in home.glob("*.log"))
        assert counters == (served.total("harness_tasks_total"), served.total("harness_context_compressions_total"))
    assert "erased" in harness("show", "first").out
    assert (await agent.resume("other")).output == "Another's answer."
    with pytest.raises(UsageError, match="erased"):
        await agent.resume("first")
