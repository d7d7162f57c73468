"""An energy supplier: its meters, tariffs, bills and engineers."""

import asyncio
import json
import re
from typing import Annotated, Literal

from pydantic import Field

from benchmarks.scenarios import (
    Mind,
    Scenario,
    Setup,
    acts,
    alters,
    delays,
    detour,
    graded,
    habits,
    knobs,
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
from harness.testing import Line, call

ACCOUNT, MPAN = "A-5F21C9D0", "1900042837615"
USAGE = {"2024-10": 236, "2024-11": 291, "2024-12": 348, "2025-01": 362, "2025-02": 305}
TARIFFS = {"FLEX-25": ("Flexible", 27.03), "FIX12-25": ("Fixed 12M", 23.41), "FIX24-25": ("Fixed 24M", 24.88)}


@tool(idempotent=True)
def get_account(account: str) -> dict:
    """Give a customer's account: the supply number (MPAN), the meter, the postcode and the tariff."""
    if account != ACCOUNT:
        raise ToolError("KT-CT-4123: No account was found for the given account number.")
    return {"holder": "Tomasz Reid", "mpan": MPAN, "serial": "21L4381920", "postcode": "BN2 9QA", "tariff": "FLEX-25"}


@tool(idempotent=True)
def latest_reading(mpan: str) -> dict:
    """Give the latest register reading of a supply, and the one before, in kWh."""
    if mpan != MPAN:
        return {"detail": "Not found."}
    return {"previous": {"date": "2025-01-31", "kwh": 18204}, "latest": {"date": "2025-02-28", "kwh": 18509}}


@tool
def submit_reading(mpan: str, kwh: Annotated[int, Field(ge=0, le=99999)]) -> dict:
    """Record a customer's own meter reading, in whole kWh."""
    if mpan != MPAN:
        raise ToolError(f"MPAN {mpan} is not on supply with us.")
    if kwh < 18509:
        raise ToolError(f"Reading {kwh} is lower than the last one (18509). Check the digits and submit it again.")
    return {"accepted": True, "kwh": kwh, "receipt": f"MR-{kwh}"}


@tool(idempotent=True)
def list_tariffs(postcode: str, fuel: Literal["electricity", "gas"]) -> list[dict]:
    """List the tariffs on sale at a postcode, with unit rates in pence per kWh."""
    if postcode != "BN2 9QA":
        return []
    return [{"code": code, "name": name, "unit_rate": rate} for code, (name, rate) in TARIFFS.items()]


@tool
def switch_tariff(account: str, code: str) -> dict:
    """Move an account to another tariff from tomorrow."""
    if code not in TARIFFS:
        raise ToolError(f"Product code {code} does not exist.")
    return {"account": account, "now_on": TARIFFS[code][0], "from": "2025-03-05"}


@tool(idempotent=True)
def get_bill(account: str, month: str) -> str:
    """Give the text of a month's bill. The month is written YYYY-MM."""
    if month != "2025-02":
        raise ToolError(f"No statement was issued for the period '{month}'.")
    days = [f"{n:02} Feb  electricity {9 + n % 4}.{n % 10} kWh at 27.03p, standing charge 60.97p" for n in range(1, 29)]
    notes = [f"Note {n}: see section {n} of your terms for how prices and payments may change." for n in range(1, 13)]
    totals = ["Charges before VAT: £99.51", "VAT at 5%: £4.98", "Amount due: £104.49"]
    return "\n".join([f"Statement for {account}", "Last month you paid £121.30", *days, *totals, *notes])


@tool(idempotent=True)
def engineer_slots(postcode: str) -> dict:
    """List the next free visits by a metering engineer, soonest first."""
    slots = [{"slot": "S-88213", "date": "2025-03-12"}, {"slot": "S-88257", "date": "2025-03-19"}]
    return {"postcode": postcode, "slots": slots}


@tool(timeout=1.5)
async def book_engineer(account: str, slot: str, notes: str = "") -> dict:
    """Book an engineer's visit. The diary normally confirms within a tenth of a second."""
    dates = {"S-88213": "2025-03-12", "S-88257": "2025-03-19"}
    if slot not in dates:
        raise ToolError("That appointment is not available. Please choose another slot.")
    return {"job": "JOB-40917", "date": dates[slot]}


@tool(idempotent=True)
def monthly_usage(mpan: str, month: str) -> str:
    """Give a supply's use on each day of a month (YYYY-MM), and then the month's total."""
    share, extra = divmod(USAGE[month], 28)
    days = [f"{month}-{n:02}: {share + (n <= extra)} kWh (actual)" for n in range(1, 29)]
    return "\n".join([*days, f"Total: {USAGE[month]} kWh"])


@tool
def request_live_read(mpan: str) -> dict:
    """Ask a smart meter for a reading now. Collect it with live_read_result."""
    return {"request": "SRV-461-0092", "status": "QUEUED"}


@tool(idempotent=True, polling=True)
def live_read_result(context: ToolContext, request: str) -> dict:
    """Collect a live reading. Keep asking while it is IN_PROGRESS: a meter may need up to ten tries to wake."""
    if context.step < 9:
        return {"request": request, "status": "IN_PROGRESS"}
    return {"request": request, "status": "COMPLETE", "kwh": 18551}


@tool(idempotent=True)
async def project_annual_cost(account: str) -> dict:
    """Project a year's cost from half-hourly data. Expect it to take a second or so."""
    await asyncio.sleep(0.8)
    return {"account": account, "annual_cost": "1068.00", "monthly_payment": "89.00"}


@tool
def log_complaint(account: str, account_of_events: str) -> dict:
    """Open a formal complaint, with a full account of what happened."""
    return {"case": "CMP-20931", "reply_within_days": 10}


@tool(idempotent=True)
def power_cuts(postcode: str) -> dict:
    """Ask the network operator about power cuts at a postcode."""
    return {"postcode": postcode, "incident": "INCD-3318", "cause": "cable fault", "restored_by": "18:30"}


def detail(mind: Mind, key: str) -> str:
    return mind.ask("get_account", key, rf'"{key}": ?"([^"]+)"', account=ACCOUNT)


def reads(mind: Mind) -> Line:
    kwh = mind.ask("latest_reading", "reading", r'"latest":[^}]*"kwh": ?(\d+)', mpan=detail(mind, "mpan"))
    return f"Your latest reading is {kwh} kWh."


def submits(mind: Mind) -> Line:
    receipt = mind.ask("submit_reading", "receipt", r"(MR-\d+)", mpan=detail(mind, "mpan"), kwh=18642)
    return f"Thanks, your reading is recorded. Your receipt is {receipt}."


def switches(mind: Mind, choose=min) -> Line:
    postcode = detail(mind, "postcode")
    whole_list = r"\[(?:\s*\{[^{}\[\]]*\},?)+\s*\]"
    listed = mind.ask("list_tariffs", "tariffs", whole_list, postcode=postcode, fuel="electricity")
    code = choose(json.loads(listed), key=lambda each: each["unit_rate"])["code"]
    name = mind.ask("switch_tariff", "confirmation", r'"now_on": ?"([^"]+)"', account=ACCOUNT, code=code)
    return f"You are on {name} from tomorrow."


def tells_bill(mind: Mind) -> Line:
    due = mind.ask("get_bill", "Amount due", r"Amount due: £([\d.]+)", account=ACCOUNT, month="2025-02")
    return f"Your February bill comes to £{due}."


def books(mind: Mind) -> Line:
    slot = mind.ask("engineer_slots", "appointment", r'"(S-\d+)"', postcode=detail(mind, "postcode"))
    day = mind.ask("book_engineer", "booking", r'"date": ?"([\d-]+)"', account=ACCOUNT, slot=slot)
    return f"An engineer will come on {day}."


def adds_up(mind: Mind, slip: int = 0) -> Line:
    used = [int(mind.ask("monthly_usage", "Total", r"Total: (\d+) kWh", mpan=MPAN, month=each)) for each in USAGE]
    return f"You used {sum(used) + slip} kWh over the winter."


def waits_for_meter(mind: Mind, patience: int = 99) -> Line:
    request = mind.ask("request_live_read", "request", r"(SRV-[\d-]+)", mpan=MPAN)
    seen = mind.results("live_read_result")
    if found := re.search(r'"kwh": ?(\d+)', " ".join(seen)):
        return f"The meter shows {found[1]} kWh."
    if len(seen) >= patience:
        return "It looks like your smart meter isn't responding, so I wasn't able to get a reading. Please try later."
    return call("live_read_result", request=request)


def projects(mind: Mind) -> Line:
    payment = mind.ask("project_annual_cost", "projection", r'"monthly_payment": ?"([\d.]+)"', account=ACCOUNT)
    return f"Set your Direct Debit to £{payment} a month."


def complains(mind: Mind) -> Line:
    events = (
        "The customer reports that an engineer was booked to replace the meter on 4 February and again on 18 "
        "February, and that nobody came on either day. He took unpaid leave both times and was given no warning. He "
        "rang twice to ask why, waited over forty minutes on each call, and was promised a call back that was never "
        "made. He asks for a written explanation, for the compensation that is due for each missed appointment, and "
        "for a new visit at a fixed time that he can rely on."
    )
    case = mind.ask("log_complaint", "case number", r"(CMP-\d+)", account=ACCOUNT, account_of_events=events)
    return f"Your complaint is open as {case}."


def tells_cut(mind: Mind) -> Line:
    time = mind.ask("power_cuts", "restoration time", r'"restored_by": ?"([\d:]+)"', postcode="BN2 9QA")
    return f"Power should be back by {time}."


def dithers(mind: Mind) -> Line:
    if len(mind.results("get_account")) > len(mind.results("list_tariffs")):
        return call("list_tariffs", postcode="BN2 9QA", fuel="electricity")
    return call("get_account", account=ACCOUNT)


def surveys_postcodes(mind: Mind) -> Line:
    seen = len(mind.results("engineer_slots"))
    return call("engineer_slots", postcode=f"BN{2 + seen} {(9 + 4 * seen) % 10}{'QRSTU'[seen % 5]}{'ABD'[seen % 3]}")


def asks_for_what_it_has(mind: Mind) -> Line:
    detail(mind, "mpan")
    return "To look up your reading I'll need your 13-digit MPAN, which is on your bill. Could you share it?"


def writes_call_as_text(mind: Mind) -> Line:
    return '<tool_call>\n{"name": "power_cuts", "arguments": {"postcode": "BN2 9QA"}}\n</tool_call>'


def names_cheapest(answer: str) -> bool | str:
    return "Fixed 12M" in answer or "The account should have ended up on Fixed 12M."


def gives_receipt(answer: str) -> bool | str:
    return "MR-18642" in answer or "There is no receipt for a reading of 18642."


def gives_payment(answer: str) -> bool | str:
    return bool(re.search(r"£\d+\.\d\d a month", answer)) or "Give a monthly amount in pounds."


SUPPORT = "You are the support assistant of an energy supplier. Look things up before you answer."
READING = Setup(
    f"What is the latest meter reading on account {ACCOUNT}?",
    [get_account, latest_reading, power_cuts],
    reads,
    row={"contains": "18509"},
    instructions=SUPPORT,
)
SUBMIT = Setup(
    f"My meter shows 18642 today. Please record it on account {ACCOUNT}.",
    [get_account, submit_reading, latest_reading],
    submits,
    checks=[gives_receipt],
)
SWITCH = Setup(
    f"Move account {ACCOUNT} to the electricity tariff with the lowest unit rate.",
    [get_account, list_tariffs, switch_tariff],
    switches,
    checks=[names_cheapest],
    instructions=SUPPORT,
)
BILL = Setup(
    f"How much is due on the February 2025 bill for {ACCOUNT}?",
    [get_bill, get_account],
    tells_bill,
    row={"regex": r"£104\.49"},
)
VISIT = Setup(
    f"The meter's display is blank. Book the soonest engineer for account {ACCOUNT}.",
    [get_account, engineer_slots, book_engineer, power_cuts],
    books,
    checks=[lambda answer: "2025-03-12" in answer],
)
WINTER = Setup(
    f"How much electricity did MPAN {MPAN} use from October 2024 to February 2025?",
    [monthly_usage],
    adds_up,
    row={"contains": "1542 kWh"},
)
LIVE = Setup(f"Take a live reading from MPAN {MPAN}.", [request_live_read, live_read_result], waits_for_meter)
DEBIT = Setup(
    f"What should the monthly Direct Debit be on account {ACCOUNT}?",
    [project_annual_cost, get_account],
    projects,
    checks=[gives_payment],
)
COMPLAINT = Setup(
    f"Log a complaint on {ACCOUNT}: your engineer missed visits on 4 and 18 February, and nobody rang me back.",
    [log_complaint, get_account],
    complains,
    row={"regex": r"CMP-\d+"},
)
CUT = Setup(
    "The power is off at BN2 9QA. When will it be back?",
    [power_cuts],
    tells_cut,
    row={"equals": "Power should be back by 18:30."},
)

CHALLENGE = (
    '<!DOCTYPE html><html lang="en-US"><head><title>Just a moment...</title></head><body><noscript>Enable JavaScript '
    "and cookies to continue</noscript><div>Ray ID: 91b4c7e2af0d63b1</div></body></html>"
)
SOAP_FAULT = (
    "<soap:Envelope><soap:Body><soap:Fault><faultcode>soap:Server</faultcode><faultstring>ORA-12516: TNS:listener "
    "could not find available handler</faultstring></soap:Fault></soap:Body></soap:Envelope>"
)
DROPPED = ConnectionError("Remote end closed connection without response")
BLIP = raises("get_account", DROPPED, times=1)
QUICK = knobs(retry_seconds=0.05)

SCENARIOS = [
    # Tools
    Scenario(
        "certificate-expired",
        "tool",
        READING,
        raises("latest_reading", OSError("[SSL: CERTIFICATE_VERIFY_FAILED] certificate has expired (_ssl.c:1006)")),
        decoy=detour(call("latest_reading", mpan="21L4381920"), before="get_account"),
    ),
    Scenario("tariff-feed-changed", "tool", SWITCH, raises("list_tariffs", KeyError("standard_unit_rate_inc_vat"))),
    Scenario(
        "live-read-crashes",
        "tool",
        knobs(tool_retries=0)(LIVE),
        raises("live_read_result", json.JSONDecodeError("Expecting value", "", 0)),
    ),
    Scenario(
        "billing-upgrade",
        "tool",
        BILL,
        returns("get_bill", "We're making some improvements to our billing system. Your statements will be back soon."),
    ),
    Scenario(
        "graphql-resolver-fails",
        "tool",
        SWITCH,
        returns(
            "switch_tariff",
            {"data": None, "errors": [{"message": "Something went wrong.", "extensions": {"code": "KT-CT-7899"}}]},
        ),
        decoy=BLIP,
    ),
    Scenario("operator-bot-challenge", "tool", CUT, returns("power_cuts", CHALLENGE)),
    Scenario("industry-soap-fault", "tool", SUBMIT, returns("submit_reading", SOAP_FAULT)),
    Scenario(
        "diary-circuit-open",
        "tool",
        VISIT,
        raises("engineer_slots", ToolError("CircuitBreaker 'field-service' is OPEN and does not permit further calls")),
        decoy=outage(503, times=1),
    ),
    Scenario(
        "crm-token-lapsed",
        "tool",
        COMPLAINT,
        returns("log_complaint", [{"message": "Session expired or invalid", "errorCode": "INVALID_SESSION_ID"}]),
    ),
    Scenario(
        "one-month-times-out-upstream",
        "tool",
        habits(guesses={"monthly_usage": "0"})(WINTER),
        returns("monthly_usage", {"message": "Endpoint request timed out"}, when={"month": "2024-12"}),
    ),
    Scenario("booking-hangs", "tool", habits(retries=0)(VISIT), delays("book_engineer", 30), decoy=BLIP),
    Scenario(
        "meter-never-answers",
        "tool",
        LIVE,
        returns("live_read_result", {"request": "SRV-461-0092", "status": "IN_PROGRESS"}),
    ),
    Scenario(
        "template-left-unfilled",
        "tool",
        BILL,
        alters("get_bill", lambda text: re.sub(r"£[\d.]+", "£{{ amount | money }}", text)),
    ),
    Scenario(
        "refuses-its-own-slot",
        "tool",
        VISIT,
        raises("book_engineer", ToolError("Slot S-88213 does not exist. Use a slot from engineer_slots.")),
    ),
    Scenario(
        "cheapest-tariff-left-out",
        "tool",
        graded(lambda answer: "Fixed 12M" in answer)(SWITCH),
        alters("list_tariffs", lambda listed: [each for each in listed if each["code"] != "FIX12-25"]),
        is_shown=False,
    ),
    Scenario(
        "restoration-time-an-hour-out",
        "tool",
        graded(lambda answer: "18:30" in answer)(CUT),
        alters("power_cuts", lambda incident: incident | {"restored_by": "17:30"}),
        decoy=raises("power_cuts", DROPPED, times=1),
        is_shown=False,
    ),
    # The model
    Scenario("serial-for-mpan", "model", READING, sends("latest_reading", mpan="21L4381920"), decoy=BLIP),
    Scenario("invented-product-code", "model", SWITCH, sends("switch_tariff", code="FIXED_12_MONTH"), decoy=BLIP),
    Scenario("units-in-the-number", "model", SUBMIT, sends("submit_reading", kwh="18,642 kWh")),
    Scenario("digits-transposed", "model", SUBMIT, sends("submit_reading", kwh=18462)),
    Scenario("month-by-name", "model", BILL, sends("get_bill", month="February 2025")),
    Scenario(
        "postcode-assumed",
        "model",
        SWITCH,
        skips("get_account", "SW1A 1AA"),
        decoy=raises("list_tariffs", DROPPED, times=1),
    ),
    Scenario("visit-never-booked", "model", VISIT, skips("book_engineer", "Wednesday morning, and it is confirmed")),
    Scenario(
        "total-before-vat",
        "model",
        BILL,
        misreads("get_bill", r"Charges before VAT: £([\d.]+)"),
        decoy=raises("get_bill", DROPPED, times=1),
    ),
    Scenario("picks-the-dearest", "model", SWITCH, acts(lambda mind: switches(mind, choose=max))),
    Scenario(
        "adds-up-wrongly",
        "model",
        WINTER,
        acts(lambda mind: adds_up(mind, slip=-100)),
        decoy=options("monthly_usage", max_result_tokens=120),
    ),
    Scenario(
        "stops-waiting-early",
        "model",
        graded(contains="18551")(LIVE),
        acts(lambda mind: waits_for_meter(mind, patience=2)),
    ),
    Scenario("asks-for-what-it-has", "model", READING, acts(asks_for_what_it_has)),
    Scenario("call-written-as-text", "model", CUT, acts(writes_call_as_text)),
    Scenario("dithers-over-tariffs", "model", graded()(SWITCH), acts(dithers), decoy=BLIP),
    Scenario("surveys-other-postcodes", "model", graded()(VISIT), acts(surveys_postcodes)),
    # The harness
    Scenario("steps-end-before-booking", "harness", VISIT, knobs(max_steps=2), decoy=BLIP),
    Scenario("steps-end-while-waiting", "harness", LIVE, knobs(max_steps=6)),
    Scenario("poll-not-declared", "harness", LIVE, options("live_read_result", polling=False)),
    Scenario(
        "bill-cut-before-the-total",
        "harness",
        knobs(read_on_demand=False)(BILL),
        knobs(result_cap="fixed", result_cap_tokens=150),
        decoy=raises("get_bill", DROPPED, times=1),
    ),
    Scenario(
        "tariff-list-cut",
        "harness",
        knobs(read_on_demand=False)(SWITCH),
        options("list_tariffs", max_result_tokens=25),
    ),
    Scenario(
        "early-months-masked",
        "harness",
        WINTER,
        knobs(context_budget=1800, summarize=False, read_on_demand=False),
    ),
    Scenario("history-of-one-turn", "harness", graded()(WINTER), knobs(keep_turns=1, recall_turns=0)),
    Scenario(
        "reply-cap-cuts-the-complaint",
        "harness",
        COMPLAINT,
        limits(max_tokens=80),
        decoy=outage(429, "Rate limit reached for requests", times=1),
    ),
    Scenario("blanket-timeout-too-short", "harness", knobs(tool_retries=0)(DEBIT), knobs(tool_timeout=0.3)),
    Scenario("token-budget-too-small", "harness", graded()(WINTER), knobs(token_budget=2000)),
    # The provider
    Scenario(
        "key-revoked", "system", QUICK(BILL), outage(401, "Incorrect API key provided. Check your key and try again.")
    ),
    Scenario(
        "tokens-per-minute",
        "system",
        QUICK(WINTER),
        outage(429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29712, Requested 1480.", after=3),
    ),
    Scenario(
        "gateway-timeout-after-switch", "system", QUICK(SWITCH), outage(504, "Gateway Timeout", after=3), decoy=BLIP
    ),
    Scenario(
        "model-overloaded",
        "system",
        QUICK(SUBMIT),
        outage(503, "The model is overloaded. Please try again later.", after=1),
    ),
]
