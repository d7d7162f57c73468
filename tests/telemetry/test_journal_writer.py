"""The thread that commits a journal's events wakes when something is due, and only then."""

import asyncio
import threading
import time

import pytest

from harness import Agent
from harness.testing import ScriptedModel, call
from harness_telemetry.journal import writer
from harness_telemetry.vocabulary import Labels
from support.cli import wait_for
from support.telemetry import the_journal

BEAT_SECONDS = 0.01


@pytest.fixture(autouse=True)
def quick_heartbeats(monkeypatch):
    monkeypatch.setattr(writer, "HEARTBEAT_SECONDS", BEAT_SECONDS)


def is_asleep(thread):
    """Whether it uses no processor time while many heartbeats would fall due."""
    clock = time.pthread_getcpuclockid(thread.ident)
    used = time.clock_gettime_ns(clock)
    time.sleep(20 * BEAT_SECONDS)
    return time.clock_gettime_ns(clock) == used


@pytest.mark.skipif(not hasattr(time, "pthread_getcpuclockid"), reason="threads have no clocks of their own here")
def test_it_sleeps_between_runs_until_there_is_a_loss_to_store():
    earlier = set(threading.enumerate())
    Agent(ScriptedModel("Done.")).run_sync("Go.")
    (thread,) = (each for each in set(threading.enumerate()) - earlier if each.name == "harness-journal")
    wait_for(lambda: is_asleep(thread))

    the_journal().writer.note_loss(Labels("agent", "default", "live"), "spans", 3)
    wait_for(lambda: the_journal().database.query("SELECT sink, total FROM losses") == [("spans", 3)])
    wait_for(lambda: is_asleep(thread))


async def test_a_run_that_records_nothing_for_a_while_keeps_its_heartbeat():
    beats = set()

    def has_beaten_thrice():
        if run := the_journal().get("quiet"):
            beats.add(run.heartbeat)
        return len(beats) > 3

    async def linger() -> str:
        """Takes its time."""
        await asyncio.to_thread(wait_for, has_beaten_thrice)
        return "Here."

    await Agent(ScriptedModel(call("linger"), "Done."), tools=[linger]).run("Go.", run_id="quiet")

    assert len(beats) > 3
