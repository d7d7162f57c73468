import json
from pathlib import Path

import pytest

from harness import Agent, UsageError
from harness.evals.suite import read_suite
from harness.testing import ScriptedModel
from support.cli import harness, on
from support.provider import refusal


def says(role, text, **more):
    return {"role": role, "content": text, **more}


def calls(*ids, arguments='{"order": 7}'):
    function = {"name": "lookup", "arguments": arguments}
    return says("assistant", "", tool_calls=[{"id": each, "type": "function", "function": function} for each in ids])


def result(call_id, text="sent"):
    return says("tool", text, tool_call_id=call_id)


TURNS = [says("user", "Where is 7?"), calls("a", "b"), result("a"), result("b", "late"), says("assistant", "Sent.")]


async def test_a_history_is_sent_and_kept_by_a_resumption(serve, agent_on):
    provider = serve(refusal(402, "Insufficient Balance"), "Soon.")
    agent = agent_on(provider, instructions="The agent's own.")
    given = [says("developer", [{"type": "text", "text": "Be brief."}]), *TURNS]
    given[2:5] = [calls("a", "b") | {"content": None}, result("b", "late"), result("a")]
    failed = await agent.run("When?", history=given)
    resumed = await agent.resume(failed.run_id)
    assert (failed.outcome, resumed.output, resumed.usage.tool_calls) == ("failure", "Soon.", 0)
    sent = [says("system", "Be brief."), *TURNS, says("user", "When?")]
    assert [each["messages"] for each in provider.requests] == [sent, sent]
    await agent.run("Next.", history=TURNS)
    assert provider.requests[-1]["messages"][0] == says("system", "The agent's own.")


async def test_a_long_history_is_trimmed_by_whole_turns_and_replays(serve, agent_on):
    provider = serve("Done.")
    history = [each for n in range(9) for each in (says("user", f"Q{n}"), calls(f"c{n}"), result(f"c{n}"))]
    ran = await agent_on(provider, policy={"keep_turns": 2, "recall_turns": 0}).run("Now?", history=history)
    assert provider.requests[-1]["messages"] == [*history[-6:], says("user", "Now?")]
    assert harness("replay", ran.run_id).status == 0


def test_a_suites_messages_last_through_a_fork_and_through_cases(serve):
    provider, sent = serve("It is 5."), [says("system", "Be brief."), *TURNS, says("user", "2+2?")]
    Path("suite.jsonl").write_text(json.dumps({"input": sent, "ideal": 4}))
    report = harness("compare", "suite.jsonl", *on(provider), "--instructions", "Own.", "--json").json
    assert "Columns used: input as the task, ideal as the answer." in report["notes"]
    harness("cases", "-o", "cases.jsonl")
    (case,) = read_suite(Path("cases.jsonl")).cases
    assert (case.history, case.task, [each.name for each in case.graders]) == (sent[:-1], "2+2?", ["answer"])
    assert harness("fork", case.id, "--step", 1, "--json").json["reason"] == "check_failed"
    harness("fork", case.id, "--step", 1, "--instructions", "Other.")
    assert [each["messages"] for each in provider.requests] == [sent, sent, [says("system", "Other."), *sent[1:]]]


async def test_a_history_can_begin_a_conversation_but_not_repeat_it(serve, agent_on):
    agent = agent_on(provider := serve("Yes."))
    await agent.run("One?", conversation="c", history=TURNS)
    with pytest.raises(UsageError, match="has its history already"):
        await agent.run("Two?", conversation="c", history=TURNS)
    await agent.run("Two?", conversation="c")
    assert provider.requests[-1]["messages"][:-3] == TURNS


@pytest.mark.parametrize(
    ("history", "complaint"),
    [
        ("Hello.", "is a list of messages"),
        (["Hello."], "Message 1 of the history must be an object"),
        ([says("bot", "Hi.")], "has the role 'bot'"),
        ([says("user", " ")], "has no content"),
        ([says("user", [{"type": "image_url", "image_url": {}}])], "not text"),
        ([result("a")], "no such call is waiting"),
        ([calls("a"), says("user", "Well?")], "Message 2 of the history comes before the call 'a' has its result"),
        ([calls("a")], "ends before the call 'a'"),
        ([calls("a", "a")], "two calls with the id 'a'"),
        ([calls("a", arguments="[1]"), result("a")], "not a JSON object"),
    ],
)
def test_a_history_that_providers_would_refuse_is_refused_first(history, complaint):
    with pytest.raises(UsageError, match=complaint):
        Agent(ScriptedModel("Hi.")).stream("Go.", history=history)
