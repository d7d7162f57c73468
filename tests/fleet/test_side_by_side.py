"""PostgreSQL's writers commit side by side, and its followers miss no event."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from harness import Agent, find_runs
from harness.testing import ScriptedModel
from harness_telemetry.journal import Journal, JournalError, RunFilter, RunRow, RunTaken, postgres, postgres_locks
from harness_telemetry.journal.feed import Feed
from harness_telemetry.journal.postgres import Postgres
from harness_telemetry.journal.search import count_matches
from harness_telemetry.journal.takeover import take_over
from harness_telemetry.journal.terms import words_in
from harness_telemetry.metrics_server.follower import Follower
from support.cli import wait_for
from support.fleet import PostgresServer, pgbouncer
from support.telemetry import the_journal

END_AGAIN = """INSERT INTO events (run_id, seq, format, kind, facts)
SELECT run_id, seq + 1, format, kind, facts FROM events WHERE run_id = 'first' AND kind = 'invoke_agent'"""


@pytest.fixture
def url(on_postgres):
    return os.environ["HARNESS_JOURNAL"]


@pytest.fixture
async def agent(url):
    agent = Agent(ScriptedModel(lambda prompt: "Done."))
    await agent.run("Go.", run_id="first")
    return agent


@contextmanager
def reading_role(url):
    name = url.rpartition("/")[2]
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {name} LOGIN IN ROLE pg_read_all_data")
    with closing(Postgres(url.replace("//harness:", f"//{name}:"))) as database:
        yield database


def endings(database):
    return [row[0] for row in Feed(database).after(0, 1000) if row[-2] == "invoke_agent"]


def counted(follower):
    samples = [sample for family in follower.families(False) for sample in family.samples]
    return sum(each.value for each in samples if each.name == "harness_tasks_total")


@pytest.mark.parametrize("fate", ["commits", "rolls back"])
async def test_others_commit_while_one_is_held_and_followers_wait_for_it(url, agent, fate):
    follower = Follower(the_journal())
    assert len(list(find_runs(text="Done"))) == 1
    with pgbouncer(url) as pooled, closing(Postgres(pooled)) as slow, reading_role(url) as reader:
        with suppress(ZeroDivisionError), slow.shared_transaction() as held:
            assert held.execute(END_AGAIN).rowcount == 1
            await asyncio.gather(agent.run("Go."), agent.run("Go.", conversation="c"))
            assert [each.outcome for each in the_journal().runs()] == ["success"] * 3
            assert (counted(follower), len(endings(reader)), len(list(find_runs(text="Done")))) == (1, 1, 3)
            assert count_matches(the_journal(), RunFilter(), words_in("Done"), 10) == 3
            if fate == "rolls back":
                raise ZeroDivisionError
        assert counted(follower) == len(endings(reader)) == (4 if fate == "commits" else 3)
    assert len(list(find_runs(text="Done"))) == 3


async def test_other_work_in_the_server_holds_no_follower_back(url, agent, on_postgres):
    with closing(Postgres(on_postgres.new_database())) as other, other.shared_transaction() as elsewhere:
        assert elsewhere.execute("UPDATE meta SET value = value").rowcount
        with psycopg.connect(url) as unrelated:
            unrelated.execute("CREATE TABLE orders (); SELECT pg_advisory_xact_lock(1), pg_advisory_xact_lock(-1)")
            await agent.run("Go.")
            assert counted(Follower(the_journal())) == 2


@pytest.mark.parametrize("by", ["a writer", "a follower"])
async def test_a_frozen_writer_is_evicted_and_followers_catch_up(url, agent, by, monkeypatch):
    monkeypatch.setattr(postgres, "STALLED_SECONDS", 0.5)
    monkeypatch.setattr(postgres, "EVICT", postgres_locks.EVICT.replace("'5 s'", "'0.5 s'"))
    with reading_role(url) as reader, closing(Postgres(url)) as frozen:
        with pytest.raises(JournalError, match="cannot be used"), frozen.shared_transaction() as held:
            held.execute(f"{END_AGAIN} RETURNING 1").fetchall()
            await agent.run("Go.")
            if by == "a writer":
                await asyncio.sleep(0.6)
                await agent.run("Go.")
            wait_for(lambda: len(endings(reader if by == "a writer" else the_journal().database)) > 1)
        assert len(endings(reader)) == len(the_journal().runs())


async def test_a_follower_says_so_when_nobody_evicts_a_frozen_writer(url, agent, monkeypatch):
    with reading_role(url) as reader, the_journal().database.shared_transaction():
        await agent.run("Go.")
        assert len(endings(reader)) == 1
        monkeypatch.setattr(postgres, "PATIENCE_SECONDS", 0.1)
        with pytest.raises(JournalError, match="left a transaction open"):
            endings(reader)


def test_a_standby_is_read_but_not_followed():
    with PostgresServer(syncs=False) as server:
        Postgres(url := server.new_database()).close()
        server.restart(as_standby=True)
        with closing(Postgres(url)) as standby:
            assert Journal(standby).runs() == []
            with pytest.raises(JournalError, match="use the primary"):
                Follower(Journal(standby)).catch_up()


def test_a_takeover_waits_for_the_owners_commit_and_one_subject_takes_turns(url):
    journal = the_journal()

    def score():
        with journal.database.shared_transaction("r") as transaction:
            return transaction.execute("SELECT count(*) FROM losses").fetchall()

    def waiting():
        return journal.database.query("SELECT count(*) FROM pg_locks WHERE NOT granted")[0][0]

    with ThreadPoolExecutor() as pool:
        with journal.database.shared_transaction("r") as held:
            held.execute("INSERT INTO losses VALUES ('', '', '', '', 1)")
            scored = pool.submit(score)
            wait_for(lambda: waiting() == 1)
            taken = pool.submit(take_over, journal, RunRow("r", "agent", "default", "live", 0))
            wait_for(lambda: waiting() == 2)
        assert (scored.result(), type(taken.exception())) == ([(1,)], RunTaken)


def test_a_follower_sees_each_event_of_several_processes_once(url, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.writers import measure

    assert measure(url, writers=4, seconds=1.5, round_trip_ms=1).commits  # it compares the feed with the table
