import asyncio
import sqlite3
import time
from pathlib import Path

import pytest

from harness import Agent, UsageError, Variant, score
from harness.agent import router_of
from harness.fleet.delivery import Delivery
from harness.fleet.workflow import Order
from harness.runtime import rollback
from harness.testing import ScriptedModel, call
from harness_telemetry.journal import canaries
from harness_telemetry.metrics_server.follower import Follower
from support.cli import harness, wait_for
from support.telemetry import events, lookup, the_journal

BAD = Variant(name="bad", max_steps=1)  # the task takes two
TWIN = Variant(name="twin")


@pytest.fixture
def split(observed):
    def build(variant, **arguments):
        model = ScriptedModel(lambda prompt: "Done." if prompt.results else call("lookup", key="a"))
        where = {"tracer_provider": observed.tracer_provider, "registry": observed.registry}
        return Agent(model, tools=[lookup], variant=variant, **{"rollback": True} | where | arguments)

    return build


async def variants_of(agent, prefix, runs, by="run_id"):
    """The ids seed the draws."""
    results = [await agent.run("Look it up.", **{by: f"{prefix}{number}"}) for number in range(runs)]
    return [the_journal().get(each.run_id).variant for each in results]


async def test_a_bad_variant_is_withdrawn_once_for_all_and_for_good(each_database, split, observed):
    agents = [split({"default": 3, BAD: 1}) for _ in range(2)]
    seen = await asyncio.gather(*(variants_of(each, f"{n}-", 40) for n, each in enumerate(agents)))
    assert 3 <= sum(each.count("bad") for each in seen) <= 12
    assert all("bad" not in each[-15:] for each in seen)

    (withdrawal,), (span,) = canaries.withdrawals(the_journal()), observed.spans("rollback")
    assert span.attributes["harness.note"].startswith("bad was withdrawn: it succeeded in 0% of ")
    assert len(events(withdrawal.run_id, "rollback")) == observed.total("harness_rollbacks_total", variant="bad") == 1
    served = [each for family in Follower(the_journal()).families(False) for each in family.samples]
    assert sum(each.value for each in served if each.name == "harness_rollbacks_total") == 1

    assert harness("forget", withdrawal.run_id).status == harness("prune", "--older-than", "0s").status == 0
    assert the_journal().runs() == []
    restarted = agents[0].replace(variant={"default": 1, BAD: 99})
    assert await variants_of(restarted, "later", 3) == ["default"] * 3
    worker = router_of(restarted.replace())
    assert (await Delivery(worker, the_journal(), Order("q", "Go."), 1, 0, False, bool).run()).outcome == "success"
    edited = restarted.replace(variant={"default": 1, BAD.replace(max_steps=3): 99})
    assert await variants_of(edited, "edited", 3) == ["bad"] * 3
    assert await variants_of(restarted.replace(variant={BAD: 99, "default": 1}), "first", 3) == ["bad"] * 3


async def test_agents_that_run_one_task_each_go_on_from_saved_evidence(split, monkeypatch):
    monkeypatch.setattr(rollback, "SAVE_EVERY", 20)
    monkeypatch.setattr(rollback, "LOOK_BACK", 30)  # too little to decide by
    seen = [(await variants_of(split({"default": 1, BAD: 1}), f"{n}-", 1))[0] for n in range(40)]
    assert "bad" in seen
    assert "bad" not in seen[-15:]


async def test_scores_withdraw_a_variant_and_only_its_conversations_move(split, observed):
    agent = split({"default": 1, Variant(name="rude"): 1, TWIN: 1})
    before = await variants_of(agent, "c", 45, by="conversation")
    for run in the_journal().runs():
        score(run.run_id, run.variant != "rude", name="thumbs")
    wait_for(lambda: observed.spans("rollback"))  # with no further run
    assert [each.attributes["harness.score"] for each in observed.spans("rollback")] == ["thumbs"]
    assert await variants_of(agent, "c", 45, by="conversation") == [each.replace("rude", "default") for each in before]


async def test_an_outage_withdraws_none_and_the_first_is_never_withdrawn(split):
    agent = split({"default": 3, TWIN: 1})
    await variants_of(agent, "up", 30)
    assert "twin" in (await variants_of(agent.replace(model=ScriptedModel()), "down", 60))[-15:]
    assert "bad" in (await variants_of(split({BAD: 1, "default": 1}), "first", 40))[-10:]
    assert canaries.withdrawals(the_journal()) == []


async def test_runs_go_on_when_the_journal_does_not_answer(split, monkeypatch, home, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(canaries, "withdrawals", lambda *_: time.sleep(30))
        began = time.monotonic()
        assert "twin" in await variants_of(split({"default": 1, TWIN: 1}), "silent", 20)
        assert time.monotonic() - began < 5
    other = sqlite3.connect(home / "journal.db", isolation_level=None)
    other.execute("ALTER TABLE meta RENAME TO lost")
    other.close()
    assert "twin" in await variants_of(split({"default": 1, TWIN: 1}), "broken", 10)
    assert "traffic stays as it is" in caplog.text


def test_misuse_is_refused_and_a_copy_with_one_variant_is_not(split):
    both = {"default": 1, BAD: 1}
    for arguments in ({"variant": "default"}, {"variant": both, "journal": "off"}, {"variant": both, "rollback": "no"}):
        with pytest.raises(UsageError, match="rollback"):
            split(**arguments)
    assert split(both).replace(variant=BAD).variant == BAD


async def test_compare_shows_the_interval_narrowing_and_why_the_variant_went(split):
    await variants_of(split({"default": 3, BAD: 1}), "r", 60)
    (found,) = harness("compare", "--since", "1h", "--json").json["comparisons"]
    widths = [high - low for low, high in (each["interval"] for each in found["history"])]
    assert (found["verdict"], found["difference"]) == ("worse", -1)
    assert widths[-1] < 1 < widths[0]
    shown = harness("compare", "--since", "1h", "--html", "r.html").out
    assert "bad was withdrawn: it succeeded in 0%" in shown
    assert shown.count(" runs [") == len(widths)
    assert "bad less default over time" in Path("r.html").read_text()


async def test_compare_does_not_hold_a_withdrawn_version_against_the_edited_one(split):
    await variants_of(split({"default": 1, BAD: 1}), "r", 30)
    fresh = await variants_of(split({"default": 1, BAD.replace(max_steps=3): 1}), "edited", 12)
    done = harness("compare", "--since", "1h", "--fail-if-worse", "--json", "--markdown", "r.md")
    (edited,) = (each for each in done.json["variants"] if each["name"] == "bad")
    assert sum(each["runs"] for each in done.json["variants"]) == len(fresh)
    assert (done.status, edited["successes"], edited["runs"]) == (0, fresh.count("bad"), fresh.count("bad"))
    assert "now has its traffic. This report counts only later runs" in Path("r.md").read_text()
    assert "On live traffic, bad against default is inconclusive" in Path("r.md").read_text()
