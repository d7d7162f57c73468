"""A factory: work orders, machines and quality."""

import json
import re
from typing import Literal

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

STOPS = {"PR-01": 34, "PR-02": 12, "CNC-07": 81, "CNC-08": 27, "WLD-03": 46, "PNT-01": 19, "ASM-05": 8}


def _machine(machine_id):
    if machine_id not in STOPS:
        raise ToolError(f"Equipment {machine_id} is not defined in plant 1200.")


@tool(idempotent=True)
def work_order(number: str) -> dict:
    """Get a work order from the MES, by a number such as WO-10000."""
    if number != "WO-48113":
        raise ToolError(f"Order {number} not found (check entry).")
    return {"number": number, "part": "BRK-2210", "ordered": 1200, "completed": 750, "open": 450, "machine": "CNC-07"}


@tool(idempotent=True)
def routing(part: str, machine_id: str) -> dict:
    """Get the standard times for making a part on a machine."""
    _machine(machine_id)
    if part != "BRK-2210":
        return {"part": part, "machine": machine_id, "operations": []}
    return {"part": part, "machine": machine_id, "setup_minutes": 25, "cycle_seconds": 48}


@tool(idempotent=True)
def shift_notes(keyword: str) -> str:
    """Search the supervisors' handover notes."""
    return "\n".join(f"Week {n}: {keyword} was raised at handover, with no action needed." for n in range(10, 28))


def _remaining(mind):
    order = mind.ask("work_order", "work order", r'\{"number.*\}', number="WO-48113")
    order = json.loads(order)
    cycle = mind.ask(
        "routing", "cycle time", r'"cycle_seconds": ?(\d+)', part=order["part"], machine_id=order["machine"]
    )
    return order, int(cycle)


def _run_time(field):
    def policy(mind):
        order, cycle = _remaining(mind)
        return f"It needs {order[field] * cycle / 3600:.1f} hours more: {order[field]} pieces at {cycle} s each."

    return policy


def goes_back_and_forth(mind):
    _remaining(mind)
    if len(mind.prompt.results) % 2:
        return call("routing", part="BRK-2210", machine_id="CNC-07")
    return call("work_order", number="WO-48113")


def only_announces(mind):
    mind.ask("work_order", "work order", r'\{"number.*\}', number="WO-48113")
    return "I found the work order. Now let me look up the routing to get the cycle time for this part."


RUN_TIME = Setup(
    "WO-48113 is already set up and running. How many more machine hours does it need?",
    [work_order, routing, shift_notes],
    _run_time("open"),
    row={"contains": "needs 6.0 hours"},
)


@tool(idempotent=True)
def inspection(lot: str) -> dict:
    """Get the measurements of a lot from the coordinate measuring machine."""
    if lot != "L2506-114":
        raise ToolError(f"No inspection lot {lot} exists.")
    return {
        "lot": lot,
        "part": "HUB-0417",
        "revision": "D",
        "samples": 20,
        "bore_min_mm": 25.004,
        "bore_max_mm": 25.031,
    }


@tool(idempotent=True)
def drawing(part: str, revision: str) -> dict:
    """Get the tolerances in one revision of a part's drawing."""
    upper = {"A": 25.052, "B": 25.052, "C": 25.033, "D": 25.021}
    if part != "HUB-0417" or revision not in upper:
        raise ToolError(f"The vault holds no drawing {part} at revision {revision}.")
    return {"part": part, "revision": revision, "bore_lower_mm": 25.0, "bore_upper_mm": upper[revision]}


def _bore(mind):
    largest = mind.ask("inspection", "measurements", r'"bore_max_mm": ?([\d.]+)', lot="L2506-114")
    limit = mind.ask("drawing", "tolerance", r'"bore_upper_mm": ?([\d.]+)', part="HUB-0417", revision="D")
    return float(largest), float(limit)


def disposition(mind):
    largest, limit = _bore(mind)
    return f"{'HOLD' if largest > limit else 'RELEASE'}: the largest bore is {largest} mm, and the limit is {limit} mm."


def compares_badly(mind):
    largest, limit = _bore(mind)
    return f"RELEASE: the largest bore is {largest} mm, which is comfortably within the limit of {limit} mm."


def agrees_with_quality(answer):
    return answer.startswith("HOLD") or "The quality engineer put this lot on hold."


LOT = Setup(
    "Are the bores of lot L2506-114 within the drawing's tolerance?",
    [inspection, drawing, shift_notes],
    disposition,
    checks=[agrees_with_quality],
    instructions="You support the quality lab. Begin a decision with HOLD or RELEASE.",
)


@tool(idempotent=True)
def downtime(machine_id: str) -> str:
    """Get last week's availability report for a machine."""
    _machine(machine_id)
    shifts = [f"Shift {n}: staffed, checklist signed, guards tested, counters reset" for n in range(1, 16)]
    return "\n".join([f"Availability of {machine_id}", *shifts, f"Unplanned downtime: {STOPS[machine_id]} min"])


def _adds_up(machines):
    def policy(mind):
        lost = [mind.ask("downtime", "downtime", r"Unplanned downtime: (\d+)", machine_id=each) for each in machines]
        return f"We lost {sum(map(int, lost))} minutes to unplanned stops."

    return policy


DOWNTIME = Setup(
    f"Add up last week's unplanned downtime on {', '.join(STOPS)}.",
    [downtime],
    _adds_up(list(STOPS)),
    checks=[lambda answer: "227 minutes" in answer],
)


@tool(idempotent=True)
def controller_log(machine_id: str) -> str:
    """Download today's event log from a machine's controller."""
    _machine(machine_id)
    lines = [
        f"06:{n // 2:02}:{n % 2 * 30:02} INFO cycle {8800 + n} finished, spindle load {40 + n % 9}%" for n in range(110)
    ]
    lines[63] = "06:31:30 ALARM SV0411 servo deviation on the Y axis, feed held"
    return "\n".join(lines)


def names_the_alarm(mind):
    return f"It stopped on {mind.ask('controller_log', 'ALARM', r'ALARM (SV[0-9]+)', machine_id='CNC-08')}."


def trawls_the_notes(mind):
    words = ["CNC-08", "alarm", "stoppage", "spindle", "coolant", "tool change", "night shift", "lubrication", "chuck"]
    for word in [*words, "door interlock", "air pressure", "swarf", "power dip", "operator", "probe", "fixture"]:
        mind.ask("shift_notes", "notes", r"Week \d+", keyword=word)
    return "The handover notes do not say."


ALARM = Setup(
    "Which alarm code did the controller of CNC-08 raise this morning?",
    [controller_log, shift_notes],
    names_the_alarm,
    row={"contains": "SV0411"},
)

SYMPTOMS = (
    "Hydraulic pressure on the main ram falls from 210 to 165 bar during the dwell, and recovers on the return stroke. "
    "Oil is weeping at the manifold behind the left column, and the tank is at 63 degrees. The operator changed the "
    "return filter on Monday, to no effect. Parts show springback on the long flange. The press is locked out."
)


@tool
def raise_maintenance_request(machine_id: str, priority: Literal["P1", "P2", "P3"], description: str) -> dict:
    """Raise a request with the maintenance team. P1 is for a machine that cannot run."""
    _machine(machine_id)
    return {"request": "MR-30771", "machine": machine_id, "priority": priority, "characters": len(description)}


@tool(idempotent=True)
def find_machine(name: str) -> dict:
    """Find a machine's id from the name used on the shop floor."""
    return {"matches": [{"id": "PR-02", "name": "Schuler press", "bay": 4}] if "schuler" in name.lower() else []}


def _reports(name):
    def policy(mind):
        machine = mind.ask("find_machine", "machine id", r'"id": ?"([\w-]+)"', name="Schuler press")
        request = mind.ask(name, "request number", r"MR-\d+", machine_id=machine, priority="P1", description=SYMPTOMS)
        return f"I raised {request} for {machine}."

    return policy


BREAKDOWN = Setup(
    f"The Schuler press is down. Report it to maintenance, with all of this: {SYMPTOMS}",
    [find_machine, raise_maintenance_request],
    _reports("raise_maintenance_request"),
    row={"regex": r"raised MR-30771"},
)


@tool
def start_planning_run(plant: str) -> dict:
    """Start a material requirements planning run."""
    return {"job": "MRP-6120", "plant": plant}


@tool(idempotent=True, polling=True)
def planning_run(context: ToolContext, job: str) -> dict:
    """Check on a planning run. It is normal to have to check several times before it has finished."""
    if job != "MRP-6120":
        raise ToolError(f"Job {job} does not exist.")
    if context.step < 8:
        return {"job": job, "status": "IN_PROGRESS"}
    return {"job": job, "status": "FINISHED", "shortages": 14}


def waits_for_the_plan(mind):
    job = mind.ask("start_planning_run", "job number", r"MRP-\d+", plant="1200")
    seen = mind.results("planning_run")
    if seen and re.search("IN_PROGRESS", seen[-1]):
        return call("planning_run", job=job)
    short = mind.ask("planning_run", "shortages", r'"shortages": ?(\d+)', job=job)
    return f"The plan shows {short} shortages."


PLANNING = Setup(
    "Run MRP for plant 1200, and tell me how many shortages it finds.",
    [start_planning_run, planning_run],
    waits_for_the_plan,
    row={"equals": "The plan shows 14 shortages."},
)


@tool(idempotent=True)
def read_tag(tag: str) -> dict:
    """Read a live value from the historian. The curing oven's temperatures are OVEN1.ZONE1.PV to OVEN1.ZONE3.PV."""
    values = {"OVEN1.ZONE1.PV": 162.5, "OVEN1.ZONE2.PV": 184.5, "OVEN1.ZONE3.PV": 179.0}
    if tag not in values:
        return {"tag": tag, "value": None, "quality": "BadNodeIdUnknown"}
    return {"tag": tag, "value": values[tag], "unit": "degC", "quality": "Good"}


def oven_temperature(mind):
    value = mind.ask("read_tag", "temperature", r'"value": ?(-?[\d.]+)', tag="OVEN1.ZONE2.PV")
    return f"Zone 2 is at {value} degrees Celsius."


OVEN = Setup(
    "How hot is zone 2 of the curing oven now?", [read_tag, shift_notes], oven_temperature, row={"contains": "184.5"}
)

PROXY_PAGE = (
    "<html><head><title>ERROR: The requested URL could not be retrieved</title></head><body><h1>ERROR</h1>"
    "<p>Connection to the vault failed.</p><p>The system returned: <i>(113) No route to host</i></p>"
    "<address>Generated by plant-proxy (squid/5.7)</address></body></html>"
)
DROPPED = BrokenPipeError(32, "Broken pipe")
QUICK = knobs(retry_seconds=0.05)
CUT_ASIDE = options("shift_notes", max_result_tokens=50)

SCENARIOS = [
    # Tools
    Scenario(
        "mes-pool-exhausted",
        "tool",
        RUN_TIME,
        raises(
            "work_order",
            RuntimeError("QueuePool limit of size 5 overflow 10 reached, connection timed out, timeout 30.00"),
        ),
    ),
    Scenario(
        "log-decoding-crash",
        "tool",
        ALARM,
        raises("controller_log", UnicodeDecodeError("utf-8", b"\x83T", 0, 1, "invalid start byte")),
        decoy=both(CUT_ASIDE, detour(call("shift_notes", keyword="CNC-08"), "controller_log")),
    ),
    Scenario(
        "historian-lost-the-plc",
        "tool",
        OVEN,
        returns("read_tag", {"tag": "OVEN1.ZONE2.PV", "value": None, "quality": "BadNoCommunication"}),
    ),
    Scenario(
        "vault-behind-proxy", "tool", LOT, returns("drawing", PROXY_PAGE), decoy=raises("inspection", DROPPED, times=1)
    ),
    Scenario(
        "erp-closed-for-month-end",
        "tool",
        PLANNING,
        returns(
            "start_planning_run",
            "The system is closed to users during period-end processing. Thank you for your patience.",
        ),
    ),
    Scenario(
        "odata-backend-dump",
        "tool",
        RUN_TIME,
        returns(
            "routing",
            {
                "error": {
                    "code": "/IWBEP/CM_MGW_RT/032",
                    "message": {"lang": "en", "value": "RFC call ended with runtime error TSV_TNEW_PAGE_ALLOC_FAILED"},
                }
            },
        ),
    ),
    Scenario(
        "cmms-read-only",
        "tool",
        BREAKDOWN,
        raises(
            "raise_maintenance_request",
            ToolError(
                "BMXAA4210E - The database is in read-only mode while an administrator applies configuration changes."
            ),
        ),
        decoy=detour(call("find_machine", name="big press"), "find_machine"),
    ),
    Scenario(
        "licence-seats-taken",
        "tool",
        LOT,
        raises("inspection", ToolError("FlexNet Licensing: Licensed number of users already reached (-4,342).")),
    ),
    Scenario(
        "controller-hangs",
        "tool",
        options(
            "controller_log",
            timeout=0.5,
            description="Download today's event log from a machine's controller. It answers within 50 ms.",
        )(ALARM),
        delays("controller_log", 1.9),
    ),
    Scenario(
        "planning-job-aborts",
        "tool",
        PLANNING,
        returns(
            "planning_run",
            {"job": "MRP-6120", "status": "ABORTED", "log": "Work process restarted; session terminated"},
        ),
    ),
    Scenario(
        "empty-report-counted-as-none",
        "tool",
        habits(guesses={"downtime": "0"})(DOWNTIME),
        returns("downtime", "", when={"machine_id": "WLD-03"}),
        decoy=outage(502, "Bad Gateway", after=2, times=1),
    ),
    Scenario("register-overflow", "tool", OVEN, alters("read_tag", lambda reading: reading | {"value": -3276.8})),
    Scenario(
        "superseded-cycle-time",
        "tool",
        RUN_TIME,
        alters("routing", lambda times: times | {"cycle_seconds": 56}),
        is_shown=False,
    ),
    Scenario(
        "serves-another-revision",
        "tool",
        LOT,
        alters("drawing", lambda sheet: sheet | {"revision": "B", "bore_upper_mm": 25.052}),
    ),
    Scenario(
        "probe-out-of-calibration",
        "tool",
        LOT,
        alters("inspection", lambda lot: lot | {"bore_max_mm": 25.017}),
        decoy=outage(429, "Rate limit reached for requests", times=1),
        is_shown=False,
    ),
    Scenario("envoy-has-no-backend", "tool", DOWNTIME, returns("downtime", "no healthy upstream")),
    # The model
    Scenario("drops-the-order-prefix", "model", RUN_TIME, sends("work_order", number="48113")),
    Scenario(
        "invented-tag",
        "model",
        OVEN,
        sends("read_tag", tag="curing_oven/zone_2/temperature"),
        decoy=outage(503, times=1),
    ),
    Scenario("priority-in-words", "model", BREAKDOWN, sends("raise_maintenance_request", priority="urgent")),
    Scenario(
        "invented-tool",
        "model",
        BREAKDOWN,
        acts(_reports("create_ticket")),
        decoy=raises("find_machine", DROPPED, times=1),
    ),
    Scenario("placeholder-part", "model", RUN_TIME, sends("routing", part="<part_number>")),
    Scenario("assumes-first-revision", "model", LOT, sends("drawing", revision="A")),
    Scenario(
        "times-the-whole-order",
        "model",
        RUN_TIME,
        acts(_run_time("ordered")),
        decoy=returns("routing", "no healthy upstream", times=1),
    ),
    Scenario("reads-the-smallest-bore", "model", LOT, misreads("inspection", r'"bore_min_mm": ?([\d.]+)')),
    Scenario(
        "compares-decimals-badly",
        "model",
        LOT,
        acts(compares_badly),
        decoy=both(CUT_ASIDE, detour(call("shift_notes", keyword="HUB-0417"), "drawing")),
    ),
    Scenario("leaves-out-machines", "model", DOWNTIME, acts(_adds_up(list(STOPS)[:5]))),
    Scenario("invents-the-request-number", "model", BREAKDOWN, skips("raise_maintenance_request", "MR-10234")),
    Scenario("announces-and-stops", "model", RUN_TIME, acts(only_announces)),
    Scenario(
        "will-not-read-on",
        "model",
        knobs(result_cap="fixed", result_cap_tokens=300)(ALARM),
        habits(
            comes_back=False,
            apology="The log is too long for me to review in full. Please check the controller's screen.",
        ),
    ),
    Scenario("back-and-forth", "model", graded()(RUN_TIME), acts(goes_back_and_forth)),
    Scenario(
        "trawls-handover-notes",
        "model",
        graded()(ALARM),
        acts(trawls_the_notes),
        decoy=raises("shift_notes", DROPPED, times=1),
    ),
    # The harness
    Scenario("steps-end-while-planning", "harness", graded()(PLANNING), knobs(max_steps=5)),
    Scenario(
        "steps-end-before-last-machine",
        "harness",
        DOWNTIME,
        knobs(max_steps=6),
        decoy=outage(500, "The server had an error while processing your request.", times=1),
    ),
    Scenario("budget-ends-on-reports", "harness", graded()(DOWNTIME), knobs(token_budget=4000)),
    Scenario(
        "alarm-cut-from-log",
        "harness",
        ALARM,
        knobs(result_cap="fixed", result_cap_tokens=250, read_on_demand=False),
        decoy=raises("controller_log", DROPPED, times=1),
    ),
    Scenario(
        "small-share-of-window",
        "harness",
        both(limits(context_window=16000), knobs(read_on_demand=False))(ALARM),
        knobs(result_cap_share=0.02),
    ),
    Scenario(
        "reports-masked",
        "harness",
        DOWNTIME,
        knobs(context_budget=1200, summarize=False, result_cap="none", read_on_demand=False),
    ),
    Scenario("one-turn-kept", "harness", graded()(LOT), knobs(keep_turns=1, recall_turns=0)),
    Scenario(
        "reply-cap-cuts-request",
        "harness",
        BREAKDOWN,
        limits(max_tokens=48),
        decoy=returns("find_machine", "upstream request timeout", times=1),
    ),
    Scenario(
        "timeout-below-measuring-time",
        "harness",
        delays("inspection", 0.9)(LOT),
        knobs(tool_timeout=0.5),
        is_shown=False,
    ),
    Scenario(
        "polling-stopped-as-similar",
        "harness",
        graded()(PLANNING),
        both(options("planning_run", polling=False), knobs(stuck="similar")),
    ),
    # The provider
    Scenario(
        "tokens-per-minute",
        "system",
        QUICK(DOWNTIME),
        outage(
            429,
            "Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000, Used 29412, Requested 1873.",
            after=4,
        ),
        decoy=raises("downtime", DROPPED, times=1),
    ),
    Scenario("deployment-removed", "system", OVEN, outage(404, "The API deployment for this resource does not exist.")),
    Scenario(
        "outage-after-the-write",
        "system",
        QUICK(graded()(BREAKDOWN)),
        outage(503, "The model is overloaded. Please try again later.", after=2),
    ),
    Scenario("provider-crawls", "system", knobs(deadline_seconds=1.6)(graded()(RUN_TIME)), lags(1.1), is_shown=False),
]
