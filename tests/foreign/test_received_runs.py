"""Other frameworks' spans, as captured from real runs, become runs with the right outcome and blame."""

import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

from foreign.captured import HERE, settled, traces
from harness import Agent, UsageError, find_runs, score
from harness.analysis.foreign import intake as limits
from harness.analysis.foreign.intake import Full, Intake
from harness.testing import ScriptedModel
from harness_telemetry import journal
from support.cli import harness
from support.telemetry import the_journal

FRAMEWORKS = ("pydantic_ai", "openai_agents", "langgraph", "strands")
GAVE_UP, RAISED = "partial answered tool", "failure aborted tool"
STOPPED, LOOPED, DOWN = "partial max_steps model", "partial max_steps model", "failure model_error system"
ENDINGS = {
    "pydantic_ai": [RAISED, "failure aborted model", LOOPED, DOWN],
    "openai_agents": [GAVE_UP, STOPPED, LOOPED, DOWN],
    "langgraph": [RAISED, STOPPED, LOOPED, DOWN],
    "strands": [GAVE_UP, STOPPED, LOOPED, DOWN],
    "pydantic_ai-hidden": [RAISED, "failure aborted model", "partial max_steps unknown", DOWN],
    "openai_agents-hidden": ["partial answered unknown", *["partial max_steps unknown"] * 2, DOWN],
    "langgraph-hidden": [RAISED, STOPPED, "partial max_steps unknown", DOWN],
}


@pytest.fixture
def intake():
    return Intake(journal.connect(journal.locate()))


def ending(run):
    return f"{run.outcome} {run.reason} {run.blame}"


@pytest.mark.parametrize("name", ENDINGS)
def test_each_ending_gets_its_outcome_and_blame(intake, name):
    assert intake.take(span for spans in traces(name).values() for span in spans) == (0, "")
    runs = settled(intake, seconds=3)
    assert list(map(ending, runs)) == ["success answered none", *ENDINGS[name]]
    assert {(run.agent, run.origin) for run in runs} == {("stockroom", "live")}
    assert (runs[0].tokens, len(runs[0].steps), runs[0].steps[0].calls[0].tool) == (214, 2, "stock")
    if "hidden" not in name:
        assert (runs[0].task, runs[0].output) == ("How many of teapot are on shelf 3?", "There are 7.")
        assert (runs[0].steps[0].calls[0].result, runs[2].steps[0].calls[0].status) == (
            "Shelf 3 has 7 of teapot.",
            "invalid_arguments",
        )


@pytest.mark.parametrize("seed", range(8))
def test_any_order_and_any_repeats_give_each_run_once(each_database, intake, seed):
    dice, name = random.Random(seed), FRAMEWORKS[seed % 4]
    spans = [span for each in traces(name).values() for span in each]
    spans += dice.sample(spans, len(spans) // 3)
    dice.shuffle(spans)
    for start in range(0, len(spans), 5):
        intake.take(spans[start : start + 5])
        settled(intake, seconds=1)
    assert list(map(ending, settled(intake))) == ["success answered none", *ENDINGS[name]]
    intake.take(dice.sample(spans, len(spans) // 2))
    assert (len(settled(intake)), the_journal().database.query("SELECT * FROM inbox")) == (5, [])


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_run_waits_for_spans_that_are_missing_and_not_for_ever(intake, name):
    root, *children = traces(name)["success"]
    intake.take([root, *children[:-1]])
    assert settled(intake, seconds=10) == []
    intake.take(children[-1:])
    assert list(map(ending, settled(intake, seconds=3))) == ["success answered none"]

    root, *children = (each for each in traces(name)["loop"] if not each.failed or not each.parent_id)
    intake.take(each for each in children if each.parent_id != root.span_id or name != "openai_agents")
    assert len(settled(intake, seconds=300)) == 1
    assert ending(settled(intake)[-1]) == "failure aborted unknown"
    intake.take([root])
    assert len(settled(intake)) == 2


def test_usage_counts_once_where_spans_nest(intake):
    root, first, tool, last = traces("pydantic_ai")["success"]
    client = replace(first, span_id="c" * 16, parent_id=first.span_id)
    helper = replace(root, span_id="a" * 16, parent_id=tool.span_id, started=tool.started, ended=tool.ended)
    its_request = replace(last, span_id="b" * 16, parent_id=helper.span_id, started=tool.started, ended=tool.ended)
    intake.take([its_request, helper, first, client])
    assert settled(intake, seconds=100) == []
    intake.take([tool, last, root])
    assert [(run.tokens, len(run.steps)) for run in settled(intake)] == [(321, 2)]


def test_a_fall_in_the_history_is_a_trim(intake):
    spans = traces("pydantic_ai")["loop"]
    messages = json.loads(spans[-2].attributes["gen_ai.input.messages"])
    spans[-2].attributes["gen_ai.input.messages"] = json.dumps(messages[:1] + messages[-2:])
    intake.take(spans)
    (trim,) = (each for each in the_journal().events(settled(intake)[0].run_id) if each.KIND == "context.trim")
    assert (trim.step, len(trim.dropped)) == (6, 8)


def test_our_own_spans_and_those_of_no_agent_make_no_run(intake):
    spans = traces("pydantic_ai")["success"]
    intake.take(replace(each, scope="traced-harness") for each in spans)
    intake.take(replace(each, attributes={"http.route": "/"}) for each in spans)
    intake.take([replace(spans[-1], parent_id="")])
    assert settled(intake) == []


def test_keys_are_redacted_and_forget_reaches_spans_that_still_wait(intake, home):
    found, key = traces("openai_agents"), "sk-" + "a1B2" * 8
    for span in found["success"]:
        span.attributes = {
            name: each.replace("teapot", key) if isinstance(each, str) else each
            for name, each in span.attributes.items()
        }
    intake.take(found["success"] + found["loop"])
    assert [(run.user, run.conversation) for run in settled(intake)] == [("ada", "visit-1")] * 2
    assert not any(key.encode() in each.read_bytes() for each in home.iterdir() if each.is_file())
    with pytest.raises(UsageError, match="another framework"):
        Agent(ScriptedModel("Hi.")).run_sync("Hi.", conversation="visit-1")
    intake.take(found["crash"][1:])
    assert harness("forget", "--user", "ada").status == 0
    assert not any(b"on shelf 3" in each.read_bytes() for each in home.iterdir() if each.is_file())


def test_past_a_limit_spans_are_refused(intake, monkeypatch):
    found = traces("pydantic_ai")
    monkeypatch.setattr(limits, "MOST_TRACES", 2)
    monkeypatch.setitem(limits.MOST_NAMES, "agent", 1)
    found["crash"][0].attributes["gen_ai.agent.name"] = "another"
    assert intake.take(found["success"] + found["crash"]) == (3, "At most 1 different names of agents are taken.")
    with pytest.raises(Full):
        intake.take(found["loop"])
    assert len(settled(intake)) == 1


def test_every_reader_takes_a_received_run_and_what_cannot_work_says_so(intake):
    intake.take(traces("openai_agents")["success"] + traces("openai_agents")["crash"])
    good, bad = (run.run_id for run in settled(intake))
    score(good, False)
    assert "received from openai_agents" in harness("show", bad).out
    assert [harness("why", each, "--json").json["blame"] for each in (bad,)] == ["tool"]
    for command in (
        ["why", good],
        ["cases"],
        ["export", bad, "-o", "run.json"],
        ["import", "run.json"],
        ["show", bad, "--step", "2"],
    ):
        assert harness(*command).status == 0, command
    for command in (["replay", bad], ["resume", bad], ["fork", bad, "--step", "1"], ["why", bad, "--prove"]):
        assert "another framework's spans" in harness(*command).complaint


def test_a_file_is_imported_once_and_counts_nowhere():
    ids = harness("import", HERE / "strands.pb.gz").out.split()
    assert harness("import", HERE / "strands.pb.gz").out.split() == ids
    assert [(run.run_id, run.origin) for run in find_runs()] == [(each, "import") for each in ids[::-1]] and len(
        ids
    ) == 5
    Path("none.json").write_text('{"resourceSpans": []}\n{"resourceSpans": []}')
    assert "no agent's run" in harness("import", "none.json").complaint
