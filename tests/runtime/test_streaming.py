import asyncio
import json
import logging
import threading
from contextlib import aclosing

import pytest

from harness import Result
from support.cli import finish, on, started
from support.provider import Raw, call, delta
from support.telemetry import lookup, the_journal


def halting(may_go_on):
    def frames():
        yield f"data: {json.dumps(delta(content='First'))}\n\n"
        may_go_on.wait(60)
        yield f"data: {json.dumps(delta('stop', content=' last'))}\n\n"

    return Raw(frames(), headers={"content-type": "text/event-stream"})


async def test_text_and_events_come_in_order_and_the_result_last(serve, agent_on):
    agent = agent_on(serve(call("lookup", {"key": "a"}), "The value is here."), tools=[lookup])
    *items, result = [item async for item in agent.stream("Go.")]

    assert [getattr(item, "KIND", item) for item in items] == [
        *("start", "chat", "execute_tool", "step"),
        *("The v", "alue ", "is he", "re."),
        *("chat", "step", "terminate", "invoke_agent"),
    ]
    assert isinstance(result, Result)
    assert (result.output, result.usage.model_calls) == ("The value is here.", 2)


@pytest.mark.parametrize("is_closed", [True, False])
async def test_leaving_early_cancels_the_run_and_detaches_nothing_wrongly(serve, agent_on, observed, caplog, is_closed):
    """Row 40."""
    may_go_on = threading.Event()
    agent = agent_on(serve(halting(may_go_on)))

    async def read_one_piece(items):
        async for item in items:
            if isinstance(item, str):
                break

    if is_closed:
        async with aclosing(agent.stream("Go.")) as items:
            await read_one_piece(items)
    else:
        await read_one_piece(agent.stream("Go."))
        while [run.outcome for run in the_journal().runs()] in ([], [""]):
            await asyncio.sleep(0.01)
    may_go_on.set()

    assert the_journal().find("last").outcome == "cancelled"
    assert len(observed.spans("terminate")) == len(observed.spans("invoke_agent")) == 1
    assert [each for each in caplog.records if each.levelno >= logging.WARNING] == []


def test_the_command_prints_the_answer_as_it_comes_and_once(serve):
    may_go_on = threading.Event()
    with started("run", "Go.", *on(serve(halting(may_go_on))), "--stream", bufsize=0) as process:
        assert process.stdout.read(5) == b"First"
        may_go_on.set()
        assert finish(process).out == " last\n"
