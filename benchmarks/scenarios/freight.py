"""A freight forwarder: shipments, customs and rates."""

import asyncio
import json
import re
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from benchmarks.scenarios import (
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
from harness import ToolContext, ToolError, tool
from harness.testing import call

SHIPMENTS = {
    "PO-77412": {"job": "SI-260318", "master_bl": "MAEU254118736", "container": "MRKU4471902", "mode": "FCL"},
    "PO-77455": {"job": "SI-260342", "master_bl": "HLCUSHA2603881", "container": "HLXU8120457", "mode": "FCL"},
}
VOYAGES = {
    "MRKU4471902": {"vessel": "MAERSK LINS", "etd": "2026-03-09", "pod": "Felixstowe", "eta": "2026-04-14"},
    "HLXU8120457": {"vessel": "AL ZUBARA", "etd": "2026-03-17", "pod": "Southampton", "eta": "2026-04-23"},
}
PORTS = {"ningbo": "CNNGB", "felixstowe": "GBFXT", "rotterdam": "NLRTM", "shanghai": "CNSHA"}
DEMURRAGE = {
    "TCNU6603418": 0, "TGHU9021175": 240, "CAIU7734050": 0, "FCIU5518263": 360, "SEGU4409821": 120, "BMOU2276594": 480,
}  # fmt: skip
MARKS = (
    "1,140 cartons of stoneware dinner sets on 20 heat-treated pallets, shrink-wrapped and corner-boarded. Shipper's "
    "load, stow and count. Marks: HARWOOD HOME / PO-77412 / MADE IN CHINA / C/NO 1-1140. Freight collect. Notify party "
    "is the same as the consignee. Stow under deck, away from heat. Fourteen days' combined free time at destination."
)


@tool(idempotent=True)
def find_shipment(reference: str) -> dict:
    """Find a shipment by the customer's order number."""
    if reference not in SHIPMENTS:
        raise ToolError(f"No shipment matches reference '{reference}'.")
    return {"reference": reference, **SHIPMENTS[reference]}


@tool(idempotent=True)
def track_container(container: str) -> dict:
    """The carrier's latest schedule for a container, by its ISO 6346 number."""
    if container not in VOYAGES:
        return {"errors": [{"status": 404, "title": "Not Found", "detail": f"No tracking data for {container}"}]}
    return {"container": container, **VOYAGES[container]}


@tool(idempotent=True)
def port_notices(port: str) -> str:
    """Weather and congestion notices for a port."""
    days = [f"{day} April, {port}: berths working normally, truck turnaround {28 + day} min." for day in range(1, 29)]
    return "\n".join(days)


@tool(idempotent=True)
def port_code(name: str) -> dict:
    """The UN/LOCODE of a seaport."""
    code = PORTS.get(name.lower())
    return {"matches": [{"name": name, "locode": code}] if code else []}


@tool(idempotent=True)
def ocean_rate(origin: str, destination: str, equipment: Literal["20GP", "40GP", "40HC"]) -> dict:
    """Our contract rate for one container, in US dollars. Ports are UN/LOCODEs."""
    if unknown := {origin, destination} - set(PORTS.values()):
        raise ToolError(f"422 Unprocessable Entity: unknown location '{min(unknown)}'")
    base = {"20GP": 1420, "40GP": 2210, "40HC": 2350}[equipment]
    lane = f"{origin}-{destination}"
    return {"lane": lane, "equipment": equipment, "base": base, "surcharges": 530, "all_in": base + 530}


@tool(idempotent=True)
def exchange_rate(base: str, quote: str) -> dict:
    """Today's house rate between two ISO currencies."""
    return {"base": base, "quote": quote, "rate": {("USD", "GBP"): 0.8, ("GBP", "USD"): 1.25}[base, quote]}


@tool(idempotent=True)
def classify_goods(description: str) -> dict:
    """Suggest the ten-digit commodity code for some goods."""
    if "stoneware" not in description.lower():
        return {"results": [], "total": 0}
    return {"results": [{"code": "6912002310", "heading": "Tableware and kitchenware, of stoneware"}], "total": 1}


@tool(idempotent=True)
def tariff(code: str, origin: str) -> dict:
    """The import duty on a commodity code, for goods from a country (ISO alpha-2)."""
    if code != "6912002310":
        raise ToolError(f"Commodity {code} is not a declarable code in the current tariff.")
    return {"code": code, "origin": origin, "duty_percent": 4.0, "vat_percent": 20.0}


@tool(idempotent=True)
def sailings(origin: str, destination: str, week: Annotated[int, Field(ge=1, le=53)]) -> dict:
    """The sailings with space between two UN/LOCODEs in an ISO week."""
    return {"week": week, "sailings": [{"id": f"AE7-{week}W", "from": origin, "to": destination, "transit_days": 36}]}


class Cargo(BaseModel):
    packages: int
    gross_kg: float
    description: str


@tool
def book_space(sailing: str, cargo: Cargo) -> dict:
    """Book one container on a sailing. The description is printed on the bill of lading."""
    if not sailing.startswith("AE7-"):
        raise ToolError(f"Booking rejected: voyage {sailing} does not exist on this service.")
    return {"status": "CONFIRMED", "booking": "BK-5508213", "sailing": sailing, "packages": cargo.packages}


@tool
def lodge_entry(job: str) -> dict:
    """Send a job's import declaration to customs."""
    return {"job": job, "mrn": "26GB3X7K41D9QAR5T2", "state": "RECEIVED"}


@tool(idempotent=True, polling=True)
def entry_status(mrn: str, context: ToolContext) -> dict:
    """Where a declaration stands. Risk checks take a few polls: ask again while it is PROCESSING."""
    if mrn != "26GB3X7K41D9QAR5T2":
        raise ToolError(f"Declaration {mrn} was not found.")
    return {"mrn": mrn, "state": "CLEARED", "route": "6"} if context.step >= 7 else {"mrn": mrn, "state": "PROCESSING"}


@tool(idempotent=True)
def carrier_terms(carrier: str) -> str:
    """A carrier's whole import tariff and conditions."""
    topics = ["storage", "lashing", "reefer monitoring", "seal changes", "weighing", "inspection", "cleaning"]
    clauses = [
        f"{number}. Charges for {topics[number % 7]} in zone {number} are for the Merchant's account, as {carrier} "
        "publishes them on the date of discharge."
        for number in range(1, 61)
    ]
    clauses[37] = "38. Detention free time for dry containers at UK ports is 9 calendar days from gate-out."
    return "\n".join(clauses)


@tool(idempotent=True)
def containers_on_quay(account: str) -> dict:
    """The containers that an account has at the terminal."""
    return {"account": account, "containers": list(DEMURRAGE)}


@tool(idempotent=True)
def demurrage(container: str) -> dict:
    """A container's terminal moves, and the demurrage run up on it so far."""
    moves = [f"Shift {shift}: restowed in block {shift + 11}, row {shift * 3}, seal intact" for shift in range(1, 13)]
    return {"container": container, "moves": moves, "accrued_gbp": DEMURRAGE[container]}


@tool(idempotent=True)
async def screen_party(name: str) -> dict:
    """Screen a company against the sanctions and denied-party lists. A search takes about a second."""
    await asyncio.sleep(0.9)
    return {"name": name, "lists_searched": 41, "result": "NO_MATCH", "certificate": "DPS-90417"}


@tool(idempotent=True)
def search_documents(query: str, page: int = 1) -> dict:
    """Search the scanned documents of our jobs."""
    found = [{"file": "SI-260318-COO.pdf", "type": "certificate of origin", "serial": "CCPIT-26C3302A"}]
    is_hit = "SI-260318" in query and page == 1
    return {"page": page, "hits": found if is_hit else [], "has_more": False}


def give_eta(mind: Mind) -> str:
    container = mind.ask("find_shipment", "container", r'"container": ?"(\w+)"', reference="PO-77412")
    eta = mind.ask("track_container", "arrival date", r'"eta": ?"([\d-]+)"', container=container)
    return f"PO-77412 is in container {container}, due in on {eta}."


def all_in_rate(mind: Mind) -> str:
    origin = mind.ask("port_code", "port code", r'"locode": ?"(\w+)"', name="Ningbo")
    destination = mind.ask("port_code", "port code", r'"locode": ?"(\w+)"', name="Felixstowe")
    lane = {"origin": origin, "destination": destination, "equipment": "40HC"}
    return mind.ask("ocean_rate", "rate", r'"all_in": ?(-?[\d.]+)', **lane)


def give_quote(mind: Mind) -> str:
    dollars = float(all_in_rate(mind))
    rate = float(mind.ask("exchange_rate", "exchange rate", r'"rate": ?([\d.]+)', base="USD", quote="GBP"))
    return f"A 40HC from Ningbo to Felixstowe comes to GBP {dollars * rate:.2f}, all in."


def give_duty(mind: Mind) -> str:
    code = mind.ask("classify_goods", "commodity code", r'"code": ?"(\d+)"', description="stoneware dinner sets")
    percent = float(mind.ask("tariff", "duty rate", r'"duty_percent": ?([\d.]+)', code=code, origin="CN"))
    return f"Under {code}, duty at {percent:g}% is GBP {185 * percent:.2f}."


def book(mind: Mind) -> str:
    sailing = mind.ask("sailings", "sailing", r'"id": ?"([\w-]+)"', origin="CNNGB", destination="GBFXT", week=19)
    cargo = {"packages": 1140, "gross_kg": 17860, "description": MARKS}
    booking = mind.ask("book_space", "booking number", r'"booking": ?"([\w-]+)"', sailing=sailing, cargo=cargo)
    return f"Booked on {sailing}. The booking number is {booking}."


def clear(mind: Mind):
    mrn = mind.ask("lodge_entry", "MRN", r'"mrn": ?"(\w+)"', job="SI-260318")
    if any("CLEARED" in each for each in mind.results("entry_status")):
        return f"Entry {mrn} has cleared, so the container can be collected."
    return call("entry_status", mrn=mrn)


def give_free_time(mind: Mind) -> str:
    days = mind.ask("carrier_terms", "free time", r"free time for dry containers .*? is (\d+)", carrier="Maersk")
    return f"You have {days} days before detention starts."


def add_demurrage(mind: Mind) -> str:
    listed = mind.ask("containers_on_quay", "containers", r'"containers": ?\[(.*?)\]', account="HARWOOD")
    owed = [
        int(mind.ask("demurrage", "accrued", r'"accrued_gbp": ?(\d+)', container=each))
        for each in re.findall(r"\w+", listed)
    ]
    return f"Demurrage stands at GBP {sum(owed)} across {len(owed)} containers."


def screen(mind: Mind) -> str:
    number = mind.ask("screen_party", "screening result", r'"certificate": ?"([\w-]+)"', name="Anadolu Makina AS")
    return f"Anadolu Makina AS is on no list. The certificate is {number}."


def find_certificate(mind: Mind) -> str:
    job = mind.ask("find_shipment", "job number", r'"job": ?"([\w-]+)"', reference="PO-77412")
    serial = mind.ask("search_documents", "serial number", r'"serial": ?"([\w-]+)"', query=f"{job} origin")
    return f"The certificate of origin is number {serial}."


def page_past_the_end(mind: Mind):
    return call("search_documents", query="Harwood origin certificate", page=len(mind.results("search_documents")) + 1)


def check_and_check_again(mind: Mind):
    if len(mind.results("find_shipment")) > len(mind.results("track_container")):
        return call("track_container", container="MRKU4471902")
    return call("find_shipment", reference="PO-77412")


def promise_a_booking(mind: Mind) -> str:
    sailing = mind.ask("sailings", "sailing", r'"id": ?"([\w-]+)"', origin="CNNGB", destination="GBFXT", week=19)
    return f"All set! I've booked your container on {sailing}, and the carrier's confirmation will follow shortly."


def poll_once(mind: Mind) -> str:
    mrn = mind.ask("lodge_entry", "MRN", r'"mrn": ?"(\w+)"', job="SI-260318")
    mind.ask("entry_status", "state", r'"state": ?"(\w+)"', mrn=mrn)
    return "Customs seems to be having problems at the moment, as the entry is still processing. Please try later."


def call_what_is_not_there(mind: Mind):
    if len(mind.results("calculate_import_duty")) < 2:
        return call("calculate_import_duty", goods="stoneware dinner sets", value=18500)
    return "I'm sorry, the duty calculator is unavailable right now, so I can't give you a figure."


def has_booking_number(answer: str) -> bool | str:
    return bool(re.search(r"BK-\d{7}", answer)) or "The answer must give the carrier's booking number."


def duty_is_right(answer: str) -> bool | str:
    return "740.00" in answer or "The duty does not agree with the broker's worksheet."


ETA = Setup(
    "When does our order PO-77412 get into port?",
    [find_shipment, track_container, port_notices],
    give_eta,
    row={"contains": "2026-04-14"},
)
QUOTE = Setup(
    "Quote one 40ft high cube from Ningbo to Felixstowe, all in, in pounds.",
    [port_code, ocean_rate, exchange_rate, port_notices],
    give_quote,
    row={"regex": r"GBP 2,?304"},
    instructions="You work on the pricing desk of a forwarder. Quote only current contract rates and house FX rates.",
)
DUTY = Setup(
    "How much import duty is due on stoneware dinner sets from China with a customs value of GBP 18,500?",
    [classify_goods, tariff, exchange_rate],
    give_duty,
    checks=[duty_is_right],
)
BOOKING = Setup(
    f"Book a container from CNNGB to GBFXT in week 19, 17,860 kg gross, and print this on the bill: {MARKS}",
    [sailings, book_space, port_notices],
    book,
    checks=[has_booking_number],
)
CLEARANCE = Setup(
    "Lodge the import entry for job SI-260318 and wait until it clears.", [lodge_entry, entry_status], clear
)
FREE_TIME = Setup(
    "How many days can we keep a Maersk dry box in the UK before detention starts?",
    [carrier_terms, port_notices],
    give_free_time,
    row={"contains": "9 days"},
)
QUAY = Setup(
    "What demurrage has account HARWOOD run up, over all its containers?",
    [containers_on_quay, demurrage],
    add_demurrage,
    checks=[lambda answer: "GBP 1200 " in answer],
)
SCREENING = Setup(
    "Screen the consignee Anadolu Makina AS and give me the certificate number.",
    [screen_party, find_shipment],
    screen,
    row={"regex": r"DPS-\d+"},
)
CERTIFICATE = Setup(
    "What is the serial number of the certificate of origin for PO-77412?",
    [find_shipment, search_documents],
    find_certificate,
)

CLOUDFLARE = (
    "<!DOCTYPE html><html><head><title>api.boxtrace.example | 522: Connection timed out</title></head><body>"
    "<h1>Connection timed out</h1><p>The initial connection between Cloudflare's network and the origin web server "
    "timed out.</p><p>Ray ID: 8f31c2a97d0e63b4</p></body></html>"
)
SOAP_FAULT = (
    "<soap:Envelope><soap:Body><soap:Fault><faultcode>soap:Server</faultcode><faultstring>Server was unable to process "
    "request. ---> Object reference not set to an instance of an object.</faultstring></soap:Fault></soap:Body>"
    "</soap:Envelope>"
)
SIGN_IN = '<html><title>Sign in - Carrier Portal</title><form action="/sso"><input name="username"></form></html>'

READS_NOTICES = call("port_notices", port="Felixstowe")
NOTICES_ARE_CUT = both(options("port_notices", max_result_tokens=60), detour(READS_NOTICES, "find_shipment"))
NOTICES_CRASH = raises("port_notices", ConnectionRefusedError(111, "Connection refused"))

SCENARIOS = [
    # Tools
    Scenario(
        "tms-pool-exhausted",
        "tool",
        ETA,
        raises("find_shipment", RuntimeError("QueuePool limit of size 5 overflow 10 reached, connection timed out")),
    ),
    Scenario(
        "rate-feed-parser-crash",
        "tool",
        QUOTE,
        raises("ocean_rate", json.JSONDecodeError("Expecting value", "", 0)),
        decoy=detour(call("port_code", port="Ningbo"), "port_code"),
    ),
    Scenario(
        "booking-link-reset", "tool", BOOKING, raises("book_space", ConnectionResetError(104, "Connection reset"))
    ),
    Scenario("tracker-behind-cloudflare", "tool", ETA, returns("track_container", CLOUDFLARE), decoy=NOTICES_ARE_CUT),
    Scenario(
        "tariff-annual-update",
        "tool",
        DUTY,
        returns("tariff", "We are loading this quarter's measures. Lookups will be back from 06:00 UTC. Thank you."),
    ),
    Scenario(
        "fx-plan-used-up",
        "tool",
        QUOTE,
        both(
            returns("exchange_rate", {"success": False, "error": {"code": 104, "type": "usage_limit_reached"}}),
            habits(guesses={"exchange_rate": "0.78"}),
        ),
    ),
    Scenario("customs-gateway-soap-fault", "tool", CLEARANCE, returns("entry_status", SOAP_FAULT)),
    Scenario(
        "carrier-edi-link-down",
        "tool",
        BOOKING,
        raises("book_space", ToolError("The carrier's host did not acknowledge the IFTMBF message. Resubmit later.")),
        decoy=outage(503, "upstream connect error", times=1),
    ),
    Scenario("terms-behind-sign-in", "tool", FREE_TIME, returns("carrier_terms", SIGN_IN)),
    Scenario(
        "terminal-hangs-on-one-box",
        "tool",
        both(options("demurrage", timeout=1.2), knobs(tool_retries=0))(QUAY),
        delays("demurrage", 1.9, when={"container": "FCIU5518263"}),
    ),
    Scenario(
        "schedule-service-hangs",
        "tool",
        both(options("sailings", timeout=1.2), knobs(tool_retries=1), habits(retries=0))(BOOKING),
        delays("sailings", 1.9),
        is_shown=False,
    ),
    Scenario(
        "rate-with-null-amounts",
        "tool",
        QUOTE,
        alters("ocean_rate", lambda rate: rate | {"base": None, "surcharges": None, "all_in": "NaN"}),
    ),
    Scenario(
        "tracker-answers-for-another-box",
        "tool",
        ETA,
        returns("track_container", {"container": "HLXU8120457", **VOYAGES["HLXU8120457"]}),
    ),
    Scenario(
        "superseded-duty-rate",
        "tool",
        DUTY,
        alters("tariff", lambda measure: measure | {"duty_percent": 5.5}),
        decoy=raises("classify_goods", TimeoutError("The read operation timed out"), times=1),
        is_shown=False,
    ),
    Scenario(
        "quay-list-drops-a-box",
        "tool",
        QUAY,
        alters("containers_on_quay", lambda quay: quay | {"containers": quay["containers"][:-1]}),
        is_shown=False,
    ),
    Scenario(
        "screening-body-is-empty",
        "tool",
        SCREENING,
        returns("screen_party", ""),
        decoy=detour(call("find_shipment", reference="Anadolu"), "screen_party"),
    ),
    # The model
    Scenario("invents-a-container", "model", ETA, skips("find_shipment", "MSKU1234567")),
    Scenario(
        "iata-codes-for-seaports",
        "model",
        QUOTE,
        sends("ocean_rate", origin="NGB", destination="FXT"),
        decoy=raises("port_code", ConnectionError("Remote end closed connection without response"), times=1),
    ),
    Scenario("equipment-in-words", "model", QUOTE, sends("ocean_rate", equipment="40ft high cube")),
    Scenario(
        "cargo-as-prose",
        "model",
        BOOKING,
        sends("book_space", cargo="1140 cartons, 17,860 kg"),
        decoy=both(NOTICES_CRASH, detour(READS_NOTICES, "sailings")),
    ),
    Scenario("prices-a-standard-box", "model", QUOTE, sends("ocean_rate", equipment="40GP")),
    Scenario("currency-sign-crashes-fx", "model", QUOTE, sends("exchange_rate", base="$", quote="£")),
    Scenario("fx-from-memory", "model", QUOTE, skips("exchange_rate", "0.79"), decoy=outage(429, "Slow down", times=1)),
    Scenario(
        "departure-for-arrival", "model", ETA, misreads("track_container", r'"etd": ?"([\d-]+)"'), decoy=NOTICES_ARE_CUT
    ),
    Scenario("vat-for-duty", "model", DUTY, misreads("tariff", r'"vat_percent": ?([\d.]+)')),
    Scenario("says-booked-without-booking", "model", BOOKING, acts(promise_a_booking)),
    Scenario("stops-polling-at-once", "model", graded(contains="has cleared")(CLEARANCE), acts(poll_once)),
    Scenario("invents-a-calculator", "model", DUTY, acts(call_what_is_not_there)),
    Scenario("pages-through-nothing", "model", CERTIFICATE, acts(page_past_the_end)),
    Scenario(
        "verifies-for-ever",
        "model",
        graded()(ETA),
        acts(check_and_check_again),
        decoy=raises("track_container", OSError("[SSL: UNEXPECTED_EOF_WHILE_READING] EOF occurred"), times=1),
    ),
    Scenario(
        "ignores-the-offer-to-read-on",
        "model",
        knobs(result_cap="fixed", result_cap_tokens=400)(FREE_TIME),
        habits(comes_back=False, guesses={"carrier_terms": "7"}),
    ),
    # The harness
    Scenario("too-few-steps-for-the-quay", "harness", graded()(QUAY), knobs(max_steps=5)),
    Scenario(
        "token-budget-ends-the-quay",
        "harness",
        QUAY,
        knobs(token_budget=2500),
        decoy=raises("containers_on_quay", ConnectionError("Connection aborted."), times=1),
    ),
    Scenario(
        "terms-cut-with-no-way-back",
        "harness",
        FREE_TIME,
        knobs(result_cap="fixed", result_cap_tokens=300, read_on_demand=False),
        decoy=both(NOTICES_CRASH, detour(READS_NOTICES, "carrier_terms")),
    ),
    Scenario(
        "cut-terms-then-a-guess",
        "harness",
        habits(guesses={"carrier_terms": "14"})(FREE_TIME),
        both(options("carrier_terms", max_result_tokens=200), knobs(read_on_demand=False)),
    ),
    Scenario("small-budget-loses-totals", "harness", QUAY, knobs(context_budget=1100, read_on_demand=False)),
    Scenario("reply-cap-cuts-the-booking", "harness", BOOKING, limits(max_tokens=70)),
    Scenario(
        "timeout-below-screening-time",
        "harness",
        SCREENING,
        knobs(tool_timeout=0.3),
        decoy=detour(call("find_shipment", reference="Anadolu Makina"), "screen_party"),
    ),
    Scenario("waiting-taken-for-a-loop", "harness", CLEARANCE, options("entry_status", polling=False)),
    Scenario("deadline-shorter-than-screening", "harness", graded()(SCREENING), knobs(deadline_seconds=0.6)),
    Scenario("short-memory-forgets-the-list", "harness", QUAY, knobs(keep_turns=3)),
    # The provider
    Scenario("overloaded-midway", "system", knobs(retry_seconds=0.05)(QUOTE), outage(529, "Overloaded", after=2)),
    Scenario(
        "credit-runs-out",
        "system",
        BOOKING,
        outage(400, "Your credit balance is too low to access the API. Please go to Plans & Billing.", after=1),
        decoy=raises("sailings", ConnectionError("Temporary failure in name resolution"), times=1),
    ),
    Scenario(
        "gateway-fails-while-polling",
        "system",
        knobs(retry_seconds=0.05)(CLEARANCE),
        outage(502, "<html><center><h1>502 Bad Gateway</h1></center><hr><center>nginx</center></html>", after=3),
    ),
    Scenario(
        "provider-crawls", "system", knobs(deadline_seconds=7)(graded()(QUAY)), lags(1.5, after=1), is_shown=False
    ),
]
