import pytest
from inline_snapshot import snapshot

from harness import Prices, ToolContext, tool
from support.provider import Say, call, refusal
from support.spans import span_tree
from support.telemetry import lookup, the_journal

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 80}}


async def test_an_agent_is_anothers_tool_in_the_same_trace_and_bill(serve, agent_on, observed):
    async def whose(context: ToolContext) -> str:
        """Say whose it is."""
        return f"{context.user} {context.deps}"

    priced = {"prices": Prices(10, 20, cached=1)}
    script = Say(calls=[call("whose")], usage=USAGE), lambda request: Say(request.results[0], usage=USAGE)
    inner = agent_on(serve(*script), name="clerk", tools=[whose], model=priced)
    script = Say(calls=[call("clerk", {"task": "Whose?"})], usage=USAGE), lambda r: Say(r.results[0], usage=USAGE)
    result = await agent_on(serve(*script), tools=[inner.as_tool()], model=priced).run("Go.", user="u1", deps="db")

    assert (result.output, result.usage.total_tokens) == ("u1 db", 440)
    assert result.usage.cost == pytest.approx(4 * (20 * 10 + 80 * 1 + 10 * 20) / 1e6)
    assert observed.total("harness_cost_usd_total") == pytest.approx(result.usage.cost)
    assert span_tree(observed.spans()) == snapshot("""\
invoke_agent agent outcome=success reason=answered
  step
    chat scripted
    execute_tool clerk
      invoke_agent clerk origin=nested outcome=success reason=answered
        step
          chat scripted
          execute_tool whose
        step
          chat scripted
        terminate reason=answered
  step
    chat scripted
  terminate reason=answered
""")
    assert {run.agent: run.origin for run in the_journal().runs()} == {"clerk": "nested", "agent": "live"}


async def test_the_callers_budget_stops_the_inner_agent(serve, agent_on):
    keys = iter(range(99))
    looping = serve(lambda request: call("lookup", {"key": str(next(keys))}) if "tools" in request else "So far.")
    inner = agent_on(looping, name="clerk", tools=[lookup])
    outer = agent_on(serve(call("clerk", {"task": "Go."})), tools=[inner.as_tool()], policy={"token_budget": 600})

    assert (await outer.run("Go.")).reason == "budget"
    assert [run.reason for run in the_journal().runs()] == ["budget", "budget"]
    assert len(looping.requests) < 6


async def test_an_inner_failure_is_a_tool_failure(serve, agent_on, observed):
    inner = agent_on(serve(refusal(401, "Bad key.")), name="clerk")
    result = await agent_on(serve(call("clerk", {"task": "Go."}), "Sorry."), tools=[inner.as_tool()]).run("Go.")
    assert (result.outcome, result.blame) == ("partial", "tool")
    assert "refused the key" in result.cause
    assert span_tree(observed.spans()) == snapshot("""\
invoke_agent agent outcome=partial reason=answered blame=tool ERROR(answered)
  step
    chat scripted
    execute_tool clerk status=error ERROR(RuntimeError)
      invoke_agent clerk origin=nested outcome=failure reason=model_error blame=system ERROR(model_error)
        step ERROR(auth)
          chat scripted status=auth ERROR(auth)
        terminate reason=model_error blame=system
  step
    chat scripted
  terminate reason=answered blame=tool
""")


async def test_a_money_budget_ends_a_run_and_cannot_be_kept_silently_without_a_price(serve, agent_on):
    script, policy = Say(calls=[call("look")], usage=USAGE), {"cost_budget": 0.15, "max_steps": 3}
    look = tool(lambda: "seen", name="look", description="Look.")

    result = await agent_on(serve(script), tools=[look], policy=policy, model={"prices": Prices(1000, 0)}).run("Go.")
    assert (result.reason, result.steps) == ("budget", 2)
    with pytest.warns(UserWarning, match="price of scripted is unknown"):
        assert (await agent_on(serve(script), tools=[look], policy=policy).run("Go.")).usage.cost is None
