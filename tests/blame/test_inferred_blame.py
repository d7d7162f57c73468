"""Blame that rests on what was said: each rule that reads a result, a value or an answer, with its words."""

import asyncio
import itertools
import re
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from test_blame import CASES as OF_STATUSES

from harness import Agent, ToolError, Variant, tool
from harness.blame.reading import failure_in
from harness.blame.rules import RULES
from harness.testing import ScriptedModel
from harness.testing import call as scripted
from support.provider import Say, call
from support.shared import ROOT
from support.telemetry import span_text

TASK = "When does parcel PX-4471 arrive?"
GOOD = {"parcel": "PX-4471", "arrives": "2031-03-09", "sent": "2031-03-02"}
TRACK, SORRY = call("track", {"parcel": "PX-4471"}), "Sorry, I could not find that out."
ROW = {"id": "1", "task": TASK, "contains": "2031-03-09"}
FILLER = "Nothing of note happened at this depot. " * 150
CONSIGNMENTS = "\n".join(
    "CN-777 holds parcel PX-4471" if n == 30 else f"CN-{100 + n} holds parcel PX-{n + 10}" for n in range(60)
)


def tracker(result=GOOD, says="Say when a parcel arrives, by a code such as PX-1000.", **options):
    def track(parcel: str):
        if isinstance(result, Exception):
            raise result
        return result(parcel) if callable(result) else result

    return tool(track, description=says, **{"idempotent": True} | options)


@tool(idempotent=True)
def weather() -> str:
    """Give the forecast."""
    raise ConnectionError("no route")


@tool(idempotent=True, max_result_tokens=60)
def adverts() -> str:
    """List promotions."""
    return FILLER


@tool(idempotent=True)
def shipments() -> str:
    """List shipments."""
    return f"{FILLER}parcel: PX-9902. {FILLER}"


def known(parcel: str):
    return {"PX-4471": GOOD}[parcel]


def refusing(parcel):
    raise ToolError("You must sign in first.")


def slowly(parcel):
    time.sleep(0.4)
    return GOOD


async def very_slowly(parcel: str) -> str:
    """Say when a parcel arrives. It takes up to 30 seconds."""
    await asyncio.sleep(30)


CAP = {"policy": {"result_cap": "fixed", "result_cap_tokens": 60, "read_on_demand": False}}
UNGRADED, BLIND = {"case": None}, {"case": None, "checks": [lambda answer: False], "policy": {"check_retries": 0}}
CUT_CALL = Say(calls=[call("track", '{"parcel": "PX-')], finish="length")

# rule: the tool, the model's script, other arguments, and the cause
CASES = {
    "reported_failure": (
        tracker({"ok": False, "error": "Upstream timed out"}),
        [TRACK, SORRY],
        {},
        'the tool track said "{"ok": false, "error": "Upstream timed out"}"',
    ),
    "bad_result": (tracker({}), [TRACK, SORRY], {}, "the tool track returned nothing for a sound request"),
    "missing_field": (
        tracker({"eta": "2031-03-09"}, "Track a parcel. Returns `arrives`."),
        [TRACK, SORRY],
        {},
        "the result of track lacks arrives, which its description promises",
    ),
    "wrong_data": (
        tracker({"arrives": "2030-01-01"}),
        [TRACK, "On 2030-01-01."],
        {},
        "the tool track gave 2030-01-01 for a sound request, where 2031-03-09 is right",
    ),
    "made_up_argument": (
        tracker(known),
        [call("track", {"parcel": "PX-5521"}), SORRY],
        {},
        "the model gave track the parcel PX-5521, which appears nowhere before step 1",
    ),
    "wrong_argument": (
        tracker(known),
        [call("track", {"parcel": "4471"}), SORRY],
        {},
        'the model gave track the parcel 4471, and its description says "such as PX-1000"',
    ),
    "refused_request": (
        tracker(refusing),
        [TRACK, SORRY],
        {},
        'the model\'s request was wrong, as track said "You must sign in first"',
    ),
    "ignored_result": (
        tracker(),
        [TRACK, "On 2031-03-02."],
        {},
        "2031-03-09 was in the result of track, and the model did not use it",
    ),
    "wrong_answer": (tracker(), [TRACK, "On 2031-04-30."], BLIND, "the 2031-04-30 in the answer appears in no result"),
    "cut_the_answer": (
        tracker(f"{FILLER}Due 2031-03-09. {FILLER}"),
        [TRACK, "Tomorrow."],
        CAP,
        "2031-03-09 was in the result of track, and the cap at step 2 removed it",
    ),
    "lacked_what_was_cut": (
        tracker(f"{FILLER}It arrives on Monday. {FILLER}"),
        [TRACK, SORRY],
        {**BLIND, "policy": BLIND["policy"] | CAP["policy"]},
        "the model said that it lacked something, after the cap at step 2 had cut the result of track",
    ),
    "cut_the_argument": (
        tracker(known),
        [call("shipments"), call("track", {"parcel": "PX-0001"}), SORRY],
        CAP,
        "the parcel that track needed was in the result of shipments, and the cap at step 2 removed it",
    ),
    "cut_the_choice": (
        tracker(lambda parcel: CONSIGNMENTS if parcel == "PX-4471" else {"arrives": "2031-04-01"}),
        [TRACK, call("track", {"parcel": "CN-100"}), "On 2031-04-01."],
        CAP,
        "CN-777 holds parcel PX-4471 was in the result of track, and the cap at step 2 removed it",
    ),
    "wrong_choice": (
        tracker(lambda parcel: CONSIGNMENTS if parcel == "PX-4471" else {"arrives": "2031-04-01"}),
        [TRACK, call("track", {"parcel": "CN-100"}), "On 2031-04-01."],
        {"policy": {"result_cap": "none"}},
        "the model gave track the parcel CN-100, while the task fits CN-777 holds parcel PX-4471",
    ),
    "endless_job": (
        tracker("The lookup is still running.", "Look a parcel up. It needs up to three polls.", polling=True),
        [TRACK],
        UNGRADED,
        "track had not finished after 15 polls, which is more than its description allows",
    ),
    "call_cut_off": (
        tracker(),
        [CUT_CALL, SORRY],
        {"model": {"max_tokens": 7}},
        "max_tokens of 7 cut off the call to track",
    ),
    "timeout_too_short": (
        tracker(slowly, idempotent=False, timeout=0.2),
        [TRACK, SORRY],
        {},
        "we gave track only 0.2 s, and it gave its result after",
    ),
    "deadline_too_short": (
        tool(very_slowly, name="track"),
        [TRACK],
        {"policy": {"deadline_seconds": 2}},
        "as its description says that it may",
    ),
    "slow_provider": (
        tracker(),
        [Say("Late.", delay=3)],
        {"policy": {"deadline_seconds": 2}},
        "one request to scripted took",
    ),
    "stopped_waiting": (
        tracker("The lookup is still running."),
        [TRACK],
        UNGRADED,
        'the model was waiting for track, which said "The lookup is still running"',
    ),
    "wandering": (
        tracker(lambda parcel: f"Ten tips for {parcel}, and other advice on parcels.", "Search the help."),
        [
            call("track", {"parcel": f"how to find a late parcel {way}"})
            for way in ("now", "fast", "abroad", "today", "here", "there")
        ],
        {"policy": {"max_steps": 6}},
        "in its last 3 steps the model kept rephrasing its request to track",
    ),
}
TIMED = ("deadline_too_short", "slow_provider")
DECOYS = {
    "alone": [],
    "crash": [call("weather")],
    "cut": [call("adverts")],
    "slip": [call("invented"), call("adverts")],
}


async def ended(serve, agent_on, track, script, arguments):
    arguments, events = {"case": ROW} | arguments, []
    case = arguments.pop("case")
    agent = agent_on(serve(*script), tools=[track, weather, adverts, shipments], **arguments)
    result = await agent.run(TASK, case=case, on_event=events.append)
    return result, events[-2]


@pytest.mark.parametrize(
    ("rule", "decoy"),
    [*itertools.product([each for each in CASES if each not in TIMED], DECOYS), *((each, "alone") for each in TIMED)],
)
async def test_a_cause_is_named_whatever_harmless_thing_came_before(serve, agent_on, rule, decoy):
    track, script, arguments, says = CASES[rule]
    result, ending = await ended(serve, agent_on, track, [*DECOYS[decoy], *script], arguments)

    assert (ending.rule, result.blame) == (rule, next(each.blame for each in RULES if each.name == rule))
    assert decoy != "alone" or says in result.cause
    assert re.fullmatch(r"[A-Z][^.]*(\.\S[^.]*)*\.", result.cause)


async def test_a_sound_request_leaves_a_crash_with_the_tool(serve, agent_on):
    result, ending = await ended(serve, agent_on, tracker(KeyError("PX-4471")), [TRACK, SORRY], {})
    assert (result.blame, ending.rule) == ("tool", "unrecovered_fault")


@pytest.mark.parametrize(
    ("says", "blame"), [("Give a courier's name.", "model"), ("Give the courier, by their id or a parcel.", "unknown")]
)
async def test_an_id_that_the_task_gives_for_another_kind_of_thing(serve, agent_on, says, blame):
    def courier(courier_id: str):
        raise ToolError(f"There is no courier {courier_id}.")

    tools = [tool(courier, description=says), tool(known, name="find_parcel", description="Give a parcel's courier.")]
    provider = serve(call("courier", {"courier_id": "PX-4471"}), SORRY)
    result = await agent_on(provider, tools=tools).run("Who brings parcel PX-4471?", case=ROW)
    assert (result.blame, "which the task calls a parcel" in result.cause) == (blame, blame == "model")


@pytest.mark.parametrize(
    ("result", "blame"),
    [
        ("Invalid response from upstream server", "tool"),
        (ToolError("Config value depot_url is required"), "tool"),
        (ToolError("Replica lag too high"), "tool"),
        ("Der Dienst ist derzeit nicht erreichbar.", "tool"),
        ({"parcel": "PX-4471", "arrives": "2031-02-01", "stale": True}, "tool"),
        ({"count": 3, "scans": []}, "tool"),
        (ToolError("The field api_version is required"), "tool"),
        (ToolError("This was already delivered, and cannot be followed"), "unknown"),
    ],
)
async def test_what_a_tool_says_to_a_sound_request_is_never_the_models_fault(serve, agent_on, result, blame):
    ending, _ = await ended(serve, agent_on, tracker(result), [call("adverts"), TRACK, SORRY], {})
    assert ending.blame == blame


@pytest.mark.parametrize("says", ["pending", {"status": "in_progress"}, {"done": False}])
async def test_a_wait_that_the_task_asks_for_is_no_loop(serve, agent_on, says):
    task, events = "Wait for the scan of PX-4471.", []
    await agent_on(serve(*[TRACK] * 12), tools=[tracker(says)]).run(task, on_event=events.append)
    assert events[-2].rule == "stopped_waiting"


async def test_a_request_that_swaps_the_tasks_ends_is_the_models(serve, agent_on):
    def fare(origin: str, destination: str):
        """Price a journey."""
        return {"fare": 31}

    provider = serve(call("fare", {"origin": "Turku", "destination": "Oulu"}), "It is 31.")
    task = "What is the fare from Oulu to Turku?"
    result = await agent_on(provider, tools=[fare]).run(task, case={"id": "1", "task": task, "contains": "47"})
    assert (result.blame, "Turku and Oulu the wrong way round" in result.cause) == ("model", True)


async def test_a_value_that_was_made_up_for_want_of_a_failed_call_is_that_tools_fault(serve, agent_on):
    down = tool(lambda: "503 Service Unavailable", name="find", description="Give the code of a parcel.")
    provider = serve(call("find"), call("track", {"parcel": "PX-5521"}), SORRY)
    result = await agent_on(provider, tools=[down, tracker(known)]).run("When does it arrive?", case=ROW)
    assert (result.blame, "find said" in result.cause) == ("tool", True)


async def test_a_renamed_field_is_not_blamed_on_the_model(serve, agent_on):
    result, ending = await ended(serve, agent_on, tracker({"eta_dt": "2031-03-09"}), [TRACK, SORRY], {})
    assert (result.blame, ending.suspects) == ("unknown", ("tool", "model"))
    assert result.cause.endswith("the record does not show whether a tool or the model is at fault.")


@pytest.mark.parametrize(
    ("track", "reply", "outcome", "blame"),
    [
        (tracker("503 Service Unavailable"), TRACK, "success", "none"),
        (tracker(known), call("track", {"parcel": "PX-5521"}), "partial", "model"),
    ],
)
async def test_what_is_inferred_never_changes_an_outcome(serve, agent_on, observed, track, reply, outcome, blame):
    result, _ = await ended(serve, agent_on, track, [reply, "Soon."], UNGRADED)
    assert (result.outcome, result.blame) == (outcome, blame)
    assert observed.total("harness_tool_calls_total", status="error") == (outcome == "partial")


async def test_the_values_in_a_cause_stay_off_spans(serve, agent_on, observed):
    track, script, _, _ = CASES["made_up_argument"]
    inner = agent_on(serve(*script), tools=[track], checks=[lambda _: False], policy={"check_retries": 0})
    await agent_on(serve(call("agent", {"task": TASK}), "Done."), tools=[inner.as_tool()]).run("Go.")
    assert "the parcel […], which appears nowhere" in span_text(observed.spans("invoke_agent"))
    assert "5521" not in span_text(observed.spans())


async def test_a_late_result_has_its_span_and_counter(serve, agent_on, observed):
    await ended(serve, agent_on, *CASES["timeout_too_short"][:3])
    assert len(observed.spans("late_result")) == observed.total("harness_late_results_total", tool="track") == 1


@pytest.mark.parametrize(
    ("text", "is_failure"),
    [
        ("Error: the database is locked", True),
        ('{"status": 503, "message": "Back soon"}', True),
        ('{"data": null, "errors": [{"message": "Internal server error"}]}', True),
        ("<html><head><title>502 Bad Gateway</title></head><body>nginx</body></html>", True),
        ("Rate limit exceeded. Retry after 30 seconds.", True),
        ("10:02:14 POST /pay 503 Service Unavailable", False),
        ('{"ticket": 7, "title": "The server is down", "error": null}', False),
        ('[{"line": "connection refused"}]', False),
        ("Seat 12A is unavailable.", False),
        ("The price is 503 euros.", False),
        ("<html><head><title>Pricing</title></head><body>Try again later for a discount</body></html>", False),
    ],
)
def test_an_outage_is_told_from_data_that_mentions_one(text, is_failure):
    assert bool(failure_in(text)) == is_failure


texts = st.one_of(st.text(max_size=30), st.sampled_from(["{", "[]", "null", "503", "PX-1", "1e999", "9" * 400, FILLER]))
data = st.recursive(
    texts | st.none() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.unmeasured
@settings(derandomize=True, deadline=None, database=None, max_examples=120, suppress_health_check=list(HealthCheck))
@given(
    steps=st.lists(st.tuples(data, data, st.sampled_from([None, KeyError, ToolError])), max_size=5),
    words=st.tuples(texts, texts, texts),
)
def test_any_failed_run_gets_a_blame_and_never_a_crash(steps, words):
    left = list(steps)

    def anything(arguments):
        _, result, crash = left.pop(0) if left else (None, None, None)
        if crash:
            raise crash(result)
        return result

    said, answer, expected = words
    offered = tool(anything, description=f"Get {said}", parameters={"type": "object"}, max_result_tokens=60)
    model = ScriptedModel(*(scripted("anything", id=each[0]) for each in steps), f"It is {answer}")
    agent = Agent(model, tools=[offered], variant=Variant(max_steps=4), journal="off")
    result = asyncio.run(agent.run(f"Find {said}", case={"id": "1", "task": "", "equals": expected or "x"}))
    assert result.reason in ("check_failed", "max_steps", "stuck") and result.blame != "none"


def test_the_manual_has_the_table_in_its_order_and_every_rule_has_a_case():
    page = (ROOT / "docs" / "reference" / "rules.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)` \|.*\| (\w+) \|$", page, re.MULTILINE)
    assert list(itertools.islice(rows, len(RULES))) == [(rule.name, rule.blame) for rule in RULES]
    with_their_features = {"refused_file", "missing_deps", "hook_changed_it"}
    assert {rule.name for rule in RULES} <= CASES.keys() | OF_STATUSES.keys() | with_their_features
