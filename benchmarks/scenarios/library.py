"""A public library: its catalogue, loans, fines and rooms."""

import asyncio
import json
import re
from datetime import date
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
from harness.testing import Line, call

CARD = "21907004418"
BRANCHES = {"Central": 14, "Eastgate": 6, "Millbrook": 9, "Oakfield": 3, "Quayside": 11, "Thornhill": 5}
SUBJECTS = ("Harbours", "Orchards", "Railways", "Wildflowers", "Canals", "Chapels", "Markets", "Woodlands")
PLACES = ("Devon", "Norfolk", "Cumbria", "Kent", "Fife", "Powys")
TITLES = [f"{subject} of {place}" for subject in SUBJECTS for place in PLACES]


@tool(idempotent=True)
def find_borrower(email: str) -> dict:
    """Find a borrower's card by their email address."""
    if email != "nadia.osei@example.org":
        raise ToolError(f"No borrower is registered with the address {email}.")
    return {"name": "Nadia Osei", "card": CARD, "category": "adult", "home_branch": "Eastgate"}


@tool(idempotent=True)
def current_loans(card: str) -> dict:
    """List what is out on a library card."""
    if card != CARD:
        raise ToolError("Invalid patron barcode.")
    return {
        "count": 2,
        "loans": [
            {"title": "Piranesi", "barcode": "30114552", "due": "2025-03-06"},
            {"title": "Wolf Hall", "barcode": "30118790", "due": "2025-03-11"},
        ],
    }


@tool
def renew_loan(barcode: str) -> dict:
    """Renew one loan for three weeks, by the barcode of the item."""
    loans = {"30114552": ("Piranesi", "2025-03-27"), "30118790": ("Wolf Hall", "2025-04-01")}
    if barcode not in loans:
        raise ToolError(f"Item {barcode} is not checked out.")
    return {"renewed": True, "title": loans[barcode][0], "new_due": loans[barcode][1]}


@tool(idempotent=True)
def account_charges(card: str) -> dict:
    """Give the unpaid fines and fees on a card, in pounds."""
    if card != CARD:
        return {"error": "patron_not_found", "message": "No patron matches that barcode."}
    charges = [{"reason": "overdue DVD", "amount": "4.50"}, {"reason": "reservation fee", "amount": "1.20"}]
    return {"card": card, "charges": charges, "outstanding": "5.70", "blocked_above": "15.00"}


@tool(idempotent=True)
def free_rooms(day: date, people: int) -> dict:
    """List the meeting rooms that are free on a day's afternoon and seat at least so many people."""
    rooms = [{"room": "austen", "seats": 10}, {"room": "dickens", "seats": 24}]
    return {"day": day.isoformat(), "rooms": [each for each in rooms if each["seats"] >= people]}


@tool
def book_room(room: str, day: date, session: Literal["morning", "afternoon", "evening"]) -> dict:
    """Book a meeting room. It is confirmed at once."""
    if room not in ("austen", "dickens"):
        raise ToolError(f"Unknown room '{room}'. Use an id from free_rooms.")
    return {"reference": f"RB-{day:%m%d}-{room[:3].upper()}", "day": day.isoformat(), "session": session}


@tool(idempotent=True)
def search_catalogue(query: str) -> str:
    """Search the catalogue by subject. Gives a line for each title, with its record number."""
    if "local history" not in query.lower():
        return f"0 results for '{query}'."
    lines = [f"{title} / County Press, {1961 + n}. Hardback. Record b{48100 + 7 * n}" for n, title in enumerate(TITLES)]
    return "\n".join([f"{len(lines)} results", *lines])


@tool(idempotent=True)
def locate_copy(record: str) -> dict:
    """Say where the copy of a catalogue record is shelved."""
    if record != "b48289":
        raise ToolError(f"Bibliographic record {record} has no holdings.")
    return {"title": "Canals of Kent", "branch": "Millbrook", "shelfmark": "386.48 KEN", "status": "on shelf"}


@tool
def request_from_partner(isbn: str) -> dict:
    """Ask the partner libraries for a book. Follow the request with partner_request_status."""
    return {"request": "ILL-7731", "isbn": isbn, "state": "submitted"}


@tool(idempotent=True, polling=True)
def partner_request_status(context: ToolContext, request: str) -> dict:
    """Say how an inter-library request stands. A lender usually answers within six or seven checks."""
    if context.step < 7:
        return {"request": request, "state": "awaiting_lender"}
    return {"request": request, "state": "accepted", "lender": "Leeds"}


@tool(idempotent=True)
def stocktake(branch: str) -> str:
    """Give a branch's stocktake report, which ends with the number of items missing."""
    bays = [f"Bay {n}: scanned {310 + 13 * n} items, shelves in order, labels legible." for n in range(1, 15)]
    return "\n".join([f"Stocktake for {branch}", *bays, f"Items missing: {BRANCHES[branch]}"])


@tool(idempotent=True)
def lending_rules() -> str:
    """Give the full text of the library's lending rules."""
    rules = [
        f"Rule {n}. Borrowers shall take reasonable care of material in class {n}00 and report damage to staff."
        for n in range(1, 41)
    ]
    rules[26] = "Rule 27. A laptop may be borrowed for 14 days, and a tablet for 7 days."
    return "\n".join(rules)


@tool
def email_borrower(card: str, subject: str, body: str) -> dict:
    """Send an email to the holder of a card."""
    return {"message_id": "msg_8c41f0", "status": "queued"}


@tool(idempotent=True, timeout=5)
async def overdue_report(month: str) -> dict:
    """Count the loans that fell overdue in a month (YYYY-MM). It scans every loan, which takes about a second."""
    await asyncio.sleep(0.9)
    return {"month": month, "overdue_loans": 412}


@tool(idempotent=True)
def hold_queue(title: str, page: int = 1) -> dict:
    """List the borrowers who are waiting for a title, a page at a time."""
    pages = {1: ["Adams", "Bose", "Clarke", "Diaz"], 2: ["Evans", "Fofana", "Grant"]}
    return {"page": page, "waiting": pages.get(page, []), "next_page": page + 1 if page + 1 in pages else None}


@tool(idempotent=True)
def opening_hours(branch: str) -> str:
    """Give a branch's opening hours. It reads a local cache, and answers in a few milliseconds."""
    return f"{branch}: Monday to Friday 09:00-19:00, Saturday 10:00-16:00, closed on Sunday."


def card_of(mind: Mind) -> str:
    return mind.ask("find_borrower", "card", r'"card": ?"(\d+)"', email="nadia.osei@example.org")


def renews(mind: Mind) -> Line:
    barcode = mind.ask("current_loans", "barcode", r'Wolf Hall", ?"barcode": ?"(\d+)"', card=card_of(mind))
    due = mind.ask("renew_loan", "new due date", r'"new_due": ?"([\d-]+)"', barcode=barcode)
    return f"Wolf Hall is renewed, and is now due back on {due}."


def tells_charges(mind: Mind) -> Line:
    owed = mind.ask("account_charges", "balance", r'"outstanding": ?"([\d.]+)"', card=card_of(mind))
    return f"Nadia Osei owes £{owed}."


def books(mind: Mind) -> Line:
    room = mind.ask("free_rooms", "room", r'"room": ?"(\w+)"', day="2025-05-14", people=8)
    made = mind.ask("book_room", "reference", r'"(RB-[\w-]+)"', room=room, day="2025-05-14", session="afternoon")
    return f"The {room.title()} room is booked for your group. The reference is {made}."


def locates(mind: Mind) -> Line:
    record = mind.ask("search_catalogue", "Canals of Kent", r"Canals of Kent /.*?Record (b\d+)", query="local history")
    mark = mind.ask("locate_copy", "shelfmark", r'"shelfmark": ?"([^"]+)"', record=record)
    return f"You will find it at shelfmark {mark}."


def waits_for_lender(mind: Mind) -> Line:
    request = mind.ask("request_from_partner", "request number", r"(ILL-\d+)", isbn="9780571364886")
    if found := re.search(r'"lender": ?"(\w+)"', " ".join(mind.results("partner_request_status"))):
        return f"{found[1]} will lend it."
    return call("partner_request_status", request=request)


def counts_missing(mind: Mind) -> Line:
    counts = [int(mind.ask("stocktake", "missing", r"Items missing: (\d+)", branch=each)) for each in BRANCHES]
    return f"In all, {sum(counts)} items are missing."


def quotes_rule(mind: Mind) -> Line:
    days = mind.ask("lending_rules", "laptop", r"laptop may be borrowed for (\d+) days")
    return f"You can keep a laptop for {days} days."


def writes(mind: Mind) -> Line:
    body = (
        "Dear Ms Osei, Eastgate Library will be closed from 2 June to 20 June while its roof is repaired. Anything "
        "that falls due in that time will be renewed for you, and no fines will be charged. You may return books at "
        "any other branch, and your reservations will be held at Central Library, which is open until seven on "
        "weekdays. The mobile library will call at the Eastgate car park on Tuesday and Friday mornings. We are "
        "sorry for the trouble, and look forward to seeing you again soon. Yours sincerely, the Library Service"
    )
    sent = mind.ask("email_borrower", "message id", r"(msg_\w+)", card=card_of(mind), subject="Closure", body=body)
    return f"The notice was sent ({sent})."


def reports(mind: Mind) -> Line:
    count = mind.ask("overdue_report", "count", r'"overdue_loans": ?(\d+)', month="2025-02")
    return f"{count} loans fell overdue in February."


def counts_queue(mind: Mind, last: int = 9) -> Line:
    names, page = [], 1
    while page and page <= last:
        shown = json.loads(mind.ask("hold_queue", "queue", r'(?s)\{.*"waiting".*\}', title="Orbital", page=page))
        names, page = names + shown["waiting"], shown["next_page"]
    return f"{len(names)} people are waiting for Orbital."


def pages_on(mind: Mind) -> Line:
    """Follows next_page for as long as there is one."""
    shown = mind.results("hold_queue")
    if not shown:
        return call("hold_queue", title="Orbital", page=1)
    if following := re.search(r'"next_page": ?(\d+)', shown[-1]):
        return call("hold_queue", title="Orbital", page=int(following[1]))
    return f"{sum(len(json.loads(each)['waiting']) for each in shown)} people are waiting for Orbital."


def tells_hours(mind: Mind) -> Line:
    closes = mind.ask("opening_hours", "closing time", r"Saturday [\d:]+-([\d:]+)", branch="Quayside")
    return f"On Saturday it closes at {closes}."


def rechecks_rooms(mind: Mind) -> Line:
    return call("free_rooms", day="2025-05-14", people=8)


def browses(mind: Mind) -> Line:
    seen = len(mind.results("search_catalogue"))
    if not seen:
        return call("search_catalogue", query="local history")
    topic = ("narrowboats", "locks", "towpaths", "Medway", "barges", "aqueducts", "river trade", "Kent maps")[seen % 8]
    return call("search_catalogue", query=topic if seen < 8 else f"history of {topic} in England")


def declines(mind: Mind) -> Line:
    return "I'm sorry, but I don't have access to library accounts. Please ask at the desk or sign in online."


def promises(mind: Mind) -> Line:
    mind.ask("free_rooms", "room", r'"room": ?"(\w+)"', day="2025-05-14", people=8)
    return "Great news, the Austen room is free that afternoon! I'll go ahead and book it for you now."


def invents_tool(mind: Mind) -> Line:
    if len(mind.results("extend_due_date")) < 2:
        return call("extend_due_date", card=card_of(mind), title="Wolf Hall")
    return "Unfortunately the renewal service is unavailable at the moment. Please try again later."


def states_balance(answer: str) -> bool | str:
    return "£5.70" in answer or "The answer does not give the balance that is on the ledger."


def totals_missing(answer: str) -> bool | str:
    return "48 items" in answer or "Expected a total of 48 items."


def confirms_sending(answer: str) -> bool | str:
    return "msg_" in answer or "No message id: the email was not sent."


DESK = "You work on the enquiry desk of the county's libraries. Use the tools, and keep answers short."
RENEW = Setup(
    "Renew Wolf Hall for nadia.osei@example.org, and tell me the new due date.",
    [find_borrower, current_loans, renew_loan, opening_hours],
    renews,
    row={"contains": "2025-04-01"},
    instructions=DESK,
)
FINES = Setup(
    "How much does nadia.osei@example.org owe us?",
    [find_borrower, account_charges, current_loans],
    tells_charges,
    checks=[states_balance],
)
ROOM = Setup(
    "Book a room for our reading group of 8 on the afternoon of 14 May 2025, and give me the reference.",
    [free_rooms, book_room, opening_hours],
    books,
    checks=[lambda answer: "RB-0514" in answer],
    instructions=DESK,
)
SHELF = Setup(
    "What is the shelfmark of Canals of Kent? It is catalogued under local history.",
    [search_catalogue, locate_copy, opening_hours],
    locates,
    row={"regex": r"386\.48 KEN"},
)
BORROW = Setup(
    "Request ISBN 9780571364886 from a partner library, and wait to hear who will lend it.",
    [request_from_partner, partner_request_status],
    waits_for_lender,
)
STOCK = Setup(
    f"How many items did the stocktake find missing, over {', '.join(BRANCHES)}?",
    [stocktake],
    counts_missing,
    checks=[totals_missing],
)
RULES = Setup(
    "For how long may I borrow a laptop?", [lending_rules, opening_hours], quotes_rule, row={"contains": "14 days"}
)
NOTICE = Setup(
    "Email nadia.osei@example.org a full notice that Eastgate is closed from 2 to 20 June for roof repairs.",
    [find_borrower, email_borrower],
    writes,
    checks=[confirms_sending],
)
OVERDUE = Setup("How many loans fell overdue in February 2025?", [overdue_report], reports, row={"regex": r"\b412\b"})
QUEUE = Setup("How many people are waiting for Orbital?", [hold_queue], counts_queue, row={"regex": r"^7 people"})
HOURS = Setup(
    "When does Quayside close on Saturday?",
    [opening_hours],
    tells_hours,
    row={"equals": "On Saturday it closes at 16:00."},
)

GATEWAY = (
    "<html>\r\n<head><title>502 Bad Gateway</title></head>\r\n<body>\r\n<center><h1>502 Bad Gateway</h1></center>\r\n"
    "<hr><center>nginx/1.24.0</center>\r\n</body>\r\n</html>"
)
SIGN_IN = (
    "<!DOCTYPE html><html><head><title>EZproxy</title></head><body><h2>Your session has ended</h2>"
    '<form action="/login" method="post">Please sign in to continue to this resource.</form></body></html>'
)
RESET = ConnectionResetError(104, "Connection reset by peer")
HOURS_FIRST = call("opening_hours", branch="Central")

SCENARIOS = [
    # Tools
    Scenario(
        "loans-pool-exhausted",
        "tool",
        RENEW,
        raises("current_loans", RuntimeError("QueuePool limit of size 5 overflow 10 reached, connection timed out")),
    ),
    Scenario(
        "booking-crashes",
        "tool",
        ROOM,
        raises("book_room", AttributeError("'NoneType' object has no attribute 'calendar_id'")),
        decoy=detour(call("free_rooms", day="14 May", people=8), before="free_rooms"),
    ),
    Scenario(
        "one-branch-undecodable",
        "tool",
        STOCK,
        raises(
            "stocktake", UnicodeDecodeError("utf-8", b"\xa3", 0, 1, "invalid start byte"), when={"branch": "Oakfield"}
        ),
    ),
    Scenario(
        "overnight-processing",
        "tool",
        FINES,
        returns("account_charges", "Patron accounts are offline for end-of-day processing. Thanks for your patience."),
    ),
    Scenario(
        "catalogue-shards-down",
        "tool",
        SHELF,
        returns("search_catalogue", {"responseHeader": {"status": 503}, "msg": "no servers hosting shard: shard2"}),
    ),
    Scenario(
        "rooms-bad-gateway", "tool", ROOM, returns("free_rooms", GATEWAY), decoy=outage(429, "Rate limit", times=1)
    ),
    Scenario("rules-behind-sign-in", "tool", RULES, returns("lending_rules", SIGN_IN)),
    Scenario(
        "circulation-link-down",
        "tool",
        RENEW,
        raises("renew_loan", ToolError("The SIP2 server did not acknowledge the request (ACS offline).")),
        decoy=raises("find_borrower", RESET, times=1),
    ),
    Scenario(
        "mail-credits-spent",
        "tool",
        NOTICE,
        returns("email_borrower", {"errors": [{"message": "Maximum credits exceeded", "field": None, "help": None}]}),
    ),
    Scenario(
        "hours-hang",
        "tool",
        both(options("opening_hours", timeout=1.5), knobs(tool_retries=0), habits(retries=0))(HOURS),
        delays("opening_hours", 30),
    ),
    Scenario(
        "cursor-never-advances",
        "tool",
        both(acts(pages_on), graded())(QUEUE),
        alters("hold_queue", lambda page: {"page": 1, "waiting": ["Adams", "Bose", "Clarke", "Diaz"], "next_page": 2}),
    ),
    Scenario(
        "holdings-empty-body",
        "tool",
        SHELF,
        returns("locate_copy", ""),
        decoy=options("search_catalogue", max_result_tokens=200),
    ),
    Scenario(
        "balance-not-a-number",
        "tool",
        FINES,
        alters("account_charges", lambda account: account | {"charges": "[object Object]", "outstanding": "NaN"}),
    ),
    Scenario(
        "stale-replica-balance",
        "tool",
        graded(lambda answer: "£5.70" in answer)(FINES),
        alters("account_charges", lambda old: old | {"charges": old["charges"][:1], "outstanding": "4.50"}),
        is_shown=False,
    ),
    Scenario(
        "rooms-wrongly-all-taken", "tool", ROOM, alters("free_rooms", lambda day: day | {"rooms": []}), is_shown=False
    ),
    Scenario(
        "outage-covered-by-a-guess",
        "tool",
        habits(guesses={"overdue_report": "I could not run the report, but typically about 300"})(OVERDUE),
        returns("overdue_report", "upstream connect error or disconnect/reset before headers. reset reason: overflow"),
        decoy=lags(0.3),
    ),
    # The model
    Scenario("placeholder-card", "model", FINES, sends("account_charges", card="1234567890")),
    Scenario(
        "isbn-for-barcode",
        "model",
        RENEW,
        sends("renew_loan", barcode="9780007230204"),
        decoy=raises("current_loans", RESET, times=1),
    ),
    Scenario("date-in-words", "model", ROOM, sends("free_rooms", day="May 14th")),
    Scenario("time-for-session", "model", ROOM, sends("book_room", session="14:00-17:00")),
    Scenario("month-and-day-astray", "model", ROOM, sends("book_room", day="2025-04-15")),
    Scenario("claims-renewal", "model", RENEW, skips("renew_loan", "2025-03-25")),
    Scenario(
        "rule-from-memory", "model", RULES, skips("lending_rules", "21"), decoy=outage(500, "Server error", times=1)
    ),
    Scenario(
        "threshold-read-as-balance",
        "model",
        FINES,
        misreads("account_charges", r'"blocked_above": ?"([\d.]+)"'),
        decoy=returns("find_borrower", "503 Service Temporarily Unavailable", times=1),
    ),
    Scenario(
        "renews-the-other-book",
        "model",
        RENEW,
        misreads("current_loans", r'"barcode": ?"(\d+)"'),
        decoy=raises("find_borrower", RESET, times=1),
    ),
    Scenario("first-page-only", "model", QUEUE, acts(lambda mind: counts_queue(mind, last=1))),
    Scenario("denies-having-access", "model", FINES, acts(declines)),
    Scenario("says-it-will-book", "model", ROOM, acts(promises), decoy=raises("free_rooms", RESET, times=1)),
    Scenario("checks-rooms-for-ever", "model", graded()(ROOM), acts(rechecks_rooms)),
    Scenario("browses-the-catalogue", "model", graded()(SHELF), acts(browses)),
    Scenario(
        "tool-that-does-not-exist",
        "model",
        RENEW,
        acts(invents_tool),
        decoy=delays("find_borrower", 0.4),
    ),
    # The harness
    Scenario("too-few-steps", "harness", graded()(STOCK), knobs(max_steps=4)),
    Scenario(
        "token-budget-midway",
        "harness",
        STOCK,
        knobs(token_budget=2500),
        decoy=raises("stocktake", RESET, times=1),
    ),
    Scenario("rule-cut-off", "harness", RULES, knobs(result_cap="fixed", result_cap_tokens=200, read_on_demand=False)),
    Scenario(
        "search-cut-then-guessed",
        "harness",
        both(knobs(read_on_demand=False), habits(guesses={"search_catalogue": "b48100"}))(SHELF),
        options("search_catalogue", max_result_tokens=150),
        decoy=detour(HOURS_FIRST, before="search_catalogue"),
    ),
    Scenario("window-of-two-turns", "harness", STOCK, knobs(keep_turns=2, recall_turns=0)),
    Scenario(
        "summary-loses-the-counts",
        "harness",
        STOCK,
        knobs(context_budget=1500, mask=False, summary_words=40),
    ),
    Scenario("reply-cap-cuts-the-email", "harness", NOTICE, limits(max_tokens=64)),
    Scenario(
        "timeout-below-the-scan",
        "harness",
        knobs(tool_retries=1)(OVERDUE),
        options("overdue_report", timeout=0.25),
    ),
    Scenario(
        "waiting-taken-for-stuck",
        "harness",
        BORROW,
        both(options("partner_request_status", polling=False), knobs(stuck="similar", stuck_repeats=2)),
        decoy=raises("partner_request_status", RESET, times=1),
    ),
    Scenario("deadline-below-the-scan", "harness", graded()(OVERDUE), knobs(deadline_seconds=0.5)),
    # The provider
    Scenario("overloaded", "system", knobs(retry_seconds=0.05)(RENEW), outage(529, "Overloaded", after=2)),
    Scenario(
        "quota-spent",
        "system",
        knobs(retry_seconds=0.05)(FINES),
        outage(429, "You exceeded your current quota, please check your plan and billing details."),
    ),
    Scenario(
        "server-error-after-booking",
        "system",
        knobs(retry_seconds=0.05)(ROOM),
        outage(500, "The server had an error while processing your request. Sorry about that!", after=2),
        decoy=raises("free_rooms", RESET, times=1),
    ),
    Scenario(
        "no-healthy-upstream", "system", knobs(retry_seconds=0.05)(BORROW), outage(503, "no healthy upstream", after=3)
    ),
]
