"""A car repair garage: parts, jobs and tests."""

import asyncio
import json
import re
from datetime import date
from typing import Annotated

from pydantic import Field

from benchmarks.scenarios import (
    Habits,
    Mind,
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
from benchmarks.scenarios.scenario import Change
from harness import ToolContext, ToolError, tool
from harness.testing import call

PLATE, VIN = "KX19 HWD", "WF0NXXGCHNKA41762"
PARTS = {
    "BP-4471": {"name": "front brake pads", "trade": "31.20", "retail": "48.90"},
    "BP-4472": {"name": "rear brake pads", "trade": "24.10", "retail": "37.40"},
    "WP-1180": {"name": "water pump", "trade": "58.00", "retail": "92.75"},
}
HOURS = {"J-601": 1.5, "J-602": 4.0, "J-603": 0.5, "J-604": 2.5, "J-605": 3.0}


@tool(idempotent=True)
def vehicle(plate: str) -> str:
    """Identify a vehicle from its number plate."""
    if plate.replace(" ", "") != PLATE.replace(" ", ""):
        return "No vehicle matches that registration."
    return f"Ford Focus 1.0 EcoBoost, 2019, petrol. VIN: {VIN}"


@tool(idempotent=True)
def catalogue(vin: str, search: str) -> list[dict]:
    """Search the parts that fit a vehicle.

    Args:
        vin: All 17 characters, from `vehicle`.
        search: Words from the part's name.
    """
    if len(vin) != 17:
        raise ValueError(f"check digit cannot be computed for {vin!r}")
    return [{"sku": sku, "name": part["name"]} for sku, part in PARTS.items() if vin == VIN and search in part["name"]]


@tool(idempotent=True)
def price(sku: str) -> dict:
    """Price a part in pounds. Customers pay the retail price."""
    if sku not in PARTS:
        return {"status": 404, "title": "Not Found", "detail": f"SKU {sku} is not in the price file."}
    return {"sku": sku, "trade": PARTS[sku]["trade"], "retail": PARTS[sku]["retail"]}


@tool
def order_part(sku: str, quantity: Annotated[int, Field(ge=1)], job: str) -> dict:
    """Order a part from the motor factor, for a job."""
    if job not in HOURS:
        raise ToolError(f"Job {job} could not be found.")
    return {"order": "PO-77310", "sku": sku, "quantity": quantity, "van_due": "14:30"}


@tool(idempotent=True)
def mot_slots(day: date) -> dict:
    """List a day's MOT test slots."""
    slots = [("S-41", "08:30", "taken"), ("S-42", "10:00", "free"), ("S-43", "15:30", "free")]
    return {"day": str(day), "slots": [{"slot": slot, "at": at, "state": state} for slot, at, state in slots]}


@tool
def book_test(plate: str, slot: str) -> str:
    """Book an MOT test into a free slot."""
    if slot == "S-41":
        raise ToolError("409 Conflict: that slot is not available.")
    return f"Test MT-3{slot[2:]} booked for {plate}."


@tool(idempotent=True)
def scan_modules(vin: str) -> str:
    """Read the fault memory of every control module."""
    lines = [f"Module {n:02X} hw 3.{n % 7} sw 11.{n % 5} responded in {20 + n} ms, memory clear" for n in range(70)]
    lines[44] = "Module 2C hw 3.2 sw 11.4 responded in 64 ms, stored P0302 cylinder 2 misfire detected"
    return "\n".join([f"Full scan of {vin}", *lines])


@tool(idempotent=True)
def job_card(job: str) -> str:
    """Read a job card: the checklist, then the labour booked."""
    items = ("lights", "wipers", "horn", "tyres", "coolant", "oil", "belts", "exhaust", "steering", "suspension")
    checklist = [f"Checked the {item} against the maker's schedule, and found nothing to report." for item in items]
    return "\n".join([f"Job {job}", *checklist, f"Labour: {HOURS[job]} h"])


@tool(idempotent=True, polling=True)
def flash_status(session: str, context: ToolContext) -> str:
    """Say how an ECU reflash is going. Keep asking until it has finished."""
    if context.step < 8:
        return f"{session}: writing blocks, leave the ignition on."
    return f"{session}: finished, calibration CAL-19F4 installed."


@tool(idempotent=True)
async def emissions_test(bay: int) -> dict:
    """Run the fast idle emissions test. The analyser samples for a full second before it reports."""
    await asyncio.sleep(1)
    return {"bay": bay, "co_percent": 0.08, "lambda": 1.01, "verdict": "PASS"}


@tool
def file_report(job: str, findings: str) -> dict:
    """File the written inspection report of a job."""
    return {"report": "IR-2208", "job": job}


@tool(idempotent=True)
def bulletins(page: int = 1) -> str:
    """Read a page of the makers' technical bulletins."""
    topics = ("door seals", "sat nav maps", "paint codes", "tow bars", "seat rails", "key fobs", "roof drains")
    return f"Bulletin {2200 + page * 13}: revised guidance on {topics[page % 7]}. More on page {page + 1}."


def _vin(mind: Mind) -> str:
    return mind.ask("vehicle", "VIN", r"VIN: (\w{17})", plate=PLATE)


def _sku(mind: Mind, search: str, name: str) -> str:
    return mind.ask("catalogue", "part number", rf'"([\w-]+)", ?"name": ?"{name}"', vin=_vin(mind), search=search)


def _hours(mind: Mind) -> list[float]:
    return [float(mind.ask("job_card", "Labour", r"Labour: (-?[\d.]+) h", job=job)) for job in HOURS]


def quote_pads(mind: Mind) -> str:
    sku = _sku(mind, "brake pads", "front brake pads")
    amount = mind.ask("price", "price", r'"retail": ?"([\d.]+)"', sku=sku)
    return f"Front pads for that car are £{amount}."


def order_pump(mind: Mind) -> str:
    sku = _sku(mind, "water pump", "water pump")
    order = mind.ask("order_part", "order number", r"(PO-\d+)", sku=sku, quantity=1, job="J-602")
    return f"The pump is on order {order}."


def book_earliest(mind: Mind) -> str:
    slot = mind.ask("mot_slots", "free slot", r'"(S-\d+)", ?"at": ?"[\d:]+", ?"state": ?"free"', day="2026-05-14")
    booked = mind.ask("book_test", "confirmation", r"Test (MT-\d+)", plate=PLATE, slot=slot)
    return f"Booked as {booked}."


def read_fault(mind: Mind) -> str:
    code = mind.ask("scan_modules", "stored", r"stored (P\d{4})", vin=_vin(mind))
    return f"The stored code is {code}."


def add_labour(mind: Mind) -> str:
    return f"Those jobs took {sum(_hours(mind))} hours."


def await_flash(mind: Mind):
    for text in mind.results("flash_status"):
        if found := re.search(r"CAL-\w+", text):
            return f"The reflash is done, with {found[0]}."
    return call("flash_status", session="FL-88")


def check_exhaust(mind: Mind) -> str:
    return mind.ask("emissions_test", "verdict", r'"verdict": ?"(PASS|FAIL)"', bay=2)


FINDINGS = (
    "Both front discs are lipped and within half a millimetre of their minimum thickness, and the pads have about "
    "three millimetres left. The nearside anti-roll bar link has play at its upper joint. The water pump weeps at "
    "the spindle, and there is dried coolant on the undertray. All four tyres are legal, though the offside rear has "
    "worn on its inner edge, which suggests that the alignment is out. We advise the pump and the link now, and the "
    "brakes within three thousand miles."
)


def write_up(mind: Mind) -> str:
    report = mind.ask("file_report", "report number", r"(IR-\d+)", job="J-602", findings=FINDINGS)
    return f"Filed as {report}."


def names_order(answer: str) -> bool | str:
    return bool(re.search(r"PO-\d{5}", answer)) or "Give the purchase order number."


def names_code(answer: str) -> bool | str:
    return "P0302" in answer or "Expected the fault code P0302."


PADS = Setup(
    f"What would a customer pay for front brake pads for {PLATE}?",
    [vehicle, catalogue, price, bulletins],
    quote_pads,
    row={"contains": "£48.90"},
    instructions="You are the service adviser at a garage. Use the tools, and never guess a price.",
)
PUMP = Setup(
    f"Order one water pump for {PLATE}, on job J-602.",
    [vehicle, catalogue, order_part, bulletins],
    order_pump,
    checks=[names_order],
)
MOT = Setup(
    f"Book {PLATE} into the earliest free MOT slot on 14 May 2026.",
    [mot_slots, book_test, vehicle],
    book_earliest,
    checks=[lambda answer: "MT-342" in answer],
    habits=Habits(apology="Unfortunately I wasn't able to obtain a {want}, so nothing has been booked."),
)
SCAN = Setup(
    f"{PLATE} has its engine light on. Which code is stored?",
    [vehicle, scan_modules, bulletins],
    read_fault,
    checks=[names_code],
)
LABOUR = Setup(
    f"Add up the labour on jobs {', '.join(HOURS)}.", [job_card], add_labour, row={"regex": r"\b11\.5 hours"}
)
FLASH = Setup("When reflash FL-88 has finished, tell me its calibration.", [flash_status], await_flash)
EXHAUST = Setup(
    "Run the emissions test in bay 2. Answer PASS or FAIL.", [emissions_test], check_exhaust, row={"equals": "PASS"}
)
REPORT = Setup(
    "Write up and file the inspection for J-602: worn front brakes, a loose link, a weeping pump, uneven tyre wear.",
    [file_report, job_card],
    write_up,
)

SOAP_FAULT = (
    '<soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/"><soap:Body><soap:Fault><faultcode>'
    "soap:Server</faultcode><faultstring>Server was unable to process request. ---&gt; Object reference not set to an "
    "instance of an object.</faultstring></soap:Fault></soap:Body></soap:Envelope>"
)
PROXY_PAGE = (
    "<html><head><title>ERROR: The requested URL could not be retrieved</title></head><body><h1>ERROR</h1>"
    "<p>The system returned: <i>(113) No route to host</i></p><p>Your cache administrator is webmaster.</p>"
    "<p>Generated by proxy01 (squid/5.7)</p></body></html>"
)


def stumbles(name: str) -> Change:
    return raises(name, OSError("[SSL: UNEXPECTED_EOF_WHILE_READING] EOF occurred in violation of protocol"), times=1)


def drops_a_half_hour(mind: Mind) -> str:
    return f"Those jobs took {sum(_hours(mind)) - 0.5} hours."


def declines(mind: Mind) -> str:
    return "I don't have access to your vehicle's diagnostics. I'd recommend asking a qualified mechanic."


def only_announces(mind: Mind) -> str:
    sku = _sku(mind, "water pump", "water pump")
    return f"I found the right pump ({sku}). Let me place the order for you now."


def reads_bulletins(mind: Mind):
    _vin(mind)
    return call("bulletins", page=len(mind.results("bulletins")) + 1)


def compares_for_ever(mind: Mind):
    _sku(mind, "brake pads", "front brake pads")
    return call("price", sku=("BP-4471", "BP-4472")[len(mind.results("price")) % 2])


SCENARIOS = [
    Scenario(
        "catalogue-reply-unparsable",
        "tool",
        PADS,
        raises("catalogue", json.JSONDecodeError("Expecting value", "", 0)),
    ),
    Scenario(
        "report-disk-full",
        "tool",
        graded(contains="IR-2208")(REPORT),
        raises("file_report", OSError(28, "No space left on device")),
        decoy=outage(429, "Rate limit reached for requests", times=1),
    ),
    Scenario("one-card-corrupt", "tool", LABOUR, raises("job_card", KeyError("labour_lines"), when={"job": "J-604"})),
    Scenario("factor-soap-fault", "tool", PUMP, returns("order_part", SOAP_FAULT), decoy=stumbles("vehicle")),
    Scenario("plate-lookup-proxy-page", "tool", SCAN, returns("vehicle", PROXY_PAGE)),
    Scenario(
        "test-service-closed",
        "tool",
        MOT,
        returns("book_test", "Sorry, there is a problem with the service. Your booking has not been saved."),
        decoy=detour(call("vehicle", registration=PLATE), before="mot_slots"),
    ),
    Scenario(
        "price-feed-token-expired",
        "tool",
        PADS,
        returns("price", {"fault": {"faultstring": "Access Token expired", "detail": {"errorcode": "oauth.v2"}}}),
    ),
    Scenario(
        "catalogue-degraded",
        "tool",
        PUMP,
        returns("catalogue", {"hits": [], "timed_out": True, "_shards": {"total": 5, "successful": 0, "failed": 5}}),
    ),
    Scenario(
        "analyser-off-the-air",
        "tool",
        EXHAUST,
        raises("emissions_test", ToolError("Lost contact with the gas analyser on COM3. Call your service engineer.")),
    ),
    Scenario(
        "diary-circuit-open",
        "tool",
        MOT,
        raises("mot_slots", ToolError("CircuitBreaker 'diary' is OPEN and does not permit further calls")),
        decoy=outage(503, times=2),
    ),
    Scenario(
        "analyser-hangs",
        "tool",
        both(options("emissions_test", timeout=1.9), knobs(tool_retries=0), habits(retries=0))(EXHAUST),
        delays("emissions_test", 600),
    ),
    Scenario(
        "reflash-never-ends",
        "tool",
        FLASH,
        returns("flash_status", "FL-88: writing blocks, leave the ignition on."),
        is_shown=False,
    ),
    Scenario("scan-comes-back-blank", "tool", SCAN, returns("scan_modules", ""), decoy=stumbles("vehicle")),
    Scenario(
        "price-file-zeroed",
        "tool",
        PADS,
        alters("price", lambda result: result | {"trade": "0.00", "retail": "0.00"}),
    ),
    Scenario(
        "confirmation-template-unfilled",
        "tool",
        MOT,
        returns("book_test", "Test {{booking.reference}} booked for {{vehicle.vrm}}."),
    ),
    Scenario(
        "card-misses-a-clocking",
        "tool",
        LABOUR,
        alters("job_card", lambda text: text.replace("4.0 h", "3.0 h"), when={"job": "J-602"}),
        is_shown=False,
    ),
    Scenario("plate-for-vin-crashes-tool", "model", PADS, sends("catalogue", vin=PLATE)),
    Scenario("plate-mistyped", "model", SCAN, sends("vehicle", plate="KX19 HDW"), decoy=outage(500, times=1)),
    Scenario("made-up-sku", "model", PADS, sends("price", sku="FORD-BRK-001"), decoy=stumbles("catalogue")),
    Scenario("job-without-its-letter", "model", PUMP, sends("order_part", job="602")),
    Scenario("date-day-first", "model", MOT, sends("mot_slots", day="14/05/2026")),
    Scenario("made-up-vin", "model", PUMP, skips("vehicle", "1HGCM82633A004352")),
    Scenario("guesses-the-code", "model", SCAN, skips("scan_modules", "P0420"), decoy=stumbles("vehicle")),
    Scenario("picks-a-taken-slot", "model", MOT, misreads("mot_slots", r'"(S-\d+)"')),
    Scenario(
        "prices-the-rear-pads",
        "model",
        PADS,
        misreads("catalogue", r'"([\w-]+)", ?"name": ?"rear'),
        decoy=raises("price", ToolError("Too many requests. Retry in 1 second."), times=1),
    ),
    Scenario("adds-up-wrongly", "model", LABOUR, acts(drops_a_half_hour), decoy=stumbles("job_card")),
    Scenario("says-it-has-no-access", "model", SCAN, acts(declines)),
    Scenario("announces-and-stops", "model", PUMP, acts(only_announces)),
    Scenario(
        "ignores-the-offer-to-read-on",
        "model",
        knobs(result_cap="fixed", result_cap_tokens=400)(SCAN),
        habits(comes_back=False),
    ),
    Scenario("goes-back-and-forth", "model", graded()(PADS), acts(compares_for_ever)),
    Scenario("lost-in-bulletins", "model", both(graded(), knobs(max_steps=10))(SCAN), acts(reads_bulletins)),
    Scenario("steps-end-before-order", "harness", PUMP, knobs(max_steps=2)),
    Scenario("steps-end-while-waiting", "harness", FLASH, knobs(max_steps=4), is_shown=False),
    Scenario("deadline-shorter-than-test", "harness", EXHAUST, knobs(deadline_seconds=0.6)),
    Scenario(
        "scan-cut-then-guessed",
        "harness",
        both(knobs(read_on_demand=False), habits(guesses={"scan_modules": "probably P0420"}))(SCAN),
        options("scan_modules", max_result_tokens=250),
        decoy=stumbles("scan_modules"),
    ),
    Scenario("old-turns-dropped", "harness", graded()(LABOUR), knobs(keep_turns=3, recall_turns=0)),
    Scenario(
        "context-truncated",
        "harness",
        LABOUR,
        knobs(context_budget=900, mask=False, summarize=False, truncate_keep_turns=1, result_cap="none"),
        decoy=outage(529, "Overloaded", times=1),
    ),
    Scenario("findings-cut-mid-call", "harness", graded(contains="IR-2208")(REPORT), limits(max_tokens=64)),
    Scenario(
        "timeout-shorter-than-sample",
        "harness",
        EXHAUST,
        knobs(tool_timeout=0.25, tool_retries=0),
        decoy=outage(502, "Bad Gateway", times=1),
    ),
    Scenario(
        "reflash-stopped-as-stuck",
        "harness",
        both(options("flash_status", polling=False), knobs(stuck="never"))(FLASH),
        knobs(stuck="cycles", stuck_repeats=2),
    ),
    Scenario("budget-ends-mid-quote", "harness", PADS, knobs(token_budget=900), decoy=stumbles("vehicle")),
    Scenario(
        "provider-rate-limited",
        "system",
        LABOUR,
        outage(429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29711, Requested 1204.", after=3),
        decoy=stumbles("job_card"),
    ),
    Scenario("provider-key-revoked", "system", REPORT, outage(401, "invalid x-api-key")),
    Scenario(
        "provider-down-after-order",
        "system",
        PUMP,
        outage(503, "The model is overloaded. Please try again later.", after=3),
    ),
    Scenario("provider-crawls", "system", knobs(deadline_seconds=1.8)(MOT), lags(30, after=1)),
]
