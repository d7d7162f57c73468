"""The same behaviour on SQLite and on PostgreSQL."""

import asyncio
import os
import threading
import time
from pathlib import Path

import httpx
import psycopg
import pytest

from harness import UsageError
from harness_telemetry.journal import RunRow, RunTaken
from harness_telemetry.journal.takeover import take_over
from harness_telemetry.metrics_server.follower import Follower
from support.cli import harness, on
from support.exporter import serving
from support.provider import call, refusal
from support.telemetry import events, lookup, the_journal, troubled_script


def counted(follower):
    return sum(
        s.value for family in follower.families(False) for s in family.samples if s.name == "harness_tasks_total"
    )


async def test_odd_text_survives(each_database, serve, agent_on):
    async def odd() -> str:
        """Return odd text."""
        raise RuntimeError("nul \0 and half \ud83e")

    agent = agent_on(serve(call("odd"), "nul \0 100% ?"), tools=[odd])
    result = await agent.run("nul \0 half \ud83e", user="u\0", tags=["%s?"], conversation="c")

    assert events(result.run_id, "start")[0].messages[0].text == "nul \0 half \\ud83e"
    assert events(result.run_id, "execute_tool")[0].messages[0].text.endswith("nul \0 and half \\ud83e")
    assert events(result.run_id)[-1].output == "nul \0 100% ?"
    assert the_journal().get("no\0run") is None


async def test_an_id_has_one_owner_and_a_former_owner_is_fenced_off(each_database, serve, agent_on):
    async def write() -> str:
        """Write."""
        take_over(the_journal(), the_journal().get("r"))
        written.append(1)
        return "written"

    written, agent = [], agent_on(serve(call("write")), tools=[write])
    assert ((await agent.run("Go.", run_id="r")).reason, written) == ("system_error", [1])
    with pytest.raises(UsageError, match="already has a run"):
        await agent.run("Go.", run_id="r")
    with pytest.raises(RunTaken):
        take_over(the_journal(), RunRow("r", "agent", "default", "live", 0))


async def test_every_command_and_page_works(each_database, serve, agent_on):
    await agent_on(serve(*troubled_script()), tools=[lookup]).run("Go.", run_id="troubled", tags=["a"], user="u")
    flags = on(serve(refusal(402, "Insufficient Balance"), "Done."))
    Path("suite.csv").write_text("id,task\na,Go.")

    assert harness("run", "Go.", *flags, "--variant", "bare", "--run-id", "r", "--conversation", "c").status == 1
    assert [each["run_id"] for each in harness("runs", "--outcome", "success", "--tag", "a", "--json").json] == [
        "troubled"
    ]
    assert harness("cases", "--json").json[0]["rule"] == "no_balance"
    commands = [
        "resume r",
        "replay troub",
        "fork r --step 1",
        "score r pass",
        "export r",
        "import r.json",
        "compare --since 1h",
        "forget --user u",
    ]
    for command in commands:
        done = harness(*command.split())
        assert done.status == 0, (command, done.err)
        assert "not-to-be-shown" not in done.out + done.err
    with serving() as served:
        for page in ("/", "/?outcome=success&tag=a", "/runs/r", "/runs/troubled"):
            httpx.get(served.viewer + page).raise_for_status()
        assert harness("prune", "--older-than", "0s").out == "Deleted 4 runs.\n"
        assert served.total("harness_tasks_total") == 3


async def test_a_follower_misses_nothing_behind_a_slow_commit(each_database, serve, agent_on):
    """The slow writer has its position first, and commits last wherever writers need not take turns."""
    agent, follower, has_position = agent_on(serve("Done.")), Follower(the_journal()), threading.Event()
    await agent.run("Go.", run_id="slow")

    def commit_slowly():
        with the_journal().database.shared_transaction() as transaction:
            copy = "SELECT run_id, seq + 1, format, kind, facts FROM events WHERE kind = 'invoke_agent'"
            assert transaction.execute(f"INSERT INTO events (run_id, seq, format, kind, facts) {copy}").rowcount
            has_position.set()
            time.sleep(1)

    slow = asyncio.create_task(asyncio.to_thread(commit_slowly))
    await asyncio.to_thread(has_position.wait)
    quick = asyncio.create_task(agent.run("Go."))
    while not (slow.done() and quick.done()):
        follower.catch_up()
        await asyncio.sleep(0.02)
    assert counted(follower) == 3


async def test_a_restart_of_postgres_is_ridden_out(on_postgres, serve, agent_on, observed):
    def restart() -> str:
        """Restart the database."""
        on_postgres.restart()
        return "restarted"

    agent = agent_on(serve(call("restart"), call("restart"), "Done."), tools=[restart], policy={"tool_timeout": 60})
    result = await agent.run("Go.")
    assert [each.status for each in events(result.run_id, "execute_tool")] == ["ok", "ok"]
    assert (the_journal().find("last").outcome, observed.total("harness_telemetry_lost_total")) == ("success", 0)


async def test_a_frozen_writer_does_not_hold_up_the_others(on_postgres, serve, agent_on):
    agent = agent_on(serve("Done."))
    with pytest.raises(Exception, match="cannot be used"), the_journal().database.transaction():
        assert (await agent.run("Go.")).outcome == the_journal().find("last").outcome == "success"
    assert the_journal().find("last").outcome == "success"


def test_an_unreachable_or_newer_postgres_is_named_without_its_password(on_postgres):
    url = os.environ["HARNESS_JOURNAL"]
    the_journal()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("UPDATE harness.meta SET value = '99' WHERE name = 'format'")
    complaints = [harness("runs", env={"HARNESS_JOURNAL": each}).complaint for each in (url, f"{url}x", f"{url}?a")]
    assert ["format 99" in complaints[0], "does not exist" in complaints[1], "URL" in complaints[2]] == [True] * 3
    assert "not-to-be-shown" not in str(complaints)


async def test_a_sqlite_journal_is_copied_in_with_its_counters(on_postgres, serve, agent_on):
    agent = agent_on(serve("Done."), journal="old.db")
    await agent.run("Pruned.")
    harness("prune", "--older-than", "0s", env={"HARNESS_JOURNAL": "old.db"})
    await agent.run("Kept \0.", run_id="kept")

    assert [harness("copy-journal", "old.db").out for _ in range(2)] == ["Copied 1 run.\n", "Copied 0 runs.\n"]
    assert events("kept")[0].messages[0].text == "Kept \0."
    await agent_on(serve("Done.")).run("New.")
    assert counted(Follower(the_journal())) == 3
