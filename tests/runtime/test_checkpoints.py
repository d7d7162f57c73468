"""A long conversation goes on from a checkpoint, which saves work and changes nothing."""

import multiprocessing
import os
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import pytest
from msgspec import to_builtins

from harness import Agent, Variant, tool
from harness.context import recall
from harness.runtime import conversation
from harness.state import State, checkpoint, recent
from harness.testing import ScriptedModel, call
from harness_telemetry.journal import JournalError, connect, locate
from harness_telemetry.journal.words import update_index
from support.cli import harness
from support.long_conversation import POLICIES, take_turn
from support.telemetry import journal_bytes, the_journal

SEEDS = range(1, 1 + int(os.environ.get("CHECKPOINT_SEEDS", "1")))  # try many after a change to the fold


@pytest.fixture
def short_memory(monkeypatch):
    """So that a few turns are enough for a checkpoint to leave much out."""
    monkeypatch.setattr(conversation, "EVENTS_BETWEEN_CHECKPOINTS", 8)
    monkeypatch.setattr(recent, "EARLIER_MESSAGES", 4)
    monkeypatch.setattr(recent, "LATEST_CUTS", 2)
    monkeypatch.setattr(recall, "SEARCHED_TURNS", 6)
    monkeypatch.setattr(recall, "SPARE_TURNS", 2)


def without_checkpoints(policy, seed, turns, location):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(conversation, "EVENTS_BETWEEN_CHECKPOINTS", sys.maxsize)
        return [take_turn(policy, seed, number, str(location)) for number in range(turns)]


def saved(journal=None):
    return (journal or the_journal()).database.query("SELECT run_id, state FROM checkpoints")


def administer(sql, *values):
    with the_journal().database.transaction() as transaction:
        transaction.execute(sql, values)


def attributes(state):
    state.transcript.complete()
    state.transcript.cut_by = {number: (by.seq, by.started) for number, by in state.transcript.cut_by.items()}
    assert state.transcript.context  # which puts it in order
    parts = {"state": state, **{name: getattr(state, name) for name in ("transcript", "window", "progress")}}
    found = {f"{name}.{key}": each for name, part in parts.items() for key, each in vars(part).items()}
    return {key: to_builtins(each, order="deterministic") for key, each in found.items() if each not in parts.values()}


def assert_checkpoint_has_every_attribute():
    """It fails when the state gains an attribute that checkpoints do not save."""
    journal = the_journal()
    restored, (run, *_) = conversation._from_checkpoint(journal, "c")
    assert attributes(restored) == attributes(State.of([*journal.inheritance(run), journal.events(run.run_id)[0]]))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("policy", POLICIES)
def test_requests_and_results_are_those_of_the_full_fold(short_memory, tmp_path, policy, seed):
    for number, expected in enumerate(without_checkpoints(policy, seed, 30, tmp_path / "full.db")):
        assert take_turn(policy, seed, number, locate()) == expected, f"turn {number}"
        if number % 4 == 3:
            assert_checkpoint_has_every_attribute()
    assert int(saved()[0][0].removeprefix("turn-")) > 25
    kinds = {kind for (kind,) in the_journal().database.query("SELECT kind FROM events")}
    assert seed > 1 or kinds >= {"context.trim", "context.compress", "handoff", "approval", "attach"}


def test_two_processes_take_turns(on_postgres, tmp_path):
    location = locate()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        for number, expected in enumerate(without_checkpoints("mixed", 2, 10, tmp_path / "full.db")):
            turn = ("mixed", 2, number, location)
            assert (other.submit(take_turn, *turn).result() if number % 2 else take_turn(*turn)) == expected
    assert saved()


@tool(idempotent=True)
async def lookup(order: str) -> str:
    """Look up an order."""
    return f"Order {order} was sent. " + "It has three parcels. " * 25


@tool
async def note(order: str) -> str:
    """Add a note to an order."""
    return f"Noted on {order}, where the next person to open the order will see it."


class Desk:
    """Each turn makes one call, and every other one writes."""

    def __init__(self, variant="default", **options):
        self.agent = Agent(
            ScriptedModel(self.reply, context_window=1500), tools=[lookup, note], variant=variant, **options
        )
        self.turns, self.planned = 0, []

    def reply(self, prompt):
        if prompt.purpose != "act":
            return "The user asked about some orders."
        self.prompt = prompt
        return self.planned.pop(0) if self.planned else "It is on its way."

    def talk(self, turns, task="Where is it?", name="c", planned=None, **options):
        for _ in range(turns):
            self.turns += 1
            self.planned = planned or [call("note" if self.turns % 2 else "lookup", order=f"A-{self.turns}")]
            result = self.agent.run_sync(task, conversation=name, run_id=f"turn-{self.turns}", **options)
        return result


@pytest.mark.unmeasured
@pytest.mark.parametrize(
    ("each_database", "name", "passes"),
    [("postgres", "default", True), ("sqlite", "default", False), ("sqlite", "classic", True)],
    indirect=["each_database"],
)
def test_a_late_turn_reads_and_stores_no_more_than_an_early_one(short_memory, each_database, monkeypatch, name, passes):
    """An answer that does not pass is blamed, which searches the past too."""
    variant = Variant.load(name).replace(check_retries=0, keep_turns=2 if name == "classic" else None)
    desk, database, read = Desk(variant, checks=[lambda answer: passes]), the_journal().database, []
    query = database.query
    monkeypatch.setattr(database, "query", lambda *given: read.extend(rows := query(*given)) or rows)

    def stored():
        return query("SELECT sum(length(facts) + coalesce(length(content), 0)) FROM events")[0][0]

    def costs_after(turns):
        desk.talk(turns)
        before, read[:] = stored(), []
        desk.talk(10)
        return len(read), stored() - before, len(saved()[0][1])

    early, late = costs_after(30), costs_after(30)
    assert [after < 1.3 * before for before, after in zip(early, late, strict=True)] == [True] * 3, (early, late)


@pytest.mark.unmeasured
@pytest.mark.parametrize("variant", ["default", "classic"])
def test_a_late_step_makes_no_more_calls_than_an_early_one(variant):
    steps, calls = [], Counter()

    def reply(prompt):
        if prompt.purpose != "act":
            return "Some orders were looked up."
        steps.append(None)
        return call("note", order=f"A-{len(steps)}") if len(steps) < 250 else "Done."

    policy = Variant.load(variant).replace(max_steps=300)
    agent = Agent(ScriptedModel(reply, context_window=1500), tools=[note], variant=policy, journal="off")
    sys.setprofile(lambda _, event, __: calls.update([len(steps) // 40] * (event == "call")))
    try:
        assert agent.run_sync("Note every order.").steps == 250
    finally:
        sys.setprofile(None)
    assert calls[5] < 1.3 * calls[1]


def test_a_result_that_the_checkpoint_left_out_can_still_be_read(short_memory):
    desk = Desk()
    desk.talk(15)
    desk.talk(1, planned=[call("lookup", order="Z-1")])
    number = desk.prompt.messages[-1].id
    desk.talk(25)
    assert b"Z-1" not in saved()[0][1]
    result = desk.talk(1, planned=[call("read_result", result=number)])
    assert desk.prompt.results[-1].startswith("Order Z-1 was sent.")
    assert [each["role"] for each in result.messages].count("user") == 42


def test_a_wider_window_lists_writes_that_the_checkpoint_left_out(short_memory):
    desk = Desk()
    desk.talk(40)
    assert b"Noted on A-1," not in saved()[0][1]
    desk.agent.model = ScriptedModel(desk.reply, context_window=20_000)
    desk.agent.variant = Variant(warn_at=None, reduce_at=None, truncate_at=0.01, truncate_keep_turns=1)
    desk.talk(1)
    (ledger,) = (each.text for each in desk.prompt.messages if each.kind == "ledger")
    assert re.findall(r"Noted on A-(\d+)", ledger) == [str(each) for each in range(1, 40, 2)]


def test_an_old_value_that_a_summary_repeats_is_not_taken_as_made_up(short_memory):
    def cause_of(answer, name):
        def reply(prompt):
            if prompt.purpose != "act":
                return "Their parcel has the number 471100."
            return "Yes." if "Which" not in prompt.task else answer if prompt.results else call("note", order="mine")

        model, checks = ScriptedModel(reply, context_window=800), [lambda answer: answer == "Yes."]
        agent = Agent(model, tools=[note], checks=checks, variant=Variant(check_retries=0))
        for task in ["My parcel is 471100.", *["Is all well? " * 10] * 15]:
            agent.run_sync(task, conversation=name)
        return agent.run_sync("Which parcel is mine?", conversation=name).cause

    assert "999888" in cause_of("It is 999888.", "a")
    assert "471100" not in cause_of("It is 471100.", "b")


MISHAPS = {
    "cut short": "UPDATE checkpoints SET state = substr(state, 1, 500)",
    "of another turn": "UPDATE checkpoints SET run_id = 'turn-1'",
    "of no run": "UPDATE checkpoints SET run_id = 'gone'",
    "dropped": "DROP TABLE checkpoints",
    "of another version": "",
}


@pytest.mark.parametrize(
    ("each_database", "mishap"),
    [*(("sqlite", each) for each in MISHAPS), ("postgres", "dropped")],
    indirect=["each_database"],
)
def test_an_unsound_checkpoint_is_ignored_and_replaced(short_memory, each_database, monkeypatch, mishap):
    desk = Desk()
    desk.talk(4)
    heard, ((_, before),) = [each.text for each in desk.prompt.messages], saved()
    if MISHAPS[mishap]:
        administer(MISHAPS[mishap])
    else:
        monkeypatch.setattr(checkpoint, "FOLD", b"other code")
    desk.talk(1)
    assert [each.text for each in desk.prompt.messages][: len(heard)] == heard
    assert [(run_id, state == before) for run_id, state in saved()] == [("turn-4", False)]


def test_a_conversation_goes_on_where_no_checkpoint_can_be_kept(short_memory, caplog):
    administer("CREATE TABLE checkpoints (of_another_shape TEXT)")
    assert Desk().talk(4).outcome == "success"
    assert "without a checkpoint" in caplog.text


def test_keys_stay_out_of_a_checkpoint(short_memory, home):
    key = "sk-" + "a1B2" * 10
    Desk().talk(4, f"My key is {key} for now.")
    assert b"My key is" in saved()[0][1]
    assert key.encode() not in journal_bytes(home)


def test_forgetting_a_turn_erases_the_checkpoint_that_quotes_it(short_memory, each_database, home):
    desk = Desk()
    desk.talk(4, name="other")
    desk.talk(4)
    desk.talk(1, "I am Zebedee.", user="zeb")
    last = desk.talk(4)
    assert [b"Zebedee" in state for _, state in sorted(saved(), key=lambda row: int(row[0][5:]))] == [False, True]
    assert harness("forget", "--user", "zeb").status == 0
    assert len(saved()) == 1
    assert b"Zebedee" not in journal_bytes(home)
    with pytest.raises(JournalError, match="were erased"):
        last.messages  # noqa: B018
    assert [each["content"] for each in desk.talk(1).messages if each["role"] == "user"] == ["Where is it?"] * 5


def test_pruning_a_conversation_deletes_its_checkpoint(short_memory, each_database):
    Desk().talk(4)
    assert saved()
    assert harness("prune", "--older-than", "0s").out == "Deleted 4 runs.\n"
    assert saved() == []


def test_a_prune_erases_the_text_that_a_stopped_one_left(short_memory):
    Desk().talk(4, "I am Zebedee.")
    update_index(database := the_journal().database)
    for table in ("events", "runs"):  # all that a prune does before its last transaction
        administer(f"DELETE FROM {table}")
    assert saved()
    assert database.query("SELECT 1 FROM words WHERE words MATCH 'zebedee'")
    assert harness("prune", "--older-than", "0s").out == "Deleted 0 runs.\n"
    assert saved() == []
    assert not database.query("SELECT 1 FROM words_data WHERE instr(block, CAST('ebedee' AS BLOB))")
    assert not database.query("SELECT 1 FROM words")


def test_reading_a_run_writes_no_checkpoint(short_memory, monkeypatch):
    desk = Desk()
    messages = desk.talk(4).messages
    monkeypatch.setattr(connect(locate()).database, "transaction", None)
    monkeypatch.setattr(conversation, "EVENTS_BETWEEN_CHECKPOINTS", 0)
    assert desk.agent.resume_sync("turn-4").messages == messages
    assert desk.agent.resume_sync("turn-1").messages == messages[:4]
