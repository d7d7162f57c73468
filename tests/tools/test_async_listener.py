"""An async `on_event` hears what a plain one hears."""

import asyncio

import pytest

from harness import Agent
from harness.runtime import listener
from harness.testing import ScriptedModel


def slow(heard):
    async def on_event(event):
        await asyncio.sleep(0.01 if event.seq == 1 else 0)
        heard.append(event.seq)

    return on_event


async def test_it_hears_every_event_in_order_before_the_run_returns():
    plain, heard = [], []
    await Agent(ScriptedModel("Hi.")).run("Go.", on_event=lambda event: plain.append(event.seq))
    await Agent(ScriptedModel("Hi.")).run("Go.", on_event=slow(heard))
    assert heard == plain != []


async def test_it_is_awaited_in_a_stream():
    heard = []
    items = [each async for each in Agent(ScriptedModel("Hi.")).stream("Go.", on_event=slow(heard))]
    assert heard == [each.seq for each in items if hasattr(each, "seq")] != []


@pytest.mark.parametrize("failure", [ValueError, asyncio.CancelledError])
async def test_each_failure_is_counted_and_the_run_goes_on(observed, failure):
    heard = []

    async def broken(event):
        heard.append(event)
        raise failure

    result = await Agent(ScriptedModel("Hi."), registry=observed.registry).run("Go.", on_event=broken)
    assert result.outcome == "success"
    assert observed.total("harness_telemetry_lost_total", sink="listener") == len(heard) > 1


async def test_one_that_hangs_does_not_hold_a_cancelled_run(observed, monkeypatch):
    monkeypatch.setattr(listener, "GRACE_SECONDS", 0.01)
    asked = asyncio.Event()

    async def hang(_):
        await asyncio.Event().wait()

    async def model(prompt):
        asked.set()
        await hang(prompt)

    run = asyncio.create_task(Agent(ScriptedModel(model), registry=observed.registry).run("Go.", on_event=hang))
    await asked.wait()
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert observed.total("harness_telemetry_lost_total", sink="listener") > 1
