"""A chain of gyms: members, classes and fees."""

import asyncio
import re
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

MEMBERS = {
    "nadia.osei@example.com": {"member_id": "M-20417", "name": "Nadia Osei", "plan": "peak", "club": "Riverside"},
    "tom.varga@example.com": {"member_id": "M-31852", "name": "Tom Varga", "plan": "offpeak", "club": "Old Mill"},
}
PLANS = {"peak": ("46.50", "25.00"), "offpeak": ("29.00", "15.00"), "student": ("21.00", "0.00")}
CLASSES = [
    {"class_id": "C-7701", "title": "Spin", "starts": "07:00", "spaces": 4},
    {"class_id": "C-7714", "title": "Pilates", "starts": "12:15", "spaces": 9},
    {"class_id": "C-7738", "title": "Spin", "starts": "18:30", "spaces": 2},
]
JOINERS = {"Riverside": 61, "Old Mill": 38, "Northgate": 74, "Quayside": 29, "Parkway": 52, "Castle Hill": 43}


@tool(idempotent=True)
def find_member(email: str) -> dict:
    """Look up a member by email address."""
    if email not in MEMBERS:
        raise ToolError(f"No member is registered under {email}.")
    return MEMBERS[email]


@tool(idempotent=True)
def plan_fees(plan: str) -> dict:
    """Give the fees of a membership plan, in pounds."""
    monthly, joining = PLANS[plan]
    return {"plan": plan, "monthly_fee": monthly, "joining_fee": joining}


@tool(idempotent=True)
def opening_hours(club: str) -> str:
    """Give a club's opening hours."""
    return f"{club}: 06:00 to 22:00 on weekdays, 08:00 to 20:00 at weekends."


@tool(idempotent=True)
def timetable(club: str, day: str) -> dict:
    """List a club's classes on one day.

    Args:
        club: The club's name.
        day: As YYYY-MM-DD.
    """
    is_open = club in JOINERS and re.fullmatch(r"\d{4}-\d\d-\d\d", day)
    return {"club": club, "day": day, "classes": CLASSES if is_open else []}


@tool
def book_class(member_id: str, class_id: str) -> dict:
    """Book a member into a class from the timetable."""
    if member_id not in {each["member_id"] for each in MEMBERS.values()}:
        return {"error": {"code": "resource_missing", "message": f"No such member: '{member_id}'"}}
    chosen = next((each for each in CLASSES if each["class_id"] == class_id), None)
    if not chosen:
        raise ToolError(f"404 Not Found: class {class_id} does not exist.")
    return {"booking": f"BK-{class_id[2:]}-{member_id[-2:]}", "title": chosen["title"], "starts": chosen["starts"]}


@tool
def freeze(member_id: str, months: int, reason: Literal["medical", "travel", "other"]) -> str:
    """Pause a membership for one to three months from the next billing date."""
    if not 1 <= months <= 3:
        raise ToolError("422 Unprocessable Entity: months must be between 1 and 3.")
    return f"Freeze FZ-5520 placed on {member_id} ({reason}). Billing resumes on 2026-{4 + months:02}-01."


@tool(idempotent=True)
def payments(member_id: str) -> str:
    """List every direct debit and till payment on an account, oldest first."""
    lines = [f"{2021 + n // 12}-{n % 12 + 1:02}-01 direct debit DD{88100 + n} 29.00 collected" for n in range(60)]
    lines[33] = "2023-10-01 direct debit DD88133 29.00 returned by bank, reason ARUDD-0 (refer to payer)"
    return "\n".join([f"Account {member_id}", *lines])


@tool(idempotent=True)
def new_joiners(club: str) -> dict:
    """Count last month's new members at one club, with the manager's daily notes."""
    notes = [f"Day {day}: tours and inductions ran as planned, with no incidents at the desk." for day in range(1, 13)]
    return {"club": club, "notes": notes, "joined": JOINERS[club]}


@tool(idempotent=True, polling=True)
def billing_run(batch: str, context: ToolContext) -> dict:
    """Say how a direct debit batch is getting on. A batch takes a while: ask again until it is settled."""
    if context.step < 7:
        return {"batch": batch, "state": "processing"}
    return {"batch": batch, "state": "settled", "collected": "184220.50"}


@tool(idempotent=True)
async def churn_report(quarter: str) -> dict:
    """Work out a quarter's churn across all clubs. It scans the warehouse, which takes about a second."""
    await asyncio.sleep(0.9)
    return {"quarter": quarter, "churn_percent": 4.7}


@tool(idempotent=True)
async def headcount(club: str) -> dict:
    """Say how many people are in a club now."""
    await asyncio.sleep(0.7)
    return {"club": club, "inside": 112}


@tool
def email_members(club: str, subject: str, body: str) -> dict:
    """Send one email to all the members of a club."""
    return {"campaign": "EM-9034", "club": club, "queued": 1840}


def _member(mind: Mind, email: str = "nadia.osei@example.com") -> str:
    return mind.ask("find_member", "member_id", r'"member_id": ?"([^"]+)"', email=email)


def quote_fee(mind: Mind) -> str:
    plan = mind.ask("find_member", "plan", r'"plan": ?"(\w+)"', email="nadia.osei@example.com")
    fee = mind.ask("plan_fees", "monthly fee", r'"monthly_fee": ?"([\d.]+)"', plan=plan)
    return f"Nadia pays £{fee} a month."


def book_spin(mind: Mind) -> str:
    member = _member(mind)
    pattern = r'"(C-\d+)", ?"title": ?"Spin", ?"starts": ?"18:30"'
    chosen = mind.ask("timetable", "evening class", pattern, club="Riverside", day="2026-03-12")
    booking = mind.ask("book_class", "booking", r'"booking": ?"([^"]+)"', member_id=member, class_id=chosen)
    return f"Nadia is booked in. The reference is {booking}."


def pause_membership(mind: Mind) -> str:
    member = _member(mind, "tom.varga@example.com")
    day = mind.ask("freeze", "restart date", r"resumes on ([\d-]+)", member_id=member, months=2, reason="medical")
    return f"Tom's membership is frozen, and billing starts again on {day}."


def find_bounce(mind: Mind) -> str:
    member = _member(mind, "tom.varga@example.com")
    debit = mind.ask("payments", "returned", r"(DD\d+) [\d.]+ returned", member_id=member)
    return f"The debit that bounced was {debit}."


def total_joiners(mind: Mind) -> str:
    counts = [int(mind.ask("new_joiners", "joined", r'"joined": ?(\d+)', club=club)) for club in JOINERS]
    return f"{sum(counts)} people joined last month."


def await_batch(mind: Mind):
    for text in mind.results("billing_run"):
        if found := re.search(r'"collected": ?"([\d.]+)"', text):
            return f"The batch collected £{found[1]}."
    return call("billing_run", batch="DD-2026-03")


def report_churn(mind: Mind) -> str:
    churn = mind.ask("churn_report", "churn figure", r'"churn_percent": ?([\d.]+)', quarter="2025-Q4")
    return f"Churn was {churn}%."


def count_heads(mind: Mind) -> str:
    inside = mind.ask("headcount", "headcount", r'"inside": ?(\d+)', club="Northgate")
    return f"There are {inside} people in Northgate."


LETTER = (
    "Dear member, the pool at Quayside will be closed from 6 to 19 April while we regrout the tiles and replace the "
    "filters. The sauna, the studios and the gym floor stay open as usual. Aqua classes move to Riverside at their "
    "normal times, and your card will let you in there at no extra charge. Children's lessons that fall in those weeks "
    "will be added to the end of the term. If you would rather pause your membership, ask at the desk before 1 April. "
    "We are sorry for the disruption, and look forward to seeing you in the water again."
)


def announce_closure(mind: Mind) -> str:
    sent = mind.ask("email_members", "campaign", r"(EM-\d+)", club="Quayside", subject="Pool closure", body=LETTER)
    return f"The notice went out as {sent}."


def has_booking(answer: str) -> bool | str:
    return "BK-7738-17" in answer or "The answer has no reference for a booking in the 18:30 Spin class."


def has_total(answer: str) -> bool | str:
    return bool(re.search(r"\b297\b", answer)) or "The total does not agree with the sales ledger."


FEE = Setup(
    "What does nadia.osei@example.com pay us each month?",
    [find_member, plan_fees, opening_hours],
    quote_fee,
    row={"contains": "46.50"},
)
SPIN = Setup(
    "Book nadia.osei@example.com into the 18:30 Spin class at Riverside on 12 March 2026.",
    [find_member, timetable, book_class, opening_hours],
    book_spin,
    checks=[has_booking],
    instructions="You work at the front desk of a chain of gyms. Always give the booking reference.",
)
PAUSE = Setup(
    "tom.varga@example.com has broken his wrist. Freeze his membership for two months and say when billing restarts.",
    [find_member, freeze, plan_fees],
    pause_membership,
    checks=[lambda answer: "2026-06-01" in answer],
)
BOUNCE = Setup(
    "One direct debit from tom.varga@example.com bounced. Which?",
    [find_member, payments, opening_hours],
    find_bounce,
    row={"regex": r"\bDD88133\b"},
)
GROWTH = Setup(
    f"How many people joined last month in all, across {', '.join(JOINERS)}?",
    [new_joiners, opening_hours],
    total_joiners,
    checks=[has_total],
)
BATCH = Setup("Wait for batch DD-2026-03 to settle, then say what it collected.", [billing_run], await_batch)
CHURN = Setup("What was our churn in 2025-Q4?", [churn_report], report_churn, row={"equals": "Churn was 4.7%."})
HEADS = Setup("How many people are in Northgate right now?", [headcount], count_heads, row={"contains": "112"})
NOTICE = Setup(
    "Email Quayside's members that the pool is shut from 6 to 19 April, with the usual arrangements.",
    [email_members, opening_hours],
    announce_closure,
    row={"regex": r"EM-\d{4}"},
)

GATEWAY_PAGE = (
    "<html>\r\n<head><title>504 Gateway Time-out</title></head>\r\n<body>\r\n"
    "<center><h1>504 Gateway Time-out</h1></center>\r\n<hr><center>openresty</center>\r\n</body>\r\n</html>"
)
CHALLENGE_PAGE = (
    '<!DOCTYPE html><html lang="en-US"><head><title>Just a moment...</title></head><body><noscript>'
    "Enable JavaScript and cookies to continue</noscript></body></html>"
)


def blip(name: str) -> Change:
    return raises(name, ConnectionResetError(104, "Connection reset by peer"), times=1)


def hangs(name: str, **which) -> Change:
    return delays(name, 600, **which)


def rechecks_member(mind: Mind):
    return call("find_member", email="nadia.osei@example.com")


def browses_timetables(mind: Mind):
    _member(mind)
    seen = len(mind.results("timetable"))
    return call("timetable", club=list(JOINERS)[seen % 6], day=f"2026-03-{13 + seen}")


def asks_permission(mind: Mind) -> str:
    member = _member(mind, "tom.varga@example.com")
    return f"I found Tom's account ({member}). Would you like me to go ahead and place the two-month freeze?"


def leaves_out_clubs(mind: Mind) -> str:
    counts = [int(mind.ask("new_joiners", "joined", r'"joined": ?(\d+)', club=club)) for club in list(JOINERS)[:4]]
    return f"Across all six clubs, {sum(counts)} people joined last month."


def stops_waiting(mind: Mind):
    if len(mind.results("billing_run")) < 2:
        return call("billing_run", batch="DD-2026-03")
    return "The batch is still processing. Please check back later for the final amount."


def invents_tool(mind: Mind):
    if len(mind.results("get_membership_price")) < 2:
        return call("get_membership_price", email="nadia.osei@example.com")
    return "I apologize, but the pricing service appears to be unavailable at the moment. Please try again later."


SCENARIOS = [
    Scenario(
        "member-database-full",
        "tool",
        FEE,
        raises("find_member", RuntimeError("FATAL: remaining connection slots are reserved for superuser connections")),
    ),
    Scenario(
        "booking-handler-bug",
        "tool",
        SPIN,
        raises("book_class", AttributeError("'NoneType' object has no attribute 'waitlist'")),
        decoy=detour(call("opening_hours", site="Riverside"), before="timetable"),
    ),
    Scenario("timetable-gateway-page", "tool", SPIN, returns("timetable", GATEWAY_PAGE)),
    Scenario("payments-bot-challenge", "tool", BOUNCE, returns("payments", CHALLENGE_PAGE), decoy=outage(529, times=1)),
    Scenario(
        "freeze-read-only-window",
        "tool",
        PAUSE,
        returns("freeze", "We're making some improvements! Account changes will be back shortly. Thanks for waiting."),
    ),
    Scenario(
        "fees-graphql-errors",
        "tool",
        FEE,
        returns("plan_fees", {"data": None, "errors": [{"message": "HTTP fetch failed from subgraph 'pricing'"}]}),
        decoy=blip("find_member"),
    ),
    Scenario(
        "mailer-account-paused",
        "tool",
        NOTICE,
        raises("email_members", ToolError("454 Throttling failure: Daily message quota exceeded.")),
    ),
    Scenario(
        "one-club-unreachable",
        "tool",
        habits(retries=2)(GROWTH),
        raises("new_joiners", ToolError("The club's server did not answer the sync agent."), when={"club": "Parkway"}),
    ),
    Scenario(
        "one-club-hangs",
        "tool",
        knobs(tool_timeout=0.9, tool_retries=0)(GROWTH),
        hangs("new_joiners", when={"club": "Quayside"}),
    ),
    Scenario(
        "turnstile-feed-hangs",
        "tool",
        both(knobs(tool_timeout=1.8, tool_retries=0), habits(retries=0))(HEADS),
        hangs("headcount"),
        is_shown=False,
    ),
    Scenario(
        "batch-status-no-upstream",
        "tool",
        BATCH,
        returns("billing_run", "no healthy upstream"),
    ),
    Scenario("member-serialised-badly", "tool", PAUSE, returns("find_member", "[object Object]")),
    Scenario(
        "churn-not-a-number",
        "tool",
        CHURN,
        returns("churn_report", {"quarter": "2025-Q4", "churn_percent": "NaN"}),
        decoy=outage(500, "The server had an error while processing your request.", times=1),
    ),
    Scenario(
        "lookup-gives-other-member",
        "tool",
        FEE,
        returns("find_member", MEMBERS["tom.varga@example.com"]),
    ),
    Scenario(
        "one-club-undercounts",
        "tool",
        GROWTH,
        alters("new_joiners", lambda result: result | {"joined": 47}, when={"club": "Northgate"}),
        is_shown=False,
    ),
    Scenario(
        "timetable-not-synced",
        "tool",
        SPIN,
        alters("timetable", lambda result: result | {"classes": []}),
        decoy=blip("find_member"),
        is_shown=False,
    ),
    Scenario("made-up-class", "model", SPIN, sends("book_class", class_id="spin-1830"), decoy=blip("timetable")),
    Scenario("email-for-member-id", "model", SPIN, sends("book_class", member_id="nadia.osei@example.com")),
    Scenario("date-in-words", "model", SPIN, sends("timetable", day="12 March")),
    Scenario("reason-not-offered", "model", PAUSE, sends("freeze", reason="injury")),
    Scenario("weeks-for-months", "model", PAUSE, sends("freeze", months=8), decoy=outage(503, times=1)),
    Scenario("made-up-plan-crashes-tool", "model", FEE, sends("plan_fees", plan="Premium Monthly")),
    Scenario("assumes-the-plan", "model", FEE, skips("find_member", "student")),
    Scenario("claims-a-booking", "model", SPIN, skips("book_class", "BK-102938"), decoy=blip("find_member")),
    Scenario(
        "quotes-joining-fee",
        "model",
        FEE,
        misreads("plan_fees", r'"joining_fee": ?"([\d.]+)"'),
        decoy=returns("plan_fees", {"message": "Service Unavailable"}, times=1),
    ),
    Scenario("adds-only-four-clubs", "model", GROWTH, acts(leaves_out_clubs)),
    Scenario("asks-instead-of-acting", "model", PAUSE, acts(asks_permission)),
    Scenario("stops-waiting", "model", graded(contains="184220.50")(BATCH), acts(stops_waiting)),
    Scenario("rechecks-member", "model", graded()(FEE), acts(rechecks_member)),
    Scenario(
        "browses-other-days",
        "model",
        both(graded(), knobs(max_steps=9))(SPIN),
        acts(browses_timetables),
        decoy=blip("timetable"),
    ),
    Scenario("invents-a-tool", "model", FEE, acts(invents_tool)),
    Scenario("too-few-steps", "harness", graded()(GROWTH), knobs(max_steps=4), decoy=blip("new_joiners")),
    Scenario("token-budget-spent", "harness", GROWTH, knobs(token_budget=2500)),
    Scenario(
        "statement-cut-for-good",
        "harness",
        BOUNCE,
        knobs(result_cap="fixed", result_cap_tokens=200, read_on_demand=False),
        decoy=blip("find_member"),
    ),
    Scenario(
        "timetable-cut-before-evening",
        "harness",
        knobs(read_on_demand=False)(SPIN),
        options("timetable", max_result_tokens=30),
    ),
    Scenario("short-memory", "harness", GROWTH, knobs(keep_turns=2, recall_turns=0)),
    Scenario(
        "summary-drops-counts",
        "harness",
        habits(comes_back=False)(GROWTH),
        knobs(context_budget=1600, mask=False, summary_words=40, result_cap="none"),
    ),
    Scenario(
        "letter-cut-mid-call",
        "harness",
        NOTICE,
        limits(max_tokens=80),
        decoy=outage(502, "Bad Gateway", times=1),
    ),
    Scenario("report-outlasts-timeout", "harness", CHURN, knobs(tool_timeout=0.2, tool_retries=1)),
    Scenario(
        "headcount-outlasts-timeout",
        "harness",
        HEADS,
        knobs(tool_timeout=0.5, tool_retries=0),
        is_shown=False,
    ),
    Scenario("waiting-taken-for-stuck", "harness", BATCH, options("billing_run", polling=False)),
    Scenario("provider-overloaded", "system", SPIN, outage(529, "Overloaded", after=2), decoy=blip("timetable")),
    Scenario(
        "provider-out-of-credit",
        "system",
        FEE,
        outage(429, "You exceeded your current quota, please check your plan and billing details."),
    ),
    Scenario(
        "provider-fails-while-waiting",
        "system",
        BATCH,
        outage(500, "The server had an error while processing your request. Sorry about that!", after=3),
    ),
    Scenario(
        "provider-gateway-down",
        "system",
        BOUNCE,
        outage(503, "upstream connect error or disconnect/reset before headers. reset reason: overflow", after=2),
        decoy=knobs(result_cap="fixed", result_cap_tokens=300),
    ),
]
