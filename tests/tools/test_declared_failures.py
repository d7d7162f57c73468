"""The `fails` option."""

import re

import pytest

from harness import Agent, ToolError, UsageError, tool
from harness.analysis.replay import replay
from harness.testing import ScriptedModel, call
from support.telemetry import span_text, the_journal

DOWN = {"status": 503, "message": "The quince store is down."}


class Outage(ToolError):
    pass


def giving(*answers, is_async=False, **options):
    left = list(answers)

    def rates():
        answer = left.pop(0) if len(left) > 1 else left[0]
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def later():
        return rates()

    return tool(later if is_async else rates, name="rates", description="Rates.", **options)


def is_down(result):
    return result["status"] >= 500


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("answer", "options"),
    [
        (DOWN, {"fails": is_down}),
        (DOWN, {"fails": is_down, "returns": list[int], "formatter": lambda result: result["rows"]}),
        (DOWN, {"fails": '"status": ?5'}),
        ("<h1>The quince store is DOWN</h1>", {"fails": re.compile("down", re.I)}),
        (ToolError("The quince store is down."), {"fails": "is down"}),
        (ToolError("The quince store is down."), {"fails": lambda said: "down" in str(said)}),
        (Outage("The quince store is down."), {"fails": Outage}),
    ],
)
async def test_it_is_the_tools_fault_and_only_the_model_reads_it(called, observed, answer, options, is_async):
    run = await called(giving(answer, is_async=is_async, idempotent=True, **options))

    assert (run.call.status, run.call.error, run.call.attempts) == ("error", "declared_failure", 3)
    assert run.text.startswith("Error: rates failed: ")
    assert "quince store" in run.text
    assert "quince" not in span_text(observed.spans())
    assert observed.total("harness_tool_calls_total", tool="rates", status="error") == 1
    assert run.result.blame == "tool"
    assert await replay(the_journal().get(run.result.run_id), [], the_journal().events(run.result.run_id)) is None


@pytest.mark.parametrize(
    ("answer", "fails", "status"),
    [
        ({"status": 200}, is_down, "ok"),
        ("fine", "down", "ok"),
        ("fine", Outage, "ok"),
        (ToolError("No such currency."), "down", "refused"),
        (ToolError("No such currency."), Outage, "refused"),
    ],
)
async def test_what_does_not_match_is_as_before(called, answer, fails, status):
    run = await called(giving(answer, fails=fails))
    assert (run.call.status, run.call.note) == (status, "")


async def test_a_retry_can_mend_it_and_a_write_falls_back_without_one(called):
    mended = await called(giving(DOWN, {"status": 200}, fails=is_down, idempotent=True))
    assert (mended.call.status, mended.call.attempts) == ("ok", 2)

    spare = tool(lambda: "1.1", name="spare", description="Rates.")
    model = ScriptedModel(lambda prompt: prompt.results[-1] if prompt.results else call("rates"))
    result = await Agent(model, tools=[giving(DOWN, {"status": 200}, fails=is_down, fallback=spare)]).run("Go.")
    assert (result.outcome, result.output) == ("success", "1.1")


async def test_a_rule_gets_a_generators_items_and_leaves_them_for_the_formatter(called):
    run = await called(giving(iter("ab"), fails=lambda items: "down" in items, formatter="+".join))
    assert run.text == "a+b"


@pytest.mark.parametrize(("answer", "status"), [({"quince": 1}, "ok"), (ToolError("No quince."), "refused")])
async def test_a_rule_that_crashes_leaves_the_result_and_says_so(called, observed, caplog, answer, status):
    run = await called(giving(answer, fails=lambda result: int(str(result))))

    assert (run.call.status, "quince" in run.text) == (status, True)
    assert "fails rule of the tool rates crashed with ValueError" in run.call.note
    assert run.call.note in caplog.text
    assert "quince" not in span_text(observed.spans()) + caplog.text


@pytest.mark.parametrize("fails", ["", "(", re.compile(b"x"), True, ["down"], giving("", is_async=True).function])
def test_a_rule_that_cannot_work_is_refused(fails):
    with pytest.raises(UsageError, match=r"fails \w+ of the tool rates"):
        giving("", fails=fails)
