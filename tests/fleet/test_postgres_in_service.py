"""PostgreSQL as it is operated: behind a pooler, under forks, read-only, replaced and frozen."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from harness_telemetry.journal import JournalError, postgres, postgres_pool
from harness_telemetry.journal.postgres import Postgres
from support.cli import harness
from support.fleet import pgbouncer
from support.provider import call
from support.telemetry import lookup, the_journal


@pytest.fixture
def url(on_postgres):
    return os.environ["HARNESS_JOURNAL"]


@pytest.fixture
def pooled(url, monkeypatch):
    with pgbouncer(url, sessions=3) as address, monkeypatch.context() as patch:
        patch.setenv("HARNESS_JOURNAL", address)
        yield address
        the_journal().database.close()


def administer(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for each in statements:
            connection.execute(each)


async def test_behind_pgbouncer_every_run_is_stored_and_no_session_is_changed(pooled, serve, agent_on):
    agent = agent_on(serve(*["Done."] * 24))
    for batch in range(8):
        await asyncio.gather(*(agent.run("Go.", run_id=f"{batch}-{each}") for each in range(3)))
    assert [each.outcome for each in the_journal().runs()] == ["success"] * 24

    state = (
        "SELECT current_setting('search_path'), current_setting('lock_timeout'), count(*) FROM pg_prepared_statements"
    )
    with psycopg.connect(pooled) as first, psycopg.connect(pooled) as second, psycopg.connect(pooled) as third:
        assert {each.execute(state).fetchone() for each in (first, second, third)} == {('"$user", public', "0", 0)}
    the_journal().database.scrub()


async def test_behind_pgbouncer_a_frozen_writer_is_evicted(pooled, serve, agent_on):
    agent = agent_on(serve("Done."))
    with pytest.raises(JournalError, match="cannot be used"), the_journal().database.transaction():
        await agent.run("Go.")
    assert the_journal().find("last").outcome == "success"


FORKS = """
import os, sys
from harness import Agent
from harness.testing import ScriptedModel
from harness_telemetry import journal

agent, inherited = Agent(ScriptedModel(lambda prompt: "Done.")), journal.connect(journal.locate()).database

def sessions():
    return {inherited.query("SELECT pg_backend_pid()")[0][0] for _ in range(20)}

agent.run_sync("before")
parents = sessions()
if not os.fork():
    assert not sessions() & parents
    agent.run_sync("child")
    sys.exit()
assert os.wait()[1] == 0 and parents <= sessions()
agent.run_sync("after")
parent_left, parent_lives = os.pipe()
if not os.fork():
    os.close(parent_lives)
    os.read(parent_left, 1)
    agent.run_sync("daemon")
"""


def test_a_forked_child_and_its_parent_keep_to_their_own_connections(url):
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", FORKS], capture_output=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
    assert {each.task: each.outcome for each in the_journal().runs()} == dict.fromkeys(
        ("before", "child", "after", "daemon"), "success"
    )


@pytest.mark.parametrize("what", ["schema", "database"])
@pytest.mark.parametrize("fate", ["dropped", "replaced"])
async def test_a_journal_that_goes_is_noticed(url, what, fate, serve, agent_on):
    agent, (server, _, name) = agent_on(serve("Done.")), url.rpartition("/")
    await agent.run("Go.")
    if what == "schema":
        administer(url, "DROP SCHEMA harness CASCADE")
    else:
        administer(f"{server}/postgres", f"DROP DATABASE {name} (FORCE)")
    if fate == "replaced":
        if what == "database":
            administer(f"{server}/postgres", f"CREATE DATABASE {name}")
        Postgres(url).close()

    with pytest.raises(JournalError, match=f"was {fate} while"):
        the_journal().runs()
    with pytest.raises(JournalError, match=f"was {fate} while"), the_journal().database.transaction():
        pass


@pytest.mark.parametrize("limit", ["role", "database"])
async def test_reading_needs_no_right_to_write(url, limit, serve, agent_on):
    await agent_on(serve(call("lookup"), "Done."), tools=[lookup]).run("Go.", run_id="r")
    name = url.rpartition("/")[2]
    if limit == "role":
        grants = f"GRANT USAGE ON SCHEMA harness TO {name}", f"GRANT SELECT ON ALL TABLES IN SCHEMA harness TO {name}"
        administer(url, f"CREATE ROLE {name} LOGIN", *grants)
        reader = url.replace("//harness:", f"//{name}:")
    else:
        administer(url, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        reader = url
    assert harness("replay", "r", env={"HARNESS_JOURNAL": reader}).status == 0
    refused = pytest.raises(JournalError, match=r"denied|read-only")
    with closing(Postgres(reader)) as database, refused, database.transaction() as transaction:
        transaction.execute("DELETE FROM runs")


def test_a_statement_gives_up_on_a_silent_server(url, monkeypatch):
    monkeypatch.setattr(postgres_pool, "SILENT_SECONDS", 0.5)
    with pytest.raises(JournalError, match="has not answered"), the_journal().database.transaction() as transaction:
        ((session,),) = transaction.execute("SELECT pg_backend_pid()").fetchall()
        os.kill(session, signal.SIGSTOP)
        try:
            transaction.execute("SELECT 1")
        finally:
            os.kill(session, signal.SIGCONT)
    assert the_journal().runs() == []

    monkeypatch.setattr(postgres, "PATIENCE_SECONDS", 0)
    with pytest.raises(JournalError, match="has not answered"):
        the_journal().database.query("SELECT pg_sleep(5)")
