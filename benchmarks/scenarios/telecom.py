"""A mobile and broadband provider."""

import asyncio
import re
from typing import Annotated, Literal

from pydantic import Field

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

CARE = "You support the customer care team at Fenwire Mobile and Broadband. Look up every figure you state."
QUICK = {"retry_seconds": 0.01}
MOBILE = "+447700900418"

# Data left


@tool(idempotent=True)
def subscriber(msisdn: Annotated[str, Field(pattern=r"^\+\d{10,15}$", description="In E.164 form.")]) -> dict:
    """Find the subscription that has a mobile number."""
    if msisdn != MOBILE:
        raise ToolError(f"Unknown subscriber: {msisdn}")
    return {"msisdn": msisdn, "billing_account": "BA-204417", "subscription": "SUB-88123", "plan": "Flex 30"}


@tool(idempotent=True)
def data_balance(subscription: str) -> dict:
    """Read this month's data balance from the charging system."""
    if subscription != "SUB-88123":
        return {"code": "ERR_NOT_FOUND", "reason": f"No bucket exists for product {subscription}", "status": "404"}
    return {"subscription": subscription, "allowance_gb": 30, "used_gb": 22.6, "remaining_gb": 7.4}


@tool(idempotent=True)
def offers(plan: str) -> list:
    """List the promotions for customers on a plan."""
    return [{"plan": plan, "offer": f"Partner reward {n}", "terms": "New add-ons only, one each."} for n in range(40)]


def data_left(mind: Mind) -> str:
    subscription = mind.ask("subscriber", "subscription", r'"subscription": ?"([\w-]+)"', msisdn=MOBILE)
    left = mind.ask("data_balance", "data balance", r'"remaining_gb": ?(-?[\d.]+)', subscription=subscription)
    return f"The customer has {left} GB left this month."


def denies_having_access(mind: Mind) -> str:
    mind.ask("subscriber", "subscription", r'"subscription": ?"([\w-]+)"', msisdn=MOBILE)
    return "I'm sorry, but I don't have access to live usage data. The customer can check their balance in the app."


DATA = Setup(
    "How much data has 07700 900418 got left this month?",
    [subscriber, data_balance, offers],
    data_left,
    row={"contains": "has 7.4 GB left"},
    instructions=CARE,
    knobs=QUICK,
)

# A broadband fault


@tool(idempotent=True)
async def line_test(circuit: str) -> str:
    """Run a copper line test from the exchange. A test needs about one second."""
    await asyncio.sleep(0.8)
    return f"circuit={circuit} sync=down loop_m=1840 outcome=FAULT_FOUND fault_code=DIS_D_SIDE action=send_engineer"


@tool(idempotent=True)
async def engineer_slots(postcode: str) -> dict:
    """List the engineer's slots for a postcode, soonest first. It usually answers in under 50 ms."""
    slots = [("S-101", "Tue 08:00", False), ("S-102", "Wed 13:00", True), ("S-103", "Fri 08:00", True)]
    return {"postcode": postcode, "slots": [{"slot": slot, "at": at, "free": free} for slot, at, free in slots]}


@tool
def book_engineer(circuit: str, slot: str, fault_code: str) -> dict:
    """Book a visit. The fault code must come from a line test made today."""
    if fault_code != "DIS_D_SIDE":
        raise ToolError(f"Trouble report rejected: no test result with code {fault_code} is held for {circuit}.")
    if slot not in ("S-102", "S-103"):
        raise ToolError(f"Appointment {slot} is not available.")
    return {"visit": "VIS-40977", "at": {"S-102": "Wed 13:00", "S-103": "Fri 08:00"}[slot]}


def repair(mind: Mind) -> str:
    code = mind.ask("line_test", "test result", r"fault_code=(\w+)", circuit="FW-553902")
    slot = mind.ask("engineer_slots", "slot", r'"slot": ?"([\w-]+)"[^}]*"free": ?true', postcode="PE7 3QL")
    at = mind.ask("book_engineer", "booking", r'"at": ?"([^"]+)"', circuit="FW-553902", slot=slot, fault_code=code)
    return f"The line has a fault, and an engineer is booked for {at}."


def books_a_visit(answer: str) -> bool | str:
    return "booked for Wed 13:00" in answer or "The soonest free visit was not booked."


FAULT = Setup(
    "Broadband circuit FW-553902 at PE7 3QL is down. Test it and book the soonest engineer if it needs one.",
    [line_test, engineer_slots, book_engineer],
    repair,
    checks=[books_a_visit],
    instructions=CARE,
    knobs=QUICK,
)

# A high bill


@tool(idempotent=True)
def call_records(account: str, month: str) -> str:
    """Export an account's calls as CSV.

    Args:
        account: The billing account.
        month: As YYYY-MM.
    """
    header = "record,day,dialled,class,seconds,charge_gbp"
    if month != "2025-08":
        return header
    rows = [
        f"R{3000 + n},{1 + n // 4},07700900{n * 37 % 1000:03},inclusive,{40 + n * 53 % 600},0.00" for n in range(110)
    ]
    rows[66] = "R3066,17,09098790142,premium,1260,44.10"
    return "\n".join([header, *rows])


def explain_bill(mind: Mind) -> str:
    charge = mind.ask("call_records", "premium", r"premium,\d+,([\d.]+)", account="BA-204417", month="2025-08")
    return f"The extra is one call to a premium number, which cost £{charge}."


BILL = Setup(
    "Account BA-204417 has an extra charge for calls in August 2025. What was it, and how much?",
    [call_records, offers],
    explain_bill,
    row={"regex": r"£44\.10"},
    knobs=QUICK,
)

# Moving a number in


@tool
def request_port(msisdn: str, pac: str) -> dict:
    """Ask the old network to release a number, with the customer's porting code (PAC)."""
    if pac != "KTX482913":
        return {"accepted": False, "reject_code": "R04", "reject_text": "PAC does not match MSISDN"}
    return {"accepted": True, "msisdn": msisdn, "order": "PORT-6612"}


@tool(idempotent=True, polling=True)
def port_status(context: ToolContext, order: str) -> str:
    """Say where a port has got to. The old network takes several checks to answer."""
    return f"{order}: COMPLETED, the number is live" if context.step >= 9 else f"{order}: AWAITING_DONOR"


def port(mind: Mind):
    order = mind.ask("request_port", "order", r'"order": ?"([\w-]+)"', msisdn="+447700900772", pac="KTX482913")
    if any("COMPLETED" in text for text in mind.results("port_status")):
        return f"The number is now live with us, under order {order}."
    return call("port_status", order=order)


def port_and_keep_checking(mind: Mind):
    line = port(mind)
    return call("port_status", order="PORT-6612") if isinstance(line, str) else line


PORT = Setup(
    "Move +447700900772 to us with PAC KTX482913, and tell me once it is live.",
    [request_port, port_status],
    port,
    instructions=CARE,
    knobs=QUICK,
)

# Roaming


@tool(idempotent=True)
def roaming_zone(country: str) -> dict:
    """Give the roaming zone of a country, by its two-letter ISO code."""
    return {"country": country, "zone": {"CH": "B", "SE": "A", "SZ": "C"}.get(country, "C")}


@tool(idempotent=True)
def roaming_tariff(zone: Literal["A", "B", "C"]) -> str:
    """Give the price of roaming in a zone."""
    day = {"A": 2, "B": 5, "C": 8}[zone]
    return f"| Zone | Day pass | Extra GB |\n|---|---|---|\n| {zone} | £{day}.00 | £3.00 |"


def roam(mind: Mind) -> str:
    zone = mind.ask("roaming_zone", "zone", r'"zone": ?"(\w)"', country="CH")
    day = mind.ask("roaming_tariff", "price", r"\| \w \| £([\d.]+)", zone=zone)
    return f"£{6 * float(day):.2f}"


def roam_with_a_flourish(mind: Mind) -> str:
    return f"Great question! Six days of roaming in Switzerland comes to **{roam(mind)}**. Have a lovely trip!"


def roam_in_circles(mind: Mind):
    if len(mind.results("roaming_zone")) > len(mind.results("roaming_tariff")):
        return call("roaming_tariff", zone="B")
    return call("roaming_zone", country="CH")


ROAMING = Setup(
    "What do day passes cost for six days in Switzerland? Reply with the amount alone, such as £12.00.",
    [roaming_zone, roaming_tariff],
    roam,
    row={"equals": "£30.00"},
    knobs=QUICK,
)

# A survey of masts

MASTS = {"ELY-01": 3, "ELY-02": 11, "ELY-03": 6, "ELY-04": 58, "ELY-05": 9, "ELY-06": 4, "ELY-07": 13}


@tool(idempotent=True)
async def mast_report(site: str) -> str:
    """Give a mast's counters for the last day. They are precomputed, and come back at once."""
    cells = [
        f"cell {n}: band {(3, 7, 20)[n % 3]}, availability 99.{90 + n}%, handover success 98.{n}%, load {30 + 4 * n}%"
        for n in range(1, 10)
    ]
    return "\n".join([f"Site {site}", *cells[:5], f"Dropped calls: {MASTS[site]} across the site", *cells[5:]])


def survey(mind: Mind) -> str:
    drops = {site: int(mind.ask("mast_report", "Dropped", r"Dropped calls: (\d+)", site=site)) for site in MASTS}
    worst = max(drops, key=drops.__getitem__)
    return f"{worst} is the worst, with {drops[worst]} dropped calls."


SURVEY = Setup(
    "Which of the masts ELY-01 to ELY-07 dropped the most calls yesterday?",
    [mast_report],
    survey,
    checks=[lambda answer: "ELY-04 is the worst" in answer],
    knobs=QUICK,
)

# A complaint

LETTER = (
    "Dear Mr Achterberg, thank you for your patience while we looked into your complaint. Your broadband was out of "
    "service for five full days after you reported it, and our engineer missed the first appointment. We are sorry. "
    "Under our automatic compensation scheme we have credited your account with £79.00, which will appear on your "
    "next bill. If you remain unhappy, you may refer the matter to the ombudsman free of charge. Fenwire Customer Care"
)


@tool(idempotent=True)
def complaint(case: str) -> dict:
    """Read a complaint and its outcome."""
    outcome = {"days_without_service": 5, "missed_visits": 1, "credited_gbp": "79.00"}
    return {"case": case, "customer": "Mr Achterberg", "contact": "CT-7719", **outcome}


@tool
def send_letter(contact: str, body: str) -> dict:
    """Email a letter to a customer's contact record."""
    return {"contact": contact, "message_id": "MSG-90311", "state": "sent", "words": len(body.split())}


def respond(mind: Mind) -> str:
    contact = mind.ask("complaint", "contact", r'"contact": ?"([\w-]+)"', case="CMP-3158")
    message = mind.ask("send_letter", "message id", r'"message_id": ?"([\w-]+)"', contact=contact, body=LETTER)
    return f"The final response has gone out as {message}."


def only_drafts(mind: Mind) -> str:
    mind.ask("complaint", "contact", r'"contact": ?"([\w-]+)"', case="CMP-3158")
    return f"Here is a draft:\n\n{LETTER}\n\nWould you like me to go ahead and send it?"


def gives_a_message_id(answer: str) -> bool | str:
    return bool(re.search(r"MSG-\d+", answer)) or "No message id in the answer."


COMPLAINT = Setup(
    "Send the final response for complaint CMP-3158. It is approved already. Give me the message id.",
    [complaint, send_letter],
    respond,
    checks=[gives_a_message_id],
    instructions=CARE,
    knobs=QUICK,
)

# What goes wrong

FIREWALL = (
    "<html><head><title>Request Rejected</title></head><body>The requested URL was rejected. Please consult with "
    "your administrator.<br><br>Your support ID is: 1183920457712094</body></html>"
)
SIGN_IN = (
    '<!DOCTYPE html><html lang="en"><head><title>Sign in - Fenwire SSO</title></head><body><form method="post" '
    'action="/idp/login"><input name="username"><input name="password" type="password"></form></body></html>'
)
SUSPENDED = {
    "fault": {
        "faultstring": "The Service is temporarily unavailable",
        "detail": {"errorcode": "messaging.adaptors.http.flow.ServiceUnavailable"},
    }
}
OFFERS = detour(call("offers", plan="Flex 30"), before="data_balance")
OFFERS_CUT = both(OFFERS, options("offers", max_result_tokens=80))
OFFERS_CRASH = both(OFFERS, raises("offers", KeyError("campaignId")))
LOCAL_NUMBER = detour(call("subscriber", msisdn="07700 900418"), before="subscriber")
THROTTLED_ONCE = outage(429, "Too many requests, please wait before trying again.", after=1, times=1)


def blips(name: str):
    return raises(name, ConnectionError("Remote end closed connection without response"), times=1)


SCENARIOS = [
    # Tools
    Scenario(
        "certificate-expired", "tool", DATA,
        raises("data_balance", OSError("[SSL: CERTIFICATE_VERIFY_FAILED] certificate has expired (_ssl.c:1006)")),
        decoy=LOCAL_NUMBER,
    ),
    Scenario(
        "export-undecodable", "tool", BILL,
        raises("call_records", UnicodeDecodeError("utf-8", b"\xa3", 0, 1, "invalid start byte")),
    ),
    Scenario(
        "charging-too-busy", "tool", DATA,
        returns("data_balance", {"Result-Code": 3004, "Error-Message": "DIAMETER_TOO_BUSY", "Origin-Host": "ocs02"}),
        decoy=OFFERS_CUT,
    ),
    Scenario("gateway-fault", "tool", ROAMING, returns("roaming_zone", SUSPENDED)),
    Scenario("firewall-page", "tool", COMPLAINT, returns("complaint", FIREWALL)),
    Scenario(
        "sign-in-page", "tool", habits(apology="I wasn't able to find the {want} call in the records.")(BILL),
        returns("call_records", SIGN_IN),
    ),
    Scenario(
        "wholesale-frozen", "tool", FAULT,
        raises("book_engineer", ToolError("Appointing is closed for a planned supplier release until 06:00 Monday.")),
        decoy=blips("engineer_slots"),
    ),
    Scenario(
        "test-head-busy", "tool", FAULT,
        returns("line_test", "circuit=FW-553902 outcome=NOT_RUN reason=test head did not respond, retest later"),
    ),
    Scenario(
        "mail-relay-defers", "tool", COMPLAINT,
        returns("send_letter", "451 4.3.0 Mail server temporarily rejected message."), decoy=THROTTLED_ONCE,
    ),
    Scenario(
        "port-hub-lost", "tool", PORT,
        raises("port_status", ToolError("Sorry, something went wrong on our side. Please try again in a few minutes.")),
    ),
    Scenario(
        "one-mast-hangs", "tool", both(options("mast_report", timeout=0.8), knobs(tool_retries=0))(SURVEY),
        delays("mast_report", 1.9, when={"site": "ELY-05"}),
    ),
    Scenario(
        "balance-all-null", "tool", DATA,
        alters("data_balance", lambda found: found | dict.fromkeys(("allowance_gb", "used_gb", "remaining_gb"))),
    ),
    Scenario(
        "balance-underflows", "tool", DATA, alters("data_balance", lambda found: found | {"remaining_gb": 4294967295})
    ),
    Scenario(
        "outage-then-guess", "tool", habits(guesses={"roaming_zone": "A"})(ROAMING),
        returns("roaming_zone", "ERROR 1040 (08004): Too many connections"),
    ),
    Scenario(
        "old-price-list", "tool", ROAMING, alters("roaming_tariff", lambda text: text.replace("£5.00", "£4.50")),
        is_shown=False,
    ),
    Scenario(
        "record-not-yet-rated", "tool", BILL, alters("call_records", lambda text: re.sub(r"R3066.*\n", "", text)),
        decoy=blips("call_records"), is_shown=False,
    ),
    # The model
    Scenario("number-as-typed", "model", DATA, sends("subscriber", msisdn="07700 900418")),
    Scenario("digits-swapped", "model", DATA, sends("subscriber", msisdn="+447700900481")),
    Scenario(
        "account-for-subscription", "model", DATA, sends("data_balance", subscription="BA-204417"), decoy=OFFERS_CUT
    ),
    Scenario("used-for-left", "model", DATA, misreads("data_balance", r'"used_gb": ?([\d.]+)'), decoy=OFFERS_CRASH),
    Scenario("says-it-has-no-access", "model", DATA, acts(denies_having_access)),
    Scenario("skips-the-test", "model", FAULT, skips("line_test", "NO_SYNC"), decoy=blips("engineer_slots")),
    Scenario("books-the-last-slot", "model", FAULT, misreads("engineer_slots", r'.*"slot": ?"([\w-]+)"')),
    Scenario("month-in-words", "model", BILL, sends("call_records", month="August")),
    Scenario(
        "does-not-read-on", "model", knobs(result_cap="fixed", result_cap_tokens=400)(BILL),
        habits(comes_back=False, apology="I looked through the records and found no {want} calls or other extras."),
    ),
    Scenario("placeholder-pac", "model", graded(contains="now live")(PORT), sends("request_port", pac="<PAC_CODE>")),
    Scenario("misses-completion", "model", PORT, acts(port_and_keep_checking), decoy=blips("port_status")),
    Scenario("wrong-country-code", "model", ROAMING, sends("roaming_zone", country="SZ")),
    Scenario("more-than-the-amount", "model", ROAMING, acts(roam_with_a_flourish)),
    Scenario("checks-in-circles", "model", graded()(ROAMING), acts(roam_in_circles), decoy=THROTTLED_ONCE),
    Scenario("drafts-and-asks", "model", COMPLAINT, acts(only_drafts)),
    # The harness
    Scenario("steps-end-while-waiting", "harness", PORT, knobs(max_steps=6)),
    Scenario(
        "wait-called-a-loop", "harness", PORT, both(options("port_status", polling=False), knobs(stuck="similar")),
        decoy=THROTTLED_ONCE,
    ),
    Scenario("one-step-short", "harness", FAULT, knobs(max_steps=2)),
    Scenario("tokens-run-out", "harness", graded()(SURVEY), knobs(token_budget=3500), decoy=blips("mast_report")),
    Scenario("records-cut", "harness", BILL, knobs(result_cap="fixed", result_cap_tokens=500, read_on_demand=False)),
    Scenario(
        "masts-masked", "harness", knobs(max_steps=12)(SURVEY), knobs(context_budget=1400, summarize=False),
    ),
    Scenario(
        "first-masts-trimmed", "harness", SURVEY,
        knobs(context_budget=1400, reduce_at=None, truncate_keep_turns=2, recall_turns=0), decoy=blips("mast_report"),
    ),
    Scenario("letter-cut-mid-call", "harness", COMPLAINT, limits(max_tokens=80), decoy=blips("complaint")),
    Scenario(
        "test-outlasts-timeout", "harness", FAULT, both(options("line_test", timeout=0.25), knobs(tool_retries=1))
    ),
    Scenario(
        "counters-cut-then-assumed", "harness", habits(guesses={"mast_report": "0"})(SURVEY),
        both(options("mast_report", max_result_tokens=60), knobs(read_on_demand=False)),
    ),
    # The provider
    Scenario(
        "server-error", "system", DATA,
        outage(500, "The server had an error while processing your request. Sorry about that!", after=2),
        decoy=OFFERS_CRASH,
    ),
    Scenario("key-revoked", "system", COMPLAINT, outage(401, "invalid x-api-key")),
    Scenario(
        "resource-exhausted", "system", SURVEY, outage(429, "Resource has been exhausted (e.g. check quota).", after=5)
    ),
    Scenario("edge-timeout", "system", PORT, outage(524, "error code: 524", after=3)),
]  # fmt: skip
