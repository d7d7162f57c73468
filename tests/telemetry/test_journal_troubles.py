"""The journal's file under forks, locks, deletion and missing rights."""

import asyncio
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pytest

from harness import Agent, JournalError, Model, Variant
from harness.testing import ScriptedModel, call
from harness_telemetry.metrics_server.follower import Follower
from support.cli import COMMAND, finish, harness, on, started, wait_for
from support.services import binary
from support.telemetry import events, the_journal

FORKS = """
import os, sqlite3, sys, threading, time
from harness import Agent
from harness.testing import ScriptedModel

agent = Agent(ScriptedModel(lambda prompt: "Done."))
agent.run_sync("First.")
"""
BUSY_PARENT = """
import signal
def traffic():
    while True:
        agent.run_sync("Parent.")
threading.Thread(target=traffic, daemon=True).start()
for number in range(12):
    if not (child := os.fork()):
        signal.alarm(30)
        os._exit(agent.run_sync("Child.", run_id=f"child{number}").outcome != "success")
    assert os.waitpid(child, 0)[1] == 0
"""
DAEMON = """
read, write = os.pipe()
if os.fork():
    os.read(read, 1)
    sys.exit()
parent = os.getppid()
agent.run_sync("Child.", run_id="child0")
os.write(write, b"x")
while os.getppid() == parent:
    time.sleep(0.01)
agent.run_sync("Child.", run_id="child1")
os._exit(0)
"""


def children_in(home):
    with closing(sqlite3.connect(home / "journal.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return connection.execute("SELECT count(*) FROM runs WHERE task = 'Child.' AND outcome <> ''").fetchone()[0]


@pytest.mark.parametrize(("script", "children"), [(BUSY_PARENT, 12), (DAEMON, 2)], ids=["busy-parent", "daemon"])
def test_a_forked_child_records_its_runs(home, script, children):
    done = subprocess.run([sys.executable, "-c", FORKS + script], capture_output=True, text=True)
    assert (done.returncode, children_in(home)) == (0, children), done.stderr


def remove_folder(home):
    shutil.rmtree(home)


def move_file_aside(home):
    (home / "journal.db").rename("aside.db")


def put_another_in_its_place(home):
    script = (
        "import harness, harness.testing as t; harness.Agent(t.ScriptedModel('Hi.'), journal='b.db').run_sync('Hi.')"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    Path("b.db").rename(home / "journal.db")


@pytest.mark.parametrize("mishap", [remove_folder, move_file_aside, put_another_in_its_place])
async def test_a_journal_that_goes_is_noticed_by_writers_and_readers(home, observed, caplog, mishap):
    agent, follower = Agent(ScriptedModel(lambda _: "Done."), registry=observed.registry), Follower(the_journal())
    for _ in range(3):
        await agent.run("Old.")
    follower.checkpoint()
    mishap(home)
    later = await agent.run("Later.")

    assert "deleted or replaced" in caplog.text
    assert harness("runs", "--json").json[0]["run_id"] == later.run_id
    samples = (each for family in follower.families(False) for each in family.samples)
    assert sum(each.value for each in samples if each.name == "harness_tasks_total") == len(the_journal().runs()) < 3
    if mishap is move_file_aside:
        with closing(sqlite3.connect("aside.db")) as connection:
            assert connection.execute("SELECT count(*) FROM runs").fetchall() == [(3,)]


@pytest.mark.parametrize("mishap", [remove_folder, move_file_aside])
async def test_a_new_agent_begins_a_new_journal(home, mishap):
    await Agent(ScriptedModel("Done.")).run("Old.")
    mishap(home)
    await Agent(ScriptedModel("Done.")).run("New.")
    assert [run.task for run in the_journal().runs()] == ["New."]


async def test_a_run_whose_journal_goes_makes_no_further_write(home, observed):
    paid = []

    def pay() -> str:
        """Pay."""
        paid.append(shutil.rmtree(home))
        return "paid"

    agent = Agent(ScriptedModel(call("pay"), call("pay"), "Done."), tools=[pay], registry=observed.registry)
    result = await agent.run("Go.")
    assert (result.outcome, result.blame, len(paid)) == ("failure", "system", 1)
    assert "deleted or replaced" in result.cause
    assert observed.total("harness_telemetry_lost_total", sink="journal") > 0


@contextmanager
def locked(home):
    with closing(sqlite3.connect(home / "journal.db", isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


async def test_the_deadline_holds_under_a_lock_and_nothing_is_lost_once_it_lifts(home, observed, caplog):
    paid = []

    def pay() -> str:
        """Pay."""
        paid.append(True)

    model = ScriptedModel(lambda prompt: call("pay") if prompt.task == "Pay." and prompt.purpose == "act" else "Done.")
    agent = Agent(model, tools=[pay], variant=Variant(deadline_seconds=0.2), registry=observed.registry)
    with locked(home):
        late, turn = await asyncio.gather(agent.run("Pay."), agent.run("Hi.", conversation="c"), return_exceptions=True)
    assert (late.reason, paid, isinstance(turn, JournalError)) == ("timeout", [], True)
    assert f"run {late.run_id} is not in the journal yet" in caplog.text

    wait_for(lambda: [each.outcome for each in the_journal().runs()] == ["partial"])
    await asyncio.sleep(0.3)
    assert (await agent.run("Hi.", conversation="c")).outcome == "success"


def test_ctrl_c_under_a_lock_says_that_the_run_is_not_recorded(home, serve):
    provider = serve("Done.")
    the_journal()
    with locked(home), started("run", "Go.", *on(provider)) as process:
        wait_for(lambda: provider.requests)
        process.send_signal(signal.SIGINT)
        assert "lost if this process exits" in finish(process).err


def test_a_read_only_journal_can_be_read_but_not_run_on(home, serve):
    assert harness("run", "Go.", *on(serve("Done.")), "--run-id", "r").status == 0
    (home / "journal.db").chmod(0o400)
    home.chmod(0o500)
    unprivileged = [binary("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def command(*arguments, **variables):
        return subprocess.run(
            [*unprivileged, *COMMAND, *arguments], capture_output=True, text=True, env=os.environ | variables
        )

    assert command("replay", "r").stdout == "identical\n"
    assert command("copy-journal", home / "journal.db", HARNESS_JOURNAL="copy.db").stdout == "Copied 1 run.\n"
    assert "is read-only" in command("run", "Go.", *on(serve("Done."))).stderr
    assert [each.name for each in home.glob("journal*")] == ["journal.db"]


async def test_text_that_cannot_be_encoded_costs_no_run(serve, observed):
    provider = serve("Done.")
    odd = Agent(Model("m", base_url=provider.url), checks=[lambda _: True], registry=observed.registry)
    runs = [odd.run("Go.", **({"launch": {"folder": "\udcff"}} if number == 2 else {})) for number in range(6)]
    assert [events(each.run_id)[-1].outcome for each in await asyncio.gather(*runs)] == ["success"] * 6


async def test_an_event_that_the_database_refuses_costs_only_its_own_run(home, observed):
    agent = Agent(ScriptedModel(lambda _: "Done."), registry=observed.registry)
    with closing(sqlite3.connect(home / "journal.db")) as connection:
        connection.execute(
            "CREATE TRIGGER odd BEFORE INSERT ON runs WHEN new.task = 'Odd.' BEGIN SELECT RAISE(ABORT, 'no'); END"
        )
    await asyncio.gather(*map(agent.run, ["Go.", "Odd.", "Go.", "Go."]))
    assert [each.outcome for each in the_journal().runs()] == ["success"] * 3


def test_loops_and_threads_that_come_and_go_leave_no_connection_open(home, observed):
    agent = Agent(ScriptedModel(lambda _: "Done."), registry=observed.registry)
    for _ in range(30):
        asyncio.run(agent.run("Go.", conversation="c"))
    assert len([each for each in psutil.Process().open_files() if each.path == str(home / "journal.db")]) <= 3
