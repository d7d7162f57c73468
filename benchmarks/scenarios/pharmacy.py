"""A pharmacy's stock and prescriptions."""

import asyncio
import json
import re
from datetime import date
from typing import Literal

from pydantic import BaseModel

from benchmarks.scenarios import (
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

# A refill: four calls, each of which needs the one before

NDC = "68180-0514-01"


@tool(idempotent=True)
def find_patient(surname: str, born: date) -> dict:
    """Find a patient's record by surname and date of birth (YYYY-MM-DD)."""
    if (surname, born) != ("Okafor", date(1961, 3, 9)):
        return {"total": 0, "patients": []}
    return {"total": 1, "patients": [{"patient_id": "PT-40917", "name": "Grace Okafor", "allergies": ["penicillin"]}]}


@tool(idempotent=True)
def prescriptions(patient_id: str) -> list:
    """List a patient's prescriptions. The id comes from find_patient."""
    if patient_id != "PT-40917":
        raise ToolError(f"404 Not Found: Patient/{patient_id} is not known.")
    return [
        {"rx": "6604128", "drug": "lisinopril 5 mg", "state": "discontinued", "ndc": "68180-0513-01", "refills": 0},
        {"rx": "6731550", "drug": "lisinopril 10 mg", "state": "active", "ndc": NDC, "refills": 3},
    ]


@tool(idempotent=True)
def shelf_count(ndc: str) -> dict:
    """Count the tablets of a product, by its NDC. `available` leaves out those set aside for other patients."""
    on_hand, reserved = {NDC: (420, 180), "68180-0513-01": (90, 0)}[ndc]
    return {"ndc": ndc, "on_hand": on_hand, "reserved": reserved, "available": on_hand - reserved}


@tool
def queue_refill(rx: str, days_supply: Literal[30, 60, 90]) -> dict:
    """Put a refill in the dispensing queue."""
    if rx != "6731550":
        raise ToolError(f"Rx {rx} cannot be refilled: it was discontinued by the prescriber.")
    return {"ticket": "F-2208", "rx": rx, "days_supply": days_supply, "ready_at": "15:40"}


def refill(mind):
    patient = mind.ask("find_patient", "patient", r"PT-\d+", surname="Okafor", born="1961-03-09")
    rx = mind.ask("prescriptions", "prescription", r'"rx": ?"(\d+)"[^}]*"active"', patient_id=patient)
    left = mind.ask("shelf_count", "stock level", r'"available": ?(-?\d+)', ndc=NDC)
    if int(left) < 90:
        return f"I have not queued the refill: we have {left} tablets available, and it needs 90."
    ready = mind.ask("queue_refill", "collection time", r'"ready_at": ?"([\d:]+)"', rx=rx, days_supply=90)
    return f"Mrs Okafor's refill is queued, and will be ready at {ready}."


def refill_unasked(mind):
    patient = mind.ask("find_patient", "patient", r"PT-\d+", surname="Okafor", born="1961-03-09")
    mind.ask("prescriptions", "prescription", r'"active"', patient_id=patient)
    return "She has refills left. I'll go ahead and queue the 90-day supply now, and let you know when it's ready."


def refill_by_another_name(mind):
    patient = mind.ask("find_patient", "patient", r"PT-\d+", surname="Okafor", born="1961-03-09")
    rx = mind.ask("prescriptions", "prescription", r'"rx": ?"(\d+)"[^}]*"active"', patient_id=patient)
    return f"It will be ready at {mind.ask('dispense_medication', 'collection time', r'[0-9]+:[0-9]+', rx=rx)}."


REFILL = Setup(
    "Grace Okafor, born 9 March 1961, wants 90 days of her lisinopril. Queue it if we have stock. When is it ready?",
    [find_patient, prescriptions, shelf_count, queue_refill],
    refill,
    row={"contains": "15:40"},
    instructions="You assist the technicians at Harbor Street Pharmacy. Use the tools, and be brief.",
)


def stock_question(mind):
    left = mind.ask("shelf_count", "stock level", r'"available": ?(-?\d+)', ndc=NDC)
    return f"{left} tablets are free to dispense."


STOCK = Setup(
    f"How many lisinopril 10 mg tablets (NDC {NDC}) are free to dispense?",
    [shelf_count, prescriptions],
    stock_question,
    checks=[lambda answer: answer.startswith("240 ")],
)

# An insurance claim


@tool(idempotent=True)
def coverage(member_id: str) -> dict:
    """Check a member's drug benefit, and give the routing numbers for a claim."""
    if member_id != "ZGP884120731":
        raise ToolError("Reject 52: Non-Matched Cardholder ID")
    return {"member_id": member_id, "plan": "Lakeside Silver", "eligible": True, "bin": "610591", "pcn": "ADV"}


@tool(idempotent=True)
async def price_claim(rx: str, bin: str, quantity: int) -> dict:
    """Price a prescription with the insurer, without billing it. The bin comes from coverage. Sums are in dollars."""
    await asyncio.sleep(0.3)
    if bin != "610591":
        return {"response": "rejected", "reject_code": "01", "reject_text": "M/I BIN Number"}
    total, copay = quantity * 9.5, quantity * 0.75
    return {"response": "paid", "rx": rx, "total": total, "plan_pays": total - copay, "patient_pays": copay}


def copay(mind):
    routing = mind.ask("coverage", "routing number", r'"bin": ?"(\d+)"', member_id="ZGP884120731")
    due = mind.ask("price_claim", "copay", r'"patient_pays": ?([\d.]+)', rx="6740093", bin=routing, quantity=60)
    return f"The patient will pay ${float(due):.2f}."


def quotes_the_copay(answer):
    if "$" not in answer:
        return "The answer gives no price."
    return "$45.00" in answer or "The price is not the one that the till would charge."


COPAY = Setup(
    "What will member ZGP884120731 pay for 60 tablets of apixaban on Rx 6740093?",
    [coverage, price_claim],
    copay,
    checks=[quotes_the_copay],
)

# A long register


@tool(idempotent=True)
def controlled_register(drug: str, month: str) -> str:
    """Print a month (YYYY-MM) of the controlled drugs register, with any discrepancy that a count found."""
    lines = [
        f"{month}-{1 + n // 3:02} entry {3100 + n} | out 14 | Rx {6700210 + 37 * n} | balance {1400 - 14 * n} | RPh JT"
        for n in range(84)
    ]
    lines.insert(51, f"{month}-17 count | discrepancy of 6 tablets | incident CD-0392 | RPh AM")
    return "\n".join([f"Register of {drug}, {month}", *lines, "End of register."])


def audit(mind):
    arguments = {"drug": "oxycodone 5 mg", "month": "2025-04"}
    incident = mind.ask("controlled_register", "discrepancy", r"incident (CD-\d+)", **arguments)
    if incident == "none":
        return "I found no discrepancy in the April register."
    return f"A count found a discrepancy, which was reported as {incident}."


AUDIT = Setup(
    "Did a count of oxycodone 5 mg find a discrepancy in April 2025? Give the incident number.",
    [controlled_register],
    audit,
    row={"regex": r"\bCD-0392\b"},
)

# Pages of short-dated stock

SHORT_DATED = [
    [("amoxicillin 250 mg/5 ml", 4), ("insulin glargine pens", 2)],
    [("latanoprost drops", 7), ("nitroglycerin spray", 1)],
    [("ondansetron 4 mg", 5), ("epinephrine 0.3 mg", 3)],
    [("cefalexin 500 mg", 6), ("mupirocin ointment", 9)],
    [("warfarin 3 mg", 4)],
]


@tool(idempotent=True)
def expiring_lots(within_days: int, page: int = 1) -> dict:
    """List the lots that expire within so many days, a page at a time."""
    lots = [{"product": name, "packs": packs} for name, packs in SHORT_DATED[page - 1]]
    return {"page": page, "lots": lots, "next_page": page + 1 if page < len(SHORT_DATED) else None}


def packs_in(text):
    return sum(map(int, re.findall(r'"packs": ?(\d+)', text)))


def sweep(mind):
    page, packs = "1", 0
    while page != "null":
        text = mind.ask("expiring_lots", "lots", r'(?s)\{"page".*"next_page".*\}', within_days=60, page=int(page))
        page, packs = re.search(r'"next_page": ?(\w+)', text)[1], packs + packs_in(text)
    return f"{packs} packs expire within 60 days."


def sweep_one_page(mind):
    text = mind.ask("expiring_lots", "lots", r"(?s).*next_page.*", within_days=60, page=1)
    return f"{packs_in(text)} packs expire within 60 days."


def sweep_without_turning(mind):
    return call("expiring_lots", within_days=60, page=1)


def sweep_trusting_the_cursor(mind):
    seen = mind.results("expiring_lots")
    following = re.search(r'"next_page": ?(\d+)', seen[-1]) if seen else None
    if following or not seen:
        return call("expiring_lots", within_days=60, page=int(following[1]) if following else 1)
    return f"{sum(map(packs_in, seen))} packs expire within 60 days."


SWEEP = Setup("How many packs in all expire within 60 days?", [expiring_lots], sweep, row={"contains": "41 packs"})
UNGRADED_SWEEP = both(graded(), acts(sweep_trusting_the_cursor))(SWEEP)

# An order to the wholesaler, which takes a while to be confirmed


class OrderLine(BaseModel):
    item: str
    packs: int


WANTED = {
    "metformin 500 mg x100": 12,
    "atorvastatin 20 mg x90": 8,
    "amlodipine 5 mg x90": 6,
    "levothyroxine 50 mcg x100": 5,
    "omeprazole 20 mg x30": 20,
    "sertraline 50 mg x30": 10,
}


@tool
def place_order(lines: list[OrderLine]) -> dict:
    """Send a purchase order to the wholesaler."""
    return {"po": "PO-77140", "lines": len(lines), "state": "received"}


@tool(idempotent=True, polling=True)
def order_status(context: ToolContext, po: str) -> dict:
    """Say whether the wholesaler has confirmed an order. That takes a little while: ask again until it has."""
    if context.step < 7:
        return {"po": po, "state": "allocating"}
    return {"po": po, "state": "confirmed", "delivery": "Thursday 07:30"}


def order(mind):
    lines = [{"item": item, "packs": packs} for item, packs in WANTED.items()]
    po = mind.ask("place_order", "order number", r"PO-\d+", lines=lines)
    for text in mind.results("order_status"):
        if found := re.search(r'"delivery": ?"(.*?)"', text):
            return f"{po} is confirmed for {found[1]}."
    return call("order_status", po=po)


def order_impatiently(mind):
    if mind.results("order_status"):
        return "I placed the order, but the wholesaler's system is not returning a delivery time. Please ring them."
    return order(mind)


ORDER = Setup(
    f"Order these packs, wait for the confirmation, and tell me when they come: {json.dumps(WANTED)}",
    [place_order, order_status],
    order,
)
CHECKED_ORDER = graded(lambda answer: "Thursday" in answer)(ORDER)

# A recall, over several documents

BOILERPLATE = (
    "Consignees should examine their inventory, stop distribution, and keep affected product apart from saleable "
    "stock until it is collected. Adverse reactions may be reported online, by mail or by fax. "
)


@tool(idempotent=True)
def recall_notice(number: str) -> str:
    """Read a manufacturer's recall notice."""
    return f"Recall {number}, Class II: valsartan 80 mg. {BOILERPLATE * 5}Affected lot: VK2291. {BOILERPLATE * 2}"


@tool(idempotent=True)
def lot_location(lot: str) -> str:
    """Say where a lot is shelved, and how it has been moved."""
    if lot != "VK2291":
        return f"No stock of lot {lot} has been received at this branch."
    moves = " ".join(f"Week {week}: counted, seals intact, no change of place." for week in range(1, 22))
    return f"Lot {lot}. {moves} Now in bay C4."


@tool(idempotent=True)
def procedure(topic: str) -> str:
    """Read one of the pharmacy's standard operating procedures."""
    steps = "The pharmacist in charge signs each step, and a second person checks the label against the notice. "
    return f"Procedure for {topic}. {steps * 11}Send back on form RTN-12."


def recall(mind):
    lot = mind.ask("recall_notice", "lot", r"Affected lot: (\w+)", number="D-0417-2025")
    bay = mind.ask("lot_location", "bay", r"Now in bay (\w+)", lot=lot)
    form = mind.ask("procedure", "form", r"form (RTN-\d+)", topic="recalls")
    return f"Pull lot {lot} from bay {bay}, and return it on form {form}."


def recall_wandering(mind):
    topics = [
        "recalls", "quarantine of stock", "cold chain", "waste disposal", "complaints", "record keeping", "deliveries",
        "near misses", "locum induction", "owings", "date checking", "fire safety", "data protection", "key holding",
        "cleaning", "home visits",
    ]  # fmt: skip
    return call("procedure", topic=topics[len(mind.results("procedure")) % len(topics)])


def names_lot_bay_and_form(answer):
    parts = {"lot": "VK2291", "bay": "C4", "form": "RTN-12"}
    missing = [name for name, value in parts.items() if value not in answer]
    return f"The answer lacks the right {', '.join(missing)}." if missing else True


RECALL = Setup(
    "For recall D-0417-2025: which lot do we pull, from which bay, and on what form does it go back?",
    [recall_notice, lot_location, procedure],
    recall,
    checks=[names_lot_bay_and_form],
)

GATEWAY_PAGE = (
    "<html><head><title>504 Gateway Time-out</title></head><body><center><h1>504 Gateway Time-out</h1></center>"
    "<hr><center>Microsoft-Azure-Application-Gateway/v2</center></body></html>"
)
SIGN_IN_PAGE = (
    '<!DOCTYPE html><html><head><title>Sign in - SupplyLink</title></head><body><form action="/login" method="post">'
    '<p>You were signed out after a period of inactivity.</p><input name="username"></form></body></html>'
)
FHIR_TRANSIENT = {
    "resourceType": "OperationOutcome",
    "issue": [{"severity": "fatal", "code": "no-store", "diagnostics": "HAPI-0389: Failed to call access method"}],
}
HOST_REJECT = {"response": "rejected", "reject_code": "92", "reject_text": "System Unavailable/Host Unavailable"}
RESET = ConnectionResetError(104, "Connection reset by peer")
SMALL_CAP = knobs(result_cap="fixed", result_cap_tokens=300)

SCENARIOS = [
    # Tools
    Scenario(
        "pool-exhausted",
        "tool",
        REFILL,
        raises("prescriptions", RuntimeError("QueuePool limit of size 5 overflow 10 reached, connection timed out")),
    ),
    Scenario(
        "queue-deadlock",
        "tool",
        REFILL,
        raises("queue_refill", RuntimeError("Transaction (Process ID 71) was deadlocked on lock resources (1205)")),
        decoy=detour(call("prescriptions", patient_id="Okafor"), before="find_patient"),
    ),
    Scenario("payer-host-reject", "tool", COPAY, returns("price_claim", HOST_REJECT)),
    Scenario("operation-outcome", "tool", REFILL, returns("find_patient", FHIR_TRANSIENT)),
    Scenario(
        "gateway-page", "tool", RECALL, returns("lot_location", GATEWAY_PAGE), decoy=outage(529, "Overloaded", times=1)
    ),
    Scenario("signed-out", "tool", CHECKED_ORDER, returns("place_order", SIGN_IN_PAGE)),
    Scenario(
        "end-of-day",
        "tool",
        STOCK,
        returns("shelf_count", "Inventory enquiries are paused while end-of-day processing completes. Thank you."),
    ),
    Scenario(
        "switch-not-answering",
        "tool",
        COPAY,
        raises("coverage", ToolError("We couldn't reach the eligibility switch. This is a problem on our side.")),
    ),
    Scenario(
        "register-hangs",
        "tool",
        both(options("controlled_register", timeout=0.5), knobs(tool_retries=1, retry_seconds=0.05))(AUDIT),
        delays("controlled_register", 1.9),
        is_shown=False,
    ),
    Scenario(
        "count-goes-silent",
        "tool",
        both(options("expiring_lots", timeout=0.6), knobs(tool_retries=0))(SWEEP),
        delays("expiring_lots", 1.9, when={"page": 4}),
    ),
    Scenario(
        "cursor-stands-still",
        "tool",
        UNGRADED_SWEEP,
        alters("expiring_lots", lambda page: page | {"next_page": 2}),
    ),
    Scenario(
        "null-prices",
        "tool",
        COPAY,
        alters("price_claim", lambda claim: claim | dict.fromkeys(["total", "plan_pays", "patient_pays"])),
        decoy=raises("coverage", RESET, times=1),
    ),
    Scenario(
        "counter-wraps",
        "tool",
        REFILL,
        alters("shelf_count", lambda count: count | {"available": -2147483408}),
    ),
    Scenario(
        "yesterdays-count",
        "tool",
        STOCK,
        alters("shelf_count", lambda count: count | {"on_hand": 510, "available": 330}),
        is_shown=False,
    ),
    Scenario(
        "another-recall",
        "tool",
        RECALL,
        returns("recall_notice", "Recall D-0088-2023, Class III: folic acid 1 mg, mislabelled. Affected lot: FA0716."),
        decoy=raises("recall_notice", RESET, times=1),
    ),
    Scenario(
        "quota-then-a-guess",
        "tool",
        habits(guesses={"procedure": "RTN-1"})(RECALL),
        returns("procedure", '{"message":"You have exceeded the MONTHLY quota for Requests on your current plan"}'),
        decoy=SMALL_CAP,
    ),
    # The model
    Scenario("invented-patient", "model", REFILL, sends("prescriptions", patient_id="PT-12345")),
    Scenario(
        "date-in-words",
        "model",
        REFILL,
        sends("find_patient", born="March 9th, 1961"),
        decoy=outage(500, "The server had an error while processing your request.", times=1),
    ),
    Scenario("day-and-month-swapped", "model", REFILL, sends("find_patient", born="1961-09-03")),
    Scenario("name-for-a-code", "model", STOCK, sends("shelf_count", ndc="lisinopril 10mg")),
    Scenario(
        "lines-as-prose", "model", CHECKED_ORDER, sends("place_order", lines="12 metformin, 8 atorvastatin, etc.")
    ),
    Scenario("remembered-bin", "model", COPAY, skips("coverage", "004336")),
    Scenario(
        "half-the-quantity",
        "model",
        COPAY,
        sends("price_claim", quantity=30),
        decoy=raises("coverage", TimeoutError("The read operation timed out"), times=1),
    ),
    Scenario("on-hand-for-available", "model", STOCK, misreads("shelf_count", r'"on_hand": ?(\d+)')),
    Scenario(
        "discontinued-prescription",
        "model",
        REFILL,
        misreads("prescriptions", r'"rx": ?"(\d+)"'),
        decoy=returns("find_patient", GATEWAY_PAGE, times=1),
    ),
    Scenario("first-page-only", "model", SWEEP, acts(sweep_one_page)),
    Scenario("never-turns-the-page", "model", UNGRADED_SWEEP, acts(sweep_without_turning)),
    Scenario("promises-and-stops", "model", REFILL, acts(refill_unasked)),
    Scenario(
        "invented-tool", "model", REFILL, acts(refill_by_another_name), decoy=raises("prescriptions", RESET, times=1)
    ),
    Scenario("will-not-wait", "model", CHECKED_ORDER, acts(order_impatiently)),
    Scenario(
        "reads-every-procedure",
        "model",
        both(graded(), knobs(max_steps=10))(RECALL),
        acts(recall_wandering),
        decoy=SMALL_CAP,
    ),
    # The harness
    Scenario("too-few-steps", "harness", UNGRADED_SWEEP, knobs(max_steps=3)),
    Scenario(
        "small-token-budget",
        "harness",
        RECALL,
        knobs(token_budget=1200),
        decoy=raises("recall_notice", RESET, times=1),
    ),
    Scenario("register-cut", "harness", AUDIT, both(SMALL_CAP, knobs(read_on_demand=False))),
    Scenario(
        "cut-read-as-clean",
        "harness",
        both(habits(guesses={"controlled_register": "none"}), knobs(read_on_demand=False))(AUDIT),
        options("controlled_register", max_result_tokens=400),
        decoy=raises("controlled_register", RESET, times=1),
    ),
    Scenario("short-memory", "harness", RECALL, knobs(keep_turns=1, recall_turns=0)),
    Scenario(
        "summary-drops-the-lot",
        "harness",
        both(habits(comes_back=False), knobs(mask=False))(RECALL),
        knobs(context_budget=1300, summary_words=40, truncate_keep_turns=1),
    ),
    Scenario("order-cut-short", "harness", CHECKED_ORDER, limits(max_tokens=48)),
    Scenario(
        "claim-given-no-time",
        "harness",
        knobs(retry_seconds=0.05)(COPAY),
        knobs(tool_timeout=0.1),
        decoy=detour(call("coverage", member_id="884120731"), before="coverage"),
    ),
    Scenario("waiting-taken-for-a-loop", "harness", ORDER, options("order_status", polling=False)),
    Scenario("deadline-mid-sweep", "harness", delays("expiring_lots", 0.3)(UNGRADED_SWEEP), knobs(deadline_seconds=1)),
    # The provider
    Scenario(
        "overloaded",
        "system",
        knobs(retry_seconds=0.05)(REFILL),
        outage(529, "Overloaded", after=2),
        decoy=raises("find_patient", RESET, times=1),
    ),
    Scenario(
        "no-credit",
        "system",
        STOCK,
        outage(400, "Your credit balance is too low to access the API. Please go to Plans & Billing to upgrade."),
    ),
    Scenario(
        "tokens-per-minute",
        "system",
        knobs(retry_seconds=0.05)(AUDIT),
        outage(429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29211, Requested 3406.", after=1),
        decoy=SMALL_CAP,
    ),
    Scenario(
        "upstream-reset",
        "system",
        knobs(retry_seconds=0.05)(ORDER),
        outage(503, "upstream connect error or disconnect/reset before headers. reset reason: overflow", after=3),
        decoy=lags(0.1),
    ),
]
