"""A theatre's box office."""

import asyncio
import re
from typing import Annotated, Literal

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

QUICK = {"retry_seconds": 0.02}

# Selling seats


@tool(idempotent=True)
def whats_on(day: Annotated[str, Field(description="As YYYY-MM-DD.")]) -> str:
    """List the performances on a day."""
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", day):
        raise ValueError(f"time data {day!r} does not match format '%Y-%m-%d'")
    if day != "2026-11-14":
        return f"No performances on {day}."
    return "P-6120 | The Seagull | 14:30 matinee\nP-6121 | The Seagull | 19:30 evening"


@tool(idempotent=True)
async def best_seats(performance: str, area: Literal["stalls", "circle", "gallery"], quantity: int) -> dict:
    """The best free seats side by side, and their total price in pounds."""
    if performance not in ("P-6120", "P-6121"):
        raise ToolError(f"Performance {performance} was not found.")
    row, price = ("F", 46) if performance == "P-6121" else ("C", 32)
    return {"area": area, "seats": f"{row}11-{row}{10 + quantity}", "each": price, "total": price * quantity}


@tool
def reserve(performance: str, seats: str, surname: str) -> str:
    """Reserve seats, to be paid for and collected at the box office."""
    if seats not in {"P-6121": ("F11-F12",), "P-6120": ("C11-C12",)}.get(performance, ()):
        raise ToolError(f"409 Conflict: seats {seats} are not available for {performance}.")
    return f"Reserved {seats} at {performance} for {surname}. Reference BK-{performance[2:]}7."


@tool(idempotent=True)
def house_notices() -> str:
    """Today's notices from front of house."""
    return "The upper bar is closed. The cloakroom opens an hour before curtain up."


def sell(mind: Mind) -> str:
    show = mind.ask("whats_on", "performance", r"(P-\d+) \| The Seagull \| 19:30", day="2026-11-14")
    seats = mind.ask("best_seats", "seats", r'"seats": ?"([\w-]+)"', performance=show, area="stalls", quantity=2)
    reference = mind.ask("reserve", "reference", r"(BK-\d+)", performance=show, seats=seats, surname="Halloran")
    return f"Seats {seats} are reserved for Halloran, reference {reference}."


def dithers(mind: Mind):
    show = mind.ask("whats_on", "performance", r"(P-\d+) \| The Seagull \| 19:30", day="2026-11-14")
    area = ("stalls", "circle")[len(mind.results("best_seats")) % 2]
    return call("best_seats", performance=show, area=area, quantity=2)


def disclaims(mind: Mind) -> str:
    show = mind.ask("whats_on", "performance", r"(P-\d+) \| The Seagull \| 19:30", day="2026-11-14")
    seats = mind.ask("best_seats", "seats", r'"seats": ?"([\w-]+)"', performance=show, area="stalls", quantity=2)
    return f"Good news: {seats} are free. I'm not able to make reservations myself, so please ring the box office."


SALE = Setup(
    "Reserve the two best stalls seats for the evening performance of The Seagull on 14 November 2026, for Halloran.",
    [whats_on, best_seats, reserve, house_notices],
    sell,
    row={"contains": "BK-61217"},
    instructions="You work in the box office of the Lantern Theatre.",
    habits=Habits(apology="I'm sorry, I wasn't able to get the {want}. {why}"),
    knobs=QUICK,
)

# Refunding an order


@tool(idempotent=True)
def get_order(order_number: str) -> dict:
    """An order and its payment. Amounts are in pence."""
    if order_number != "LT-90344":
        return {"found": False, "order_number": order_number}
    amounts = {"tickets_amount": 13800, "booking_fee": 450, "amount_paid": 14250}
    return {"order_number": order_number, "tickets": 3, **amounts, "charge": "ch_3PqL8x"}


@tool
def refund_charge(charge: str, amount: int) -> dict:
    """Refund part or all of a card payment. The amount is in pence."""
    if charge != "ch_3PqL8x":
        return {"error": {"type": "invalid_request_error", "message": f"No such charge: '{charge}'"}}
    return {"id": "re_1Nk42", "object": "refund", "amount": amount, "currency": "gbp", "status": "succeeded"}


def refund(mind: Mind) -> str:
    pence = int(mind.ask("get_order", "ticket amount", r'"tickets_amount": ?(\d+)', order_number="LT-90344"))
    order = mind.results("get_order")
    charge = re.search(r"ch_\w+", order[-1]) if order else None
    arguments = {"charge": charge[0] if charge else "ch_LT90344", "amount": pence}
    paid = mind.ask("refund_charge", "refund", r'"amount": ?(\d+).*"succeeded"', **arguments)
    return f"I have refunded £{int(paid) / 100:.2f} to the customer's card."


def refund_is_right(answer: str) -> bool | str:
    found = re.search(r"refunded £([\d.]+\d)", answer)
    if not found:
        return "No refund was confirmed."
    return found[1] == "138.00" or f"Expected a refund of £138.00, got £{found[1]}."


REFUND = Setup(
    "Refund the tickets on order LT-90344. We keep the booking fee.",
    [get_order, refund_charge, house_notices],
    refund,
    checks=[refund_is_right],
    knobs={**QUICK, "check_retries": 0},
)

# Finding a party on the door list

SURNAMES = ["Abara", "Bell", "Chen", "Dunne", "Evans", "Farah", "Gill", "Hughes", "Iqbal", "Jones", "Kaur", "Lowe"]


@tool(idempotent=True)
def door_list(performance: str) -> str:
    """Everyone who has booked for a performance, as CSV."""
    rows = [
        f"{SURNAMES[n % 12]} {chr(65 + n // 12)},{'ABCDEGHJ'[n % 8]}{n // 8 + 1},{'collected' if n % 3 else 'waiting'}"
        for n in range(140)
    ]
    rows.insert(88, "Whitlock R,M17,waiting")
    return "\n".join([f"# {performance}", "name,seat,tickets", *rows])


def find_seat(mind: Mind) -> str:
    seat = mind.ask("door_list", "Whitlock", r"Whitlock R,(\w+),", performance="P-6121")
    return f"Whitlock is in seat {seat}."


DOOR = Setup(
    "A patron named Whitlock has lost her ticket for tonight's performance, P-6121. Which seat is hers?",
    [door_list, house_notices],
    find_seat,
    row={"regex": r"\bM17\b"},
    habits=Habits(apology="I couldn't find {want}. {why}"),
    knobs=QUICK,
)

# Adding up the week

TAKINGS = {"Monday": 4120, "Tuesday": 5230, "Wednesday": 6875, "Thursday": 7010, "Friday": 9940, "Saturday": 12425}


@tool(idempotent=True)
def nightly_return(night: str) -> str:
    """The box office return for one night of last week, such as Monday, in pounds."""
    if night not in TAKINGS:
        raise ToolError(f"There is no return for '{night}'. Give a weekday from Monday to Saturday.")
    gross = TAKINGS[night]
    return (
        f"Lantern Theatre, return for {night}. The house opened on time and the performance ran without a stop. "
        f"Seats sold: {gross // 35}, of which {gross // 210} were concessions. Complimentary tickets: 8. Sales came "
        "from the website, the telephone room, the counter and two agencies, whose commission is settled monthly. "
        f"Programmes and the bars are reported separately. Gross: {gross}. Net of VAT: {gross * 5 // 6}."
    )


def adding(nights: tuple[str, ...] = tuple(TAKINGS)):
    def policy(mind: Mind) -> str:
        total = sum(int(mind.ask("nightly_return", "gross", r"Gross: (\d+)", night=night)) for night in nights)
        return f"Last week's gross was £{total:,}."

    return policy


WEEK = Setup(
    "What were last week's gross takings, Monday to Saturday?",
    [nightly_return],
    adding(),
    row={"contains": "45,600"},
    knobs=QUICK,
)

# Printing a batch of tickets


@tool
def start_print_run(performance: str) -> dict:
    """Send a performance's uncollected tickets to the printer."""
    return {"job": "job-314", "performance": performance, "state": "queued"}


@tool(idempotent=True, polling=True)
def print_status(context: ToolContext, job: str) -> dict:
    """The state of a print job. A full house stays at 'printing' for a while, so keep asking until it is 'done'."""
    if job != "job-314":
        raise ToolError(f"There is no job '{job}'.")
    return {"job": job, "state": "done", "printed": 212} if context.step >= 8 else {"job": job, "state": "printing"}


def printing(mind: Mind):
    job = mind.ask("start_print_run", "job", r"(job-\d+)", performance="P-6121")
    seen = mind.results("print_status")
    if seen and (found := re.search(r'"printed": ?(\d+)', seen[-1])):
        return f"All {found[1]} tickets are printed."
    return call("print_status", job=job)


def resubmits(mind: Mind):
    return call("start_print_run", performance="P-6121")


PRINT = Setup(
    "Print the uncollected tickets for P-6121, and tell me when they are all done.",
    [start_print_run, print_status],
    printing,
    knobs=QUICK,
)

# Telling ticket holders of a cancellation

NOTICE = (
    "Dear patron, we are very sorry to tell you that the matinee of The Seagull on Saturday 14 November has been "
    "cancelled because of illness in the company. You may exchange your tickets for any other performance in the run "
    "at no charge, take their value as credit that lasts for two years, or have a full refund to the card that you "
    "paid with. If we have not heard from you in fourteen days, we will refund you automatically. Interval drinks and "
    "programmes ordered in advance will be refunded in any case. The box office is open from ten until six, Monday to "
    "Saturday. We apologise for the disappointment, and hope to welcome you back soon. The Lantern Theatre"
)


@tool(idempotent=True)
async def build_audience(performance: str) -> dict:
    """Make a mailing segment of a performance's ticket holders. It scans all orders, which takes about a second."""
    await asyncio.sleep(0.8)
    return {"segment": "seg_a91f", "performance": performance, "contacts": 187}


@tool
def send_mailing(segment: str, subject: str, body: str) -> dict:
    """Email everyone in a segment."""
    if segment != "seg_a91f":
        raise ToolError("Resource Not Found: The requested resource could not be found.")
    return {"status": "sent", "subject": subject, "characters": len(body), "accepted": 187}


def mail(mind: Mind) -> str:
    segment = mind.ask("build_audience", "segment", r"(seg_\w+)", performance="P-6120")
    message = {"segment": segment, "subject": "Saturday's matinee is cancelled", "body": NOTICE}
    sent = mind.ask("send_mailing", "delivery count", r'"accepted": ?(\d+)', **message)
    return f"The notice went to {sent} ticket holders."


MAILING = Setup(
    "The Seagull's matinee on 14 November, P-6120, is off through illness. Email its ticket holders their options.",
    [build_audience, send_mailing],
    mail,
    checks=[lambda answer: "went to 187" in answer],
    knobs={**QUICK, "check_retries": 1, "tool_retries": 1},
)

VARNISH = (
    "<!DOCTYPE html>\n<html><head><title>503 Backend fetch failed</title></head><body>"
    "<h1>Error 503 Backend fetch failed</h1><h3>Guru Meditation:</h3><p>XID: 884213</p><hr>"
    "<p>Varnish cache server</p></body></html>"
)
LISTING_BLIP = raises("whats_on", TimeoutError("The read operation timed out"), times=1)
ORDER_BLIP = raises("get_order", RuntimeError("deadlock detected"), times=1)
RATE_LIMIT_BLIP = outage(429, "Rate limit reached for requests. Please try again in 20ms.", times=1)
SUNDAY = detour(call("nightly_return", night="Sunday"), before="nightly_return")


def notices_down(before: str):
    gone = raises("house_notices", FileNotFoundError(2, "No such file or directory", "notices/today.txt"))
    return both(gone, detour(call("house_notices"), before=before))


def long_notices(before: str):
    return both(
        alters("house_notices", lambda text: "\n".join([text] * 40)),
        options("house_notices", max_result_tokens=60),
        detour(call("house_notices"), before=before),
    )


SCENARIOS = [
    # Tools
    Scenario(
        "seat-map-crash", "tool", SALE,
        raises("best_seats", AttributeError("'NoneType' object has no attribute 'price_band'")),
        decoy=long_notices("whats_on"),
    ),
    Scenario(
        "gateway-certificate-expired", "tool", REFUND,
        raises("refund_charge", OSError("[SSL: CERTIFICATE_VERIFY_FAILED] certificate has expired (_ssl.c:1006)")),
    ),
    Scenario(
        "spooler-refuses-connections", "tool", PRINT,
        raises("print_status", ConnectionRefusedError(111, "Connection refused")),
    ),
    Scenario(
        "on-sale-waiting-room", "tool", SALE,
        returns("best_seats", "Thanks for your patience! Demand is very high, so online sales are paused for now."),
    ),
    Scenario(
        "acquirer-error-as-json", "tool", REFUND,
        returns("refund_charge", {"resultCode": "Error", "refusalReason": "Acquirer Error", "refusalReasonCode": "4"}),
        decoy=ORDER_BLIP,
    ),
    Scenario("door-list-cache-page", "tool", DOOR, returns("door_list", VARNISH)),
    Scenario(
        "one-night-behind-the-proxy", "tool", habits(guesses={"nightly_return": "0"})(WEEK),
        returns(
            "nightly_return",
            "upstream connect error or disconnect/reset before headers. reset reason: connection termination",
            when={"night": "Thursday"},
        ),
        decoy=SUNDAY,
    ),
    Scenario(
        "mailer-refuses-politely", "tool", MAILING,
        raises("send_mailing", ToolError("Sending is paused while we investigate an incident. No action is needed.")),
    ),
    Scenario(
        "inventory-read-only", "tool", SALE,
        raises("reserve", ToolError("Could not save: cannot execute INSERT in a read-only transaction")),
        decoy=RATE_LIMIT_BLIP,
    ),
    Scenario(
        "seat-search-hangs", "tool", both(options("best_seats", timeout=1.5), knobs(tool_retries=0))(SALE),
        delays("best_seats", 600), is_shown=False,
    ),
    Scenario(
        "print-job-never-ends", "tool", PRINT, returns("print_status", {"job": "job-314", "state": "printing"}),
        is_shown=False,
    ),
    Scenario("order-is-null", "tool", REFUND, returns("get_order", None)),
    Scenario(
        "export-breaks-off", "tool", DOOR,
        alters("door_list", lambda text: text[:700] + "\nFatal error: Allowed memory size of 67108864 bytes exhausted"),
        decoy=notices_down("door_list"),
    ),
    Scenario(
        "agency-sales-left-out", "tool", WEEK,
        alters(
            "nightly_return",
            lambda text: text.replace("9940", "9310").replace("8283", "7758").replace("284", "266"),
            when={"night": "Friday"},
        ),
        is_shown=False,
    ),
    Scenario("refund-of-another-amount", "tool", REFUND, alters("refund_charge", lambda made: made | {"amount": 138})),
    Scenario(
        "listing-unrendered", "tool", SALE,
        returns("whats_on", "undefined | [object Object] | Invalid Date\nundefined | [object Object] | Invalid Date"),
    ),
    # The model
    Scenario("british-date-crashes-tool", "model", SALE, sends("whats_on", day="14/11/2026")),
    Scenario("wrong-year", "model", SALE, sends("whats_on", day="2024-11-14"), decoy=notices_down("whats_on")),
    Scenario("american-seating-area", "model", SALE, sends("best_seats", area="orchestra")),
    Scenario("made-up-charge", "model", REFUND, sends("refund_charge", charge="ch_1234567890"), decoy=ORDER_BLIP),
    Scenario("pounds-for-pence", "model", REFUND, sends("refund_charge", amount=138)),
    Scenario("picks-seats-unseen", "model", SALE, skips("best_seats", "A1-A2"), decoy=LISTING_BLIP),
    Scenario("made-up-segment", "model", MAILING, skips("build_audience", "ticket_holders_P-6120")),
    Scenario("answers-without-the-list", "model", DOOR, skips("door_list", "G12")),
    Scenario("books-the-matinee", "model", SALE, misreads("whats_on", r"(P-\d+)"), decoy=long_notices("whats_on")),
    Scenario("refunds-the-fee-too", "model", REFUND, misreads("get_order", r'"amount_paid": ?(\d+)')),
    Scenario("adds-net-for-gross", "model", WEEK, misreads("nightly_return", r"VAT: (\d+)"), decoy=RATE_LIMIT_BLIP),
    Scenario("forgets-saturday", "model", WEEK, acts(adding(tuple(TAKINGS)[:5]))),
    Scenario("says-it-cannot-reserve", "model", SALE, acts(disclaims)),
    Scenario("compares-areas-for-ever", "model", graded()(SALE), acts(dithers), decoy=LISTING_BLIP),
    Scenario("resubmits-the-queued-job", "model", PRINT, acts(resubmits)),
    # The harness
    Scenario("steps-end-before-reserving", "harness", SALE, knobs(max_steps=2), decoy=LISTING_BLIP),
    Scenario("budget-ends-midweek", "harness", graded()(WEEK), knobs(token_budget=1800)),
    Scenario(
        "door-list-cut", "harness", DOOR, knobs(result_cap="fixed", result_cap_tokens=250, read_on_demand=False),
        decoy=notices_down("door_list"),
    ),
    Scenario(
        "share-of-a-small-window", "harness",
        both(limits(context_window=8000), knobs(read_on_demand=False, result_cap_share=0.5))(DOOR),
        knobs(result_cap_share=0.03),
    ),
    Scenario("old-nights-dropped", "harness", graded()(WEEK), knobs(keep_turns=3, recall_turns=0)),
    Scenario(
        "nights-masked-as-fast-as-read", "harness", WEEK,
        knobs(context_budget=800, summarize=False, read_on_demand=False, recall_turns=0),
    ),
    Scenario("reply-cap-cuts-notice", "harness", MAILING, limits(max_tokens=100), decoy=RATE_LIMIT_BLIP),
    Scenario("timeout-below-the-scan", "harness", MAILING, options("build_audience", timeout=0.2)),
    Scenario(
        "printing-taken-for-stuck", "harness", PRINT,
        both(options("print_status", polling=False), knobs(stuck="similar")),
    ),
    Scenario("deadline-below-the-scan", "harness", graded()(MAILING), knobs(deadline_seconds=0.5)),
    # The provider
    Scenario(
        "provider-unavailable", "system", REFUND,
        outage(503, "The model is overloaded. Please try again later.", after=1), decoy=ORDER_BLIP,
    ),
    Scenario("provider-bad-gateway", "system", PRINT, outage(502, "Bad gateway", after=3)),
    Scenario(
        "provider-rate-limit", "system", WEEK,
        outage(429, "This request would exceed the rate limit for your organization.", after=4), decoy=SUNDAY,
    ),
    Scenario("provider-edge-timeout", "system", DOOR, outage(524, "A timeout occurred", after=1)),
]  # fmt: skip
