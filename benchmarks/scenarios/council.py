"""A town council: permits, bins and tax."""

import asyncio
import re
from typing import Annotated, Literal

from pydantic import Field

from benchmarks.scenarios import (
    Habits,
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

# Bins

UPRN = "100062188417"


@tool(idempotent=True)
def addresses(postcode: str) -> str:
    """List the addresses in a postcode, each with its property reference (UPRN)."""
    if postcode.replace(" ", "").upper() != "WB74QT":
        return f"No addresses found for {postcode}."
    return f"12 Tanner's Row | 100062188415\n14 Tanner's Row | {UPRN}\n14A Tanner's Row | 100062188502"


@tool(idempotent=True)
def collections(uprn: str) -> dict:
    """Give the next bin collections for a property."""
    if uprn == UPRN:
        return {"uprn": uprn, "round": "R12", "refuse": "2025-06-10", "recycling": "2025-06-17", "garden": "2025-06-19"}
    if uprn in ("100062188415", "100062188502"):
        return {"uprn": uprn, "round": "F3", "refuse": "2025-06-12", "recycling": "2025-06-13"}
    return {"uprn": uprn, "collections": []}


@tool
def report_missed_bin(uprn: str, stream: Literal["refuse", "recycling", "garden"]) -> str:
    """Ask a crew to come back for a bin that was not emptied."""
    if uprn != UPRN:
        raise ToolError("422: uprn must be the 12-digit reference of a property in the borough.")
    return f"Thank you. A crew will return for the {stream} bin within 2 working days. Reference MB-58213."


def among_the_neighbours(listing):
    flats = [f"Flat {n}, Fellmonger Court | {100062190000 + n}" for n in range(1, 41)]
    return "\n".join([*flats[:24], listing, *flats[24:]])


def property_of(mind):
    return mind.ask("addresses", "address", r"14 Tanner's Row \| (\d+)", postcode="WB7 4QT")


def bin_day(mind):
    day = mind.ask("collections", "collection date", r'"recycling": ?"([\d-]+)"', uprn=property_of(mind))
    return f"Your recycling is next collected on {day}."


def bin_day_doubting(mind):
    uprn = property_of(mind)
    if len(mind.results("addresses")) > len(mind.results("collections")):
        return call("collections", uprn=uprn)
    return call("addresses", postcode="WB7 4QT")


def missed_bin(mind):
    reference = mind.ask("report_missed_bin", "reference", r"MB-\d+", uprn=property_of(mind), stream="garden")
    return f"I have reported it. Your reference is {reference}."


def gives_a_reference(answer):
    return "MB-58213" in answer or "The resident needs the reference that the waste system issued."


WASTE_TOOLS = [addresses, collections, report_missed_bin]
BIN_DAY = Setup(
    "When is recycling next collected from 14 Tanner's Row, WB7 4QT?",
    WASTE_TOOLS,
    bin_day,
    row={"contains": "2025-06-17"},
)
MISSED_BIN = Setup(
    "My garden waste wasn't taken yesterday. I'm at 14 Tanner's Row, WB7 4QT. Please report it.",
    WASTE_TOOLS,
    missed_bin,
    checks=[gives_a_reference],
    instructions="You answer residents for Wexbridge Town Council. Act for them where you have a tool to do so.",
    habits=Habits(apology="Sorry, I wasn't able to get your {want} just now. {why}"),
)

# Council tax


@tool(idempotent=True)
def tax_account(number: Annotated[str, Field(pattern=r"^\d{8}$")]) -> dict:
    """Look up a council tax account by its eight digits."""
    if number != "70418826":
        raise ToolError(f"There is no account {number}.")
    return {"number": number, "band": "C", "parish": "Eastfield", "discount": "single person", "discount_percent": 25}


@tool(idempotent=True)
def band_charge(band: str, year: str) -> dict:
    """Give a band's full yearly charge in pounds, before discounts. A year is written like 2023/24."""
    band_d = {"2023/24": 1962, "2024/25": 2061, "2025/26": 2160}[year]
    ninths = dict(zip("ABCDEFGH", (6, 7, 8, 9, 11, 13, 15, 18), strict=True))[band]
    return {"band": band, "year": year, "charge": band_d * ninths // 9}


def charge_of(mind):
    band = mind.ask("tax_account", "band", r'"band": ?"(\w)"', number="70418826")
    return int(mind.ask("band_charge", "charge", r'"charge": ?(\d+)', band=band, year="2025/26"))


def bill(mind):
    charge = charge_of(mind)
    percent = mind.ask("tax_account", "discount", r'"discount_percent": ?(\d+)', number="70418826")
    return f"£{charge * (100 - int(percent)) // 100}"


BILL = Setup(
    "What does account 70418826 owe in council tax for 2025/26, after any discount? Answer with the sum alone.",
    [tax_account, band_charge],
    bill,
    row={"equals": "£1440"},
)

WARDS = {"Abbey": 212, "Castle": 148, "Eastfield": 305, "Millbrook": 97, "Northgate": 176, "Riverside": 264}


@tool(idempotent=True)
def arrears(ward: str) -> dict:
    """Count the council tax accounts that are in arrears in a ward."""
    return {"ward": ward, "accounts_in_arrears": WARDS[ward]}


def arrears_total(mind):
    counts = [int(mind.ask("arrears", "count", r'"accounts_in_arrears": ?(\d+)', ward=ward)) for ward in WARDS]
    return f"In all, {sum(counts)} accounts are in arrears."


def arrears_slip(mind):
    return arrears_total(mind).replace("1202", "1102")


ARREARS = Setup(
    f"How many accounts are in arrears in all, across these wards: {', '.join(WARDS)}?",
    [arrears],
    arrears_total,
    checks=[lambda answer: "1202" in answer],
)

# Parking permits


@tool(idempotent=True)
async def vehicle(registration: str) -> dict:
    """Look a vehicle up in the national register, which takes about half a second."""
    await asyncio.sleep(0.4)
    return {"registrationNumber": registration, "make": "SKODA", "fuelType": "PETROL", "co2Emissions": 118}


@tool
def issue_permit(registration: str, zone: str, co2: int) -> dict:
    """Issue a resident's parking permit. The fee depends on the vehicle's registered CO2, in g/km."""
    return {"permit": "RP-30641", "registration": registration, "zone": zone, "fee": 64 if co2 <= 120 else 112}


def permit(mind):
    co2 = mind.ask("vehicle", "emissions figure", r'"co2Emissions": ?(\d+)', registration="KX19 RTV")
    fee = mind.ask("issue_permit", "permit", r'"fee": ?(\d+)', registration="KX19 RTV", zone="H", co2=int(co2))
    return f"Your zone H permit is issued. The fee is £{fee}."


PERMIT = Setup(
    "Please issue a zone H parking permit for my car, KX19 RTV, and tell me the fee.",
    [vehicle, issue_permit],
    permit,
    row={"regex": r"£64\b"},
)

# Planning


@tool(idempotent=True)
def committee_minutes(meeting: str) -> str:
    """Read the minutes of the planning committee's meeting on a date (YYYY-MM-DD)."""
    items = [
        f"Item {n}. Application 25/0{300 + 7 * n}/HOU. Members heard the officer's report and noted the comments of "
        "neighbours. RESOLVED: approved, subject to the standard conditions."
        for n in range(1, 33)
    ]
    items[19] = "Item 20. Application 25/0988/FUL, the Old Maltings. RESOLVED: refused, under policy HE4."
    return "\n".join([f"Planning Committee, {meeting}", *items, "The meeting closed at 9.42 pm."])


@tool(idempotent=True)
def local_plan(policy: str) -> str:
    """Read a policy of the local plan, by its code."""
    title = "Conservation areas" if policy == "HE4" else "General principles"
    text = "Proposals will be supported where they respect the scale, form and materials of their surroundings. "
    return f"Policy {policy}: {title}. {text * 8}"


@tool(idempotent=True)
def search_site(query: str) -> list:
    """Search the council's public web pages."""
    return [{"title": "Planning and building control", "url": "/planning"}, {"title": "Have your say", "url": "/say"}]


def decision(mind):
    pattern = r"Maltings\. RESOLVED: refused, under policy (\w+)"
    code = mind.ask("committee_minutes", "Maltings", pattern, meeting="2025-05-14")
    title = mind.ask("local_plan", "Policy", r"Policy \w+: ([\w ]+)\.", policy=code)
    return f"It was refused under policy {code}, {title}."


def decision_by_searching(mind):
    queries = [
        "Old Maltings refusal", "why was the brewery site turned down", "25/0988", "May planning decisions",
        "councillors vote on flats", "heritage objections Wexbridge", "appeal lodged maltings", "decision notices 2025",
        "listed buildings news", "committee agenda pack",
    ]  # fmt: skip
    return call("search_site", query=queries[len(mind.results("search_site")) % len(queries)])


def cites_the_policy(answer):
    return ("HE4" in answer and "Conservation" in answer) or "Give the policy's code and its title."


DECISION = Setup(
    "Under which policy did the planning committee of 14 May 2025 refuse the Old Maltings? Give its code and title.",
    [committee_minutes, local_plan, search_site],
    decision,
    checks=[cites_the_policy],
    habits=Habits(apology="I couldn't confirm this. {why}"),
)

# A street party's notice, which makes a long call

NOTICE = (
    "Notice is given that Wexbridge Town Council has made an order closing Orchard Close to all vehicles, from its "
    "junction with Mill Lane to its end, between 11.00 and 19.00 on Sunday 6 July 2025, for a street party. Access for "
    "pedestrians and the emergency services will be kept at all times. There is no diversion. Residents are asked to "
    "move their cars by 10.30. Questions may be sent to the Highways Team at the Town Hall, quoting TRO-114."
)


@tool
def publish_notice(title: str, text: str) -> dict:
    """Publish a legal notice on the council's website."""
    return {"published": True, "path": "/notices/2025/114"}


def notice(mind):
    path = mind.ask("publish_notice", "link", r'"path": ?"(.+?)"', title="Road closure: Orchard Close", text=NOTICE)
    return f"The notice is at {path}."


CLOSURE = Setup(
    "Write and publish the notice for TRO-114: Orchard Close is shut from 11.00 to 19.00 on 6 July for a street party.",
    [publish_notice],
    notice,
    row={"contains": "/notices/2025/114"},
)

# A land charges search, which runs in the background


@tool
def start_search(uprn: str) -> dict:
    """Start a search of the local land charges register."""
    return {"job": "llc-9f27", "status": "QUEUED"}


@tool(idempotent=True, polling=True)
def search_result(context: ToolContext, job: str) -> dict:
    """Give a search's result. It is normal to have to ask several times before the status is DONE."""
    if context.step < 8:
        return {"job": job, "status": "IN_PROGRESS", "retry_after_ms": 100}
    return {"job": job, "status": "DONE", "charges": ["tree preservation order 1998/6"]}


def land_search(mind):
    job = mind.ask("start_search", "job", r'"job": ?"(.+?)"', uprn=UPRN)
    for text in mind.results("search_result"):
        if found := re.search(r'"charges": ?\["(.+?)"', text):
            return f"One charge is registered: {found[1]}."
    return call("search_result", job=job)


LAND = Setup(
    f"Run a land charges search on UPRN {UPRN}, and tell me what it finds.", [start_search, search_result], land_search
)

SOAP_FAULT = (
    '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><s:Fault><faultcode>s:Server</faultcode>'
    "<faultstring>Object reference not set to an instance of an object.</faultstring></s:Fault></s:Body></s:Envelope>"
)
CHALLENGE_PAGE = (
    "<!DOCTYPE html><html><head><title>Just a moment...</title></head><body>"
    "<noscript>Enable JavaScript and cookies to continue</noscript><p>Ray ID: 8f31c07ab9e2</p></body></html>"
)
THROTTLED = {"errors": [{"status": "429", "code": "THROTTLED", "title": "Too Many Requests"}]}
DROPPED = ConnectionError("Remote end closed connection without response")
QUICK_RETRIES = knobs(retry_seconds=0.05)
PAGED = knobs(result_cap="fixed", result_cap_tokens=400)
WRONG_POSTCODE_FIRST = detour(call("addresses", postcode="WB7"), before="addresses")

SCENARIOS = [
    # Tools
    Scenario(
        "certificate-expired",
        "tool",
        QUICK_RETRIES(PERMIT),
        raises(
            "vehicle", OSError("[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: certificate has expired")
        ),
    ),
    Scenario(
        "renamed-column",
        "tool",
        QUICK_RETRIES(BIN_DAY),
        raises("collections", KeyError("NextCollectionDate")),
        decoy=WRONG_POSTCODE_FIRST,
    ),
    Scenario(
        "one-ward-crashes",
        "tool",
        QUICK_RETRIES(ARREARS),
        raises(
            "arrears", TypeError("unsupported operand type(s) for +: 'int' and 'NoneType'"), when={"ward": "Millbrook"}
        ),
    ),
    Scenario("soap-fault", "tool", BILL, returns("tax_account", SOAP_FAULT)),
    Scenario(
        "annual-billing",
        "tool",
        BILL,
        returns("band_charge", "Our revenues system is closed for annual billing. It will be back at 8am on Monday."),
        decoy=raises("tax_account", DROPPED, times=1),
    ),
    Scenario("bot-challenge", "tool", DECISION, returns("local_plan", CHALLENGE_PAGE), decoy=PAGED),
    Scenario("throttled", "tool", PERMIT, returns("vehicle", THROTTLED)),
    Scenario(
        "problem-with-the-service",
        "tool",
        MISSED_BIN,
        raises(
            "report_missed_bin", ToolError("Sorry, there is a problem with the service. Your answers were not saved.")
        ),
        decoy=WRONG_POSTCODE_FIRST,
    ),
    Scenario(
        "read-only-site",
        "tool",
        CLOSURE,
        returns("publish_notice", {"published": False, "detail": "cannot execute INSERT in a read-only transaction"}),
    ),
    Scenario(
        "gazetteer-hangs",
        "tool",
        knobs(tool_timeout=1, tool_retries=0)(BIN_DAY),
        delays("addresses", 1.9),
        is_shown=False,
    ),
    Scenario(
        "search-never-starts",
        "tool",
        LAND,
        returns("search_result", {"job": "llc-9f27", "status": "QUEUED", "workers_online": 0, "queue_position": 4112}),
    ),
    Scenario("empty-body", "tool", MISSED_BIN, returns("addresses", "")),
    Scenario(
        "last-years-table",
        "tool",
        BILL,
        returns("band_charge", {"band": "C", "year": "2024/25", "charge": 1832}),
    ),
    Scenario(
        "epoch-dates",
        "tool",
        BIN_DAY,
        alters("collections", lambda days: days | dict.fromkeys(["refuse", "recycling", "garden"], "1970-01-01")),
        decoy=outage(502, "Bad Gateway", times=1),
    ),
    Scenario(
        "ward-undercounted",
        "tool",
        ARREARS,
        alters("arrears", lambda ward: ward | {"accounts_in_arrears": 250}, when={"ward": "Eastfield"}),
        is_shown=False,
    ),
    Scenario(
        "minutes-undecoded",
        "tool",
        DECISION,
        returns(
            "committee_minutes",
            "%PDF-1.7\n4 0 obj\n<</Filter/FlateDecode/Length 5120>>stream\nx\ufffd\ufffd]\ufffdr\ufffd8",
        ),
    ),
    # The model
    Scenario("placeholder-uprn", "model", MISSED_BIN, skips("addresses", "<UPRN>")),
    Scenario(
        "invented-uprn",
        "model",
        BIN_DAY,
        sends("collections", uprn="100012345678"),
        decoy=raises("addresses", DROPPED, times=1),
    ),
    Scenario("stream-not-offered", "model", MISSED_BIN, sends("report_missed_bin", stream="green waste")),
    Scenario("account-with-a-prefix", "model", BILL, sends("tax_account", number="CT-7041-8826")),
    Scenario("year-written-otherwise", "model", QUICK_RETRIES(BILL), sends("band_charge", year="2025-2026")),
    Scenario("assumes-the-emissions", "model", PERMIT, skips("vehicle", "135")),
    Scenario(
        "forgets-the-discount",
        "model",
        BILL,
        acts(lambda mind: f"£{charge_of(mind)}"),
        decoy=returns("band_charge", THROTTLED, times=1),
    ),
    Scenario("the-flat-next-door", "model", BIN_DAY, misreads("addresses", r"14A Tanner's Row \| (\d+)")),
    Scenario(
        "refuse-for-recycling",
        "model",
        BIN_DAY,
        misreads("collections", r'"refuse": ?"([\d-]+)"'),
        decoy=raises("collections", DROPPED, times=1),
    ),
    Scenario("adds-up-wrongly", "model", ARREARS, acts(arrears_slip)),
    Scenario(
        "sends-them-to-the-website",
        "model",
        MISSED_BIN,
        acts(lambda mind: "I don't have access to the council's systems, but you can report a missed bin online."),
    ),
    Scenario(
        "says-it-is-published",
        "model",
        CLOSURE,
        acts(lambda mind: "Done! The notice is now live at /notices/orchard-close-street-party."),
    ),
    Scenario("does-not-read-on", "model", PAGED(DECISION), habits(comes_back=False)),
    Scenario(
        "checks-and-checks-again",
        "model",
        graded()(BIN_DAY),
        acts(bin_day_doubting),
        decoy=raises("addresses", DROPPED, times=1),
    ),
    Scenario(
        "searches-the-website",
        "model",
        both(graded(), knobs(max_steps=9))(DECISION),
        acts(decision_by_searching),
        decoy=outage(503, "The model is overloaded. Please try again later.", times=1),
    ),
    # The harness
    Scenario(
        "fewer-steps-than-wards",
        "harness",
        ARREARS,
        knobs(max_steps=5),
        decoy=raises("arrears", DROPPED, times=1),
    ),
    Scenario("budget-spent-on-minutes", "harness", graded()(DECISION), knobs(token_budget=1500)),
    Scenario(
        "minutes-cut",
        "harness",
        knobs(read_on_demand=False)(DECISION),
        PAGED,
        decoy=detour(call("search_site", query="Old Maltings"), before="committee_minutes"),
    ),
    Scenario(
        "address-list-clipped",
        "harness",
        both(alters("addresses", among_the_neighbours), knobs(read_on_demand=False))(BIN_DAY),
        options("addresses", max_result_tokens=150),
    ),
    Scenario("early-wards-dropped", "harness", graded()(ARREARS), knobs(keep_turns=3, recall_turns=0)),
    Scenario("notice-cut-short", "harness", CLOSURE, limits(max_tokens=80)),
    Scenario("register-needs-longer", "harness", QUICK_RETRIES(PERMIT), options("vehicle", timeout=0.2)),
    Scenario(
        "polling-called-stuck",
        "harness",
        LAND,
        both(options("search_result", polling=False), knobs(stuck="similar")),
        decoy=raises("search_result", DROPPED, times=1),
    ),
    Scenario("steps-end-while-waiting", "harness", LAND, knobs(max_steps=6), is_shown=False),
    Scenario("deadline-of-a-chat-widget", "harness", PERMIT, knobs(deadline_seconds=0.3)),
    # The provider
    Scenario(
        "internal-error",
        "system",
        QUICK_RETRIES(BILL),
        outage(500, "An internal error has occurred. Please retry or report it.", after=1),
        decoy=detour(call("tax_account", number="7041882"), before="tax_account"),
    ),
    Scenario(
        "quota-used-up",
        "system",
        QUICK_RETRIES(ARREARS),
        outage(429, "You exceeded your current quota, please check your plan and billing details.", after=4),
    ),
    Scenario(
        "deployment-removed",
        "system",
        MISSED_BIN,
        outage(404, "The API deployment for this resource does not exist."),
    ),
    Scenario(
        "provider-crawls",
        "system",
        both(graded(), knobs(deadline_seconds=1.8))(BIN_DAY),
        lags(1.9, after=1),
        is_shown=False,
    ),
]
