"""Whatever ends a run or fails around it, it ends once and truly, and its conversation is free again."""

import asyncio
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import pytest

from harness import Agent, JournalError, ToolContext, UsageError, Variant, score, tool
from harness.testing import ScriptedModel, call
from harness_telemetry.journal.takeover import declare_dead
from support.telemetry import events, the_journal


class Shop:
    """An agent whose one write needs approval."""

    def __init__(self, registry, calls=1):
        self.paid, self.on_reply = [], lambda: None

        def refund(context: ToolContext) -> str:
            """Refund."""
            self.paid.append(context.run_id)
            return "refunded"

        async def reply(prompt):
            self.on_reply()
            await asyncio.sleep(0.001)
            return [call("refund")] * calls if prompt.messages[-1].text == "Refund." else "Done."

        self.agent = Agent(ScriptedModel(reply), tools=[tool(refund, approval=True)], registry=registry)


def at_once(*actions):
    """Whether each was accepted."""
    line = threading.Barrier(len(actions))

    def attempt(action):
        line.wait()
        with suppress(UsageError, JournalError):
            action()
            return True
        return False

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(attempt, actions))


class Trouble:
    """Lets chosen transactions fail, or calls a function in them, before or after they commit."""

    def __init__(self, monkeypatch):
        self.plan, database = [], the_journal().database

        @contextmanager
        def transaction(real, *arguments):
            moment, action = self.plan.pop(0) if self.plan else ("", None)
            with real(*arguments) as begun:
                yield begun
                if moment == "before":
                    action()
            if moment == "after":
                action()

        # SQLite's shared transaction is its usual one.
        for name in ("transaction", "shared_transaction")[: 1 if database.dialect == "sqlite" else 2]:
            monkeypatch.setattr(database, name, partial(transaction, getattr(database, name)))


def fail():
    raise JournalError("The disk is full.")


@pytest.mark.parametrize("seed", range(3))
async def test_one_true_ending_a_free_conversation_and_no_refused_write(each_database, observed, monkeypatch, seed):
    dice, shop, trouble = random.Random(seed), Shop(observed.registry), Trouble(monkeypatch)
    agent, loop = shop.agent, asyncio.get_running_loop()

    async def disturbed(work):
        """The outcome that the caller was told, if any."""
        task, moment = asyncio.ensure_future(work), dice.choice(["before", "after"])
        trouble.plan = [("", None)] * dice.randrange(4)
        match dice.choice(["cancel in a commit", "cancel at any time", "fail", "nothing"]):
            case "cancel in a commit":
                trouble.plan += [(moment, lambda: loop.call_soon_threadsafe(task.cancel))]
            case "cancel at any time":
                loop.call_later(dice.random() * 0.01, task.cancel)
            case "fail":
                trouble.plan += [(moment, fail)] * dice.randint(1, 4)
        await asyncio.wait([task])
        trouble.plan = []
        if task.cancelled() or isinstance(task.exception(), UsageError | JournalError):
            return None
        return task.result().outcome

    for number in range(25):
        run_id, name = f"r{number}", f"c{number}"
        told = await disturbed(agent.run("Refund.", run_id=run_id, conversation=name))
        approved = False
        if told == "paused":
            approved, denied = at_once(lambda r=run_id: agent.approve(r), lambda r=run_id: agent.deny(r))
            assert not (approved and denied)
            told = await disturbed(agent.resume(run_id))

        assert (await agent.run("Hello.", conversation=name)).outcome == "success"
        assert shop.paid.count(run_id) <= approved
        if row := the_journal().get(run_id):
            kinds = [each.KIND for each in events(run_id) if each.KIND in ("start", "terminate", "invoke_agent")]
            assert kinds == ["start", "terminate", "invoke_agent"] * (len(kinds) // 3)
            assert sum(each.counted for each in events(run_id, "invoke_agent")) == 1
            assert row.outcome == ("cancelled" if told == "paused" else told or row.outcome) != ""
        else:
            assert told is None


def test_of_an_approval_and_a_denial_one_is_accepted_for_every_call(each_database, observed):
    shop = Shop(observed.registry, calls=3)
    for number in range(15):
        run_id = shop.agent.run_sync("Refund.").run_id
        approved, denied = at_once(lambda r=run_id: shop.agent.approve(r), lambda r=run_id: shop.agent.deny(r))
        shop.agent.resume_sync(run_id)
        assert (approved != denied, shop.paid.count(run_id)) == (True, 3 * approved)
        assert observed.total("harness_approvals_total") == 6 * (number + 1)


def test_decisions_on_different_calls_and_a_score_do_not_hinder_each_other(each_database, observed):
    agent = Shop(observed.registry, calls=2).agent
    for _ in range(10):
        paused = agent.run_sync("Refund.")
        actions = [lambda p=paused, each=each: agent.approve(p.run_id, call=each.call) for each in paused.pending]
        assert at_once(*actions, lambda p=paused: score(p.run_id, True)) == [True] * 3


def test_a_conversation_either_resumes_or_goes_on(each_database, observed):
    shop = Shop(observed.registry)
    for name in map(str, range(15)):
        shop.agent.approve(shop.agent.run_sync("Refund.", run_id=name, conversation=name).run_id)
        resumed, _ = at_once(
            lambda n=name: shop.agent.resume_sync(n), lambda n=name: shop.agent.run_sync("Stop.", conversation=n)
        )
        assert (the_journal().get(name).outcome, shop.paid.count(name)) == (
            ("success", 1) if resumed else ("cancelled", 0)
        )
        for later in the_journal().children(name):
            assert any("refunded" in str(each.messages) for each in the_journal().inheritance(later)) == resumed


async def test_a_resumption_that_is_cancelled_as_it_claims_leaves_the_run_paused(observed, monkeypatch):
    shop, trouble = Shop(observed.registry), Trouble(monkeypatch)
    await shop.agent.run("Refund.", run_id="r")
    task, loop, cancelled = asyncio.ensure_future(shop.agent.resume("r")), asyncio.get_running_loop(), threading.Event()
    task.add_done_callback(lambda _: cancelled.set())
    trouble.plan = [("after", lambda: (loop.call_soon_threadsafe(task.cancel), cancelled.wait(0.2)))]
    await asyncio.wait([task])
    shop.agent.approve("r")
    assert ((await shop.agent.resume("r")).outcome, shop.paid) == ("success", ["r"])


async def test_a_run_whose_events_were_lost_gets_its_true_ending(each_database, observed, monkeypatch):
    shop, trouble = Shop(observed.registry), Trouble(monkeypatch)
    shop.on_reply = lambda: trouble.plan.extend([("before", fail)] * 100)
    result = await shop.agent.run("Hello.", conversation="c")
    shop.on_reply, trouble.plan = lambda: None, []

    assert (await shop.agent.run("Again.", conversation="c")).outcome == "success"
    assert the_journal().get(result.run_id).outcome == result.outcome == "success"
    assert observed.total("harness_telemetry_lost_total", sink="journal") > 0


async def test_a_dead_run_counts_what_its_agents_spent(each_database, observed):
    helper, has_answered = Agent(ScriptedModel(lambda _: "An answer."), registry=observed.registry), asyncio.Event()
    spent = []

    async def delegate(hangs: bool) -> str:
        """Ask the helper."""
        spent.append((await helper.run("Help.")).usage.total_tokens)
        if hangs and not has_answered.is_set():
            has_answered.set()
            await asyncio.sleep(60)
        return "helped"

    model = ScriptedModel(call("delegate", hangs=False), call("delegate", hangs=True), "Done.")
    agent = Agent(model, tools=[delegate], variant=Variant(tool_timeout=60), registry=observed.registry)
    task = asyncio.create_task(agent.run("Go.", run_id="r"))
    await has_answered.wait()
    declare_dead(the_journal(), the_journal().get("r"))
    task.cancel()
    await asyncio.wait([task])

    def own():
        return sum(each.input_tokens + each.output_tokens for each in events("r", "chat"))

    assert the_journal().get("r").tokens == own() + sum(spent)
    assert (await agent.resume("r")).usage.total_tokens == own() + sum(spent)
