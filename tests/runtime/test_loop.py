"""Every way in which a run ends."""

import asyncio
import itertools
import threading

import pytest

from harness import tool
from support.provider import call, refusal
from support.telemetry import events, lookup, the_journal


@pytest.fixture
def ending(observed):
    """A run's outcome, reason and blame, after checking that the sinks agree on exactly one termination."""

    def of(run_id):
        (terminated,), root = events(run_id, "terminate"), events(run_id)[-1]
        (span,) = observed.spans("terminate")
        words = {"reason": terminated.reason, "blame": terminated.blame}
        assert {word: span.attributes[f"harness.{word}"] for word in words} == words
        assert (root.reason, root.blame) == (terminated.reason, terminated.blame)
        assert observed.total("harness_terminations_total", **words) == 1
        assert observed.total("harness_terminations_total") == 1
        assert observed.total("harness_tasks_total", outcome=root.outcome) == 1
        assert observed.total("harness_tasks_in_flight") == 0
        assert the_journal().get(run_id).outcome == root.outcome
        return root.outcome, root.reason, root.blame

    return of


def asking(keys):
    """A model that looks these keys up, one a step, and then answers."""
    keys = iter(keys)

    def reply(request):
        if "tools" not in request or request.get("tool_choice") == "none":
            return "What I have so far."
        key = next(keys, None)
        return call("lookup", {"key": key}) if key else "Done."

    return reply


@pytest.mark.parametrize("stream", [False, True])
async def test_an_answer_ends_the_run(serve, agent_on, ending, stream):
    provider = serve(call("lookup", {"key": "a"}), lambda request: f"It is {request.results[0]}.")
    result = await agent_on(provider, tools=[lookup], model={"stream": stream}).run("Go.")

    assert ending(result.run_id) == (result.outcome, result.reason, result.blame) == ("success", "answered", "none")
    assert (result.output, result.steps) == ("It is value of a.", 2)
    assert (result.usage.model_calls, result.usage.tool_calls, result.usage.output_tokens) == (2, 1, 14)


async def test_an_answer_over_an_unrecovered_crash_is_partial_and_names_the_evidence(serve, agent_on, ending):
    result = await agent_on(serve(asking(["crash"])), tools=[lookup]).run("Go.")

    assert ending(result.run_id) == ("partial", "answered", "tool")
    assert events(result.run_id)[-1].evidence == events(result.run_id, "execute_tool")[0].seq


@pytest.mark.parametrize("keys", [["crash", "a"], ["missing"]])
async def test_a_recovered_crash_or_a_refusal_spoils_nothing(serve, agent_on, ending, keys):
    result = await agent_on(serve(asking(keys)), tools=[lookup]).run("Go.")

    assert ending(result.run_id) == ("success", "answered", "none")


async def test_the_step_limit_asks_once_for_what_there_is(serve, agent_on, ending):
    result = await agent_on(serve(asking("abcdef")), tools=[lookup], policy={"max_steps": 3}).run("Go.")

    assert ending(result.run_id) == ("partial", "max_steps", "harness")
    assert (result.output, result.steps, result.usage.tool_calls) == ("What I have so far.", 3, 3)
    assert [(chat.purpose, chat.offers_tools) for chat in events(result.run_id, "chat")] == [
        *[("act", True)] * 3,
        ("wrap_up", False),
    ]


@pytest.mark.parametrize(("policy", "asides"), [({}, 1), ({"reflect": "periodic", "reflect_every": 1}, 2)])
async def test_a_model_that_copies_its_calls_without_tools_is_asked_from_a_record(serve, agent_on, policy, asides):
    def reply(request):
        if "tools" in request:
            return call("lookup", {"key": f"key-{len(request.results)}"})
        return '<tool_call>{"name": "lookup"}</tool_call>' if request.results else "What I have so far."

    provider = serve(reply)
    agent = agent_on(provider, tools=[lookup], instructions="Be brief.", policy={"max_steps": 2, **policy})
    result = await agent.run("Find it.")

    assert (result.output, result.outcome) == ("What I have so far.", "partial")
    assert [chat.status for chat in events(result.run_id, "chat") if chat.purpose != "act"] == ["markup", "ok"] * asides
    system, record = (each["content"] for each in provider.requests[-1]["messages"])
    assert system == "Be brief."
    assert all(text in record for text in ["Find it.", *provider.requests[-2].results])


async def test_a_known_result_beside_new_mistakes_is_not_steady_progress(serve, agent_on, ending):
    steps = [[call("lookup", {"key": "a"}), call("lookup", {f"wrong{number}": 1})] for number in range(4)]
    result = await agent_on(serve(*steps), tools=[lookup], policy={"max_steps": 4}).run("Go.")

    assert ending(result.run_id) == ("partial", "max_steps", "unknown")


async def test_an_answer_on_the_last_step_is_a_success(serve, agent_on, ending):
    result = await agent_on(serve(asking("ab")), tools=[lookup], policy={"max_steps": 3}).run("Go.")

    assert ending(result.run_id) == ("success", "answered", "none")


@pytest.mark.parametrize("cycle", ["a", "ab", "abc", "abcd"])
async def test_row_32_a_cycle_is_warned_about_and_then_stopped(serve, agent_on, ending, cycle):
    provider = serve(asking(itertools.cycle(cycle)))
    result = await agent_on(provider, tools=[lookup], policy={"max_steps": 40}).run("Go.")

    assert ending(result.run_id) == ("partial", "stuck", "model")
    (warning,) = (event for event in events(result.run_id, "warn") if event.about == "stuck")
    assert warning.step < result.steps < 40


async def test_row_32_order_and_spacing_of_arguments_hide_no_cycle(serve, agent_on, ending):
    @tool(idempotent=True)
    async def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    spellings = [call("add", f'{{"a":{" " * n}1,"b":2}}' if n % 2 else f'{{"b":{" " * n}2,"a":1}}') for n in range(15)]
    result = await agent_on(serve(*spellings), tools=[add]).run("Go.")

    assert ending(result.run_id) == ("partial", "stuck", "model")


async def test_row_32_a_call_whose_result_changes_is_no_cycle(serve, agent_on, ending):
    pages = itertools.count()

    async def next_page() -> str:
        """Read on."""
        return f"page {next(pages)}"

    result = await agent_on(serve(*[call("next_page")] * 10, "Done."), tools=[next_page]).run("Go.")

    assert ending(result.run_id) == ("success", "answered", "none")
    assert events(result.run_id, "warn") == []


async def test_a_cycle_of_crashes_is_the_tools_fault(serve, agent_on, ending):
    result = await agent_on(serve(asking(itertools.repeat("crash"))), tools=[lookup]).run("Go.")

    assert ending(result.run_id) == ("partial", "stuck", "tool")


async def test_a_model_that_stays_down_ends_the_run_without_raising(serve, agent_on, ending):
    provider = serve(refusal(503, "Overloaded."))
    result = await agent_on(provider, policy={"model_retries": 2}).run("Go.")

    assert ending(result.run_id) == ("failure", "model_error", "system")
    assert len(provider.requests) == 3


@pytest.fixture(params=["chat", "execute_tool", "retry"])
def stalled(request, serve):
    """A provider and a tool with which a run stalls inside one kind of operation, and a signal that it has."""
    reached, released = threading.Event(), threading.Event()

    @tool(timeout=60)
    async def wait() -> str:
        """Wait."""
        reached.set()
        await asyncio.sleep(60)
        return "waited"

    def reply(_):
        if reached.is_set():
            return "What I have so far."
        if request.param == "execute_tool":
            return call("wait")
        reached.set()
        if request.param == "retry":
            return refusal(429, "Slow down.", headers={"retry-after": "20"})
        released.wait()
        return "Too late."

    yield request.param, serve(reply), wait, reached
    released.set()


@pytest.mark.parametrize("stalled", ["chat", "execute_tool"], indirect=True)
async def test_the_deadline_interrupts_whatever_is_under_way(agent_on, ending, stalled):
    kind, provider, wait, _ = stalled
    result = await agent_on(provider, tools=[wait], policy={"deadline_seconds": 1}).run("Go.")

    assert ending(result.run_id)[:2] == ("partial", "timeout")
    assert result.output == "What I have so far."
    assert events(result.run_id, kind)[0].status != "ok"


async def test_cancellation_is_recorded_and_then_propagates(agent_on, observed, ending, stalled):
    kind, provider, wait, reached = stalled
    run = asyncio.create_task(agent_on(provider, tools=[wait]).run("Go.", run_id="mine"))
    await asyncio.to_thread(reached.wait, 30)
    while kind == "retry" and not observed.spans("chat"):
        await asyncio.sleep(0.01)
    run.cancel()

    with pytest.raises(asyncio.CancelledError):
        await run
    assert ending("mine") == ("cancelled", "cancelled", "none")
    assert len(observed.spans(kind)) == len(provider.requests) == 1
    ids = {span.context.span_id for span in observed.spans()}
    assert all(span.parent.span_id in ids for span in observed.spans() if span.parent)


async def test_a_callers_timeout_stays_the_callers(serve, agent_on, ending):
    async def expire() -> str:
        """Outlast the caller's patience."""
        patience.reschedule(0)
        await asyncio.sleep(60)
        return "waited"

    with pytest.raises(TimeoutError):
        async with asyncio.timeout(None) as patience:
            await agent_on(serve(call("expire")), tools=[expire]).run("Go.", run_id="mine")
    assert ending("mine") == ("cancelled", "cancelled", "none")


def test_run_sync_can_be_called_again_and_again(serve, agent_on):
    agent = agent_on(serve("One.", "Two."))

    assert [agent.run_sync("Go.").output for _ in range(2)] == ["One.", "Two."]


async def test_run_sync_works_inside_a_running_loop(serve, agent_on, ending):
    result = agent_on(serve(asking("a")), tools=[lookup]).run_sync("Go.")

    assert (result.output, ending(result.run_id)) == ("Done.", ("success", "answered", "none"))
