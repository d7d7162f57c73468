"""Endings that the spans hardly mark, and spans that a program writes by hand."""

import json
import time
from dataclasses import replace

import pytest

from foreign.captured import export, settled
from harness.analysis.foreign.intake import Intake
from harness_telemetry import journal
from harness_telemetry.otlp.decode import Span, spans_in

CANCELLED, ANSWERED, TYPED = "cancelled cancelled none", "success answered none", '{"n": 7}'
# Captured from real runs. The key is the service's name, which begins with the framework's first letter.
UNUSUAL = {
    "p_approve": [CANCELLED, f"{ANSWERED} 7"],
    "p_approvecrash": [CANCELLED, "failure aborted tool"],
    "p_typedbad": ["failure invalid_output model"],
    "p_retryout": ["failure aborted unknown"],  # ModelRetry is no crash
    "p_unknownout": ["failure aborted model"],
    "p_fallbackdown": ["failure model_error system"],
    "p_Ntimeout": ["failure aborted tool"],
    "p_Ncancel": [CANCELLED],  # in a tool
    "p_Qcancel": [CANCELLED],  # in a request
    "o_Qcancel": [CANCELLED],
    "s_Qcancel": [CANCELLED],
    "o_approve": [CANCELLED],
    "o_unknown": ["failure aborted model"],
    "o_typedbad": ["failure invalid_output model"],
    "o_guard": ["refused guard none"],
    "o_llmguard": [f"{ANSWERED} 7"],  # not what the guardrail's own model said
    "o_handoff": [f"{ANSWERED} 7"],
    "o_direct": [f"{ANSWERED} 7 of a"],
    "o_stream": [f"{ANSWERED} 7"],
    "o_parcrash": ["partial answered tool 14"],  # the second of three calls crashed
    "l_typed0": [f"{ANSWERED} {TYPED}"],
    "l_Nstruct": [f"{ANSWERED} {TYPED}"],
    "l_badjson": ["failure model_error model"],
    "l_graphint": [CANCELLED],
    "l_graphtool": [f"{ANSWERED} 7"],  # a later node ran a tool by itself
    "s_typed": [f"{ANSWERED} {TYPED}"],
}


@pytest.fixture
def intake():
    return Intake(journal.connect(journal.locate()))


def ending(run):
    return f"{run.outcome} {run.reason} {run.blame} {run.output or ''}".strip()


def test_each_unusual_ending_gets_its_outcome_blame_and_answer(intake):
    spans = list(spans_in(export("unusual"), is_json=False))
    intake.take(replace(each, attributes=each.attributes | {"user.id": each.service}) for each in spans)
    runs = {name: [run for run in settled(intake) if run.user == name] for name in UNUSUAL}
    assert {name: list(map(ending, each)) for name, each in runs.items()} == UNUSUAL
    assert len(runs["o_llmguard"][0].steps) == 2
    assert runs["o_handoff"][0].steps[0].calls[0].tool == "transfer_to_second"
    assert [step.calls[0].status for step in runs["p_Ntimeout"][0].steps] == ["timeout"] * 2


def written(*children, **own):
    """An agent's span, and under it one for each name with its attributes."""
    return [
        Span(
            *("a" * 32, f"{place:016}", f"{1:016}" * (place > 1), name, place, place if place > 1 else 99),
            {"gen_ai.operation.name": name.split()[0]} | given,
            *([], False, "", False, False, "mine", "shop"),
        )
        for place, (name, given) in enumerate([("invoke_agent billing", own), *children], 1)
    ]


def asking(**schema):
    call = {"type": "tool_call", "id": "one", "name": "pay", "arguments": {"sum": 5}}
    tools = json.dumps([{"name": "pay", "parameters": schema}])
    messages = [{"role": "user", "content": "Pay 5."}]
    return "chat", {
        "gen_ai.input.messages": messages,
        "gen_ai.output.messages": [{"parts": [call]}],
        "gen_ai.tool.definitions": tools,
    }


CRASH = ("execute_tool pay", {"error.type": "KeyError", "gen_ai.tool.call.id": "another"})
REPLY, DOWN = ("chat", {"gen_ai.usage.output_tokens": 1}), ("chat", {"error.type": "503"})


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        (written(DOWN), "failure model_error system"),
        (written(REPLY, DOWN, final_result="Paid."), f"{ANSWERED} Paid."),
        (written(("chat", {"gen_ai.response.finish_reasons": "MAX_TOKENS"})), "partial answered model"),
        (written(asking(), CRASH, REPLY), "partial answered tool"),
        (written(asking(properties=3), CRASH, REPLY), "partial answered tool"),
        (written(asking(required=[{}]), CRASH, REPLY), "partial answered tool"),
        (written(asking(title="\ud800"), CRASH, REPLY), "partial answered tool"),
    ],
)
def test_spans_written_by_hand(intake, spans, expected):
    intake.take(spans)
    assert [(run.agent, ending(run)) for run in settled(intake)] == [("billing", expected)]


def test_spans_from_the_future_are_rejected(intake):
    assert intake.take(replace(each, ended=2 * time.time_ns()) for each in written(REPLY))[0] == 2
