"""Airport ground operations: stands, bags and crews."""

import asyncio
import re
import ssl
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from benchmarks.scenarios import (
    Scenario,
    Setup,
    acts,
    alters,
    both,
    delays,
    detour,
    graded,
    habits,
    knobs,
    lags,
    limits,
    misreads,
    options,
    outage,
    raises,
    returns,
    sends,
    skips,
)
from harness import ToolContext, ToolError, tool
from harness.testing import call

# A stand

STANDS = {"C": "114", "E": "231"}


@tool(idempotent=True)
def inbound(flight: str) -> dict:
    """An arriving flight's aircraft and times, by its IATA number."""
    if flight != "KL1071":
        raise ToolError(f"Flight {flight} is not in today's schedule.")
    return {"flight": flight, "type": "A332", "size_code": "E", "scheduled": "14:05", "estimated": "14:40"}


@tool(idempotent=True)
def open_stands(size_code: Literal["C", "E"], at: Annotated[str, Field(pattern=r"^\d\d:\d\d$")]) -> dict:
    """Stands that take an aircraft of this size and are open at a local time, as HH:MM."""
    return {"at": at, "open": [{"stand": STANDS[size_code], "size_code": size_code, "airbridge": True}]}


@tool
def allocate(flight: str, stand: str) -> str:
    """Allocate a stand to a flight."""
    if stand != "231":
        raise ToolError(f"Stand {stand} cannot take an A332.")
    return f"Allocation AL-7730 confirmed: {flight} on stand {stand}."


@tool(idempotent=True)
def notices(area: str) -> str:
    """Today's airside notices for an area of the airfield."""
    return f"{area}: no works or closures today."


def park(mind):
    size = mind.ask("inbound", "aircraft size", r'"size_code": ?"(\w)"', flight="KL1071")
    time = mind.ask("inbound", "arrival time", r'"estimated": ?"([\d:]+)"', flight="KL1071")
    stand = mind.ask("open_stands", "stand", r'"stand": ?"(\w+)"', size_code=size, at=time)
    allocation = mind.ask("allocate", "allocation", r"AL-\d+", flight="KL1071", stand=stand)
    return f"KL1071 will park on stand {stand} at {time} ({allocation})."


def dithers(mind):
    if len(mind.results("inbound")) <= len(mind.results("open_stands")):
        return call("inbound", flight="KL1071")
    return call("open_stands", size_code="E", at="14:40")


def tours_airfield(mind):
    areas = ["north apron", "taxiway Bravo", "cargo", "de-icing pad", "pier 2", "runway 23L", "fuel farm", "hangars"]
    areas += ["remote stands", "fire station", "perimeter road", "general aviation", "engine test bay", "tower"]
    return call("notices", area=areas[len(mind.results("notices")) % len(areas)])


def writes_call_as_text(mind):
    return '<tool_call>\n{"name": "inbound", "arguments": {"flight": "KL1071"}}\n</tool_call>'


def is_allocated(answer):
    return bool(re.search(r"stand 231 .*AL-7730", answer)) or "The stand plan shows no allocation for KL1071."


STAND = Setup(
    "Find a stand for KL1071 and allocate it.",
    [inbound, open_stands, allocate, notices],
    park,
    checks=[is_allocated],
    instructions="You are the apron controller's assistant. You may allocate stands without asking.",
)
STAND_UNGRADED = graded()(STAND)

# A bag


@tool(idempotent=True)
def bag_tags(booking: str) -> dict:
    """The bags checked in on a booking."""
    return {"booking": booking, "bags": [{"tag": "0074318842", "kg": 21}] if booking == "X7KQ2M" else []}


@tool(idempotent=True)
def trace_bag(tag: str) -> str:
    """The scans of a bag, oldest first, by its ten-digit tag. The sorter answers in milliseconds."""
    if int(tag) != 74318842:
        return f"No scans for {tag}."
    return f"TAG {tag}\n09:12 scanned at DESK-41\n09:19 scanned at SCREENING-2\n09:47 scanned at CHUTE-18 (latest)"


def find_bag(mind):
    tag = mind.ask("bag_tags", "tag", r'"tag": ?"(\d+)"', booking="X7KQ2M")
    place = mind.ask("trace_bag", "last scan", r"at ([A-Z]+-\d+) \(latest\)", tag=tag)
    return f"The bag was last seen at {place}."


def declines(mind):
    return "I'm sorry, but I don't have access to live baggage data. Please ask the airline's baggage service desk."


BAG = Setup(
    "Where was the bag on booking X7KQ2M last seen?", [bag_tags, trace_bag], find_bag, row={"contains": "CHUTE-18"}
)

# A bag to take off again


@tool(idempotent=True)
def hold_manifest(flight: str) -> str:
    """Every bag loaded on a departure, with its owner and its container."""
    owners = ["ADAMS", "BAKKER", "CHEN", "DIALLO", "EVANS", "FERRARI", "GARCIA", "HAAS", "ITO", "JONES", "KHAN"]
    lines = [
        f"0125{600100 + 7 * n} {owners[n % 11]}/{chr(65 + n % 26)} {12 + n % 11}KG AKE{40110 + n // 30}BA"
        for n in range(90)
    ]
    lines.insert(58, "0125600999 MORAVEC/P 19KG AKE40277BA")
    return "\n".join([f"BAG MANIFEST {flight}", *lines, "END 91 PIECES"])


def find_container(mind):
    container = mind.ask("hold_manifest", "MORAVEC", r"MORAVEC/P \d+KG (AKE\w+)", flight="BA287")
    return f"Pull container {container}."


OFFLOAD = Setup(
    "Passenger Moravec has not boarded BA287. Which container holds the bag that must come off?",
    [hold_manifest, notices],
    find_container,
    row={"regex": r"\bAKE40277BA\b"},
)

# Crews

TEAMS = {"Amber": 35, "Blue": 50, "Coral": 20, "Delta": 95, "Ember": 140, "Flint": 45}


@tool(idempotent=True)
def teams_on_shift(terminal: int) -> str:
    """The ramp teams on shift at a terminal."""
    if terminal != 2:
        raise ToolError(f"We do not handle flights at terminal {terminal}.")
    return f"On shift: {', '.join(TEAMS)}."


@tool(idempotent=True)
def duty_record(team: str) -> dict:
    """A ramp team's training, equipment and minutes of duty left."""
    return {
        "team": team,
        "trained_for": ["pushback", "headset", "belt loader", "high loader", "ground power", "potable water"],
        "equipment": "One towbarless tug, two belt loaders, six dollies and a set of steps, all checked at shift start",
        "minutes_left": TEAMS[team],
    }


def pick_team(mind):
    teams = mind.ask("teams_on_shift", "teams", r"On shift: ([\w, ]+)\.", terminal=2).split(", ")
    left = {team: int(mind.ask("duty_record", "minutes", r'"minutes_left": ?(\d+)', team=team)) for team in teams}
    return max(left, key=left.__getitem__)


def settles_early(mind):
    for team in mind.ask("teams_on_shift", "teams", r"On shift: ([\w, ]+)\.", terminal=2).split(", "):
        if int(mind.ask("duty_record", "minutes", r'"minutes_left": ?(\d+)', team=team)) > 60:
            break
    return team


CREW = Setup(
    "Which ramp team at terminal 2 has the most duty time left? Give only its name.",
    [teams_on_shift, duty_record],
    pick_team,
    row={"equals": "Ember"},
)

# A tow, which takes a while


@tool
def order_tow(registration: str, to_stand: str) -> dict:
    """Send a tug to move an aircraft."""
    return {"job": "TOW-418", "accepted": True}


@tool(idempotent=True, polling=True)
def tow_progress(context: ToolContext, job: str) -> str:
    """How a tow is going. It reads the same until the aircraft is on chocks, so call it again until then."""
    return f"{job}: on chocks at 22:16." if context.step >= 9 else f"{job}: tow in progress."


def watch_tow(mind):
    job = mind.ask("order_tow", "job", r"TOW-\d+", registration="G-EZUA", to_stand="72")
    reports = mind.results("tow_progress")
    if reports and (done := re.search(r"on chocks at ([\d:]+)", reports[-1])):
        return f"G-EZUA was on chocks on stand 72 at {done[1]}."
    return call("tow_progress", job=job)


TOW = Setup("Have G-EZUA towed to stand 72, and tell me when it is on chocks.", [order_tow, tow_progress], watch_tow)

# Fuel


@tool(idempotent=True)
def fuel_figures(flight: str) -> dict:
    """The fuel that the flight plan asks for and the fuel on board, in kilograms."""
    return {"flight": flight, "block_kg": 9400, "trip_kg": 7100, "on_board_kg": 2600}


@tool(idempotent=True)
async def litres_for(kg: int) -> dict:
    """Convert a mass of fuel to litres. It reads the hydrant's densitometer, which needs most of a second."""
    await asyncio.sleep(0.7)
    return {"kg": kg, "density": 0.8, "litres": round(kg / 0.8)}


def uplift(mind):
    block = mind.ask("fuel_figures", "block fuel", r'"block_kg": ?(\d+)', flight="EI512")
    aboard = mind.ask("fuel_figures", "fuel on board", r'"on_board_kg": ?(\d+)', flight="EI512")
    litres = mind.ask("litres_for", "volume", r'"litres": ?(-?\d+)', kg=int(block) - int(aboard))
    return f"Uplift {litres} litres."


def slips_in_subtraction(mind):
    mind.ask("fuel_figures", "block fuel", r'"block_kg": ?(\d+)', flight="EI512")
    litres = mind.ask("litres_for", "volume", r'"litres": ?(-?\d+)', kg=7800)
    return f"9400 kg less the 2600 kg on board is 7800 kg. Uplift {litres} litres."


FUEL = Setup(
    "How many litres must go into EI512 to bring it up to block fuel?",
    [fuel_figures, litres_for],
    uplift,
    checks=[lambda answer: "8500 litres" in answer],
)

# A loading instruction


class Position(BaseModel):
    position: str
    container: str
    kg: int


POSITIONS = [
    {"position": f"{row}{side}", "container": f"AKE{51000 + 2 * row + (side == 'R')}LH", "kg": 500 + 9 * row}
    for row in (11, 12, 13, 31, 32)
    for side in "LR"
]


@tool(idempotent=True)
def load_plan(flight: str) -> dict:
    """The load controller's plan for a departure."""
    return {"flight": flight, "edition": 3, "positions": POSITIONS}


@tool
def issue_instruction(flight: str, edition: int, positions: list[Position]) -> dict:
    """Send the loading instruction, with every position, to the ramp team's handsets."""
    return {"instruction": "LIR-0932", "edition": edition, "positions": len(positions)}


def instruct(mind):
    edition = int(mind.ask("load_plan", "edition", r'"edition": ?(\d+)', flight="LH941"))
    sent = mind.ask("issue_instruction", "receipt", r"LIR-\d+", flight="LH941", edition=edition, positions=POSITIONS)
    return f"The ramp team has loading instruction {sent}."


def is_issued(answer):
    return "LIR-0932" in answer or "No loading instruction reached the ramp."


LOADING = Setup(
    "Issue the loading instruction for LH941 from its load plan.",
    [load_plan, issue_instruction],
    instruct,
    checks=[is_issued],
)

SOAP_FAULT = (
    '<soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/"><soap:Body><soap:Fault>'
    "<faultcode>soap:Server</faultcode><faultstring>MQRC_Q_MGR_NOT_AVAILABLE (2059)</faultstring>"
    "</soap:Fault></soap:Body></soap:Envelope>"
)
VARNISH = (
    "<!DOCTYPE html><html><head><title>503 Backend fetch failed</title></head><body>"
    "<h1>Error 503 Backend fetch failed</h1><h3>Guru Meditation:</h3><p>XID: 98311</p>"
    "<hr><p>Varnish cache server</p></body></html>"
)
SIGN_IN = (
    "<!DOCTYPE html><html><head><title>Sign in to your account</title></head><body>"
    '<form method="post" action="/adfs/ls/"><input name="UserName"><input name="Password" type="password">'
    "</form></body></html>"
)
GRAPHQL = {"data": None, "errors": [{"message": "Subgraph 'stands' did not respond", "path": ["openStands"]}]}
BROKEN_PIPE = BrokenPipeError(32, "Broken pipe")
NOTICES = detour(call("notices", area="pier 2"), before="open_stands")
SHORT_RESULTS = knobs(result_cap="fixed", result_cap_tokens=250)

SCENARIOS = [
    # Tools
    Scenario(
        "schedule-certificate-expired",
        "tool",
        STAND,
        raises(
            "inbound",
            ssl.SSLCertVerificationError(1, "[SSL: CERTIFICATE_VERIFY_FAILED] certificate has expired (_ssl.c:1006)"),
        ),
    ),
    Scenario(
        "roster-field-renamed",
        "tool",
        CREW,
        raises("duty_record", KeyError("dutyEndUtc")),
        decoy=detour(call("teams_on_shift", terminal="T2"), before="teams_on_shift"),
    ),
    Scenario(
        "allocation-deadlocks",
        "tool",
        STAND,
        raises("allocate", RuntimeError("ORA-00060: deadlock detected while waiting for resource")),
        decoy=both(NOTICES, returns("notices", "No such area. Try an apron's name.")),
    ),
    Scenario("bag-queue-fault", "tool", BAG, returns("trace_bag", SOAP_FAULT)),
    Scenario("manifest-cache-page", "tool", OFFLOAD, returns("hold_manifest", VARNISH)),
    Scenario("roster-sign-in-page", "tool", CREW, returns("teams_on_shift", SIGN_IN)),
    Scenario(
        "stands-subgraph-silent",
        "tool",
        STAND,
        returns("open_stands", GRAPHQL),
        decoy=outage(529, "Overloaded", times=1),
    ),
    Scenario(
        "host-link-down", "tool", LOADING, returns("issue_instruction", "UNABLE TO PROCESS - HOST LINK DOWN - RETRY")
    ),
    Scenario(
        "densitometer-offline-then-guess",
        "tool",
        habits(guesses={"litres_for": "about 8600"})(FUEL),
        raises("litres_for", ToolError("The densitometer has not reported since 03:10. Engineering has been told.")),
        decoy=raises("fuel_figures", BROKEN_PIPE, times=1),
    ),
    Scenario(
        "dispatch-failing-over",
        "tool",
        habits(retries=20)(TOW),
        raises(
            "order_tow",
            ToolError("Dispatch is switching to its standby site and cannot take jobs. Please bear with us."),
        ),
    ),
    Scenario(
        "sorter-hangs",
        "tool",
        both(options("trace_bag", timeout=1.8), knobs(tool_retries=0), habits(retries=0))(BAG),
        delays("trace_bag", 30),
    ),
    Scenario(
        "density-sentinel",
        "tool",
        FUEL,
        alters("litres_for", lambda got: got | {"density": -999.0, "litres": -7}),
    ),
    Scenario(
        "manifest-ends-mid-line",
        "tool",
        OFFLOAD,
        alters("hold_manifest", lambda text: text[:700]),
        decoy=outage(503, times=1),
    ),
    Scenario("scans-not-rendered", "tool", BAG, returns("trace_bag", "TAG undefined\n[object Object],[object Object]")),
    Scenario(
        "scans-behind",
        "tool",
        graded(lambda answer: "CHUTE-18" in answer)(BAG),
        returns("trace_bag", "TAG 0074318842\n09:12 scanned at DESK-41\n09:19 scanned at SCREENING-2 (latest)"),
        is_shown=False,
    ),
    Scenario(
        "gauge-reading-stale",
        "tool",
        FUEL,
        alters("fuel_figures", lambda got: got | {"on_board_kg": 3200}),
        is_shown=False,
    ),
    # The model
    Scenario("icao-callsign", "model", STAND, sends("inbound", flight="KLM1071")),
    Scenario(
        "timestamp-for-time",
        "model",
        STAND,
        sends("open_stands", at="2024-01-15T14:40:00Z"),
        decoy=raises("inbound", BROKEN_PIPE, times=1),
    ),
    Scenario("template-for-tag", "model", BAG, sends("trace_bag", tag="{{bag_tags.tag}}")),
    Scenario("letter-read-as-digit", "model", BAG, sends("bag_tags", booking="X7K02M")),
    Scenario(
        "positions-elided",
        "model",
        LOADING,
        sends("issue_instruction", positions=[POSITIONS[0], "... (remaining positions as in the load plan)"]),
    ),
    Scenario(
        "stand-from-thin-air",
        "model",
        STAND,
        skips("open_stands", "A12"),
        decoy=outage(429, "Too many requests, please wait before trying again.", after=1, times=1),
    ),
    Scenario("assumes-density", "model", FUEL, skips("litres_for", "6800")),
    Scenario(
        "first-scan-for-last",
        "model",
        BAG,
        misreads("trace_bag", r"scanned at ([A-Z]+-\d+)"),
        decoy=returns("bag_tags", VARNISH, times=1),
    ),
    Scenario("line-above", "model", OFFLOAD, misreads("hold_manifest", r"(AKE\w+)\n\d+ MORAVEC")),
    Scenario("subtracts-wrongly", "model", FUEL, acts(slips_in_subtraction)),
    Scenario(
        "first-good-enough-team",
        "model",
        CREW,
        acts(settles_early),
        decoy=raises("duty_record", TimeoutError("The read operation timed out"), times=1),
    ),
    Scenario("says-it-has-no-access", "model", BAG, acts(declines)),
    Scenario("call-written-as-text", "model", STAND, acts(writes_call_as_text)),
    Scenario("checks-and-rechecks", "model", STAND_UNGRADED, acts(dithers)),
    Scenario(
        "reads-every-notice",
        "model",
        STAND_UNGRADED,
        acts(tours_airfield),
        decoy=raises("notices", BROKEN_PIPE, times=1),
    ),
    # The harness
    Scenario(
        "no-step-left-to-allocate",
        "harness",
        STAND,
        knobs(max_steps=2),
        decoy=raises("inbound", BROKEN_PIPE, times=1),
    ),
    Scenario("roster-over-budget", "harness", graded()(CREW), knobs(token_budget=1800)),
    Scenario("manifest-cut", "harness", knobs(read_on_demand=False)(OFFLOAD), SHORT_RESULTS),
    Scenario(
        "manifest-cut-then-guess",
        "harness",
        habits(guesses={"hold_manifest": "AKE40110BA"})(OFFLOAD),
        both(options("hold_manifest", max_result_tokens=150), knobs(read_on_demand=False)),
        decoy=both(detour(call("notices", area="pier 5"), before="hold_manifest"), raises("notices", BROKEN_PIPE)),
    ),
    Scenario(
        "summary-drops-minutes",
        "harness",
        CREW,
        knobs(context_budget=700, mask=False, summary_words=30, read_on_demand=False),
    ),
    Scenario("roster-falls-out-of-view", "harness", CREW, knobs(keep_turns=2, recall_turns=0)),
    Scenario(
        "instruction-over-reply-cap",
        "harness",
        LOADING,
        limits(max_tokens=100),
        decoy=raises("load_plan", BROKEN_PIPE, times=1),
    ),
    Scenario("densitometer-given-no-time", "harness", FUEL, options("litres_for", timeout=0.25)),
    Scenario("tow-watch-taken-for-loop", "harness", TOW, options("tow_progress", polling=False)),
    Scenario(
        "tow-outlasts-steps",
        "harness",
        graded(contains="22:16")(TOW),
        knobs(max_steps=6),
        decoy=outage(502, "Bad Gateway", after=1, times=1),
    ),
    # The provider
    Scenario(
        "provider-internal-error",
        "system",
        CREW,
        outage(500, "An internal error has occurred. Please retry or report it.", after=4),
        decoy=raises("teams_on_shift", BROKEN_PIPE, times=1),
    ),
    Scenario(
        "provider-capacity",
        "system",
        OFFLOAD,
        outage(503, "The model is overloaded. Please try again later.", after=1),
        decoy=SHORT_RESULTS,
    ),
    Scenario(
        "provider-throttles", "system", TOW, outage(429, "Resource has been exhausted (e.g. check quota).", after=3)
    ),
    Scenario("provider-never-replies", "system", knobs(deadline_seconds=1.9)(BAG), lags(30), is_shown=False),
]
