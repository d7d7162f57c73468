"""One idea of a grader: what it sees, what its result means, and that its own failure is nobody's wrong answer."""

import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import Agent, RunView, UsageError
from harness.analysis.replay import replay
from harness.testing import ScriptedModel
from support.cli import harness, on
from support.provider import call
from support.telemetry import events, lookup, the_journal


@dataclass
class Judgement:
    passed: bool
    reason: str


@pytest.mark.parametrize(
    ("returned", "status", "detail", "value"),
    [
        ((False, "Wrong city."), "fail", "Wrong city.", None),
        ((True, "Fine."), "pass", "Fine.", None),
        ({"pass": False, "score": 0.9, "reason": "Rude."}, "fail", "Rude.", 0.9),
        ({"score": 0.75}, "pass", "", 0.75),
        (Judgement(False, "Vague."), "fail", "Vague.", None),
        (0.05, "fail", "It scored 0.05 of 1.", 0.05),
        (["wrong city"], "fail", "wrong city", None),
        (["Lyon"], "pass", "", None),
        (2, "pass", "", None),
        ({"city": "Lyon"}, "pass", "", None),
        (7.5, "error", "It returned 7.5. A score is from 0 to 1; or return True or False.", None),
        (AssertionError("No."), "fail", "No.", None),
        (ValueError("Not a number."), "fail", "Not a number.", None),
        (ConnectionError("The judge is down."), "error", "ConnectionError: The judge is down.", None),
    ],
)
async def test_what_a_check_gives_is_read_as_it_was_meant(serve, agent_on, returned, status, detail, value):
    def check(answer):
        if isinstance(returned, Exception):
            raise returned
        return returned

    result = await agent_on(serve("Lyon."), checks=[check], policy={"check_retries": 0}).run("Go.")
    assert [(each.status, each.detail, each.value) for each in events(result.run_id, "check")] == [
        (status, detail, value)
    ]
    assert result.outcome == {"pass": "success", "fail": "failure", "error": "ungraded"}[status]


FAILING = [
    *({"pass": 0}, {"pass": "false"}, {"Pass": False}, {"result": False}, {"verdict": "fail"}, {"status": "fail"}),
    *({"score": "0.1"}, SimpleNamespace(is_valid=False), SimpleNamespace(score=0.1), (False,), [True, False]),
    Decimal("0.05"),
]
UNCLEAR = [{"pass": None}, {"pass": True, "verdict": "fail"}, {"score": "low"}, (each for each in [False])]
PASSING = [None, {"pass": 1}, {"status": "shipped"}, {"result": 0}, [True, True], object()]


@pytest.mark.parametrize(("values", "outcome"), [(FAILING, "failure"), (UNCLEAR, "ungraded"), (PASSING, "success")])
async def test_a_result_that_says_fail_never_passes(values, outcome):
    for value in values:
        agent = Agent(ScriptedModel(lambda prompt: "Hi."), checks=[lambda answer, value=value: value])
        assert (await agent.run("Go.")).outcome == outcome, value


async def test_a_returned_match_still_passes_and_is_pointed_out(serve, agent_on):
    agent = agent_on(serve("Lyon."), checks=[lambda answer: re.search("Paris", answer)])
    with pytest.warns(UserWarning, match=r"can never fail: wrap it in bool\(\)"):
        assert (await agent.run("Go.")).outcome == "success"


@pytest.mark.filterwarnings("error::UserWarning")
async def test_a_check_that_only_uses_a_regex_is_not_warned_of(serve, agent_on):
    def check(answer):
        if not re.search("Lyon", answer):
            return f"{answer} is wrong."
        return None

    assert (await agent_on(serve("Lyon."), checks=[check]).run("Go.")).outcome == "success"


@pytest.mark.parametrize("check", [lambda: True, lambda answer, run, more: True, lambda answer, *, key: True])
def test_a_check_that_cannot_be_called_is_refused_at_once(check):
    with pytest.raises(UsageError, match="must take the answer"):
        Agent(ScriptedModel("Hi."), checks=[check])


async def test_a_second_parameter_gets_the_run(serve, agent_on):
    seen = []
    checks = [lambda answer, run: seen.append(run), lambda answer, limit=5: seen.append(limit)]
    agent = agent_on(serve(call("lookup", {"key": "a"}), "Done."), tools=[lookup], checks=checks)
    await agent.run("Go.", deps={"shop": 1}, user="ann")

    run, limit = seen
    assert (type(run), run.task, run.user, run.deps, run.results, limit) == (
        RunView,
        "Go.",
        "ann",
        {"shop": 1},
        ["value of a"],
        5,
    )
    assert [(each.tool, each.arguments, each.status) for each in run.calls] == [("lookup", {"key": "a"}, "ok")]


async def test_a_crashed_check_costs_no_step_blames_nobody_and_can_be_tried_again(serve, agent_on, observed):
    provider, verdicts = serve("Paris."), {}

    def judge(answer):
        return verdicts["secret"]

    agent = agent_on(provider, checks=[judge])
    result = await agent.run("Go.")
    assert (result.outcome, result.reason, result.blame, result.output) == ("ungraded", "check_error", "none", "Paris.")
    assert result.cause == "The check judge could not grade the answer: KeyError: 'secret'."
    assert (
        observed.total("harness_checks_total", status="error")
        == observed.total("harness_tasks_total", outcome="ungraded")
        == 1
    )

    verdicts["secret"] = True
    assert ((await agent.resume(result.run_id)).outcome, len(provider.requests)) == ("success", 1)
    assert await replay(the_journal().get(result.run_id), [], events(result.run_id)) is None


GRADER = """
from pathlib import Path

def grade(answer, row):
    if Path("down").exists() and row["id"] != "0":
        raise ConnectionError("the judge is down")
    return answer == "{}"
"""


def test_a_comparison_grades_again_and_never_runs_a_task_twice(serve):
    provider = serve("Paris.")
    Path("suite.csv").write_text("id,task,check\n" + "".join(f"{n},Capital?,graders.py:grade\n" for n in range(3)))
    Path("graders.py").write_text(GRADER.format("Paris."))
    Path("down").touch()

    def compare():
        report = harness("compare", "suite.csv", *on(provider), "--json", "--html", "report.html").json
        return [(each["runs"], each["successes"], each["errors"]) for each in report["variants"]], " ".join(
            report["notes"]
        )

    counts, notes = compare()
    assert (counts, "the judge is down" in notes) == ([(1, 1, 2)], True)
    Path("down").unlink()
    assert compare()[0] == [(3, 3, 0)]
    Path("graders.py").write_text(GRADER.format("Lyon, surely."))
    assert (compare()[0], len(provider.requests)) == ([(3, 0, 0)], 3)
