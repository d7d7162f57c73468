"""Each rule of the table, met with an injected fault, alone and after faults that were recovered from."""

import asyncio

import pytest

from harness import tool
from support.pages import pager
from support.provider import Say, call, refusal
from support.telemetry import lookup
from support.watched import watch

CRASH = call("lookup", {"key": "crash"})
RECOVERED = [refusal(503, "Busy."), CRASH, call("lookup", {"key": "fine"})]
SIX = {"max_steps": 6}
WRONG = {"checks": [lambda answer: False]}


@tool(timeout=30)
async def dawdle() -> str:
    """Take long."""
    await asyncio.sleep(30)


def pages(*numbers):
    return [call("page", {"number": number}) for number in numbers]


def lookups(keys):
    return [call("lookup", {"key": key}) for key in keys]


# rule: the model's script, the agent's arguments, the ending, and the kind of event that shows it
CASES = {
    "outage": ([refusal(503, "Down.")], {}, "model_error system chat"),
    "no_balance": ([refusal(402, "Pay.")], {}, "model_error system chat"),
    "bad_key": ([refusal(401, "Who?")], {}, "model_error system chat"),
    "no_such_model": ([refusal(404, "What?")], {}, "model_error system chat"),
    "malformed_request": ([refusal(400, "Bad.")], {}, "model_error harness chat"),
    "filtered": ([Say("", finish="content_filter")], {}, "model_error model chat"),
    "unusable_reply": ([""], {}, "model_error model chat"),
    "output_limit": ([Say("It is", finish="length")], {"model": {"max_tokens": 7}}, "answered harness chat"),
    "cut_off": ([Say("It is", finish="length")], {}, "answered model chat"),
    "unrecovered_fault": ([CRASH, "A guess."], WRONG, "check_failed tool execute_tool"),
    "outage_used_the_time": (
        [Say("Late.", delay=3)],
        {"policy": {"deadline_seconds": 2, "model_retries": 20, "retry_seconds": 0}, "model": {"timeout": 0.3}},
        "timeout system chat",
    ),
    "failing_tool": ([CRASH], {}, "stuck tool execute_tool"),
    "slow_tool": ([call("dawdle")], {"policy": {"deadline_seconds": 2}}, "timeout tool execute_tool"),
    "needed_what_was_cut": (
        pages(1, 2, 3, 1, 2, 3),
        {"policy": {**SIX, "keep_turns": 1, "recall_turns": 0}},
        "max_steps harness context.trim",
    ),
    "bad_calls": ([call(f"invented{n}") for n in range(6)], {"policy": SIX}, "max_steps model execute_tool"),
    "cycle": (lookups("a"), {}, "stuck model chat"),
    "repetition": (lookups("a"), {"policy": {**SIX, "stuck": "never"}}, "max_steps model chat"),
    "limit_cut_progress": (lookups("abcdef"), {"policy": SIX}, "max_steps harness chat"),
    "wrong_shape": (["Seven."], {"output_type": int}, "invalid_output model chat"),
    "wrong_answer": (["Seven."], WRONG, "check_failed model chat"),
    "did_not_fit": ([refusal(400, "prompt is too long")], {}, "context_exhausted harness context.overflow"),
    "thin_evidence": (
        [*pages(1), "Seven."],
        {**WRONG, "policy": {"result_cap": "fixed"}},
        "check_failed unknown context.trim",
    ),
}


@pytest.mark.parametrize("before", [[], RECOVERED], ids=["alone", "after-recovered-faults"])
@pytest.mark.parametrize("rule", CASES)
async def test_a_fault_is_blamed_by_its_rule(serve, agent_on, rule, before):
    script, arguments, expected = CASES[rule]
    run = await watch(agent_on(serve(*before, *script), tools=[lookup, dawdle, pager(words=900)], **arguments))

    (ending,) = run.of("terminate")
    shown = [each for each in run.events if each.seq == ending.evidence]
    assert (ending.rule, [ending.reason, ending.blame, *(each.KIND for each in shown)]) == (rule, expected.split())
    assert all(each.step > 2 for each in shown if before)


async def test_an_old_fault_that_the_model_worked_around_does_not_explain_a_limit(serve, agent_on):
    result = await agent_on(serve(CRASH, *pages(*range(9))), policy=SIX, tools=[lookup, pager(words=1)]).run("Go.")
    assert (result.reason, result.blame) == ("max_steps", "harness")


@pytest.mark.parametrize(
    ("fifth", "rule"), [(call("lookup", {"wrong": "a"}), "bad_calls"), (*pages(5), "thin_evidence")]
)
async def test_one_repeated_step_is_blamed_only_if_the_one_before_got_nothing_new(serve, agent_on, fifth, rule):
    run = await watch(agent_on(serve(*pages(1, 2, 3, 4), fifth), policy=SIX, tools=[lookup, pager(words=1)]))
    assert [each.rule for each in run.of("terminate")] == [rule]


@pytest.mark.parametrize(
    ("numbers", "policy", "rule", "strategies"),
    [
        ([1], {"keep_turns": 1, "recall_turns": 0}, "cycle", []),
        ([111, 222], {"keep_turns": 1, "recall_turns": 2}, "cycle", []),
        ([1], {"result_cap": "fixed"}, "needed_what_was_cut", ["cap"]),
    ],
    ids=["a-newer-copy-stayed", "it-was-recalled", "it-was-capped"],
)
async def test_a_repeated_call_is_our_fault_only_if_its_whole_result_was_out_of_sight(
    serve, agent_on, numbers, policy, rule, strategies
):
    agent = agent_on(serve(*pages(*numbers * 9)), policy=policy, tools=[pager(words=900)])
    run = await watch(agent, "Compare 111 and 222.")

    (ending,) = run.of("terminate")
    assert run.of("context.trim")
    assert ending.rule == rule
    assert [each.strategy for each in run.of("context.trim") if each.seq == ending.evidence] == strategies
