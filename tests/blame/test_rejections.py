"""How a failed check reads in a run's cause, and on its spans."""

from pathlib import Path

import pytest

from harness import Agent, Variant
from harness.agent import router_of
from harness.display.events import describe
from harness.evals.columns import Columns
from harness.evals.suite import read_suite
from harness.runtime.runner import run_job
from harness.testing import ScriptedModel
from support.replays import divergence
from support.telemetry import events, lookup

CHECKS = "def regex(answer):\n    return False\n\nunnamed = lambda answer: False\n"


def agent(**options):
    variant = Variant(check_retries=0)
    return Agent(ScriptedModel(lambda _: "Lyon"), tools=[lookup], variant=variant, **options)


@pytest.mark.parametrize(
    ("column", "cell", "recorded_as", "cause", "note"),
    [
        ("equals", "Oslo.", "equals", 'The answer was not "Oslo."', "The answer was not the expected text."),
        ("contains", "Oslo", "contains", 'The answer did not contain "Oslo"', "did not contain the expected text."),
        ("regex", r"\bOslo\b", "regex", r'The answer did not match the pattern "\bOslo\b"', "the expected pattern."),
        ("answer", "Oslo", "answer", "The answer was not 'Oslo'", "The answer was not the expected one."),
        ("calls", "lookup", "calls", "The tool calls were not the expected ones", "were not the expected ones."),
        ("check", "own.py:regex", "regex", "The answer failed the check regex", "The answer failed the check regex."),
        ("check", "own.py:unnamed", "<lambda>", "The answer failed a check", "The answer failed a check."),
    ],
)
async def test_a_cause_says_what_the_suite_expected_and_no_span_does(column, cell, recorded_as, cause, note):
    Path("own.py").write_text(CHECKS)
    Path("suite.csv").write_text(f"task,{column}\nWhich city?,{cell}\n")
    (case,) = read_suite(Path("suite.csv"), Columns()).cases
    result = await run_job(router_of(agent()).first, case.job())

    (check,) = events(result.run_id, "check")
    assert result.cause.startswith(f"{cause}: ")
    assert check.check == recorded_as and check.note.endswith(note)
    assert not any("Oslo" in each.note for each in events(result.run_id))
    assert await divergence(result.run_id) is None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"checks": [lambda answer: False]}, "The answer failed a check"),
        ({"checks": [lambda answer: {}["city"]]}, "A check could not grade the answer"),
        ({"output_type": int}, "The answer did not fit the output type"),
    ],
)
async def test_a_check_without_a_name_of_its_own_is_not_given_one(options, words):
    result = await agent(**options).run("Which city?")
    assert result.cause.startswith(words)
    assert not any("<lambda>" in describe(each) + each.note for each in events(result.run_id))
