import asyncio
import threading

import pytest

from harness import Agent, UsageError
from harness.runtime import start
from harness.testing import ScriptedModel
from support.cli import harness, on
from support.pages import pager, reading
from support.provider import Say


def said(request):
    return [each["content"] for each in request["messages"]]


def test_a_conversation_goes_on_in_another_process(serve):
    provider = serve("One.", "Two.", "Three.")
    chatted = harness("chat", *on(provider), "--conversation", "c1", stdin=b"First?\n\nSecond?\n")
    assert (chatted.status, chatted.out) == (0, "One.\nTwo.\n")
    assert harness("run", "Third?", *on(provider), "--conversation", "c1").out == "Three.\n"
    assert said(provider.requests[-1]) == ["First?", "One.", "Second?", "Two.", "Third?"]


async def test_conversations_are_apart_and_each_task_has_its_own_totals(serve, agent_on):
    provider = serve("Yes.")
    agent = agent_on(provider)
    results = [await agent.run(task, conversation=name) for name, task in ["aA", "bB", "aC"]]
    assert said(provider.requests[-1]) == ["A", "Yes.", "C"]
    assert {(each.steps, each.usage.model_calls) for each in results} == {(1, 1)}


async def test_what_was_said_at_a_limit_is_part_of_the_conversation(serve, agent_on):
    provider = serve(reading(1, aside="Half of it."))
    agent = agent_on(provider, tools=[pager(words=1)], policy={"max_steps": 1})
    for task in ("First?", "Second?"):
        await agent.run(task, conversation="c")
    assert said(provider.requests[-1])[-2:] == ["Half of it.", "Second?"]


async def test_two_tasks_at_once_do_not_split_a_conversation(serve, agent_on):
    agent = agent_on(serve(Say("Yes.", delay=0.3)))
    ends = await asyncio.gather(*(agent.run("Go.", conversation="c") for _ in range(2)), return_exceptions=True)
    assert ["busy" in str(each) for each in ends if isinstance(each, UsageError)] == [True]


async def test_a_conversation_needs_the_journal(serve, agent_on):
    with pytest.raises(UsageError, match="journal"):
        await agent_on(serve("Yes."), journal="off").run("Go.", conversation="c")


@pytest.mark.parametrize("is_a_race", [False, True])
async def test_a_turn_waits_for_the_claim_of_one_that_was_cancelled_twice(monkeypatch, is_a_race):
    reserve = start.reserve
    has_begun, has_rival, has_reserved, may_return = (threading.Event() for _ in range(4))

    def slow(journal, row, parent):
        if row.task != "First.":
            has_rival.set()
            has_reserved.wait(10)
            return reserve(journal, row, parent)
        if is_a_race:
            has_begun.set()
            has_rival.wait(10)
        log = reserve(journal, row, parent)
        has_begun.set()
        has_reserved.set()
        may_return.wait(10)
        return log

    monkeypatch.setattr(start, "reserve", slow)
    agent = Agent(ScriptedModel(lambda prompt: "Done."))
    first = asyncio.create_task(agent.run("First.", conversation="c"))
    await asyncio.to_thread(has_begun.wait)
    while first.cancel():
        await asyncio.sleep(0)
    asyncio.get_running_loop().call_later(0.3, may_return.set)
    assert (await agent.run("Second.", conversation="c")).output == "Done."
