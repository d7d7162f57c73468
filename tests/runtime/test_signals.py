"""SIGTERM and Ctrl-C, wherever a run is."""

import asyncio
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from harness import Agent
from harness.testing import ScriptedModel, call
from support.telemetry import events, the_journal


def play(*arguments):
    command = [sys.executable, Path(__file__).with_name("signalled.py"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    endings = [[each.outcome for each in events(run.run_id, "invoke_agent")] for run in the_journal().runs()]
    return done.returncode, done.stdout.split(), endings[::-1]


@pytest.mark.parametrize(
    "how",
    [
        *(f"{scene} SIGTERM setup" for scene in ("daemon", "loop_in_thread", "pool", "open_pool", "loop")),
        *(f"{scene} SIGINT" for scene in ("thread", "pool", "to_thread", "loop")),
        "nested SIGTERM",
        "nested_blocking SIGTERM setup",
    ],
)
def test_no_write_begins_after_a_signal(how):
    status, runs = 143 if "SIGTERM" in how else -2, 2 if "nested" in how else 1
    assert play(*how.split()) == (status, ["pay"], [["cancelled"]] * runs)


def test_an_application_can_catch_the_exit_and_go_on():
    assert play("going_on", "SIGTERM", "setup") == (0, ["pay"] + ["later"] * 6, [["cancelled"], *[["success"]] * 2])


def test_an_applications_own_handler_may_exit():
    assert play("own_exit", "SIGTERM", "setup") == (7, ["pay"], [["cancelled"]])


def test_an_applications_own_handler_may_let_the_run_end():
    assert play("own_handler", "SIGTERM", "setup") == (0, ["pay"] * 3, [["success"]])


def test_run_sync_leaves_no_thread_or_descriptor():
    async def look() -> str:
        """Use the loop's own threads."""
        used.append(await asyncio.to_thread(threading.current_thread))
        return "seen"

    used, agent = [], Agent(ScriptedModel(lambda prompt: "Done." if prompt.results else call("look")), tools=[look])
    agent.run_sync("Go.")
    before = len(list(Path("/dev/fd").iterdir()))
    for _ in range(20):
        agent.run_sync("Go.")
        assert not used[-1].is_alive()
    assert len(list(Path("/dev/fd").iterdir())) <= before
