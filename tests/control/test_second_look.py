"""An answer that rests on nothing goes back once, and stands if that brings no other."""

import pytest

from harness import Agent, ToolError, tool
from harness.testing import ScriptedModel
from harness.testing import call as scripted_call
from support.provider import Say, call, refusal
from support.replays import divergence
from support.watched import watch

SORRY = "I could not find it."
WRITTEN = 'I am looking it up.\n\n{"name": "parcel", "arguments": {"code": "PX-7"}}\n\nPlease wait.'


@tool(idempotent=True)
def parcel(code: str) -> str:
    """Track a parcel by a code such as PX-1000."""
    if code == "locked":
        raise ToolError("You may not see this parcel.")
    if not code.startswith("PX-"):
        raise ToolError(f"No parcel {code} was found.")
    return f"{code} is in Ghent."


@pytest.mark.parametrize(
    ("trigger", "first"),
    [
        ("failed_call", [call("parcel", {"code": "Ada"}), SORRY]),
        ("example", [call("parcel", {"code": "PX-1000"}), "It is in Ghent."]),
        ("no_call", ["None of my tools can do that."]),
        ("written_call", [WRITTEN]),
    ],
)
async def test_a_doubtful_answer_goes_back(serve, agent_on, observed, trigger, first):
    run = await watch(agent_on(serve(*first, call("parcel", {"code": "PX-7"}), "Ghent."), tools=[parcel]))
    assert (run.result.output, [each.trigger for each in run.of("second_look")]) == ("Ghent.", [trigger] * 2)
    assert observed.total("harness_second_looks_total", trigger=trigger) == len(observed.spans("second_look")) == 2
    assert await divergence(run.result.run_id) is None


@pytest.mark.parametrize(
    ("task", "script"),
    [
        ("Track it.", [call("parcel", {"code": "locked"}), SORRY]),
        ("Track PX-1000.", [call("parcel", {"code": "PX-1000"}), "Ghent."]),
        ("Track PX-7.", [call("parcel", {"code": "7"}), call("parcel", {"code": "PX-7"}), "Ghent."]),
        ("Hello.", ["Hello!"]),
        ("Track PX-7.", [call("parcel", {"code": "PX-7"}), WRITTEN]),
        ("Track PX-7.", [WRITTEN.replace("Please wait.", "Shall I?")]),
        ("Track PX-7.", [WRITTEN.replace("Please wait.", "That is how you would do it.")]),
        ("Show the JSON that tracks PX-7.", [WRITTEN]),
    ],
)
async def test_a_sound_answer_does_not(serve, agent_on, task, script):
    assert (await watch(agent_on(serve(*script), tools=[parcel]), task)).of("second_look") == []


async def test_a_hand_off_that_was_only_spelt_out_is_made(serve, agent_on):
    transfer = '{"name": "transfer_to_billing", "arguments": {}}'
    provider = serve(f"I am passing you on.\n\n{transfer}\n\nBilling will help.", f"{transfer}\n\nDone.", "Refunded.")
    billing = agent_on(provider, name="billing", tools=[parcel])
    result = await agent_on(provider, handoffs=[billing]).run("Refund it.")
    assert (result.agent, result.output) == ("billing", "Refunded.")
    assert await divergence(result.run_id) is None


async def test_a_write_that_was_only_spelt_out_is_not_urged(serve, agent_on):
    write = tool(lambda code: "Sent.", name="parcel", description="Send a parcel.")
    assert (await watch(agent_on(serve(WRITTEN), tools=[write]))).of("second_look") == []


async def test_it_goes_back_only_once(serve, agent_on):
    wrong = [call("parcel", {"code": "Ada"}), SORRY, call("parcel", {"code": "Bo"}), "Still nothing."]
    run = await watch(agent_on(serve(*wrong), tools=[parcel]))
    assert (run.result.output, run.statuses("second_look")) == ("Still nothing.", ["asked", "followed"])


@pytest.mark.parametrize("then", [refusal(503, "Down."), "", "Sorry again.", call("parcel", {"code": "Ada"})])
async def test_the_first_answer_stands_if_the_look_gives_no_other(serve, agent_on, then):
    agent = agent_on(serve(call("parcel", {"code": "Ada"}), SORRY, then), policy={"max_steps": 4}, tools=[parcel])
    run = await watch(agent)
    assert (run.result.output, run.result.outcome) == (SORRY, "success")
    assert run.statuses("second_look")[-1] == "withdrawn"
    assert await divergence(run.result.run_id) is None


@pytest.mark.parametrize(
    "script",
    [
        [WRITTEN, call("parcel", {"code": "PX-7"})],
        ["None of my tools can do that.", call("transfer_to_billing", {})],
        [call("parcel", {"code": "Ada"}), SORRY, call("parcel", {"code": "PX-7"})],
        [call("sender", {"surname": "Bo"}), "PX-7.", call("parcel", {"code": "PX-7"}), call("cancel", {"code": "7"})],
    ],
    ids=["the call that it spelt out", "a hand-off", "the result that it lacked", "a write"],
)
async def test_a_first_answer_that_was_overtaken_does_not_stand(serve, agent_on, script):
    provider = serve(*script, refusal(401, "No."))
    cancel = tool(lambda code: "Cancelled.", name="cancel", description="Cancel a parcel.")
    billing = agent_on(provider, name="billing", tools=[parcel])
    run = await watch(agent_on(provider, tools=[parcel, sender, cancel], handoffs=[billing]), "Track what Bo sent.")
    assert (run.ending, run.statuses("second_look")) == (("failure", "model_error", "system"), ["asked", "followed"])
    assert await divergence(run.result.run_id) is None


async def test_a_further_look_up_alone_does_not_overtake_it(serve, agent_on):
    script = call("sender", {"surname": "Bo"}), "It is PX-7.", call("parcel", {"code": "PX-7"}), refusal(401, "No.")
    result = await agent_on(serve(*script), tools=[parcel, sender]).run("Track what Bo sent.")
    assert (result.output, result.outcome) == ("It is PX-7.", "success")


@pytest.mark.parametrize(("first", "second", "outcome"), [("length", "stop", "partial"), ("stop", "length", "success")])
async def test_the_answer_that_stands_is_the_one_that_counts(serve, agent_on, first, second, outcome):
    provider = serve(call("parcel", {"code": "Ada"}), Say(SORRY, finish=first), Say("Well.", finish=second))
    result = await agent_on(provider, tools=[parcel]).run("Track it.")
    assert (result.output, result.outcome, "cut the reply off" in result.cause) == (SORRY, outcome, first == "length")
    assert [each["content"] for each in result.messages if each["role"] == "assistant"] == ["", SORRY]


async def test_a_call_of_an_earlier_turn_may_be_quoted(serve, agent_on):
    provider = serve(call("parcel", {"code": "PX-7"}), "Ghent.", WRITTEN)
    for task in ("Track PX-7.", "How did you find that?"):
        result = await agent_on(provider, tools=[parcel]).run(task, conversation="c")
    assert (result.output, len(provider.requests)) == (WRITTEN, 3)


async def test_a_script_that_knows_nothing_of_it_keeps_its_result():
    result = await Agent(ScriptedModel(scripted_call("parcel", code="Ada"), SORRY), tools=[parcel]).run("Track it.")
    assert (result.output, result.outcome) == (SORRY, "success")


@tool(idempotent=True)
def sender(surname: str) -> str:
    """Find what a person sent."""
    return "They sent PX-7."


@pytest.mark.parametrize(
    ("task", "calls", "lead"),
    [
        ("Where is the parcel of Ms Okafor?", [call("parcel", {"code": "A1B"})], "Use Okafor, not A1B."),
        ("Where is it?", [call("sender", {"surname": "x"}), call("parcel", {"code": "7"})], "Call parcel with PX-7."),
        ("Where is it?", [call("parcel", {"code": "it"})], "Use another tool: sender."),
    ],
)
async def test_the_model_is_given_one_lead(serve, agent_on, task, calls, lead):
    provider = serve(*calls, SORRY)
    await agent_on(provider, tools=[parcel, sender]).run(task)
    assert provider.requests[-1].text.endswith(f"{lead}]")


async def test_a_look_that_names_the_wrong_read_reaches_the_right_one(serve, agent_on):
    wrong = call("parcel", {"surname": "Okafor"})
    run = await watch(agent_on(serve(wrong, SORRY, wrong, "PX-7."), tools=[parcel, sender]))
    assert [(each.tool, each.status) for each in run.of("execute_tool")] == [
        ("parcel", "invalid_arguments"),
        ("sender", "ok"),
    ]
    assert await divergence(run.result.run_id) is None


async def test_after_a_write_no_other_value_is_urged(serve, agent_on):
    def cancel(code: str) -> str:
        """Cancel a parcel."""
        raise ToolError("There is no such parcel.")

    provider = serve(call("cancel", {"code": "PX-1"}), SORRY)
    await agent_on(provider, tools=[cancel]).run("Cancel PX-1, and leave PX-2 alone.")
    assert "Otherwise give your answer again" in (note := provider.requests[-1]["messages"][-1]["content"])
    assert "PX-2" not in note


async def test_an_answer_that_stops_a_look_up_short_goes_back_and_leaves_no_trace_in_the_context(serve, agent_on):
    provider = serve(call("sender", {"surname": "Okafor"}), "It is PX-7.", call("parcel", {"code": "PX-7"}), "Ghent.")
    run = await watch(agent_on(provider, tools=[parcel, sender]), "Track what Okafor sent.")
    assert (run.result.output, run.of("second_look")[0].trigger) == ("Ghent.", "unfinished")
    assert provider.requests[2].text.endswith("Call parcel with PX-7.]")
    assert [each["role"] for each in provider.requests[3]["messages"]] == ["user", *["assistant", "tool"] * 2]
    assert await divergence(run.result.run_id) is None


@pytest.mark.parametrize("first", [[call("parcel", {"code": "Okafor"}), SORRY], ["None of my tools can do that."]])
async def test_a_look_that_led_somewhere_may_be_followed_by_one_for_the_next_look_up(serve, agent_on, first):
    chain = [call("sender", {"surname": "Okafor"}), "It is PX-7.", call("parcel", {"code": "PX-7"}), "Ghent."]
    run = await watch(agent_on(serve(*first, *chain), tools=[parcel, sender]), "Track what Okafor sent.")
    assert (run.result.output, run.of("second_look")[-1].trigger) == ("Ghent.", "unfinished")
    assert await divergence(run.result.run_id) is None


async def test_a_look_up_that_gave_what_was_asked_is_not_urged_on(serve, agent_on):
    provider = serve(call("sender", {"surname": "Okafor"}), "It is PX-7.")
    assert (await watch(agent_on(provider, tools=[parcel, sender]), "What has Okafor sent?")).of("second_look") == []


@pytest.mark.parametrize("conversation", [None, "talk"])
async def test_a_look_takes_no_line_of_the_next_run_from_a_script(conversation):
    script = scripted_call("parcel", code="Ada"), SORRY, scripted_call("parcel", code="PX-7"), "Ghent."
    agent = Agent(ScriptedModel(*script), tools=[parcel])
    results = [await agent.run(task, conversation=conversation) for task in ("Track it.", "Track PX-7.")]
    assert [(each.output, each.steps) for each in results] == [(SORRY, 2), ("Ghent.", 2)]


@pytest.mark.parametrize(
    ("task", "script"),
    [
        ("Is a function a method?", ["A function is not a method."]),
        ("Return PX-7.", ["I cannot use that tool until you confirm."]),
        ("Return PX-7 if A1B came.", [call("parcel", {"code": "A1B"}), "It did not, so I won't return PX-7."]),
        ("Return number one thousand.", [call("send_back", {"code": "PX-1000"}), "Done."]),
        ("Track number ten.", [call("parcel", {"code": "PX-10"}), "Ghent."]),
    ],
)
async def test_no_look_comes_without_cause_or_urges_a_write(serve, agent_on, task, script):
    send_back = tool(lambda code: "Sent.", name="send_back", description="Return one, such as PX-1000.")
    assert (await watch(agent_on(serve(*script), tools=[parcel, send_back]), task)).of("second_look") == []


async def test_a_look_begins_no_write(serve, agent_on):
    sent = []
    send_back = tool(lambda code: sent.append(code), name="send_back", description="Return one.")
    provider = serve(call("parcel", {"code": "A1B"}), SORRY, call("send_back", {"code": "PX-7"}), "Sent.")
    run = await watch(agent_on(provider, tools=[parcel, send_back]), "If A1B came, return PX-7.")
    assert (run.result.output, run.result.outcome, sent) == (SORRY, "success", [])
    assert await divergence(run.result.run_id) is None
