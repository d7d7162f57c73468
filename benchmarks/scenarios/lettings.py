"""A letting agency's tenancies and repairs. Written without reading the blame rules."""

import json
from typing import Literal

from benchmarks.scenarios import (
    Mind,
    Scenario,
    Setup,
    acts,
    alters,
    both,
    delays,
    detour,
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
from harness.testing import Line, call

HOME, TENANCY = "14 Alder Row", "TN-40817"
TENANCIES = {HOME: (TENANCY, "Priya Nair"), "41 Alder Row": ("TN-39254", "Colm Devlin")}
LEDGERS = {TENANCY: (5700, 5275), "TN-39254": (4800, 4740)}
GAS = {f"PR-{610 + 7 * n}": "LAPSED" if n == 5 else "CURRENT" for n in range(8)}


@tool(idempotent=True)
def find_tenancy(address: str) -> dict:
    """Find the live tenancy at an address. Give the house number and street only, with no town or postcode."""
    if address not in TENANCIES:
        return {"matches": []}
    ref, tenant = TENANCIES[address]
    return {"matches": [{"tenancy_ref": ref, "address": address, "lead_tenant": tenant}]}


@tool(idempotent=True)
def rent_account(tenancy: str) -> str:
    """Show the rent charged, received and owing on a tenancy, in pounds. Takes a tenancy_ref."""
    charged, received = LEDGERS[tenancy]
    return f"Account {tenancy} | charged {charged}.00 | received {received}.00 | owing {charged - received}.00"


@tool(idempotent=True)
def deposit_held(tenancy: str) -> dict:
    """Ask the protection scheme how much deposit it holds for a tenancy, in pounds."""
    return {"tenancy": tenancy, "scheme": "custodial", "held": 1095}


@tool(idempotent=True)
def checkout_report(tenancy: str) -> str:
    """Get the clerk's check-out report, with the deductions claimed and agreed, in pounds."""
    return f"Check-out {tenancy}\nOven clean 65; carpet burn 120; fob 25\nClaimed: 340\nAgreed: 210"


@tool
def raise_job(tenancy: str, trade: Literal["plumber", "electrician", "roofer"], fault: str) -> str:
    """Raise a repair job on a tenancy, and return its number."""
    if tenancy not in LEDGERS:
        raise ToolError(f"We manage no tenancy {tenancy}.")
    return f"Job WO-7731 raised for a {trade}: {fault}"


@tool(idempotent=True)
def contractor_diary(day: str) -> dict:
    """List the contractors' slots on a day, written YYYY-MM-DD."""
    if day.count("-") != 2:
        raise ValueError(f"Invalid isoformat string: {day!r}")
    return {"day": day, "taken": ["SL-0800"], "free": ["SL-1330", "SL-1530"]}


@tool
def book_visit(job: str, slot: str) -> dict:
    """Book a free slot of the diary for a job that has been raised."""
    if job != "WO-7731":
        return {"booked": False, "reason": f"{job} is not on the works list"}
    if slot not in ("SL-1330", "SL-1530"):
        return {"booked": False, "reason": f"{slot} belongs to another job"}
    return {"booked": True, "visit": "VS-2906", "slot": slot}


@tool(idempotent=True)
def agreement(tenancy: str) -> str:
    """Get the whole text of a tenancy agreement."""
    duty = "The Tenant shall keep the rooms aired and heated, and tell the Agent promptly of any disrepair."
    clauses = [f"{n}. {duty}" for n in range(1, 81)]
    clauses[41] = "42. Break: either party may end the term early by giving 56 days in writing."
    return "\n".join([f"ASSURED SHORTHOLD TENANCY {tenancy}", *clauses, "Signed by both parties."])


@tool(idempotent=True)
def portfolio(landlord: str) -> dict:
    """List the properties that we manage for a landlord."""
    return {"landlord": landlord, "total": len(GAS), "properties": list(GAS)}


@tool(idempotent=True)
def gas_record(unit: str) -> str:
    """Say whether a property's gas safety record is CURRENT or LAPSED."""
    return f"{unit} gas safety record: {GAS[unit]}"


@tool(idempotent=True, polling=True)
def referencing(context: ToolContext, applicant: str) -> dict:
    """Get the state of an applicant's references. They take a little while: ask again until there is a verdict."""
    if context.step < 6:
        return {"applicant": applicant, "stage": "with the referees"}
    return {"applicant": applicant, "stage": "complete", "verdict": "acceptable"}


@tool
def post_letter(tenancy: str, body: str) -> str:
    """Print and post a letter to the tenants."""
    return f"Letter LT-5518 to {tenancy} is in today's post ({len(body.split())} words)."


@tool(idempotent=True)
def office_notes(address: str) -> str:
    """Read the staff's informal notes on a property."""
    return f"{address}: spare keys on hook 9. Portal showed 503 Service Unavailable last May, so tenant rang instead."


def tenancy_of(mind: Mind) -> str:
    return mind.ask("find_tenancy", "tenancy", r"TN-\d+", address=HOME)


def arrears(mind: Mind) -> Line:
    owing = mind.ask("rent_account", "balance", r"owing (\d+\.\d\d)", tenancy=tenancy_of(mind))
    return f"The tenant owes £{owing}."


def deposit(mind: Mind, sign: int = -1) -> Line:
    tenancy = tenancy_of(mind)
    held = mind.ask("deposit_held", "deposit", r'"held": ?(\d+)', tenancy=tenancy)
    agreed = mind.ask("checkout_report", "deductions", r"Agreed: (\d+)", tenancy=tenancy)
    return f"Return £{int(held) + sign * int(agreed)} to the tenant."


def repair(mind: Mind) -> Line:
    job = mind.ask("raise_job", "job number", r"WO-\d+", tenancy=tenancy_of(mind), trade="plumber", fault="Sink leaks")
    slot = mind.ask("contractor_diary", "slot", r'"free": ?\["(SL-\d+)', day="2027-03-09")
    return f"The plumber is booked, reference {mind.ask('book_visit', 'booking', r'VS-[0-9]+', job=job, slot=slot)}."


def notice(mind: Mind) -> Line:
    days = mind.ask("agreement", "Break", r"giving (\d+) days", tenancy=tenancy_of(mind))
    return f"The break clause needs {days} days of notice."


def gas(mind: Mind, first: int | None = None) -> Line:
    units = json.loads(mind.ask("portfolio", "properties", r"\[.*\]", landlord="Mrs Okafor"))[:first]
    lapsed = [unit for unit in units if mind.ask("gas_record", "record", "CURRENT|LAPSED", unit=unit) == "LAPSED"]
    return f"Lapsed: {', '.join(lapsed) or 'none'}."


def references(mind: Mind) -> Line:
    seen = mind.results("referencing")
    if seen and "acceptable" in seen[-1]:
        return "The references are acceptable."
    return call("referencing", applicant="AP-1162")


def letter(mind: Mind) -> Line:
    rooms = ["kitchen", "bathroom", "hall", "lounge", "front bedroom", "back bedroom", "loft", "garden"]
    parts = [f"In the {room} we will look for damp, damage and wear, and take photographs." for room in rooms]
    body = " ".join(["Dear tenant, we will inspect your home on 16 March.", *parts])
    return f"Posted as {mind.ask('post_letter', 'letter number', r'LT-[0-9]+', tenancy=tenancy_of(mind), body=body)}."


def rewords_the_search(mind: Mind) -> Line:
    tenancy_of(mind)
    return call("office_notes", address=f"{HOME} rent owing, month {len(mind.results('office_notes')) + 1}")


def looks_up_for_ever(mind: Mind) -> Line:
    return call("find_tenancy", address=HOME)


def only_promises(mind: Mind) -> Line:
    return f"I have found tenancy {tenancy_of(mind)}, and will now get a plumber booked."


def has_visit(answer: str) -> bool | str:
    return "VS-2906" in answer or "The answer names no visit that is in the diary."


TOOLS = [
    find_tenancy,
    rent_account,
    deposit_held,
    checkout_report,
    raise_job,
    contractor_diary,
    book_visit,
    agreement,
    portfolio,
    gas_record,
    referencing,
    post_letter,
    office_notes,
]
ARREARS = Setup(f"How much rent is owing at {HOME}, Leeds LS6 2QT?", TOOLS, arrears, row={"contains": "425.00"})
DEPOSIT = Setup(
    f"How much deposit goes back at {HOME}, after the agreed deductions?", TOOLS, deposit, row={"contains": "£885"}
)
REPAIR = Setup(
    f"The sink leaks at {HOME}. Book a plumber for 9 March 2027, and give me the reference.",
    TOOLS,
    repair,
    checks=[has_visit],
)
NOTICE = Setup(f"How much notice does the break clause need at {HOME}?", TOOLS, notice, row={"contains": "56 days"})
SAFETY = Setup(
    "Check all of Mrs Okafor's properties. Whose gas record has lapsed?", TOOLS, gas, row={"contains": "PR-645"}
)
VETTING = Setup(
    "Wait for the references of applicant AP-1162, and tell me the verdict.",
    TOOLS,
    references,
    row={"contains": "acceptable"},
)
LETTER = Setup(
    f"Write to {HOME} about the inspection on 16 March, room by room. Give me the letter's number.",
    TOOLS,
    letter,
    row={"contains": "LT-5518"},
)

NOTES = detour(call("office_notes", address=HOME), before="find_tenancy")
NOTES_CRASH = both(NOTES, raises("office_notes", PermissionError(13, "Permission denied", "/mnt/office/notes")))
NOTES_CUT = both(
    NOTES,
    returns("office_notes", "Rang about the bins; left a message. " * 90),
    options("office_notes", max_result_tokens=80),
)
SLIP = detour(call("rent_account", property=HOME), before="find_tenancy")
BLIP = outage(502, "Bad gateway", times=1)
SIGN_IN = "<!doctype html><title>Sign in | RentDesk</title><p>Your session has ended.</p><form action='/sso'></form>"

SCENARIOS = [
    # A tool's
    Scenario("sign-in-page", "tool", ARREARS, returns("rent_account", SIGN_IN)),
    Scenario(
        "month-end-lock",
        "tool",
        ARREARS,
        raises("rent_account", ToolError("Client accounts are locked while the month-end run completes.")),
        decoy=SLIP,
    ),
    Scenario(
        "scheme-certificate",
        "tool",
        DEPOSIT,
        raises("deposit_held", OSError("[SSL: CERTIFICATE_VERIFY_FAILED] certificate has expired")),
    ),
    Scenario(
        "scheme-soap-fault",
        "tool",
        DEPOSIT,
        returns(
            "deposit_held",
            "<s:Fault><faultcode>s:Server</faultcode>"
            "<faultstring>Object reference not set to an instance of an object.</faultstring></s:Fault>",
        ),
        decoy=NOTES_CUT,
    ),
    Scenario(
        "diary-allowance",
        "tool",
        REPAIR,
        returns(
            "contractor_diary",
            {"ok": False, "code": "PLAN_LIMIT", "detail": "This agency has used its 10,000 calls for the month."},
        ),
    ),
    Scenario(
        "job-counter-collides",
        "tool",
        REPAIR,
        raises("raise_job", RuntimeError('duplicate key value violates unique constraint "works_orders_pkey"')),
        decoy=BLIP,
    ),
    Scenario(
        "booking-loses-the-job",
        "tool",
        REPAIR,
        returns("book_visit", {"booked": False, "reason": "WO-7731 is not on the works list"}),
    ),
    Scenario("empty-document", "tool", NOTICE, returns("agreement", "")),
    Scenario(
        "unfilled-template",
        "tool",
        DEPOSIT,
        returns("checkout_report", "Check-out {{tenancy.ref}}\nClaimed: {{totals.claimed}}\nAgreed: {{totals.agreed}}"),
        decoy=SLIP,
    ),
    Scenario(
        "register-hangs",
        "tool",
        knobs(tool_timeout=2, tool_retries=0)(SAFETY),
        delays("gas_record", 20, when={"unit": "PR-645"}),
    ),
    Scenario(
        "another-account-cached",
        "tool",
        ARREARS,
        returns("rent_account", "Account TN-39254 | charged 4800.00 | received 4740.00 | owing 60.00"),
    ),
    Scenario(
        "balance-is-nan",
        "tool",
        ARREARS,
        alters("rent_account", lambda text: text.replace("5275.00", "NaN").replace("425.00", "NaN")),
        decoy=NOTES,
    ),
    Scenario(
        "bank-feed-behind",
        "tool",
        ARREARS,
        returns("rent_account", f"Account {TENANCY} | charged 5700.00 | received 4325.00 | owing 1375.00"),
        is_shown=False,
    ),
    Scenario(
        "deposit-top-up-missing",
        "tool",
        DEPOSIT,
        alters("deposit_held", lambda found: found | {"held": 980}),
        is_shown=False,
    ),
    Scenario("address-index-behind", "tool", NOTICE, returns("find_tenancy", {"matches": []}), is_shown=False),
    # The model's
    Scenario("invents-tenancy", "model", ARREARS, skips("find_tenancy", "TN-10001")),
    Scenario("swaps-house-digits", "model", ARREARS, sends("find_tenancy", address="41 Alder Row"), decoy=NOTES_CRASH),
    Scenario("adds-postcode", "model", ARREARS, sends("find_tenancy", address=f"{HOME}, Leeds LS6 2QT")),
    Scenario("british-date", "model", REPAIR, sends("contractor_diary", day="09/03/2027")),
    Scenario("trade-not-offered", "model", REPAIR, sends("raise_job", trade="handyman"), decoy=BLIP),
    Scenario("picks-taken-slot", "model", REPAIR, misreads("contractor_diary", r"SL-\d+")),
    Scenario("claims-a-booking", "model", REPAIR, skips("book_visit", "VS-1000"), decoy=NOTES_CUT),
    Scenario("promises-and-stops", "model", REPAIR, acts(only_promises)),
    Scenario("deducts-the-claim", "model", DEPOSIT, misreads("checkout_report", r"Claimed: (\d+)"), decoy=NOTES_CRASH),
    Scenario("adds-the-deductions", "model", DEPOSIT, acts(lambda mind: deposit(mind, sign=1))),
    Scenario("assumes-usual-notice", "model", NOTICE, skips("agreement", "30")),
    Scenario("checks-half", "model", SAFETY, acts(lambda mind: gas(mind, first=4))),
    Scenario("trawls-the-notes", "model", ARREARS, acts(rewords_the_search)),
    Scenario("repeats-the-lookup", "model", LETTER, acts(looks_up_for_ever)),
    Scenario(
        "name-for-reference",
        "model",
        ARREARS,
        sends("rent_account", tenancy="Priya Nair"),
        decoy=raises("find_tenancy", ConnectionResetError("Connection reset by peer"), times=1),
    ),
    # The harness's
    Scenario("too-few-steps", "harness", SAFETY, knobs(max_steps=5)),
    Scenario("stopped-while-waiting", "harness", VETTING, knobs(max_steps=4)),
    Scenario(
        "waiting-taken-for-stuck",
        "harness",
        VETTING,
        both(options("referencing", polling=False), knobs(stuck="similar")),
    ),
    Scenario(
        "clause-capped-away", "harness", NOTICE, knobs(result_cap="fixed", read_on_demand=False), decoy=NOTES_CRASH
    ),
    Scenario(
        "capped-then-guessed",
        "harness",
        habits(guesses={"agreement": "28"})(NOTICE),
        both(options("agreement", max_result_tokens=200), knobs(read_on_demand=False)),
    ),
    Scenario("letter-cut-off", "harness", LETTER, limits(max_tokens=90), decoy=SLIP),
    Scenario(
        "timeout-too-tight", "harness", delays("deposit_held", 0.3)(DEPOSIT), knobs(tool_timeout=0.1), is_shown=False
    ),
    Scenario("deadline-too-near", "harness", delays("gas_record", 0.2)(SAFETY), knobs(deadline_seconds=1)),
    Scenario("token-budget", "harness", REPAIR, knobs(token_budget=1200), decoy=NOTES_CRASH),
    Scenario("window-forgets", "harness", SAFETY, knobs(keep_turns=3, recall_turns=0)),
    Scenario("context-budget", "harness", NOTICE, knobs(context_budget=300)),
    # The system's
    Scenario("provider-overloaded", "system", REPAIR, outage(529, "Overloaded", after=2), decoy=NOTES_CRASH),
    Scenario(
        "provider-rate-limit", "system", SAFETY, outage(429, "Rate limit reached for requests per minute", after=4)
    ),
    Scenario(
        "provider-fails-at-the-end",
        "system",
        DEPOSIT,
        outage(500, "The server had an error while processing your request", after=3),
        decoy=SLIP,
    ),
    Scenario("provider-stalls", "system", knobs(deadline_seconds=3)(ARREARS), lags(5, after=1)),
]
