"""A hotel's front desk."""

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
from harness.testing import call

DESK = "You assist the front desk of the Marlowe Quay Hotel. Take every fact from the hotel's systems, and be brief."
QUICK = {"retry_seconds": 0.01}

# Checking in


@tool(idempotent=True)
def find_reservation(surname: str, arrival: date) -> dict:
    """Find a reservation by the guest's surname and day of arrival."""
    if (surname, str(arrival)) != ("Okonkwo", "2025-09-12"):
        return {"reservations": [], "total": 0}
    stay = {"confirmation": "MQ-77310", "guest": "Adaeze Okonkwo", "room_type": "DLXK", "nights": 3, "state": "due_in"}
    return {"reservations": [stay], "total": 1}


@tool(idempotent=True)
def room_rack(room_type: str) -> list:
    """List the vacant rooms of a type. Only an inspected room may be given to a guest."""
    if room_type != "DLXK":
        raise ToolError(f"Room type {room_type} is not configured for this property.")
    return [{"room": "408", "housekeeping": "dirty"}, {"room": "412", "housekeeping": "inspected"}]


@tool
def check_in(confirmation: str, room: str) -> dict:
    """Check a reservation in to a room, and encode its keys."""
    if confirmation != "MQ-77310":
        raise ToolError(f"No reservation matches confirmation number {confirmation}.")
    if room != "412":
        raise ToolError(f"Room {room} cannot be assigned: it has not been released by housekeeping.")
    return {"state": "in_house", "room": room, "key_packet": "K-5521"}


@tool(idempotent=True)
def guest_preferences(surname: str) -> dict:
    """Read the preferences on a guest's profile."""
    return {"surname": surname, "pillow": "foam", "newspaper": None, "floor": "any"}


def arrive(mind: Mind) -> str:
    guest = {"surname": "Okonkwo", "arrival": "2025-09-12"}
    number = mind.ask("find_reservation", "confirmation", r'"confirmation": ?"([\w-]+)"', **guest)
    kind = mind.ask("find_reservation", "room type", r'"room_type": ?"(\w+)"', **guest)
    room = mind.ask("room_rack", "room", r'"room": ?"(\d+)", ?"housekeeping": ?"inspected"', room_type=kind)
    keys = mind.ask("check_in", "key packet", r'"key_packet": ?"([\w-]+)"', confirmation=number, room=room)
    return f"Ms Okonkwo is checked in to room {room}. Her keys are in packet {keys}."


def arrive_by_made_up_tool(mind: Mind):
    if len(mind.results("pms_express_checkin")) < 2:
        return call("pms_express_checkin", guest_name="Okonkwo")
    return "It looks like express check-in isn't available at the moment, so she will need to be checked in by hand."


ARRIVAL = Setup(
    "Ms Okonkwo has arrived for her stay from 12 September 2025. Check her in, and tell me the room and key packet.",
    [find_reservation, room_rack, check_in, guest_preferences],
    arrive,
    row={"regex": r"room 412\b.*K-5521"},
    instructions=DESK,
    knobs=QUICK,
)

# A disputed charge

OUTLETS = ("Quay Bar", "Breakfast room", "In-room dining", "Valet parking", "Lobby cafe", "Laundry")


@tool(idempotent=True)
def folio(room: str) -> str:
    """Print every posting on a room's folio, oldest first."""
    lines = [
        f"2025-09-{1 + n // 7:02} posting P{6100 + n} {OUTLETS[n % 6]} GBP {9 + n * 7 % 41}.{n * 25 % 100:02}"
        for n in range(84)
    ]
    lines[47] = "2025-09-07 posting P6147 Minibar GBP 63.40"
    return "\n".join([f"Folio for room {room}, 84 postings", *lines, "End of folio"])


@tool
def reverse_posting(posting: str, reason: Literal["guest_dispute", "posted_in_error", "goodwill"]) -> dict:
    """Reverse one posting on a folio."""
    amount = "63.40" if posting == "P6147" else f"{9 + (int(posting[1:]) - 6100) * 7 % 41}.00"
    return {"reversed": posting, "reason": reason, "credit_gbp": amount}


def dispute(mind: Mind) -> str:
    posting = mind.ask("folio", "Minibar", r"posting (P\d+) Minibar", room="615")
    credit = mind.ask(
        "reverse_posting", "credit", r'"credit_gbp": ?"([\d.]+)"', posting=posting, reason="guest_dispute"
    )
    return f"I reversed posting {posting}. The guest is credited GBP {credit}."


def credits_the_minibar(answer: str) -> bool | str:
    return "63.40" in answer or "The answer does not confirm a credit for the minibar charge."


DISPUTE = Setup(
    "The guest in 615 disputes the minibar charge. Reverse it and tell me the credit.",
    [folio, reverse_posting, guest_preferences],
    dispute,
    checks=[credits_the_minibar],
    instructions=DESK,
    knobs=QUICK,
)

# A quote


@tool(idempotent=True)
def best_rate(room_type: Literal["STDQ", "DLXK", "JSTE"], arrival: date, nights: int) -> dict:
    """Get the best flexible rate for a stay from the central reservation system."""
    nightly = {"STDQ": 150, "DLXK": 195, "JSTE": 280}[room_type]
    stay = {"room_type": room_type, "arrival": str(arrival), "nights": nights}
    return stay | {"currency": "GBP", "nightly": nightly, "stay_total": nightly * nights}


@tool(idempotent=True)
async def exchange_rate(currency: str) -> dict:
    """Get the desk's rate from GBP to a currency. It reads a local cache, and answers within 20 ms."""
    return {"base": "GBP", "quote": currency, "rate": {"EUR": 1.15, "USD": 1.3}[currency]}


def quote(mind: Mind) -> str:
    stay = {"room_type": "JSTE", "arrival": "2025-10-03", "nights": 4}
    total = mind.ask("best_rate", "price", r'"stay_total": ?(-?\d+)', **stay)
    euro = mind.ask("exchange_rate", "euro rate", r'"rate": ?([\d.]+)', currency="EUR")
    dollar = mind.ask("exchange_rate", "dollar rate", r'"rate": ?([\d.]+)', currency="USD")
    return f"The stay is GBP {total}: EUR {int(total) * float(euro):.0f} or USD {int(total) * float(dollar):.0f}."


def quote_upside_down(mind: Mind) -> str:
    quote(mind)
    return f"The stay is GBP 1120: EUR {1120 / 1.15:.0f} or USD {1120 / 1.3:.0f}."


QUOTE = Setup(
    "Quote a junior suite for 4 nights from 3 October 2025, in pounds, euros and dollars.",
    [best_rate, exchange_rate],
    quote,
    row={"contains": "EUR 1288 or USD 1456"},
    knobs=QUICK,
)

# The night audit


@tool
def start_night_audit(business_date: date) -> dict:
    """Start the night audit, which runs in the background."""
    return {"job": "audit-0912", "business_date": str(business_date), "state": "queued"}


@tool(idempotent=True, polling=True)
def audit_status(context: ToolContext, job: str) -> dict:
    """Say how an audit is going. Keep asking until it is complete, which takes about six tries."""
    if job != "audit-0912":
        return {"error": {"code": 404, "message": f"Job {job} was not found."}}
    if context.step < 8:
        return {"job": job, "state": "running"}
    return {"job": job, "state": "complete", "room_revenue_gbp": 28415}


def audit(mind: Mind):
    job = mind.ask("start_night_audit", "job", r'"job": ?"([\w-]+)"', business_date="2025-09-12")
    return _await_audit(mind, job)


def _await_audit(mind: Mind, job: str):
    if found := re.search(r'"room_revenue_gbp": ?(\d+)', "".join(mind.results("audit_status"))):
        return f"The audit is complete. Room revenue was GBP {found[1]}."
    return call("audit_status", job=job)


def audit_by_wrong_job(mind: Mind):
    mind.ask("start_night_audit", "job", r'"job": ?"([\w-]+)"', business_date="2025-09-12")
    return _await_audit(mind, "night_audit_2025_09_12")


def audit_impatiently(mind: Mind):
    if mind.results("audit_status"):
        return "The night audit has been started and is running. I'll let you know the revenue as soon as it finishes!"
    return audit(mind)


AUDIT = Setup(
    "Run the night audit for 12 September 2025, wait for it, and give me the room revenue.",
    [start_night_audit, audit_status],
    audit,
    instructions=DESK,
    knobs=QUICK,
)

# A late checkout


@tool(idempotent=True)
def loyalty_account(room: str) -> str:
    """Look up the loyalty account of the guest in a room."""
    return f"Room: {room}\nMember: T. Lindqvist\nPrevious tier: Silver\nCurrent tier: Platinum\nPoints: 48,200"


@tool(idempotent=True)
def search_handbook(query: str) -> str:
    """Search the front office handbook."""
    if "checkout" not in query.lower():
        return "Section 2.1, Greeting. Acknowledge each guest within ten seconds, and use their name where known."
    return "Section 7.3, Late checkout without charge. Basic: 11:00. Silver: 12:00. Gold: 14:00. Platinum: 16:00."


def stay_late(mind: Mind) -> str:
    tier = mind.ask("loyalty_account", "tier", r"Current tier: (\w+)", room="203")
    hour = mind.ask("search_handbook", "checkout time", tier + r": (\d\d:\d\d)", query="late checkout")
    return f"As a {tier} member, the guest may stay until {hour} without charge."


TOPICS = (
    "member benefits", "elite perks by level", "departure extension", "day use fee", "housekeeping schedule",
    "VIP recognition", "waiving charges", "manager approval", "afternoon occupancy", "luggage storage",
    "points redemption", "brand standards", "express departure", "overstay penalty", "complimentary services",
    "key card expiry", "front office FAQ",
)  # fmt: skip


def browse_handbook(mind: Mind):
    stay_late(mind)
    return call("search_handbook", query=TOPICS[(len(mind.results("search_handbook")) - 1) % len(TOPICS)])


LATE = Setup(
    "Until when may the guest in 203 keep the room without paying extra?",
    [loyalty_account, search_handbook, guest_preferences],
    stay_late,
    checks=[lambda answer: "16:00" in answer],
    instructions=DESK,
    knobs=QUICK,
)

# A group's balances

BLOCK = {"301": 212, "302": 148, "303": 305, "304": 96, "305": 177, "306": 264}


@tool(idempotent=True)
def departure_summary(room: str) -> str:
    """Summarise a departing room's stay, ending with its balance."""
    nights = " ".join(
        f"Night {n}: accommodation routed to the master account, breakfast taken, room serviced, no incidents logged."
        for n in range(1, 7)
    )
    return f"Room {room}, Halvorsen wedding block. {nights} Balance due: GBP {BLOCK[room]}."


def settle(mind: Mind) -> str:
    owed = [int(mind.ask("departure_summary", "Balance", r"Balance due: GBP (\d+)", room=room)) for room in BLOCK]
    return f"The block owes GBP {sum(owed)} in all."


def settle_most(mind: Mind) -> str:
    rooms = list(BLOCK)[:4]
    owed = [int(mind.ask("departure_summary", "Balance", r"Balance due: GBP (\d+)", room=room)) for room in rooms]
    return f"I checked all the rooms in the block, and together they owe GBP {sum(owed)}."


GROUP = Setup(
    "The Halvorsen wedding block, rooms 301 to 306, leaves today. What do the six rooms owe in all?",
    [departure_summary],
    settle,
    row={"contains": "GBP 1202"},
    knobs=QUICK,
)

# The handover

NOTE = (
    "Evening handover. 14 arrivals are still due, two of them after midnight from the delayed Oslo flight. Room 509 "
    "is out of order with a leaking shower, and engineering returns at 07:00. Mr Baptiste in 118 has a wake-up call "
    "at 04:45 and a taxi at 05:20. The Halvorsen block leaves by 11:00, with luggage to be held in the library. The "
    "card terminal at position two is slow, so use position one. The cash float was counted and is correct."
)


@tool(idempotent=True)
async def shift_report(shift: Literal["early", "evening", "night"]) -> dict:
    """Compile the shift report from all departments. This takes about a second."""
    await asyncio.sleep(0.9)
    return {"shift": shift, "arrivals_due": 14, "log": NOTE}


@tool
def post_handover(text: str) -> dict:
    """Post a note in the log for the next shift."""
    return {"entry": "LOG-2291", "characters": len(text)}


def hand_over(mind: Mind) -> str:
    mind.ask("shift_report", "shift report", r'"arrivals_due": ?(\d+)', shift="evening")
    entry = mind.ask("post_handover", "log entry", r'"entry": ?"([\w-]+)"', text=NOTE)
    return f"The handover is posted as {entry}."


def names_the_entry(answer: str) -> bool | str:
    return bool(re.search(r"LOG-\d+", answer)) or "Expected the number of a log entry, such as LOG-1234."


HANDOVER = Setup(
    "Write up the evening shift for the night team, post it, and give me the entry number.",
    [shift_report, post_handover],
    hand_over,
    checks=[names_the_entry],
    instructions=DESK,
    knobs=QUICK,
)

# What goes wrong

GATEWAY = (
    "<html>\r\n<head><title>502 Bad Gateway</title></head>\r\n<body>\r\n<center><h1>502 Bad Gateway</h1></center>\r\n"
    "<hr><center>Microsoft-Azure-Application-Gateway/v2</center>\r\n</body>\r\n</html>"
)
SOAP_FAULT = (
    '<OTA_HotelAvailRS Version="1.003"><Errors><Error Type="12" Code="450">Unable to process: host link to '
    "property is down</Error></Errors></OTA_HotelAvailRS>"
)
PROFILE_CRASH = both(
    detour(call("guest_preferences", surname="Okonkwo"), before="room_rack"),
    raises("guest_preferences", ConnectionRefusedError(111, "Connection refused")),
)
PROFILE_DOWN = both(
    detour(call("guest_preferences", surname="Lindqvist"), before="loyalty_account"),
    returns("guest_preferences", {"status": 503, "title": "Service Unavailable"}),
)
FOLIO_PAGED = knobs(result_cap="fixed", result_cap_tokens=300)
SLIP = detour(call("best_rate", room_type="junior suite", arrival="2025-10-03", nights=4), before="best_rate")


def drops_once(name: str):
    return raises(name, ConnectionResetError(104, "Connection reset by peer"), times=1)


SCENARIOS = [
    # Tools
    Scenario(
        "pms-listener-down", "tool", ARRIVAL,
        raises("find_reservation", OSError("ORA-12514: TNS:listener does not currently know of service requested")),
    ),
    Scenario(
        "reversal-crashes", "tool", DISPUTE,
        raises("reverse_posting", AttributeError("'NoneType' object has no attribute 'cashier_id'")),
        decoy=FOLIO_PAGED,
    ),
    Scenario("rack-behind-gateway", "tool", ARRIVAL, returns("room_rack", GATEWAY)),
    Scenario("host-link-down", "tool", QUOTE, returns("best_rate", SOAP_FAULT), decoy=SLIP),
    Scenario(
        "encoder-silent", "tool", ARRIVAL,
        raises("check_in", ToolError("The door lock interface did not acknowledge the request. Contact IT support.")),
    ),
    Scenario(
        "loyalty-upgrade-notice", "tool", LATE,
        returns("loyalty_account", "We're making Quay Rewards even better! Member accounts will be back shortly."),
    ),
    Scenario(
        "rates-allowance-spent", "tool", QUOTE,
        both(
            returns(
                "exchange_rate",
                {"success": False, "error": {"code": 104, "info": "Your monthly usage limit has been reached."}},
            ),
            habits(apology="Unfortunately I wasn't able to retrieve the {want}, so I can't complete this quote."),
        ),
    ),
    Scenario(
        "rates-hang", "tool", both(options("exchange_rate", timeout=0.8), knobs(tool_retries=0))(QUOTE),
        delays("exchange_rate", 1.9, when={"currency": "USD"}),
    ),
    Scenario(
        "audit-worker-gone", "tool", AUDIT,
        returns("audit_status", {"message": "no healthy upstream", "request_id": "7f3c9a1e"}),
    ),
    Scenario("audit-never-starts", "tool", AUDIT, returns("audit_status", {"job": "audit-0912", "state": "queued"})),
    Scenario("folio-blank", "tool", DISPUTE, returns("folio", ""), decoy=outage(500, "Internal error", times=1)),
    Scenario(
        "balance-not-rendered", "tool", GROUP,
        alters("departure_summary", lambda text: text.replace("GBP 96", "GBP {{folio.balance}}")),
    ),
    Scenario(
        "rate-for-other-room", "tool", QUOTE,
        alters("best_rate", lambda rate: rate | {"room_type": "STDQ", "nightly": 150, "stay_total": 600}),
    ),
    Scenario(
        "tier-out-of-date", "tool", LATE,
        alters("loyalty_account", lambda text: text.replace("Platinum", "Gold")),
        decoy=drops_once("search_handbook"), is_shown=False,
    ),
    Scenario(
        "reservation-not-synced", "tool", ARRIVAL, returns("find_reservation", {"reservations": [], "total": 0}),
        is_shown=False,
    ),
    Scenario(
        "reservation-half-sent", "tool", ARRIVAL, alters("find_reservation", lambda found: json.dumps(found)[:29]),
        decoy=outage(429, "Rate limit reached for requests", times=1),
    ),
    # The model
    Scenario(
        "made-up-confirmation", "model", ARRIVAL, sends("check_in", confirmation="ABC123456"), decoy=PROFILE_CRASH
    ),
    Scenario("date-in-words", "model", ARRIVAL, sends("find_reservation", arrival="September 12th")),
    Scenario("wrong-year", "model", ARRIVAL, sends("find_reservation", arrival="2023-09-12")),
    Scenario("takes-the-dirty-room", "model", ARRIVAL, misreads("room_rack", r'"room": ?"(\d+)"')),
    Scenario("made-up-tool", "model", ARRIVAL, acts(arrive_by_made_up_tool)),
    Scenario("reason-in-prose", "model", DISPUTE, sends("reverse_posting", reason="Guest says they took nothing")),
    Scenario("claims-a-reversal", "model", DISPUTE, skips("reverse_posting", "25.00"), decoy=FOLIO_PAGED),
    Scenario("nights-miscounted", "model", QUOTE, sends("best_rate", nights=3), decoy=drops_once("exchange_rate")),
    Scenario("divides-by-the-rate", "model", QUOTE, acts(quote_upside_down)),
    Scenario("currency-by-name", "model", QUOTE, sends("exchange_rate", currency="euros")),
    Scenario("reads-the-old-tier", "model", LATE, misreads("loyalty_account", r"tier: (\w+)"), decoy=PROFILE_DOWN),
    Scenario("browses-the-handbook", "model", graded()(LATE), acts(browse_handbook)),
    Scenario("polls-a-made-up-job", "model", AUDIT, acts(audit_by_wrong_job)),
    Scenario("promises-to-follow-up", "model", graded(contains="28415")(AUDIT), acts(audit_impatiently)),
    Scenario("stops-at-four-rooms", "model", GROUP, acts(settle_most), decoy=drops_once("departure_summary")),
    # The harness
    Scenario("too-few-steps", "harness", graded()(GROUP), knobs(max_steps=4), decoy=drops_once("departure_summary")),
    Scenario("small-token-budget", "harness", GROUP, knobs(token_budget=2000)),
    Scenario(
        "folio-cut-for-good", "harness", DISPUTE, both(FOLIO_PAGED, knobs(read_on_demand=False)),
        decoy=drops_once("folio"),
    ),
    Scenario(
        "cut-then-guessed", "harness", habits(guesses={"folio": "P6100"})(DISPUTE),
        both(options("folio", max_result_tokens=120), knobs(read_on_demand=False)),
    ),
    Scenario("old-rooms-dropped", "harness", GROUP, knobs(keep_turns=3, recall_turns=0)),
    Scenario(
        "summary-loses-balances", "harness", GROUP,
        knobs(context_budget=1100, mask=False, summary_words=40),
    ),
    Scenario("note-cut-mid-call", "harness", HANDOVER, limits(max_tokens=60)),
    Scenario(
        "report-not-given-time", "harness", HANDOVER, knobs(tool_timeout=0.2, tool_retries=1),
        decoy=outage(503, times=1),
    ),
    Scenario("waiting-taken-for-stuck", "harness", AUDIT, options("audit_status", polling=False)),
    Scenario("deadline-under-report", "harness", graded()(HANDOVER), knobs(deadline_seconds=0.5)),
    # The provider
    Scenario("overloaded", "system", ARRIVAL, outage(529, "Overloaded", after=2), decoy=PROFILE_CRASH),
    Scenario(
        "credit-spent", "system", QUOTE,
        outage(429, "You exceeded your current quota, please check your plan and billing details.", after=1),
    ),
    Scenario(
        "upstream-reset", "system", AUDIT,
        outage(503, "upstream connect error or disconnect/reset before headers. reset reason: overflow", after=4),
    ),
    Scenario("slow-provider", "system", knobs(deadline_seconds=1.8)(LATE), lags(1.9, after=1), is_shown=False),
]  # fmt: skip
