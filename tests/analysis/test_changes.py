import json
import shlex
from pathlib import Path

import pytest

from harness import Agent, Model, UsageError, Variant, score, tool
from harness.analysis.changes import find_changes
from harness.analysis.changes.report import Side
from harness.cli.explain.changes import changes
from harness.testing import Fault, ScriptedModel, call
from harness_telemetry.journal import RunFilter
from harness_telemetry.journal.forget import forget
from support.cli import harness
from support.incidents import CAUSES, Run, is_named_first, record, simulate
from support.provider import Raw
from support.telemetry import the_journal

QUICK = Variant(model_retries=0, tool_retries=0, check_retries=0)


def found(agent=None):
    return find_changes(the_journal(), RunFilter(agent=agent))


def simulated(agent, runs):
    record(the_journal(), agent, runs)
    return found(agent)


def kinds(changes):
    return [(each.kind, each.subject) for each in changes.suspects]


@pytest.mark.parametrize("cause", CAUSES)
def test_the_true_cause_comes_before_decoys_and_symptoms(cause):
    days = [simulated(f"agent{seed}", simulate(seed, cause, before=120)) for seed in range(3)]
    assert sum(is_named_first(each, cause) for each in days) >= 2, list(map(kinds, days))


def test_a_harmless_change_on_a_steady_day_is_not_named():
    day = simulated("support", simulate(0))
    assert (day.dropped, day.suspects, day.users, day.before.runs, day.after) == (False, [], [], 300, Side())
    assert day.says.startswith("There is no fall")


def test_a_fall_that_recovered_keeps_its_cause():
    day = simulated("support", simulate(0, "tool fails", recovered=200))
    assert kinds(day)[0] == ("tool_faults", "order")
    assert day.recovered.runs > 150
    assert day.before.runs + day.after.runs + day.recovered.runs == 500
    _, *command = shlex.split(harness("changes").out.rpartition("as a suite: ")[2])
    groups = harness(*command[:-2], "--json").json
    assert sum(len(each["runs"]) for each in groups) == day.after.runs - day.after.successes


def steady_then_failing(edit):
    """Nothing that is recorded tells the failures, from run 150 on, from the successes."""
    for place, like in enumerate(simulate(0, before=150)):
        run = Run(like.dice, like.user, "web", fails=place % 10 < (1 if place < 150 else 5))
        edit(place, run)
        yield run


@pytest.mark.parametrize(
    ("edit", "alibi"),
    [
        (lambda place, run: place >= 110 and run.rules.append("Greet."), "about 40 runs before the fall"),
        (lambda place, run: place >= 150 and place % 20 < 10 and run.rules.append("Greet."), "fell too"),
        (lambda place, run: run.rules.append(f"Today is 2026-01-0{1 + place // 150}."), None),
    ],
)
def test_without_a_recorded_cause_a_harmless_change_is_still_not_named(edit, alibi):
    day = simulated("support", steady_then_failing(edit))
    assert (day.dropped, day.suspects) == (True, [])
    assert [alibi in each for each in day.ruled_out] == ([True] if alibi else [])


def test_text_that_names_a_user_is_no_change_of_instructions():
    assert kinds(simulated("support", simulate(0, "user grows", decoy=False))) == [("traffic", "u0")]


def test_the_diff_of_a_prompt_leaves_out_what_differs_by_user():
    first = simulated("support", simulate(0, "prompt edit", decoy=False)).suspects[0]
    assert [line for line in first.diff.splitlines() if line[0] != " "] == ["+Guess if unsure."]


def test_an_edited_time_is_named_without_the_clock_and_the_id_of_each_run():
    def edit(place, run):
        run.rules += [f"Close at {'09' if place >= 150 else '18'}:00.", f"Request r{place}, at 10:{place % 60:02}."]

    first = simulated("support", steady_then_failing(edit)).suspects[0]
    assert [line for line in first.diff.splitlines() if line[0] != " "] == ["-Close at 18:00.", "+Close at 09:00."]


async def test_a_null_field_is_not_called_missing():
    def order() -> dict:
        """Find the order."""
        return {"id": 7, "status": status}

    model = ScriptedModel(lambda prompt: prompt.results[-1] if prompt.results else call("order"))
    agent = Agent(model, tools=[order], checks=[lambda answer: "sent" in answer], variant=QUICK)
    for status in ["sent"] * 15 + [None] * 15:  # noqa: B007
        await agent.run("Where is it?")
    assert "with null for `status`" in found().suspects[0].says


async def serve_orders(numbers, field="status", instructions="Look the order up.", outage=(), name="support"):
    """Every other order has two spellings of its status, so that half survive a renamed field."""

    @tool(idempotent=True)
    async def order(id: int) -> dict:
        """Find an order."""
        return {"id": id, field: "sent", "note": "sent" if id % 2 else ""}

    def reply(prompt):
        number = int(prompt.task.split()[-1])
        if number in outage:
            return Fault(503)
        if not prompt.results:
            return call("order", id=number)
        result = json.loads(prompt.results[-1])
        guesses = "Guess" in prompt.messages[0].text and number % 2 == 0
        return "lost" if guesses else result.get("status") or result["note"] or "unknown"

    checks = [lambda answer: answer == "sent"]
    agent = Agent(
        ScriptedModel(reply), tools=[order], instructions=instructions, checks=checks, variant=QUICK, name=name
    )
    return [await agent.run(f"Where is order {number % 30}", user=f"u{number % 4}") for number in numbers]


async def test_a_renamed_field_is_named_and_its_failures_become_a_suite():
    await serve_orders(range(20))
    await serve_orders(range(20, 60), instructions="Look the order up. Be kind.")
    failures = [
        each
        for each in await serve_orders(range(60, 90), "state", "Look the order up. Be kind.")
        if each.blame != "none"
    ]
    day = found()
    assert kinds(day) == [("tool_result", "order")]
    assert "without `status`, but with `state`" in day.suspects[0].says
    assert (day.before, day.after, sorted(day.users)) == (Side(60, 60), Side(30, 15), ["u0", "u2"])
    assert the_journal().get(day.examples.good).task == the_journal().get(day.examples.bad).task
    assert day.examples.bad in [each.run_id for each in failures]

    Path("failures.jsonl").touch()
    _, *command = shlex.split(harness("changes").out.rpartition("as a suite: ")[2])
    assert harness(*command).status == 0
    rows = map(json.loads, Path(command[-1]).read_text().splitlines())
    assert {row["id"] for row in rows} == {each.run_id for each in failures}


async def test_an_edited_prompt_is_shown_as_text(capsys):
    await serve_orders(range(30))
    await serve_orders(range(30, 60), instructions="Look the order up. Guess \x1b[2J[red].")
    changes()
    out = capsys.readouterr().out
    assert "1. instructions: " in out
    assert "+Guess \\x1b[2J[red]." in out
    changes(as_json=True)
    day = json.loads(capsys.readouterr().out)
    assert (day["dropped"], day["after"], day["suspects"][0]["subject"]) == (True, {"runs": 30, "successes": 15}, None)


async def test_an_outage_blames_the_provider_and_no_idle_tool():
    await serve_orders(range(30))
    await serve_orders(range(30, 45), outage=range(30))
    assert kinds(found()) == [("provider", "scripted")]


async def test_another_model_under_the_same_name_shows_in_the_latest_scores(serve, each_database):
    def reply(model):
        return Raw(json.dumps({"model": model, "choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]}))

    agent = Agent(Model("chat", base_url=serve(*[reply("chat-01")] * 15, reply("chat-02")).url))
    for number in range(25):
        run_id = (await agent.run("Greet me.")).run_id
        score(run_id, False)
        score(run_id, number < 15)
        score(run_id, True, name="polite")
    day = found()
    assert (day.before, day.after, kinds(day), day.notes) == (Side(15, 15), Side(10, 0), [("model", "chat-02")], [])
    record(the_journal(), "busy", simulate(0))  # scores are read another way when the runs are a small part of all
    assert found(day.agent) == day


async def test_scoring_that_has_just_begun_is_pointed_out():
    for result in (await serve_orders(range(30)))[20:]:
        score(result.run_id, False, name="judge")
    day = found()
    (note,) = day.notes
    assert (day.dropped, day.before) == (False, Side(30, 30))
    assert note.startswith("The score judge was given to 100% of answers after the onset, and 0% before.")


async def test_forgotten_runs_count_but_are_no_change_and_no_example():
    await serve_orders(range(40))
    await serve_orders(range(40, 70), "state")
    forget(the_journal(), "user_id", "u0")
    day = found()
    assert (day.before.runs + day.after.runs, day.users) == (70, ["u2"])
    assert kinds(day) == [("tool_result", "order"), ("traffic", "u2")]
    assert not any(the_journal().get(each).forgotten for each in (day.examples.good, day.examples.bad))
    assert day.notes[0].startswith("18 of these runs were forgotten.")


async def test_no_runs_few_runs_and_several_agents_get_clear_words(capsys, home):
    changes()
    assert capsys.readouterr().out.startswith("There are no runs in ")
    assert not home.exists()
    assert found().says == "No live run finished in that time."
    await serve_orders(range(3))
    assert found().says.startswith("There are too few runs")
    assert found("suport").says.endswith("These agents have some: support.")
    await serve_orders(range(1), name="billing")
    with pytest.raises(UsageError, match="Choose one with --name: billing, support"):
        found()


def test_runs_without_a_result_do_not_put_a_symptom_before_a_renamed_field():
    def edit(place, run):
        if place >= 150:
            run.result, run.stock = '{"id": 7, "state": "sent"}', "error" if run.fails else "ok"
        if place % 50 == 0:
            run.status = "error"

    day = simulated("support", steady_then_failing(edit))
    assert kinds(day) == [("tool_result", "order"), ("tool_faults", "stock")]
