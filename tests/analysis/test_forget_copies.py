import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import Agent, UsageError, Variant, tool
from harness.agent import router_of
from harness.analysis.export import export_run, import_run
from harness.analysis.find import find_run
from harness.analysis.fork import Point, fork
from harness.cli.explain.runs import cases
from harness.cli.operate.journal import forget
from harness.cli.run.queue import _jobs
from harness.evals.columns import Columns
from harness.evals.experiment import Arm, Experiment
from harness.evals.suite import read_suite
from harness.runtime.runner import run_job
from harness.testing import Fault, ScriptedModel, call
from support.telemetry import events, journal_bytes, the_journal

PRIVATE = "quixotic-marmalade"


def saying(answer, **options):
    return Agent(ScriptedModel(lambda prompt: answer), **options)


def calling(function, **arguments):
    model = ScriptedModel(lambda prompt: "Done." if prompt.results else call(function.name, **arguments))
    return Agent(model, tools=[function])


def kept():
    return {run.run_id for run in the_journal().runs() if not run.forgotten}


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("user", ["ann", "bob"])
async def test_runs_of_a_case_go_with_each_user_who_had_its_task(each_database, user, is_edited):
    agent = saying(Fault(400, "No."))
    config = router_of(agent).first
    for name, task in (("ann", PRIVATE), ("bob", PRIVATE), ("eve", "Another task.")):
        await agent.run(task, user=name, run_id=name)
    cases(output=(path := Path("cases.jsonl")))
    written = path.read_text().replace(PRIVATE, f"{PRIVATE}, please" if is_edited else PRIVATE)
    path.write_text(written + json.dumps({"id": "by-hand", "task": "A task of the suite's author."}))
    await Experiment([Arm(saying("Done."), Variant())], read_suite(path).cases).run(1, lambda: None)
    for job in _jobs(None, path, Columns(), "queued", None, []):
        await run_job(config, job)
        await fork(config, Point.before_step(find_run(job.run_id), 1), f"fork-of-{job.run_id}", {})
    before = the_journal().runs()
    copies = {run.run_id for run in before if PRIVATE in run.task} - {"ann", "bob"}

    forget(user=user)

    assert len(copies) == 3
    assert kept() == {run.run_id for run in before} - copies - {user}


async def test_a_suites_row_that_only_has_a_runs_id_is_kept():
    await saying("Done.").run(PRIVATE, user="ann", run_id="1")
    (path := Path("suite.csv")).write_text("id,task\n1,Add 2 and 2.\n")
    await Experiment([Arm(saying("4"), Variant())], read_suite(path).cases).run(1, lambda: None)
    forget(user="ann")
    assert len(kept()) == 1


async def test_agents_in_a_tools_pool_go_and_strangers_of_the_same_moment_stay(each_database, capsys):
    helper, other = saying("Noted."), saying("Noted.", name="other")
    reader = saying(f"The file is about {PRIVATE}.", name="reader")
    began, may_end = asyncio.Event(), asyncio.Event()

    @tool(idempotent=True)
    async def fan_out(text: str) -> str:
        """Ask helpers."""
        if began.is_set():
            return "Busy."
        began.set()
        await may_end.wait()
        with ThreadPoolExecutor(2) as pool:
            asked = [pool.submit(helper.run_sync, f"Sum up: {text}"), pool.submit(reader.run_sync, "Read file 7.")]
            return str([each.result().output for each in asked])

    agent = calling(fan_out, text=PRIVATE)
    anns = asyncio.create_task(agent.run("What is on record about me?", user="ann"))
    await began.wait()
    await agent.run("What is on record about me?", run_id="same-question")
    await other.run("Something else.", run_id="unrelated")
    await helper.run(f"Sum up: {PRIVATE}", run_id="bobs", user="bob")
    may_end.set()
    await anns
    await helper.run(f"Sum up: {PRIVATE}", run_id="later")

    forget(user="ann")

    assert kept() == {"same-question", "unrelated", "bobs", "later"}
    assert "from a thread of those:\n- unrelated\nCopies" in capsys.readouterr().out


@pytest.mark.parametrize("in_pool", [False, True])
async def test_an_agent_in_a_check_and_an_import_go_too(home, in_pool):
    judge = saying("Good.", name="judge")

    def check(answer):
        with ThreadPoolExecutor(1) as pool:
            task = f"Is this good? {answer}"
            return bool(pool.submit(judge.run_sync, task).result() if in_pool else judge.run_sync(task))

    await saying(PRIVATE, checks=[check]).run("Go.", user="ann", run_id="r")
    Path("r.json").write_text(export_run(the_journal(), find_run("r").row))
    import_run(the_journal(), Path("r.json"))
    forget(user="ann")
    assert (len(the_journal().runs()), kept()) == (3, set())
    assert PRIVATE.encode() not in journal_bytes(home)


async def test_other_users_later_turns_are_named(capsys):
    agent = saying("Done.")
    for user in ("eve", "ann", "bob"):
        await agent.run("Hello.", user=user, run_id=f"of-{user}", conversation="room")
    forget(user="ann")
    assert "which held a copy:\n- of-bob\nCopies" in capsys.readouterr().out
    assert kept() == {"of-eve"}


@pytest.mark.parametrize("is_killed", [False, True])
async def test_an_unfinished_run_ends_once(each_database, is_killed):
    @tool(approval=True)
    def refund() -> str:
        """Refund."""

    await calling(refund).run(PRIVATE, user="ann", run_id="r")
    if is_killed:
        with the_journal().database.transaction() as transaction:
            transaction.execute("DELETE FROM events WHERE kind IN ('terminate', 'invoke_agent')")
            transaction.execute("UPDATE runs SET outcome = '', owner = 'elsewhere|1@1', heartbeat = 1")
    forget(user="ann")
    forget("r")
    assert the_journal().get("r").outcome == "cancelled"
    assert [each.outcome for each in events("r", "invoke_agent") if each.counted] == ["cancelled"]


async def test_a_fork_that_read_its_run_before_the_erasure_is_refused(each_database):
    agent = saying("Done.")
    await agent.run(PRIVATE, user="ann", run_id="r")
    point = Point.before_step(find_run("r"), 1)
    forget(user="ann")
    with pytest.raises(UsageError, match="erased"):
        await fork(router_of(agent).first, point, "fork", {})
    assert kept() == set()


@pytest.mark.parametrize("user", ["org_2NfX9kQ7LmP4aB8cD1eF", "sk-" + "T3stK3y0" * 4, "two\nlines"])
async def test_a_user_is_found_whatever_the_id_looks_like(user):
    for run_id, name in (("mine", user), ("theirs", f"{user}2")):
        await saying("Done.").run("Go.", user=name, run_id=run_id)
    forget(user=user)
    assert kept() == {"theirs"}


@pytest.mark.parametrize(
    ("task", "others", "is_copy"),
    [
        ("refund", "Summarise the refund policy for the board", False),
        ("refund", "refund", False),
        ("refund policy", "Summarise the refund policy for the board", False),
        ("I would like a refund", "refund", False),
        ("ann@example.com", "Summarise all that is known of ann@example.com for the board", True),
        ("My knee hurts", "Sum up: My knee hurts", True),
    ],
)
async def test_a_shared_word_is_only_listed(capsys, task, others, is_copy):
    @tool(idempotent=True)
    def look() -> str:
        """Look."""
        with ThreadPoolExecutor(1) as pool:
            pool.submit(saying("Noted.", name="nightly").run_sync, others, run_id="other").result()
        return "ok"

    await calling(look).run(task, user="ann")
    forget(user="ann")
    assert kept() == (set() if is_copy else {"other"})
    assert ("thread of those:\n- other" in capsys.readouterr().out) != is_copy
