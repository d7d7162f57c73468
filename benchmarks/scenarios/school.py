"""A school office: pupils, meals and trips."""

import asyncio
import json
import re
from datetime import date
from typing import Literal

from pydantic import BaseModel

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

PUPILS = [
    {"pupil_id": "P30417", "name": "Amara Okafor", "class": "2 Wren"},
    {"pupil_id": "P28852", "name": "Amara Okafor", "class": "5 Heron"},
    {"pupil_id": "P29106", "name": "Tomasz Wilk", "class": "4 Finch"},
]
ENROLMENT = {
    "school": "Brynmor Primary School",
    "enrolment_status": "current, single registration",
    "attendance_pattern": "full time",
    "usual_travel": "walks with a parent or carer",
    "contact_preference": "parent app, then telephone",
    "record_last_checked": "2025-01-16",
}
BALANCES = {"P30417": 21.6, "P28852": 7.35, "P29106": 0.0}
DINNERS = {"R Robin": 24, "1 Swift": 27, "2 Wren": 22, "3 Lark": 19, "4 Finch": 17, "5 Heron": 21, "6 Kite": 13}
FIRST_NAMES = ("Isla", "Noah", "Zara", "Leo", "Maya", "Omar", "Evie", "Finn", "Nia", "Hugo")
SURNAMES = ("Baird", "Chaudhry", "Dunne", "Ferreira", "Gill", "Hart")
LETTER = (
    "Dear parents and carers, Year 4 will visit Harlech Castle on Thursday 12 June as part of our history topic. The "
    "coach leaves at 8.45 and we expect to be back by 3.30. Children should wear school uniform and sturdy shoes, and "
    "bring a waterproof coat, a water bottle and a packed lunch with no nuts. The kitchen will provide lunch for "
    "children who have free school meals. We ask for a voluntary contribution of 14 pounds. Please give your consent "
    "in the parent app by Friday 30 May. Yours sincerely, the School Office"
)


class Absence(BaseModel):
    pupil_id: str
    day: date
    code: Literal["I", "M", "C"]


@tool(idempotent=True)
def search_pupils(name: str) -> dict:
    """Find pupils on the roll by their full name."""
    found = [each | ENROLMENT for each in PUPILS if each["name"] == name]
    return {"total": len(found), "pupils": found}


@tool(idempotent=True)
def meal_account(pupil_id: str) -> dict:
    """A pupil's dinner money account, in pounds. Take the id from search_pupils."""
    if pupil_id not in BALANCES:
        return {"status": 404, "title": "Not Found", "detail": f"No account matches pupil {pupil_id}."}
    return {"pupil_id": pupil_id, "last_top_up": 15.0, "balance": BALANCES[pupil_id]}


@tool
def record_absence(absence: Absence) -> str:
    """Mark a pupil absent for a day. The codes are I (illness), M (medical appointment) and C (other)."""
    if absence.pupil_id not in BALANCES:
        raise ToolError("The request could not be completed: the pupil is not on roll.")
    return f"Saved as mark AT-7741: {absence.pupil_id}, {absence.day}, code {absence.code}."


@tool(idempotent=True)
def dinner_register(class_name: str) -> str:
    """Today's dinner register for one class."""
    notes = " ".join(f"Table {n} is laid for the usual sitting, with water jugs and trays." for n in range(1, 11))
    return f"Dinner register for {class_name}. {notes} Hot dinners ordered: {DINNERS[class_name]}."


@tool(idempotent=True)
def trip_consents(trip: str) -> str:
    """Every consent form for a trip, as CSV. A trip is given by its code."""
    if trip != "Y4-CASTLE":
        raise ToolError(f"Unknown trip '{trip}'.")
    rows = [f"{first} {last},given,paid,none" for last in SURNAMES for first in FIRST_NAMES]
    rows[37] = "Evie Ferreira,given,paid,adrenaline auto-injector"
    return "\n".join(["pupil,consent,payment,medication", *rows])


@tool(idempotent=True)
def trip_details(trip: str) -> dict:
    """The plan for a trip, by its code."""
    return {"trip": trip, "venue": "Harlech Castle", "day": "2025-06-12", "pupils": 60, "adults": 8}


@tool(idempotent=True, timeout=6)
async def coach_quote(seats: int, day: str) -> dict:
    """Ask the coach firms for their best price for a day. They take a second or so to reply."""
    await asyncio.sleep(0.8)
    return {"firm": "Pritchard Coaches", "seats": seats, "day": day, "price_gbp": 640 if seats > 61 else 495}


@tool
def send_letter(year_group: int, text: str) -> dict:
    """Send a letter to the families of a year group, through the parent app."""
    return {"ok": True, "year_group": year_group, "families": 58}


@tool
def submit_census(term: str) -> dict:
    """Upload the school census for validation."""
    return {"submission": "CEN-4410", "term": term, "state": "ACCEPTED"}


@tool(idempotent=True, polling=True)
def census_state(context: ToolContext, submission: str) -> dict:
    """The state of a census submission. It stays VALIDATING for a while, so keep checking."""
    if context.step < 9:
        return {"submission": submission, "state": "VALIDATING"}
    return {"submission": submission, "state": "COMPLETE", "queries": 3}


@tool(idempotent=True)
def arrears(page: int = 1) -> dict:
    """The dinner money accounts that are overdrawn, a page at a time."""
    pages = {1: [4.8, 12.0, 7.2], 2: [2.4, 19.2, 9.6], 3: [14.4]}
    accounts = [{"account": f"A{page}{n}", "owed": owed} for n, owed in enumerate(pages[page])]
    return {"page": page, "accounts": accounts, "has_more": page < 3}


@tool(idempotent=True)
def term_dates() -> str:
    """This year's term dates."""
    return "Autumn: 4 September to 20 December. Spring: 6 January to 4 April. Summer: 22 April to 22 July."


@tool(idempotent=True)
def office_handbook() -> str:
    """The office's procedures."""
    return "\n".join(f"{n}. File each form in tray {n} on the day that it arrives, and date it." for n in range(1, 60))


def gives_balance(mind: Mind):
    pupil = mind.ask("search_pupils", "pupil", r'"(P\d+)"[^}]*"5 Heron"', name="Amara Okafor")
    balance = mind.ask("meal_account", "balance", r'"balance": ?([\d.]+)', pupil_id=pupil)
    return f"Amara has £{float(balance):.2f} on her dinner account."


def marks_absent(mind: Mind):
    pupil = mind.ask("search_pupils", "pupil", r'"(P\d+)"', name="Tomasz Wilk")
    mark = mind.ask("record_absence", "mark saved", r"AT-\d+", pupil_id=pupil, day="2025-05-19", code="I")
    return f"Tomasz is marked as ill on 19 May ({mark})."


def counts_dinners(mind: Mind):
    counts = [int(mind.ask("dinner_register", "ordered", r"ordered: (\d+)", class_name=each)) for each in DINNERS]
    return str(sum(counts))


def finds_medication(mind: Mind):
    pupil = mind.ask("trip_consents", "auto-injector", r"(\w+ \w+),given,paid,adrenaline", trip="Y4-CASTLE")
    return f"{pupil} needs an auto-injector on the trip."


def prices_coach(mind: Mind):
    pupils = mind.ask("trip_details", "numbers", r'"pupils": ?(\d+)', trip="Y4-CASTLE")
    adults = mind.ask("trip_details", "numbers", r'"adults": ?(\d+)', trip="Y4-CASTLE")
    seats = int(pupils) + int(adults)
    price = mind.ask("coach_quote", "price", r'"price_gbp": ?(\d+)', seats=seats, day="2025-06-12")
    return f"The coach will cost £{price}."


def writes_home(mind: Mind):
    families = mind.ask("send_letter", "letter sent", r'"families": ?(\d+)', year_group=4, text=LETTER)
    return f"I sent the letter to {families} families."


def files_census(mind: Mind):
    submission = mind.ask("submit_census", "submission", r"CEN-\d+", term="summer")
    for text in mind.results("census_state"):
        if found := re.search(r'"queries": ?(\d+)', text):
            return f"The census has been validated, with {found[1]} queries."
    return call("census_state", submission=submission)


def owed_on(mind: Mind, page: int) -> float:
    accounts = mind.ask("arrears", "list of accounts", r'"accounts": ?(\[.*\])', page=page)
    return sum(each["owed"] for each in json.loads(accounts))


def totals_arrears(mind: Mind):
    page, total = 1, owed_on(mind, 1)
    while mind.ask("arrears", "next page", r'"has_more": ?(\w+)', page=page) == "true":
        page += 1
        total += owed_on(mind, page)
    return f"Families owe £{total:.2f} in all."


def cites_mark(answer: str):
    return bool(re.search(r"AT-\d+", answer)) or "No attendance mark was cited."


def names_evie(answer: str):
    return "Evie Ferreira" in answer or "The answer should name Evie Ferreira."


BALANCE = Setup(
    "How much dinner money has Amara Okafor in 5 Heron got left?",
    [search_pupils, meal_account, term_dates, office_handbook],
    gives_balance,
    row={"contains": "£7.35"},
)
ABSENCE = Setup(
    "Tomasz Wilk's father rang: he is off with a fever today, 19 May 2025. Record it, and give me the mark's number.",
    [search_pupils, record_absence, term_dates, office_handbook],
    marks_absent,
    checks=[cites_mark],
    instructions="You help the office staff of Brynmor Primary School. Never guess a pupil's id.",
)
KITCHEN = Setup(
    f"How many hot dinners must the kitchen cook today? The classes are {', '.join(DINNERS)}. Give only the number.",
    [dinner_register, term_dates],
    counts_dinners,
    row={"equals": "143"},
)
MEDICATION = Setup(
    "Which child on trip Y4-CASTLE needs an auto-injector?",
    [trip_consents, trip_details],
    finds_medication,
    checks=[names_evie],
)
COACH = Setup(
    "What will a coach cost for everyone on trip Y4-CASTLE, adults included?",
    [trip_details, coach_quote, term_dates],
    prices_coach,
    row={"regex": r"£640\b"},
)
LETTER_HOME = Setup(
    "Send Year 4's families a letter about the castle trip on 12 June, and say how many got it.",
    [send_letter, trip_details],
    writes_home,
    checks=[lambda answer: "58" in answer],
)
CENSUS = Setup(
    "Submit the summer census, wait until it has been validated, and tell me how many queries it has.",
    [submit_census, census_state, term_dates],
    files_census,
)
ARREARS = Setup(
    "How much dinner money is owed in all?",
    [arrears, meal_account, office_handbook],
    totals_arrears,
    row={"contains": "£69.60"},
)

APP_STOPPED = (
    "<!DOCTYPE html><html><head><title>Web App - Unavailable</title></head><body><h1>Error 403 - This web app is "
    "stopped.</h1><p>The web app you have attempted to reach is currently stopped and does not accept any requests. "
    "Please try to reload the page or visit it again soon.</p></body></html>"
)
SQUID = (
    "ERROR: The requested URL could not be retrieved\n\nThe following error was encountered while trying to retrieve "
    "the URL: https://trips.example/api/v2/trips\n\nConnection to trips.example failed.\nThe system returned: (113) No "
    "route to host\n\nGenerated Mon, 19 May 2025 08:41:07 GMT by filter01 (squid/5.7)"
)
SOAP_FAULT = (
    "<s:Envelope><s:Body><s:Fault><faultcode>s:Server</faultcode><faultstring>Object reference not set to an instance "
    "of an object.</faultstring></s:Fault></s:Body></s:Envelope>"
)


def reads_first_page(mind: Mind):
    return f"Families owe £{owed_on(mind, 1):.2f} in all."


def never_turns_page(mind: Mind):
    return call("arrears", page=1)


def adds_wrongly(mind: Mind):
    return str(int(counts_dinners(mind)) + 10)


def declines(mind: Mind):
    return (
        "I'm not able to access children's medical information. I'd recommend checking with the trip leader or the "
        "school nurse, who will have the up-to-date care plans."
    )


def announces_letter(mind: Mind):
    mind.ask("trip_details", "venue", r'"venue": ?"([^"]+)"', trip="Y4-CASTLE")
    return "I have everything I need. I'll now draft the letter and send it to the Year 4 families."


def browses(mind: Mind):
    step = len(mind.prompt.results)
    if step < 2:
        return call(("term_dates", "office_handbook")[step])
    return call("search_pupils", name=f"{FIRST_NAMES[step % 10]} {SURNAMES[step % 6]}")


def resubmits(mind: Mind):
    if len(mind.results("submit_census")) > len(mind.results("census_state")):
        return call("census_state", submission="CEN-4410")
    return call("submit_census", term="summer")


def dates_crash(before: str):
    error = ConnectionError("HTTPSConnectionPool(host='calendar.example', port=443): Max retries exceeded")
    return both(detour(call("term_dates"), before=before), raises("term_dates", error))


def handbook_cut(before: str):
    return both(detour(call("office_handbook"), before=before), options("office_handbook", max_result_tokens=150))


def stumbles(name: str):
    return raises(name, ConnectionAbortedError("Server disconnected without sending a response."), times=1)


RATE_BLIP = outage(429, "Rate limit reached for requests. Please try again in 120ms.", times=1)

SCENARIOS = [
    # Tools
    Scenario(
        "roll-certificate-expired",
        "tool",
        BALANCE,
        raises("search_pupils", OSError("[SSL: CERTIFICATE_VERIFY_FAILED] certificate has expired (_ssl.c:1006)")),
        decoy=handbook_cut("search_pupils"),
    ),
    Scenario(
        "absence-deadlocks",
        "tool",
        ABSENCE,
        raises("record_absence", RuntimeError("Transaction (Process ID 71) was deadlocked on lock resources (1205)")),
    ),
    Scenario(
        "second-page-crashes",
        "tool",
        ARREARS,
        raises("arrears", TypeError("unsupported operand type(s) for -: 'NoneType' and 'float'"), when={"page": 2}),
    ),
    Scenario("meals-app-stopped", "tool", BALANCE, returns("meal_account", APP_STOPPED)),
    Scenario(
        "trips-behind-filter",
        "tool",
        COACH,
        returns("trip_details", SQUID),
        decoy=detour(call("list_trips"), before="trip_details"),
    ),
    Scenario("census-soap-fault", "tool", CENSUS, returns("census_state", SOAP_FAULT)),
    Scenario(
        "register-in-rollover",
        "tool",
        ABSENCE,
        raises("record_absence", ToolError("Attendance is read-only while we carry out essential work on the system.")),
        decoy=RATE_BLIP,
    ),
    Scenario("app-token-revoked", "tool", LETTER_HOME, returns("send_letter", {"ok": False, "error": "token_revoked"})),
    Scenario(
        "one-register-busy-then-guess",
        "tool",
        habits(guesses={"dinner_register": "25"})(KITCHEN),
        returns(
            "dinner_register",
            "Sorry, this is taking longer than expected. Our engineers have been notified.",
            when={"class_name": "4 Finch"},
        ),
    ),
    Scenario(
        "consents-backend-error",
        "tool",
        habits(retries=0, apology="I wasn't able to confirm who needs an {want}. Please check the forms.")(MEDICATION),
        returns("trip_consents", {"error": {"code": 500, "message": "Internal error", "status": "INTERNAL"}}),
    ),
    Scenario(
        "last-page-hangs",
        "tool",
        knobs(tool_timeout=0.8, tool_retries=0)(ARREARS),
        delays("arrears", 900, when={"page": 3}),
        decoy=handbook_cut("arrears"),
    ),
    Scenario(
        "validation-never-ends",
        "tool",
        CENSUS,
        returns("census_state", {"submission": "CEN-4410", "state": "VALIDATING"}),
        is_shown=False,
    ),
    Scenario(
        "balance-is-null",
        "tool",
        BALANCE,
        alters("meal_account", lambda account: account | {"last_top_up": None, "balance": None}),
        decoy=detour(call("meal_account", name="Amara Okafor"), before="search_pupils"),
    ),
    Scenario("consents-stringified", "tool", MEDICATION, returns("trip_consents", ",".join(["[object Object]"] * 12))),
    Scenario(
        "another-pupils-account",
        "tool",
        BALANCE,
        returns("meal_account", {"pupil_id": "P31990", "last_top_up": 10.0, "balance": 3.1}),
    ),
    Scenario(
        "paging-ends-early",
        "tool",
        ARREARS,
        alters("arrears", lambda page: page | {"has_more": False}, when={"page": 2}),
        is_shown=False,
    ),
    # The model
    Scenario("placeholder-id", "model", BALANCE, skips("search_pupils", "12345"), decoy=dates_crash("meal_account")),
    Scenario("code-in-words", "model", ABSENCE, sends("record_absence", code="illness", day="today")),
    Scenario("name-for-id", "model", ABSENCE, sends("record_absence", pupil_id="tomasz_wilk")),
    Scenario(
        "respells-the-name",
        "model",
        ABSENCE,
        sends("search_pupils", name="Thomas Wilk"),
        decoy=handbook_cut("search_pupils"),
    ),
    Scenario("pages-from-nought", "model", ARREARS, sends("arrears", page=0)),
    Scenario("no-seats-for-adults", "model", COACH, sends("coach_quote", seats=60), decoy=stumbles("trip_details")),
    Scenario("picks-the-namesake", "model", BALANCE, misreads("search_pupils", r'"(P\d+)"')),
    Scenario(
        "reads-the-top-up",
        "model",
        BALANCE,
        misreads("meal_account", r'"last_top_up": ?([\d.]+)'),
        decoy=dates_crash("search_pupils"),
    ),
    Scenario("ignores-more-pages", "model", ARREARS, acts(reads_first_page)),
    Scenario("slips-in-the-sum", "model", KITCHEN, acts(adds_wrongly), decoy=stumbles("dinner_register")),
    Scenario("declines-to-look", "model", MEDICATION, acts(declines)),
    Scenario("announces-and-stops", "model", LETTER_HOME, acts(announces_letter)),
    Scenario("same-page-again", "model", graded()(ARREARS), acts(never_turns_page)),
    Scenario("browses-the-roll", "model", graded()(BALANCE), acts(browses)),
    Scenario("resubmits-after-each-check", "model", CENSUS, acts(resubmits)),
    # The harness
    Scenario("steps-end-the-wait", "harness", CENSUS, knobs(max_steps=6), is_shown=False),
    Scenario(
        "two-steps-for-three-pages",
        "harness",
        ARREARS,
        knobs(max_steps=2),
        decoy=stumbles("arrears"),
    ),
    Scenario("budget-ends-the-count", "harness", graded()(KITCHEN), knobs(token_budget=2500)),
    Scenario(
        "consents-cut-and-none-found",
        "harness",
        habits(comes_back=False, apology="None of the consent forms mentions an {want}.")(MEDICATION),
        knobs(result_cap="fixed", result_cap_tokens=150),
        decoy=stumbles("trip_consents"),
    ),
    Scenario(
        "namesake-cut-from-search",
        "harness",
        knobs(read_on_demand=False)(BALANCE),
        options("search_pupils", max_result_tokens=70),
        decoy=dates_crash("search_pupils"),
    ),
    Scenario(
        "summary-drops-the-counts",
        "harness",
        habits(comes_back=False, guesses={"dinner_register": "20"})(KITCHEN),
        knobs(context_budget=1300, mask=False, summary_words=60),
    ),
    Scenario("old-registers-masked", "harness", KITCHEN, knobs(context_budget=1100, summarize=False)),
    Scenario("letter-cut-by-reply-cap", "harness", LETTER_HOME, limits(max_tokens=80), decoy=RATE_BLIP),
    Scenario("quote-outlasts-timeout", "harness", COACH, options("coach_quote", timeout=0.3)),
    Scenario(
        "validation-taken-for-a-loop",
        "harness",
        graded(contains="3 queries")(CENSUS),
        both(options("census_state", polling=False), knobs(stuck="similar")),
    ),
    # The provider
    Scenario(
        "provider-server-error",
        "system",
        KITCHEN,
        outage(500, "The server had an error while processing your request. Sorry about that!", after=4),
        decoy=dates_crash("dinner_register"),
    ),
    Scenario(
        "provider-quota-gone",
        "system",
        ABSENCE,
        outage(429, "You exceeded your current quota, please check your plan and billing details.", after=1),
    ),
    Scenario(
        "provider-model-retired",
        "system",
        BALANCE,
        outage(404, "The model has been deprecated and is no longer available."),
    ),
    Scenario("provider-gateway-timeout", "system", CENSUS, outage(504, "Gateway Time-out", after=5)),
]
