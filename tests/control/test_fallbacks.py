import asyncio

from inline_snapshot import snapshot

from harness import Model, tool
from support.pages import pager, reading
from support.provider import call, refusal
from support.spans import span_tree
from support.telemetry import lookup
from support.watched import watch


async def mirror(key: str) -> str:
    """Look a key up in the mirror."""
    return f"mirrored {key}"


async def test_another_tool_stands_in_and_the_model_reads_one_result(serve, agent_on, observed):
    provider = serve(call("lookup", {"key": "crash"}), "Done.")
    run = await watch(agent_on(provider, tools=[tool(lookup, fallback=mirror)]))
    assert (provider.requests[1].results, run.result.outcome) == (["mirrored crash"], "success")
    assert observed.total("harness_fallbacks_total", remedy="tool") == 1
    assert span_tree(observed.spans()) == snapshot("""\
invoke_agent agent outcome=success reason=answered
  step
    chat scripted
    execute_tool lookup status=error ERROR(RuntimeError)
      retry target=tool cause=error (x2)
    fallback target=tool source=lookup remedy=tool substitute=mirror
      execute_tool mirror
  step
    chat scripted
  terminate reason=answered
""")


async def test_an_instruction_stands_in_and_the_result_is_partial(serve, agent_on, observed):
    provider = serve(call("lookup", {"key": "crash"}), "Done.")
    run = await watch(agent_on(provider, tools=[tool(lookup, fallback="Answer from your own knowledge.")]))
    assert "own knowledge" in provider.requests[1].results[0]
    assert run.ending == ("partial", "answered", "tool")
    assert span_tree(observed.spans()) == snapshot("""\
invoke_agent agent outcome=partial reason=answered blame=tool ERROR(answered)
  step
    chat scripted
    execute_tool lookup status=error ERROR(RuntimeError)
      retry target=tool cause=error (x2)
    fallback target=tool source=lookup remedy=instruction
  step
    chat scripted
  terminate reason=answered blame=tool
""")


async def test_nothing_stands_in_for_a_write_that_may_have_happened(serve, agent_on):
    @tool(timeout=0.05, fallback=mirror)
    async def pay(key: str) -> str:
        """Pay."""
        await asyncio.sleep(5)

    run = await watch(agent_on(serve(call("pay", {"key": "a"}), "Done."), tools=[pay]))
    assert (run.statuses("execute_tool"), run.of("fallback")) == (["timeout"], [])


async def test_another_model_takes_over_with_its_own_window(serve, agent_on, observed):
    read = reading(12)
    first = serve(lambda request: read(request) if len(request.results) < 10 else refusal(402, "No balance"))
    second = serve(read, window=1500)
    spare = Model("spare", base_url=second.url, context_window=1500)
    run = await watch(agent_on(first, tools=[pager()], fallback_model=spare))
    assert (run.result.outcome, len(first.requests)) == ("success", 11)
    assert span_tree(observed.spans()) == snapshot("""\
invoke_agent agent outcome=success reason=answered
  step (x10)
    chat scripted
    execute_tool page
  step
    chat scripted status=quota ERROR(quota)
    fallback target=model source=scripted remedy=model substitute=spare
    warn about=context
    context.trim strategy=mask trigger=reduce_at
    context.compress trigger=reduce_at
      chat spare purpose=summarize
    chat spare
    execute_tool page
  step
    context.trim strategy=mask trigger=reduce_at
    context.compress trigger=reduce_at
      chat spare purpose=summarize
    chat spare
    execute_tool page
  step
    context.trim strategy=mask trigger=reduce_at
    chat spare
  terminate reason=answered
""")


async def test_at_a_limit_the_user_gets_what_there_is_even_if_the_model_fails(serve, agent_on):
    provider = serve(reading(5, refusal(500, "Down")))
    result = await agent_on(provider, tools=[pager(words=1)], policy={"max_steps": 2}).run("Go.")
    assert (result.outcome, len(provider.requests)) == ("partial", 3)
    assert "page-1 word" in result.output
